package render

import (
	"bytes"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
)

func newChart(seriesName string) *chart.Chart {
	points := []chart.Point{{X: 1, Estimate: results.NewPointEstimate(2)},
		{X: 2, Estimate: results.NewPointEstimate(3)}}
	return &chart.Chart{Panels: []chart.Panel{{Series: []chart.Series{{Name: seriesName, Style: chart.GetStyle(0),
		Points: points}}}}}
}

func TestPDFKeepsLetters(t *testing.T) {
	const label = "Łódź ≥5 α"
	var files results.Files
	rendering, err := DrawChart(newChart(label+" 東")).Render(&files, "f")
	if err != nil || !slices.Equal(rendering.MissingGlyphs, []rune{'東'}) {
		t.Errorf("missing glyphs are %q, expected only 東; error: %v", rendering.MissingGlyphs, err)
	}
	if _, err := exec.LookPath("pdftotext"); err != nil {
		t.Skip("pdftotext is not installed")
	}
	command := exec.CommandContext(t.Context(), "pdftotext", "-", "-")
	command.Stdin = bytes.NewReader(files.Get("f.pdf"))
	if text, err := command.Output(); err != nil || !strings.Contains(string(text), label) {
		t.Errorf("the PDF's text is %q, expected %q in it; error: %v", text, label, err)
	}
}

func TestRenderingIsDeterministic(t *testing.T) {
	var first, second results.Files
	for _, files := range []*results.Files{&first, &second} {
		if _, err := DrawChart(newChart("Raft")).Render(files, "f"); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range first.Names() {
		if !bytes.Equal(first.Get(name), second.Get(name)) {
			t.Errorf("%s differs between two renderings", name)
		}
	}
}

func TestRatioAxisFitsValues(t *testing.T) {
	c := newChart("CURP")
	c.IsRatio, c.Panels[0].Series[0].Points[0].Value, c.Panels[0].Series[0].Points[1].Value = true, 0.95, 0.98
	if _, y := fitScales(c); y.low < 0.9 || y.low > 0.95 || y.high < 1 || y.high > 1.05 {
		t.Errorf("ratios of 0.95 and 0.98 have the axis %g to %g", y.low, y.high)
	}
}

func TestScaleCoversValuesWithBoundedTicks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64Range(1e-6, 1e12), 1, 4).Draw(t, "values")
		axis := chart.Axis{Log: rapid.Bool().Draw(t, "log")}
		s := fitScale(axis, append(values, math.NaN(), math.Inf(1)), rapid.Bool().Draw(t, "fromZero"), 0).withTicks(6.5)
		labelCount := 0
		for _, tick := range s.ticks {
			if tick.Label != "" {
				labelCount++
			}
		}
		if !s.contains(slices.Min(values)) || !s.contains(slices.Max(values)) || labelCount < 1 || labelCount > 9 {
			t.Fatalf("scale %g to %g has %d labels", s.low, s.high, labelCount)
		}
	})
}

func TestEveryMarkerHasAShape(t *testing.T) {
	for _, marker := range results.Markers() {
		if _, ok := shapes[marker]; !ok {
			t.Errorf("marker %s has no shape", marker)
		}
	}
}
