package harness_test

import (
	"math"
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/results"
)

func TestRoundTripsDoNotDependOnWhatEndsLast(t *testing.T) {
	e, err := experiment.Parse(`
protocols: [raft, multipaxos, twophase, primarybackup]
repeats: 1
warmup: 50ms
duration: 150ms
network: {jitter: 100us}
clients: {count: 16, rate: 5000}
workload: {conflict: 0%}
cases:
  - {name: slow leader disk, faults: [{at: 0s, slow_disk: leader, by: 5ms}]}
  - {name: slow follower disk, faults: [{at: 0s, slow_disk: follower, by: 5ms}]}
  - {name: slow fsync, disk: {fsync: {p50: 2ms, p99: 9ms}}}
  - {name: full window, options: {window: 8}}
`, cli.Builtin())
	if err != nil {
		t.Fatal(err)
	}
	runs, err := harness.Run(t.Context(), e.Jobs, harness.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range runs {
		if rtts := r.Values[results.RTTs]; math.Abs(rtts-2) > 0.04 {
			t.Errorf("%s, %v: got %g RTTs, expected 2", r.Label, r.Point, rtts)
		}
	}
}
