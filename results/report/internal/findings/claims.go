package findings

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/selection"
	"github.com/quorumlab/quorumlab/results/report/internal/table"
)

// Conclusion is a table that tests a statement against the data.
type Conclusion struct {
	Name, Title, Caption string
	Table                *table.Table
	Finding              Finding
}

// TestClaim tests a claim at every point of the study. It returns nil if no point has both protocols.
func TestClaim(s *selection.Study, c results.Claim) *Conclusion {
	const holds, fails, untestable = "holds", "fails", "cannot be tested"
	of, against := s.ProtocolName(c.Of), s.ProtocolName(c.Against)
	t := &table.Table{Header: []string{"", of, against, "ratio", "the claim"}, TextColumnCount: 1}
	pointsByResult := map[string][]string{}
	var caveats []results.Caveat
	formatValue := func(g *results.Group) string {
		text := c.Y.Format(g.Estimate(c.Y).Value)
		for _, caveat := range g.Caveats(c.Y) {
			text, caveats = text+caveat.Symbol, append(caveats, caveat)
		}
		return text
	}
	for _, point := range s.Groups.ByPoint() {
		g, base := point.Groups.Find(c.Of), point.Groups.Find(c.Against)
		if g == nil || base == nil {
			continue
		}
		ratio, result := g.Ratio(c.Y, base), fails
		if math.IsNaN(ratio.Value) {
			result = untestable
		} else if ratio.Value >= c.AtLeast && (c.AtMost == 0 || ratio.Value <= c.AtMost) {
			result = holds
		}
		name := cmp.Or(s.DescribePoint(g.Point), "the only point")
		if c.AtLeast > 0 && ratio.Contains(c.AtLeast) && ratio.Low < ratio.High ||
			c.AtMost > 0 && ratio.Contains(c.AtMost) && ratio.Low < ratio.High {
			pointsByResult[result] = append(pointsByResult[result], name+" (within the noise)")
			result += ", within the noise"
		} else {
			pointsByResult[result] = append(pointsByResult[result], name)
		}
		t.Rows = append(t.Rows,
			[]string{name, formatValue(g), formatValue(base), selection.FormatEstimate(ratio), result})
	}
	if len(t.Rows) == 0 {
		return nil
	}
	var bounds, sentences []string
	if c.AtLeast > 0 {
		bounds = append(bounds, fmt.Sprintf("at least %g", c.AtLeast))
	}
	if c.AtMost > 0 {
		bounds = append(bounds, fmt.Sprintf("at most %g", c.AtMost))
	}
	for _, result := range []string{holds, fails, untestable} {
		points := pointsByResult[result]
		if len(points) > 1 && !slices.ContainsFunc(t.Rows, func(row []string) bool {
			return row[len(row)-1] != result
		}) {
			points = []string{"every point"}
		}
		if len(points) > 0 {
			sentences = append(sentences, result+" at "+strings.Join(points, "; ")+".")
		}
	}
	rule := fmt.Sprintf("It counts as holding where the %s of %s is %s times that of %s.", s.ColumnName(c.Y), of,
		JoinList(bounds), against)
	return &Conclusion{
		Name: "claim", Title: "Claim: " + c.Says, Table: t,
		Caption: joinWords(rule, DescribeSetup(s, s.Groups), DescribeCaveats(selection.RemoveDuplicates(caveats))),
		Finding: Finding{Text: "“" + c.Says + "” " + strings.Join(sentences, " It "), Column: c.Y, Subject: c.Of,
			Baseline: c.Against},
	}
}

// ComparePublished sets the study's published values beside ours. It returns nil if there are none.
func ComparePublished(s *selection.Study) *Conclusion {
	t := &table.Table{Header: []string{"source", "protocol", "at", "metric", "theirs", "ours", "error"},
		TextColumnCount: 4}
	var errors []float64
	var caveats []results.Caveat
	notes := []string{DescribeSetup(s, s.Groups)}
	for _, p := range s.Published {
		groups := s.Groups.Filter(func(g *results.Group) bool {
			isAt := slices.ContainsFunc(g.Point, func(v results.AxisValue) bool { return v.Value == p.At })
			return g.Label == p.Label && (p.At == "" || isAt)
		})
		if len(groups) != len(p.Values) {
			continue // the command line changed the sweep, so the values no longer correspond
		}
		for i, g := range groups {
			ours, format, metric := g.Reduce(p.Y, p.Over), p.Y.Format, joinWords(string(p.Over), s.ColumnName(p.Y))
			if p.Relative != "" {
				ours, format = s.Groups.Estimate(g, p.Y, p.Relative).Value, results.FormatNumber
				metric += " / " + s.ProtocolName(p.Relative) + "'s"
			}
			if p.Over == "" && g.IsPartial(p.Y) {
				metric += fmt.Sprintf(", in %d of %d repeats", len(g.Samples(p.Y)), len(g.Runs))
			}
			relativeError := ours/p.Values[i] - 1
			if p.Fitted {
				metric += ", fitted"
			} else {
				errors = append(errors, math.Abs(relativeError))
			}
			oursText := format(ours)
			for _, caveat := range g.Caveats(p.Y) {
				oursText, caveats = oursText+caveat.Symbol, append(caveats, caveat)
			}
			t.Rows = append(t.Rows, []string{
				p.Source, s.ProtocolName(g.Label), s.DescribePoint(g.Point), metric,
				format(p.Values[i]), oursText, FormatSignedPercent(relativeError),
			})
		}
		notes = append(notes, p.Note)
	}
	if len(t.Rows) == 0 {
		return nil
	}
	var text string
	if len(errors) > 0 {
		closeCount := len(slices.DeleteFunc(slices.Clone(errors), func(e float64) bool { return !(e <= 0.1) }))
		text = fmt.Sprintf("%d of %d published values are reproduced within 10%%; the largest error is %s.",
			closeCount, len(errors), results.FormatPercent(slices.MaxFunc(errors, cmp.Compare)))
	}
	if fittedCount := len(t.Rows) - len(errors); fittedCount > 0 {
		text = joinWords(text, fmt.Sprintf("Fitted values are not counted: %d of %d rows.", fittedCount, len(t.Rows)))
	}
	notes = append(notes, DescribeCaveats(selection.RemoveDuplicates(caveats)))
	return &Conclusion{
		Name: "published", Title: "Published values beside ours", Table: t,
		Caption: joinWords(selection.RemoveDuplicates(notes)...), Finding: Finding{Text: text},
	}
}

// FormatSignedPercent gives "+3.5%" for 0.035, and "-" for a fraction that is not finite.
func FormatSignedPercent(fraction float64) string {
	if math.IsNaN(fraction) || math.IsInf(fraction, 0) {
		return "-"
	}
	return fmt.Sprintf("%+.1f%%", 100*fraction)
}
