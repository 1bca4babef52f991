package render

import (
	"image/color"
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
)

// shape is a regular polygon or a star. Rotation is a fraction of the angle between two corners.
type shape struct {
	cornerCount int
	isStar      bool
	rotation    float64
	radius      vg.Length
}

// shapes differ in size too, so that coinciding markers nest.
var shapes = map[results.Marker]shape{
	"circle":         {cornerCount: 20, radius: 3.3},
	"square":         {cornerCount: 4, rotation: 0.5, radius: 2.4},
	"triangle":       {cornerCount: 3, radius: 3.2},
	"diamond":        {cornerCount: 4, radius: 3.2},
	"triangle-down":  {cornerCount: 3, rotation: 0.5, radius: 3.2},
	"triangle-left":  {cornerCount: 3, rotation: 0.25, radius: 3.2},
	"triangle-right": {cornerCount: 3, rotation: 0.75, radius: 3.2},
	"pentagon":       {cornerCount: 5, radius: 3},
	"hexagon":        {cornerCount: 6, radius: 2.6},
	"star":           {cornerCount: 5, isStar: true, radius: 3.4},
	"plus":           {cornerCount: 4, isStar: true, radius: 3},
	"cross":          {cornerCount: 4, isStar: true, rotation: 0.5, radius: 3.2},
}

// toRGBA converts a colour that the experiment loader has validated. Any other text is black.
func toRGBA(c results.Color) color.RGBA {
	rgb, _ := strconv.ParseUint(strings.TrimPrefix(string(c), "#"), 16, 24)
	return color.RGBA{uint8(rgb >> 16), uint8(rgb >> 8), uint8(rgb), 0xff}
}

// tint mixes a colour with white.
func tint(c results.Color, strength float64) color.RGBA {
	mix := func(v uint8) uint8 { return uint8(255 - strength*float64(255-v)) }
	rgba := toRGBA(c)
	return color.RGBA{mix(rgba.R), mix(rgba.G), mix(rgba.B), 0xff}
}

func newLineStyle(s chart.Style) draw.LineStyle {
	line := draw.LineStyle{Color: toRGBA(s.Color), Width: 1}
	for _, length := range s.Dashes {
		line.Dashes = append(line.Dashes, vg.Length(length))
	}
	return line
}

func drawMarker(c draw.Canvas, s chart.Style, centre vg.Point) {
	shape, ok := shapes[s.Marker]
	if !ok {
		return
	}
	vertexCount := shape.cornerCount
	if shape.isStar {
		vertexCount *= 2
	}
	var outline []vg.Point
	for i := range vertexCount + 1 {
		radius := shape.radius
		if shape.isStar && i%2 == 1 {
			radius /= 4
		}
		turns := float64(i)/float64(vertexCount) + shape.rotation/float64(shape.cornerCount)
		sin, cos := math.Sincos(2 * math.Pi * turns)
		outline = append(outline, centre.Add(vg.Point{X: radius * vg.Length(sin), Y: radius * vg.Length(cos)}))
	}
	if s.Filled {
		c.FillPolygon(toRGBA(s.Color), outline)
	}
	c.StrokeLines(draw.LineStyle{Color: toRGBA(s.Color), Width: 0.8}, outline)
}

// drawCaveats crosses out the marker of an overloaded point, and prints other symbols beside it.
func drawCaveats(c draw.Canvas, caveats []results.Caveat, centre vg.Point) {
	symbols := ""
	for _, caveat := range caveats {
		if caveat != results.CaveatOverloaded {
			symbols += caveat.Symbol
			continue
		}
		const radius = 3
		line := draw.LineStyle{Color: textColor, Width: 0.6}
		c.StrokeLine2(line, centre.X-radius, centre.Y-radius, centre.X+radius, centre.Y+radius)
		c.StrokeLine2(line, centre.X-radius, centre.Y+radius, centre.X+radius, centre.Y-radius)
	}
	style := newTextStyle(titleFontSize, textColor, text.XLeft, text.YCenter)
	c.FillText(style, centre.Add(vg.Point{X: 3.2, Y: 2}), symbols)
}
