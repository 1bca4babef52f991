package sim

import (
	"math/bits"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

type eventKind uint8

const (
	arrival         eventKind = iota // a frame reaches its host
	wake                             // a host checks its input
	timerExpiry                      // a host's timer may be due
	batchEnd                         // a host's batch ends, and it starts to send its output
	syncEnd                          // a host's fsync ends
	coreRelease                      // a host has finished its I/O work on a shared core
	networkDeadline                  // a host's interface may have frames to release
	checkpointStep                   // a host continues its background checkpoint
)

// event is three words, so that it is passed in registers.
type event struct {
	at time.Duration
	// tag holds the order of scheduling, then the host, then the kind.
	tag uint64
	// frame is set for an arrival.
	frame *frame
}

const kindBits, hostBits = 3, 20

func (e event) kind() eventKind      { return eventKind(e.tag & (1<<kindBits - 1)) }
func (e event) host() protocols.Host { return protocols.Host(e.tag >> kindBits & (1<<hostBits - 1)) }
func (e event) sequence() uint64     { return e.tag >> (kindBits + hostBits) }

// before is 1 if e comes first and 0 if not, with no branch to mispredict.
func (e event) before(o event) int {
	_, borrow := bits.Sub64(e.tag, o.tag, 0)
	_, borrow = bits.Sub64(uint64(e.at), uint64(o.at), borrow)
	return int(borrow)
}

// eventQueue orders events by time and then by when they were scheduled. Its heap is
// written out because container/heap would allocate for every event.
type eventQueue struct {
	// earliest, if its tag is not zero, comes before all of the heap. It keeps
	// the end of a batch, which is usually the next event, out of the heap.
	earliest event
	heap     []event
	// scheduled counts the events so far.
	scheduled uint64
}

func (q *eventQueue) push(at time.Duration, kind eventKind, h protocols.Host, f *frame) {
	q.scheduled++
	e := event{at, (q.scheduled<<hostBits|uint64(h))<<kindBits | uint64(kind), f}
	if at < q.nextTime() {
		if e, q.earliest = q.earliest, e; e.tag == 0 {
			return
		}
	}
	q.heap = append(q.heap, e)
	q.siftUp(len(q.heap)-1, e)
}

// siftUp puts an event in the hole at i, or as far above it as it belongs.
func (q *eventQueue) siftUp(i int, e event) {
	h := q.heap
	for ; i > 0 && e.before(h[(i-1)/2]) == 1; i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
	}
	h[i] = e
}

func (q *eventQueue) pop() event {
	if e := q.earliest; e.tag != 0 {
		q.earliest.tag = 0
		return e
	}
	h, last := q.heap, len(q.heap)-1
	top, hole := h[0], 0
	for child := 1; child < last; hole, child = child, 2*child+1 {
		child += h[child+1].before(h[child])
		h[hole] = h[child]
	}
	if hole < last {
		q.siftUp(hole, h[last])
	}
	q.heap = h[:last]
	return top
}

// nextTime returns the time of the first event, or never.
func (q *eventQueue) nextTime() time.Duration {
	switch {
	case q.earliest.tag != 0:
		return q.earliest.at
	case len(q.heap) > 0:
		return q.heap[0].at
	}
	return never
}

// frameQueue is a queue of frames.
type frameQueue struct{ head, tail *frame }

func (q *frameQueue) push(f *frame) {
	if f.next = nil; q.head == nil {
		q.head = f
	} else {
		q.tail.next = f
	}
	q.tail = f
}

func (q *frameQueue) pop() *frame {
	f := q.head
	if f != nil {
		q.head = f.next
	}
	return f
}
