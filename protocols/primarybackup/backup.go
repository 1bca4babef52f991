package primarybackup

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// backupState is what a replica knows of its epoch's primary.
type backupState struct {
	primaryHost protocols.Host
	hasPrimary  bool
	// The log is known to match the primary's up to verified.
	verified, primaryCommitted protocols.Index
	// initial is the empty state, to which an asynchronous replica may have to return.
	initial *parts.Snapshot
}

// FollowLeader accepts a message's sender as primary, unless it has been deposed.
func (r *replica) FollowLeader(from protocols.Host, e protocols.Epoch) bool {
	r.fence(e)
	if e < r.epoch {
		return false
	}
	r.primaryHost, r.hasPrimary, r.readLeaseExpiry = from, true, r.Env.Now()+r.Settings.ElectionMin
	return true
}

// LearnCommit follows the primary's commit index, up to the last verified entry.
func (r *replica) LearnCommit(committed protocols.Index) {
	r.primaryCommitted = max(r.primaryCommitted, committed)
	r.commit(min(r.primaryCommitted, r.verified))
}

// matches reports whether the primary's entry at an index is in this log too.
// Every primary has what was committed, unless commits are asynchronous.
func (r *replica) matches(i protocols.Index, e protocols.Epoch) bool {
	if i <= r.verified || i <= r.committed && !r.config.async {
		return true
	}
	return i >= r.log.Base() && i <= r.log.Last() && r.epochAt(i) == e
}

// onReplicate stores the primary's entries. It replaces only those that differ,
// since the rest may be committed and this replica may be the next primary.
func (r *replica) onReplicate(from protocols.Host, m *Replicate) {
	if !r.FollowLeader(from, m.Epoch) {
		return
	}
	follows, prev, entries := r.matches(m.Prev, m.PrevEpoch), m.Prev, m.Entries
	for follows && len(entries) > 0 && r.matches(prev+1, entries[0].Epoch) {
		prev, entries = prev+1, entries[1:]
	}
	if !follows && prev <= r.committed || len(entries) > 0 && prev < r.committed {
		r.resetState()
		follows = false
	}
	if !follows {
		retry := r.committed
		if m.Prev > r.log.Last() {
			retry = r.log.Last()
		}
		r.Send(from, &ReplicateReply{
			Epoch: r.epoch, Through: retry, Missing: max(m.Prev, 1), Incarnation: r.Self.Incarnation,
		})
		return
	}
	if len(entries) > 0 {
		r.log.Truncate(prev)
		r.log.Append(entries...)
		r.written = prev
		r.persistEntries()
	}
	last := m.Prev + protocols.Index(len(m.Entries))
	r.verified = max(r.verified, last)
	r.LearnCommit(m.Committed)
	r.SendDurable(from, &ReplicateReply{Epoch: r.epoch, Through: last, Incarnation: r.Self.Incarnation})
}

// resetState starts again from nothing, because this replica has applied entries
// that the new primary lacks. These are the writes that asynchronous replication loses.
func (r *replica) resetState() {
	protocols.Assert(r.config.async, "committed entries are never removed")
	r.verified = 0
	r.restore(r.initial)
	r.Env.Checkpoint(r.checkpointRecords(r.initial))
}

func (r *replica) onChunk(from protocols.Addr, m *parts.Chunk) {
	if !r.FollowLeader(from.Host, m.Epoch) {
		return
	}
	if s := r.Snapshots.Receive(from, m, r.committed); s != nil {
		r.restore(s)
		r.Env.Checkpoint(r.checkpointRecords(s))
		r.verified = max(r.verified, s.Index)
	}
}
