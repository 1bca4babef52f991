package node

import (
	"slices"

	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
)

// portQueue delivers a batch's messages in order of port, and in order of arrival for each port.
// The state of thousands of clients exceeds the cache, and visiting it in address order lets the
// processor prefetch it. In arrival order, the load generator would be slower for a protocol that
// completes operations out of order than for one that does not.
type portQueue struct {
	messages []queuedMessage
	// order holds port<<32 | index in messages.
	order []uint64
}

type queuedMessage struct {
	host.Envelope
	event trace.ID
}

func (q *portQueue) add(e host.Envelope, event trace.ID) {
	q.order = append(q.order, uint64(e.To.Port)<<32|uint64(len(q.messages)))
	q.messages = append(q.messages, queuedMessage{e, event})
}

func (q *portQueue) deliver(h *host.Host) {
	slices.Sort(q.order)
	for _, key := range q.order {
		m := &q.messages[uint32(key)]
		h.Deliver(&m.Envelope, m.event)
	}
	q.messages, q.order = q.messages[:0], q.order[:0]
}
