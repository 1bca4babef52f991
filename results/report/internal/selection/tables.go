package selection

import (
	"math"
	"slices"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/table"
)

// FormatEstimate writes "2.51 (2.48 to 2.54)", or only the value if the interval is unknown or
// does not show in three digits.
func FormatEstimate(e results.Estimate) string {
	value := results.FormatNumber(e.Value)
	if !e.HasInterval() || math.IsInf(e.High, 0) {
		return value
	}
	// The bounds get no more decimals than the largest magnitude shows.
	step := math.Pow(10, math.Floor(math.Log10(max(math.Abs(e.Value), e.High-e.Low, 1e-9)))-2)
	low := results.FormatNumber(math.Round(e.Low/step)*step + 0)
	high := results.FormatNumber(math.Round(e.High/step)*step + 0)
	if low == high {
		return value
	}
	return value + " (" + low + " to " + high + ")"
}

// formatCaveats returns the caveats' symbols, and adds the caveats to seen.
func formatCaveats(caveats []results.Caveat, seen *[]results.Caveat) (symbols string) {
	for _, caveat := range caveats {
		symbols += caveat.Symbol
	}
	*seen = RemoveDuplicates(append(*seen, caveats...))
	return symbols
}

// selectTable has a row for each point and a column for each protocol.
func (v *View) selectTable() {
	v.Name, v.Title = "table-"+string(v.Request.Y), v.formatYTitle()
	labels := ListNames(v.Groups.ByProtocol())
	v.Table = &table.Table{Header: []string{""}, TextColumnCount: 1}
	for _, label := range labels {
		v.Table.Header = append(v.Table.Header, v.ProtocolName(label))
	}
	for _, part := range v.Groups.ByPoint() {
		row := slices.Repeat([]string{"-"}, len(v.Table.Header))
		row[0] = v.getLabel(v.Study.DescribePoint(part.Groups[0].Point))
		for _, g := range part.Groups {
			point := v.newPoint(g, part.Groups, 0)
			cell := FormatEstimate(point.Estimate) + formatCaveats(point.Caveats, &v.Caveats)
			row[1+slices.Index(labels, g.Label)] = cell
		}
		v.Table.Rows = append(v.Table.Rows, row)
	}
}

// Summarize returns a table with a row for each protocol and point, and its values' caveats.
func (s *Study) Summarize(getName func(label string) string) (*table.Table, []results.Caveat) {
	t := &table.Table{Header: append(slices.Clone(s.Axes), "protocol"), TextColumnCount: len(s.Axes) + 1}
	isAtCapacity := s.IsLoadSweep() || s.Groups.IsPeakSearch()
	readsHideStall := s.Groups.ContainsRun(func(r *results.Run) bool {
		return r.Values[results.LongestWriteStall] > r.Values[results.LongestStall]
	})
	var columns []results.Column
	for _, candidate := range []struct {
		column  results.Column
		header  string
		applies bool
	}{
		{results.Throughput, "ops/s", true},
		{results.P50, "p50 ms", true},
		{results.P99, "p99 ms", true},
		{results.P999, "p99.9 ms", slices.ContainsFunc(s.Groups, func(g *results.Group) bool {
			return !g.HasTooFewSamples(results.P999)
		})},
		{results.RTTs, "RTTs", true},
		{results.WANRTTs, "WAN RTTs", s.Groups.HasPositive(results.WANRTTs)},
		{results.FastPath, "fast %", s.Groups.HasPositive(results.FastPath)},
		{results.AbortRate, "aborts %", s.Groups.ContainsRun(IsTransactional)},
		{results.MaxServerCPU, "server CPU %", s.Groups.HasPositive(results.MaxServerCPU) && isAtCapacity},
		{results.LongestStall, "stall ms", s.Groups.HasFaults()},
		{results.LongestWriteStall, "write stall ms", s.Groups.HasFaults() && readsHideStall},
		{results.Unfinished, "unfinished", s.Groups.HasPositive(results.Unfinished)},
	} {
		if candidate.applies {
			columns, t.Header = append(columns, candidate.column), append(t.Header, candidate.header)
		}
	}
	t.Header = append(t.Header, "verdict")
	var caveats []results.Caveat
	for _, g := range s.Groups {
		var row []string
		for _, key := range s.Axes {
			row = append(row, g.Point.Get(key))
		}
		row = append(row, getName(g.Label))
		for _, c := range columns {
			// The last cell gives the status once, for the whole row.
			own := slices.DeleteFunc(g.Caveats(c), func(caveat results.Caveat) bool {
				return caveat.Name == string(g.WorstStatus())
			})
			row = append(row, results.FormatNumber(s.Groups.Estimate(g, c, "").Value)+formatCaveats(own, &caveats))
		}
		t.Rows = append(t.Rows, append(row, formatVerdict(g)))
	}
	return t, caveats
}

func formatVerdict(g *results.Group) string {
	worst := g.WorstRun()
	verdict := string(worst.Verdict)
	if worst.ExpectedViolationReason != "" {
		verdict += " (expected)"
	}
	if status := g.WorstStatus(); status != results.Steady {
		verdict += ", " + string(status)
	}
	return verdict
}
