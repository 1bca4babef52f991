package host

import (
	"math"
	"time"

	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/protocols"
)

// NoTimer is what NextTimer returns when no timer is set.
const NoTimer = protocols.Time(math.MaxInt64)

type timer struct {
	node      *node
	id        protocols.TimerID
	heapIndex int // in the heap, or -1
}

// timerEntry holds its own sort key, so that a comparison loads no timer. With thousands
// of clients on a host, each such load is a cache miss.
type timerEntry struct {
	deadline protocols.Time
	sequence uint64 // breaks ties by the order of setting
	*timer
}

func (e *timerEntry) isBefore(other *timerEntry) bool {
	return e.deadline < other.deadline || e.deadline == other.deadline && e.sequence < other.sequence
}

// timerHeap is a 4-ary heap, earliest first.
type timerHeap struct {
	heap         []timerEntry
	lastSequence uint64
}

const heapArity = 4

// insertAt overwrites the entry at index with e, and sifts it up or down.
func (t *timerHeap) insertAt(index int, e timerEntry) {
	moveFrom := func(source int) {
		t.heap[index] = t.heap[source]
		t.heap[index].heapIndex, index = index, source
	}
	for index > 0 && e.isBefore(&t.heap[(index-1)/heapArity]) {
		moveFrom((index - 1) / heapArity)
	}
	for first := index*heapArity + 1; first < len(t.heap); first = index*heapArity + 1 {
		earliest := first
		for child := first + 1; child < min(first+heapArity, len(t.heap)); child++ {
			if t.heap[child].isBefore(&t.heap[earliest]) {
				earliest = child
			}
		}
		if e.isBefore(&t.heap[earliest]) {
			break
		}
		moveFrom(earliest)
	}
	t.heap[index], e.heapIndex = e, index
}

func (n *node) SetTimer(id protocols.TimerID, d time.Duration) {
	timers := &n.host.timers
	t := n.timers[id]
	if t == nil {
		t = &timer{node: n, id: id, heapIndex: -1}
		n.timers[id] = t
	}
	if t.heapIndex < 0 {
		t.heapIndex = len(timers.heap)
		timers.heap = append(timers.heap, timerEntry{})
	}
	timers.lastSequence++
	timers.insertAt(t.heapIndex, timerEntry{n.Now() + max(d, 0), timers.lastSequence, t})
}

func (n *node) StopTimer(id protocols.TimerID) {
	t, timers := n.timers[id], &n.host.timers
	if t == nil || t.heapIndex < 0 {
		return
	}
	last := timers.heap[len(timers.heap)-1]
	timers.heap = timers.heap[:len(timers.heap)-1]
	if last.timer != t {
		timers.insertAt(t.heapIndex, last)
	}
	t.heapIndex = -1
}

// NextTimer returns when the earliest timer expires, on the host's clock.
func (h *Host) NextTimer() protocols.Time {
	if len(h.timers.heap) == 0 {
		return NoTimer
	}
	return h.timers.heap[0].deadline
}

// FireExpiredTimers fires the timers that are due, as part of the given event.
// A timer set during the call waits for the next batch, so the loop terminates.
func (h *Host) FireExpiredTimers(event trace.ID) {
	now, lastSequence := h.runtime.Now(), h.timers.lastSequence
	for h.NextTimer() <= now && h.timers.heap[0].sequence <= lastSequence {
		t := h.timers.heap[0]
		h.FireTimer(t.node.self.Port, t.id, event)
	}
}

// FireTimer makes one timer expire now, due or not, and reports whether it was set.
func (h *Host) FireTimer(p protocols.Port, id protocols.TimerID, event trace.ID) bool {
	n := &h.nodes[p]
	if t := n.timers[id]; t == nil || t.heapIndex < 0 {
		return false
	}
	n.StopTimer(id)
	h.beginInput(n, event)
	n.Timeout(id)
	return true
}
