package workloads

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

const sampleCount = 200_000

func hottestKeyFraction(spec Spec) float64 {
	stream, counts, maxCount := New(spec, 1, 1).Client(0), map[protocols.Key]int{}, 0
	for range sampleCount {
		key := stream.Next().Key
		counts[key]++
		maxCount = max(maxCount, counts[key])
	}
	return float64(maxCount) / sampleCount
}

func TestZipfHoldsAtAnySkew(t *testing.T) {
	for _, skew := range []float64{0.5, 0.99, 1, 1.5, 4} {
		spec, total := Spec{Keys: 1000, Distribution: Zipf, Skew: skew}, 0.0
		for rank := range spec.Keys {
			total += math.Pow(float64(rank+1), -skew)
		}
		if got, expected := hottestKeyFraction(spec), 1/total; math.Abs(got-expected) > 4*math.Sqrt(expected/sampleCount) {
			t.Errorf("skew %g: the hottest key got %.4f, expected %.4f", skew, got, expected)
		}
	}
}

func TestScrambledZipfHottestKey(t *testing.T) {
	spec, _ := YCSB("a")
	if got := hottestKeyFraction(spec); got < 0.036 || got > 0.041 {
		t.Errorf("the hottest key got %.4f, expected about 0.038", got)
	}
}

func TestConflictRepeatsOnlyTheHotKey(t *testing.T) {
	w, seen, hot := New(Spec{Keys: 10, Distribution: Conflict, Conflict: 0.25}, 1, 4), map[protocols.Key]bool{}, 0
	for id := range protocols.ClientID(4) {
		stream := w.Client(id)
		for range 10_000 {
			key := stream.Next().Key
			if key == HotKey {
				hot++
			} else if seen[key] {
				t.Fatalf("key %d was used twice", key)
			}
			seen[key] = true
		}
	}
	if hot < 9700 || hot > 10_300 {
		t.Errorf("%d of 40,000 went to the hot key", hot)
	}
}

func TestTransactionsHaveDistinctKeysOnTheRightShards(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec := Spec{Keys: rapid.IntRange(1, 60).Draw(t, "keys"), Distribution: Uniform}
		spans := rapid.Bool().Draw(t, "spans")
		spec.Transactions = Transactions{Size: rapid.IntRange(1, min(spec.Keys, 8)).Draw(t, "size"), Shards: rapid.IntRange(1, 6).Draw(t, "shards")}
		if spans {
			spec.Transactions.CrossShard = 1
		}
		stream := New(spec, rapid.Uint64().Draw(t, "seed"), 1).Client(0)
		stream.Next()
		keys, shards := map[protocols.Key]bool{}, map[int]bool{}
		for _, step := range stream.Steps() {
			if keys[step.Key], shards[step.Key.Shard(spec.Transactions.Shards)] = true, true; int(step.Key) >= spec.Keys {
				t.Fatalf("key %d does not exist", step.Key)
			}
		}
		size, n := spec.Transactions.Size, spec.Transactions.Shards
		if len(keys) != size || spec.Keys >= size*n && (len(shards) > 1) != (spans && size > 1 && n > 1) {
			t.Fatalf("%d keys on %d shards", len(keys), len(shards))
		}
	})
}

func TestValueSizesFollowEachPhase(t *testing.T) {
	variable := Default()
	variable.ValueSize, _ = distribution.FromQuantiles(map[distribution.Quantile]int{distribution.P50: 200, distribution.P99: 10_000})
	generator := NewGenerator(&Run{
		ClientCount: 1, ClientSites: []int{0}, End: 2, Sites: [][]Period{{{Spec: Default()}, {Start: 1, Spec: variable}}},
	})
	for at, expected := range [][2]float64{{100, 100}, {200, 10_000}} {
		sizes := make([]int, 50_000)
		for i := range sizes {
			r := Request{At: time.Duration(at)}
			if err := generator.Next(0, &r); err != nil {
				t.Fatal(err)
			}
			sizes[i] = r.ValueSize
		}
		measured := distribution.FromSamples(sizes)
		requireNear(t, "the median size", float64(measured.Median()), expected[0], 0.03*expected[0])
		requireNear(t, "the p99 size", float64(measured.At(distribution.P99)), expected[1], 0.1*expected[1])
	}
}
