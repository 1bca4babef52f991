// Package distribution describes random durations and sizes by their quantiles,
// and samples them with the same result on every processor.
package distribution

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Quantile identifies one row of a quantile table.
type Quantile uint8

// The quantiles that a table can define, in ascending order.
const (
	Min Quantile = iota
	P10
	P50
	P90
	P99
	P999
	Max
	// QuantileCount is the number of quantiles.
	QuantileCount
)

var (
	quantileNames = [QuantileCount]string{"min", "p10", "p50", "p90", "p99", "p999", "max"}
	probabilities = [QuantileCount]float64{0, 0.1, 0.5, 0.9, 0.99, 0.999, 1}
)

// String returns the quantile's key in an experiment file, such as "p99".
func (q Quantile) String() string { return quantileNames[q] }

// Number is the type of a distribution's values.
type Number interface{ ~int | ~int64 }

// Distribution is a constant or a quantile table of non-negative values. It is
// comparable plain data, and its zero value is the constant 0. The fields are
// exported for encoding; use Constant, FromQuantiles or FromSamples to set them.
type Distribution[T Number] struct {
	// Values[q] is the value of quantile q if bit q of Defined is set. If Defined
	// is zero, Values[0] is the constant.
	Values  [QuantileCount]T
	Defined uint8
}

// Duration is a distribution of durations.
type Duration = Distribution[time.Duration]

// Constant returns the distribution whose every sample is value.
func Constant[T Number](value T) Distribution[T] {
	return Distribution[T]{Values: [QuantileCount]T{value}}
}

// FromQuantiles returns the distribution with the given quantiles, which must
// be non-negative and non-decreasing.
func FromQuantiles[T Number](values map[Quantile]T) (Distribution[T], error) {
	var d Distribution[T]
	if len(values) == 0 {
		return d, fmt.Errorf("expected at least one of %s", strings.Join(quantileNames[:], ", "))
	}
	var previous Quantile
	for q := range QuantileCount {
		value, ok := values[q]
		if !ok {
			continue
		}
		if value < 0 {
			return Distribution[T]{}, fmt.Errorf("%v (%v) must not be negative", q, value)
		}
		if value < d.Values[previous] {
			return Distribution[T]{}, fmt.Errorf("%v (%v) must be at least %v (%v)",
				q, value, previous, d.Values[previous])
		}
		d.Values[q], previous = value, q
		d.Defined |= 1 << q
	}
	return d, nil
}

// FromSamples returns the quantile table of non-negative samples, which it sorts
// in place. Without samples it returns the constant 0.
func FromSamples[T Number](samples []T) Distribution[T] {
	if len(samples) == 0 {
		return Distribution[T]{}
	}
	slices.Sort(samples)
	d := Distribution[T]{Defined: 1<<QuantileCount - 1}
	for q, p := range probabilities {
		rank := int(math.Ceil(p * float64(len(samples))))
		d.Values[q] = samples[max(rank-1, 0)]
	}
	return d
}

// IsConstant reports whether d is a constant rather than a quantile table.
func (d Distribution[T]) IsConstant() bool { return d.Defined == 0 }

// IsZero reports whether every sample is 0.
func (d Distribution[T]) IsZero() bool { return d.Max() == 0 }

// Lookup returns quantile q and whether the table defines it.
func (d Distribution[T]) Lookup(q Quantile) (T, bool) { return d.Values[q], d.Defined>>q&1 == 1 }

// At returns quantile q, interpolated if the table does not define it.
func (d Distribution[T]) At(q Quantile) T {
	if d.IsConstant() {
		return d.Values[0]
	}
	sampler := d.Sampler()
	return sampler.inverseCDF(probabilities[q])
}

// Median returns the 50th percentile.
func (d Distribution[T]) Median() T { return d.At(P50) }

// Max returns the upper bound of the samples.
func (d Distribution[T]) Max() T { return slices.Max(d.Values[:]) }

// Map returns d with a non-decreasing function applied to its constant or to
// each defined quantile.
func (d Distribution[T]) Map(transform func(T) T) Distribution[T] {
	if d.IsConstant() {
		return Constant(transform(d.Values[0]))
	}
	for q := range QuantileCount {
		if value, ok := d.Lookup(q); ok {
			d.Values[q] = transform(value)
		}
	}
	return d
}

// Format returns d in the syntax of experiment files: a value, or a flow mapping
// such as {p50: 200us, p99: 2ms}.
func (d Distribution[T]) Format(formatValue func(T) string) string {
	if d.IsConstant() {
		return formatValue(d.Values[0])
	}
	var rows []string
	for q := range QuantileCount {
		if value, ok := d.Lookup(q); ok {
			rows = append(rows, q.String()+": "+formatValue(value))
		}
	}
	return "{" + strings.Join(rows, ", ") + "}"
}

// String formats d with the default format of its values.
func (d Distribution[T]) String() string {
	return d.Format(func(value T) string { return fmt.Sprint(value) })
}
