package render

import (
	"image/color"
	"math"
	"slices"
	"time"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
)

var (
	criticalPathLine = draw.LineStyle{Color: toRGBA("#d55e00"), Width: 1.6}
	backgroundLine   = draw.LineStyle{Color: color.Gray{Y: 0xc4}, Width: 0.4}
)

// DrawSpaceTime lays out a diagram: a line for each host, with time running to the right in
// multiples of unit. A critical path is bold. Without one, each message type has its own style.
func DrawSpaceTime(d results.Diagram, unit time.Duration, timeTitle string) Picture {
	toX := func(t time.Duration) float64 { return float64(t-d.Start) / float64(unit) }
	toY := func(lane int) float64 { return float64(len(d.Lanes) - 1 - lane) }
	lanes := slices.Clone(d.Lanes)
	slices.Reverse(lanes)
	f := frame{source: d.Source, panelsPerRow: 1}
	f.x = fitScale(chart.Axis{Title: timeTitle}, []float64{toX(d.End)}, true, 0)
	f.y = fitScale(chart.Axis{Categories: lanes}, nil, false, 0)
	var bands []chart.Band
	for _, mark := range d.Annotations {
		bands = append(bands, chart.Band{Label: mark.Text, Start: toX(mark.Start), End: toX(mark.End)})
	}
	if len(bands) > 0 {
		f.y.high += 0.4
	}
	hasCriticalPath := slices.ContainsFunc(d.Arrows, func(a results.Arrow) bool { return a.Critical })
	linesByType := map[string]draw.LineStyle{}
	for _, arrow := range d.Arrows {
		if _, ok := linesByType[arrow.Text]; !ok && !hasCriticalPath {
			line := newLineStyle(chart.GetStyle(len(linesByType)))
			line.Width = 0.7
			linesByType[arrow.Text] = line
			f.legend = append(f.legend, legendEntry{arrow.Text, func(c draw.Canvas, centre vg.Point) {
				c.StrokeLine2(line, centre.X-7, centre.Y, centre.X+7, centre.Y)
			}})
		}
	}
	f.panels = []panel{{paint: func(a area) {
		for lane := range d.Lanes {
			y := a.locate(0, toY(lane)).Y
			a.StrokeLine2(draw.LineStyle{Color: mutedColor, Width: 0.6}, a.Min.X, y, a.Max.X, y)
		}
		a.drawBands(bands)
		defer a.labelBands(bands)
		for _, critical := range []bool{false, true} {
			for _, arrow := range d.Arrows {
				if arrow.Critical != critical {
					continue
				}
				line := linesByType[arrow.Text]
				if critical {
					line = criticalPathLine
				} else if hasCriticalPath {
					line = backgroundLine
				}
				from := a.locateClamped(toX(arrow.Sent), toY(arrow.From))
				drawArrow(a.Canvas, line, from, a.locateClamped(toX(arrow.Arrived), toY(arrow.To)), arrow)
			}
		}
	}}}
	return f.layOut(pageWidth, 0, 44+26*vg.Length(len(d.Lanes)))
}

func drawArrow(c draw.Canvas, line draw.LineStyle, from, to vg.Point, arrow results.Arrow) {
	middle := from.Add(to).Scale(0.5)
	if arrow.Lost {
		c.StrokeLines(line, []vg.Point{from, middle})
		drawMarker(c, chart.Style{Color: "#000000", Marker: "cross"}, middle)
		return
	}
	c.StrokeLines(line, []vg.Point{from, to})
	if arrow.From != arrow.To {
		angle, head := math.Atan2(float64(to.Y-from.Y), float64(to.X-from.X)), []vg.Point{to}
		for _, side := range []float64{-0.35, 0.35} {
			sin, cos := math.Sincos(angle + side)
			head = append(head, to.Sub(vg.Point{X: vg.Length(cos), Y: vg.Length(sin)}.Scale(2+2.5*line.Width)))
		}
		c.FillPolygon(line.Color, head)
	}
	if label := truncate(arrow.Text, 60); arrow.Critical && label != "" {
		style := newTextStyle(tickFontSize, textColor, text.XCenter, text.YCenter)
		corner := vg.Point{X: style.Width(label)/2 + 1, Y: 4}
		if arrow.From == arrow.To {
			middle.Y += 7
		}
		middle.X = min(max(middle.X, c.Min.X+corner.X+1), c.Max.X-corner.X)
		fillBox(c, middle.Sub(corner), middle.Add(corner), labelBackground, false)
		c.FillText(style, middle, label)
	}
}
