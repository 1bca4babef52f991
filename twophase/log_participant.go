package twophase

import "github.com/quorumlab/quorumlab/protocols"

// onPrepare votes Yes once the batch is on disk. From then on only the
// coordinator's decision, never a timeout or a restart, removes it.
func (s *replica) onPrepare(m *Prepare) {
	if m.Epoch < s.epoch {
		return
	}
	if s.appendBatch(m) {
		s.Env.Persist(m)
	}
	if m.First > s.log.Last()+1 {
		s.Send(s.Group.Leader, &Vote{Epoch: s.epoch, Through: s.log.Last(), Missing: m.First - 1})
		return
	}
	s.commit(m.Committed)
	s.SendDurable(s.Group.Leader, &Vote{Epoch: s.epoch, Through: m.First + protocols.Index(len(m.Entries)) - 1})
}

// appendBatch aborts what the batch's epoch has aborted, and adds the entries that
// continue the log. It reports whether anything changed.
func (s *replica) appendBatch(m *Prepare) (changed bool) {
	changed = m.Epoch > s.epoch
	if changed {
		s.epoch, s.base = m.Epoch, m.Base
		s.log.Truncate(max(m.Base, s.committed))
	}
	if next := s.log.Last() + 1; m.First <= next && next < m.First+protocols.Index(len(m.Entries)) {
		s.log.Append(m.Entries[next-m.First:]...)
		return true
	}
	return changed
}

// commit applies a decision. Every participant voted for what it commits, so
// that is what each one holds. None forces it to disk: the coordinator will repeat it.
func (s *replica) commit(through protocols.Index) {
	for s.committed < min(through, s.log.Last()) {
		s.committed++
		s.App.Commit(s.committed, s.log.At(s.committed).Data)
	}
}

// inquire asks the coordinator and the peers about entries in doubt. If none
// of them knows, the participant blocks.
func (s *replica) inquire() {
	for _, h := range s.Group.Members {
		if h != s.Self.Host && s.committed < s.log.Last() {
			s.Send(h, &Inquiry{})
		}
	}
}

// FollowLeader returns true: the coordinator is fixed, and its decisions hold in every epoch.
func (s *replica) FollowLeader(protocols.Host, protocols.Epoch) bool { return true }

// LearnCommit applies the coordinator's decision.
func (s *replica) LearnCommit(through protocols.Index) { s.commit(through) }

// KnownLeader returns the coordinator, except at the coordinator itself.
func (s *replica) KnownLeader() (protocols.Host, bool) { return s.Group.Leader, !s.isCoordinator() }

// IsVoter returns true: every replica is a participant.
func (s *replica) IsVoter() bool { return true }
