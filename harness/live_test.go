//go:build linux || darwin

package harness_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/results"
)

// The bounds here are on counts, not on times, so that a busy machine passes.
const liveKeys = "runtime: live, warmup: 100ms, drain: 1m, clients: {count: 8, rate: 1000}, " +
	"workload: {reads: 40%, increments: 30%, keys: 20}, "

func TestLiveKillRestartAndPartition(t *testing.T) {
	for _, p := range cli.Builtin() {
		t.Run(p.Name, func(t *testing.T) {
			r := run(t, liveKeys+"duration: 2s, options: {snapshot_interval: 200}, "+
				"faults: [{at: 200ms, crash: [leader, participant], for: 400ms}, "+
				"{at: 1s, partition: [[leader], [follower, follower]], for: 400ms}, "+
				"{at: 1600ms, pause: follower, for: 100ms}]", "protocols="+p.Name)[0]
			requireInRange(t, r, results.Completed, 1800, 2200)
			requireInRange(t, r, results.Unfinished, 0, 0)
			// The faults hold up some operation. Other shards may serve meanwhile.
			requireInRange(t, r, results.Max, 50, 60_000)
		})
	}
}

func TestLiveReplacementOfEveryMember(t *testing.T) {
	for _, r := range run(t, liveKeys+"protocols: [raft, curp-multipaxos], duration: 3s, "+
		"faults: [{at: 200ms, members: [n1, n2, n3, n4, n5]}, "+
		"{at: 700ms, members: [n6, n7, n8, n9, n10]}, {at: 2500ms, crash: [n1, n2, n3, n4, n5]}]") {
		requireInRange(t, r, results.Unfinished, 0, 0)
	}
}

func TestLiveKillsOfEveryReplicaLoseNothing(t *testing.T) {
	const rounds = 10
	var faults []string
	for round := range rounds {
		faults = append(faults, fmt.Sprintf("{at: %dms, spread: 100ms, crash: all, for: 10ms}", 300*round))
	}
	for _, r := range run(t, liveKeys+"protocols: [raft, curp], duration: 3s, options: {snapshot_interval: 100}, "+
		"timing: {election_min: 40ms}, faults: ["+strings.Join(faults, ", ")+"]") {
		requireInRange(t, r, results.Unfinished, 0, 0)
	}
}
