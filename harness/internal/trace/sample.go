package trace

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
)

// SampleSize is the most operations that a Sample holds.
const SampleSize = 1024

// Sample keeps a value for a uniform sample of operations, however many there
// turn out to be. An operation's ID alone decides whether it is included, so slow
// operations are as likely as fast ones. The zero Sample is empty.
type Sample[T any] struct {
	mask  uint64
	items []sampled[T]
}

type sampled[T any] struct {
	id    protocols.OperationID
	value T
}

// Includes reports whether the operation belongs to the sample. Once false for an
// ID, it stays false.
func (s *Sample[T]) Includes(op protocols.OperationID) bool {
	return protocols.HashCombine(0, uint64(op))&s.mask == 0
}

// Add keeps the value of an included operation, and halves the sample when it is full.
func (s *Sample[T]) Add(op protocols.OperationID, value T) {
	s.items = append(s.items, sampled[T]{op, value})
	if len(s.items) > SampleSize {
		s.mask = s.mask<<1 | 1
		s.items = slices.DeleteFunc(s.items, func(i sampled[T]) bool { return !s.Includes(i.id) })
	}
}

// Mask returns the sampling mask. Each set bit halves the sampling rate.
func (s *Sample[T]) Mask() uint64 { return s.mask }

// MergeMask lowers an empty sample's rate to that of another, whose values it will take.
func (s *Sample[T]) MergeMask(mask uint64) { s.mask |= mask }

// SetExpectedCount lowers an empty sample's rate to suit about n operations, which avoids
// tracing those that would be dropped.
func (s *Sample[T]) SetExpectedCount(n float64) {
	for ; n > SampleSize; n /= 2 {
		s.mask = s.mask<<1 | 1
	}
}

// Values returns the sample, in the order of addition.
func (s *Sample[T]) Values() []T {
	values := make([]T, len(s.items))
	for i, item := range s.items {
		values[i] = item.value
	}
	return values
}
