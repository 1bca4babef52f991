package selection

import (
	"math"
	"slices"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
)

// selectLatencyDistribution plots the merged histograms: as a CDF, or as its complement on
// logarithmic axes.
func (v *View) selectLatencyDistribution() {
	getPoints := listCDFPoints
	v.Name, v.Title = string(v.Request.Kind), "Distribution of latency"
	v.Chart.X = chart.Axis{Title: "Latency (ms)", Log: v.Request.Log}
	v.Chart.Y = chart.Axis{Title: "Share of operations", Max: new(1.03)}
	if v.Request.Kind == results.ChartTail {
		getPoints, v.Title, v.Chart.X.Log = listTailPoints, "The tail of latency", true
		v.Chart.Y = chart.Axis{Title: "Share of operations slower", Log: true}
	}
	for i, dimension := range v.Request.By {
		v.Title += []string{" by ", " and "}[min(i, 1)] + dimensionNames[dimension]
	}
	v.addPanels(v.Request.By, func(own, _ Groups) []chart.Point {
		if len(own[0].Latency) == 0 {
			return nil
		}
		points := getPoints(own[0].Latency)
		points[len(points)-1].Caveats = own[0].Caveats(results.Mean)
		return points
	})
}

// listCDFPoints samples a histogram at each half percent.
func listCDFPoints(h results.Histogram) (points []chart.Point) {
	const stepCount = 200
	for step := range stepCount + 1 {
		q := float64(step) / stepCount
		points = append(points, chart.Point{X: h.Quantile(q), Estimate: results.NewPointEstimate(q)})
	}
	return points
}

// listTailPoints samples a histogram down to where fewer than ten operations are slower.
func listTailPoints(h results.Histogram) (points []chart.Point) {
	const stepsPerDecade = 12
	for step := 0.0; ; step++ {
		slower := math.Pow(10, -step/stepsPerDecade)
		if step > 0 && h.HasTooFewSamples(1-slower) {
			return points
		}
		points = append(points,
			chart.Point{X: h.Quantile(max(1-slower, 0.001)), Estimate: results.NewPointEstimate(slower)})
	}
}

// selectRepeatCDF has a line for each protocol and point.
func (v *View) selectRepeatCDF() {
	const maxLines, maxPoints = 13, 200
	y := v.Request.Y
	v.Name, v.Title = "cdf-"+string(y), "Distribution of the "+v.Study.ColumnName(y)
	v.Chart.X = chart.Axis{Title: v.formatYTitle(), Log: v.Request.Log}
	v.Chart.Y = chart.Axis{Title: "Share of trials", Max: new(1.03)}
	v.OmittedCount = max(len(v.Groups)-maxLines, 0)
	v.Groups = v.Groups[:len(v.Groups)-v.OmittedCount]
	var panel chart.Panel
	for i, g := range v.Groups {
		// A repeat with no value, such as an election that never ended, keeps the line below 1.
		samples := slices.Sorted(slices.Values(g.Samples(y)))
		var points []chart.Point
		for rank := 0; rank < len(samples); rank += max(min(len(samples)/maxPoints, len(samples)-1-rank), 1) {
			point := chart.Point{X: samples[rank],
				Estimate: results.NewPointEstimate(float64(rank+1) / float64(len(g.Runs)))}
			if y.Unit() == "%" {
				point.X *= 100
			}
			points = append(points, point)
		}
		series := v.newProtocolSeries(g.Label, points)
		if len(v.Groups.ByPoint()) > 1 {
			series = v.newIndexedSeries(i, v.DescribeGroup(g), points)
		}
		panel.Series = append(panel.Series, series)
	}
	v.Chart.Panels = []chart.Panel{panel}
}

// DescribeGroup names a group by whatever tells it from the view's others: protocol and point.
func (v *View) DescribeGroup(g *results.Group) string {
	if len(v.Groups.ByPoint()) == 1 {
		return v.ProtocolName(g.Label)
	}
	point := v.getLabel(v.Study.DescribePoint(g.Point))
	if len(v.Groups.ByProtocol()) == 1 {
		return point
	}
	return joinNames(v.ProtocolName(g.Label), point)
}
