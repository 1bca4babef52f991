package parts

import (
	"iter"

	"github.com/quorumlab/quorumlab/protocols"
)

const inlineValues = 2

// Window holds a value for each of a run of consecutive numbers, whose start
// only moves forward: a client's outstanding operations, for one. The zero
// Window is empty and starts at 0.
type Window[N ~uint64, T any] struct {
	first, end N
	// The values are in inline until they outgrow it, and then in ring, whose length is a power of
	// two. A closed-loop client's window stays inline, which saves a cache miss for each access.
	ring   []T
	inline [inlineValues]T
}

// First returns the lowest number that the window may hold.
func (w *Window[N, T]) First() N { return w.first }

// End returns the number after the highest that it holds.
func (w *Window[N, T]) End() N { return w.end }

// Get returns the value for n, or nil if n is outside the window. The pointer
// is good until the next Put.
func (w *Window[N, T]) Get(n N) *T {
	if n < w.first || n >= w.end {
		return nil
	}
	if w.ring == nil {
		return &w.inline[n%inlineValues]
	}
	return &w.ring[n&N(len(w.ring)-1)]
}

// Put is Get, but first extends the window to n with zero values.
func (w *Window[N, T]) Put(n N) *T {
	if n >= w.end {
		if size := N(max(len(w.ring), inlineValues)); n-w.first >= size {
			for n-w.first >= size {
				size *= 2
			}
			ring := make([]T, size)
			for i, v := range w.All() {
				ring[i&(size-1)] = *v
			}
			w.ring, w.inline = ring, [inlineValues]T{}
		}
		w.end = n + 1
	}
	return w.Get(n)
}

// Advance drops the values below first.
func (w *Window[N, T]) Advance(first N) {
	var zero T
	for ; w.first < min(first, w.end); w.first++ {
		*w.Get(w.first) = zero
	}
	w.first, w.end = max(w.first, first), max(w.end, first)
}

// All yields the numbers and their values in order.
func (w *Window[N, T]) All() iter.Seq2[N, *T] {
	return func(yield func(N, *T) bool) {
		for n := w.first; n < w.end && yield(n, w.Get(n)); {
			n = max(n+1, w.first)
		}
	}
}

// GrowAndGet returns the element of *byClient at index c, growing the slice if necessary.
func GrowAndGet[T any](byClient *[]T, c protocols.ClientID) *T {
	if missing := int(c) + 1 - len(*byClient); missing > 0 {
		*byClient = append(*byClient, make([]T, missing)...)
	}
	return &(*byClient)[c]
}
