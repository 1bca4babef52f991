package workloads

import (
	"cmp"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// maxInsertKeys is the size of the key range that an insertSequence reserves.
const maxInsertKeys = 1 << 36

// insertVisibilityDelay separates an open loop's insert from the first read of its key, so that
// a client that is briefly busy has still submitted the insert first.
const insertVisibilityDelay = 100 * time.Microsecond

// insertSequence numbers the inserts of all clients in order of time, as YCSB's shared counter
// does. In an open loop the sequence is planned before the run, so it is the same for every
// protocol and in every process. In a closed loop it grows as this process's clients insert, and
// the processes' keys interleave.
type insertSequence struct {
	firstKey uint64
	// The insert with index i takes slot i*stride + offset.
	stride, offset uint64
	// blockEnds, under hashed order, divides the slots into blocks that are filled one after
	// another, each in a scattered order.
	blockEnds []uint64

	isPlanned bool
	// times holds the time of each planned insert, and indexes each client's remaining ones.
	times   []time.Duration
	indexes [][]uint32
	// count is the number of a closed loop's inserts so far.
	count uint64
}

func newInsertSequence(g *Generator) *insertSequence {
	s := &insertSequence{firstKey: g.firstNewKey, stride: 1, isPlanned: g.run.IsOpenLoop}
	if s.isPlanned {
		s.plan(g)
	} else {
		s.stride, s.offset = uint64(g.run.ProcessCount), uint64(g.run.Process)
	}
	for _, p := range slices.Concat(g.profiles...) {
		if p.scansInserts() && s.blockEnds == nil {
			// A block is an eighth of the keys before it, so at most a ninth of the range is empty.
			for end := uint64(0); end < maxInsertKeys/2; s.blockEnds = append(s.blockEnds, end) {
				end += (uint64(p.Keys)+end)/8 + 1
			}
		}
	}
	return s
}

// plan replays every client's arrivals and operation types.
func (s *insertSequence) plan(g *Generator) {
	type insert struct {
		at     time.Duration
		client protocols.ClientID
	}
	var inserts []insert
	for client := range protocols.ClientID(g.run.ClientCount) {
		arrivals, opRand := g.run.NewArrivals(client), g.newOpRand(client)
		at := arrivals.NextAfter(0)
		for count := 0; at < g.run.End && (g.run.MaxOperations == 0 || count < g.run.MaxOperations); count++ {
			if arrivals.periods[0].Spec.sampleOp(opRand) == protocols.Insert {
				inserts = append(inserts, insert{at, client})
			}
			at = arrivals.NextAfter(at)
		}
	}
	slices.SortFunc(inserts, func(a, b insert) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.client, b.client))
	})
	s.times, s.indexes = make([]time.Duration, len(inserts)), make([][]uint32, g.run.ClientCount)
	for i, insert := range inserts {
		s.times[i] = insert.at
		s.indexes[insert.client] = append(s.indexes[insert.client], uint32(i))
	}
}

// allocateKey returns the key of a client's next insert.
func (s *insertSequence) allocateKey(client protocols.ClientID) protocols.Key {
	if !s.isPlanned {
		s.count++
		return s.keyOf(s.count - 1)
	}
	index := s.indexes[client][0]
	s.indexes[client] = s.indexes[client][1:]
	return s.keyOf(uint64(index))
}

// countBegun returns how many inserts an operation that is due at the time at can refer to.
func (s *insertSequence) countBegun(at time.Duration) uint64 {
	if !s.isPlanned {
		return s.count
	}
	count, _ := slices.BinarySearch(s.times, at-insertVisibilityDelay)
	return uint64(count)
}

func (s *insertSequence) keyOf(index uint64) protocols.Key {
	slot := index*s.stride + s.offset
	if s.blockEnds != nil {
		// Multiplying by a prime above the block's size permutes the block.
		const prime = 2_654_435_761
		start, end := s.findBlock(slot)
		slot = start + (slot-start)*prime%(end-start)
	}
	return protocols.Key(s.firstKey + slot)
}

// keySpan returns the size of the key range that holds the inserts so far and the next ones.
func (s *insertSequence) keySpan(at time.Duration) uint64 {
	_, end := s.findBlock(s.countBegun(at) * s.stride)
	return end
}

func (s *insertSequence) findBlock(slot uint64) (start, end uint64) {
	i, _ := slices.BinarySearch(s.blockEnds, slot+1)
	if i > 0 {
		start = s.blockEnds[i-1]
	}
	return start, s.blockEnds[i]
}
