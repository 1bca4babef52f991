package workloads

import (
	"encoding/binary"
	"hash/fnv"
	"math"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// zipf draws ranks from 0 in proportion to 1/(rank+1)^skew, for any skew and in
// constant time and space, by rejection-inversion (Hörmann and Derflinger, 1996).
type zipf struct {
	n, skew   float64
	low, high float64 // the range of the integral
}

func newZipf(n uint64, skew float64) *zipf {
	z := &zipf{skew: skew}
	z.low = z.integral(1.5) - 1
	z.resize(n)
	return z
}

// resize sets the number of ranks.
func (z *zipf) resize(n uint64) {
	if z.n != float64(n) {
		z.n = float64(n)
		z.high = z.integral(z.n + 0.5)
	}
}

// nearOne is how close to 1 a skew must be for the integral to be a logarithm.
const nearOne = 1e-7

// integral is that of x^-skew, from 1.
func (z *zipf) integral(x float64) float64 {
	q := 1 - z.skew
	if math.Abs(q) < nearOne {
		return distribution.Log(x)
	}
	return (distribution.Exp(q*distribution.Log(x)) - 1) / q
}

func (z *zipf) inverse(y float64) float64 {
	q := 1 - z.skew
	if math.Abs(q) < nearOne {
		return distribution.Exp(y)
	}
	return distribution.Exp(distribution.Log(max(1+float64(q*y), math.SmallestNonzeroFloat64)) / q)
}

func (z *zipf) sample(r *protocols.Rand) uint64 {
	for {
		u := z.low + float64(r.Float64()*(z.high-z.low))
		x := z.inverse(u)
		k := min(max(math.Floor(x+0.5), 1), z.n)
		// Each rank owns a strip of area k^-skew at the right of its part of the
		// integral, and that strip always covers x ≥ k.
		if x >= k || u >= z.integral(k+0.5)-distribution.Exp(-z.skew*distribution.Log(k)) {
			return uint64(k) - 1
		}
	}
}

// scrambledItems is how many ranks YCSB's `zipfian` draws from.
const scrambledItems = 10_000_000_000

// scramble maps a rank to a key as YCSB does, by the magnitude of its FNV-1a hash.
func scramble(rank uint64) uint64 {
	h := fnv.New64a()
	h.Write(binary.LittleEndian.AppendUint64(make([]byte, 0, 8), rank))
	signed := int64(h.Sum64())
	return uint64(max(signed, -signed))
}

// rangeSampler samples a Range. ranks is nil if that is uniform.
type rangeSampler struct {
	Range
	ranks *zipf
}

func newRangeSampler(r Range) rangeSampler {
	if r.IsZipfian {
		return rangeSampler{r, newZipf(uint64(r.Max-r.Min+1), ycsbSkew)}
	}
	return rangeSampler{Range: r}
}

func (s *rangeSampler) sample(rand *protocols.Rand) int {
	if s.ranks != nil {
		return s.Min + int(s.ranks.sample(rand))
	}
	return s.Min + rand.IntN(s.Max-s.Min+1)
}

func (r Range) mean() float64 {
	if !r.IsZipfian {
		return float64(r.Min+r.Max) / 2
	}
	var sum, totalWeight float64
	for rank := range r.Max - r.Min + 1 {
		weight := distribution.Exp(-ycsbSkew * distribution.Log(float64(rank+1)))
		sum += float64(weight * float64(r.Min+rank))
		totalWeight += weight
	}
	return sum / totalWeight
}
