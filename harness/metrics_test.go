package harness_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

func TestRunStatus(t *testing.T) {
	const slow = "cpu_scale: 100, machine: {cores: 1}, duration: 3s, clients: {count: 64, rate: 1700}"
	for _, c := range []struct {
		keys     string
		expected results.Status
	}{
		{"duration: 100ms, clients: {count: 500, rate: 20000}", results.Steady},
		{"duration: 100ms, drain: 100ms, clients: {count: 500, rate: 2000000}", results.Overloaded},
		{slow, results.Overloaded},
		{slow + ", faults: [{at: 1ms, slow: n3, by: 1us, for: 1ms}]", results.Overloaded},
		{"clients: {rate: 5000}, faults: [{at: 200ms, crash: leader}]", results.Steady},
		{"drain: 0s", results.Steady},
		{"faults: [{at: 100ms, partition: [[c1], [n1, n2, n3]]}]", results.Steady},
		{"faults: [{at: 100ms, crash: [n2, n3]}]", results.Blocked},
		{"duration: 1s, drain: 0s, faults: [{at: 100ms, crash: [n2, n3]}]", results.Blocked},
		{"clients: {rate: 20}, faults: [{at: 100ms, crash: all}]", results.Blocked},
	} {
		if r := run(t, "protocols: [raft], "+c.keys)[0]; r.Status != c.expected {
			t.Errorf("%s is %s, expected %s", c.keys, r.Status, c.expected)
		}
	}
}

func TestMetricsEndWithLoad(t *testing.T) {
	unbounded := run(t, "protocols: [raft], warmup: 0s")[0].Values[results.Throughput]
	r := run(t, "protocols: [raft], warmup: 0s, clients: {operations: 40}")[0]
	requireInRange(t, r, results.Throughput, 0.97*unbounded, 1.03*unbounded)
	requireInRange(t, r, results.LongestStall, 0, 3)
	if x, ok := run(t, "protocols: [raft], clients: {operations: 1}")[0].Values[results.Throughput]; ok {
		t.Errorf("a load that ended in the warm-up has throughput %g", x)
	}
}

func TestPeakRateSearch(t *testing.T) {
	const lossy = "protocols: [raft], cpu_scale: 10, duration: 1s, clients: {peak_p99: 1s}, " +
		"workload: {reads: 50%, keys: 10}, " +
		"disk: {durable: false}, faults: [{at: 300ms, crash: all, for: 10ms}]"
	if r := run(t, lossy)[0]; r.Rate < 10000 {
		t.Errorf("an expected violation stopped the search at %g", r.Rate)
	}
	const large = "protocols: [raft], duration: 1s, network: {bandwidth: 1Gbit/s}, " +
		"workload: {value_size: 200kB}, clients: {count: 4, peak_p99: 20ms}"
	r := run(t, large)[0]
	if requireInRange(t, r, results.P99, 0, 20); r.Rate > 500 {
		t.Errorf("the link cannot carry %g a second", r.Rate)
	}
	if r := run(t, large, "clients.peak_p99=1ms")[0]; r.Status != results.Overloaded {
		t.Errorf("a target that no rate meets gave a %s run", r.Status)
	}
}

func TestClosedLoopReadsOwnWrites(t *testing.T) {
	e, err := experiment.Parse("{protocols: [raft], repeats: 1, warmup: 0s, duration: 50ms, "+
		"clients: {count: 1}, workload: {keys: 1, reads: 50%}}", cli.Builtin())
	if err != nil {
		t.Fatal(err)
	}
	_, err = harness.Run(t.Context(), e.Jobs, harness.Options{Checked: func(_ experiment.Job,
		o *trial.Outcome, _ check.Result) error {
		for i, ops := 2, o.History.Ops; i < len(ops); i++ {
			if older := ops[i-2]; older.Writes() && ops[i-1].Writes() && !ops[i].Writes() {
				ops[i].Observed = protocols.Value{WriteID: older.ID, Number: int64(older.Number)}
				break
			}
		}
		if got := check.History(&o.History).Verdict; got != check.Violation {
			t.Errorf("a read that missed the write just before it is %s", got)
		}
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
}
