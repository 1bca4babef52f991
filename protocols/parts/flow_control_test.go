package parts

import (
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// TestPacingFillsLinkWithShortQueue sends an unlimited backlog over a FIFO link.
func TestPacingFillsLinkWithShortQueue(t *testing.T) {
	const ms, duration = time.Millisecond, 20 * time.Second
	settings := &protocols.Settings{Heartbeat: 50 * ms, WindowBytes: 64 << 20}
	for _, c := range []struct {
		bytesPerSecond int
		// The RTT changes from rtt to laterRTT after one second, as when a disk slows down.
		rtt, laterRTT time.Duration
	}{
		{12_500_000, ms, ms}, {12_500_000, 100 * ms, 100 * ms}, {12_500_000, ms, 40 * ms},
		{125_000_000, 10 * ms, 10 * ms},
	} {
		var flow FlowControl
		var acks []inflightMessage // sentAt is the time of the acknowledgement
		var now, linkIdleAt, maxQueueDelay time.Duration
		var sentBytes uint64
		for now < duration {
			rtt := c.rtt
			if now > time.Second {
				rtt = c.laterRTT
			}
			for bytes := flow.PacedBytes(settings); bytes > 0; bytes = flow.PacedBytes(settings) {
				sentBytes += uint64(bytes)
				flow.RecordSend(sentBytes, bytes, now)
				maxQueueDelay = max(maxQueueDelay, linkIdleAt-now)
				linkIdleAt = max(linkIdleAt, now) + time.Duration(bytes)*time.Second/time.Duration(c.bytesPerSecond)
				acks = append(acks, inflightMessage{end: sentBytes, sentAt: linkIdleAt + rtt})
			}
			now = acks[0].sentAt
			flow.RecordAck(acks[0].end, now, settings)
			acks = acks[1:]
		}
		utilization := float64(sentBytes) / float64(c.bytesPerSecond) / duration.Seconds()
		if limit := 3*c.laterRTT + 20*ms; utilization < 0.8 || maxQueueDelay > limit {
			t.Errorf("%+v: utilization %.2f and queueing delay %v, expected at least 0.8 and at most %v",
				c, utilization, maxQueueDelay, limit)
		}
	}
}
