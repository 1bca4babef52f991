package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// ChartKind is a way of showing a study.
type ChartKind string

// The kinds of chart.
const (
	// ChartLines shows Y against X: as lines if X is a quantity, and else as bars.
	ChartLines ChartKind = "lines"
	// ChartTail shows the share of operations slower than each latency.
	ChartTail ChartKind = "tail"
	// ChartLatencyCDF shows the share of operations within each latency.
	ChartLatencyCDF ChartKind = "latency_cdf"
	// ChartSites shows Y for each client site.
	ChartSites ChartKind = "sites"
	// ChartTimeline shows Y over time, with the faults marked.
	ChartTimeline ChartKind = "timeline"
	// ChartSplit shows the components of the mean latency.
	ChartSplit ChartKind = "split"
	// ChartPaths shows why operations left the fast path.
	ChartPaths ChartKind = "paths"
	// ChartHeat shows Y over two axes.
	ChartHeat ChartKind = "heat"
	// ChartCDF shows the distribution of Y over the repeats.
	ChartCDF ChartKind = "cdf"
	// ChartTable shows Y for each point and protocol.
	ChartTable ChartKind = "table"
)

// ChartKinds lists the kinds of chart.
func ChartKinds() []ChartKind {
	return []ChartKind{
		ChartLines, ChartTail, ChartLatencyCDF, ChartSites, ChartTimeline,
		ChartSplit, ChartPaths, ChartHeat, ChartCDF, ChartTable,
	}
}

// Chart is the request for a figure. docs/charts.md describes each field.
type Chart struct {
	Kind ChartKind `json:"kind"`
	// Y is a column or, over time, a gauge.
	Y Column `json:"y"`
	// X is an axis or a column. Empty is the study's last axis.
	X     string `json:"x,omitempty"`
	Title string `json:"title,omitempty"`
	// Name, if set, replaces the generated file name.
	Name string `json:"name,omitempty"`
	Log  bool   `json:"log,omitempty"`
	// Relative, if set, is the protocol by whose Y the others' is divided.
	Relative string `json:"relative,omitempty"`
	// By splits the operations, and Filter leaves some out.
	By     []Dimension `json:"by,omitempty"`
	Filter Filter      `json:"filter,omitempty"`

	XLabel string   `json:"xlabel,omitempty"`
	YLabel string   `json:"ylabel,omitempty"`
	XMin   *float64 `json:"xmin,omitempty"`
	XMax   *float64 `json:"xmax,omitempty"`
	YMin   *float64 `json:"ymin,omitempty"`
	YMax   *float64 `json:"ymax,omitempty"`
	// Width and Height are the size of the whole figure in points, or zero for the default.
	Width  float64 `json:"width_pt,omitempty"`
	Height float64 `json:"height_pt,omitempty"`
	// Labels and Colors are by the FoldName of a protocol, site, operation type, path or case.
	Labels map[string]string `json:"labels,omitempty"`
	Colors map[string]Color  `json:"colors,omitempty"`
}

// FoldName returns the form of a name that indexes Labels and Colors. As in every key of an
// experiment file, letter case does not matter and - is _.
func FoldName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

// Color is "#rrggbb".
type Color string

// Marker is the shape of a protocol's points.
type Marker string

// Markers lists the marker shapes.
func Markers() []Marker {
	return []Marker{
		"circle", "square", "triangle", "diamond", "triangle-down", "triangle-left", "triangle-right",
		"pentagon", "hexagon", "star", "plus", "cross",
	}
}

// ChartError says which key of a chart cannot be honoured.
type ChartError struct{ Key, Reason string }

func (e *ChartError) Error() string { return e.Key + ": " + e.Reason }

// chartKeys lists, for each kind, the optional keys that have a meaning for it. "filter" stands
// for site, op and path.
var chartKeys = map[ChartKind]string{
	ChartLines:      "x log relative by filter xlabel ylabel xmin xmax ymin ymax width height colors",
	ChartTail:       "log by filter xlabel ylabel xmin xmax ymin ymax width height colors",
	ChartLatencyCDF: "log by filter xlabel ylabel xmin xmax ymin ymax width height colors",
	ChartSites:      "log relative by filter xlabel ylabel ymin ymax width height colors",
	ChartTimeline:   "log xlabel ylabel xmin xmax ymin ymax width height colors",
	ChartSplit:      "xlabel ylabel xmax width height colors",
	ChartPaths:      "xlabel ylabel xmax width height colors",
	ChartHeat:       "relative filter xlabel ylabel width height",
	ChartCDF:        "log filter xlabel ylabel xmin xmax ymin ymax width height colors",
	ChartTable:      "relative filter",
}

// Validate returns an error if the chart cannot be drawn as requested, whatever the runs measure.
func (c *Chart) Validate(study *Study) *ChartError {
	supported := strings.Fields(chartKeys[c.Kind])
	for _, key := range []struct {
		name  string
		isSet bool
	}{
		{"x", c.X != ""}, {"log", c.Log}, {"relative", c.Relative != ""}, {"by", len(c.By) > 0},
		{"filter", len(c.Filter) > 0}, {"xlabel", c.XLabel != ""}, {"ylabel", c.YLabel != ""},
		{"xmin", c.XMin != nil}, {"xmax", c.XMax != nil}, {"ymin", c.YMin != nil}, {"ymax", c.YMax != nil},
		{"width", c.Width != 0}, {"height", c.Height != 0}, {"colors", len(c.Colors) > 0},
	} {
		if key.isSet && !slices.Contains(supported, key.name) {
			keys := strings.Replace(strings.Join(supported, ", "), "filter", "site, op, path", 1)
			return &ChartError{key.name, fmt.Sprintf("has no meaning for kind %s, which takes %s", c.Kind, keys)}
		}
	}
	splitsOperations := c.Kind == ChartSites || len(c.By) > 0 || len(c.Filter) > 0
	isNotPositive := func(bound *float64) bool { return bound != nil && *bound <= 0 }
	isDistribution := c.Kind == ChartTail || c.Kind == ChartLatencyCDF || c.Kind == ChartCDF
	switch {
	case (c.Kind == ChartTail || c.Log && isDistribution) && (isNotPositive(c.XMin) || isNotPositive(c.XMax)):
		return &ChartError{"xmin", "xmin and xmax must exceed 0 on a logarithmic axis"}
	case (c.Kind == ChartTail || c.Log && !isDistribution) && (isNotPositive(c.YMin) || isNotPositive(c.YMax)):
		return &ChartError{"ymin", "ymin and ymax must exceed 0 on a logarithmic axis"}
	case c.Kind == ChartLines && (c.XMin != nil || c.XMax != nil) && !c.hasNumericX(study):
		return &ChartError{"xmin", "xmin and xmax need a numeric x, and this chart has bars; sweep a number or set x"}
	case c.XMin != nil && c.XMax != nil && *c.XMin >= *c.XMax:
		return &ChartError{"xmax", fmt.Sprintf("%g must exceed xmin (%g)", *c.XMax, *c.XMin)}
	case c.YMin != nil && c.YMax != nil && *c.YMin >= *c.YMax:
		return &ChartError{"ymax", fmt.Sprintf("%g must exceed ymin (%g)", *c.YMax, *c.YMin)}
	case len(c.By) > 2 || len(c.By) == 2 && c.By[0] == c.By[1]:
		return &ChartError{"by", fmt.Sprintf("takes one or two different dimensions, got %v", c.By)}
	case c.Kind == ChartHeat && len(study.Axes) < 2:
		return &ChartError{"kind", fmt.Sprintf("heat needs two swept keys, and the study has %d", len(study.Axes))}
	case splitsOperations && !c.Y.IsLatency() && c.Y != Completed:
		return &ChartError{"y", fmt.Sprintf("%s is not measured by site, op or path; "+
			"use completed, mean_ms, max_ms or a percentile such as p95_ms", c.Y)}
	case (c.Kind == ChartTail || c.Kind == ChartLatencyCDF) && c.Y.Quantile() == 0:
		return &ChartError{"y", fmt.Sprintf("kind %s shows latency, not %s; remove y", c.Kind, c.Y)}
	case c.Kind == ChartSplit && c.Y != Mean, c.Kind == ChartPaths && c.Y != FastPath:
		return &ChartError{"y", fmt.Sprintf("kind %s cannot show %s; remove y", c.Kind, c.Y)}
	case c.Kind == ChartTimeline && c.Y != Throughput && !c.Y.IsLatency() && slices.Contains(Columns(), c.Y):
		return &ChartError{"y", fmt.Sprintf("%s is not measured over time; "+
			"use throughput, a gauge, or a latency such as p99_ms", c.Y)}
	}
	return nil
}

// hasNumericX reports whether a chart of lines has a column or a swept number on its X axis.
func (c *Chart) hasNumericX(study *Study) bool {
	if c.X != "" && !slices.Contains(study.Axes, c.X) {
		return true
	} else if len(study.Axes) == 0 {
		return false
	}
	key := cmp.Or(c.X, study.Axes[len(study.Axes)-1])
	return key != Case && study.Axis(key, nil).Values != nil
}

// DefaultY returns the column that a kind of chart shows unless told otherwise.
func (k ChartKind) DefaultY() Column {
	switch k {
	case ChartSplit:
		return Mean
	case ChartPaths:
		return FastPath
	}
	return P50
}
