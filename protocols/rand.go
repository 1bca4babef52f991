package protocols

import (
	"hash/fnv"
	"math/rand/v2"
	"time"
)

// Rand is a seeded random stream. Its integer methods and Float64 give the
// same values on every processor; ExpFloat64 and NormFloat64 do not.
type Rand = rand.Rand

// NewRand returns the stream of one entity for one purpose. Streams are
// independent, so what one protocol draws never changes another's workload.
func NewRand(seed uint64, purpose string, entity uint64) *Rand {
	h := fnv.New64a()
	h.Write([]byte(purpose))
	stream := HashCombine(HashCombine(0, seed), h.Sum64())
	return rand.New(rand.NewPCG(stream, HashCombine(stream, entity)))
}

// UniformDuration draws a duration uniformly from lo to hi, both included.
func UniformDuration(r *Rand, lo, hi time.Duration) time.Duration {
	return lo + time.Duration(r.Int64N(int64(hi-lo)+1))
}

// HashCombine folds v into the digest h. The constants are those of SplitMix64
// (Steele, Lea and Flood, 2014).
func HashCombine(h, v uint64) uint64 {
	x := (h*0x9e3779b97f4a7c15 ^ v) + 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
