package multipaxos

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// phase2 is a leader's state for the slots of one set of acceptors.
type phase2 struct {
	// sent is the last slot that has left the batch.
	sent Slot
	// votes holds who has accepted each slot after the chosen prefix.
	votes parts.Window[Slot, parts.HostSet]
	// counted holds the slot up to which each host's votes are in.
	counted [protocols.MaxServers]Slot
	// sealed says that the last slot holds a reconfiguration.
	sealed bool
	// nearest holds the acceptors that first answered the heartbeat of round.
	nearest, responders parts.HostSet
	round               leader.Round
}

// Propose gives an entry the next slot, which the next Flush sends.
func (r *replica) Propose(e protocols.Entry) bool {
	if r.Serving {
		r.propose(e)
	}
	return r.Serving
}

func (r *replica) propose(e protocols.Entry) {
	r.seq++
	v := Value{Origin: r.ballot, Seq: r.seq, Data: e}
	if r.phase == accepting && !r.phase2.sealed && len(r.backlog) == 0 {
		r.assignSlot(v)
	} else {
		r.backlog = append(r.backlog, v)
	}
}

func (r *replica) assignSlot(v Value) {
	r.log.Append(v)
	_, r.phase2.sealed = v.Data.(*Reconfiguration)
}

func (r *replica) drainBacklog() {
	for ; len(r.backlog) > 0 && r.phase == accepting && !r.phase2.sealed; r.backlog = r.backlog[1:] {
		r.assignSlot(r.backlog[0])
	}
}

// replicate is phase 2a. The leader's own acceptor writes beside the others'.
func (r *replica) replicate() {
	if last := r.log.Last(); r.Batcher.Ready(last - r.phase2.sent) {
		r.accept(&Accept{
			Ballot: r.ballot, First: r.phase2.sent + 1, Values: r.log.Range(r.phase2.sent+1, last),
		})
		r.phase2.sent = last
	}
	for i := range r.Progress {
		r.Progress[i].Deferred = r.skippedByThrifty(&r.Progress[i])
	}
	r.Replicate(&r.log, r.phase2.sent, func(first Slot, values []Value) protocols.Message {
		return &Accept{r.ballot, first, values, r.chosen}
	})
}

// skippedByThrifty reports whether thrifty sending leaves an acceptor out for now. It sends
// to the nearest quorum, and to the rest in bulk with each heartbeat.
func (r *replica) skippedByThrifty(p *leader.Progress) bool {
	return r.options.thrifty && r.phase2.nearest != 0 && !r.phase2.nearest.Has(p.Host) &&
		r.Acceptors.Has(p.Member) && r.transfer.To != p && !p.HasBacklog()
}

func (r *replica) tickHeartbeat() {
	r.TickHeartbeat(r.log.Last())
	r.phase2.round, r.phase2.responders = r.Progress.Round(r.Self), 0
	r.recordNearest(r.Self.Host, &leader.HeartbeatReply{
		Epoch: r.LeaderEpoch(), Round: r.phase2.round, Incarnation: r.Self.Incarnation,
	})
	if r.phase == preparing {
		r.sendPrepares()
	}
}

// FollowLeader accepts a message's sender as leader, or else rejects its ballot.
// Accepting a ballot promises it too: otherwise a late Accept of a lower one could
// overwrite a value that has been chosen.
func (r *replica) FollowLeader(from protocols.Host, e protocols.Epoch) bool {
	b := Ballot(e)
	if b < r.promised {
		r.Send(from, &Promised{r.promised})
		return false
	}
	r.promise(b)
	if b != r.leaseBallot && r.Settings.ReadMode == protocols.ReadLease {
		r.previousLeaseExpiry = r.election.LeaseExpiry()
	}
	r.phase, r.hasLeader, r.leaseBallot = following, true, b
	r.election.RecordLeaderContact()
	return true
}

// recordNearest finds the first quorum to acknowledge each periodic heartbeat.
func (r *replica) recordNearest(from protocols.Host, m *leader.HeartbeatReply) {
	p := &r.phase2
	isCurrent := r.IsLeader() && m.Epoch == r.LeaderEpoch() && m.Round == p.round
	if !isCurrent || !r.Acceptors.Has(parts.Member{Host: from, Incarnation: m.Incarnation}) {
		return
	}
	p.responders.Add(from)
	if p.responders.Len() == r.options.phase2Quorum(r.Acceptors) {
		p.nearest = p.responders
	}
}

func (r *replica) onAccept(from protocols.Host, m *Accept) {
	if !r.FollowLeader(from, protocols.Epoch(m.Ballot)) {
		return
	}
	// Only a wiped acceptor is more than a window behind. Its hole would be as long
	// as the whole log, so it accepts nothing until it has caught up.
	if m.First > r.accepted.End()+Slot(r.Settings.Window) {
		m = &Accept{Ballot: m.Ballot, First: m.First, Chosen: m.Chosen}
	}
	r.accept(m)
	r.LearnCommit(m.Chosen)
}

// accept is phase 2b. It needs no earlier slot: holes are filled later.
func (r *replica) accept(m *Accept) {
	if len(m.Values) > 0 {
		r.store(m)
		r.Env.Persist(m)
	}
	last := m.First + Slot(len(m.Values)) - 1
	r.SendDurable(m.Ballot.proposer(), &Accepted{
		m.Ballot, m.First, last, min(r.acceptedPrefix(), last), r.Self.Incarnation,
	})
}

func (r *replica) store(m *Accept) {
	for i, v := range m.Values {
		if slot := r.accepted.Put(m.First + Slot(i)); slot != nil {
			*slot = Proposal{m.Ballot, v}
		}
	}
}

// acceptedPrefix returns the end of the prefix that is chosen or accepted in the promised ballot.
func (r *replica) acceptedPrefix() Slot {
	r.acceptedThrough = max(r.acceptedThrough, r.chosen)
	for {
		p := r.accepted.Get(r.acceptedThrough + 1)
		if p == nil || p.Ballot != r.promised {
			return r.acceptedThrough
		}
		r.acceptedThrough++
	}
}

// onAccepted counts each slot by itself. A slot is chosen once a quorum has
// accepted it in one ballot, whatever became of the slots before it.
func (r *replica) onAccepted(from protocols.Host, m *Accepted) {
	if !r.IsLeader() || m.Ballot != r.ballot {
		return
	}
	p := r.Progress.RecordReply(parts.Member{Host: from, Incarnation: m.Incarnation})
	if p == nil {
		return
	}
	if m.Through+1 < m.First {
		p.RecordRejection(m.First-1, m.Through+1)
	} else {
		p.RecordAck(m.Through)
	}
	if r.phase != accepting || !r.Acceptors.Has(p.Member) {
		return
	}
	first, votes := m.First, &r.phase2.votes
	if m.Through+1 >= first {
		first = r.phase2.counted[from] + 1 // this covers any answers that were lost
		r.phase2.counted[from] = max(first-1, m.Last)
	}
	votes.Advance(r.chosen + 1)
	for s := max(first, r.chosen+1); s <= m.Last; s++ {
		votes.Put(s).Add(from)
	}
	chosen, quorum := r.chosen, r.options.phase2Quorum(r.Acceptors)
	for v := votes.Get(chosen + 1); v != nil && v.Len() >= quorum; v = votes.Get(chosen + 1) {
		chosen++
	}
	r.learn(chosen)
}
