package history

import (
	"cmp"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
)

// Index finds operations by their IDs.
type Index struct {
	ops []Op
	// first holds the index of each client's first operation.
	first []int
}

// NewIndex indexes operations that are in order of their IDs.
func NewIndex(ops []Op) Index {
	x := Index{ops: ops}
	for i := range ops {
		for len(x.first) <= int(ops[i].ID.Client()) {
			x.first = append(x.first, i)
		}
	}
	return x
}

// Find returns the index of an operation.
func (x Index) Find(s protocols.OperationID) (int, bool) {
	if c := int(s.Client()); c < len(x.first) && s.Seq() > 0 {
		if i := x.first[c] + int(s.Seq()) - 1; i < len(x.ops) && x.ops[i].ID == s {
			return i, true
		}
	}
	// The history has gaps, or lacks the operation.
	return slices.BinarySearchFunc(x.ops, s, func(o Op, s protocols.OperationID) int { return cmp.Compare(o.ID, s) })
}
