package parts

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// The paced limit starts at initialPacedBytes, and never falls below minPacedBytes.
const (
	initialPacedBytes = 128 << 10
	minPacedBytes     = 32 << 10
)

// FlowControl limits the unacknowledged bytes sent to one receiver. Positions are
// log indexes or byte offsets, and acknowledgements are cumulative. The zero
// FlowControl has nothing in flight.
//
// New entries are limited only by Settings.WindowBytes, so that a burst never waits
// for a window to open. A backlog is paced: as in LEDBAT (RFC 6817), its limit grows
// until acknowledgements show queueing delay. It therefore fills the idle capacity
// of any link, and keeps the queue short for heartbeats and new entries.
type FlowControl struct {
	inflight      Window[uint64, inflightMessage]
	inflightBytes int
	// pacedGrowth is the paced limit minus initialPacedBytes.
	pacedGrowth int
	// baseLatency is the lowest acknowledgement latency, or 0 before the first.
	baseLatency time.Duration
}

type inflightMessage struct {
	end    uint64
	bytes  int
	sentAt protocols.Time
}

// RecordSend records a message of the given size whose last position is end.
func (f *FlowControl) RecordSend(end uint64, bytes int, now protocols.Time) {
	*f.inflight.Put(f.inflight.End()) = inflightMessage{end, bytes, now}
	f.inflightBytes += bytes
}

// RecordAck releases the messages up to position through, and adapts the paced limit.
func (f *FlowControl) RecordAck(through uint64, now protocols.Time, s *protocols.Settings) {
	for {
		m := f.inflight.Get(f.inflight.First())
		if m == nil || m.end > through {
			return
		}
		f.inflightBytes -= m.bytes
		f.adaptPacedLimit(m.bytes, now-m.sentAt, s)
		f.inflight.Advance(f.inflight.First() + 1)
	}
}

// adaptPacedLimit grows the limit by half in each round trip without queueing
// delay, and halves it in each round trip with it.
func (f *FlowControl) adaptPacedLimit(ackedBytes int, latency time.Duration, s *protocols.Settings) {
	limit := initialPacedBytes + f.pacedGrowth
	// At the minimum limit the delay has another cause, such as a disk that has slowed.
	if f.baseLatency == 0 || latency < f.baseLatency || limit == minPacedBytes {
		f.baseLatency = latency
	}
	// An acknowledgement may wait for a running fsync before its own, hence the factor 2.
	if latency <= 2*f.baseLatency+s.Heartbeat/10 {
		limit += (ackedBytes + 1) / 2
	} else {
		limit -= ackedBytes / 2
	}
	f.pacedGrowth = max(min(limit, s.WindowBytes), minPacedBytes) - initialPacedBytes
}

// IsFull reports whether Settings.WindowBytes or Settings.WindowMessages are in flight.
func (f *FlowControl) IsFull(s *protocols.Settings) bool {
	messageCount := int(f.inflight.End() - f.inflight.First())
	return f.inflightBytes >= s.WindowBytes || s.WindowMessages > 0 && messageCount >= s.WindowMessages
}

// PacedBytes returns the size of the next message of a backlog, or 0 if it must wait.
func (f *FlowControl) PacedBytes(s *protocols.Settings) int {
	limit := min(initialPacedBytes+f.pacedGrowth, s.WindowBytes)
	if f.inflightBytes >= limit {
		return 0
	}
	// Several messages per window keep the link busy while acknowledgements return.
	return (limit + 3) / 4
}
