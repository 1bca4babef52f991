package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/findings"
)

// ValidationFile holds each simulated figure beside the measured one.
const ValidationFile = "validation.csv"

// tolerance is the range of simulated/measured in which a metric counts as predicted.
type tolerance struct {
	column             results.Column
	minRatio, maxRatio float64
	description        string
}

var tolerances = []tolerance{
	{results.Throughput, 0.75, 1.25, "25%"},
	{results.P50, 0.75, 1.25, "25%"},
	{results.P99, 0.5, 2, "a factor of 2"},
	{results.P999, 0.5, 2, "a factor of 2"},
}

// minRankingRatio is how far apart two protocols must be, live, for their order to be checked.
const minRankingRatio = 1.2

// prediction is one metric of one protocol in one scenario, in both runtimes.
type prediction struct {
	tolerance
	scenario, protocol  string
	simulated, measured float64
	// measuredMin and measuredMax are the extremes of the live repeats.
	measuredMin, measuredMax float64
}

func (p prediction) relativeError() float64 { return p.simulated/p.measured - 1 }

func (p prediction) isWithinTolerance() bool {
	return p.simulated >= p.minRatio*p.measured && p.simulated <= p.maxRatio*p.measured
}

// CompareRuntimes adds to files ValidationFile and one report of the same experiment in
// both runtimes. It returns the table of errors, and sentences that summarize it.
func CompareRuntimes(files *results.Files, measured, simulated *results.Set) (*Table, []string, error) {
	predictions := listPredictions(measured, simulated)
	errorTable := tabulatePredictions(predictions)
	files.AddCSV(ValidationFile, errorTable.rows)
	var conclusions []string
	for _, t := range tolerances {
		conclusions = append(conclusions, summarizeErrors(predictions, t))
	}
	conclusions = append(conclusions, summarizeRankings(predictions))

	r, _ := newComparison([]*results.Set{measured, simulated}, []string{"live", "simulated"})
	r.set.Name = "The simulator against live runs"
	r.set.About = "The simulator's parameters come from echo probes on the same machines, " +
		"and from no protocol's result."
	errorTable.Verdict = r.verdict
	first := &section{Name: "errors", Figures: []*figure{errorTable}}
	r.sections = slices.Insert(r.sections, 0, first)
	for _, conclusion := range conclusions {
		r.headlines = append(r.headlines, headline{Section: first, Text: conclusion})
	}
	return errorTable.Table, conclusions, r.Render(files)
}

func listPredictions(measured, simulated *results.Set) (predictions []prediction) {
	simulatedGroups := results.GroupRuns(simulated.Finished)
	for _, live := range results.GroupRuns(measured.Finished) {
		i := slices.IndexFunc(simulatedGroups, func(g *results.Group) bool {
			return g.Study == live.Study && g.Label == live.Label && slices.Equal(g.Point, live.Point)
		})
		for _, t := range tolerances {
			samples := live.Samples(t.column)
			if i < 0 || len(samples) == 0 {
				continue
			}
			predictions = append(predictions, prediction{
				tolerance: t, scenario: strings.TrimSpace(live.Study + " " + live.Point.String()), protocol: live.Label,
				simulated: simulatedGroups[i].Estimate(t.column).Value, measured: live.Estimate(t.column).Value,
				measuredMin: slices.Min(samples), measuredMax: slices.Max(samples),
			})
		}
	}
	return predictions
}

func tabulatePredictions(predictions []prediction) *figure {
	f := &figure{
		Name: "errors", Title: "Simulated beside measured",
		Caption: "The error is simulated / measured − 1. Percentiles are those of all repeats together. " +
			"The live range is from the lowest repeat to the highest. * marks an error beyond the tolerance.",
		Table: &Table{
			Header:          []string{"scenario", "protocol", "metric", "simulated", "measured", "live range", "error"},
			TextColumnCount: 3,
		},
		rows: [][]string{{
			"scenario", "protocol", "metric", "simulated", "measured", "error",
			"measured_min", "measured_max", "within_tolerance",
		}},
	}
	for _, p := range predictions {
		c, formattedError := p.column, findings.FormatSignedPercent(p.relativeError())
		if !p.isWithinTolerance() {
			formattedError += "*"
		}
		f.Table.Rows = append(f.Table.Rows, []string{
			p.scenario, p.protocol, string(c), c.Format(p.simulated), c.Format(p.measured),
			c.Format(p.measuredMin) + " to " + c.Format(p.measuredMax), formattedError,
		})
		row := []string{p.scenario, p.protocol, string(c)}
		for _, x := range []float64{p.simulated, p.measured, p.relativeError(), p.measuredMin, p.measuredMax} {
			row = append(row, results.FormatCSVNumber(x))
		}
		f.rows = append(f.rows, append(row, strconv.FormatBool(p.isWithinTolerance())))
	}
	return f
}

func summarizeErrors(predictions []prediction, t tolerance) string {
	var count, withinCount int
	var worst prediction
	distance := func(p prediction) float64 { return math.Abs(math.Log(p.simulated / p.measured)) }
	for _, p := range predictions {
		if p.tolerance != t {
			continue
		}
		if count == 0 || distance(p) > distance(worst) {
			worst = p
		}
		count++
		if p.isWithinTolerance() {
			withinCount++
		}
	}
	if count == 0 {
		return fmt.Sprintf("No live run measured %s.", t.column)
	}
	return fmt.Sprintf("%s is within %s in %d of %d cases; the largest error is %s, for %s in %s.",
		t.column, t.description, withinCount, count,
		findings.FormatSignedPercent(worst.relativeError()), worst.protocol, worst.scenario)
}

func summarizeRankings(predictions []prediction) string {
	var pairCount int
	var reversed []string
	for _, high := range predictions {
		for _, low := range predictions {
			isComparable := high.scenario == low.scenario && high.column == low.column &&
				(high.column == results.Throughput || high.column == results.P50)
			if !isComparable || high.measured <= minRankingRatio*low.measured {
				continue
			}
			pairCount++
			if high.simulated < low.simulated {
				reversed = append(reversed,
					fmt.Sprintf("%s of %s and %s in %s", high.column, high.protocol, low.protocol, high.scenario))
			}
		}
	}
	text := fmt.Sprintf("Of %d pairs of protocols that differ live by over 20%% in throughput or p50, "+
		"the simulator reverses %d", pairCount, len(reversed))
	if len(reversed) > 0 {
		text += ": " + strings.Join(reversed, "; ")
	}
	return text + "."
}
