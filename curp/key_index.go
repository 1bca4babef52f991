package curp

import (
	"math/bits"

	"github.com/quorumlab/quorumlab/protocols"
)

// keyIndex maps keys to non-zero numbers. Every update is inserted into such a table and removed
// from it at each witness and at the leader, so it is a linear-probing table in which each of those
// steps is one probe sequence. The zero keyIndex is empty.
type keyIndex[N ~uint64] struct {
	slots []keySlot[N] // the length is a power of two, and at least twice count
	shift int
	count int
}

// keySlot is free if its value is 0.
type keySlot[N ~uint64] struct {
	key   protocols.Key
	value N
}

// home returns the first slot of key's probe sequence, by Fibonacci hashing.
func (x *keyIndex[N]) home(key protocols.Key) int {
	return int(uint64(key) * 0x9e3779b97f4a7c15 >> x.shift)
}

// find returns the slot that holds key, or else the free slot that would.
func (x *keyIndex[N]) find(key protocols.Key) int {
	i := x.home(key)
	for x.slots[i].value != 0 && x.slots[i].key != key {
		i = (i + 1) & (len(x.slots) - 1)
	}
	return i
}

// get returns key's value, or 0.
func (x *keyIndex[N]) get(key protocols.Key) N {
	if x.count == 0 {
		return 0
	}
	return x.slots[x.find(key)].value
}

// swap stores value for key, and returns the previous value or 0.
func (x *keyIndex[N]) swap(key protocols.Key, value N) N {
	if 2*x.count >= len(x.slots) {
		x.grow()
	}
	slot := &x.slots[x.find(key)]
	previous := slot.value
	if previous == 0 {
		x.count++
	}
	*slot = keySlot[N]{key, value}
	return previous
}

func (x *keyIndex[N]) grow() {
	old := x.slots
	x.slots = make([]keySlot[N], max(2*len(old), 16))
	x.shift = 64 - bits.TrailingZeros(uint(len(x.slots)))
	for _, slot := range old {
		if slot.value != 0 {
			x.slots[x.find(slot.key)] = slot
		}
	}
}

// remove deletes key if it maps to value. Later slots of the probe sequence shift back into the
// gap, so the table needs no tombstones.
func (x *keyIndex[N]) remove(key protocols.Key, value N) {
	if x.count == 0 {
		return
	}
	gap, mask := x.find(key), len(x.slots)-1
	if x.slots[gap].value != value {
		return
	}
	for i := (gap + 1) & mask; x.slots[i].value != 0; i = (i + 1) & mask {
		if probeLength := (i - x.home(x.slots[i].key)) & mask; probeLength >= (i-gap)&mask {
			x.slots[gap], gap = x.slots[i], i
		}
	}
	x.slots[gap] = keySlot[N]{}
	x.count--
}
