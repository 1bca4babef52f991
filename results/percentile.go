package results

import (
	"regexp"
	"strconv"
	"strings"
)

// percentilePattern matches p5_ms, p95_ms, p999_ms and p99.9_ms. Without a decimal point, the
// first two digits are the whole percent. A trailing zero is refused, so p100_ms is not p10_ms.
var percentilePattern = regexp.MustCompile(`^p(\d\d?)(?:\.?(\d{0,4}[1-9]))?_ms$`)

// percentile returns "99.9" for p999_ms, and "" for a column that is no percentile.
func (c Column) percentile() string {
	if !strings.HasPrefix(string(c), "p") {
		return ""
	}
	match := percentilePattern.FindStringSubmatch(string(c))
	if match == nil {
		return ""
	}
	return strings.TrimSuffix(match[1]+"."+match[2], ".")
}

// Quantile returns the quantile of latency that the column holds, or 0 if it is no percentile.
func (c Column) Quantile() float64 {
	q, _ := strconv.ParseFloat(c.percentile()+"e-2", 64) // "e-2" alone gives 0
	return q
}

// IsLatency reports whether the column is a statistic of the operations' latencies.
func (c Column) IsLatency() bool { return c == Mean || c == Max || c.Quantile() > 0 }

// ShortName returns "p99.9" for a percentile, and otherwise the column's name.
func (c Column) ShortName() string { return strings.TrimSuffix(c.Name(), " latency") }

// IsHigherBetter reports whether more of the column is an improvement.
func (c Column) IsHigherBetter() bool { return c == Throughput || c == Completed || c == FastPath }

// HasDirection reports whether one direction of the column is known to be an improvement.
func (c Column) HasDirection() bool {
	return c.IsHigherBetter() || c.Unit() == "ms" || c == RTTs || c == WANRTTs
}

// Value returns a column of the run. A percentile that is not stored comes from the histogram.
func (r *Run) Value(c Column) (value float64, ok bool) {
	value, ok = r.Values[c]
	if ok || len(r.Latency) == 0 || c.Quantile() == 0 {
		return value, ok
	}
	value = r.Latency.Quantile(c.Quantile())
	if longest, ok := r.Values[Max]; ok {
		value = min(value, longest)
	}
	return value, true
}
