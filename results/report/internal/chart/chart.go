// Package chart defines a chart as plain data: what is plotted, and nothing of how it is painted.
package chart

import (
	"math"
	"slices"
	"strings"

	"github.com/quorumlab/quorumlab/results"
)

// Kind is the geometry of a chart's series.
type Kind int

// The kinds.
const (
	// Lines joins each series' points.
	Lines Kind = iota
	// Bars stands the series side by side at each category of X.
	Bars
	// Stacks lays the series end to end along X, at each category of Y.
	Stacks
	// Heat colours the cell at categories X and Y by the point's Value.
	Heat
	// Dots marks each point at a category of Y, with its interval along X.
	Dots
)

// Chart is a grid of panels that share their axes and legend.
type Chart struct {
	Kind   Kind
	X, Y   Axis
	Panels []Panel
	// PanelsPerRow is the width of the grid, or zero to fit the width of the chart.
	PanelsPerRow int
	// IsRatio says that the values are ratios, for which 1 is the reference.
	IsRatio bool
	// Source says whether the values are simulated.
	Source string
	// Width and Height are in points. Zero selects the default.
	Width, Height float64
}

// Axis is one dimension of a chart.
type Axis struct {
	Title string
	Log   bool
	// Min and Max are nil to fit the data.
	Min, Max *float64
	// Categories, if any, name the positions 0, 1, 2 and so on.
	Categories []string
}

// Panel is one pair of axes.
type Panel struct {
	Title  string
	Series []Series
	Bands  []Band
}

// Series is the points that share one legend entry.
type Series struct {
	Name   string
	Style  Style
	Points []Point
}

// Point is one plotted value. Its Estimate is along Y for Lines and Bars, along X for Stacks and
// Dots, and the colour for Heat. X and Y give its other coordinates. A NaN Value is a gap.
type Point struct {
	X, Y float64
	results.Estimate
	Caveats []results.Caveat
}

// Band is a labelled range of X, such as a fault.
type Band struct {
	Label      string
	Start, End float64
}

// ListSeries returns the series of all panels.
func (c *Chart) ListSeries() (series []Series) {
	for _, panel := range c.Panels {
		series = append(series, panel.Series...)
	}
	return series
}

// ListPoints returns the points of all panels that have a value.
func (c *Chart) ListPoints() (points []Point) {
	for _, series := range c.ListSeries() {
		points = append(points, series.Points...)
	}
	return slices.DeleteFunc(points, func(p Point) bool { return math.IsNaN(p.Value) })
}

// ListCaveats returns the distinct caveats of the points.
func (c *Chart) ListCaveats() (caveats []results.Caveat) {
	for _, point := range c.ListPoints() {
		for _, caveat := range point.Caveats {
			if !slices.Contains(caveats, caveat) {
				caveats = append(caveats, caveat)
			}
		}
	}
	return caveats
}

// IsHorizontal reports whether the values run along X.
func (c *Chart) IsHorizontal() bool { return c.Kind == Stacks || c.Kind == Dots }

// Rows returns the plotted values as the rows of a CSV file. Low and high are the interval of
// the coordinate that holds the value.
func (c *Chart) Rows() [][]string {
	rows := [][]string{{"panel", "series", "x", "y", "value", "low", "high", "caveats"}}
	for _, panel := range c.Panels {
		for _, series := range panel.Series {
			for _, p := range series.Points {
				if math.IsNaN(p.Value) {
					continue
				}
				x, y, value := c.X.format(p.X), c.Y.format(p.Y), results.FormatCSVNumber(p.Value)
				if c.IsHorizontal() {
					x = value
				} else if c.Kind != Heat {
					y = value
				}
				var caveats []string
				for _, caveat := range p.Caveats {
					caveats = append(caveats, caveat.Name)
				}
				low, high := results.FormatCSVNumber(p.Low), results.FormatCSVNumber(p.High)
				rows = append(rows,
					[]string{panel.Title, series.Name, x, y, value, low, high, strings.Join(caveats, "; ")})
			}
		}
	}
	return rows
}

func (a Axis) format(position float64) string {
	if len(a.Categories) > 0 {
		return a.Categories[int(position)]
	}
	return results.FormatCSVNumber(position)
}
