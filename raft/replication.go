package raft

import (
	"sort"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// Propose appends an entry, which the next Flush replicates.
func (r *server) Propose(e protocols.Entry) bool {
	if r.Serving {
		r.log.Append(Entry{Term: r.CurrentTerm, Data: e})
	}
	return r.Serving
}

// replicate writes the leader's new entries to its disk and sends them at the
// same time (§10.2.1). It acknowledges them to itself like any follower.
func (r *server) replicate() {
	if r.Batcher.Ready(r.log.Last() - r.persisted) {
		r.persistEntries()
		r.acknowledge(r.Self.Host, r.persisted)
	}
	r.Replicate(&r.log, r.persisted, func(first Index, entries []Entry) protocols.Message {
		return &AppendEntries{r.CurrentTerm, first - 1, r.termAt(first - 1), entries, r.commitIndex}
	})
}

// FollowLeader accepts a message's sender as leader, unless its term is over.
func (r *server) FollowLeader(from protocols.Host, t Term) bool {
	r.observeTerm(t)
	if t < r.CurrentTerm {
		return false
	}
	if r.state == stateLeader {
		protocols.Failf("term %d has two leaders: %v and %v", t, r.Self.Host, from)
	}
	r.state, r.leaderID, r.hasLeader = stateFollower, from, true
	r.election.RecordLeaderContact()
	return true
}

// rejectStaleLeader sends the current term to the leader of an earlier one.
func (r *server) rejectStaleLeader(to protocols.Host) {
	r.Send(to, &leader.HeartbeatReply{Epoch: r.CurrentTerm, Incarnation: r.Self.Incarnation})
}

// onAppendEntries is the receiver's side of Figure 3.1.
func (r *server) onAppendEntries(from protocols.Host, m *AppendEntries) {
	if !r.FollowLeader(from, m.Term) {
		r.rejectStaleLeader(from)
		return
	}
	// Committed entries match every later leader's, compacted or not.
	if m.PrevLogIndex > r.log.Last() ||
		m.PrevLogIndex > r.commitIndex && r.termAt(m.PrevLogIndex) != m.PrevLogTerm {
		hint := r.lastWithTermUpTo(m.PrevLogTerm, min(m.PrevLogIndex-1, r.log.Last()))
		r.Send(from, &AppendReply{
			Term: r.CurrentTerm, Index: m.PrevLogIndex, HintIndex: hint, HintTerm: r.termAt(hint),
			Incarnation: r.Self.Incarnation,
		})
		return
	}
	// Truncate only at a conflict: a late message must not remove entries that
	// a newer one has added and acknowledged.
	next, entries := m.PrevLogIndex+1, m.Entries
	for len(entries) > 0 && (next <= r.commitIndex || next <= r.log.Last() && r.termAt(next) == entries[0].Term) {
		next, entries = next+1, entries[1:]
	}
	if len(entries) > 0 {
		r.truncate(next - 1)
		r.append(entries...)
		r.persistEntries()
	}
	last := m.PrevLogIndex + Index(len(m.Entries))
	r.matchedIndex = max(r.matchedIndex, last)
	r.LearnCommit(m.LeaderCommit)
	// Even a duplicate waits for the disk, where the original may not be yet.
	r.acknowledge(from, last)
}

// acknowledge reports that the log matches up to index last, once that is on disk.
func (r *server) acknowledge(to protocols.Host, last Index) {
	reply := &AppendReply{Term: r.CurrentTerm, Success: true, Index: last, Incarnation: r.Self.Incarnation}
	r.SendDurable(to, reply)
}

// LearnCommit follows the leader's commit index, but not past what its messages
// have verified: entries after that may be a deposed leader's.
func (r *server) LearnCommit(leaderCommit Index) {
	r.leaderCommit = max(r.leaderCommit, leaderCommit)
	r.commitTo(min(r.leaderCommit, r.matchedIndex))
}

func (r *server) onAppendReply(from protocols.Host, m *AppendReply) {
	p := r.Progress.RecordReply(parts.Member{Host: from, Incarnation: m.Incarnation})
	switch {
	case p == nil:
	case m.Success:
		p.RecordAck(m.Index)
		r.advanceCommitIndex()
	case m.HintIndex < r.log.Base():
		p.RecordRejection(m.Index, m.HintIndex+1)
	default:
		// Back up a term at a time, not an entry at a time.
		p.RecordRejection(m.Index, r.lastWithTermUpTo(m.HintTerm, m.HintIndex)+1)
	}
}

// advanceCommitIndex commits what a majority holds. Only an entry of the
// current term commits by counting (§3.6.2): an older one on a majority can
// still be overwritten, as Figure 3.7 shows.
func (r *server) advanceCommitIndex() {
	n := r.configuration().quorumValue(r.Progress.Match)
	if r.options.commitAfterFlush {
		n = min(n, r.Progress.Match(r.Self))
	}
	if n <= r.commitIndex || r.termAt(n) != r.CurrentTerm {
		return
	}
	r.commitTo(n)
	if !r.Serving && !r.transfer.StoppedServing {
		r.Serve(r.CurrentTerm)
	}
}

func (r *server) commitTo(n Index) {
	for r.commitIndex < n {
		r.commitIndex++
		switch data := r.log.At(r.commitIndex).Data.(type) {
		case nil:
		case *Configuration:
			r.configurations = r.configurations[1:]
		default:
			r.App.Commit(r.commitIndex, data)
		}
	}
}

func (r *server) termAt(i Index) Term {
	if i == r.log.Base() {
		return r.baseTerm
	}
	return r.log.At(i).Term
}

// lastWithTermUpTo returns the last index, at most upTo, whose term is at most
// t, or else the log's base.
func (r *server) lastWithTermUpTo(t Term, upTo Index) Index {
	base := r.log.Base()
	return base + Index(sort.Search(int(upTo-base), func(i int) bool { return r.termAt(base+Index(i)+1) > t }))
}

// append adds entries. A configuration takes effect as soon as it is in the log (§4.1).
func (r *server) append(entries ...Entry) {
	for i, e := range entries {
		if c, ok := e.Data.(*Configuration); ok {
			r.configurations = append(r.configurations, configurationAt{c, r.log.Last() + 1 + Index(i)})
		}
	}
	r.log.Append(entries...)
}

// truncate drops the entries after last, and their configurations.
func (r *server) truncate(last Index) {
	if last < r.commitIndex {
		protocols.Failf("truncation after index %d is below commitIndex %d", last, r.commitIndex)
	}
	r.log.Truncate(last)
	r.persisted = min(r.persisted, last)
	for r.configuration().index > last {
		r.configurations = r.configurations[:len(r.configurations)-1]
	}
}

func (r *server) persistEntries() {
	if last := r.log.Last(); last > r.persisted {
		r.Env.Persist(&Appended{First: r.persisted + 1, Entries: r.log.Range(r.persisted+1, last)})
		r.persisted = last
	}
}
