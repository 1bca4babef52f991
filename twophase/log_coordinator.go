package twophase

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// abort ends the epoch, at a restart or a missing vote. Whatever has no decision
// is presumed aborted, so only the new epoch needs a record. The coordinator
// tells itself when that is on disk, so that no epoch is used twice.
func (s *replica) abort() {
	s.StepDown()
	s.epochDurable, s.prepared = false, s.decided
	m := &Prepare{Epoch: s.epoch + 1, Base: s.decided, First: s.decided + 1}
	s.appendBatch(m)
	s.Env.Persist(m)
	s.SendDurable(s.Self.Host, &Vote{Epoch: s.epoch, Through: s.base})
}

// Propose adds an entry to the batch that the next Flush prepares.
func (s *replica) Propose(e protocols.Entry) bool {
	if s.Serving {
		s.log.Append(Entry{e})
	}
	return s.Serving
}

// prepare is phase 1. Batches are pipelined. The coordinator's own vote needs no fsync: that of
// the decision covers the batch, and without a decision the batch is aborted.
func (s *replica) prepare() {
	if last := s.log.Last(); s.Batcher.Ready(last - s.prepared) {
		s.Env.Persist(s.prepareRecord(s.prepared+1, last))
		s.prepared = last
		s.onVote(s.Self.Host, &Vote{Epoch: s.epoch, Through: last})
	}
	s.Replicate(&s.log, s.prepared, func(first protocols.Index, entries []Entry) protocols.Message {
		return &Prepare{s.epoch, s.base, first, entries, s.committed}
	})
}

// onVote is phase 2: what every participant has voted for commits. The decision
// is on disk before it is sent or applied, or a restart would abort
// what a client was told had committed.
func (s *replica) onVote(from protocols.Host, m *Vote) {
	if m.Epoch != s.epoch {
		return
	}
	if !s.epochDurable {
		s.epochDurable, s.Progress = true, leader.NewProgressTracker(s.Group, s.base)
		s.commit(s.base)
		s.heartbeat()
	}
	p := s.Progress.RecordReply(parts.Member{Host: from})
	if m.Missing > 0 {
		p.RecordRejection(m.Missing, m.Through+1)
		return
	}
	p.RecordAck(m.Through)
	if yes := s.participants.QuorumValue(len(s.participants), s.Progress.Match); yes > s.decided {
		s.decided = yes
		s.Env.Persist(&Decision{yes})
		s.SendDurable(s.Self.Host, &Decision{yes})
	}
}

// heartbeat also repeats the decision, for participants that have missed it.
func (s *replica) heartbeat() {
	s.TickHeartbeat(s.log.Last())
	s.serveIfAcknowledged()
}

// checkParticipants counts an unresponsive participant as a No vote.
func (s *replica) checkParticipants() {
	if active := s.Progress.TakeRecentActive(); s.Serving && len(active) < len(s.participants) {
		s.abort()
	}
}

// serveIfAcknowledged starts serving once every participant has replied in this epoch.
func (s *replica) serveIfAcknowledged() {
	if s.IsLeader() && !s.Serving && s.QuorumRound() > 0 {
		s.Env.SetTimer(parts.ElectionTimer, s.Settings.ElectionMax)
		s.Serve(s.epoch)
	}
}

// QuorumRound returns the latest heartbeat round that every participant has
// acknowledged. A read costs what it does under consensus, with all in place of a majority.
func (s *replica) QuorumRound() leader.Round {
	return s.participants.QuorumValue(len(s.participants), s.Progress.Round)
}

// LeaderEpoch returns the current epoch.
func (s *replica) LeaderEpoch() protocols.Epoch { return s.epoch }

// CommitIndex returns the last applied index.
func (s *replica) CommitIndex() protocols.Index { return s.committed }

// ShouldReplicateTo returns true: every replica is a participant.
func (s *replica) ShouldReplicateTo(*leader.Progress) bool { return true }
