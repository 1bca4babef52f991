package selection_test

import (
	"strings"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
	"github.com/quorumlab/quorumlab/results/report/internal/selection"
)

// newRun returns a run of 300 operations with one latency: enough for a p95, too few for a p99.
func newRun(study, label string, latency time.Duration, values map[results.Column]float64) *results.Run {
	return &results.Run{
		Study: study, Label: label, Status: results.Steady, Values: values,
		Latency: results.Histogram{{int64(latency), 300}},
	}
}

func TestScoreboardMarksTiesAndWithholdsUnreliableValues(t *testing.T) {
	type values = map[results.Column]float64
	set := &results.Set{Studies: []results.Study{{Name: "latency"}, {Name: "peak"}, {Name: "crash"}}}
	for i, label := range []string{"raft", "curp", "twophase"} {
		set.Studies[0].Protocols = append(set.Studies[0].Protocols, results.Protocol{Label: label})
		latency := newRun("latency", label, []time.Duration{2e6, 1e6, 9e6}[i],
			values{results.RTTs: []float64{2, 1, 2}[i]})
		if label == "twophase" {
			latency.Status = results.Overloaded
		}
		// The first two peaks are within the resolution of the search.
		peak := newRun("peak", label, time.Millisecond, values{results.Throughput: []float64{1000, 975, 900}[i]})
		peak.Rate = peak.Values[results.Throughput]
		crash := newRun("crash", label, time.Millisecond, values{
			results.LeaderChanges: 1, results.LongestStall: 5, results.LongestWriteStall: []float64{210, 208, 1000}[i],
		})
		crash.Faults = []results.Annotation{{Text: "crash n1"}}
		set.Finished = append(set.Finished, latency, peak, crash)
	}
	board := selection.NewScoreboard(selection.ListStudies(set, chart.AssignIdentities(set.Studies)))
	expected := `|  |  | Raft | CURP | 2PC |
|---|---|--:|--:|--:|
| Round trips |  | 2 | **1** | 2‡ |
| Median (ms) |  | 2 | **1** | overloaded |
| p95 (ms) |  | 2 | **1** | overloaded |
| Peak (ops/s) |  | **1,000** | **975** | 900 |
| Failover stall (ms) |  | **210** | **208** | 1,000 |`
	if actual := strings.TrimSpace(string(board.Table.Markdown())); actual != expected {
		t.Errorf("the scoreboard is\n%s\nexpected\n%s", actual, expected)
	}
}

func TestBuiltinStylesDoNotDependOnTheReport(t *testing.T) {
	assign := func(labels ...string) map[string]chart.Identity {
		var study results.Study
		for _, label := range labels {
			study.Protocols = append(study.Protocols, results.Protocol{Label: label})
		}
		return chart.AssignIdentities([]results.Study{study})
	}
	alone, crowded := assign("curp"), assign("a", "b", "curp-multipaxos", "curp", "raft")
	if alone["curp"].Style.Color != crowded["curp"].Style.Color ||
		alone["curp"].Style.Marker != crowded["curp"].Style.Marker {
		t.Errorf("CURP is %v alone and %v among others", alone["curp"], crowded["curp"])
	}
	labelsByColor := map[results.Color]string{}
	for label, identity := range crowded {
		if other, isTaken := labelsByColor[identity.Style.Color]; isTaken {
			t.Errorf("%s and %s share the colour %s", label, other, identity.Style.Color)
		}
		labelsByColor[identity.Style.Color] = label
	}
}

func TestRankExcludesAGroupThatATiedOneBeats(t *testing.T) {
	var runs []*results.Run
	for label, values := range map[string][]float64{"noisy": {1, 2.5, 4}, "steady": {3, 3, 3}, "slower": {4, 4, 4}} {
		for seed, value := range values {
			means := map[results.Column]float64{results.Mean: value}
			runs = append(runs, &results.Run{Label: label, Seed: uint64(seed), Values: means})
		}
	}
	best := selection.Groups(results.GroupRuns(runs)).Rank(results.Mean)[0]
	if len(best) != 2 || best.Find("slower") != nil {
		t.Errorf("the first tier is %v, expected noisy and steady", selection.ListNames(best.ByProtocol()))
	}
}
