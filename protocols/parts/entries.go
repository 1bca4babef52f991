// Package parts holds the components that replication protocols share, with or
// without a leader: entry storage, batching, flow control, quorums and snapshots.
package parts

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Entries is the part of a log that is in memory. A slice that it has handed
// out never changes, so it may be sent or persisted. The zero Entries is empty.
type Entries[T any] struct {
	base  protocols.Index
	items []T
}

// Base returns the index before the first entry held.
func (e *Entries[T]) Base() protocols.Index { return e.base }

// Last returns the index of the last entry, or Base if there is none.
func (e *Entries[T]) Last() protocols.Index { return e.base + protocols.Index(len(e.items)) }

// At returns the entry at an index above Base.
func (e *Entries[T]) At(i protocols.Index) T { return e.items[i-e.base-1] }

// Range returns the entries from first to last, both included.
func (e *Entries[T]) Range(first, last protocols.Index) []T {
	return slices.Clip(e.items[first-e.base-1 : last-e.base])
}

// Append adds entries after Last.
func (e *Entries[T]) Append(items ...T) {
	if free := cap(e.items) - len(e.items); free < len(items) {
		e.items = slices.Grow(e.items, len(e.items)+len(items)) // append alone grows by only a quarter
	}
	e.items = append(e.items, items...)
}

// Truncate drops the entries after last. The next Append copies the rest,
// because messages in flight still refer to the dropped ones.
func (e *Entries[T]) Truncate(last protocols.Index) {
	if last < e.Last() {
		e.items = slices.Clip(e.items[:last-e.base])
	}
}

// Compact drops the entries up to base, which may be past Last. Their memory is
// freed when the rest next move.
func (e *Entries[T]) Compact(base protocols.Index) {
	if base > e.base {
		e.items, e.base = e.items[min(base, e.Last())-e.base:], base
	}
}

// Batcher applies the shared batch settings to new entries.
type Batcher struct {
	env      protocols.Env
	settings *protocols.Settings
	codec    wire.Codec
	waiting  bool
	deadline protocols.Time
	next     protocols.Time // when the interval after the last batch ends
}

// NewBatcher returns a batcher that owns BatchTimer.
func NewBatcher(env protocols.Env, s *protocols.Settings) Batcher {
	return Batcher{env: env, settings: s}
}

// Ready reports whether the entries that wait should leave now. If they
// should wait for more, BatchTimer brings another Flush in time.
func (b *Batcher) Ready(waiting protocols.Index) bool {
	if waiting == 0 || b.settings.BatchDelay+b.settings.BatchInterval == 0 {
		return waiting > 0
	}
	if early := b.next - b.env.Now(); early > 0 {
		b.env.SetTimer(BatchTimer, early)
		return false
	}
	if !b.waiting {
		b.deadline = b.env.Now() + b.settings.BatchDelay
		b.env.SetTimer(BatchTimer, b.settings.BatchDelay)
	}
	b.waiting = int(waiting) < b.settings.BatchSize && b.env.Now() < b.deadline
	if !b.waiting {
		b.next = b.env.Now() + b.settings.BatchInterval
	}
	return !b.waiting
}

// Cut returns as many of the entries, from the first, as one message may hold.
func Cut[T any, P interface {
	*T
	wire.Message
}](b *Batcher, entries []T) []T {
	batch, _ := CutBytes[T, P](b, entries, b.settings.BatchBytes)
	return batch
}

// CutBytes is Cut with a further limit: the batch ends once it has maxBytes. It
// also returns the batch's encoded size.
func CutBytes[T any, P interface {
	*T
	wire.Message
}](b *Batcher, entries []T, maxBytes int) (batch []T, bytes int) {
	entries = entries[:min(len(entries), b.settings.BatchSize)]
	maxBytes = min(maxBytes, b.settings.BatchBytes)
	for i := range entries {
		bytes += b.codec.Size(P(&entries[i]))
		if bytes >= maxBytes {
			return entries[:i+1], bytes
		}
	}
	return entries, bytes
}
