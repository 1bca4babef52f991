package distribution

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func mustBuild(t *testing.T, values map[Quantile]time.Duration) Duration {
	t.Helper()
	d, err := FromQuantiles(values)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func drawSamples(d Duration, count int) []time.Duration {
	sampler, r := d.Sampler(), rand.New(rand.NewPCG(1, 2))
	samples := make([]time.Duration, count)
	for i := range samples {
		samples[i] = sampler.Sample(r)
	}
	return samples
}

func TestSamplesMatchQuantilesAndMean(t *testing.T) {
	for _, values := range []map[Quantile]time.Duration{
		{P50: 200_000, P99: 2_000_000},
		{Min: 0, P50: 50_000, Max: 1_000_000},
		{Min: 1000, Max: 100_000},
		{P90: 7},
		{Min: 90e3, P10: 120e3, P50: 150e3, P90: 200e3, P99: 400e3, P999: 1e6, Max: 1.2e6},
	} {
		d := mustBuild(t, values)
		samples := drawSamples(d, 200_000)
		observed := FromSamples(samples)
		for q := P10; q <= P999; q++ {
			expected, actual := d.At(q), observed.At(q)
			if value, ok := values[q]; ok && value != expected {
				t.Errorf("%v: At(%v) = %v, expected %v", d, q, expected, value)
			}
			if math.Abs(float64(actual-expected)) > 0.05*float64(expected) {
				t.Errorf("%v: sampled %v = %v, expected %v", d, q, actual, expected)
			}
		}
		if observed.At(Min) < d.At(Min) || observed.Max() > d.Max() {
			t.Errorf("%v: samples span %v to %v", d, observed.At(Min), observed.Max())
		}
		var mean float64
		for _, sample := range samples {
			mean += float64(sample) / float64(len(samples))
		}
		if math.Abs(mean/d.Mean()-1) > 0.01 {
			t.Errorf("%v: Mean() = %g, but the samples' mean is %g", d, d.Mean(), mean)
		}
	}
}

func TestInterpolationIsLogarithmic(t *testing.T) {
	for _, values := range []map[Quantile]time.Duration{{Min: 100, Max: 10_000}, {P10: 100, P90: 10_000}} {
		if median := mustBuild(t, values).Median(); median != 1000 {
			t.Errorf("median of %v = %d, expected the geometric mean 1000", values, median)
		}
	}
}

func TestConstantConsumesNoRandomNumber(t *testing.T) {
	sampler := Constant(100).Sampler()
	if value := sampler.Sample(nil); value != 100 {
		t.Errorf("Sample = %d, expected 100", value)
	}
}

func TestInvalidQuantiles(t *testing.T) {
	for expected, values := range map[string]map[Quantile]int{
		"at least one of min, p10":         {},
		"p50 (-1) must not be negative":    {P50: -1},
		"p99 (3) must be at least p10 (5)": {P10: 5, P99: 3},
	} {
		if _, err := FromQuantiles(values); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("FromQuantiles(%v) returned %v, expected %q", values, err, expected)
		}
	}
}

func TestLogAndExpAccuracy(t *testing.T) {
	for x := 1e-9; x < 1e15; x *= 1.37 {
		if actual, expected := Log(x), math.Log(x); math.Abs(actual-expected) > 1e-13 {
			t.Errorf("Log(%g) = %g, expected %g", x, actual, expected)
		}
		if actual := Exp(math.Log(x)); math.Abs(actual/x-1) > 1e-13 {
			t.Errorf("Exp(ln %g) = %g", x, actual)
		}
	}
}
