package selection

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
	"github.com/quorumlab/quorumlab/results/report/internal/table"
)

// MaxFacets limits the figures that one request makes of a large sweep.
const MaxFacets = 8

// ErrNoData says that the runs hold no value for a chart.
var ErrNoData = errors.New("the runs have no such values")

// View is the data of one figure.
type View struct {
	Study   *Study
	Request results.Chart
	// Name is the stem of the file name, before it is made safe and unique.
	Name, Title string
	// Axis is the swept key along which the figure compares the protocols, or "".
	Axis string
	// Facet names the values of the axes that the figure does not show. FacetCount counts all
	// such combinations, of which only MaxFacets are drawn.
	Facet      string
	FacetCount int
	// Groups are the plotted groups, restricted by the request's filter.
	Groups Groups
	// Subsets are Groups split by the request's dimensions, or nil.
	Subsets []Part
	// Exactly one of Chart and Table is set.
	Chart *chart.Chart
	Table *table.Table
	// Caveats are those of the plotted values.
	Caveats []results.Caveat
	// ClippedPeak, unless zero, is the highest value of a burst that the default Y axis cuts off.
	ClippedPeak float64
	// OmittedCount counts the rows or lines left out of a crowded chart.
	OmittedCount int
}

// Select returns a view of the request for each combination of the axes that it does not show.
// It returns an error if the runs cannot give the chart as requested.
func (s *Study) Select(request results.Chart) (views []*View, err error) {
	if request.Kind == results.ChartSites && !slices.Contains(request.By, results.BySite) {
		request.By = append(slices.Clip(request.By), results.BySite)
	}
	if err := s.checkRequest(request); err != nil {
		return nil, err
	}
	axis, shownAxes := s.listShownAxes(request)
	facets := s.Groups.Restrict(request.Filter).Partition(func(g *results.Group) string {
		return s.DescribePoint(g.Point.Without(shownAxes...))
	})
	for _, facet := range facets[:min(len(facets), MaxFacets)] {
		v := &View{Study: s, Request: request, Axis: axis, Facet: facet.Name, FacetCount: len(facets),
			Groups: facet.Groups}
		if err := v.build(); err != nil {
			return nil, err
		}
		if v.Table != nil || len(v.Chart.ListPoints()) > 0 {
			views = append(views, v)
		}
	}
	if len(views) == 0 {
		return nil, ErrNoData
	}
	return views, nil
}

func (s *Study) checkRequest(request results.Chart) error {
	if request.Relative != "" && s.Groups.Find(request.Relative) == nil {
		labels := strings.Join(ListNames(s.Groups.ByProtocol()), ", ")
		return fmt.Errorf("relative: protocol %q has no runs; the study has %s", request.Relative, labels)
	}
	if request.Kind == results.ChartHeat && len(s.Axes) < 2 {
		return fmt.Errorf("kind: heat needs two swept keys, and the study has %d", len(s.Axes))
	}
	if len(request.By) > 0 && !request.Y.IsLatency() && request.Y != results.Completed {
		return fmt.Errorf("y: %s is not measured by %s", request.Y, request.By[0])
	}
	for _, dimension := range slices.Concat(request.By, slices.Sorted(maps.Keys(request.Filter))) {
		values := s.Groups.ListValues(dimension)
		if len(values) == 0 {
			return fmt.Errorf("the runs were stored without latencies by %s; run the experiment again", dimension)
		}
		for _, value := range request.Filter[dimension] {
			if !slices.Contains(values, value) {
				return fmt.Errorf("%s: no operation has %q; the runs have %s", dimension, value,
					strings.Join(values, ", "))
			}
		}
	}
	return nil
}

// ListUnusedNames returns the keys of a request's labels and colors that name nothing in the study.
func (s *Study) ListUnusedNames(request results.Chart) []string {
	names := slices.Concat(slices.Collect(maps.Keys(request.Labels)), slices.Collect(maps.Keys(request.Colors)))
	if len(names) == 0 {
		return nil
	}
	known := ListNames(s.Groups.ByProtocol())
	for _, dimension := range results.Dimensions() {
		known = append(known, s.Groups.ListValues(dimension)...)
	}
	for _, key := range s.Axes {
		known = append(known, ListNames(s.Groups.ByAxis(key))...)
	}
	for _, c := range slices.Concat(results.Columns(), s.Groups.ListSlowPaths()) {
		known = append(known, string(c))
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return slices.ContainsFunc(known, func(other string) bool { return results.FoldName(other) == name })
	})
}

// listShownAxes returns the axis along which a chart compares, and all axes within one figure.
func (s *Study) listShownAxes(request results.Chart) (axis string, shown []string) {
	switch request.Kind {
	case results.ChartLines, results.ChartPaths:
		if slices.Contains(s.Axes, request.X) {
			return request.X, []string{request.X}
		}
		return s.LastAxis(), []string{s.LastAxis()}
	case results.ChartHeat:
		return s.LastAxis(), s.Axes[len(s.Axes)-2:]
	case results.ChartTable, results.ChartCDF:
		return s.LastAxis(), s.Axes
	}
	return "", nil
}

func (v *View) build() error {
	request := &v.Request
	v.Chart = &chart.Chart{Source: v.Groups.DescribeSource(), IsRatio: request.Relative != ""}
	v.Subsets = v.splitGroups(request.By)
	switch request.Kind {
	case results.ChartLines, results.ChartSites:
		v.selectLines()
	case results.ChartTail, results.ChartLatencyCDF:
		v.selectLatencyDistribution()
	case results.ChartTimeline:
		v.selectTimeline()
	case results.ChartSplit:
		v.selectSplit()
	case results.ChartPaths:
		v.selectPaths()
	case results.ChartHeat:
		v.selectHeat()
	case results.ChartCDF:
		v.selectRepeatCDF()
	case results.ChartTable:
		v.selectTable()
	default:
		return fmt.Errorf("kind: %q is not known to this build", request.Kind)
	}
	for _, dimension := range request.By {
		if request.Kind != results.ChartSites || dimension != results.BySite {
			v.Name += "-by-" + string(dimension)
		}
	}
	for _, dimension := range slices.Sorted(maps.Keys(request.Filter)) {
		values := strings.Join(request.Filter[dimension], ", ")
		v.Name, v.Title = v.Name+"-"+values, v.Title+" ("+values+")"
	}
	v.Title = cmp.Or(request.Title, v.Title)
	if v.Facet != "" {
		v.Title += ": " + v.Facet
	}
	if v.Table != nil {
		v.Chart = nil
		return nil
	}
	v.Caveats = v.Chart.ListCaveats()
	v.Chart.Width, v.Chart.Height = request.Width, request.Height
	overrideAxis(&v.Chart.X, request.XLabel, request.XMin, request.XMax)
	overrideAxis(&v.Chart.Y, request.YLabel, request.YMin, request.YMax)
	return nil
}

func overrideAxis(axis *chart.Axis, title string, low, high *float64) {
	axis.Title, axis.Min, axis.Max = cmp.Or(title, axis.Title), cmp.Or(low, axis.Min), cmp.Or(high, axis.Max)
}

// splitGroups returns the view's groups for each combination of values in the dimensions.
func (v *View) splitGroups(dimensions []results.Dimension) []Part {
	if len(dimensions) == 0 {
		return nil
	}
	var subsets []Part
	for _, outer := range v.splitOrKeep(dimensions[:len(dimensions)-1]) {
		for _, inner := range v.splitBy(outer.Groups, dimensions[len(dimensions)-1]) {
			subsets = append(subsets, Part{joinNames(outer.Name, v.getLabel(inner.Name)), inner.Groups})
		}
	}
	return subsets
}

// splitOrKeep is splitGroups, but returns all groups as one unnamed part for no dimensions.
func (v *View) splitOrKeep(dimensions []results.Dimension) []Part {
	if len(dimensions) == 0 {
		return []Part{{Groups: v.Groups}}
	}
	return v.splitGroups(dimensions)
}

func (v *View) splitBy(groups Groups, dimension results.Dimension) (parts []Part) {
	for _, value := range v.Groups.ListValues(dimension) {
		parts = append(parts, Part{value, groups.Restrict(results.Filter{dimension: {value}})})
	}
	return parts
}

func joinNames(names ...string) string {
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" }), ", ")
}

// getLabel returns the request's label for a site, operation type, path or case.
func (v *View) getLabel(name string) string {
	return cmp.Or(v.Request.Labels[results.FoldName(name)], name)
}

func (v *View) listLabels(names []string) []string {
	labels := make([]string, len(names))
	for i, name := range names {
		labels[i] = v.getLabel(name)
	}
	return labels
}

// ProtocolName returns the request's label for a protocol, or else its proper name.
func (v *View) ProtocolName(label string) string {
	return cmp.Or(v.Request.Labels[results.FoldName(label)], v.Study.ProtocolName(label))
}

func (v *View) newProtocolSeries(label string, points []chart.Point) chart.Series {
	style := v.Study.Identities[label].Style
	style.Color = cmp.Or(v.Request.Colors[results.FoldName(label)], style.Color)
	return chart.Series{Name: v.ProtocolName(label), Style: style, Points: points}
}

// newIndexedSeries returns series number index of a chart whose series are not protocols.
func (v *View) newIndexedSeries(index int, name string, points []chart.Point) chart.Series {
	style := chart.GetStyle(index)
	style.Color = cmp.Or(v.Request.Colors[results.FoldName(name)], style.Color)
	return chart.Series{Name: v.getLabel(name), Style: style, Points: points}
}

// addPanels adds a panel for each combination of values in the dimensions, with a series for each
// protocol. With one protocol, the values of the last dimension are the series instead.
// getPoints is given one protocol's groups, and the groups of all protocols.
func (v *View) addPanels(dimensions []results.Dimension, getPoints func(own, all Groups) []chart.Point) {
	if last := len(dimensions) - 1; last >= 0 && len(v.Groups.ByProtocol()) == 1 {
		for _, subset := range v.splitOrKeep(dimensions[:last]) {
			panel := chart.Panel{Title: joinNames(v.ProtocolName(v.Groups[0].Label), subset.Name)}
			for i, part := range v.splitBy(subset.Groups, dimensions[last]) {
				panel.Series = append(panel.Series,
					v.newIndexedSeries(i, part.Name, getPoints(part.Groups, part.Groups)))
			}
			v.Chart.Panels = append(v.Chart.Panels, panel)
		}
		return
	}
	for _, subset := range v.splitOrKeep(dimensions) {
		panel := chart.Panel{Title: subset.Name}
		for _, protocol := range subset.Groups.ByProtocol() {
			panel.Series = append(panel.Series,
				v.newProtocolSeries(protocol.Name, getPoints(protocol.Groups, subset.Groups)))
		}
		v.Chart.Panels = append(v.Chart.Panels, panel)
	}
	const maxPanelsPerRow = 6
	if len(dimensions) == 2 {
		if count := len(v.Groups.ListValues(dimensions[1])); count <= maxPanelsPerRow {
			v.Chart.PanelsPerRow = count
		}
	}
}

// formatYTitle names the requested column with its unit, or as a ratio.
func (v *View) formatYTitle() string {
	name := v.Study.ColumnName(v.Request.Y)
	if v.Request.Relative != "" {
		return Capitalize(name) + " / " + v.ProtocolName(v.Request.Relative) + "'s"
	}
	return formatTitle(name, v.Request.Y.Unit())
}

// newPoint returns the requested column of g, which is one of all.
func (v *View) newPoint(g *results.Group, all Groups, x float64) chart.Point {
	y, relative := v.Request.Y, v.Request.Relative
	return chart.Point{X: x, Estimate: all.Estimate(g, y, relative), Caveats: all.ListCaveats(g, y, relative)}
}
