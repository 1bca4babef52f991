package distribution

import (
	"math"
	"math/rand/v2"
)

// Sampler draws values from a Distribution. The zero Sampler returns 0.
//
// Between two defined quantiles, the logarithm of the value is linear in the
// log-odds of the probability, which is close to a log-normal distribution. The
// log-odds of min and max are infinite, so beside them it is linear in the
// probability. A segment that starts at 0 interpolates the value itself. No
// sample lies below the lowest defined quantile or above the highest.
type Sampler[T Number] struct {
	// constant is the result if there are no points.
	constant T
	points   []point[T]
}

// point is one defined quantile, with the logarithms that interpolation needs.
type point[T Number] struct {
	value                          T
	probability, logOdds, logValue float64
}

// Sampler returns a sampler of d.
func (d Distribution[T]) Sampler() Sampler[T] {
	s := Sampler[T]{constant: d.Values[0]}
	for q := range QuantileCount {
		value, ok := d.Lookup(q)
		if !ok {
			continue
		}
		p := point[T]{value: value, probability: probabilities[q]}
		if q != Min && q != Max {
			p.logOdds = logOdds(p.probability)
		}
		if value > 0 {
			p.logValue = Log(float64(value))
		}
		s.points = append(s.points, p)
	}
	return s
}

// Sample draws one value. A constant consumes no random number.
func (s *Sampler[T]) Sample(r *rand.Rand) T {
	if len(s.points) == 0 {
		return s.constant
	}
	return s.inverseCDF(r.Float64())
}

// inverseCDF returns the value below which the given fraction of samples lies.
func (s *Sampler[T]) inverseCDF(probability float64) T {
	i := 0
	for i < len(s.points) && s.points[i].probability < probability {
		i++
	}
	if i == len(s.points) {
		return s.points[i-1].value
	}
	high := &s.points[i]
	if i == 0 || high.probability == probability {
		return high.value
	}
	low := &s.points[i-1]
	weight := (probability - low.probability) / (high.probability - low.probability)
	if low.probability > 0 && high.probability < 1 {
		weight = (logOdds(probability) - low.logOdds) / (high.logOdds - low.logOdds)
	}
	value := float64(weight * float64(high.value))
	if low.value > 0 {
		value = Exp(low.logValue + float64(weight*(high.logValue-low.logValue)))
	}
	return min(max(T(math.Round(value)), low.value), high.value)
}

// Mean returns the expected value of a sample, by numerical integration.
func (d Distribution[T]) Mean() float64 {
	if d.IsConstant() {
		return float64(d.Values[0])
	}
	const stepsPerSegment = 256
	sampler, mean := d.Sampler(), 0.0
	for q := range Max {
		width := (probabilities[q+1] - probabilities[q]) / stepsPerSegment
		for step := range stepsPerSegment {
			midpoint := probabilities[q] + float64((float64(step)+0.5)*width)
			mean += float64(width * float64(sampler.inverseCDF(midpoint)))
		}
	}
	return mean
}

func logOdds(probability float64) float64 { return Log(probability / (1 - probability)) }
