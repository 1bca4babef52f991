package measure

import (
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/unreplicated"
	"github.com/quorumlab/quorumlab/results"
)

const ms = time.Millisecond

// newRun returns a second of alternating puts and gets, one each millisecond. getReturn maps an
// operation's arrival to its return.
func newRun(t *testing.T, mode trial.LoadMode, getReturn func(*history.Op) time.Duration) (
	*cluster.Cluster, *trial.Outcome,
) {
	t.Helper()
	e, err := experiment.Parse("{protocols: [unreplicated], warmup: 0s, duration: 1s, clients: {count: 1, rate: 1000}}",
		[]protocols.Protocol{service.Over(unreplicated.Log())})
	if err != nil {
		t.Fatal(err)
	}
	c, err := cluster.New(e.Jobs[0].Spec, e.Jobs[0].Protocol, nil)
	if err != nil {
		t.Fatal(err)
	}
	c.Clients.Mode = mode
	o := &trial.Outcome{End: c.Duration + c.Drain, Usage: make([]trial.Usage, len(c.Hosts))}
	for i := range 1000 {
		at := time.Duration(i) * ms
		op := history.Op{ID: protocols.NewOperationID(0, protocols.Seq(i+1)), ScheduledAt: at, Call: at}
		op.Kind = []protocols.Op{protocols.Put, protocols.Get}[i%2]
		op.Return = getReturn(&op)
		o.History.Ops = append(o.History.Ops, op)
		o.HasPendingOperations = o.HasPendingOperations || !op.Finished()
	}
	return c, o
}

func returnAfter1ms(op *history.Op) time.Duration { return op.ScheduledAt + ms }

// delayWrites holds the writes that arrive from 300 ms until 533 ms, while reads are served.
func delayWrites(op *history.Op) time.Duration {
	if op.Writes() && op.ScheduledAt >= 300*ms {
		return max(op.ScheduledAt+ms, 533*ms)
	}
	return returnAfter1ms(op)
}

func TestMetrics(t *testing.T) {
	c, o := newRun(t, trial.OpenLoop, delayWrites)
	o.Breakdowns = []trace.LatencyBreakdown{{Hops: 4, WANHops: 2, Wire: 3 * ms}, {Hops: 2, Wire: ms}}
	o.Usage[0].CPUTime, o.Usage[len(o.Usage)-1].CPUTime = 250*ms, 900*ms
	values := Run(c, o, false).Values
	for column, expected := range map[results.Column]float64{
		results.Offered: 1000, results.Throughput: 999, results.Max: 233,
		results.LongestStall: 2, results.LongestWriteStall: 233,
		results.RTTs: 1.5, results.WANRTTs: 0.5, results.Wire: 2, results.MaxServerCPU: 0.25,
	} {
		if values[column] != expected {
			t.Errorf("%s is %g, expected %g", column, values[column], expected)
		}
	}
}

func TestIdleTimeIsNoWriteStall(t *testing.T) {
	ops := []history.Op{
		{Kind: protocols.Put, ScheduledAt: 100 * ms, Return: 102 * ms},
		{Kind: protocols.Put, ScheduledAt: 900 * ms, Return: 905 * ms},
	}
	if gap, outage := findLongestStall(ops, 0, time.Second, 2, true); gap != 803*ms || outage != 5*ms {
		t.Errorf("got a gap of %v and an outage of %v, expected 803ms and 5ms", gap, outage)
	}
}

func TestStatus(t *testing.T) {
	for name, c := range map[string]struct {
		getReturn func(*history.Op) time.Duration
		getLevel  func(bucket int64) int64
		expected  results.Status
	}{
		"constant latency": {returnAfter1ms, nil, results.Steady},
		"outage that ends": {delayWrites, nil, results.Steady},
		"growing latency":  {func(op *history.Op) time.Duration { return 2*op.ScheduledAt + ms }, nil, results.Overloaded},
		"no more responses": {func(op *history.Op) time.Duration {
			if op.ScheduledAt > 500*ms {
				return history.Never
			}
			return returnAfter1ms(op)
		}, nil, results.Blocked},
		"log falls behind":       {returnAfter1ms, func(i int64) int64 { return 500 * i / trial.GaugeBuckets }, results.Overloaded},
		"log lags by a constant": {returnAfter1ms, func(i int64) int64 { return 500 + i%2*300 }, results.Steady},
	} {
		cluster, o := newRun(t, trial.OpenLoop, c.getReturn)
		o.Gauges = map[protocols.Metric][]int64{}
		for i := int64(0); c.getLevel != nil && i < trial.GaugeBuckets; i++ {
			o.Gauges[protocols.Backlog] = append(o.Gauges[protocols.Backlog], c.getLevel(i))
		}
		if actual := Run(cluster, o, false).Status; actual != c.expected {
			t.Errorf("%s: got %s, expected %s", name, actual, c.expected)
		}
	}
}

func TestClosedLoopUnderAFaultIsMarked(t *testing.T) {
	for mode, expected := range map[trial.LoadMode]bool{trial.OpenLoop: false, trial.ClosedLoop: true} {
		c, o := newRun(t, mode, delayWrites)
		o.Faults = []fault.InjectedFault{{Fault: fault.Fault{Kind: fault.Crash}, Start: 300 * ms}}
		if actual := Run(c, o, false).CoordinatedOmission; actual != expected {
			t.Errorf("load mode %v: got %t, expected %t", mode, actual, expected)
		}
	}
}
