package mencius

import (
	"iter"
	"math"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
)

// executor is a replica's position in the total order.
type executor struct {
	// executed is the last instance of the prefix that has been executed.
	executed Instance
	// executedRequestCount counts the requests executed since the start.
	executedRequestCount protocols.Index

	// For out-of-order commit, lastAccess covers the values after executed up to indexed.
	lastAccess map[protocols.Key]keyAccess
	indexed    Instance
}

// keyAccess holds the last instances that may write a key, and that may read or write it.
type keyAccess struct{ write, any Instance }

// prefixEnd returns the last instance before the first that some sequence lacks,
// where each has the turns up to lastTurn(s).
func (r *replica) prefixEnd(lastTurn func(*sequence) Turn) Instance {
	end := Instance(math.MaxUint64)
	for q := range r.sequences {
		s := &r.sequences[q]
		end = min(end, s.instanceOf(lastTurn(s)+1)-1)
	}
	return end
}

// valuesInOrder yields the values of the instances in (after, through].
func (r *replica) valuesInOrder(after, through Instance) iter.Seq2[Instance, *instanceState] {
	return func(yield func(Instance, *instanceState) bool) {
		remaining := make([][]*instanceState, 0, 9)
		for q := range r.sequences {
			s := &r.sequences[q]
			remaining = append(remaining, s.valuesIn(s.lastTurnUpTo(after), s.lastTurnUpTo(through)))
		}
		for {
			next := -1
			for q, values := range remaining {
				if len(values) > 0 && (next < 0 || values[0].Turn < remaining[next][0].Turn) {
					next = q
				}
			}
			if next < 0 {
				return
			}
			v := remaining[next][0]
			remaining[next] = remaining[next][1:]
			if !yield(r.sequences[next].instanceOf(v.Turn), v) {
				return
			}
		}
	}
}

// execute commits each instance once it and all earlier ones are learned.
func (r *replica) execute() {
	if end := r.prefixEnd(func(s *sequence) Turn { return s.learned }); end > r.executed {
		for instance, v := range r.valuesInOrder(r.executed, end) {
			r.executeValue(instance, v)
		}
		r.executed = end
	}
	if r.config.outOfOrder {
		r.executeOutOfOrder()
	}
}

func (r *replica) executeValue(instance Instance, v *instanceState) {
	p := v.proposal
	if p != nil {
		defer r.env.Resume(r.env.Resume(p.trigger))
	}
	for i := range v.Entries {
		request := v.Entries[i].request()
		if p == nil || !p.hasReplied(i) {
			r.executeRequest(request, p != nil)
		}
		r.unindex(instance, request)
	}
	v.proposal = nil
	r.executedRequestCount += protocols.Index(len(v.Entries))
	if !r.config.outOfOrder {
		r.state.Applied(instance)
	}
}

func (r *replica) executeRequest(m *service.Request, reply bool) {
	var result protocols.Result
	var hasResult bool
	if r.config.outOfOrder {
		result, hasResult = r.state.ExecuteUnordered(&m.Command, m.FirstIncomplete())
	} else {
		result, hasResult = r.state.Execute(&m.Command, m.FirstIncomplete())
	}
	if reply {
		r.admission.Release(m)
	}
	// Without a result the request is a duplicate of one that its client has completed.
	if reply && hasResult {
		r.admission.SendReply(m.ID, result)
	}
}

// executeOutOfOrder is §5. An instance whose suggestion is known can only choose that
// or a no-op, so a chosen request that commutes with all earlier suggestions need not
// wait for their outcome. Only the coordinator executes early, since only it replies.
// A request with a conflict waits for the whole prefix, where the paper waits only for
// the conflicting instances.
func (r *replica) executeOutOfOrder() {
	if r.indexed <= r.executed {
		r.indexed, r.lastAccess = r.executed, nil
	}
	known := r.prefixEnd(func(s *sequence) Turn { return s.received })
	chosen := r.own.valuesIn(r.own.lastTurnUpTo(r.indexed), min(r.own.learned, r.own.lastTurnUpTo(known)))
	if len(chosen) == 0 {
		return
	}
	if r.lastAccess == nil {
		r.lastAccess = map[protocols.Key]keyAccess{}
	}
	end := r.own.instanceOf(chosen[len(chosen)-1].Turn)
	for instance, v := range r.valuesInOrder(r.indexed, end) {
		for i := range v.Entries {
			request := v.Entries[i].request()
			hasConflict := r.indexAccess(instance, request)
			if p := v.proposal; p != nil && !hasConflict && !p.hasReplied(i) {
				r.executeEarly(p, i)
			}
		}
	}
	r.indexed = end
}

func (r *replica) executeEarly(p *proposal, i int) {
	defer r.env.Resume(r.env.Resume(p.trigger))
	if p.replied == nil {
		p.replied = make([]bool, len(p.Entries))
	}
	p.replied[i] = true
	r.executeRequest(p.Entries[i].request(), true)
}

// indexAccess adds m to lastAccess, and reports whether it conflicts with an earlier
// request that is not in the executed prefix.
func (r *replica) indexAccess(instance Instance, m *service.Request) (hasConflict bool) {
	for key, end := m.Keys(); key < end; key++ {
		access := r.lastAccess[key]
		hasConflict = hasConflict || access.write > r.executed || m.Writes() && access.any > r.executed
		access.any = instance
		if m.Writes() {
			access.write = instance
		}
		r.lastAccess[key] = access
	}
	return hasConflict
}

// unindex removes the keys that no instance after this one accesses.
func (r *replica) unindex(instance Instance, m *service.Request) {
	if instance > r.indexed {
		return
	}
	for key, end := m.Keys(); key < end; key++ {
		if r.lastAccess[key].any == instance {
			delete(r.lastAccess, key)
		}
	}
}
