package render

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"strings"
	"time"

	"codeberg.org/go-fonts/liberation/liberationsansregular"
	"codeberg.org/go-pdf/fpdf"
	"golang.org/x/image/font/sfnt"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
)

// pdfCanvas is a vg.Canvas that embeds a Unicode subset of the font. The library's own PDF
// canvas can encode only Windows-1252. It draws straight lines and text, as this package does.
type pdfCanvas struct {
	document      *fpdf.Fpdf
	width, height vg.Length
	missingGlyphs []rune
}

const pdfFontFamily = "LiberationSans"

func newPDFCanvas(width, height vg.Length) *pdfCanvas {
	size := fpdf.SizeType{Wd: width.Points(), Ht: height.Points()}
	document := fpdf.NewCustom(&fpdf.InitType{UnitStr: "pt", Size: size})
	// Equal charts give equal files.
	document.SetCatalogSort(true)
	document.SetCreationDate(time.Unix(0, 0).UTC())
	document.SetModificationDate(time.Unix(0, 0).UTC())
	document.AddUTF8FontFromBytes(pdfFontFamily, "", liberationsansregular.TTF)
	document.AddPage()
	return &pdfCanvas{document: document, width: width, height: height}
}

// flip converts to fpdf's coordinates, whose origin is at the top.
func (c *pdfCanvas) flip(p vg.Point) (x, y float64) { return p.X.Points(), (c.height - p.Y).Points() }

func (c *pdfCanvas) Size() (width, height vg.Length) { return c.width, c.height }
func (c *pdfCanvas) SetLineWidth(width vg.Length)    { c.document.SetLineWidth(width.Points()) }
func (c *pdfCanvas) Push()                           { c.document.TransformBegin() }
func (c *pdfCanvas) Pop()                            { c.document.TransformEnd() }
func (c *pdfCanvas) Stroke(path vg.Path)             { c.drawPath(path, "D") }
func (c *pdfCanvas) Fill(path vg.Path)               { c.drawPath(path, "F") }

func (c *pdfCanvas) Scale(x, y float64) { c.document.Transform(fpdf.TransformMatrix{A: x, D: y}) }

func (c *pdfCanvas) Translate(p vg.Point) {
	c.document.Transform(fpdf.TransformMatrix{A: 1, D: 1, E: p.X.Points(), F: p.Y.Points()})
}

func (c *pdfCanvas) Rotate(radians float64) {
	sin, cos := math.Sincos(radians)
	c.document.Transform(fpdf.TransformMatrix{A: cos, B: sin, C: -sin, D: cos})
}

func (c *pdfCanvas) SetLineDash(pattern []vg.Length, offset vg.Length) {
	lengths := make([]float64, len(pattern))
	for i, length := range pattern {
		lengths[i] = length.Points()
	}
	c.document.SetDashPattern(lengths, offset.Points())
}

func (c *pdfCanvas) SetColor(value color.Color) {
	rgba := color.NRGBAModel.Convert(value).(color.NRGBA)
	r, g, b := int(rgba.R), int(rgba.G), int(rgba.B)
	c.document.SetFillColor(r, g, b)
	c.document.SetDrawColor(r, g, b)
	c.document.SetTextColor(r, g, b)
	c.document.SetAlpha(float64(rgba.A)/math.MaxUint8, "Normal")
}

func (c *pdfCanvas) drawPath(path vg.Path, operator string) {
	for _, component := range path {
		switch component.Type {
		case vg.MoveComp:
			c.document.MoveTo(c.flip(component.Pos))
		case vg.LineComp:
			c.document.LineTo(c.flip(component.Pos))
		case vg.CloseComp:
			c.document.ClosePath()
		default:
			c.document.SetErrorf("path component of type %d is not a straight line", component.Type)
		}
	}
	c.document.DrawPath(operator)
}

func (c *pdfCanvas) FillString(face font.Face, at vg.Point, text string) {
	var buffer sfnt.Buffer
	text = strings.Map(func(r rune) rune {
		if glyph, err := face.Face.GlyphIndex(&buffer, r); err != nil || glyph == 0 {
			c.missingGlyphs = append(c.missingGlyphs, r)
			return '□'
		}
		return r
	}, text)
	c.document.SetFont(pdfFontFamily, "", face.Font.Size.Points())
	// Pop restores the font of the page, but not fpdf's record of it.
	c.document.SetFontSize(face.Font.Size.Points())
	x, y := c.flip(at)
	c.document.Text(x, y, text)
}

func (c *pdfCanvas) DrawImage(bounds vg.Rectangle, _ image.Image) {
	c.document.SetError(fmt.Errorf("raster image at %v is not supported", bounds))
}
