package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols"
)

// Linearizable checks a history in O(n log n), by the method of Gibbons and
// Korach ("Testing Shared Memories", 1997).
//
// Every write stores its own ID, so each read names the write that it saw, and
// each increment or swap the write that it replaced. That fixes the order within
// a chain: a put, and all that descends from it. Chains of one key cannot
// interleave, so it remains to order whole chains (chains.go).
//
// A scan counts here as one read of each of its keys. Its atomicity takes a search (scans.go).
func Linearizable(h *history.History) Result {
	c := &checker{
		History: h, index: history.NewIndex(h.Ops), versions: make([]version, len(h.Ops)),
		initial: map[protocols.Key]opIndex{}, inferred: map[opIndex]int64{}, result: Result{Verdict: OK},
	}
	for i := range h.Ops {
		if !c.linkOperation(opIndex(i)) {
			return c.result
		}
	}
	c.orderChains()
	if c.hasScans && c.result.Verdict == OK {
		c.checkScans()
	}
	return c.result
}

// opIndex is an index in History.Ops. Indexes past the end stand for keys' initial values.
type opIndex int32

// optionalIndex is an opIndex plus one, so that the zero value is none.
type optionalIndex int32

func newOptionalIndex(o opIndex) optionalIndex { return optionalIndex(o + 1) }
func (o optionalIndex) get() (opIndex, bool)   { return opIndex(o - 1), o != 0 }

// version is what is known of the value that one operation wrote.
type version struct {
	// next replaced it. Of the operations that only read it, firstRead returned first and
	// lastRead was called last.
	next, firstRead, lastRead optionalIndex
}

type checker struct {
	*history.History
	index    history.Index
	versions []version
	initial  map[protocols.Key]opIndex
	keys     []protocols.Key // of the initial values
	// inferred holds the numbers that readers observed of indeterminate increments.
	inferred map[opIndex]int64
	hasScans bool
	result   Result
}

// callTime returns the earliest time at which an operation can have taken effect.
func (c *checker) callTime(o opIndex) time.Duration {
	if int(o) >= len(c.Ops) {
		return -history.Never
	}
	return c.Ops[o].Call
}

// returnTime returns the latest time at which an operation can have taken effect.
func (c *checker) returnTime(o opIndex) time.Duration {
	switch {
	case int(o) >= len(c.Ops):
		return -history.Never
	case !c.Ops[o].Finished():
		return history.Never
	}
	return c.Ops[o].Return + c.ClockUncertainty
}

// replaces reports whether an answered operation replaced the value that it saw.
func replaces(o *history.Op) bool {
	return o.Kind == protocols.Increment || o.Kind == protocols.CompareAndSwap && o.Observed.Number == int64(o.Expect)
}

// linkOperation links an operation to the writes that it observed.
func (c *checker) linkOperation(i opIndex) bool {
	o := &c.Ops[i]
	switch {
	case !o.Finished() || o.Kind == protocols.Put || o.Kind == protocols.Insert:
		return true
	case o.Kind == protocols.Scan:
		c.hasScans = true
		rows := c.Rows[o.ID]
		if len(rows) != int(o.Count) {
			return c.recordViolation(fmt.Sprintf("a scan of %d keys returned %d", o.Count, len(rows)), i)
		}
		for k, observed := range rows {
			if !c.recordRead(i, o.Key+protocols.Key(k), observed) {
				return false
			}
		}
		return true
	case !replaces(o):
		return c.recordRead(i, o.Key, o.Observed)
	}
	w, ok := c.findWriter(i, o.Key, o.Observed)
	if !ok {
		return false
	}
	if other, taken := c.versions[w].next.get(); taken {
		return c.recordViolation("two operations replaced the same value, so one update is lost", w, other, i)
	}
	c.versions[w].next = newOptionalIndex(i)
	return true
}

func (c *checker) recordRead(i opIndex, key protocols.Key, observed protocols.Value) bool {
	w, ok := c.findWriter(i, key, observed)
	if !ok {
		return false
	}
	v := &c.versions[w]
	if first, ok := v.firstRead.get(); !ok || c.returnTime(i) < c.returnTime(first) {
		v.firstRead = newOptionalIndex(i)
	}
	if last, ok := v.lastRead.get(); !ok || c.callTime(i) > c.callTime(last) {
		v.lastRead = newOptionalIndex(i)
	}
	return true
}

// findWriter returns the operation that wrote what a reader saw.
func (c *checker) findWriter(reader opIndex, key protocols.Key, observed protocols.Value) (opIndex, bool) {
	if observed == (protocols.Value{}) {
		return c.initialVersion(key), true
	}
	at, found := c.index.Find(observed.WriteID)
	w := opIndex(at)
	if !found || c.Ops[w].Key != key || c.Ops[w].Call == history.Never || !c.Ops[w].Writes() {
		return 0, c.recordViolation("an operation saw a value that nobody wrote to its key", reader)
	}
	if o := &c.Ops[w]; o.Finished() && o.Kind == protocols.CompareAndSwap && !replaces(o) {
		return 0, c.recordViolation("an operation saw the value of a compare-and-swap that failed", w, reader)
	} else if _, inferred := c.inferred[w]; !o.Finished() && o.Kind == protocols.Increment && !inferred {
		c.inferred[w] = observed.Number
	}
	if c.storedNumber(w) != observed.Number {
		reason := fmt.Sprintf("an operation saw %d where the write stored %d, as when a command runs twice",
			observed.Number, c.storedNumber(w))
		return 0, c.recordViolation(reason, w, reader)
	}
	return w, true
}

func (c *checker) initialVersion(key protocols.Key) opIndex {
	w, ok := c.initial[key]
	if !ok {
		w = opIndex(len(c.versions))
		c.initial[key], c.keys, c.versions = w, append(c.keys, key), append(c.versions, version{})
	}
	return w
}

// storedNumber returns the number that a write stored.
func (c *checker) storedNumber(w opIndex) int64 {
	if int(w) >= len(c.Ops) {
		return 0
	}
	o := &c.Ops[w]
	switch {
	case o.Kind != protocols.Increment:
		return int64(o.Number)
	case o.Finished():
		return o.Observed.Number + int64(o.Number)
	}
	return c.inferred[w]
}

// recordViolation records a violation, and returns false.
func (c *checker) recordViolation(reason string, ops ...opIndex) bool {
	c.result = Result{Verdict: Violation, Reason: reason}
	slices.SortFunc(ops, func(a, b opIndex) int {
		return cmp.Or(cmp.Compare(c.callTime(a), c.callTime(b)), cmp.Compare(a, b))
	})
	for _, i := range slices.Compact(ops) {
		if int(i) < len(c.Ops) {
			c.result.Evidence = append(c.result.Evidence, newEvidence(c.History, &c.Ops[i]))
		}
	}
	return false
}
