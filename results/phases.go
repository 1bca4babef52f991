package results

import (
	"math"
	"strconv"
	"time"
)

// Phase is the part of a run in which the load is constant. Its times count from the end of the
// warm-up.
type Phase struct {
	// Label lists the keys that changed at Start.
	Label string        `json:"label,omitempty"`
	Start time.Duration `json:"start_ns"`
	End   time.Duration `json:"end_ns"`
	// Values holds Offered, Completed, Mean and Max of the operations that were due in the phase,
	// and Throughput of those that returned in it. It is empty if the phase has no length.
	Values  map[Column]float64 `json:"values"`
	Latency Histogram          `json:"latency"`
}

// Value returns a column of the phase, or NaN if it has none.
func (p *Phase) Value(c Column) float64 {
	if x, ok := (&Run{Values: p.Values, Latency: p.Latency}).Value(c); ok {
		return x
	}
	return math.NaN()
}

// ListPhases returns the run's phases. A run with a constant load has one.
func (r *Run) ListPhases() []Phase {
	if len(r.Phases) > 0 {
		return r.Phases
	}
	return []Phase{{End: r.Duration, Values: r.Values, Latency: r.Latency}}
}

// phases has a row for each phase of each run, unless the phase ended with the warm-up.
func (t tables) phases(runs []*Run) [][]string {
	columns, names := []Column{Completed, P50, P99, Mean, Throughput, Offered}, []string{"phase"}
	for _, c := range columns {
		names = append(names, string(c))
	}
	rows := [][]string{t.header("seed", append(names, "start_s", "end_s")...)}
	for _, r := range runs {
		for i, phase := range r.ListPhases() {
			if phase.End == phase.Start {
				continue
			}
			cells := []string{strconv.Itoa(i)}
			for _, c := range columns {
				cells = append(cells, FormatCSVNumber(phase.Value(c)))
			}
			cells = append(cells, FormatCSVNumber(phase.Start.Seconds()), FormatCSVNumber(phase.End.Seconds()))
			rows = append(rows, t.row(r.Key, formatSeed(r), cells...))
		}
	}
	return rows
}
