// Package render paints charts and space-time diagrams as SVG, PDF and PNG. It computes no
// statistics and selects no data.
package render

import (
	"bytes"
	"errors"
	"fmt"
	"image/color"
	"image/png"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/table"
)

// The default sizes: one column of a two-column paper, or both.
const (
	columnWidth = 3.33 * vg.Inch
	pageWidth   = 7 * vg.Inch
	plotHeight  = 2.1 * vg.Inch
	pngDPI      = 200

	titleFontSize  = 8
	legendFontSize = 7.5
	tickFontSize   = 7
	noteFontSize   = 6.5
)

var (
	textColor = color.Gray{Y: 0x20}
	gridColor = color.Gray{Y: 0xe2}
	// labelBackground keeps a label legible over lines.
	labelBackground = color.NRGBA{0xff, 0xff, 0xff, 0xdd}
	mutedColor      = color.Gray{Y: 0x78}
)

func newTextStyle(size vg.Length, c color.Color, x text.XAlignment, y text.YAlignment) text.Style {
	typeface := font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
	return text.Style{Color: c, Font: typeface, XAlign: x, YAlign: y, Handler: plot.DefaultTextHandler}
}

// Picture is a drawing that can be rendered in each format.
type Picture struct {
	width, height vg.Length
	draw          func(draw.Canvas)
}

// IsWide reports whether the picture is wider than one column of a paper.
func (p Picture) IsWide() bool { return p.width > 1.5*columnWidth }

func (p Picture) paint(c vg.CanvasSizer) {
	canvas := draw.New(c)
	fillBox(canvas, canvas.Min, canvas.Max, color.White, false)
	p.draw(draw.Crop(canvas, 2, -2, 2, -2))
}

// Rendering is what a caller may need of a rendered picture.
type Rendering struct {
	SVG []byte
	// MissingGlyphs lists the characters that the font lacks, with repeats.
	MissingGlyphs []rune
}

// Render adds name.svg, name.pdf and name.png to files.
func (p Picture) Render(files *results.Files, name string) (Rendering, error) {
	var svgData, pdfData, pngData bytes.Buffer
	svgCanvas, pdfCanvas := vgsvg.New(p.width, p.height), newPDFCanvas(p.width, p.height)
	pngCanvas := vgimg.NewWith(vgimg.UseWH(p.width, p.height), vgimg.UseDPI(pngDPI))
	p.paint(svgCanvas)
	p.paint(pdfCanvas)
	p.paint(pngCanvas)
	_, svgErr := svgCanvas.WriteTo(&svgData)
	pngErr := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&pngData, pngCanvas.Image())
	if err := errors.Join(svgErr, pngErr, pdfCanvas.document.Output(&pdfData)); err != nil {
		return Rendering{}, fmt.Errorf("render %s: %w", name, err)
	}
	// Arial and Helvetica have the same metrics, and every system has one of the three.
	const family = "font-family:Liberation Sans"
	svg := bytes.ReplaceAll(svgData.Bytes(), []byte(family), []byte(family+",Arial,Helvetica,sans-serif"))
	files.Add(name+".svg", svg)
	files.Add(name+".pdf", pdfData.Bytes())
	files.Add(name+".png", pngData.Bytes())
	return Rendering{svg, pdfCanvas.missingGlyphs}, nil
}

// truncate makes users' text fit a figure: one line of at most maxRunes printable characters.
func truncate(s string, maxRunes int) string {
	runes := []rune(table.Printable(s))
	if len(runes) > maxRunes {
		return string(runes[:maxRunes-1]) + "…"
	}
	return string(runes)
}

// fitText returns style with a font that is smaller, by up to a third, if s is wider than width,
// and s truncated if it is still too wide.
func fitText(style text.Style, s string, width vg.Length) (text.Style, string) {
	s = truncate(s, 200)
	if natural := style.Width(s); natural > width {
		style.Font.Size *= max(width/natural, 0.67) * 0.999
	}
	for runeCount := len([]rune(s)); style.Width(s) > width && runeCount > 2; runeCount-- {
		s = truncate(s, runeCount-1)
	}
	return style, s
}

func fillBox(c draw.Canvas, from, to vg.Point, fill color.Color, outline bool) {
	corners := []vg.Point{from, {X: to.X, Y: from.Y}, to, {X: from.X, Y: to.Y}, from}
	c.FillPolygon(fill, corners)
	if outline {
		c.StrokeLines(draw.LineStyle{Color: textColor, Width: 0.4}, corners)
	}
}
