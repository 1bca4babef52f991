package experiment

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/protocols/distribution"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/results"
)

// maxDuration bounds every duration, so that sums of them cannot overflow.
const maxDuration = 24 * time.Hour

// binding connects a key to a variable. Any member may be zero.
type binding struct {
	decode func(n *node) error
	encode func() *node
	// toNumber converts a swept value to its coordinate on a chart axis, in unit.
	toNumber func(text string) (float64, bool)
	unit     string
}

// scalarType parses and formats one type of scalar. toNumber is nil for a categorical type.
type scalarType[T any] struct {
	parse    func(string) (T, error)
	format   func(T) string
	toNumber func(T) float64
	unit     string
}

// bind returns the binding of the variable at p.
func (t scalarType[T]) bind(p *T) binding {
	b := binding{unit: t.unit, encode: func() *node { return newScalar(t.format(*p)) }}
	b.decode = func(n *node) (err error) {
		if err := requireScalar(n); err != nil {
			return err
		}
		*p, err = t.parse(n.text)
		return err
	}
	if t.toNumber != nil {
		b.toNumber = func(text string) (float64, bool) {
			value, err := t.parse(text)
			return t.toNumber(value), err == nil
		}
	}
	return b
}

// bindDistribution binds a constant of type t, or a mapping of quantiles such as {p50: 1ms, p99: 5ms}.
func bindDistribution[T distribution.Number](t scalarType[T], p *distribution.Distribution[T]) binding {
	var value T
	element := t.bind(&value)
	b := element
	b.decode = func(n *node) (err error) {
		if n.kind != mapping {
			err = element.decode(n)
			*p = distribution.Constant(value)
			return err
		}
		keys, quantiles := bindings{}, map[distribution.Quantile]T{}
		for q := range distribution.QuantileCount {
			keys[q.String()] = binding{decode: func(n *node) error {
				err := element.decode(n)
				quantiles[q] = value
				return err
			}}
		}
		if err := keys.decode(n, ""); err != nil {
			return err
		}
		*p, err = distribution.FromQuantiles(quantiles)
		return err
	}
	b.encode = func() *node {
		if p.IsConstant() {
			return newScalar(t.format(p.Max()))
		}
		n := newMapping()
		for q := range distribution.QuantileCount {
			if value, ok := p.Lookup(q); ok {
				n = n.with(q.String(), newScalar(t.format(value)))
			}
		}
		return n
	}
	return b
}

func requireScalar(n *node) error {
	if n.kind != scalar {
		return fmt.Errorf("expected one value, not %s; to try several, put the key under `sweep:`", n)
	}
	return nil
}

// bindings holds the keys of a mapping that is one value of the schema, such as a list item.
type bindings map[string]binding

// decode sets the variable of each entry of n. path is that of n, for error messages.
func (b bindings) decode(n *node, path string) error {
	if err := requireKnownKeys(n, path, slices.Sorted(maps.Keys(b))); err != nil {
		return err
	}
	for _, e := range n.entries {
		if decode := b[e.key].decode; decode != nil && !e.value.isEmpty() {
			if err := decode(e.value); err != nil {
				return e.value.wrapError(joinPath(path, e.key), err)
			}
		}
	}
	return nil
}

// The scalar types without parameters.
var (
	stringType = scalarType[string]{
		parse:  func(text string) (string, error) { return text, nil },
		format: func(text string) string { return text },
	}
	boolType     = scalarType[bool]{parse: units.ParseBool, format: strconv.FormatBool}
	durationType = durationRange(0, maxDuration)
	timeoutType  = durationRange(time.Microsecond, maxDuration)
	fractionType = fractionRange(1)
	// bitRateType is a bandwidth in bits per second, where zero is unlimited.
	bitRateType = bandwidthType(1)
)

func durationRange(minValue, maxValue time.Duration) scalarType[time.Duration] {
	parse := units.WithRange(minValue, maxValue, units.ParseDuration)
	return scalarType[time.Duration]{parse, units.FormatDuration, results.Milliseconds, "ms"}
}

func fractionRange(maxValue float64) scalarType[float64] {
	parse := units.WithRange(0, maxValue, units.ParseFraction)
	return scalarType[float64]{parse, formatDecimal, func(x float64) float64 { return 100 * x }, "%"}
}

func countRange(minValue, maxValue int) scalarType[int] {
	parse := units.WithRange(minValue, maxValue, units.ParseCount)
	return scalarType[int]{parse, strconv.Itoa, toFloat[int], ""}
}

func bytesRange(minValue, maxValue int) scalarType[int] {
	parse := units.WithRange(minValue, maxValue, units.ParseBytes)
	return scalarType[int]{parse, strconv.Itoa, toFloat[int], "bytes"}
}

func numberRange(minValue, maxValue float64) scalarType[float64] {
	parse := func(text string) (float64, error) {
		x, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
		if err != nil || !(x >= minValue && x <= maxValue) {
			return 0, fmt.Errorf("%q is not a number from %s to %s",
				text, formatDecimal(minValue), formatDecimal(maxValue))
		}
		return x, nil
	}
	return scalarType[float64]{parse, formatDecimal, toFloat[float64], ""}
}

func enumType[T ~string](values ...T) scalarType[T] {
	parse := func(text string) (T, error) {
		names := make([]string, len(values))
		for i, value := range values {
			names[i] = string(value)
		}
		i, err := units.ParseName(text, names)
		return values[i], err
	}
	return scalarType[T]{parse: parse, format: func(value T) string { return string(value) }}
}

// bandwidthType is a bandwidth that is stored in units of bitsPerUnit bits per second.
func bandwidthType(bitsPerUnit int64) scalarType[int64] {
	return scalarType[int64]{
		parse: func(text string) (int64, error) {
			bits, err := parseBitRate(text)
			return bits / bitsPerUnit, err
		},
		format: func(rate int64) string { return formatBitRate(rate * bitsPerUnit) },
	}
}

func parseBitRate(text string) (int64, error) {
	if strings.EqualFold(text, "unlimited") {
		return 0, nil
	}
	for _, unit := range []struct {
		suffix string
		bits   int64
	}{{"bit/s", 1}, {"bits/s", 1}, {"bps", 1}, {"bit", 1}, {"b/s", 1}, {"B/s", 8}} {
		if amount, ok := strings.CutSuffix(text, unit.suffix); ok {
			if n, err := units.ParseBytes(amount); err == nil && n >= 1000 {
				return int64(n) * unit.bits, nil
			}
		}
	}
	return 0, fmt.Errorf("%q is not a bandwidth; write one such as 10Gbit/s or 500MB/s, or unlimited", text)
}

func formatBitRate(bits int64) string {
	if bits == 0 {
		return "unlimited"
	}
	prefixes := []string{"", "k", "M", "G"}
	for bits%1000 == 0 && len(prefixes) > 1 {
		bits, prefixes = bits/1000, prefixes[1:]
	}
	return fmt.Sprintf("%d%sbit/s", bits, prefixes[0])
}

func formatDecimal(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

func toFloat[T int | uint64 | float64](x T) float64 { return float64(x) }

// formatIf returns the formatted text if condition holds, and otherwise "".
func formatIf(condition bool, format string, args ...any) string {
	if !condition {
		return ""
	}
	return fmt.Sprintf(format, args...)
}
