package harness_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/workloads"
)

const twoSites = `network: {matrix: "site,east,west\neast,0.2,2\nwest,,0.2"}, cluster: {replicas: [east, west, east]}`

// runWithHistory runs Raft once.
func runWithHistory(t *testing.T, keys string) (*results.Run, []history.Op) {
	t.Helper()
	e, err := experiment.Parse("{protocols: [raft], repeats: 1, "+keys+"}", cli.Builtin())
	if err != nil {
		t.Fatal(err)
	}
	var ops []history.Op
	runs, err := harness.Run(t.Context(), e.Jobs, harness.Options{Checked: func(_ experiment.Job, o *trial.Outcome, _ check.Result) error {
		ops = append(ops, o.History.Ops...)
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	return runs[0], ops
}

// requireCount allows four standard deviations of a Poisson count.
func requireCount(t *testing.T, name string, actual, expected float64) {
	t.Helper()
	if math.Abs(actual-expected) > 4*math.Sqrt(expected) {
		t.Errorf("%s: got %g, expected %g", name, actual, expected)
	}
}

func writeTrace(t *testing.T, requestCount int) string {
	t.Helper()
	var b strings.Builder
	b.WriteString("time,op,key,value_size,client\n")
	for i := range requestCount {
		fmt.Fprintf(&b, "%g,%s,key %d,%d,app%d\n", float64(i)/1000, []string{"get", "set", "cas"}[i%3], i%17, i, i%5)
	}
	path := filepath.Join(t.TempDir(), "trace.csv")
	if err := os.WriteFile(path, []byte(b.String()), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWorkloadDigestIsEqualAcrossProtocolsAndRuntimes(t *testing.T) {
	for _, keys := range []string{
		"clients: {rate: 1000}, phases: [{at: 100ms, clients.rate: 3000, workload.ycsb: d}, {at: 200ms, workload.ycsb: e}]",
		twoSites + ", clients: {rate: 1000}, workload: {locality: 90%, value_size: {p50: 100, p99: 10kB}}, " +
			"per_site: [{site: west, clients.rate: 50, workload.reads: 1}]",
		twoSites + fmt.Sprintf(", workload: {trace: %q, trace_speed: 2}", writeTrace(t, 500)),
	} {
		runs := run(t, keys+", drain: 1m, cases: [{name: sim, protocols: [raft, multipaxos, curp, twophase]}, "+
			"{name: live, runtime: live, protocols: [raft]}]")
		for _, r := range runs {
			if r.WorkloadDigest != runs[0].WorkloadDigest || r.Values[results.Completed] < 100 {
				t.Errorf("%s: %s (%s) completed %g operations with digest %s, expected %s",
					keys, r.Label, r.Runtime, r.Values[results.Completed], r.WorkloadDigest, runs[0].WorkloadDigest)
			}
		}
	}
}

// The digests are those of the first release.
func TestWorkloadDigestsAreStable(t *testing.T) {
	for keys, expected := range map[string]string{
		"workload: {reads: 20%, cas: 20%, increments: 10%, scans: 10%, inserts: 10%, skew: 0.9}": "844f95e3a3e765b0",
		"workload: {conflict: 30%, inserts: 10%}":                                                "60a5a6561f2782a3",
		"workload: {distribution: latest, reads: 50%}":                                           "4adad4ba64dfb00b",
		"workload: {ycsb: a}":                             "29235f5c677a339b",
		"workload: {bank: {}}, protocols: [transactions]": "7d7ae01df419633e",
	} {
		if r := run(t, "protocols: [raft], clients: {count: 5, rate: 3000}, cases: [{name: a, "+keys+"}]")[0]; r.WorkloadDigest != expected {
			t.Errorf("%s: digest %s, expected %s", keys, r.WorkloadDigest, expected)
		}
	}
}

func TestRatesAndMixesOfEachPhaseAndSite(t *testing.T) {
	r, ops := runWithHistory(t, twoSites+`, warmup: 1s, duration: 3s, clients: {count: 4, rate: 2000},
		workload: {keys: 1000, reads: 20%, locality: 90%}, per_site: [{site: west, workload.reads: 70%}],
		phases: [
			{at: 1s, clients.rate: 8000, workload.locality: 25%},
			{at: 2s, workload.reads: 50%, per_site: [{site: west, clients.rate: 500}]}]`)
	type counts struct{ all, reads, local float64 }
	var actual [3][2]counts
	for _, op := range ops {
		if op.ScheduledAt < time.Second {
			continue
		}
		site := int(op.ID.Client() % 2)
		c := &actual[op.ScheduledAt/time.Second-1][site]
		c.all++
		if op.Kind == protocols.Get {
			c.reads++
		}
		if int(op.Key)/500 == site {
			c.local++
		}
	}
	for phase, sites := range [3][2]counts{
		{{1000, 0.2, 0.9}, {1000, 0.7, 0.9}}, {{4000, 0.2, 0.25}, {4000, 0.7, 0.25}}, {{4000, 0.5, 0.25}, {500, 0.5, 0.25}},
	} {
		for site, expected := range sites {
			c, name := actual[phase][site], fmt.Sprintf("phase %d, site %d", phase, site)
			requireCount(t, name+", operations", c.all, expected.all)
			requireCount(t, name+", reads", c.reads, c.all*expected.reads)
			requireCount(t, name+", remote keys", c.all-c.local, c.all*(1-expected.local))
		}
		measured, offered := r.Phases[phase], actual[phase][0].all+actual[phase][1].all
		if measured.Value(results.Completed) != offered || float64(measured.Latency.Count()) != offered {
			t.Errorf("phase %d has %v, expected %g operations", phase, measured.Values, offered)
		}
		requireCount(t, "throughput", measured.Value(results.Throughput), offered)
	}
}

func TestKeyOffsetMovesTheHotSet(t *testing.T) {
	_, ops := runWithHistory(t, "warmup: 0s, duration: 200ms, workload: {keys: 100, hot_keys: 10%, hot_ops: 100%}, "+
		"phases: [{at: 50%, workload.key_offset: 30%}]")
	for _, op := range ops {
		if expected := 3 * (op.ScheduledAt / (100 * time.Millisecond)); op.Key/10 != protocols.Key(expected) {
			t.Fatalf("key %d at %v, expected one from %d", op.Key, op.ScheduledAt, 10*expected)
		}
	}
}

func TestThinkTimeFollowsItsDistributionInEachPhase(t *testing.T) {
	_, ops := runWithHistory(t, "warmup: 0s, duration: 10s, clients: {count: 1, think_time: 3ms}, "+
		"phases: [{at: 1s, clients.think_time: {min: 0s, p50: 1ms, p90: 5ms, max: 6ms}}]")
	var count, aboveMedian, aboveP90 float64
	for i, op := range ops[1:] {
		pause := op.ScheduledAt - ops[i].Return
		if ops[i].Return < time.Second {
			if pause < 3*time.Millisecond || pause > 3100*time.Microsecond {
				t.Fatalf("a pause of %v at %v, expected 3ms", pause, op.ScheduledAt)
			}
			continue
		}
		count++
		aboveMedian += float64(min(pause/time.Millisecond, 1))
		aboveP90 += float64(min(pause/(5*time.Millisecond), 1))
	}
	requireCount(t, "pauses above the median", aboveMedian, count/2)
	requireCount(t, "pauses above p90", aboveP90, count/10)
}

func TestTraceIsReplayedWholeAtItsTimes(t *testing.T) {
	r, ops := runWithHistory(t, fmt.Sprintf("workload: {trace: %q, trace_speed: 0.5}", writeTrace(t, 300)))
	if len(ops) != 300 || r.Duration != 599*time.Millisecond || r.Values[results.Completed] != 300 {
		t.Fatalf("%d operations in %v, expected 300 in 599ms", len(ops), r.Duration)
	}
	for _, op := range ops {
		i := int(op.ScheduledAt / (2 * time.Millisecond))
		kind := []protocols.Op{protocols.Get, protocols.Put, protocols.CompareAndSwap}[i%3]
		if op.ScheduledAt%(2*time.Millisecond) != 0 || op.Kind != kind || int(op.Key) != i%17 || int(op.ID.Client()) != i%5 {
			t.Fatalf("request %d became %+v", i, op)
		}
	}
}

func TestRerunRefusesAnotherTrace(t *testing.T) {
	path := writeTrace(t, 10)
	e, err := experiment.Parse(fmt.Sprintf("workload: {trace: %q}", path), cli.Builtin())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := experiment.Parse(e.ResolvedYAML, cli.Builtin()); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(writeTrace(t, 11), path); err != nil {
		t.Fatal(err)
	}
	if _, err := experiment.Parse(e.ResolvedYAML, cli.Builtin()); err == nil || !strings.Contains(err.Error(), "has SHA-256") {
		t.Errorf("got %v, expected a refusal of the other file", err)
	}
}

// sourceFunc adapts a function to workloads.Source.
type sourceFunc func(*workloads.Request) error

func (f sourceFunc) Next(_ protocols.ClientID, r *workloads.Request) error { return f(r) }

var faultySources = map[string]sourceFunc{
	"read failed":                    func(*workloads.Request) error { return errors.New("read failed") },
	"ValueSize must be between":      func(r *workloads.Request) error { r.ValueSize = -1; return nil },
	"a scan needs a Count":           func(r *workloads.Request) error { r.Op = protocols.Scan; return nil },
	"is before that of the previous": func(r *workloads.Request) error { r.At = -1; return nil },
	"does not support the operation trans": func(r *workloads.Request) error {
		r.Op, r.Steps = protocols.Transaction, []protocols.Access{{}}
		return nil
	},
}

func init() {
	for name, source := range faultySources {
		workloads.Register(name, func(*workloads.Run) (workloads.Source, error) { return source, nil })
	}
	workloads.Register("empty", func(*workloads.Run) (workloads.Source, error) {
		return sourceFunc(func(*workloads.Request) error { return io.EOF }), nil
	})
}

func TestInvalidRequestFailsTheRun(t *testing.T) {
	for expected := range faultySources {
		runtime := "sim"
		if expected == "read failed" {
			runtime = "live"
		}
		e, err := experiment.Parse("{protocols: [raft], repeats: 1}", cli.Builtin(), "workload.source="+expected, "runtime="+runtime)
		if err == nil {
			_, err = harness.Run(t.Context(), e.Jobs, harness.Options{})
		}
		if err == nil || !strings.Contains(err.Error(), "workload source: request 1") || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
	requireInRange(t, run(t, "protocols: [raft], workload: {source: empty}")[0], results.Offered, 0, 0)
}

// A timer that is set from the clock reading before the previous submission is late by that
// submission's CPU time, which differs between protocols.
func TestArrivalTimerIsEquallyPunctualForEveryProtocol(t *testing.T) {
	for _, protocol := range []string{"raft", "curp"} {
		_, ops := runWithHistory(t, "cases: [{name: a, protocols: ["+protocol+"]}], warmup: 0s, duration: 2s, "+
			"clients: {count: 1, rate: 50}, cpu: {batch: 5us, message: 10us}")
		var lags []time.Duration
		for _, op := range ops {
			lags = append(lags, op.Call-op.ScheduledAt)
		}
		slices.Sort(lags)
		if median := lags[len(lags)/2]; median != 5*time.Microsecond {
			t.Errorf("%s: the median call is %v late, expected the batch cost of 5µs", protocol, median)
		}
	}
}
