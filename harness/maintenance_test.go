package harness_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/results"
)

func TestBackgroundSnapshotsDoNotSetTheTail(t *testing.T) {
	runs := run(t, `duration: 4s, clients: {rate: 3000}, workload: {value_size: 16KiB},
		disk: {bandwidth: 1GB/s, fsync: 200us}, protocols: [
			{name: none, use: raft, snapshot_interval: 1e12}, raft, multipaxos,
			{name: blocking, use: raft, snapshot_mode: blocking}]`)
	baseline := runs[0].Values[results.P999]
	requireInRange(t, runs[1], results.P999, 0.9*baseline, 1.1*baseline)
	requireInRange(t, runs[2], results.P999, 0.9*baseline, 1.1*baseline)
	requireInRange(t, runs[3], results.P999, 10*baseline, 1000*baseline)
}

// The load takes 80% of the leader's link. The first outage is repaired from the log and
// the second with a snapshot. The audit requires that all replicas converge.
func TestCatchUpKeepsServiceRunning(t *testing.T) {
	for _, r := range run(t, `protocols: [raft, multipaxos, mencius], duration: 32s, audit: true,
		network: {bandwidth: 100Mbit/s}, clients: {count: 9, rate: 480}, workload: {value_size: 10kB, keys: 2000},
		faults: [{at: 1s, crash: n3, for: 1s}, {at: 8s, crash: n2, for: 10s}]`) {
		requireInRange(t, r, results.Throughput, 460, 500)
		requireInRange(t, r, results.P99, 0, 200)
		requireInRange(t, r, "snapshots_sent", 1, 3)
	}
}

// Every request waits longer than client_timeout, and must still be sent only once.
func TestRetriesDoNotMultiplyLargeRequests(t *testing.T) {
	r := run(t, `protocols: [raft], warmup: 2s, duration: 10s, network: {bandwidth: 1Gbit/s},
		clients: {count: 32}, workload: {value_size: 1MiB}`)[0]
	requireInRange(t, r, results.P50, 400, 700)
	requireInRange(t, r, "bytes_per_op", 2.9*(1<<20), 3.1*(1<<20))
}

func TestNotifyClientsHidesStaleReads(t *testing.T) {
	for notify, expectViolation := range map[string]bool{"false": true, "true": false} {
		hasViolation := false
		for _, r := range run(t, `protocols: [{use: raft, read_mode: local, check_quorum: false}], duration: 1s,
			clients: {count: 32, rate: 3000}, workload: {reads: 50%, keys: 8}, options: {notify_clients: `+notify+`},
			faults: [{at: 200ms, isolate: leader, for: 5s}]`, "repeats=3") {
			hasViolation = hasViolation || r.Verdict == results.VerdictViolation
		}
		if hasViolation != expectViolation {
			t.Errorf("notify_clients %s: violation = %t, expected %t", notify, hasViolation, expectViolation)
		}
	}
}
