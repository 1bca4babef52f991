package render

import (
	"cmp"
	"math"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// The dimensions of a frame's parts, in points.
const (
	lineHeight  = 10
	swatchWidth = 17
	legendGap   = 7
	tickLength  = 3
	panelGap    = 15
	tickTilt    = math.Pi / 7
)

// frame lays out a legend above a grid of panels, where it can cover no data.
type frame struct {
	x, y         scale
	legend       []legendEntry
	panels       []panel
	panelsPerRow int
	// source says whether the values are simulated.
	source       string
	hasGridLines bool
}

type legendEntry struct {
	name       string
	drawSwatch func(c draw.Canvas, centre vg.Point)
}

type panel struct {
	title string
	paint func(area)
}

// area is the inside of one panel's axes.
type area struct {
	draw.Canvas
	x, y scale
}

// locate returns the position of a value, which may lie outside the area.
func (a area) locate(x, y float64) vg.Point {
	return vg.Point{X: a.X(a.x.normalize(x)), Y: a.Y(a.y.normalize(y))}
}

// locateClamped returns the position within the area that is nearest to a value.
func (a area) locateClamped(x, y float64) vg.Point { return a.locate(a.x.clamp(x), a.y.clamp(y)) }

func (f frame) countRows() int { return (len(f.panels) + f.panelsPerRow - 1) / f.panelsPerRow }

// layOut returns the frame as a picture. A zero height is plotsHeight plus that of the legend.
func (f frame) layOut(width, height, plotsHeight vg.Length) Picture {
	style := newTextStyle(legendFontSize, textColor, text.XLeft, text.YCenter)
	offsets, next := make([]vg.Point, len(f.legend)), vg.Point{}
	for i, entry := range f.legend {
		entryWidth := swatchWidth + style.Width(truncate(entry.name, 60))
		if next.X > 0 && next.X+entryWidth > width-4 {
			next = vg.Point{Y: next.Y + lineHeight}
		}
		offsets[i] = next
		next.X += entryWidth + legendGap
	}
	legendHeight := vg.Length(4)
	if len(f.legend) > 0 {
		legendHeight += next.Y + lineHeight
	}
	return Picture{width, cmp.Or(height, plotsHeight+legendHeight), func(c draw.Canvas) {
		for i, entry := range f.legend {
			left := vg.Point{X: c.Min.X + offsets[i].X, Y: c.Max.Y - offsets[i].Y - lineHeight/2}
			entry.drawSwatch(c, left.Add(vg.Point{X: swatchWidth/2 - 1}))
			style, name := fitText(style, truncate(entry.name, 60), c.Max.X-left.X-swatchWidth)
			c.FillText(style, left.Add(vg.Point{X: swatchWidth}), name)
		}
		c.FillText(newTextStyle(noteFontSize-0.5, mutedColor, text.XLeft, text.YBottom), c.Min, f.source)
		f.drawPanels(draw.Crop(c, 0, -6, 0, -legendHeight))
	}}
}

func measureWidestLabel(s scale, style text.Style) (widest vg.Length) {
	for _, tick := range s.ticks {
		widest = max(widest, style.Width(tick.Label))
	}
	return widest
}

func (f frame) drawPanels(c draw.Canvas) {
	const labelWidth, labelHeight = 20, 17 // the space that one tick label needs
	rowCount, columnCount := vg.Length(f.countRows()), vg.Length(f.panelsPerRow)
	xTicks := newTextStyle(tickFontSize, textColor, text.XCenter, text.YTop)
	yTicks := newTextStyle(tickFontSize, textColor, text.XRight, text.YCenter)
	isCategorical := len(f.x.ticks) > 0

	f.y = f.y.withTicks(min(max(float64((c.Size().Y-25)/rowCount/labelHeight), 2.5), 6.5))
	left := measureWidestLabel(f.y, yTicks) + tickLength + 2
	if f.y.title != "" {
		left += lineHeight + 2
	}
	panelWidth := max((c.Size().X-left+panelGap)/columnCount-panelGap, 1)
	f.x = f.x.withTicks(min(max(float64(panelWidth/labelWidth), 2.5), 7.5))
	bottom := vg.Length(2*lineHeight + tickLength)
	widest := measureWidestLabel(f.x, xTicks)
	if isCategorical && vg.Length(len(f.x.ticks))*(widest+2) > panelWidth {
		xTicks.Rotation, xTicks.XAlign = tickTilt, text.XRight
		bottom += widest * vg.Length(math.Sin(tickTilt))
		overhang := max(widest*vg.Length(math.Cos(tickTilt))-left-panelWidth/vg.Length(2*len(f.x.ticks)), 0)
		left, panelWidth = left+overhang, max(panelWidth-overhang/columnCount, 1)
	}
	plots := draw.Crop(c, left, 0, bottom, 0)
	centre := plots.Center()
	style, title := fitText(newTextStyle(titleFontSize, textColor, text.XCenter, text.YBottom), f.x.title,
		plots.Size().X)
	c.FillText(style, vg.Point{X: centre.X, Y: c.Min.Y}, title)
	style, title = fitText(newTextStyle(titleFontSize, textColor, text.XCenter, text.YTop), f.y.title,
		c.Size().Y-lineHeight)
	style.Rotation = math.Pi / 2
	c.FillText(style, vg.Point{X: c.Min.X, Y: min(centre.Y, c.Max.Y-style.Width(title)/2)}, title)

	const rowGap = 6
	rowHeight := (plots.Size().Y + rowGap) / rowCount
	for i, p := range f.panels {
		a := area{Canvas: c, x: f.x, y: f.y}
		a.Min.X = plots.Min.X + vg.Length(i%f.panelsPerRow)*(panelWidth+panelGap)
		a.Max = vg.Point{X: a.Min.X + panelWidth, Y: plots.Max.Y - vg.Length(i/f.panelsPerRow)*rowHeight}
		a.Min.Y = a.Max.Y - rowHeight + rowGap
		if p.title != "" {
			style, title := fitText(newTextStyle(legendFontSize, textColor, text.XCenter, text.YTop), p.title,
				panelWidth+panelGap/2)
			c.FillText(style, vg.Point{X: a.Center().X, Y: a.Max.Y}, title)
			a.Max.Y -= lineHeight + 1
		}
		f.drawAxes(a, xTicks, yTicks, i+f.panelsPerRow >= len(f.panels), i%f.panelsPerRow == 0)
		p.paint(a)
	}
}

func (f frame) drawAxes(a area, xTicks, yTicks text.Style, hasXLabels, hasYLabels bool) {
	line := draw.LineStyle{Color: textColor, Width: 0.5}
	getLength := func(label string) vg.Length {
		if label == "" {
			return tickLength / 2.0
		}
		return tickLength
	}
	for _, tick := range f.y.ticks {
		y := a.Y(f.y.normalize(tick.Value))
		if f.hasGridLines && tick.Label != "" {
			a.StrokeLine2(draw.LineStyle{Color: gridColor, Width: 0.4}, a.Min.X, y, a.Max.X, y)
		}
		a.StrokeLine2(line, a.Min.X-getLength(tick.Label), y, a.Min.X, y)
		if hasYLabels {
			a.FillText(yTicks, vg.Point{X: a.Min.X - tickLength - 1.5, Y: y}, tick.Label)
		}
	}
	for _, tick := range f.x.ticks {
		x := a.X(f.x.normalize(tick.Value))
		a.StrokeLine2(line, x, a.Min.Y-getLength(tick.Label), x, a.Min.Y)
		if hasXLabels {
			a.FillText(xTicks, vg.Point{X: x, Y: a.Min.Y - tickLength - 1}, tick.Label)
		}
	}
	a.StrokeLines(line, []vg.Point{{X: a.Min.X, Y: a.Max.Y}, a.Min, {X: a.Max.X, Y: a.Min.Y}})
}
