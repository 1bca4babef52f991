package render

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"

	"github.com/quorumlab/quorumlab/results/report/internal/chart"
)

// scale is the range and the ticks of an axis.
type scale struct {
	title     string
	low, high float64
	log       bool
	ticks     []plot.Tick
}

// normalize maps low to 0 and high to 1. On a log scale, zero is far below the range.
func (s scale) normalize(v float64) float64 {
	if s.log {
		return math.Log(max(v, s.low*1e-6)/s.low) / math.Log(s.high/s.low)
	}
	return (v - s.low) / (s.high - s.low)
}

func (s scale) clamp(v float64) float64 { return min(max(v, s.low), s.high) }

func (s scale) contains(v float64) bool {
	const tolerance = 1e-9
	return s.normalize(v) >= -tolerance && s.normalize(v) <= 1+tolerance
}

// fitScale returns a scale that covers values, unless the axis sets a bound. A linear scale
// starts at zero if fromZero. headroom is the fraction of the range left free above the values.
func fitScale(axis chart.Axis, values []float64, fromZero bool, headroom float64) scale {
	s := scale{title: axis.Title, log: axis.Log}
	if len(axis.Categories) > 0 {
		s.low, s.high = -0.5, float64(len(axis.Categories))-0.5
		for i, name := range axis.Categories {
			s.ticks = append(s.ticks, plot.Tick{Value: float64(i), Label: truncate(name, 34)})
		}
		return s
	}
	values = slices.DeleteFunc(slices.Clone(values), func(v float64) bool {
		return math.IsNaN(v) || math.IsInf(v, 0) || axis.Log && v <= 0
	})
	if len(values) == 0 || slices.Max(values) <= 0 {
		values = []float64{1}
	}
	s.low, s.high = slices.Min(values), slices.Max(values)
	switch {
	case axis.Log:
		s.low, s.high = s.low/1.15, s.high*1.15*math.Pow(s.high/s.low, headroom)
	case fromZero:
		s.low, s.high = 0, s.high*(1.04+headroom)
	default:
		padding := max(0.08*(s.high-s.low), 0.02*s.high)
		s.low, s.high = max(s.low-padding, 0), s.high+padding
	}
	if axis.Min != nil {
		s.low = *axis.Min
	}
	if axis.Max != nil {
		s.high = *axis.Max
	}
	// One given bound may lie beyond all values.
	if s.low >= s.high && axis.Max == nil {
		s.high = s.low + max(math.Abs(s.low), 1)
	} else if s.low >= s.high && axis.Log {
		s.low = s.high / 10
	} else if s.low >= s.high {
		s.low = s.high - max(math.Abs(s.high), 1)
	}
	return s
}

// withTicks adds ticks at round values, with about maxLabels labels at most.
func (s scale) withTicks(maxLabels float64) scale {
	if len(s.ticks) > 0 {
		return s
	}
	if s.log && s.high/s.low > 3 {
		s.ticks = s.listLogTicks(maxLabels)
		return s
	}
	step := math.Pow(10, math.Floor(math.Log10((s.high-s.low)/maxLabels)))
	for _, multiple := range []float64{1, 2, 5, 10} {
		if (s.high-s.low)/(multiple*step) <= maxLabels {
			step *= multiple
			break
		}
	}
	first := math.Ceil(s.low/step - 1e-9)
	for i := 0.0; i <= maxLabels+1 && s.contains((first+i)*step); i++ {
		s.ticks = append(s.ticks, plot.Tick{Value: (first + i) * step, Label: formatTick((first + i) * step)})
	}
	return s
}

func (s scale) listLogTicks(maxLabels float64) (ticks []plot.Tick) {
	decadeCount := math.Log10(s.high / s.low)
	decadesPerLabel := math.Ceil(decadeCount / maxLabels)
	for exponent := math.Floor(math.Log10(s.low)); exponent <= math.Log10(s.high); exponent++ {
		for multiple := 1.0; multiple < 10; multiple++ {
			tick := plot.Tick{Value: multiple * math.Pow(10, exponent)}
			isDecade := multiple == 1 && math.Mod(exponent, decadesPerLabel) == 0
			isRound := (3*decadeCount <= maxLabels+1 || decadeCount < 1.2) && (multiple == 2 || multiple == 5)
			if isDecade || isRound || 5*decadeCount <= maxLabels && (multiple == 3 || multiple == 7) {
				tick.Label = formatTick(tick.Value)
			}
			if s.contains(tick.Value) {
				ticks = append(ticks, tick)
			}
		}
	}
	return ticks
}

// formatTick writes v to six significant digits, with k and M for thousands and millions.
func formatTick(v float64) string {
	suffix := ""
	if math.Abs(v) >= 1e6 {
		v, suffix = v/1e6, "M"
	} else if math.Abs(v) >= 1e3 {
		v, suffix = v/1e3, "k"
	}
	return strconv.FormatFloat(v+0, 'g', 6, 64) + suffix // adding 0 removes the sign of -0
}
