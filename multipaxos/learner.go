package multipaxos

import "github.com/quorumlab/quorumlab/protocols"

// LearnCommit applies the slots that the leader knows to be chosen. Only a
// value accepted in the leader's own ballot is sure to be the one that it means.
func (r *replica) LearnCommit(chosen Slot) {
	r.leaderChosen = max(r.leaderChosen, chosen)
	r.learnAccepted(min(r.leaderChosen, r.acceptedPrefix()))
}

func (r *replica) learnAccepted(upTo Slot) {
	for s := r.chosen + 1; s <= upTo; s++ {
		r.log.Append(r.accepted.Get(s).Value)
	}
	r.learn(upTo)
}

// learn applies the log up to a slot.
//
// Paxos alone breaks the Log contract: a leader's sixth value can be chosen where
// its fifth was not, and a deposed leader's value can surface after its successor
// has served. So a value takes effect only if it is its leader's next, and no later
// leader's has. Every replica skips the same ones.
func (r *replica) learn(upTo Slot) {
	for r.chosen < upTo {
		r.chosen++
		v := r.log.At(r.chosen)
		if v.Origin == r.Origin && v.Seq == r.Seq+1 && v.Origin != 0 || v.Origin > r.Origin && v.Seq == 1 {
			r.Origin, r.Seq = v.Origin, v.Seq
			r.apply(v)
		}
		if _, ok := v.Data.(*Reconfiguration); ok && r.phase == accepting {
			r.enterConfiguration()
		}
	}
	r.accepted.Advance(r.chosen + 1)
}

func (r *replica) apply(v Value) {
	switch data := v.Data.(type) {
	case nil:
		if v.Origin == r.ballot && r.IsLeader() {
			r.Serve(protocols.Epoch(r.ballot))
		}
	case *Reconfiguration:
		r.Acceptors, r.Since = data.Acceptors, r.chosen
	default:
		r.App.Commit(r.chosen, data)
	}
}

// recordChosen persists the chosen prefix. Safety would allow a restarted replica to
// learn it again, but that needs a quorum of acceptors that may have been replaced, so
// a reconfiguration is synced at once. Phase 1 would also carry the whole log, so other
// slots are recorded once per heartbeat, with no sync of their own.
func (r *replica) recordChosen() {
	reconfigured := r.Since > r.recorded
	if !reconfigured && (r.chosen == r.recorded || r.Env.Now() < r.recordedAt+r.Settings.Heartbeat) {
		return
	}
	record := &Chosen{r.chosen}
	r.recorded, r.recordedAt = r.chosen, r.Env.Now()
	r.Env.Persist(record)
	if reconfigured {
		r.SendDurable(r.Self.Host, record)
	}
}
