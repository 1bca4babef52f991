package selection

import (
	"math"
	"slices"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
)

// Variation is the groups of one point under one change to the model.
type Variation struct {
	// Name is the parameter and its setting, such as "cpu.frame 12µs".
	Name   string
	Groups Groups
}

// Analysis is one point of a sensitivity study.
type Analysis struct {
	// Point has the axes of the original study.
	Point results.Point
	// Baseline is under the unchanged model. Its first protocol is the divisor of all ratios.
	Baseline   Groups
	Variations []Variation
}

// ListAnalyses splits a sensitivity study by the points of the original study.
func (s *Study) ListAnalyses() (analyses []Analysis) {
	getPoint := func(g *results.Group) results.Point {
		return g.Point.Without(results.ParameterAxis, results.SettingAxis)
	}
	for _, part := range s.Groups.Partition(func(g *results.Group) string { return getPoint(g).String() }) {
		analysis := Analysis{Point: getPoint(part.Groups[0])}
		for _, variation := range part.Groups.ByPoint() {
			point := variation.Groups[0].Point
			if point.Get(results.ParameterAxis) == results.UnchangedModel {
				analysis.Baseline = variation.Groups
				continue
			}
			name := point.Get(results.ParameterAxis) + " " + point.Get(results.SettingAxis)
			analysis.Variations = append(analysis.Variations, Variation{name, variation.Groups})
		}
		if len(analysis.Baseline) > 0 {
			analyses = append(analyses, analysis)
		}
	}
	return analyses
}

// CompareQualified returns the ratio of protocol label's column to protocol base's, and whether
// they tie. ok is false if either is missing or disqualified.
func (s Groups) CompareQualified(c results.Column, label, base string) (ratio float64, isTie, ok bool) {
	g, other := s.Find(label), s.Find(base)
	if !IsQualified(g, c) || !IsQualified(other, c) {
		return math.NaN(), false, false
	}
	if g.Ties(c, other) && other.Estimate(c).Value == 0 {
		return 1, true, true
	}
	return g.Ratio(c, other).Value, g.Ties(c, other), true
}

// IsQualified reports whether g exists and has a value of the column on which a finding may rest.
func IsQualified(g *results.Group, c results.Column) bool {
	if g == nil {
		return false
	}
	_, isDisqualified := g.Disqualifier(c)
	return !isDisqualified && len(g.Samples(c)) > 0
}

// RatioRange is the extremes of one protocol's ratio to another's, over the variations.
type RatioRange struct {
	Baseline, Low, High float64
	// LowAt and HighAt name the variations.
	LowAt, HighAt string
	// Count is the number of variations in which both protocols have a qualified value.
	Count int
}

// FindRatioRange returns the range of protocol label's column over protocol base's.
func (a Analysis) FindRatioRange(c results.Column, label, base string) (r RatioRange, ok bool) {
	ratio, _, ok := a.Baseline.CompareQualified(c, label, base)
	r = RatioRange{ratio, ratio, ratio, results.UnchangedModel, results.UnchangedModel, 0}
	for _, variation := range a.Variations {
		ratio, _, isQualified := variation.Groups.CompareQualified(c, label, base)
		if !isQualified {
			continue
		}
		r.Count++
		if ratio < r.Low {
			r.Low, r.LowAt = ratio, variation.Name
		} else if ratio > r.High {
			r.High, r.HighAt = ratio, variation.Name
		}
	}
	return r, ok && r.Count > 0
}

// RankChange is a variation under which the order of two protocols differs from the baseline's.
type RankChange struct {
	Variation string
	// Leader is better than Trailer under the variation, unless IsTie.
	Leader, Trailer string
	// IsTie says that a lead became a tie, and WasTie that a tie became a lead. With neither,
	// the ranking flipped.
	IsTie, WasTie bool
}

// ListRankChanges compares the order of each pair of protocols with that in the baseline.
func (a Analysis) ListRankChanges(c results.Column) (changes []RankChange) {
	for _, variation := range a.Variations {
		for i, first := range a.Baseline {
			for _, second := range a.Baseline[i+1:] {
				before, wasTie, hadValue := a.Baseline.CompareQualified(c, first.Label, second.Label)
				after, isTie, hasValue := variation.Groups.CompareQualified(c, first.Label, second.Label)
				isUnchanged := isTie == wasTie && (isTie || before < 1 == (after < 1))
				if !hadValue || !hasValue || isUnchanged {
					continue
				}
				change := RankChange{variation.Name, first.Label, second.Label, isTie, wasTie}
				if after < 1 == c.IsHigherBetter() {
					change.Leader, change.Trailer = change.Trailer, change.Leader
				}
				changes = append(changes, change)
			}
		}
	}
	return changes
}

// ListSensitivityColumns returns the columns that a sensitivity study analyses: those on which
// its charts' findings rest.
func (s *Study) ListSensitivityColumns() (columns []results.Column) {
	for _, request := range s.ListCharts() {
		if c := s.FindingColumn(request); c != "" {
			columns = append(columns, c)
		}
	}
	columns = RemoveDuplicates(columns)
	if len(s.Charts) == 0 {
		return columns[:min(len(columns), 3)]
	}
	return columns
}

// FindingColumn returns the column by which a chart's finding compares the protocols, or "".
func (s *Study) FindingColumn(request results.Chart) results.Column {
	switch {
	case request.Kind == results.ChartSplit, request.Kind == results.ChartPaths:
		return ""
	case request.Kind == results.ChartTail:
		return s.Groups.ChooseTailColumn(results.P999)
	case request.Kind == results.ChartTimeline && request.Y == results.Throughput && s.Groups.HasFaults():
		return s.StallColumn()
	}
	return request.Y
}

// SelectSensitivity returns a chart of each protocol's ratio to the first, under each variation.
// With one protocol, the ratio is to its own value under the unchanged model.
func (s *Study) SelectSensitivity(a Analysis, c results.Column) *View {
	base := a.Baseline[0]
	divisor, compared := s.ProtocolName(base.Label)+"'s", a.Baseline[1:]
	if len(compared) == 0 {
		divisor, compared = "the unchanged model's", a.Baseline
	}
	axisTitle := Capitalize(s.ColumnName(c)) + " / " + divisor
	v := &View{Study: s, Request: results.Chart{Y: c}, Name: string(c), Title: axisTitle, Groups: a.Baseline}
	if len(a.Point) > 0 {
		v.Title += ": " + s.DescribePoint(a.Point)
	}
	v.Chart = &chart.Chart{Kind: chart.Dots, IsRatio: true, Source: a.Baseline.DescribeSource(),
		X: chart.Axis{Title: axisTitle}}
	variations := append([]Variation{{results.UnchangedModel, a.Baseline}}, a.Variations...)
	slices.Reverse(variations)
	for _, variation := range variations {
		v.Chart.Y.Categories = append(v.Chart.Y.Categories, variation.Name)
	}
	for _, variation := range a.Variations {
		v.Groups = slices.Concat(v.Groups, variation.Groups)
	}
	var panel chart.Panel
	for _, protocol := range compared {
		var points []chart.Point
		for row, variation := range variations {
			g := variation.Groups.Find(protocol.Label)
			if g == nil {
				continue
			}
			point := chart.Point{Y: float64(row), Estimate: g.Ratio(c, base),
				Caveats: variation.Groups.ListCaveats(g, c, base.Label)}
			if g.Label != base.Label {
				point.Estimate = variation.Groups.Estimate(g, c, base.Label)
			}
			points = append(points, point)
		}
		panel.Series = append(panel.Series, v.newProtocolSeries(protocol.Label, points))
	}
	v.Chart.Panels = []chart.Panel{panel}
	v.Caveats = v.Chart.ListCaveats()
	return v
}
