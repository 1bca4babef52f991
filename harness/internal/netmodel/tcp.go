package netmodel

import (
	"math"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

const (
	// segmentBytes is the maximum segment size (MSS) on Ethernet.
	segmentBytes = 1460
	// minWindow is the least congestion window, in segments.
	minWindow = 2
	// minProbeTimeout is what Linux adds to a tail-loss probe's two RTTs when several
	// segments are in flight. It is also the least effective network.min_rto.
	minProbeTimeout = 2 * time.Millisecond
	// A connection is reset, and its frames are dropped, when one segment has been
	// retransmitted maxRetransmissions times or would take longer than maxStall to repair.
	maxRetransmissions = 10
	maxStall           = 15 * time.Second
)

// connection models one direction of a TCP connection on a lossy path. Its work is
// proportional to the frames, losses and round trips, not to the segments.
//
// Loss recovery follows Linux. A lost segment is retransmitted one RTT after a later
// segment that arrives was sent (RACK, RFC 8985), or else when the tail-loss probe
// fires. A frame is delivered once all earlier losses are repaired.
//
// Congestion control is Reno's, in rounds of one RTT: the window is halved after a
// round with a loss, and otherwise grows by one segment per window sent.
type connection[F any] struct {
	nic  *Interface[F]
	to   protocols.Host
	rand *protocols.Rand
	// isListed is true while the connection is in nic.stalled.
	isListed bool

	// unsent holds the frames that wait for the congestion window.
	unsent []unsentFrame[F]
	// blocked holds the sent frames that wait for the repair of an earlier loss.
	blocked []blockedFrame[F]
	// lost holds the unrepaired segments in order. repairCount counts the earlier ones.
	lost        []lostSegment
	repairCount int
	// lastSuccessAt is when the latest segment that was not lost was sent.
	lastSuccessAt time.Duration

	// loss is the probability for which window and segmentsUntilLoss were initialised.
	loss              float64
	segmentsUntilLoss int
	window            float64
	roundEnd          time.Duration
	sentInRound       int
	lostInRound       bool
}

type unsentFrame[F any] struct {
	frame          F
	remainingBytes int
	departure      time.Duration
}

type blockedFrame[F any] struct {
	frame   F
	arrival time.Duration
	// requiredRepairs is the repairCount at which the frame can be delivered.
	requiredRepairs int
}

type lostSegment struct {
	firstSentAt, retransmitAt time.Duration
	// isDetected is true once a later segment has arrived, so that no timeout is needed.
	isDetected                bool
	retransmissions, timeouts int
}

func (c *connection[F]) holdsFrames() bool { return len(c.unsent) > 0 || len(c.lost) > 0 }

func (c *connection[F]) nextDeadline() time.Duration {
	deadline := fault.Forever
	if len(c.unsent) > 0 {
		deadline = c.roundEnd
	}
	if len(c.lost) > 0 {
		deadline = min(deadline, c.lost[0].retransmitAt)
	}
	return deadline
}

func (c *connection[F]) send(frame F, bytes int, departure time.Duration, p path) {
	c.unsent = append(c.unsent, unsentFrame[F]{frame, max(bytes, 1), departure})
	if len(c.unsent) == 1 {
		c.sendUnsent(departure, p)
	}
}

// advance handles the deadlines up to now.
func (c *connection[F]) advance(now time.Duration, p path) {
	if p.isCut {
		c.reset()
		return
	}
	if len(c.unsent) > 0 && c.roundEnd <= now {
		c.sendUnsent(now, p)
	}
	for len(c.lost) > 0 && c.lost[0].retransmitAt <= now {
		c.retransmit(now, p)
	}
}

// reset drops every frame that the connection holds.
func (c *connection[F]) reset() {
	for _, f := range c.blocked {
		c.nic.sink.Drop(f.frame)
	}
	for _, f := range c.unsent {
		c.nic.sink.Drop(f.frame)
	}
	c.unsent, c.blocked, c.lost = nil, nil, nil
}

// sendUnsent sends as many frames as the window allows, none before the given
// time. Frames that have waited for the window share segments.
func (c *connection[F]) sendUnsent(earliest time.Duration, p path) {
	if p.loss != c.loss {
		c.setLoss(p.loss)
	}
	sentCount, spareBytes := 0, 0
	for sentCount < len(c.unsent) {
		f := &c.unsent[sentCount]
		at := max(earliest, f.departure)
		if at >= c.roundEnd {
			c.startRound(at, p.rtt)
		}
		f.remainingBytes -= spareBytes
		segments := min((f.remainingBytes+segmentBytes-1)/segmentBytes, int(c.window)-c.sentInRound)
		if segments > 0 {
			c.sendSegments(at, segments, p.rtt)
			f.remainingBytes -= segments * segmentBytes
		}
		if f.remainingBytes > 0 {
			break
		}
		sentCount, spareBytes = sentCount+1, -f.remainingBytes
		arrival := at + p.oneWay + c.nic.sampleJitter()
		if len(c.lost) == 0 {
			c.nic.deliver(c.to, f.frame, arrival)
		} else {
			c.blocked = append(c.blocked, blockedFrame[F]{f.frame, arrival, c.repairCount + len(c.lost)})
		}
	}
	if sentCount == len(c.unsent) {
		c.unsent = c.unsent[:0]
	} else {
		c.unsent = c.unsent[sentCount:]
	}
}

// maxSegments stands for an unlimited number of segments.
const maxSegments = 1 << 30

// setLoss starts the window at its long-run mean, sqrt(3/(2 loss)) by Mathis et al.
// (1997), so that a short run sees a long-lived connection and no slow start.
func (c *connection[F]) setLoss(loss float64) {
	c.loss, c.sentInRound, c.lostInRound = loss, 0, false
	c.window = min(max(math.Sqrt(1.5/loss), minWindow), maxSegments)
	c.segmentsUntilLoss = c.sampleSegmentsUntilLoss()
}

// sampleSegmentsUntilLoss draws from the geometric distribution.
func (c *connection[F]) sampleSegmentsUntilLoss() int {
	switch {
	case c.loss >= 1:
		return 0
	case 1-c.loss == 1:
		return maxSegments
	}
	return int(min(distribution.Log(1-c.rand.Float64())/distribution.Log(1-c.loss), maxSegments))
}

func (c *connection[F]) startRound(at, rtt time.Duration) {
	if c.lostInRound {
		c.window = max(c.window/2, minWindow)
	} else {
		c.window += float64(c.sentInRound) / math.Floor(c.window)
	}
	c.roundEnd, c.sentInRound, c.lostInRound = at+max(rtt, 1), 0, false
}

func (c *connection[F]) sendSegments(at time.Duration, count int, rtt time.Duration) {
	c.sentInRound += count
	for count > 0 {
		if successes := min(count, c.segmentsUntilLoss); successes > 0 {
			count -= successes
			c.segmentsUntilLoss -= successes
			c.detectLosses(at, rtt)
			continue
		}
		count--
		c.segmentsUntilLoss = c.sampleSegmentsUntilLoss()
		c.recordLoss(at, rtt)
	}
}

// recordLoss arms the tail-loss probe for a segment lost at the given time. Once
// the earlier segments are acknowledged, only the lost ones are in flight; if that
// is one segment, Linux adds the minimum RTO to allow for a delayed acknowledgement.
func (c *connection[F]) recordLoss(at, rtt time.Duration) {
	c.lostInRound = true
	probeAt := at + 2*rtt + c.minRTO()
	if last := len(c.lost) - 1; last >= 0 && !c.lost[last].isDetected && c.lost[last].retransmissions == 0 {
		probeAt = at + 2*rtt + minProbeTimeout
		c.lost[last].retransmitAt = min(c.lost[last].retransmitAt, probeAt)
	}
	c.lost = append(c.lost, lostSegment{firstSentAt: at, retransmitAt: probeAt})
}

// detectLosses handles a segment that is sent at the given time and arrives: its
// acknowledgement reveals every earlier loss.
func (c *connection[F]) detectLosses(at, rtt time.Duration) {
	c.lastSuccessAt = max(c.lastSuccessAt, at)
	if len(c.lost) == 0 {
		return
	}
	// The undetected segments are the newest ones, and the first if its retransmission was lost.
	for i := len(c.lost) - 1; i > 0 && !c.lost[i].isDetected; i-- {
		c.lost[i].detect(at + rtt)
	}
	c.lost[0].detect(at + rtt)
}

func (s *lostSegment) detect(at time.Duration) {
	// After the probe and one RTO, Linux's window is one segment and no later data is sent.
	if s.timeouts < 2 {
		s.isDetected, s.retransmitAt = true, min(s.retransmitAt, at)
	}
}

// retransmit sends the first lost segment again. Segments are repaired in order, so
// its retransmitAt may be earlier than now; that cannot make any frame arrive sooner.
func (c *connection[F]) retransmit(now time.Duration, p path) {
	s := &c.lost[0]
	at := s.retransmitAt
	if c.rand.Float64() < p.loss {
		s.retransmissions++
		if !s.isDetected {
			s.timeouts++
		}
		s.isDetected, s.retransmitAt = false, at+(p.rtt+c.minRTO())<<max(s.timeouts-1, 0)
		if c.lastSuccessAt > at {
			s.detect(at + p.rtt)
		}
		if s.retransmissions == maxRetransmissions || s.retransmitAt-s.firstSentAt > maxStall {
			c.reset()
		}
		return
	}
	c.lost = c.lost[1:]
	c.repairCount++
	if len(c.lost) > 0 {
		c.lost[0].detect(max(at, c.lost[0].firstSentAt) + p.rtt)
	}
	l := &c.nic.links[c.to]
	l.lastArrival = max(l.lastArrival, at+p.oneWay, now)
	for len(c.blocked) > 0 && c.blocked[0].requiredRepairs <= c.repairCount {
		c.nic.deliver(c.to, c.blocked[0].frame, c.blocked[0].arrival)
		c.blocked = c.blocked[1:]
	}
}

func (c *connection[F]) minRTO() time.Duration {
	return max(c.nic.cluster.Network.MinRTO, minProbeTimeout)
}
