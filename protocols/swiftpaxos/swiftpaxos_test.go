package swiftpaxos_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/conformance"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/swiftpaxos"
	"github.com/quorumlab/quorumlab/results"
)

func TestConformance(t *testing.T) { conformance.Run(t, swiftpaxos.Protocol()) }

func TestTranscripts(t *testing.T) { conformance.Transcripts(t, "testdata", swiftpaxos.Protocol()) }

func simulate(t *testing.T, keys string) *results.Run {
	t.Helper()
	e, err := experiment.Parse("{repeats: 1, "+keys+"}", []protocols.Protocol{swiftpaxos.Protocol()})
	if err != nil {
		t.Fatal(err)
	}
	runs, err := harness.Run(t.Context(), e.Jobs, harness.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if runs[0].Verdict != "ok" {
		t.Fatalf("%s: the verdict is %s: %s", keys, runs[0].Verdict, runs[0].Reason)
	}
	return runs[0]
}

func TestLatencyMatchesTheClosedForm(t *testing.T) {
	network, err := experiment.LoadMatrix(experiment.FiveRegions)
	if err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(12) {
		order, n := protocols.NewRand(seed, "placement", 0).Perm(len(network.Sites)), 3+int(seed%3)
		var names []string
		for _, site := range order[:n] {
			names = append(names, network.Sites[site])
		}
		delay := func(a, b int) float64 { return results.Milliseconds(network.RTT[a][b]) / 2 }
		leader, followers := order[0], slices.Clone(order[1:n])
		slices.SortFunc(followers, func(a, b int) int { return cmp.Compare(delay(leader, a), delay(leader, b)) })
		run := simulate(t, fmt.Sprintf("protocols: [swiftpaxos], cpu: free, duration: 3s, disk: {fsync: 0s}, "+
			"network: {matrix: five-regions, bandwidth: unlimited}, workload: {conflict: 0%%}, "+
			"cluster: {replicas: [%s]}, clients: {count: 5, rate: 50, sites: [%s]}",
			strings.Join(names, ", "), strings.Join(network.Sites, ", ")))
		for _, site := range run.Sites {
			client, fast, slowAcks := slices.Index(network.Sites, site.Name), 0.0, []float64{}
			for i, f := range followers {
				accepted := max(delay(client, f), delay(client, leader)+delay(leader, f))
				slowAcks = append(slowAcks, accepted+delay(f, client))
				if i < n/2 {
					fast = max(fast, 2*delay(client, f))
				}
			}
			slices.Sort(slowAcks)
			expected := max(2*delay(client, leader), min(fast, slowAcks[n/2-1]))
			if p50 := site.Latency.Quantile(0.5); math.Abs(p50/expected-1) > 0.01 {
				t.Errorf("replicas %v, client in %s: p50 is %g ms, expected %g", names, site.Name, p50, expected)
			}
		}
	}
}

func TestFastPathSurvivesACrashInTheFastQuorum(t *testing.T) {
	for quorum, minFastFraction := range map[string]float64{"[n1, n2, n3]": 0.75, "any": 0.99} {
		run := simulate(t, "protocols: [{use: swiftpaxos, fast_quorum: "+quorum+"}], cluster: {replicas: 5}, "+
			"duration: 5s, disk: {fsync: 200us}, clients: {rate: 200}, workload: {conflict: 0%}, "+
			"faults: [{at: 100ms, crash: n2}]")
		if fast := run.Values[results.FastPath]; fast < minFastFraction || run.Values[results.Unfinished] > 0 {
			t.Errorf("fast_quorum %s: %g on the fast path and %g unfinished, expected at least %g and 0",
				quorum, fast, run.Values[results.Unfinished], minFastFraction)
		}
	}
}

func TestPowerLossOfAllReplicas(t *testing.T) {
	run := simulate(t, "protocols: [swiftpaxos], audit: true, duration: 2s, clients: {rate: 2000}, "+
		"workload: {keys: 20, reads: 30%, increments: 30%}, faults: [{at: 500ms, crash: all, for: 100ms}]")
	if unfinished := run.Values[results.Unfinished]; unfinished > 0 {
		t.Errorf("%g operations are unfinished, expected 0", unfinished)
	}
}

func TestInvalidFastQuorumsAreRefused(t *testing.T) {
	for _, quorum := range []string{"[n1]", "[n2, n3]", "[n1, n1]", "[n1, n9]", "[]", "all"} {
		_, err := experiment.Parse("protocols: [{use: swiftpaxos, fast_quorum: "+quorum+"}]",
			[]protocols.Protocol{swiftpaxos.Protocol()})
		if err == nil || !strings.Contains(err.Error(), "fast_quorum") {
			t.Errorf("fast_quorum: %s gave the error %v, expected one that names the option", quorum, err)
		}
	}
}
