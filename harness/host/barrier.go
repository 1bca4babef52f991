package host

import "github.com/quorumlab/quorumlab/protocols"

// WriteSequence counts a host's calls of Runtime.Append and Runtime.Replace.
type WriteSequence uint64

// barrier holds messages until the writes before them are on disk. One sync
// releases every message that it covers, which is group commit.
type barrier struct {
	written, synced WriteSequence
	held            []heldMessage
}

type heldMessage struct {
	Envelope
	requiredSequence WriteSequence
}

func (b *barrier) recordWrite() WriteSequence {
	b.written++
	return b.written
}

// SendDurable waits only for the node's own writes: a witness does not wait
// for the log beside it unless they share a sync anyway.
func (n *node) SendDurable(to protocols.Addr, m protocols.Message) {
	h := n.host
	if !h.config.Durable || n.lastWrite <= h.barrier.synced {
		n.Send(to, m)
		return
	}
	e := Envelope{From: n.self, To: to, Message: m, Cause: h.event}
	h.barrier.held = append(h.barrier.held, heldMessage{e, n.lastWrite})
}

// PendingSync returns the last write that a sync starting now would cover, and
// whether any message waits for one. Writes that no message waits for need no sync.
func (h *Host) PendingSync() (WriteSequence, bool) {
	return h.barrier.written, len(h.barrier.held) > 0
}

// CompleteSync transmits the messages that waited for the writes up to
// sequence. It runs no protocol code.
func (h *Host) CompleteSync(sequence WriteSequence) {
	b := &h.barrier
	b.synced = max(b.synced, sequence)
	waiting := b.held[:0]
	for _, held := range b.held {
		if held.requiredSequence <= b.synced {
			h.runtime.Transmit(held.Envelope)
		} else {
			waiting = append(waiting, held)
		}
	}
	clear(b.held[len(waiting):])
	b.held = waiting
}
