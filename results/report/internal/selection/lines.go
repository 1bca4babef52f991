package selection

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
)

// XColumn returns the column on the X axis of a chart of lines, or "" if X is a swept key.
func (v *View) XColumn() results.Column {
	if slices.Contains(v.Study.Axes, v.Request.X) {
		return ""
	}
	return results.Column(v.Request.X)
}

// selectLines plots a column against another column, a swept key, a dimension or the protocols.
func (v *View) selectLines() {
	y, name := v.Request.Y, Capitalize(v.Study.ColumnName(v.Request.Y))
	if y == results.FastPath {
		v.Groups = v.keepProtocolsWith(y)
	}
	v.Name, v.Title = string(y), name
	v.Chart.Y = chart.Axis{Title: v.formatYTitle(), Log: v.Request.Log}
	axis := v.Study.GetAxis(v.Axis)
	switch {
	case v.XColumn() != "":
		v.selectAgainstColumn(v.XColumn())
	case v.Axis == "" && len(v.Request.By) > 0:
		v.selectAgainstDimension()
	case v.Axis == "":
		labels := ListNames(v.Groups.ByProtocol())
		v.Chart.Kind = chart.Bars
		for _, label := range labels {
			v.Chart.X.Categories = append(v.Chart.X.Categories, v.ProtocolName(label))
		}
		v.addPanels(nil, func(own, all Groups) []chart.Point {
			return []chart.Point{v.newPoint(own[0], all, float64(slices.Index(labels, own[0].Label)))}
		})
	default:
		v.selectAgainstAxis(axis)
	}
}

// keepProtocolsWith returns the groups of the protocols for which a column is ever positive.
func (v *View) keepProtocolsWith(columns ...results.Column) Groups {
	isKept := map[string]bool{}
	for _, protocol := range v.Study.Groups.ByProtocol() {
		isKept[protocol.Name] = slices.ContainsFunc(columns, protocol.Groups.HasPositive)
	}
	return v.Groups.Filter(func(g *results.Group) bool { return isKept[g.Label] })
}

func (v *View) selectAgainstColumn(x results.Column) {
	v.Name, v.Title = v.Name+"-"+string(x), v.Title+" against "+v.Study.ColumnName(x)
	v.Chart.X.Title = formatTitle(v.Study.ColumnName(x), x.Unit())
	v.addPanels(v.Request.By, func(own, all Groups) (points []chart.Point) {
		for _, g := range own {
			// X is that of all operations, whatever subset Y is of.
			whole := g
			if len(v.Request.By)+len(v.Request.Filter) > 0 {
				whole = v.Study.Groups.At(g.Point).Find(g.Label)
			}
			if position := all.Estimate(whole, x, "").Value; !math.IsNaN(position) {
				points = append(points, v.newPoint(g, all, position))
			}
		}
		return points
	})
}

// selectAgainstDimension makes bars at each value of the last dimension.
func (v *View) selectAgainstDimension() {
	last := len(v.Request.By) - 1
	dimension := v.Request.By[last]
	if v.Request.Kind == results.ChartSites {
		v.Name = "sites-" + v.Name
	}
	v.Title += " by " + dimensionNames[dimension]
	v.Chart.Kind, v.Chart.X.Categories = chart.Bars, v.listLabels(v.Groups.ListValues(dimension))
	v.addPanels(v.Request.By[:last], func(own, all Groups) (points []chart.Point) {
		for i, part := range v.splitBy(all, dimension) {
			points = append(points, v.newPoint(part.Groups.Find(own[0].Label), part.Groups, float64(i)))
		}
		return points
	})
}

var dimensionNames = map[results.Dimension]string{
	results.BySite: "the clients' site", results.ByOp: "operation type", results.ByPath: "completion path",
}

// selectAgainstAxis makes lines along a numeric axis, and bars along any other.
func (v *View) selectAgainstAxis(axis results.Axis) {
	if axis.Key != results.Case {
		v.Title += " against " + axis.Label
		v.Chart.X.Title = formatTitle(axis.Label, axis.Unit)
	}
	positions := axis.Values
	if positions == nil {
		values := ListNames(v.Study.Groups.ByAxis(axis.Key))
		v.Chart.Kind, v.Chart.X.Categories = chart.Bars, v.listLabels(values)
		positions = map[string]float64{}
		for i, value := range values {
			positions[value] = float64(i)
		}
	} else {
		const logSpan = 50 // the ratio from which a linear axis crowds the small values
		numbers := slices.Sorted(maps.Values(positions))
		hasZeroBound := v.Request.XMin != nil && *v.Request.XMin <= 0
		v.Chart.X.Log = numbers[0] > 0 && numbers[len(numbers)-1] >= logSpan*numbers[0] && !hasZeroBound
	}
	v.addPanels(v.Request.By, func(own, all Groups) (points []chart.Point) {
		for _, g := range own {
			points = append(points, v.newPoint(g, all, positions[g.Point.Get(axis.Key)]))
		}
		slices.SortStableFunc(points, func(a, b chart.Point) int { return cmp.Compare(a.X, b.X) })
		return points
	})
}

// TimelineInterval returns the time that one point of a timeline covers.
func (v *View) TimelineInterval() time.Duration {
	for _, g := range v.Groups {
		if run := g.Runs[0]; len(run.Timeline) > 0 {
			return run.Duration / time.Duration(len(run.Timeline))
		}
	}
	return 0
}

func (v *View) selectTimeline() {
	y := v.Request.Y
	v.Name, v.Title = "timeline-"+string(y), Capitalize(v.Study.ColumnName(y))+" over time"
	v.addPanels(nil, func(own, _ Groups) []chart.Point { return mergeTimelines(own[0], y) })
	run := v.Groups[0].Runs[0]
	for i, phase := range run.ListPhases()[1:] {
		// A band of no width is a labelled boundary, which leaves the shading to faults.
		label, start := fmt.Sprintf("%d: %s", i+1, phase.Label), phase.Start.Seconds()
		v.Chart.Panels[0].Bands = append(v.Chart.Panels[0].Bands, chart.Band{Label: label, Start: start, End: start})
	}
	for _, fault := range run.Faults {
		band := chart.Band{Label: fault.Text, Start: fault.Start.Seconds(), End: fault.End.Seconds()}
		v.Chart.Panels[0].Bands = append(v.Chart.Panels[0].Bands, band)
	}
	v.Chart.X = chart.Axis{Title: "Time (s)", Max: new(run.Duration.Seconds())}
	v.Chart.Y = chart.Axis{Title: v.formatYTitle(), Log: v.Request.Log}

	// The burst in which a backlog clears would flatten everything else.
	var values []float64
	for _, point := range v.Chart.ListPoints() {
		values = append(values, point.Value)
	}
	if y != results.Throughput || v.Request.Log || v.Request.YMax != nil || len(values) == 0 || len(run.Phases) > 0 {
		return
	}
	slices.Sort(values)
	if usual, peak := values[len(values)*19/20], values[len(values)-1]; usual > 0 && peak > 2.5*usual {
		v.Chart.Y.Max, v.ClippedPeak = new(2*usual), peak
	}
}

// mergeTimelines returns a column for each interval, over the repeats that kept a timeline.
func mergeTimelines(g *results.Group, y results.Column) (points []chart.Point) {
	runs := slices.DeleteFunc(slices.Clone(g.Runs), func(r *results.Run) bool { return len(r.Timeline) == 0 })
	if len(runs) == 0 {
		return nil
	}
	seconds := runs[0].Duration.Seconds() / float64(len(runs[0].Timeline))
	for i := range runs[0].Timeline {
		var latency results.Histogram
		var samples []float64
		for _, r := range runs {
			switch {
			case y.IsLatency():
				latency = latency.Merge(r.Timeline[i].Latency)
			case y == results.Throughput:
				samples = append(samples, float64(r.Timeline[i].Completed)/seconds)
			case i < len(r.Gauges[y]):
				samples = append(samples, float64(r.Gauges[y][i]))
			}
		}
		value := results.EstimateMean(samples).Value
		if y == results.Mean {
			value = latency.Mean()
		} else if y.IsLatency() {
			value = latency.Quantile(cmp.Or(y.Quantile(), 1))
		}
		points = append(points, chart.Point{X: (float64(i) + 0.5) * seconds, Estimate: results.NewPointEstimate(value)})
	}
	return points
}
