package report

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
	"github.com/quorumlab/quorumlab/results/report/internal/render"
	"github.com/quorumlab/quorumlab/results/report/internal/table"
)

// Table is a table of text, for commands that print one.
type Table = table.Table

// Picture is a drawing that can be rendered as SVG, PDF and PNG.
type Picture = render.Picture

// DrawSpaceTime draws a diagram with a line for each host. Its time axis is in multiples of unit.
func DrawSpaceTime(d results.Diagram, unit time.Duration, timeTitle string) Picture {
	return render.DrawSpaceTime(d, unit, timeTitle)
}

// Curve is one line of a chart that is not drawn from stored runs.
type Curve struct {
	Name string
	X    []float64
	Y    []results.Estimate
}

// DrawCurves draws lines with their intervals. source says where the values come from. The Y axis
// is logarithmic if some value exceeds ten times the first.
func DrawCurves(xTitle, yTitle, source string, curves []Curve) Picture {
	c := &chart.Chart{X: chart.Axis{Title: xTitle}, Y: chart.Axis{Title: yTitle}, Source: source,
		Panels: []chart.Panel{{}}}
	for i, curve := range curves {
		series := chart.Series{Name: curve.Name, Style: chart.GetStyle(i)}
		for j, y := range curve.Y {
			series.Points = append(series.Points, chart.Point{X: curve.X[j], Estimate: y})
		}
		c.Panels[0].Series = append(c.Panels[0].Series, series)
	}
	points := c.ListPoints()
	c.Y.Log = slices.ContainsFunc(points, func(p chart.Point) bool { return p.Value > 10*points[0].Value })
	return render.DrawChart(c)
}
