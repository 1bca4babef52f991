package findings

import (
	"fmt"
	"math"
	"strings"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/selection"
)

// maxDescribedPhases keeps the sentence readable; phases.csv has any number.
const maxDescribedPhases = 6

// hasPhaseFinding reports whether a timeline is summarized by phase.
func hasPhaseFinding(v *selection.View) bool {
	y, phaseCount := v.Request.Y, len(v.Groups[0].Runs[0].Phases)
	return phaseCount > 0 && phaseCount <= maxDescribedPhases && (y == results.Throughput || y.Quantile() > 0)
}

// describePhases lists each protocol's value in each phase, over all repeats.
func describePhases(v *selection.View) string {
	y := v.Request.Y
	var clauses []string
	for _, g := range v.Groups {
		var values []string
		for i, first := range g.Runs[0].Phases {
			var latency results.Histogram
			var throughput float64
			for _, r := range g.Runs {
				if i < len(r.Phases) { // a run with no leader has none
					latency = latency.Merge(r.Phases[i].Latency)
					throughput += r.Phases[i].Values[results.Throughput] / float64(len(g.Runs))
				}
			}
			value := throughput
			if y != results.Throughput {
				value = latency.Quantile(y.Quantile())
			}
			switch {
			case first.End == first.Start:
			case math.IsNaN(value):
				values = append(values, "undefined")
			default:
				values = append(values, y.Format(value))
			}
		}
		if len(values) > 0 {
			clauses = append(clauses, JoinList(values)+" for "+v.ProtocolName(g.Label))
		}
	}
	return fmt.Sprintf("%s by phase: %s.", selection.Capitalize(v.Study.ColumnName(y)), strings.Join(clauses, "; "))
}
