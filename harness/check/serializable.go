package check

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols"
)

// StrictlySerializable checks a history of transactions. Every write returns the
// value that it replaced, so each key's order of versions is known. The history
// is correct exactly if its dependencies and its real-time order have no cycle
// (Adya, 1999).
//
// An indeterminate transaction counts if it was observed. What it replaced is unknown,
// so the graph orders it only after the writes that descend from a key's initial
// value, and each key that it wrote must also be linearizable by itself.
func StrictlySerializable(h *history.History) Result {
	s := &serializer{
		History: h, index: history.NewIndex(h.Ops),
		next: map[versionID]opIndex{}, observed: make([]bool, len(h.Ops)),
	}
	for _, pass := range []func(opIndex, []protocols.Access, []protocols.Value) *Result{s.linkTransaction, s.addDependencies} {
		for i := range h.Ops {
			if o := &h.Ops[i]; o.Finished() {
				if violation := pass(opIndex(i), h.Steps[o.ID], h.Rows[o.ID]); violation != nil {
					return *violation
				}
			}
		}
	}
	s.orderIndeterminate()
	s.addRealTimeEdges()
	if cycle := s.findCycle(); cycle != nil {
		return s.explainCycle(cycle)
	}
	if r := s.checkBalance(); r.Verdict != OK {
		return r
	}
	return s.checkIndeterminateKeys()
}

// versionID identifies a version. Its writer is none for the initial value.
type versionID struct {
	key    protocols.Key
	writer optionalIndex
}

type serializer struct {
	*history.History
	graph
	index history.Index
	// next holds the answered transaction that replaced each version.
	next     map[versionID]opIndex
	observed []bool
}

func (s *serializer) newViolation(reason string, ops ...opIndex) *Result {
	r := &Result{Verdict: Violation, Reason: reason}
	for _, i := range ops {
		r.Evidence = append(r.Evidence, newEvidence(s.History, &s.Ops[i]))
	}
	return r
}

// linkTransaction checks each value against the write that stored it.
func (s *serializer) linkTransaction(t opIndex, steps []protocols.Access, rows []protocols.Value) *Result {
	if len(rows) != len(steps) {
		return s.newViolation(fmt.Sprintf("a transaction of %d steps returned %d values", len(steps), len(rows)), t)
	}
	for i, step := range steps {
		v := s.findVersion(step.Key, rows[i])
		w, written := v.writer.get()
		valid := rows[i] == (protocols.Value{})
		if written {
			valid = w != t && s.canHaveStored(w, step.Key, rows[i].Number)
		}
		if !valid {
			return s.newViolation(fmt.Sprintf("a transaction saw a value that nobody wrote to k%d", step.Key), t)
		}
		if written {
			s.observed[w] = true
		}
		if other, taken := s.next[v]; step.Written && taken {
			const reason = "two transactions replaced the same value of k%d, so one update is lost"
			return s.newViolation(fmt.Sprintf(reason, step.Key), other, t)
		} else if step.Written {
			s.next[v] = t
		}
	}
	return nil
}

func (s *serializer) findVersion(key protocols.Key, v protocols.Value) versionID {
	if w, found := s.index.Find(v.WriteID); found {
		return versionID{key, newOptionalIndex(opIndex(w))}
	}
	return versionID{key: key}
}

// canHaveStored reports whether a transaction can have left a number at a key.
func (s *serializer) canHaveStored(w opIndex, key protocols.Key, number int64) bool {
	o := &s.Ops[w]
	steps, rows := s.Steps[o.ID], s.Rows[o.ID]
	i := slices.IndexFunc(steps, func(a protocols.Access) bool { return a.Key == key && a.Written })
	return i >= 0 && o.Call != history.Never && (i >= len(rows) || rows[i].Number+steps[i].Add == number)
}

// addDependencies puts a transaction after the writes that it saw, and before those that replaced them.
func (s *serializer) addDependencies(t opIndex, steps []protocols.Access, rows []protocols.Value) *Result {
	for i, step := range steps {
		v := s.findVersion(step.Key, rows[i])
		if w, written := v.writer.get(); written {
			s.addEdge(edge{w, t, writeRead, step.Key})
		}
		if next, replaced := s.next[v]; replaced && next != t {
			s.addEdge(edge{t, next, readWrite, step.Key})
		}
	}
	return nil
}

// addRealTimeEdges adds a chain of nodes, one for each return. That takes a linear
// number of edges to put every transaction before those called after it returned.
func (s *serializer) addRealTimeEdges() {
	var returned []opIndex
	for t := range s.Ops {
		if s.Ops[t].Finished() {
			returned = append(returned, opIndex(t))
		}
	}
	slices.SortFunc(returned, func(a, b opIndex) int { return cmp.Compare(s.Ops[a].Return, s.Ops[b].Return) })
	first := opIndex(s.nodeCount)
	for i, t := range returned {
		returnNode := s.addNode()
		s.addEdge(edge{from: t, to: returnNode, kind: realTime})
		if i > 0 {
			s.addEdge(edge{from: returnNode - 1, to: returnNode, kind: realTime})
		}
	}
	for t := range s.Ops {
		n := sort.Search(len(returned), func(i int) bool {
			return s.Ops[returned[i]].Return+s.ClockUncertainty >= s.Ops[t].Call
		})
		if n > 0 {
			s.addEdge(edge{from: first + opIndex(n-1), to: opIndex(t), kind: realTime})
		}
	}
}

func (s *serializer) explainCycle(cycle []edge) Result {
	cycle = slices.DeleteFunc(cycle, func(e edge) bool { return int(e.from) >= len(s.Ops) })
	var ops []opIndex
	var clauses []string
	for i, e := range cycle {
		from, to := s.Ops[e.from].ID, s.Ops[cycle[(i+1)%len(cycle)].from].ID
		ops, clauses = append(ops, e.from), append(clauses, map[dependency]string{
			writeRead:  fmt.Sprintf("%v wrote the k%d that %v saw", from, e.key, to),
			readWrite:  fmt.Sprintf("%v read k%d before %v wrote it", from, e.key, to),
			writeWrite: fmt.Sprintf("%v wrote k%d before %v did", from, e.key, to),
			realTime:   fmt.Sprintf("%v returned before %v was called", from, to),
		}[e.kind])
	}
	return *s.newViolation("transactions depend on each other in a cycle: "+strings.Join(clauses, "; "), ops...)
}

// checkBalance checks that money is conserved: if every transaction adds up to zero,
// so does every read of all the keys. It covers the unanswered transactions too.
func (s *serializer) checkBalance() Result {
	accounts := map[protocols.Key]bool{}
	for _, steps := range s.Steps {
		var sum int64
		for _, step := range steps {
			sum += step.Add
			if step.Written {
				accounts[step.Key] = true
			}
		}
		if sum != 0 {
			return Result{Verdict: OK}
		}
	}
	for t := range s.Ops {
		var total int64
		rows, read := s.Rows[s.Ops[t].ID], 0
		for i := 0; i < len(rows) && len(rows) >= len(accounts); i++ {
			total += rows[i].Number
			if accounts[s.Steps[s.Ops[t].ID][i].Key] {
				read++
			}
		}
		if read == len(accounts) && total != 0 {
			reason := fmt.Sprintf("money is not conserved: an audit adds up to %d, not 0", total)
			return *s.newViolation(reason, opIndex(t))
		}
	}
	return Result{Verdict: OK}
}
