package render

import (
	"cmp"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
)

const (
	// barTint is the strength of a bar's colour, on which its marker stays visible.
	barTint = 0.4
	// minPanelWidth decides how many panels share a row.
	minPanelWidth = 1.25 * vg.Inch
	// categoryHeight is the height of a row of Stacks or Dots.
	categoryHeight = 12
)

// DrawChart lays out a chart.
func DrawChart(c *chart.Chart) Picture {
	width := columnWidth
	if len(c.Panels) > 1 {
		width = pageWidth
	}
	width = cmp.Or(vg.Length(c.Width), width)
	f := frame{source: c.Source, legend: buildLegend(c), hasGridLines: c.Kind != chart.Stacks && c.Kind != chart.Heat}
	f.panelsPerRow = cmp.Or(c.PanelsPerRow, min(len(c.Panels), max(int(width/minPanelWidth), 1)))
	f.x, f.y = fitScales(c)
	for _, p := range c.Panels {
		f.panels = append(f.panels, panel{p.Title, func(a area) { a.drawPanel(c, p) }})
	}
	rowCount := vg.Length(f.countRows())
	height := plotHeight * (0.3 + 0.7*rowCount)
	if c.IsHorizontal() {
		height = 32 + rowCount*(lineHeight+categoryHeight*vg.Length(len(c.Y.Categories)))
	}
	return f.layOut(width, vg.Length(c.Height), height)
}

func fitScales(c *chart.Chart) (x, y scale) {
	var positions, values []float64
	stackTotals := map[float64]float64{}
	for _, p := range c.ListPoints() {
		positions = append(positions, p.X)
		if c.Kind == chart.Stacks {
			stackTotals[p.Y] += p.Value
			values = append(values, stackTotals[p.Y])
			continue
		}
		// A very wide interval runs off the chart, and does not flatten it.
		values = append(values, p.Value, min(p.High, 1.5*p.Value), max(p.Low, p.Value/1.5))
	}
	if c.IsRatio {
		values = append(values, 1)
	}
	if c.IsHorizontal() {
		return fitScale(c.X, values, !c.IsRatio, 0), fitScale(c.Y, nil, false, 0)
	}
	headroom := 0.0
	if slices.ContainsFunc(c.Panels, func(p chart.Panel) bool { return len(p.Bands) > 0 }) {
		headroom = 0.13 // for the labels of the bands
	}
	// A sweep far from zero, such as of 3 to 9 replicas, gets no empty stretch before it.
	isNearZero := len(positions) == 0 || slices.Min(positions) < 0.3*slices.Max(positions)
	return fitScale(c.X, positions, isNearZero, 0), fitScale(c.Y, values, !c.IsRatio, headroom)
}

// isOneBarPerCategory reports whether each category is itself a series, and so needs no legend.
func isOneBarPerCategory(c *chart.Chart) bool {
	return c.Kind == chart.Bars && !slices.ContainsFunc(c.ListSeries(), func(s chart.Series) bool {
		return len(s.Points) != 1 || c.X.Categories[int(s.Points[0].X)] != s.Name
	})
}

func buildLegend(c *chart.Chart) (entries []legendEntry) {
	for _, s := range c.ListSeries() {
		isListed := slices.ContainsFunc(entries, func(e legendEntry) bool { return e.name == s.Name })
		hasValue := slices.ContainsFunc(s.Points, func(p chart.Point) bool { return !math.IsNaN(p.Value) })
		if isListed || !hasValue || isOneBarPerCategory(c) {
			continue
		}
		entries = append(entries, legendEntry{s.Name, func(canvas draw.Canvas, centre vg.Point) {
			corner := vg.Point{X: 6, Y: 4}
			switch c.Kind {
			case chart.Lines:
				canvas.StrokeLine2(newLineStyle(s.Style), centre.X-7, centre.Y, centre.X+7, centre.Y)
			case chart.Bars:
				fillBox(canvas, centre.Sub(corner), centre.Add(corner), tint(s.Style.Color, barTint), true)
			case chart.Stacks:
				fillBox(canvas, centre.Sub(corner), centre.Add(corner), toRGBA(s.Style.Color), true)
			}
			drawMarker(canvas, s.Style, centre)
		}})
	}
	for _, caveat := range c.ListCaveats() {
		entries = append(entries, legendEntry{caveat.Name, func(canvas draw.Canvas, centre vg.Point) {
			drawCaveats(canvas, []results.Caveat{caveat}, centre)
		}})
	}
	return entries
}

func (a area) drawPanel(c *chart.Chart, p chart.Panel) {
	a.drawBands(p.Bands)
	defer a.labelBands(p.Bands)
	reference := draw.LineStyle{Color: mutedColor, Width: 0.6}
	if c.IsRatio && c.Kind == chart.Dots && a.x.contains(1) {
		a.StrokeLines(reference, []vg.Point{a.locate(1, a.y.low), a.locate(1, a.y.high)})
	} else if c.IsRatio && c.Kind != chart.Heat && !c.IsHorizontal() && a.y.contains(1) {
		a.StrokeLines(reference, []vg.Point{a.locate(a.x.low, 1), a.locate(a.x.high, 1)})
	}
	switch c.Kind {
	case chart.Lines:
		a.drawLines(p.Series)
	case chart.Bars:
		a.drawBars(c, p.Series)
	case chart.Stacks:
		a.drawStacks(p.Series)
	case chart.Heat:
		a.drawHeat(c, p.Series)
	case chart.Dots:
		a.drawDots(p.Series)
	}
}

// drawPoint draws the interval, marker and caveats of a point at x, if it is within the axes.
func (a area) drawPoint(style chart.Style, x float64, p chart.Point) {
	if !a.x.contains(x) || !a.y.contains(p.Value) {
		return
	}
	if p.High > p.Low {
		line := draw.LineStyle{Color: toRGBA(style.Color), Width: 0.5}
		a.StrokeLines(line, []vg.Point{a.locateClamped(x, p.Low), a.locateClamped(x, p.High)})
		for _, bound := range []float64{p.Low, p.High} {
			if end := a.locate(x, bound); a.y.contains(bound) {
				a.StrokeLine2(line, end.X-1.5, end.Y, end.X+1.5, end.Y)
			}
		}
	}
	drawMarker(a.Canvas, style, a.locate(x, p.Value))
	drawCaveats(a.Canvas, p.Caveats, a.locate(x, p.Value))
}

// drawLines joins each series' points. A long series has markers at only some points, and at
// other ones than the other series.
func (a area) drawLines(series []chart.Series) {
	const maxMarkers, sparseMarkers = 16, 5
	clip := a.Canvas // slightly larger, so that a line along an edge is kept
	clip.Min, clip.Max = a.Min.Sub(vg.Point{X: 0.1, Y: 0.1}), a.Max.Add(vg.Point{X: 0.1, Y: 0.1})
	for seriesIndex, s := range series {
		segments := [][]vg.Point{nil}
		for _, p := range s.Points {
			if last := len(segments) - 1; !math.IsNaN(p.Value) && !math.IsInf(p.Value, 0) {
				segments[last] = append(segments[last], a.locate(p.X, p.Value))
			} else {
				segments = append(segments, nil)
			}
		}
		a.StrokeLines(newLineStyle(s.Style), clip.ClipLinesXY(segments...)...)
		stride := 1
		if len(s.Points) > maxMarkers {
			stride = len(s.Points) / sparseMarkers
		}
		for i, p := range s.Points {
			if i%stride == (2*seriesIndex+1)*stride/(2*len(series)) || len(p.Caveats) > 0 {
				a.drawPoint(s.Style, p.X, p)
			}
		}
	}
}

// drawBars stands the series side by side at each category. Bars of ratios start at 1.
func (a area) drawBars(c *chart.Chart, series []chart.Series) {
	base, width, isGrouped := a.y.low, 0.7, !isOneBarPerCategory(c)
	if c.IsRatio {
		base = 1
	}
	if isGrouped {
		width = 0.84 / float64(len(series))
	}
	for i, s := range series {
		for _, p := range s.Points {
			if math.IsNaN(p.Value) {
				continue
			}
			x := p.X
			if isGrouped {
				x += (float64(i) - float64(len(series)-1)/2) * width
			}
			from, to := a.locateClamped(x-width/2, base), a.locateClamped(x+width/2, p.Value)
			fillBox(a.Canvas, from, to, tint(s.Style.Color, barTint), true)
			a.drawPoint(s.Style, x, p)
			if p.Value > a.y.high { // the bar is cut off, and must not be read as ending there
				style := newTextStyle(noteFontSize, textColor, text.XRight, text.YCenter)
				style.Rotation = math.Pi / 2
				a.FillText(style, vg.Point{X: (from.X + to.X) / 2, Y: to.Y - 1}, results.FormatNumber(p.Value)+" →")
			}
		}
	}
}

func (a area) drawStacks(series []chart.Series) {
	const halfHeight = 0.36
	totals := map[float64]float64{}
	for _, s := range series {
		for _, p := range s.Points {
			if p.Value > 0 {
				from := a.locateClamped(totals[p.Y], p.Y-halfHeight)
				totals[p.Y] += p.Value
				fillBox(a.Canvas, from, a.locateClamped(totals[p.Y], p.Y+halfHeight), toRGBA(s.Style.Color), true)
			}
		}
	}
}

func (a area) drawDots(series []chart.Series) {
	for _, s := range series {
		for _, p := range s.Points {
			if !a.x.contains(p.Value) {
				continue
			}
			if p.High > p.Low {
				line := draw.LineStyle{Color: toRGBA(s.Style.Color), Width: 0.5}
				a.StrokeLines(line, []vg.Point{a.locateClamped(p.Low, p.Y), a.locateClamped(p.High, p.Y)})
			}
			drawMarker(a.Canvas, s.Style, a.locate(p.Value, p.Y))
			drawCaveats(a.Canvas, p.Caveats, a.locate(p.Value, p.Y))
		}
	}
}

// drawHeat prints each cell's value on a colour: for ratios, blue below 1 and orange above.
func (a area) drawHeat(c *chart.Chart, series []chart.Series) {
	const blue, orange, maxTint = "#0072b2", "#d55e00", 0.65
	highest := math.SmallestNonzeroFloat64
	for _, p := range c.ListPoints() {
		highest = max(highest, p.Value)
	}
	for _, s := range series {
		for _, p := range s.Points {
			if math.IsNaN(p.Value) {
				continue
			}
			fill := tint(blue, maxTint*p.Value/highest)
			if c.IsRatio && p.Value < 1 {
				fill = tint(blue, maxTint*min(-math.Log2(p.Value), 1))
			} else if c.IsRatio {
				fill = tint(orange, maxTint*min(math.Log2(p.Value), 1))
			}
			from, to := a.locate(p.X-0.5, p.Y-0.5), a.locate(p.X+0.5, p.Y+0.5)
			fillBox(a.Canvas, from, to, fill, true)
			label := results.FormatNumber(p.Value)
			for _, caveat := range p.Caveats {
				label += caveat.Symbol
			}
			style, label := fitText(newTextStyle(tickFontSize, textColor, text.XCenter, text.YCenter), label,
				to.X-from.X-1)
			a.FillText(style, a.locate(p.X, p.Y), label)
		}
	}
}

func (a area) drawBands(bands []chart.Band) {
	for _, band := range bands {
		from, to := a.locateClamped(band.Start, a.y.low), a.locateClamped(band.End, a.y.high)
		fillBox(a.Canvas, from, to, color.NRGBA{A: 0x14}, false)
	}
}

// labelBands marks the start of each band and, unless there are too many, names it there.
func (a area) labelBands(bands []chart.Band) {
	const maxLabels = 8
	for i, band := range bands {
		if !a.x.contains(band.Start) {
			continue
		}
		top := a.locate(band.Start, a.y.high)
		a.StrokeLine2(draw.LineStyle{Color: textColor, Width: 0.5, Dashes: []vg.Length{2, 2}}, top.X, a.Min.Y,
			top.X, top.Y)
		label, offset := truncate(band.Label, 28), vg.Point{X: 2, Y: -vg.Length(i%3) * 7}
		style := newTextStyle(noteFontSize, textColor, text.XLeft, text.YTop)
		if top.X+style.Width(label) > a.Max.X {
			style.XAlign, offset.X = text.XRight, -2
		}
		if len(bands) <= maxLabels {
			extent := style.Rectangle(label).Add(top.Add(offset))
			fillBox(a.Canvas, extent.Min, extent.Max, labelBackground, false)
			a.FillText(style, top.Add(offset), label)
		}
	}
}
