package findings_test

import (
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
	"github.com/quorumlab/quorumlab/results/report/internal/findings"
	"github.com/quorumlab/quorumlab/results/report/internal/selection"
)

func TestPublishedExcludesFittedValuesAndMarksOverload(t *testing.T) {
	var b builder
	b.add("s", "raft", nil, results.Steady, 10)
	b.add("s", "curp", nil, results.Overloaded, 6)
	b.Studies[0].Published = []results.Published{
		{Label: "raft", Y: results.Mean, Values: []float64{10}, Fitted: true},
		{Label: "curp", Y: results.Mean, Values: []float64{5}},
	}
	c := findings.ComparePublished(selection.ListStudies(&b.Set, chart.AssignIdentities(b.Studies))[0])
	if text := c.Finding.Text; !strings.HasPrefix(text, "0 of 1 published") || !strings.HasSuffix(text, "1 of 2 rows.") {
		t.Errorf("finding is %q; expected 0 of 1 reproduced, and 1 of 2 rows fitted", text)
	}
	const oursColumn = 5
	if ours := c.Table.Rows[1][oursColumn]; !strings.Contains(ours, results.CaveatOverloaded.Symbol) {
		t.Errorf("the overloaded value is %q; expected the symbol %s", ours, results.CaveatOverloaded.Symbol)
	}
}
