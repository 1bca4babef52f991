package check

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols"
)

// chain is a write with all that read it or descend from it. One chain must
// precede another if its first return is before the other's last call.
type chain struct {
	key                   protocols.Key
	firstReturn, lastCall time.Duration
	// head and tail are its first and last writes.
	head, tail                opIndex
	firstReturnOp, lastCallOp opIndex
}

// isSpan reports whether the chain occupies its key for an interval: from its
// first return to its last call.
func (ch *chain) isSpan() bool { return ch.firstReturn < ch.lastCall }

// visitChains builds every chain, checks the order within it, and passes it to visit.
// It returns false after a violation, or if visit does.
func (c *checker) visitChains(visit func(chain) bool) bool {
	reached := make([]bool, len(c.versions))
	for i := range c.versions {
		head := opIndex(i)
		if !c.isChainHead(head) {
			continue
		}
		ch := chain{head: head, firstReturnOp: head, lastCallOp: head}
		if i < len(c.Ops) {
			ch.key = c.Ops[i].Key
		} else {
			ch.key = c.keys[i-len(c.Ops)]
		}
		for w, more := head, true; more; w, more = c.versions[w].next.get() {
			ch.tail, reached[w] = w, true
			if !c.extendChain(&ch, w, w, w) {
				return false
			}
			first, read := c.versions[w].firstRead.get()
			if read && !c.extendChain(&ch, w, first, opIndex(c.versions[w].lastRead-1)) {
				return false
			}
		}
		ch.firstReturn, ch.lastCall = c.returnTime(ch.firstReturnOp), c.callTime(ch.lastCallOp)
		if !visit(ch) {
			return false
		}
	}
	for i, v := range c.versions {
		if next, replaced := v.next.get(); replaced && !reached[next] {
			return c.recordViolation("updates claim to have replaced each other's values", opIndex(i), next)
		}
	}
	return true
}

// isChainHead reports whether a chain starts at an operation. An indeterminate write
// that no operation observed may never have taken effect.
func (c *checker) isChainHead(w opIndex) bool {
	if int(w) >= len(c.Ops) {
		return true
	}
	if o := &c.Ops[w]; o.Finished() {
		return o.Kind == protocols.Put || o.Kind == protocols.Insert
	}
	return c.versions[w] != version{}
}

// extendChain adds operations that follow all of the chain so far: the write w or its
// reads. Of them, first returned first and last was called last.
func (c *checker) extendChain(ch *chain, w, first, last opIndex) bool {
	if c.returnTime(first) < c.callTime(ch.lastCallOp) {
		return c.recordViolation("an operation returned before one that it depends on was called",
			ch.lastCallOp, w, first)
	}
	if c.returnTime(first) < c.returnTime(ch.firstReturnOp) {
		ch.firstReturnOp = first
	}
	if c.callTime(last) > c.callTime(ch.lastCallOp) {
		ch.lastCallOp = last
	}
	return true
}

func compareChains(a, b chain) int {
	if a.key != b.key {
		return cmp.Compare(a.key, b.key)
	}
	return cmp.Compare(a.firstReturn, b.firstReturn)
}

// orderChains checks that the chains of each key have a total order. They have one
// unless two chains must each precede the other, since any longer cycle contains such
// a pair: two spans that overlap, or a span and a chain that lies within it. So only
// the spans are stored, and the chains of keys that need a search (indeterminate.go).
func (c *checker) orderChains() {
	spanCount, needsSearch := 0, map[protocols.Key]bool{}
	ok := c.visitChains(func(ch chain) bool {
		if ch.isSpan() {
			spanCount++
		}
		if _, isIndeterminate := c.indeterminateHead(&ch); isIndeterminate {
			needsSearch[ch.key] = true
		}
		return true
	})
	if !ok || spanCount+len(needsSearch) == 0 {
		return
	}
	spans, searched := make([]chain, 0, spanCount), []chain(nil)
	c.visitChains(func(ch chain) bool {
		if ch.isSpan() {
			spans = append(spans, ch)
		}
		if needsSearch[ch.key] {
			searched = append(searched, ch)
		}
		return true
	})
	slices.SortFunc(spans, compareChains)
	if a, b := findOverlappingSpans(spans); a != nil {
		c.recordOrderConflict(a, b)
		return
	}
	ok = c.visitChains(func(ch chain) bool {
		span := findEnclosingSpan(spans, &ch)
		return span == nil || c.recordOrderConflict(span, &ch)
	})
	slices.SortFunc(searched, compareChains)
	s := search{checker: c, budget: searchBudget}
	for ok && len(searched) > 0 {
		count := 1
		for count < len(searched) && searched[count].key == searched[0].key {
			count++
		}
		ok, searched = s.resolveIndeterminate(searched[:count]), searched[count:]
	}
}

func (c *checker) recordOrderConflict(a, b *chain) bool {
	return c.recordViolation("two values of one key each had to come before the other, "+
		"as after a stale read or a lost write",
		a.head, a.firstReturnOp, a.lastCallOp, b.head, b.firstReturnOp, b.lastCallOp)
}

// findOverlappingSpans takes spans sorted by compareChains.
func findOverlappingSpans(spans []chain) (a, b *chain) {
	for i := 1; i < len(spans); i++ {
		if a, b := &spans[i-1], &spans[i]; a.key == b.key && b.firstReturn < a.lastCall {
			return a, b
		}
	}
	return nil, nil
}

// findEnclosingSpan returns the span within which a chain that is no span lies, or
// nil. The spans are sorted by compareChains and do not overlap.
func findEnclosingSpan(spans []chain, ch *chain) *chain {
	if ch.isSpan() {
		return nil
	}
	next := sort.Search(len(spans), func(i int) bool {
		return spans[i].key > ch.key || spans[i].key == ch.key && spans[i].firstReturn >= ch.lastCall
	})
	if next > 0 && spans[next-1].key == ch.key && ch.firstReturn < spans[next-1].lastCall {
		return &spans[next-1]
	}
	return nil
}

// hasOrderConflict reports whether two of the chains, which are sorted by
// compareChains, must each precede the other.
func hasOrderConflict(chains []chain) bool {
	spans := slices.DeleteFunc(slices.Clone(chains), func(ch chain) bool { return !ch.isSpan() })
	if a, _ := findOverlappingSpans(spans); a != nil {
		return true
	}
	return slices.ContainsFunc(chains, func(ch chain) bool { return findEnclosingSpan(spans, &ch) != nil })
}

// indeterminateHead reports whether a chain starts with an indeterminate increment or swap,
// and which number that must have replaced.
func (c *checker) indeterminateHead(ch *chain) (replacedNumber int64, ok bool) {
	if int(ch.head) >= len(c.Ops) {
		return 0, false
	}
	return inferReplacedNumber(&c.Ops[ch.head], func() int64 { return c.storedNumber(ch.head) })
}

func inferReplacedNumber(o *history.Op, stored func() int64) (int64, bool) {
	switch o.Kind {
	case protocols.Increment:
		return stored() - int64(o.Number), true
	case protocols.CompareAndSwap:
		return int64(o.Expect), true
	}
	return 0, false
}
