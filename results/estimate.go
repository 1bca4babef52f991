package results

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Estimate is a value with its 95% confidence interval. Value is NaN if nothing was measured.
// Low and High are NaN if there is no interval: for a single repeat, or for a maximum.
type Estimate struct{ Value, Low, High float64 }

// NewPointEstimate returns an estimate with no interval.
func NewPointEstimate(value float64) Estimate { return Estimate{value, math.NaN(), math.NaN()} }

// EstimateMean returns the mean of samples, with Student's interval.
func EstimateMean(samples []float64) Estimate {
	switch len(samples) {
	case 0:
		return NewPointEstimate(math.NaN())
	case 1:
		return NewPointEstimate(samples[0])
	}
	mean, margin := stat.Mean(samples, nil), computeMargin(samples)
	return Estimate{mean, mean - margin, mean + margin}
}

// computeMargin returns the half-width of Student's interval, or NaN for under two samples.
func computeMargin(samples []float64) float64 {
	n := float64(len(samples))
	if n < 2 {
		return math.NaN()
	}
	t, isCached := criticalValues.Load(len(samples))
	if !isCached {
		t = distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975)
		criticalValues.Store(len(samples), t)
	}
	return t.(float64) * stat.StdErr(stat.StdDev(samples, nil), n)
}

// criticalValues caches Student's 97.5% point by sample count. Each takes a numerical inversion.
var criticalValues sync.Map

// HasInterval reports whether Low and High are known.
func (e Estimate) HasInterval() bool { return !math.IsNaN(e.Low) && !math.IsNaN(e.High) }

// Contains reports whether there is an interval and x is in it.
func (e Estimate) Contains(x float64) bool { return e.Low <= x && x <= e.High }

// Scale multiplies the value and its interval by a positive factor.
func (e Estimate) Scale(factor float64) Estimate {
	return Estimate{e.Value * factor, e.Low * factor, e.High * factor}
}

// clamp removes impossible values from the interval, which does not reduce its coverage.
func (e Estimate) clamp(low, high float64) Estimate {
	return Estimate{e.Value, max(e.Low, min(low, e.Value)), min(e.High, max(high, e.Value))}
}
