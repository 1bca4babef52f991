package workloads

import "github.com/quorumlab/quorumlab/protocols"

// keyIndex maps keys to row numbers by extendible hashing (Fagin et al., 1979).
// It grows by splitting one bucket at a time, so no insertion rehashes the rest.
// Unlike a Go map, it lets the caller overlap the cache misses of several lookups.
type keyIndex struct {
	// directory has 1<<depth entries, indexed by the top depth bits of a hash.
	directory []*bucket
	depth     uint8
}

const (
	slotBits       = 9
	slotsPerBucket = 1 << slotBits
)

// bucket is a linear-probing table of the hashes that share their top depth bits.
type bucket struct {
	slots          *[slotsPerBucket]slot
	count, maxLoad uint16
	depth          uint8
}

// slot is empty if rowEnd is 0. Otherwise its row number is rowEnd-1.
type slot struct{ hash, rowEnd uint32 }

// hashKey is Fibonacci hashing, which spreads a range of keys almost evenly.
func hashKey(k protocols.Key) uint32 { return uint32(uint64(k) * 0x9e3779b97f4a7c15 >> 32) }

// newBucket returns the bucket that covers hash at depth. Buckets fill at equal
// rates, so their maximum loads differ: otherwise all would split at once.
func newBucket(hash uint32, depth uint8) *bucket {
	stagger := protocols.HashCombine(uint64(depth), uint64(hash)) % (slotsPerBucket * 3 / 8)
	return &bucket{
		slots: new([slotsPerBucket]slot), maxLoad: uint16(slotsPerBucket*3/8 + stagger), depth: depth,
	}
}

func newKeyIndex() keyIndex { return keyIndex{directory: []*bucket{newBucket(0, 0)}} }

// findBucket returns the bucket of hash, and the first position to probe in it.
func (x *keyIndex) findBucket(hash uint32) (*bucket, uint32) {
	b := x.directory[uint64(hash)<<x.depth>>32]
	return b, hash << b.depth >> (32 - slotBits)
}

// insert adds the slot of a key that is not in the index.
func (x *keyIndex) insert(s slot) {
	b, position := x.findBucket(s.hash)
	for b.slots[position%slotsPerBucket].rowEnd != 0 {
		position++
	}
	b.slots[position%slotsPerBucket] = s
	b.count++
	if b.count > b.maxLoad {
		x.split(b, s.hash)
	}
}

// split moves the upper half of b, which covers hash, to a new bucket.
func (x *keyIndex) split(b *bucket, hash uint32) {
	if b.depth == x.depth {
		doubled := make([]*bucket, 2*len(x.directory))
		for i := range doubled {
			doubled[i] = x.directory[i/2]
		}
		x.directory = doubled
		x.depth++
	}
	entryCount := 1 << (x.depth - b.depth)
	first := int(uint64(hash)<<x.depth>>32) &^ (entryCount - 1)
	upper := newBucket(hash, b.depth+1)
	for i := entryCount / 2; i < entryCount; i++ {
		x.directory[first+i] = upper
	}
	slots := *b.slots
	clear(b.slots[:])
	b.count, b.depth = 0, b.depth+1
	for _, s := range &slots {
		if s.rowEnd != 0 {
			x.insert(s)
		}
	}
}
