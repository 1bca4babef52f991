package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols"
)

// searchBudget bounds the search, in chains visited, so that the verdict does
// not depend on the machine.
const searchBudget = 200_000_000

// search orders the indeterminate increments and swaps: those that were observed but never
// answered. Only the number that each replaced is known, so it tries each version with that
// number: the tail of another chain, or an indeterminate write that was not observed.
type search struct {
	*checker
	budget int
	// unobserved holds those writes by key, latest first.
	unobserved map[protocols.Key][]opIndex
	// minUnused of them must stay unused in this iteration. reachedLimit is set if that cut it short.
	minUnused    int
	reachedLimit bool
}

// unresolvedChain is a chain whose head has no predecessor assigned yet.
type unresolvedChain struct {
	head           opIndex
	replacedNumber int64
}

// resolveIndeterminate finishes the check of one key's chains, which have no order conflict.
func (s *search) resolveIndeterminate(chains []chain) bool {
	var pending []unresolvedChain
	for i := range chains {
		if replacedNumber, ok := s.indeterminateHead(&chains[i]); ok {
			pending = append(pending, unresolvedChain{chains[i].head, replacedNumber})
		}
	}
	if len(pending) == 0 {
		return true
	}
	key := chains[0].key
	if _, read := s.initial[key]; !read {
		w := s.initialVersion(key)
		chains = append([]chain{{key, -history.Never, -history.Never, w, w, w, w}}, chains...)
	}
	// Iterative deepening: unobserved increments combine in exponentially many ways, and a
	// correct history seldom needs more than a few.
	unobserved := s.listUnobserved(key)
	for limit := 0; limit <= len(unobserved) && s.budget >= 0; limit++ {
		s.minUnused, s.reachedLimit = len(unobserved)-limit, false
		if s.backtrack(chains, pending, unobserved) {
			return true
		} else if !s.reachedLimit {
			break
		}
	}
	if s.budget < 0 {
		s.result = Result{Verdict: Unknown, Reason: fmt.Sprintf(
			"ordering %d unanswered increments and swaps exceeded %d steps", len(pending), searchBudget)}
		return false
	}
	var heads []opIndex
	for _, p := range pending {
		heads = append(heads, p.head)
	}
	return s.recordViolation("an unanswered update took effect, but no value that it could have replaced fits", heads...)
}

func (s *search) listUnobserved(key protocols.Key) []opIndex {
	if s.unobserved == nil {
		s.unobserved = map[protocols.Key][]opIndex{}
		for i := range s.Ops {
			o := &s.Ops[i]
			if o.Writes() && o.Call != history.Never && !o.Finished() && s.versions[i] == (version{}) {
				s.unobserved[o.Key] = append(s.unobserved[o.Key], opIndex(i))
			}
		}
	}
	slices.SortFunc(s.unobserved[key], func(a, b opIndex) int { return cmp.Compare(s.callTime(b), s.callTime(a)) })
	return s.unobserved[key]
}

func (s *search) backtrack(chains []chain, pending []unresolvedChain, unobserved []opIndex) bool {
	s.budget -= 4*len(chains) + len(unobserved) + 100
	if s.budget < 0 {
		return false
	}
	if hasConflict := hasOrderConflict(chains); hasConflict || len(pending) == 0 {
		return !hasConflict
	}
	p := pending[0]
	at := slices.IndexFunc(chains, func(ch chain) bool { return ch.head == p.head })
	b, others := chains[at], slices.Delete(slices.Clone(chains), at, at+1)

	// Of the chains that must precede b, the one called last must not also follow the candidate.
	var latest *chain
	for i := range others {
		d := &others[i]
		if d.firstReturn < b.lastCall && (latest == nil || d.lastCall > latest.lastCall) {
			latest = d
		}
	}
	for i := range slices.Backward(others) {
		a := &others[i]
		fits := s.storedNumber(a.tail) == p.replacedNumber && a.lastCall <= b.firstReturn &&
			(latest == nil || latest == a || latest.lastCall <= a.firstReturn)
		if !fits {
			continue
		}
		joined := insertChain(slices.Delete(slices.Clone(others), i, i+1), joinChains(*a, b))
		if s.backtrack(joined, pending[1:], unobserved) {
			return true
		}
	}

	type effect struct {
		kind           protocols.Op
		number, expect int8
	}
	tried := map[effect]bool{}
	for i, w := range unobserved {
		o := &s.Ops[w]
		e := effect{o.Kind, o.Number, o.Expect}
		if tried[e] || o.Call > b.firstReturn || o.Kind != protocols.Increment && int64(o.Number) != p.replacedNumber {
			continue
		}
		if len(unobserved) == s.minUnused {
			s.reachedLimit = true
			return false
		}
		// An earlier write with the same effect fits no better here, and may be needed elsewhere.
		tried[e] = o.Call <= b.lastCall
		rest := pending[1:]
		if replacedNumber, hasPredecessor := inferReplacedNumber(o, func() int64 { return p.replacedNumber }); hasPredecessor {
			rest = append([]unresolvedChain{{w, replacedNumber}}, rest...)
		}
		a := chain{firstReturn: history.Never, lastCall: o.Call, head: w}
		joined := insertChain(slices.Clone(others), joinChains(a, b))
		if s.backtrack(joined, rest, slices.Delete(slices.Clone(unobserved), i, i+1)) {
			return true
		}
	}
	return false
}

// joinChains returns the chain of a followed immediately by b.
func joinChains(a, b chain) chain {
	b.head, b.firstReturn, b.lastCall = a.head, min(a.firstReturn, b.firstReturn), max(a.lastCall, b.lastCall)
	return b
}

// insertChain inserts a chain in order.
func insertChain(chains []chain, ch chain) []chain {
	at, _ := slices.BinarySearchFunc(chains, ch, compareChains)
	return slices.Insert(chains, at, ch)
}
