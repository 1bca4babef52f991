package results_test

import (
	"slices"
	"testing"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"pgregory.net/rapid"

	"github.com/quorumlab/quorumlab/results"
)

func TestRecorderHasTheBucketsOfHdrHistogram(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		digits := rapid.IntRange(2, 3).Draw(t, "digits")
		recorder, dense := results.NewRecorder(time.Minute, digits), hdrhistogram.New(1, int64(time.Minute), digits)
		for _, latency := range rapid.SliceOfN(rapid.Int64Range(0, int64(time.Minute)), 1, 50).Draw(t, "latencies") {
			recorder.Record(time.Duration(latency))
			if err := dense.RecordValue(latency); err != nil {
				t.Fatal(err)
			}
		}
		var expected results.Histogram
		for _, bar := range dense.Distribution() {
			if bar.Count > 0 {
				expected = append(expected, [2]int64{bar.To, bar.Count})
			}
		}
		if actual := recorder.TakeHistogram(); !slices.Equal(actual, expected) {
			t.Fatalf("buckets are %v, expected %v", actual, expected)
		}
	})
}
