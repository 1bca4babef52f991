package mencius

import (
	"slices"
	"sort"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// sequence is a replica's view of one coordinator's instances. It stores only the
// turns that have a value, so a run of no-ops costs nothing (§6).
//
// Invariant: base <= learned <= received.
type sequence struct {
	coordinator  protocols.Host
	replicaCount int

	// Turns up to base are compacted. Those up to learned are decided. For those up
	// to received, the coordinator's proposal or the outcome is known.
	base, learned, received Turn
	// values holds the chosen values up to learned, and then the suggested ones.
	values []*instanceState
	// requestCount is the number of requests in values.
	requestCount int

	// The acceptor's state for revocations. One promise covers every turn up to
	// promisedThrough, which may be more than a Prepare asked for; that is safe.
	promised        Ballot
	promisedThrough Turn
	accepted        []Propose

	revoker
	// fetchMark is learned at the last heartbeat, and fetchTicks counts the
	// heartbeats for which it has stayed behind a peer's.
	fetchMark  Turn
	fetchTicks int
}

// instanceState is a value with what this replica tracks about it.
type instanceState struct {
	Value
	// proposal is set if this replica suggested the value and owes the replies.
	proposal *proposal
}

// instanceOf returns the position of turn t in the total order.
func (s *sequence) instanceOf(t Turn) Instance {
	return Instance(t)*Instance(s.replicaCount) + Instance(s.coordinator)
}

// lastTurnUpTo returns the last turn whose instance is at most i.
func (s *sequence) lastTurnUpTo(i Instance) Turn {
	return Turn((i - min(i, Instance(s.coordinator))) / Instance(s.replicaCount))
}

// indexAfter returns the index in values of the first value after turn t.
func (s *sequence) indexAfter(t Turn) int {
	return sort.Search(len(s.values), func(i int) bool { return s.values[i].Turn > t })
}

// valuesIn returns the values in the turns (after, through].
func (s *sequence) valuesIn(after, through Turn) []*instanceState {
	return s.values[s.indexAfter(after):s.indexAfter(max(after, through))]
}

// undecided returns the suggestions whose outcome is unknown.
func (s *sequence) undecided() []*instanceState { return s.values[s.indexAfter(s.learned):] }

// rangeOf returns the turns in (after, through], and their encoded size. The range
// ends early, after the value with which it reaches maxBytes.
func (s *sequence) rangeOf(after, through Turn, maxBytes int) (r Range, bytes int) {
	r = Range{Coordinator: s.coordinator, After: after, Through: through}
	var codec wire.Codec
	for _, v := range s.valuesIn(after, through) {
		if bytes >= maxBytes {
			r.Through = v.Turn - 1
			break
		}
		r.Values = append(r.Values, v.Value)
		bytes += codec.Size(&v.Value)
	}
	return r, bytes
}

// clip returns the part of r in the turns (after, through].
func (r Range) clip(after, through Turn) Range {
	r.After, r.Through = max(r.After, after), min(r.Through, through)
	first := sort.Search(len(r.Values), func(i int) bool { return r.Values[i].Turn > r.After })
	end := sort.Search(len(r.Values), func(i int) bool { return r.Values[i].Turn > r.Through })
	r.Values = r.Values[first:max(first, end)]
	return r
}

// extends reports whether r adds turns to a prefix that ends at t, with no gap.
func (r Range) extends(t Turn) bool { return r.After <= t && t < r.Through }

// replaceValues replaces values[first:end] with the values of r.
func (s *sequence) replaceValues(first, end int, r Range) {
	for _, v := range s.values[first:end] {
		s.requestCount -= len(v.Entries)
	}
	added := make([]*instanceState, len(r.Values))
	for i, v := range r.Values {
		added[i] = &instanceState{Value: v}
		s.requestCount += len(v.Entries)
	}
	s.values = slices.Replace(s.values, first, end, added...)
}

// addSuggested stores the coordinator's proposals in r, which must not leave a gap.
func (s *sequence) addSuggested(r Range) {
	if r.After > s.received {
		protocols.Failf("turns of %v after %d leave a gap after %d", s.coordinator, r.After, s.received)
	}
	s.replaceValues(len(s.values), len(s.values), r.clip(s.received, r.Through))
	s.received = max(s.received, r.Through)
	s.markChosen(s.learned)
}

// addLearned stores the outcome of r, which must extend the learned prefix.
func (s *sequence) addLearned(r Range) {
	if !r.extends(s.learned) {
		protocols.Failf("turns (%d, %d] of %v do not extend %d", r.After, r.Through, s.coordinator, s.learned)
	}
	s.replaceValues(s.indexAfter(s.learned), s.indexAfter(r.Through), r.clip(s.learned, r.Through))
	s.received = max(s.received, r.Through)
	s.markChosen(r.Through)
}

// markChosen learns the suggestions up to turn through, and the skips after them.
// Others may propose only a no-op, so a skip is chosen as soon as it is made (§4.2).
func (s *sequence) markChosen(through Turn) {
	s.learned = max(s.learned, through)
	if undecided := s.undecided(); len(undecided) > 0 {
		s.learned = undecided[0].Turn - 1
	} else {
		s.learned = s.received
	}
	s.accepted = slices.DeleteFunc(s.accepted, func(p Propose) bool { return p.Range.Through <= s.learned })
}

// compact drops the turns up to through, which are part of the applied state.
func (s *sequence) compact(through Turn) {
	end := s.indexAfter(through)
	for _, v := range s.values[:end] {
		s.requestCount -= len(v.Entries)
	}
	clear(s.values[:end])
	s.values, s.base, s.received = s.values[end:], max(s.base, through), max(s.received, through)
	s.markChosen(through)
}
