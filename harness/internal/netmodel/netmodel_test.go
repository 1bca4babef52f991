package netmodel

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

const (
	ms      = time.Millisecond
	pending = time.Duration(-1)
	dropped = time.Duration(-2)
)

// testInterface is the interface of host 0 of three. A frame is its index in arrivals.
type testInterface struct {
	*Interface[int]
	t        *testing.T
	now      time.Duration
	arrivals []time.Duration
}

func newTestInterface(t *testing.T, rtt time.Duration, configure func(*trial.Network)) *testInterface {
	c := &cluster.Cluster{Hosts: make([]cluster.Host, 3)}
	c.Servers = make([]protocols.Server, 3)
	c.Network = trial.UniformNetwork(rtt)
	c.Network.MinRTO = trial.DefaultMinRTO
	configure(&c.Network)
	n := &testInterface{t: t}
	n.Interface = NewInterface[int](c, 0, 0, &fault.Conditions{}, n)
	return n
}

func (n *testInterface) Deliver(frame int, arrival time.Duration) {
	if arrival < n.now {
		n.t.Fatalf("frame %d arrives at %v, before the current time %v", frame, arrival, n.now)
	}
	n.setOutcome(frame, arrival)
}

func (n *testInterface) Drop(frame int) { n.setOutcome(frame, dropped) }

func (n *testInterface) setOutcome(frame int, outcome time.Duration) {
	if n.arrivals[frame] != pending {
		n.t.Fatalf("frame %d has two outcomes: %v and %v", frame, n.arrivals[frame], outcome)
	}
	n.arrivals[frame] = outcome
}

func (n *testInterface) runUntil(end time.Duration) {
	for n.NextDeadline() < end {
		n.now = n.NextDeadline()
		n.Advance(n.now)
	}
	n.now = end
}

func (n *testInterface) sendAt(at time.Duration, to protocols.Host, bytes int) {
	n.runUntil(at)
	n.arrivals = append(n.arrivals, pending)
	n.Send(at, at, to, bytes, len(n.arrivals)-1)
}

func (n *testInterface) requireArrivals(expected ...time.Duration) {
	n.t.Helper()
	n.runUntil(fault.Forever)
	for frame, arrival := range n.arrivals {
		if arrival != expected[frame] {
			n.t.Fatalf("arrivals = %v, expected %v", n.arrivals, expected)
		}
	}
}

// newScriptedLoss returns an interface with an RTT of 10 ms whose link to host 1
// loses the segment with the given index, and in practice no other.
func newScriptedLoss(t *testing.T, segmentIndex int) *testInterface {
	const loss = 1e-12
	n := newTestInterface(t, 10*ms, func(network *trial.Network) { network.Loss = loss })
	c := &connection[int]{nic: n.Interface, to: 1, rand: rand.New(rand.NewPCG(1, 1))}
	c.setLoss(loss)
	c.segmentsUntilLoss = segmentIndex
	n.links[1].connection = c
	return n
}

func TestTailLossWaitsForProbe(t *testing.T) {
	n := newScriptedLoss(t, 0)
	n.sendAt(0, 1, 100)
	n.sendAt(ms, 2, 100) // another connection reveals nothing and is not delayed
	n.requireArrivals(2*10*ms+200*ms+5*ms, 6*ms)
}

func TestLaterDataRevealsLoss(t *testing.T) {
	n := newScriptedLoss(t, 0)
	n.sendAt(0, 1, 100)
	n.sendAt(30*ms, 1, 100)
	n.sendAt(50*ms, 1, 100)
	n.requireArrivals(30*ms+10*ms+5*ms, 45*ms, 55*ms)
}

func TestLossInsideFrameCostsOneRTT(t *testing.T) {
	n := newScriptedLoss(t, 1)
	n.sendAt(0, 1, 3*segmentBytes)
	n.requireArrivals(15 * ms)
}

func TestTimeoutsDoubleUntilReset(t *testing.T) {
	n := newTestInterface(t, 10*ms, func(network *trial.Network) { network.Loss = 1 })
	n.sendAt(0, 1, 100)
	for _, timeout := range []time.Duration{220, 210, 420, 840, 1680, 3360, 6720} {
		if actual := n.NextDeadline() - n.now; actual != timeout*ms {
			t.Fatalf("timeout at %v is %v, expected %v", n.now, actual, timeout*ms)
		}
		n.now = n.NextDeadline()
		n.Advance(n.now)
	}
	n.requireArrivals(dropped)
}

func TestThroughputMatchesMathisFormula(t *testing.T) {
	const rtt, frameBytes = 100 * ms, 1000
	for _, loss := range []float64{0.0001, 0.002, 0.01, 0.03} {
		n := newTestInterface(t, rtt, func(network *trial.Network) { network.Loss = loss })
		frameCount := int(50 / loss)
		for range frameCount {
			n.sendAt(0, 1, frameBytes)
		}
		n.runUntil(fault.Forever)
		actual := float64(frameCount*frameBytes) / n.arrivals[frameCount-1].Seconds()
		expected := 1.22 * segmentBytes / (rtt.Seconds() * math.Sqrt(loss))
		t.Logf("loss %g: %.0f B/s, %.2f of the formula", loss, actual, actual/expected)
		if ratio := actual / expected; ratio < 0.7 || ratio > 1.4 {
			t.Errorf("loss %g: throughput is %.0f B/s, expected about %.0f", loss, actual, expected)
		}
	}
}

func TestBurstDoesNotDelayOtherLinks(t *testing.T) {
	n := newTestInterface(t, 0, func(network *trial.Network) { network.Bandwidth = 8e8 }) // 100 MB/s
	n.sendAt(0, 1, 100e6)
	n.sendAt(10*ms, 1, 100)
	n.sendAt(10*ms, 2, 100)
	n.runUntil(fault.Forever)
	if wait := n.arrivals[2] - 10*ms; wait > 3*minQuantum {
		t.Errorf("a small frame to another host took %v, expected at most %v", wait, 3*minQuantum)
	}
	if expected := time.Second + 2*time.Microsecond; n.arrivals[1] != expected {
		t.Errorf("the frame behind the burst arrived at %v, expected %v", n.arrivals[1], expected)
	}
}

func TestBackloggedLinksShareBandwidthEqually(t *testing.T) {
	n := newTestInterface(t, 0, func(network *trial.Network) { network.Bandwidth = 8e8 })
	n.sendAt(0, 1, 30e6)
	n.sendAt(0, 2, 10e6)
	n.runUntil(fault.Forever)
	for frame, expected := range []time.Duration{400 * ms, 200 * ms} {
		if actual := n.arrivals[frame]; (actual - expected).Abs() > 2*minQuantum {
			t.Errorf("frame %d arrived at %v, expected %v", frame, actual, expected)
		}
	}
}

// With random traffic, loss rates and crashes, every frame has exactly one
// outcome, takes at least the one-way delay, and stays in order on its link.
func TestEveryFrameHasOneOutcomeInOrder(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		rtt := time.Duration(r.IntN(3)) * 5 * ms
		n := newTestInterface(t, rtt, func(network *trial.Network) {
			network.Bandwidth = int64(r.IntN(3)) * 1e7
			network.Jitter = distribution.Constant(time.Duration(r.IntN(2)) * ms)
		})
		var sentAt []time.Duration
		for frame := range 200 {
			if r.IntN(20) == 0 {
				n.cluster.Network.Loss = []float64{0, 0.01, 0.3, 1}[r.IntN(4)]
			}
			if r.IntN(100) == 0 {
				n.DropAll()
			}
			n.sendAt(n.now+time.Duration(r.IntN(3)*r.IntN(int(10*ms))), protocols.Host(1+frame%2), 1<<r.IntN(16))
			sentAt = append(sentAt, n.now)
		}
		n.runUntil(fault.Forever)
		var lastArrival [2]time.Duration
		for frame, arrival := range n.arrivals {
			if arrival == dropped {
				continue
			}
			if earliest := max(sentAt[frame]+rtt/2, lastArrival[frame%2]); arrival < earliest {
				t.Fatalf("seed %d: frame %d arrived at %v, expected at least %v", seed, frame, arrival, earliest)
			}
			lastArrival[frame%2] = arrival
		}
	}
}

func TestClockFollowsRate(t *testing.T) {
	var clock Clock
	clock.Apply(10*ms, fault.HostState{ClockRate: 2})
	if reading, at := clock.Read(15*ms), clock.TrueTime(20*ms); reading != 20*ms || at != 15*ms {
		t.Errorf("Read(15ms) = %v and TrueTime(20ms) = %v, expected 20ms and 15ms", reading, at)
	}
	clock.Apply(15*ms, fault.HostState{ClockRate: 1})
	if reading := clock.Read(16 * ms); reading != 21*ms {
		t.Errorf("Read(16ms) = %v, expected 21ms", reading)
	}
}
