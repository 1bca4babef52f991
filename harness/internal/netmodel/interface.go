// Package netmodel decides when a frame arrives and what a host's clock reads.
// The simulator and the live runtime share it, so they inject the same delays.
//
// A frame passes three stages: the sender's interface, which its links share
// fairly (this file); TCP's congestion window and loss recovery, if the link
// loses packets (tcp.go); and the propagation delay with its jitter.
package netmodel

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// minQuantum is the least time for which one backlogged link transmits before the
// next takes its turn. It is also the depth of the device's first-in, first-out queue.
const minQuantum = 250 * time.Microsecond

// Sink receives each frame given to Interface.Send exactly once, either during
// that call or during a later call of a method of the Interface.
type Sink[F any] interface {
	// Deliver reports when a frame reaches its host. Arrivals on one link never decrease.
	Deliver(frame F, arrival time.Duration)
	// Drop reports that a frame never arrives.
	Drop(frame F)
}

// Interface is one host's network interface with its outgoing links. F is the
// runtime's type of frame. All times are true times.
type Interface[F any] struct {
	cluster *cluster.Cluster
	self    protocols.Host
	faults  *fault.Conditions
	sink    Sink[F]
	// links is indexed by destination. A client's host has links only to servers.
	links []link[F]

	// idleAt is when the device finishes the transmissions that it has begun.
	idleAt  time.Duration
	quantum time.Duration
	// backlogged holds the links with frames that wait for the device, in round-robin order.
	backlogged []*sendQueue[F]
	// stalled holds the connections with frames that wait for the congestion window
	// or a retransmission. None has a deadline before stalledDeadline.
	stalled         []*connection[F]
	stalledDeadline time.Duration

	jitter distribution.Sampler[time.Duration]
	// Each source of randomness has its own stream, created on first use.
	jitterRand, lossRand, faultRand *protocols.Rand
	entity                          uint64
}

// link is the state of the connection to one host.
type link[F any] struct {
	// lastArrival keeps the link first-in, first-out.
	lastArrival time.Duration
	// rtt is without faults and jitter.
	rtt time.Duration
	// queue and connection are nil until the link is first backlogged, and first lossy.
	queue      *sendQueue[F]
	connection *connection[F]
}

// sendQueue holds one link's frames that wait for the device.
type sendQueue[F any] struct {
	to     protocols.Host
	frames []queuedFrame[F]
}

type queuedFrame[F any] struct {
	frame F
	bytes int
	// remaining is the transmission time that the frame still needs.
	remaining time.Duration
	// minDeparture is when the frame would have left an idle interface.
	minDeparture time.Duration
}

// NewInterface returns the idle interface of host self, which has been started
// startCount times before. It reads the active faults through the pointer.
func NewInterface[F any](
	c *cluster.Cluster, self protocols.Host, startCount uint32, faults *fault.Conditions, sink Sink[F],
) *Interface[F] {
	linkCount := len(c.Servers)
	if int(self) < len(c.Servers) {
		linkCount = len(c.Hosts)
	}
	links := make([]link[F], linkCount)
	for to := range links {
		links[to].rtt = c.Network.RTT[c.Hosts[self].Site][c.Hosts[to].Site]
	}
	return &Interface[F]{
		cluster: c, self: self, faults: faults, sink: sink, links: links,
		quantum:         max(minQuantum, trial.TransferTime(8*segmentBytes, c.Network.Bandwidth)),
		stalledDeadline: fault.Forever,
		jitter:          c.Network.Jitter.Sampler(),
		entity:          uint64(self) | uint64(startCount)<<32,
	}
}

// FaultRand returns the host's random stream for faults that act on single messages.
func (n *Interface[F]) FaultRand() *protocols.Rand { return n.getRand(&n.faultRand, "message faults") }

func (n *Interface[F]) getRand(stream **protocols.Rand, purpose string) *protocols.Rand {
	if *stream == nil {
		*stream = protocols.NewRand(n.cluster.Seed, purpose, n.entity)
	}
	return *stream
}

// Send transmits a frame of the given size to another host. The frame does not
// leave before readyAt, which is at least now. Calls must not decrease now.
func (n *Interface[F]) Send(now, readyAt time.Duration, to protocols.Host, bytes int, frame F) {
	n.Advance(now)
	duration := trial.TransferTime(8*bytes, n.cluster.Network.Bandwidth)
	n.idleAt = max(n.idleAt, now)
	if len(n.backlogged) == 0 && n.idleAt+duration <= now+n.quantum {
		n.idleAt += duration
		n.depart(now, max(n.idleAt, readyAt+duration), to, bytes, frame)
		return
	}
	l := &n.links[to]
	if l.queue == nil {
		l.queue = &sendQueue[F]{to: to}
	}
	if len(l.queue.frames) == 0 {
		n.backlogged = append(n.backlogged, l.queue)
	}
	l.queue.frames = append(l.queue.frames, queuedFrame[F]{frame, bytes, duration, readyAt + duration})
	n.Advance(now)
}

// NextDeadline returns when Advance must next be called, or fault.Forever.
func (n *Interface[F]) NextDeadline() time.Duration {
	if len(n.backlogged) > 0 {
		return min(n.idleAt, n.stalledDeadline)
	}
	return n.stalledDeadline
}

// Advance passes to the sink the held frames whose outcome is decided by now.
// A late call does not delay them: it replays the deadlines that it has missed.
func (n *Interface[F]) Advance(now time.Duration) {
	for deadline := n.NextDeadline(); deadline <= now; deadline = n.NextDeadline() {
		if deadline == n.stalledDeadline {
			n.advanceStalled(deadline)
		} else {
			n.transmitQuantum()
		}
	}
}

// DropAll drops the frames that the interface still holds, as a crash does.
func (n *Interface[F]) DropAll() {
	for _, queue := range n.backlogged {
		for _, f := range queue.frames {
			n.sink.Drop(f.frame)
		}
		queue.frames = nil
	}
	for _, c := range n.stalled {
		c.reset()
		c.isListed = false
	}
	n.backlogged, n.stalled, n.stalledDeadline = nil, nil, fault.Forever
}

// transmitQuantum gives the next backlogged link its turn on the device.
func (n *Interface[F]) transmitQuantum() {
	queue, start := n.backlogged[0], n.idleAt
	n.backlogged = n.backlogged[1:]
	for end := start + n.quantum; len(queue.frames) > 0; queue.frames = queue.frames[1:] {
		f := &queue.frames[0]
		if n.idleAt+f.remaining > end {
			f.remaining -= end - n.idleAt
			n.idleAt = end
			n.backlogged = append(n.backlogged, queue)
			return
		}
		n.idleAt += f.remaining
		n.depart(start, max(n.idleAt, f.minDeparture), queue.to, f.bytes, f.frame)
	}
}

func (n *Interface[F]) advanceStalled(now time.Duration) {
	n.stalledDeadline = fault.Forever
	n.stalled = slices.DeleteFunc(n.stalled, func(c *connection[F]) bool {
		if c.nextDeadline() <= now {
			c.advance(now, n.getPath(c.to))
		}
		n.stalledDeadline = min(n.stalledDeadline, c.nextDeadline())
		c.isListed = c.holdsFrames()
		return !c.isListed
	})
}

// depart takes a frame whose last bit leaves the device at departure.
func (n *Interface[F]) depart(now, departure time.Duration, to protocols.Host, bytes int, frame F) {
	p := n.getPath(to)
	if p.isCut {
		n.sink.Drop(frame)
		return
	}
	l := &n.links[to]
	if p.loss == 0 && (l.connection == nil || !l.connection.holdsFrames()) {
		n.deliver(to, frame, departure+p.oneWay+n.sampleJitter())
		return
	}
	if l.connection == nil {
		l.connection = &connection[F]{nic: n, to: to, rand: n.getRand(&n.lossRand, "loss")}
	}
	c := l.connection
	c.send(frame, bytes, departure, p)
	if c.holdsFrames() {
		n.stalledDeadline = min(n.stalledDeadline, max(c.nextDeadline(), now))
		if !c.isListed {
			c.isListed = true
			n.stalled = append(n.stalled, c)
		}
	}
}

func (n *Interface[F]) deliver(to protocols.Host, frame F, arrival time.Duration) {
	l := &n.links[to]
	l.lastArrival = max(l.lastArrival, arrival)
	n.sink.Deliver(frame, l.lastArrival)
}

// path describes the network between two hosts under the active faults.
type path struct {
	oneWay, rtt time.Duration
	loss        float64
	isCut       bool
}

func (n *Interface[F]) getPath(to protocols.Host) path {
	rtt := n.links[to].rtt
	p := path{oneWay: rtt / 2, rtt: rtt, loss: n.cluster.Network.Loss}
	if len(n.faults.Active) > 0 {
		state := n.faults.Link(n.self, to)
		p.oneWay += state.Delay
		p.rtt += 2 * state.Delay
		p.loss = fault.UnionProbability(p.loss, state.Loss)
		p.isCut = state.Cut
	}
	return p
}

func (n *Interface[F]) sampleJitter() time.Duration {
	jitter := &n.cluster.Network.Jitter
	if jitter.Defined != 0 {
		return n.jitter.Sample(n.getRand(&n.jitterRand, "jitter"))
	}
	if bound := n.jitter.Sample(nil); bound > 0 {
		return protocols.UniformDuration(n.getRand(&n.jitterRand, "jitter"), 0, bound)
	}
	return 0
}
