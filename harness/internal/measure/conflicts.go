package measure

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols"
)

// countConflicts counts the operations scheduled at or after from that were called
// while a conflicting operation was outstanding.
func countConflicts(h *history.History, from time.Duration) (count int64) {
	// keyState holds the latest return of the operations, and of the writes, called so far.
	type keyState struct{ anyUntil, writeUntil time.Duration }
	states, evictionThreshold := map[protocols.Key]keyState{}, 0
	for _, index := range sortByCall(h.Ops) {
		op, hasConflict := &h.Ops[index], false
		for access := range h.Keys(op) {
			state := states[access.Key]
			hasConflict = hasConflict || op.Call < state.writeUntil || access.Written && op.Call < state.anyUntil
			state.anyUntil = max(state.anyUntil, op.Return)
			if access.Written {
				state.writeUntil = max(state.writeUntil, op.Return)
			}
			states[access.Key] = state
		}
		if hasConflict && op.ScheduledAt >= from {
			count++
		}
		// Only the keys of outstanding operations matter, so the map stays in the cache.
		if len(states) > evictionThreshold {
			maps.DeleteFunc(states, func(_ protocols.Key, state keyState) bool { return state.anyUntil <= op.Call })
			evictionThreshold = 4*len(states) + 512
		}
	}
	return count
}

// sortByCall returns the indexes of the operations that were called, ordered by call
// time and then by index. It is a bucket sort, which needs five bytes an operation.
func sortByCall(ops []history.Op) []int32 {
	var lastCall time.Duration
	for i := range ops {
		if call := ops[i].Call; call != history.Never {
			lastCall = max(lastCall, call)
		}
	}
	shift := 0
	for int(lastCall>>shift) > len(ops)/4 {
		shift++
	}
	bucketOf := func(i int) int { return int(max(ops[i].Call, 0) >> shift) }
	// offsets[b] is the start of bucket b, and after the distribution its end.
	offsets := make([]int32, lastCall>>shift+2)
	for i := range ops {
		if ops[i].Call != history.Never {
			offsets[bucketOf(i)+1]++
		}
	}
	for b := 1; b < len(offsets); b++ {
		offsets[b] += offsets[b-1]
	}
	indexes := make([]int32, offsets[len(offsets)-1])
	for i := range ops {
		if ops[i].Call != history.Never {
			next := &offsets[bucketOf(i)]
			indexes[*next] = int32(i)
			*next++
		}
	}
	var start int32
	for _, end := range offsets {
		slices.SortFunc(indexes[start:end], func(a, b int32) int {
			if ops[a].Call == ops[b].Call {
				return cmp.Compare(a, b)
			}
			return cmp.Compare(ops[a].Call, ops[b].Call)
		})
		start = end
	}
	return indexes
}
