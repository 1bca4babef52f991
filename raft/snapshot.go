package raft

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

func (r *server) TakeSnapshot() *parts.Snapshot {
	meta := &SnapshotMeta{
		LastIncludedTerm: r.termAt(r.commitIndex), Configuration: *r.configurations[0].Configuration,
	}
	return &parts.Snapshot{Index: r.commitIndex, Meta: meta, State: r.App.Snapshot()}
}

// compact drops applied entries (§5.1), but for those that a follower is about to need.
func (r *server) compact(upTo Index) {
	base := r.options.compactionIndex(r.log.Base(), r.CompactionLimit(upTo), r.commitIndex)
	if base > r.log.Base() {
		r.baseTerm = r.termAt(base)
		r.log.Compact(base)
	}
}

// checkpointRecords returns all persistent state, with s in place of the log up to s.Index.
func (r *server) checkpointRecords(s *parts.Snapshot) []protocols.Record {
	suffix := &Appended{First: s.Index + 1, Entries: r.log.Range(s.Index+1, r.persisted)}
	return []protocols.Record{new(r.HardState), s, suffix}
}

// onChunk is InstallSnapshot (Figure 5.3).
func (r *server) onChunk(from protocols.Addr, m *parts.Chunk) {
	r.observeTerm(m.Epoch)
	if r.state == stateLeader {
		return
	}
	if s := r.Snapshots.Receive(from, m, r.commitIndex); s != nil {
		r.restore(s)
		r.Env.Checkpoint(r.checkpointRecords(s))
	}
}

// restore starts the log from a snapshot. Entries after it stay if they
// continue it, because they may have been acknowledged.
func (r *server) restore(s *parts.Snapshot) {
	meta := s.Meta.(*SnapshotMeta)
	var kept []Entry
	if s.Index < r.log.Last() && r.termAt(s.Index) == meta.LastIncludedTerm {
		kept = r.log.Range(s.Index+1, r.log.Last())
	}
	r.log = parts.Entries[Entry]{}
	r.log.Compact(s.Index)
	r.baseTerm, r.commitIndex, r.Snapshots.Last = meta.LastIncludedTerm, s.Index, s.Index
	r.configurations = []configurationAt{{&meta.Configuration, s.Index}}
	r.append(kept...)
	r.persisted = r.log.Last()
	r.App.Restore(s.State)
}
