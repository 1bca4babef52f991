package epaxos_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/epaxos"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/raft"
	"github.com/quorumlab/quorumlab/results"
)

func parseJobs(t *testing.T, text string) []experiment.Job {
	t.Helper()
	offered := []protocols.Protocol{epaxos.Protocol(), service.Over(raft.Log())}
	e, err := experiment.Parse("{repeats: 1, "+text+"}", offered)
	if err != nil {
		t.Fatal(err)
	}
	return e.Jobs
}

func runJobs(t *testing.T, jobs []experiment.Job) []*results.Run {
	t.Helper()
	runs, err := harness.Run(t.Context(), jobs, harness.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range runs {
		if r.Verdict != "ok" {
			t.Fatalf("%s: %s", r.Verdict, r.Reason)
		}
	}
	return runs
}

// Without conflicts or a disk, latency is the RTT to the nearest replica plus that replica's RTT
// to the farthest member of its nearest fast quorum.
func TestLatencyMatchesClosedForm(t *testing.T) {
	fastQuorums := map[int]int{3: 2, 4: 3, 5: 3, 7: 5, 9: 6}
	for seed := range uint64(20) {
		random := protocols.NewRand(seed, "placement", 0)
		n := []int{3, 4, 5, 7, 9}[seed%5]
		jobs := parseJobs(t, fmt.Sprintf("protocols: [{use: epaxos, thrifty: %t}], cluster: {replicas: %d}, "+
			"network: {rtt: 300ms}, disk: {fsync: 0s}, clients: {count: 1}, workload: {conflict: 0%%}", seed%2 == 0, n))

		// Each replica has a site of its own, and the client is at site n.
		spec := &jobs[0].Spec
		spec.Network.Sites, spec.Network.RTT = make([]string, n+1), make([][]time.Duration, n+1)
		for a := range n + 1 {
			spec.Network.Sites[a], spec.Network.RTT[a] = fmt.Sprint("site", a), make([]time.Duration, n+1)
			for b := range a {
				rtt := protocols.UniformDuration(random, 10*time.Millisecond, 300*time.Millisecond)
				spec.Network.RTT[a][b], spec.Network.RTT[b][a] = rtt, rtt
			}
		}
		for i := range spec.Replicas {
			spec.Replicas[i] = trial.Site(i)
		}
		spec.Clients.Sites = []trial.Site{trial.Site(n)}

		clientRTT := slices.Min(spec.Network.RTT[n][:n])
		ownerRTTs := spec.Network.RTT[slices.Index(spec.Network.RTT[n], clientRTT)][:n]
		expected := results.Milliseconds(clientRTT + slices.Sorted(slices.Values(ownerRTTs))[fastQuorums[n]-1])
		if actual := runJobs(t, jobs)[0].Values[results.P50]; math.Abs(actual/expected-1) > 0.01 {
			t.Errorf("seed %d, %d replicas: p50 is %.2f ms, expected %.2f ms", seed, n, actual, expected)
		}
	}
}

// A hot key's component grows for as long as commands arrive faster than one for each RTT.
func TestHotKeyInOpenLoopIsOverloaded(t *testing.T) {
	r := runJobs(t, parseJobs(t, "protocols: [epaxos], duration: 1s, warmup: 100ms, network: {rtt: 20ms}, "+
		"clients: {rate: 2000}, workload: {conflict: 100%}"))[0]
	if r.Status != results.Overloaded {
		t.Errorf("the status is %s, expected %s", r.Status, results.Overloaded)
	}
}

func TestAdmissionBoundsTheBacklog(t *testing.T) {
	const admitEntries = 200
	r := runJobs(t, parseJobs(t, fmt.Sprintf("protocols: [{use: epaxos, admit_entries: %d}], warmup: 0s, "+
		"duration: 1s, network: {rtt: 20ms}, clients: {rate: 3000}, workload: {conflict: 100%%}, "+
		"charts: [{kind: timeline, y: backlog}]", admitEntries)))[0]
	if execute, commit := r.Values["execute_ms"], r.Values["commit_ms"]; execute < 2*commit {
		t.Errorf("execute_ms is %g and commit_ms %g, expected at least twice", execute, commit)
	}
	// Each of the three owners admits at most admitEntries unexecuted commands.
	if peak := slices.Max(r.Gauges["backlog"]); peak < admitEntries || peak > 3*admitEntries {
		t.Errorf("the backlog peaks at %d commands, expected %d to %d", peak, admitEntries, 3*admitEntries)
	}
}

func TestInstancesAreCollected(t *testing.T) {
	r := runJobs(t, parseJobs(t, "protocols: [epaxos], warmup: 0s, duration: 3s, clients: {rate: 2000}, "+
		"faults: [{at: 500ms, crash: n3, for: 1s}], charts: [{kind: timeline, y: retained_instances}]"))[0]
	levels := r.Gauges["retained_instances"]
	// Two heartbeats' worth is 200 instances, and the outage's 2,000.
	if peak, last := slices.Max(levels), levels[len(levels)-1]; peak < 1500 || last > 400 {
		t.Errorf("retained instances peak at %d and end at %d, expected over 1500 and under 400", peak, last)
	}
}

func TestSpreadsTheLeadersBandwidth(t *testing.T) {
	runs := runJobs(t, parseJobs(t, "protocols: [raft, epaxos], warmup: 50ms, duration: 200ms, "+
		"cluster: {replicas: 5}, network: {bandwidth: 100Mbit/s}, "+
		"clients: {count: 100}, workload: {conflict: 0%, value_size: 1000}"))
	if raft, actual := runs[0].Values[results.Throughput], runs[1].Values[results.Throughput]; actual < 3*raft {
		t.Errorf("throughput is %g ops/s, expected three times Raft's %g", actual, raft)
	}
}
