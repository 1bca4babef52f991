package conformance

import (
	"errors"
	"fmt"
	"testing"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

// failure is a schedule reconstructed from a public report of a real system, or one
// that random schedules seldom reach. Every run of it must also pass the audit: it
// is linearizable, and converges.
type failure struct {
	report, schedule string
	// applies is nil if it applies to every protocol.
	applies func(protocols.Promise) bool
	// The column must exist, with a value from minValue to maxValue.
	column             results.Column
	minValue, maxValue float64
}

const commonKeys = `
audit: true
repeats: 3
warmup: 100ms
duration: 2s
network: {jitter: 100us}
clients: {count: 4, rate: 400}
workload: {reads: 50%, keys: 16}
studies:
  - `

func isConsensus(p protocols.Promise) bool {
	return p.ToleratesPartialPartitions && p.SupportsLeaderTransfer
}

func needsOnlyMajority(p protocols.Promise) bool {
	return isLinearizable(p) && p.Needs == nil && !p.FixedLeader
}

func canReconfigure(p protocols.Promise) bool { return p.SupportsReconfiguration }
func isLinearizable(p protocols.Promise) bool { return p.NonLinearizableReason == "" }

var failures = []failure{
	{
		report: "Cloudflare, November 2020: one cut link must not depose the leader", applies: isConsensus,
		schedule: `{repeats: 1, duration: 61s, clients: {rate: 100}, faults: [{at: 500ms, cut: [n1, n2], for: 60s}]}`,
		column:   results.LeaderChanges,
	},
	{
		report: "etcd 14370: a single replica crashes as it sends its reply", applies: isLinearizable,
		schedule: `{repeats: 10, cluster: {replicas: 1}, disk: {fsync: 10ms},
      faults: [{at: 1s, spread: 50ms, crash: n1, when: sends, for: 10ms}]}`,
		column: results.Unfinished,
	},
	{
		report: "etcd 3.5: a crash while a snapshot is taken", applies: isLinearizable,
		schedule: `{repeats: 10, options: {snapshot_interval: 10}, disk: {fsync: 2ms}, faults: [
      {at: 200ms, crash: any, when: checkpoints, for: 10ms},
      {at: 900ms, crash: leader, when: checkpoints, for: 10ms}]}`,
		column: results.Unfinished,
	},
	{
		report:   "hashicorp raft 697: a deposed leader's long tail needs few snapshots",
		applies:  func(p protocols.Promise) bool { return isConsensus(p) && !p.Transactions },
		schedule: `{duration: 3s, options: {snapshot_interval: 20}, faults: [{at: 200ms, isolate: n1, for: 1500ms}]}`,
		column:   "snapshots_sent", minValue: 1, maxValue: 3,
	},
	{
		report: "hashicorp raft 696: a transfer is interrupted, and the old leader returns", applies: isConsensus,
		schedule: `{duration: 3s,
      faults: [{at: 0s, slow: n3, by: 60ms, for: 1s}, {at: 500ms, transfer: n3},
      {at: 520ms, isolate: n1, for: 700ms}, {at: 2s, transfer: n1}]}`,
		column: results.Unfinished,
	},
	{
		report: "Xline 159: a fast write survives a minute with no leader", applies: isConsensus,
		schedule: `{repeats: 1, duration: 62s, clients: {rate: 20},
      faults: [{at: 1s, crash: n1, when: sends}, {at: 1s, cut: [n2, n3], for: 60s}]}`,
		column: results.Unfinished,
	},
	{
		report: "Xline 635: four replicas with one down have safe quorums", applies: needsOnlyMajority,
		schedule: `{repeats: 10, cluster: {replicas: 4}, faults: [{at: 0s, crash: n4, for: 1s}, {at: 1s, crash: n1}]}`,
		column:   results.Unfinished,
	},
	{
		report: "MySQL 98709: a replica crashes as it writes", applies: isLinearizable,
		schedule: `{repeats: 10,
      faults: [{at: 500ms, spread: 50ms, crash: any, when: persists, for: 50ms},
      {at: 1s, crash: follower, when: sends, for: 50ms}]}`,
		column: results.Unfinished,
	},
	{
		report: "a power loss crashes every server at once", applies: isLinearizable,
		schedule: `{repeats: 5, faults: [{at: 500ms, spread: 100ms, crash: all, for: 100ms}]}`,
		column:   results.Unfinished,
	},
	{
		report: "a power loss after the initial members have been shut down", applies: canReconfigure,
		schedule: `{duration: 4s,
      faults: [{at: 500ms, members: [n3, n4, n5]}, {at: 2s, crash: [n1, n2]},
      {at: 3s, crash: [n3, n4, n5], for: 100ms}]}`,
		column: results.Unfinished,
	},
	{
		report: "a power loss after two disks have been replaced in turn", applies: canReconfigure,
		schedule: `{duration: 4s,
      faults: [{at: 500ms, wipe: n2}, {at: 1500ms, wipe: n3}, {at: 3s, crash: all, for: 100ms}]}`,
		column: results.Unfinished,
	},
	{
		report: "a power loss when the log takes seconds to send", applies: canReconfigure,
		schedule: `{repeats: 1, duration: 5s, network: {bandwidth: 100Mbit/s},
      workload: {reads: 0%, keys: 1000, value_size: 4000},
      faults: [{at: 3s, crash: all, for: 100ms}]}`,
		column: results.LongestStall, maxValue: 1000,
	},
	{
		report: "a spare misses an abort", applies: isLinearizable,
		schedule: `{cluster: {spares: 1},
      faults: [{at: 200ms, crash: n2, for: 800ms}, {at: 300ms, crash: n4, for: 1200ms},
      {at: 400ms, crash: n1, for: 100ms}]}`,
		column: results.Unfinished,
	},
	{
		report:   "go-ycsb 26: a pause of 1 s in 10 shows in p99",
		schedule: `{repeats: 1, duration: 10s, workload: {keys: 10000}, faults: [{at: 5s, pause: all, for: 1s}]}`,
		column:   results.P99, minValue: 850, maxValue: 3000,
	},
}

func (f failure) run(t *testing.T, p protocols.Protocol) {
	parse := func(text string) []experiment.Job {
		e, err := experiment.Parse(text, []protocols.Protocol{p}, "protocols="+p.Name)
		if err != nil {
			t.Fatal(err)
		}
		return e.Jobs
	}
	c, err := cluster.New(parse("")[0].Spec, p, nil)
	if err != nil {
		t.Fatal(err)
	}
	if f.applies != nil && !f.applies(c.Promise) {
		t.Skip("the protocol does not promise this")
	}
	runs, err := harness.Run(t.Context(), parse(commonKeys+f.schedule), harness.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range runs {
		if err := f.checkRun(r); err != nil {
			t.Errorf("seed %d: %v", r.Seed, err)
		}
	}
}

func (f failure) checkRun(r *results.Run) error {
	value, found := r.Values[f.column]
	switch {
	case r.Verdict != check.OK && r.ExpectedViolationReason == "":
		return fmt.Errorf("%s: %s", r.Verdict, r.Reason)
	case r.Values[results.Completed] == 0:
		return errors.New("no operation completed")
	case !found:
		return fmt.Errorf("the run has no column %q", f.column)
	case value < f.minValue || value > f.maxValue:
		return fmt.Errorf("%s is %g, expected %g to %g", f.column, value, f.minValue, f.maxValue)
	}
	return nil
}
