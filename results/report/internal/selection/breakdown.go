package selection

import (
	"cmp"
	"slices"
	"strings"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
)

// LatencyComponents are the columns that add up to the mean latency.
var LatencyComponents = []results.Column{results.Wire, results.Disk, results.CPUQueue, results.CPUWork, results.Waiting}

// stackColors stay apart in greyscale.
var stackColors = []results.Color{
	"#f0f0f0", "#9ecae1", "#e6902a", "#2b6a9b", "#252525", "#f0e442", "#009e73", "#cc79a7", "#882255",
}

// selectStacks makes a bar of the columns for each of the view's groups.
func (v *View) selectStacks(title string, columns []results.Column, describe func(*results.Group) string) {
	const maxRows = 30
	v.OmittedCount = max(len(v.Groups)-maxRows, 0)
	v.Groups = v.Groups[:len(v.Groups)-v.OmittedCount]
	v.Chart.Kind, v.Chart.X.Title = chart.Stacks, title
	for _, g := range slices.Backward(v.Groups) {
		v.Chart.Y.Categories = append(v.Chart.Y.Categories, describe(g))
	}
	var panel chart.Panel
	for i, c := range columns {
		if !v.Groups.HasPositive(c) {
			continue
		}
		series := chart.Series{Name: cmp.Or(v.Request.Labels[results.FoldName(string(c))],
			strings.TrimSuffix(c.Name(), " share"))}
		series.Style.Color = cmp.Or(v.Request.Colors[results.FoldName(string(c))], stackColors[i%len(stackColors)])
		for row, g := range v.Groups {
			point := chart.Point{Y: float64(len(v.Groups) - 1 - row), Estimate: v.Groups.Estimate(g, c, "")}
			series.Points = append(series.Points, point)
		}
		panel.Series = append(panel.Series, series)
	}
	v.Chart.Panels = []chart.Panel{panel}
}

func (v *View) selectSplit() {
	v.Name, v.Title = "split", "Where the time goes"
	v.Groups = v.Groups.Filter(func(g *results.Group) bool { return len(g.Samples(results.Wire)) > 0 })
	v.selectStacks("Mean latency (ms)", LatencyComponents, func(g *results.Group) string {
		return v.ProtocolName(g.Label)
	})
}

// ListSlowPaths returns the columns for the reasons why operations left the fast path.
func (s Groups) ListSlowPaths() []results.Column {
	var runs []*results.Run
	for _, g := range s {
		runs = append(runs, g.Runs[0])
	}
	return results.SlowPathColumns(runs...)
}

func (v *View) selectPaths() {
	v.Name, v.Title = "paths", "Why operations leave the fast path"
	if v.Axis != "" && v.Axis != results.Case {
		v.Title += ", by " + v.Study.GetAxis(v.Axis).Label
	}
	columns := append([]results.Column{results.FastPath}, v.Groups.ListSlowPaths()...)
	protocols := v.keepProtocolsWith(columns...).ByProtocol()
	v.Groups = nil
	for _, protocol := range protocols {
		v.Groups = append(v.Groups, protocol.Groups...)
	}
	v.selectStacks("Share of operations (%)", columns, func(g *results.Group) string {
		return joinNames(v.ProtocolName(g.Label), v.getLabel(g.Point.Get(v.Axis)))
	})
}

// selectHeat makes a panel for each protocol but the divisor, over the last two axes.
func (v *View) selectHeat() {
	v.Name, v.Title, v.Chart.Kind = "heat-"+string(v.Request.Y), v.formatYTitle(), chart.Heat
	rows, columns := v.Study.GetAxis(v.Study.Axes[len(v.Study.Axes)-2]), v.Study.GetAxis(v.Axis)
	rowValues, columnValues := ListNames(v.Groups.ByAxis(rows.Key)), ListNames(v.Groups.ByAxis(columns.Key))
	v.Chart.X = chart.Axis{Title: Capitalize(columns.Label), Categories: v.listLabels(columnValues)}
	v.Chart.Y = chart.Axis{Title: Capitalize(rows.Label), Categories: v.listLabels(rowValues)}
	for _, protocol := range v.Groups.ByProtocol() {
		if protocol.Name == v.Request.Relative {
			continue
		}
		var points []chart.Point
		for _, g := range protocol.Groups {
			point := v.newPoint(g, v.Groups, float64(slices.Index(columnValues, g.Point.Get(columns.Key))))
			point.Y = float64(slices.Index(rowValues, g.Point.Get(rows.Key)))
			points = append(points, point)
		}
		series := []chart.Series{{Name: v.formatYTitle(), Points: points}}
		v.Chart.Panels = append(v.Chart.Panels, chart.Panel{Title: v.ProtocolName(protocol.Name), Series: series})
	}
	const maxPanelsPerRow = 3
	v.Chart.PanelsPerRow = min(len(v.Chart.Panels), maxPanelsPerRow)
}
