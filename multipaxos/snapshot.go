package multipaxos

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

func (r *replica) TakeSnapshot() *parts.Snapshot {
	state := r.LearnerState
	return &parts.Snapshot{Index: r.chosen, Meta: &state, State: r.App.Snapshot()}
}

// compact drops chosen slots, but for those that an acceptor is about to need.
func (r *replica) compact(upTo Slot) {
	r.log.Compact(r.CompactionLimit(upTo))
}

// checkpointRecords returns all persistent state, with s in place of the slots up to s.Index.
func (r *replica) checkpointRecords(s *parts.Snapshot) []protocols.Record {
	suffix := &AcceptedSuffix{First: s.Index + 1, Accepted: r.reportAccepted(s.Index + 1)}
	return []protocols.Record{&Promised{r.promised}, s, suffix}
}

// onChunk takes a snapshot from the leader or, in phase 1, from an acceptor.
func (r *replica) onChunk(from protocols.Addr, m *parts.Chunk) {
	r.promise(Ballot(m.Epoch))
	if r.phase == accepting {
		return
	}
	if r.IsLeader() && m.Piece.Index > r.chosen {
		r.stepDown() // its App must see each entry, not a snapshot
	}
	if r.phase == preparing {
		r.election.Reset()
	}
	s := r.Snapshots.Receive(from, m, r.chosen)
	if s == nil {
		return
	}
	r.restore(s)
	r.Env.Checkpoint(r.checkpointRecords(s))
	if r.phase == preparing {
		r.prepare(r.phase1.succeeds)
	}
}

// restore keeps what was accepted after the snapshot, which phase 1 may need.
func (r *replica) restore(s *parts.Snapshot) {
	r.chosen, r.LearnerState, r.Snapshots.Last = s.Index, *s.Meta.(*LearnerState), s.Index
	r.log.Compact(s.Index)
	r.accepted.Advance(s.Index + 1)
	r.App.Restore(s.State)
}
