package check

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols"
)

// scanSearch decides whether the scans of a history are atomic, once each key is known to be
// linearizable by itself. It builds a linearization in order of return times, and takes each
// operation as late as it can. Its only choices are the orders of one key's concurrent chains.
// When operations wait for each other in a cycle, it records the choices that the cycle
// depends on as a nogood and undoes the latest. A cycle that depends on none is a violation.
type scanSearch struct {
	*checker
	chains []scanChain
	// chainByHead holds the index in chains of the chain that each head starts.
	chainByHead map[opIndex]int
	// readers holds the operations that read each version without replacing it.
	readers [][]opIndex
	// depth holds each operation's depth in the recursion, zero if pending, or linearized.
	depth []int32
	order []opIndex
	// deadline is the earliest return of a pending operation, and returnIndex its rank.
	deadline    time.Duration
	returnIndex int
	budget      int
}

const linearized = -1

// scanChain is a chain with its state in the search. It starts when its head is linearized.
type scanChain struct {
	chain
	state *keyState
	// startIndex is its head's index in order, or notStarted. previous and returnIndex are
	// what undoing the start restores.
	startIndex, previous, returnIndex int
	nogoods                           []*conflict
}

const notStarted, noChain = int(^uint(0) >> 1), -1

// keyState holds the chain that a key's value belongs to, and its first that has not started.
type keyState struct{ current, firstPending int }

// choice says that the chain before precedes the chain after.
type choice struct{ before, after int }

// conflict shows that no linearization makes all of some choices.
type conflict struct {
	choices []choice
	ops     []opIndex
	// depth is where the cycle closes. Shallower operations are no part of it.
	depth int32
}

// checkScans records a violation if no one order of all keys explains the scans.
func (c *checker) checkScans() {
	s := newScanSearch(c)
	var byReturn []opIndex
	for i := range c.Ops {
		if c.Ops[i].Finished() {
			byReturn = append(byReturn, opIndex(i))
		}
	}
	slices.SortFunc(byReturn, func(a, b opIndex) int { return cmp.Compare(c.Ops[a].Return, c.Ops[b].Return) })
	for conflictCount := 0; s.returnIndex < len(byReturn); {
		s.deadline = c.returnTime(byReturn[s.returnIndex])
		found := s.linearize(byReturn[s.returnIndex], 1)
		switch {
		case found == nil:
			s.returnIndex++
		case len(found.choices) == 0:
			c.recordViolation("scans saw keys in states that no one order of the writes produces, "+
				"as after a stale read or a scan that is not atomic", found.ops...)
			return
		case s.budget < 0:
			reason := fmt.Sprintf("ordering the scans exceeded its step limit after %d conflicts", conflictCount)
			c.result = Result{Verdict: Unknown, Reason: reason}
			return
		default:
			conflictCount++
			s.backjump(found)
		}
	}
}

func newScanSearch(c *checker) *scanSearch {
	s := &scanSearch{
		checker: c, chainByHead: map[opIndex]int{}, budget: searchBudget + 100*len(c.Ops),
		readers: make([][]opIndex, len(c.versions)), depth: make([]int32, len(c.versions)),
	}
	var chains []chain
	// The check of each key has visited them without a violation.
	c.visitChains(func(ch chain) bool {
		chains = append(chains, ch)
		return true
	})
	slices.SortFunc(chains, compareChains)
	var state *keyState
	for i, ch := range chains {
		if i == 0 || ch.key != chains[i-1].key {
			state = &keyState{current: noChain, firstPending: i}
		}
		s.chains = append(s.chains, scanChain{chain: ch, state: state, startIndex: notStarted})
		if int(ch.head) >= len(c.Ops) {
			s.chains[i].startIndex, s.depth[ch.head], state.current = -1, linearized, i
		} else {
			s.chainByHead[ch.head] = i
		}
	}
	for i := range c.Ops {
		if o := &c.Ops[i]; !replaces(o) {
			for w := range s.listObserved(o) {
				s.readers[w] = append(s.readers[w], opIndex(i))
			}
		}
	}
	return s
}

// listObserved yields the versions that an operation observed.
func (s *scanSearch) listObserved(o *history.Op) iter.Seq[opIndex] {
	return func(yield func(opIndex) bool) {
		values := []protocols.Value{o.Observed}
		if !o.Finished() || o.Kind == protocols.Put || o.Kind == protocols.Insert {
			return
		} else if o.Kind == protocols.Scan {
			values = s.Rows[o.ID]
		}
		for k, value := range values {
			w, written := s.index.Find(value.WriteID)
			if !written {
				w = int(s.initial[o.Key+protocols.Key(k)])
			}
			if !yield(opIndex(w)) {
				return
			}
		}
	}
}

// linearize appends op to the order, after everything that must precede it.
func (s *scanSearch) linearize(op opIndex, depth int32) *conflict {
	s.budget--
	switch {
	case s.depth[op] == linearized:
		return nil
	case s.depth[op] > 0:
		return &conflict{depth: s.depth[op]}
	case s.callTime(op) > s.deadline:
		return &conflict{depth: 1, ops: []opIndex{op}}
	}
	s.depth[op] = depth
	if found := s.linearizePredecessors(op, depth); found != nil {
		s.depth[op] = 0
		if depth >= found.depth {
			found.ops = append(found.ops, op)
		}
		return found
	}
	s.depth[op], s.order = linearized, append(s.order, op)
	return nil
}

func (s *scanSearch) linearizePredecessors(op opIndex, depth int32) *conflict {
	if index, isHead := s.chainByHead[op]; isHead {
		return s.startChain(index, depth)
	}
	for w := range s.listObserved(&s.Ops[op]) {
		if replaces(&s.Ops[op]) {
			return s.linearizeReaders(w, depth)
		}
		if found := s.linearize(w, depth+1); found != nil {
			return found
		}
	}
	return nil
}

// linearizeReaders linearizes a write and its readers, so that its version can be replaced.
func (s *scanSearch) linearizeReaders(w opIndex, depth int32) *conflict {
	found := s.linearize(w, depth+1)
	for i := 0; found == nil && i < len(s.readers[w]); i++ {
		found = s.linearize(s.readers[w][i], depth+1)
	}
	return found
}

// startChain makes a chain its key's current one.
func (s *scanSearch) startChain(index int, depth int32) *conflict {
	ch := &s.chains[index]
	state := ch.state
	// Real time puts some chains first. They are a prefix, since chains are sorted by first return.
	for i := state.firstPending; i < len(s.chains) && s.mustPrecede(i, index); i++ {
		if i != index {
			if found := s.linearize(s.chains[i].head, depth+1); found != nil {
				return found
			}
		}
		if i == state.firstPending && s.chains[i].startIndex != notStarted {
			state.firstPending++
		}
	}
	// Each step may start another chain of the key, which must then end too.
	for {
		current := state.current
		if current != noChain {
			if found := s.linearizeReaders(s.chains[current].tail, depth); found != nil {
				if depth >= found.depth && !s.mustPrecede(current, index) {
					found.choices = append(found.choices, choice{current, index})
				}
				return found
			}
		}
		length := len(s.order)
		for _, nogood := range ch.nogoods {
			if found := s.avoidNogood(nogood, index, depth); found != nil {
				return found
			}
		}
		if current == state.current && length == len(s.order) {
			break
		}
	}
	ch.startIndex, ch.previous, ch.returnIndex = len(s.order), state.current, s.returnIndex
	state.current = index
	return nil
}

func (s *scanSearch) mustPrecede(a, b int) bool {
	return s.chains[a].key == s.chains[b].key && s.chains[a].firstReturn < s.chains[b].lastCall
}

// avoidNogood starts another chain first if starting the chain at index would complete a nogood.
func (s *scanSearch) avoidNogood(nogood *conflict, index int, depth int32) *conflict {
	s.budget -= len(nogood.choices)
	for _, c := range nogood.choices {
		after := s.chains[c.after].startIndex
		if after <= s.chains[c.before].startIndex && (c.before != index || after != notStarted) {
			return nil
		}
	}
	all := &conflict{depth: depth, ops: slices.Clone(nogood.ops)}
	for _, c := range nogood.choices {
		if c.before != index {
			all.choices = append(all.choices, c)
			continue
		}
		found := s.linearize(s.chains[c.after].head, depth+1)
		if found == nil || found.depth > depth {
			return found
		}
		all.choices, all.ops = append(all.choices, found.choices...), append(all.ops, found.ops...)
		all.depth = min(all.depth, found.depth)
	}
	return all
}

// backjump records a nogood, and undoes the order back to its latest choice.
func (s *scanSearch) backjump(nogood *conflict) {
	slices.SortFunc(nogood.choices, func(a, b choice) int { return cmp.Or(a.before-b.before, a.after-b.after) })
	slices.Sort(nogood.ops)
	nogood.choices, nogood.ops = slices.Compact(nogood.choices), slices.Compact(nogood.ops)
	length := 0
	for i, c := range nogood.choices {
		ch := &s.chains[c.before]
		length = max(length, ch.startIndex)
		if i == 0 || c.before != nogood.choices[i-1].before {
			ch.nogoods = append(ch.nogoods, nogood)
		}
	}
	for _, op := range slices.Backward(s.order[length:]) {
		s.depth[op] = 0
		if index, isHead := s.chainByHead[op]; isHead {
			ch := &s.chains[index]
			ch.startIndex, s.returnIndex = notStarted, ch.returnIndex
			ch.state.current, ch.state.firstPending = ch.previous, min(ch.state.firstPending, index)
		}
	}
	s.order = s.order[:length]
}
