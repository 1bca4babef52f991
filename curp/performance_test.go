package curp_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/raft"
	"github.com/quorumlab/quorumlab/results"
)

// ratioToRaft simulates both protocols and returns CURP's value of a column divided by Raft's.
func ratioToRaft(t *testing.T, keys string, column results.Column) float64 {
	t.Helper()
	offered := append(variants(), service.Over(raft.Log()))
	e, err := experiment.Parse("{protocols: [raft, curp], repeats: 1, "+keys+"}", offered)
	if err != nil {
		t.Fatal(err)
	}
	runs, err := harness.Run(t.Context(), e.Jobs, harness.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return runs[1].Values[column] / runs[0].Values[column]
}

func TestMedianIsNearRaftsWhenTheFastPathFails(t *testing.T) {
	const noConflicts = "workload: {conflict: 0%}, "
	for name, keys := range map[string]string{
		"slow follower disk": noConflicts + "faults: [{at: 0s, slow_disk: n3, by: 10ms}]",
		"slow leader disk":   noConflicts + "faults: [{at: 0s, slow_disk: n1, by: 10ms}]",
		"crashed follower":   noConflicts + "faults: [{at: 0s, crash: n3}]",
		"busy key":           "workload: {conflict: 100%}",
	} {
		// A 2 ms fsync outlasts a hop, so the log's append would queue behind a witness's own fsync.
		for _, fsync := range []string{"200us", "2ms"} {
			setup := keys + ", duration: 1s, clients: {count: 2}, disk: {fsync: " + fsync + "}"
			if ratio := ratioToRaft(t, setup, results.P50); ratio > 1.1 {
				t.Errorf("%s, fsync %s: p50 is %.2f of Raft's, expected at most 1.1", name, fsync, ratio)
			}
		}
	}
}

func TestSaturatedLeaderDoesLittleMoreThanRafts(t *testing.T) {
	const keys = "warmup: 50ms, duration: 100ms, network: {jitter: 100us}, clients: {count: 600}, " +
		"workload: {conflict: 2%}"
	if ratio := ratioToRaft(t, keys, results.Throughput); ratio < 0.85 {
		t.Errorf("throughput is %.2f of Raft's, expected at least 0.85", ratio)
	}
}
