package findings_test

import (
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
	"github.com/quorumlab/quorumlab/results/report/internal/findings"
	"github.com/quorumlab/quorumlab/results/report/internal/selection"
)

// builder makes a set of runs with chosen values of mean_ms.
type builder struct{ results.Set }

// add adds a run for each value, with the seeds from 0.
func (b *builder) add(study, label string, point results.Point, status results.Status, values ...float64) {
	if len(b.Studies) == 0 || b.Studies[len(b.Studies)-1].Name != study {
		b.Studies = append(b.Studies, results.Study{Name: study})
		for _, value := range point {
			b.Studies[len(b.Studies)-1].Axes = append(b.Studies[len(b.Studies)-1].Axes, value.Key)
		}
	}
	last := &b.Studies[len(b.Studies)-1]
	last.Protocols = append(last.Protocols, results.Protocol{Label: label})
	for seed, value := range values {
		b.Finished = append(b.Finished, &results.Run{
			Study: study, Label: label, Point: point, Seed: uint64(seed), Runtime: results.RuntimeSim,
			Status: status, Values: map[results.Column]float64{results.Mean: value},
		})
	}
}

func (b *builder) describe(t *testing.T) (*selection.Study, findings.Finding) {
	t.Helper()
	study := selection.ListStudies(&b.Set, chart.AssignIdentities(b.Studies))[0]
	views, err := study.Select(results.Chart{Kind: results.ChartLines, Y: results.Mean})
	if err != nil {
		t.Fatal(err)
	}
	return study, findings.Describe(views[0])
}

func TestSweepWording(t *testing.T) {
	for _, test := range []struct {
		key      string
		curp     [4]float64
		expected string
	}{
		{"workload.conflict", [4]float64{6, 8, 10, 10.1},
			"Against Raft, CURP cuts mean latency by 40% without conflicts, and the gain is gone from 50% on."},
		{"workload.conflict", [4]float64{6, 8, 10, 12},
			"Against Raft, CURP cuts mean latency by 40% without conflicts, and raises it by 20% at 100% conflicts."},
		{"workload.conflict", [4]float64{10, 10, 15, 30},
			"Against Raft, CURP ties up to 10%, and multiplies mean latency by 3.0 at 100% conflicts."},
		{"workload.conflict", [4]float64{11.4, 11.5, 11.5, 11.5},
			"Against Raft, CURP raises mean latency by 14% to 15%."},
		{"workload.conflict", [4]float64{10.1, 10, 9.9, 10}, "Raft and CURP tie on mean latency."},
		{"workload.conflict", [4]float64{10, 5, 10, 10},
			"Against Raft, CURP cuts mean latency by 50% at 10% conflicts and ties in 3 of 4."},
		{results.Case, [4]float64{5, 8, 10, 13},
			"Against Raft, CURP cuts mean latency by 50% at most (in “0%”), " +
				"raises it by 30% in “100%” and ties in 1 of 4."},
	} {
		var b builder
		for i, value := range []string{"0%", "10%", "50%", "100%"} {
			point := results.Point{{Key: test.key, Value: value}}
			b.add("s", "raft", point, results.Steady, 10, 10)
			b.add("s", "curp", point, results.Steady, test.curp[i], test.curp[i])
		}
		if _, finding := b.describe(t); finding.Text != test.expected {
			t.Errorf("CURP at %v:\ngot      %s\nexpected %s", test.curp, finding.Text, test.expected)
		}
	}
}

func TestNoiseIsATieAndOverloadIsLeftOut(t *testing.T) {
	var b builder
	b.add("s", "raft", nil, results.Steady, 180, 250, 200, 210)
	b.add("s", "curp", nil, results.Steady, 230, 170, 190, 210)
	b.add("s", "twophase", nil, results.Overloaded, 5, 5, 5, 5)
	study, finding := b.describe(t)
	expected := "Raft and CURP tie on mean latency. Left out (overloaded): 1 value of 2PC."
	if finding.Text != expected {
		t.Errorf("got %q, expected %q", finding.Text, expected)
	}
	if tiers := study.Groups[:2].Rank(results.Mean); len(tiers) != 1 {
		t.Errorf("Raft and CURP rank in %d tiers, expected 1", len(tiers))
	}
}

func TestSensitivityNamesRangeAndFlip(t *testing.T) {
	var b builder
	b.add("s", "raft", nil, results.Steady, 10, 10)
	b.add("s", "curp", nil, results.Steady, 6, 6)
	for _, variation := range []struct {
		parameter, setting string
		curp               float64
	}{{results.UnchangedModel, "", 6}, {"cpu.frame", "1us", 5}, {"machine.cores", "1", 12},
		{"disk.fsync", "wide", 10}} {
		point := results.Point{{Key: results.ParameterAxis, Value: variation.parameter},
			{Key: results.SettingAxis, Value: variation.setting}}
		b.add("varied", "raft", point, results.Steady, 10, 10)
		b.add("varied", "curp", point, results.Steady, variation.curp, variation.curp)
	}
	b.Studies[1].SensitivityOf = "s"
	study, finding := b.describe(t)
	expected := "Over 3 single changes to the model, CURP/Raft is 0.50 to 1.20. " +
		"The ranking flips: Raft overtakes CURP with machine.cores 1."
	if text := findings.DescribeSensitivity(study, finding); text != expected {
		t.Errorf("got %q, expected %q", text, expected)
	}
	analysis := findings.DescribeAnalysis(study.Sensitivity, study.Sensitivity.ListAnalyses()[0], results.Mean).Text
	for _, expected := range []string{"from 0.50 (cpu.frame 1us) to 1.20 (machine.cores 1)",
		"CURP and Raft come to tie with disk.fsync wide"} {
		if !strings.Contains(analysis, expected) {
			t.Errorf("%q lacks %q", analysis, expected)
		}
	}
}
