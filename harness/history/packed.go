package history

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

const (
	// chunkBytes is the capacity of a chunk, and maxOpBytes the largest encoding of an operation.
	chunkBytes = 1 << 18
	maxOpBytes = 2 + len(packedFields{})*binary.MaxVarintLen64
)

// Packed holds operations in any order, in about a quarter of their size. It never
// moves what it holds, so a long run does not stall its clients to make room.
// The zero Packed is empty.
type Packed struct {
	// Chunks can be read in any order, and joined with another Packed's.
	Chunks [][]byte
	// lastScheduledAt is that of the last operation in the last chunk.
	lastScheduledAt time.Duration
}

// packedFields is encoded as a 16-bit mask of the fields that are not zero, and a varint for each.
type packedFields [13]int64

// Add appends an operation.
func (p *Packed) Add(o *Op) {
	if n := len(p.Chunks); n == 0 || len(p.Chunks[n-1]) > chunkBytes-maxOpBytes {
		p.Chunks, p.lastScheduledAt = append(p.Chunks, make([]byte, 0, min(n, 1)*chunkBytes)), 0
	}
	fields := packedFields{
		int64(o.ID.Client()), int64(o.ID.Seq()), int64(o.ScheduledAt - p.lastScheduledAt),
		int64(o.Call - o.ScheduledAt), int64(o.Return - o.Call), int64(o.Key),
		int64(o.Observed.WriteID), o.Observed.Number,
		int64(o.Number), int64(o.Expect), int64(o.Kind), int64(o.Path), int64(o.Count),
	}
	chunk := p.Chunks[len(p.Chunks)-1]
	maskOffset, mask := len(chunk), uint16(0)
	chunk = append(chunk, 0, 0)
	for i, field := range &fields {
		if field != 0 {
			chunk, mask = binary.AppendVarint(chunk, field), mask|1<<i
		}
	}
	binary.LittleEndian.PutUint16(chunk[maskOffset:], mask)
	p.Chunks[len(p.Chunks)-1], p.lastScheduledAt = chunk, o.ScheduledAt
}

// Unpack returns the operations in the order of a History. Counts says how many
// each client has; they must be numbered from 1 with no gap.
func (p *Packed) Unpack(counts []int) []Op {
	first, total := slices.Clone(counts), 0
	for c, n := range counts {
		first[c], total = total, total+n
	}
	ops := make([]Op, total)
	for _, chunk := range p.Chunks {
		for scheduledAt := time.Duration(0); len(chunk) > 0; {
			var f packedFields
			mask := binary.LittleEndian.Uint16(chunk)
			for chunk = chunk[2:]; mask != 0; mask &= mask - 1 {
				value, size := binary.Varint(chunk)
				f[bits.TrailingZeros16(mask)], chunk = value, chunk[size:]
			}
			scheduledAt += time.Duration(f[2])
			call := scheduledAt + time.Duration(f[3])
			ops[first[f[0]]+int(f[1])-1] = Op{
				ID:          protocols.NewOperationID(protocols.ClientID(f[0]), protocols.Seq(f[1])),
				ScheduledAt: scheduledAt, Call: call, Return: call + time.Duration(f[4]), Key: protocols.Key(f[5]),
				Observed: protocols.Value{WriteID: protocols.OperationID(f[6]), Number: f[7]},
				Number:   int8(f[8]), Expect: int8(f[9]), Kind: protocols.Op(f[10]),
				Path: protocols.CompletionPath(f[11]), Count: uint32(f[12]),
			}
		}
	}
	return ops
}
