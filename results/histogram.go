package results

import (
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
	"time"
)

// Histogram is the occupied buckets of an HdrHistogram of nanoseconds, in order:
// each one's highest value and its count.
type Histogram [][2]int64

// Recorder fills a Histogram. It has the buckets of the library's histogram, but stores only the
// occupied ones: reading out the library's dense array would take longer than a short run.
type Recorder struct {
	counts  map[int64]int64
	longest time.Duration
	// precisionBits is how many leading bits of a latency select its bucket.
	precisionBits int
}

// NewRecorder returns a recorder of latencies up to longest, to some significant digits.
func NewRecorder(longest time.Duration, digits int) Recorder {
	return Recorder{map[int64]int64{}, longest, bits.Len(uint(2 * math.Pow10(digits)))}
}

// Record adds a latency.
func (r Recorder) Record(latency time.Duration) {
	if latency < 0 || latency > r.longest {
		panic(fmt.Sprintf("results: latency %v is outside the run's range of 0 to %v", latency, r.longest))
	}
	ignoredBits := max(bits.Len64(uint64(latency))-r.precisionBits, 0)
	r.counts[int64(latency)|(1<<ignoredBits-1)]++
}

// TakeHistogram returns what has been recorded, and empties the recorder.
func (r Recorder) TakeHistogram() (h Histogram) {
	for _, highest := range slices.Sorted(maps.Keys(r.counts)) {
		h = append(h, [2]int64{highest, r.counts[highest]})
	}
	clear(r.counts)
	return h
}

// Count returns the number of values.
func (h Histogram) Count() (n int64) {
	for _, bucket := range h {
		n += bucket[1]
	}
	return n
}

// Quantile returns, in milliseconds, the least value that a share q of the values
// do not exceed. It is NaN if there are none.
func (h Histogram) Quantile(q float64) float64 {
	const rounding = 1e-9
	rank := int64(math.Ceil(float64(q*float64(h.Count())) - rounding))
	for _, bucket := range h {
		if rank -= bucket[1]; rank <= 0 {
			return Milliseconds(time.Duration(bucket[0]))
		}
	}
	return math.NaN()
}

// HasTooFewSamples reports whether fewer than ten values lie beyond a quantile.
func (h Histogram) HasTooFewSamples(q float64) bool { return math.Round(float64(h.Count())*(1-q)) < 10 }

// Merge returns the histogram of both sets of values.
func (h Histogram) Merge(o Histogram) Histogram {
	merged := make(Histogram, 0, max(len(h), len(o)))
	for len(h) > 0 && len(o) > 0 {
		switch {
		case h[0][0] < o[0][0]:
			merged, h = append(merged, h[0]), h[1:]
		case h[0][0] > o[0][0]:
			merged, o = append(merged, o[0]), o[1:]
		default:
			merged, h, o = append(merged, [2]int64{h[0][0], h[0][1] + o[0][1]}), h[1:], o[1:]
		}
	}
	return append(append(merged, h...), o...)
}

// Milliseconds converts a duration to the unit of the columns.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// CountAtMost returns the number of values up to a latency in milliseconds.
func (h Histogram) CountAtMost(milliseconds float64) (count int64) {
	for _, bucket := range h {
		if Milliseconds(time.Duration(bucket[0])) > milliseconds {
			break
		}
		count += bucket[1]
	}
	return count
}

// Mean returns the mean in milliseconds, to the precision of a bucket. It is NaN for no values.
func (h Histogram) Mean() float64 {
	total := 0.0
	for _, bucket := range h {
		total += Milliseconds(time.Duration(bucket[0])) * float64(bucket[1])
	}
	return total / float64(h.Count())
}
