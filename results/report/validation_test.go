package report

import (
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/results"
)

func TestValidationErrorsAndRankings(t *testing.T) {
	newSet := func(throughputs map[string][]float64) *results.Set {
		set := &results.Set{}
		for _, label := range []string{"a", "b", "c"} {
			for seed, throughput := range throughputs[label] {
				set.Finished = append(set.Finished, &results.Run{
					Key:    results.Key{Study: "load", Label: label, Seed: uint64(seed)},
					Values: map[results.Column]float64{results.Throughput: throughput},
				})
			}
		}
		return set
	}
	predictions := listPredictions(
		newSet(map[string][]float64{"a": {90, 110}, "b": {200}, "c": {220}}),
		newSet(map[string][]float64{"a": {120, 120}, "b": {110}, "c": {220}}))
	rows := tabulatePredictions(predictions).rows
	for _, c := range []struct{ got, expected string }{
		{strings.Join(rows[0], ","), "scenario,protocol,metric,simulated,measured,error,"},
		{strings.Join(rows[1], ","), "load,a,throughput,120,100,0.2,90,110,true"},
		{strings.Join(rows[2], ","), "load,b,throughput,110,200,-0.45,200,200,false"},
		{summarizeErrors(predictions, tolerances[0]), "in 2 of 3 cases"},
		{summarizeErrors(predictions, tolerances[0]), "-45.0%, for b in load"},
		{summarizeRankings(predictions), "Of 2 pairs"},
		{summarizeRankings(predictions), "reverses 1: throughput of b and a in load."},
	} {
		if !strings.Contains(c.got, c.expected) {
			t.Errorf("got %q, expected it to contain %q", c.got, c.expected)
		}
	}
}
