package audit

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
)

// store checks the writes to one replica's state machine against those of all other replicas.
// It needs no log, so it applies to every protocol.
//
// Each write adds an edge from the write that it replaces. The edges of a key must have no
// cycle: a cycle means that two replicas disagree on the order, or that one applied a write
// twice. A replica may skip a blind write that it overwrites, as ABD does.
type store struct {
	protocols.StateMachine
	auditor *auditor
}

// writeID names a write to one key. A transaction has one operation ID for all its keys.
type writeID struct {
	key       protocols.Key
	operation protocols.OperationID
}

// write is a vertex in the graph of one key's writes.
type write struct {
	// replaced is the write that it replaced when a replica first applied it.
	replaced protocols.OperationID
	// successors are the writes that have replaced it at any replica.
	successors []*write
}

// State audits the first store that a node creates while it starts. Any other store is the
// node's scratch space, such as for speculative execution.
func (a *auditor) State(s protocols.StateMachine) protocols.StateMachine {
	if a.starting == nil {
		return s
	}
	audited := &store{s, a}
	a.replicaStores[*a.starting], a.starting = audited, nil
	return audited
}

// Apply runs a command, after checking its position among the writes to its key.
func (s *store) Apply(c *protocols.Command) protocols.Result {
	if c.Writes() && !s.auditor.disabled {
		current := s.Evaluate(&protocols.Command{Op: protocols.Get, Key: c.Key}).Observed
		s.auditor.recordWrite(c, current.WriteID)
	}
	return s.StateMachine.Apply(c)
}

func (a *auditor) recordWrite(c *protocols.Command, replaced protocols.OperationID) {
	previous, _ := a.getOrCreateWrite(writeID{c.Key, replaced})
	w, created := a.getOrCreateWrite(writeID{c.Key, c.ID})
	switch blind := c.Op == protocols.Put || c.Op == protocols.Insert; {
	case created:
		w.replaced = replaced
	case slices.Contains(previous.successors, w):
		return
	case w.reaches(previous):
		a.failf("store invariant violated: %v is applied after %v, but was applied before it or is "+
			"applied twice", c, replaced)
	case !blind:
		a.failf("store invariant violated: %v reads the value of %v, but first read that of %v",
			c, replaced, w.replaced)
	}
	previous.successors = append(previous.successors, w)
}

func (a *auditor) getOrCreateWrite(id writeID) (w *write, created bool) {
	if w := a.writes[id]; w != nil {
		return w, false
	}
	w = &write{}
	a.writes[id] = w
	return w, true
}

// reaches reports whether target is w or follows it.
func (w *write) reaches(target *write) bool {
	visited := map[*write]bool{w: true}
	for stack := []*write{w}; len(stack) > 0 && !visited[target]; {
		top := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for _, next := range top.successors {
			if !visited[next] {
				visited[next] = true
				stack = append(stack, next)
			}
		}
	}
	return visited[target]
}
