package harness_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/live"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

// externalDataDirectory holds other people's files. Tests that need them skip without it.
var externalDataDirectory = os.Getenv("QUORUMLAB_DATA")

func TestMain(m *testing.M) {
	live.Intercept(cli.Builtin()...)
	os.Exit(m.Run())
}

func runJobs(t *testing.T, e *experiment.Experiment, err error) []*results.Run {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	runs, err := harness.Run(t.Context(), e.Jobs, harness.Options{})
	if err != nil || len(runs) == 0 {
		t.Fatalf("%d runs: %v", len(runs), err)
	}
	for _, r := range runs {
		if r.Verdict != "ok" && r.ExpectedViolationReason == "" {
			t.Errorf("%s with seed %d: %s: %s", r.Label, r.Seed, r.Verdict, r.Reason)
		}
	}
	return runs
}

// run runs an experiment once and briefly, unless it says otherwise. Every run must meet its guarantees.
func run(t *testing.T, keys string, sets ...string) []*results.Run {
	t.Helper()
	e, err := experiment.Parse("{repeats: 1, warmup: 50ms, duration: 300ms, studies: [{"+keys+"}]}",
		cli.Builtin(), sets...)
	return runJobs(t, e, err)
}

// runStudy runs one study of a built-in experiment.
func runStudy(t *testing.T, builtin, name string, sets ...string) []*results.Run {
	t.Helper()
	e, err := experiment.Load(builtin, cli.Builtin(), sets...)
	if err == nil {
		e.Jobs = slices.DeleteFunc(e.Jobs, func(j experiment.Job) bool { return j.Study != name })
	}
	return runJobs(t, e, err)
}

func requireInRange(t *testing.T, r *results.Run, c results.Column, minimum, maximum float64) {
	t.Helper()
	if x, ok := r.Values[c]; !ok || x < minimum || x > maximum {
		t.Errorf("%s with seed %d at %v: %s is %g, expected %g to %g", r.Label, r.Seed, r.Point, c, x, minimum, maximum)
	}
}

// closedForms gives each protocol's latency with free CPU and no load, in ms.
func closedForms(rtt func(a, b string) float64, replicas []string, client string, fsync float64) map[string]float64 {
	n, leader := len(replicas), replicas[0]
	reach := func(from string, skip, count int) float64 {
		trips := make([]float64, skip)
		for _, to := range replicas[skip:] {
			trips = append(trips, rtt(from, to))
		}
		slices.Sort(trips)
		return trips[count-1]
	}
	f := n / 2
	consensus := rtt(client, leader) + reach(leader, 1, f+1) + fsync
	return map[string]float64{
		"raft": consensus, "multipaxos": consensus, "twophase": rtt(client, leader) + reach(leader, 1, n) + 2*fsync,
		"curp": min(consensus, max(rtt(client, leader), reach(client, 0, f+(f+1)/2+1)+fsync)),
	}
}

func TestLatencyMatchesClosedForms(t *testing.T) {
	for _, matrix := range []string{experiment.FiveRegions, filepath.Join(externalDataDirectory, "aws-rtt-2020.csv")} {
		t.Run(filepath.Base(matrix), func(t *testing.T) {
			network, err := experiment.LoadMatrix(matrix)
			if os.IsNotExist(err) {
				t.Skip(err)
			}
			rtt := func(a, b string) float64 {
				i, j := slices.Index(network.Sites, a), slices.Index(network.Sites, b)
				return results.Milliseconds(network.RTT[i][j]+network.RTT[j][i]) / 2
			}
			for seed := range uint64(18) {
				fsync := []float64{0, 0.2}[seed%2]
				r, replicas := protocols.NewRand(seed, "placement", 0), make([]string, 3+2*(seed%3))
				for i := range replicas {
					replicas[i] = network.Sites[r.IntN(len(network.Sites))]
				}
				for _, got := range run(t, fmt.Sprintf("cpu: free, duration: 10s, disk: {fsync: %gms}, "+
					"network: {matrix: %q, bandwidth: unlimited}, workload: {conflict: 0%%}, "+
					"cluster: {replicas: [%s]}, clients: {count: %d, rate: 40, "+
					"sites: [%s]}", fsync, matrix, strings.Join(replicas,
					","), len(network.Sites), strings.Join(network.Sites, ","))) {
					for _, site := range got.Sites {
						forms := closedForms(rtt, replicas, site.Name, fsync)
						p50, expected := site.Latency.Quantile(0.5), forms[got.Label]
						if !(p50 >= 0.99*expected && p50 <= 1.01*expected) {
							t.Errorf("%s in %v, from %s: p50 is %g ms, expected %g", got.Label, replicas,
								site.Name, p50, expected)
						}
					}
				}
			}
		})
	}
}

func TestObservedRoundTrips(t *testing.T) {
	const spread, busy, reads = "workload: {conflict: 0%}", "workload: {conflict: 100%}", "workload: {reads: 100%}, read_mode: "
	for keys, expected := range map[string][2]float64{
		"protocols: [raft, multipaxos, twophase, " +
			"primarybackup], " + spread: {2, 2},
		"protocols: [curp, curp-multipaxos, curp-primarybackup, async, " +
			"unreplicated], " + spread: {1, 1},
		"protocols: [raft, multipaxos, twophase, curp, " +
			"curp-multipaxos], " + busy: {2, 2},
		"protocols: [curp-primarybackup], " + busy: {2, 3},
		"protocols: [raft, " +
			"multipaxos], " + reads + "log": {2, 2},
		"protocols: [raft, " +
			"multipaxos], " + reads + "index": {2, 2},
		"protocols: [raft, multipaxos, " +
			"curp], " + reads + "lease": {1, 1},
		"protocols: [curp], " + reads + "index": {1, 1},
		"protocols: [{use: transactions, over: unreplicated}], workload: {bank: {}, reads: 0%}, " +
			"clients: {count: 1, rate: 20}": {3, 3},
	} {
		for _, r := range run(t, "disk: {fsync: 200us}, "+keys) {
			requireInRange(t, r, results.RTTs, expected[0]-0.01, expected[1]+0.01)
			parts := r.Values[results.Wire] + r.Values[results.Disk] + r.Values[results.CPUQueue] + r.Values[results.CPUWork] + r.Values[results.Waiting]
			requireInRange(t, r, results.Mean, 0.98*parts, 1.02*parts)
		}
	}
}

func TestPublishedValuesWithinTenPercent(t *testing.T) {
	for name, builtin := range map[string]string{"xline-100000-keys": "xline", "wan-elections": "elections",
		"witness-collisions": "curp-paper"} {
		repeats := map[bool]string{true: "repeats=1", false: "repeats=500"}[builtin == "xline"]
		e, _ := experiment.Load(builtin, cli.Builtin(), "repeats=1")
		groups := results.GroupRuns(runStudy(t, builtin, name, repeats))
		for _, p := range e.Studies[slices.IndexFunc(e.Studies,
			func(s results.Study) bool { return s.Name == name })].Published {
			own := slices.DeleteFunc(slices.Clone(groups), func(g *results.Group) bool { return g.Label != p.Label })
			for i, published := range p.Values {
				if measured := own[i].Estimate(p.Y).Value; !(math.Abs(measured/published-1) <= 0.1) {
					t.Errorf("%s at %v: measured is %g, and published %g", p.Source, own[i].Point, measured, published)
				}
			}
		}
	}
}

func TestWorkloadDigestEqualAcrossProtocols(t *testing.T) {
	workloads, _ := filepath.Glob(filepath.Join(externalDataDirectory, "ycsb", "*"))
	for _, ycsb := range append(workloads, "a", "b", "c", "d", "e", "f") {
		runs := run(t, fmt.Sprintf("protocols: [raft, multipaxos, curp, twophase, curp-multipaxos, "+
			"curp-primarybackup, primarybackup, async, unreplicated], "+
			"clients: {rate: 2000}, workload: {ycsb: %q}", ycsb))
		for _, r := range runs {
			if requireInRange(t, r, results.Completed, 500, 700); r.WorkloadDigest != runs[0].WorkloadDigest {
				t.Errorf("%s: %s got another workload than %s", ycsb, r.Label, runs[0].Label)
			}
		}
	}
}

func TestPermanentLeaderCrash(t *testing.T) {
	for _, r := range run(t, "repeats: 10, duration: 3s, clients: {rate: 1000}, faults: [{at: 500ms, crash: leader}]") {
		if r.Label != "twophase" {
			requireInRange(t, r, results.LongestStall, 100, 1000)
			requireInRange(t, r, results.Unfinished, 0, 0)
		} else if requireInRange(t, r, results.Unfinished, 2300, 2700); r.Status != results.Blocked {
			t.Errorf("two-phase commit is %s", r.Status)
		} else {
			requireInRange(t, r, results.P50, 2500, 3500)
		}
	}
}

func TestMembershipChangeAndTransferStall(t *testing.T) {
	for name, maxStall := range map[string]float64{"grow-and-replace": 600, "transfer-and-wipe": 50} {
		for _, r := range runStudy(t, "membership", name, "repeats=1") {
			requireInRange(t, r, results.LongestStall, 0, maxStall)
			requireInRange(t, r, results.LeaderChanges, 1, 1)
		}
	}
}

func TestStaleReadsByReadMode(t *testing.T) {
	for _, g := range results.GroupRuns(runStudy(t, "read-modes", "stale-reads")) {
		expected := g.Label == "local" || g.Label == "lease" && g.Point[0].Value == "clock at a tenth"
		if r := g.WorstRun(); (r.Verdict == "violation") != expected || expected &&
			!strings.Contains(r.Reason, "stale read") {
			t.Errorf("%s with %v: %s %s", g.Label, g.Point, r.Verdict, r.Reason)
		}
	}
}

func TestOnlyAsyncLosesWrites(t *testing.T) {
	for _, g := range results.GroupRuns(runStudy(t, "primary-backup", "master-crash")) {
		if r := g.WorstRun(); (r.Verdict == "violation") != (g.Label == "async") {
			t.Errorf("%s: %s", g.Label, r.Verdict)
		}
	}
}

func TestManagerReadmitsHostsAndFailsOver(t *testing.T) {
	// At the end only n1, which crashed first, is left to serve.
	for _, r := range run(t, "protocols: [primarybackup, curp-primarybackup], duration: 4s, "+
		"clients: {rate: 500}, workload: {reads: 50%, keys: 50}, faults: ["+
		"{at: 100ms, crash: n1, for: 500ms}, {at: 1s, crash: manager}, {at: 2s, crash: backup, for: 10ms}, "+
		"{at: 3s, crash: [n2, n3], for: 900ms}]") {
		requireInRange(t, r, results.LongestStall, 100, 500)
		requireInRange(t, r, results.LeaderChanges, 2, 2)
		requireInRange(t, r, results.Servers, 6, 6)
	}
}

func TestCoordinatorFailover(t *testing.T) {
	for _, r := range runStudy(t, "transactions", "coordinator-crash") {
		if middle := len(r.Timeline) * 7 / 10; r.Label != "textbook" {
			requireInRange(t, r, results.LongestStall, 100, 400)
		} else if requireInRange(t, r, results.LongestStall, 1990, 2300); r.Gauges["in_doubt"][middle] == 0 {
			t.Error("nothing was in doubt while the coordinator was down")
		}
	}
}

func TestRemovedLeaderTransfersLeadership(t *testing.T) {
	for _, mode := range []string{"index", "lease"} {
		for _, r := range run(t, "protocols: [raft, multipaxos], repeats: 4, duration: 1s, "+
			"clients: {rate: 200}, network: {jitter: 100us}, "+
			"workload: {reads: 50%}, faults: [{at: 500ms, members: [n4, n5, n6]}]", "read_mode="+mode) {
			requireInRange(t, r, results.Max, 0, 20)
		}
	}
}
