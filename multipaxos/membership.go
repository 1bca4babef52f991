package multipaxos

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
)

// Reconfiguration follows "Stoppable Paxos" (Lamport, Malkhi and Zhou, 2008). A
// leader proposes nothing after a slot that holds a Reconfiguration until that
// slot is applied, since who decides the later slots depends on it. Then it runs
// phase 1 again, in the same ballot, with those acceptors.

// promotable reports whether this replica may propose. A target member may too,
// since it may not have learnt that it is an acceptor.
func (r *replica) promotable() bool {
	return r.Acceptors.HasHost(r.Self.Host) || slices.Contains(r.targetMembers, r.Self.Host)
}

// Reconfigure sets the target acceptors. An empty set is ignored.
func (r *replica) Reconfigure(members []protocols.Host) {
	if len(members) > 0 {
		r.targetMembers = members
	}
}

// Members returns the acceptors of the next slot.
func (r *replica) Members() []protocols.Member { return r.Acceptors }

// ShouldReplicateTo reports whether a peer is sent values: an acceptor, a learner
// among the target members, or a replica that lacks the slot that removes it.
func (r *replica) ShouldReplicateTo(p *leader.Progress) bool {
	return r.Acceptors.HasHost(p.Host) || slices.Contains(r.targetMembers, p.Host) || p.Match < r.Since
}

// advanceConfiguration proposes the target acceptors once the new ones have caught
// up. One whose disk was wiped is replaced by its new incarnation.
func (r *replica) advanceConfiguration() {
	if !r.Serving || r.phase2.sealed {
		return
	}
	next, ok := r.Progress.NextConfiguration(
		r.Acceptors, r.targetMembers, r.chosen, &r.options.ElectionOptions)
	if ok {
		r.propose(&Reconfiguration{next})
	} else if !r.Acceptors.HasHost(r.Self.Host) && r.transfer.To == nil {
		if successor := r.Progress.ChooseSuccessor(r.Self.Host, r.Acceptors); successor != nil {
			r.Transfer(successor.Host)
		}
	}
}

// enterConfiguration moves a leader past a Reconfiguration, skipped or not. Its
// lease came from the old acceptors, and says nothing of the new.
func (r *replica) enterConfiguration() {
	r.EndLease()
	r.Progress.UpdateIncarnations(r.Acceptors)
	r.prepare(0)
}
