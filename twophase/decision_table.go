package twophase

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// decisionTable holds the latest marked attempt of each transaction, for as long as its
// client may still ask about it.
type decisionTable []parts.Window[protocols.Seq, uint32]

func (l *decisionTable) window(id AttemptID) *parts.Window[protocols.Seq, uint32] {
	return parts.GrowAndGet((*[]parts.Window[protocols.Seq, uint32])(l), id.Operation.Client())
}

func (l *decisionTable) mark(id AttemptID) {
	attempts := l.window(id)
	attempts.Advance(id.Operation.Seq() - protocols.Seq(id.OutstandingCount))
	if attempt := attempts.Put(id.Operation.Seq()); attempt != nil {
		*attempt = max(*attempt, id.Attempt)
	}
}

func (l *decisionTable) latestAttempt(id AttemptID) uint32 {
	if attempt := l.window(id).Get(id.Operation.Seq()); attempt != nil {
		return *attempt
	}
	return 0
}

// contains reports whether exactly this attempt is marked.
func (l *decisionTable) contains(id AttemptID) bool { return l.latestAttempt(id) == id.Attempt }

// isTruncated reports whether the client has acknowledged the transaction, so that the table has dropped it.
func (l *decisionTable) isTruncated(id AttemptID) bool {
	return id.Operation.Seq() < l.window(id).First()
}

// isDecided reports whether this attempt or a later one is marked, or may have been.
func (l *decisionTable) isDecided(id AttemptID) bool {
	return l.latestAttempt(id) >= id.Attempt || l.isTruncated(id)
}

// listIDs lists the attempts whose marks rebuild the table.
func (l *decisionTable) listIDs() (ids []AttemptID) {
	for c := range *l {
		attempts := &(*l)[c]
		for seq, attempt := range attempts.All() {
			operation := protocols.NewOperationID(protocols.ClientID(c), seq)
			ids = append(ids, AttemptID{operation, *attempt, uint32(seq - attempts.First())})
		}
	}
	return ids
}

// digest summarises the marked attempts.
func (l *decisionTable) digest() (sum uint64) {
	for c := range *l {
		for seq, attempt := range (*l)[c].All() {
			operation := protocols.NewOperationID(protocols.ClientID(c), seq)
			sum += protocols.HashCombine(uint64(operation), uint64(*attempt))
		}
	}
	return sum
}

// snapshotState is a snapshot of the committed attempts and of the log entries that are still pending.
type snapshotState[T any, P interface {
	*T
	wire.Message
}] struct {
	committed []AttemptID
	pending   []T
}

func (m *snapshotState[T, P]) Fields(c *wire.Codec) {
	c.Structs(&m.committed)
	c.Structs[T, P](&m.pending)
}

// restore decodes the snapshot, and returns its decision table and the bytes after it.
func (m *snapshotState[T, P]) restore(data []byte) (committed decisionTable, rest []byte) {
	rest, err := wire.Unmarshal(data, m)
	if err != nil {
		panic(fmt.Sprintf("decode the transaction snapshot (%d bytes): %v", len(data), err))
	}
	for _, id := range m.committed {
		committed.mark(id)
	}
	return committed, rest
}

// sortedIDs lists a map's keys in an order that is the same on every run.
func sortedIDs[T any](byID map[AttemptID]T) []AttemptID {
	return slices.SortedFunc(maps.Keys(byID), compareIDs)
}

func compareIDs(a, b AttemptID) int {
	return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Attempt, b.Attempt))
}
