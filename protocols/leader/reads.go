package leader

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// ReadPromise returns the guarantees that s.ReadMode allows.
func ReadPromise(s protocols.Settings) (p protocols.Promise) {
	switch s.ReadMode {
	case protocols.ReadLocal:
		p.NonLinearizableReason = "local reads are not linearizable: a deposed leader may answer them"
	case protocols.ReadLease:
		p.MaxDrift = s.MaxDrift
	}
	return p
}

// readState is the state of the read path. A leader applies each entry as it
// commits, and serves only once it has committed in its own epoch. Its state is
// therefore current while it is the leader, and a read needs only a lease, or a
// heartbeat round that started after the read arrived.
type readState struct {
	lastRound, requiredRound, confirmedRound Round

	// Leader state. roundStarts holds the start times of the unconfirmed rounds.
	roundStarts    parts.Window[Round, protocols.Time]
	leaseExpiry    protocols.Time
	lastReadLeased bool
	pendingQueries []pendingReadIndex

	// Follower state. pendingReplies wait for their Commit index to be applied.
	bootID         uint64
	pendingReplies []*ReadIndexReply
}

type pendingReadIndex struct {
	from  protocols.Addr
	round Round
	query ReadIndex
}

// maxPendingRounds limits roundStarts at a leader that has lost its quorum.
const maxPendingRounds = 1 << 12

func (s *readState) startRound(now protocols.Time) Round {
	s.lastRound++
	s.roundStarts.Advance(s.lastRound - min(s.lastRound, maxPendingRounds))
	*s.roundStarts.Put(s.lastRound) = now
	return s.lastRound
}

func (s *readState) requireNextRound() Round {
	s.requiredRound = s.lastRound + 1
	return s.requiredRound
}

func (s *readState) needsRound() bool { return s.requiredRound > s.lastRound }

func (s *readState) endLease() {
	s.leaseExpiry = 0
	s.roundStarts.Advance(s.lastRound + 1)
}

// reset drops the lease and all pending reads.
func (s *readState) reset() {
	s.endLease()
	s.requiredRound, s.confirmedRound, s.lastReadLeased = 0, s.lastRound, false
	s.pendingQueries, s.pendingReplies = nil, nil
}

// EndLease makes reads wait for a heartbeat round that starts after this call.
func (r *Replica) EndLease() { r.reads.endLease() }

// Read starts a read that bypasses the log. It implements protocols.Reader.
func (r *Replica) Read() (protocols.ReadSequence, bool) {
	s, mode := &r.reads, r.Settings.ReadMode
	if r.Serving {
		s.lastReadLeased = mode == protocols.ReadLocal ||
			mode == protocols.ReadLease && r.Env.Now() < s.leaseExpiry
		if s.lastReadLeased {
			return s.lastRound + 1, true
		}
		return s.requireNextRound(), true
	}
	_, hasLeader := r.protocol.KnownLeader()
	if mode == protocols.ReadFollower && hasLeader && r.protocol.IsVoter() {
		return s.requireNextRound(), true
	}
	return 0, false
}

// FlushReads starts one round for all the reads of a batch, and releases the
// reads that are ready. A log calls it from Flush.
func (r *Replica) FlushReads() {
	if r.IsLeader() {
		r.flushLeaderReads()
	} else if host, ok := r.protocol.KnownLeader(); ok {
		r.flushFollowerReads(host)
	}
}

func (r *Replica) flushLeaderReads() {
	s := &r.reads
	if s.lastReadLeased {
		// The lease covers all earlier reads too. Their round number is skipped.
		s.lastReadLeased = false
		s.lastRound++
		r.App.ReadsReady(s.lastRound)
	}
	if s.needsRound() {
		r.BroadcastHeartbeat()
		r.confirmReads()
	}
}

func (r *Replica) flushFollowerReads(leader protocols.Host) {
	s := &r.reads
	if s.needsRound() {
		s.lastRound++
		r.Send(leader, &ReadIndex{BootID: s.bootID, Sequence: s.lastRound})
	}
	for len(s.pendingReplies) > 0 && s.pendingReplies[0].Commit <= r.protocol.CommitIndex() {
		r.App.ReadsReady(s.pendingReplies[0].Query.Sequence)
		s.pendingReplies = s.pendingReplies[1:]
	}
}

// confirmReads releases the reads whose round a quorum has acknowledged, and
// extends the lease from the start of that round.
func (r *Replica) confirmReads() {
	if !r.Serving {
		return
	}
	s, round := &r.reads, r.protocol.QuorumRound()
	if round <= s.confirmedRound {
		return
	}
	s.confirmedRound = round
	if start := s.roundStarts.Get(round); start != nil {
		// Followers reject votes for ElectionMin on clocks that may be fast, and
		// the leader's clock may be slow.
		drift := r.Settings.MaxDrift
		s.leaseExpiry = *start + time.Duration(float64(r.Settings.ElectionMin)*((1-drift)/(1+drift)))
	}
	s.roundStarts.Advance(round + 1)
	epoch, commit := r.protocol.LeaderEpoch(), r.protocol.CommitIndex()
	r.App.ReadsReady(round)
	for len(s.pendingQueries) > 0 && s.pendingQueries[0].round <= round {
		pending := s.pendingQueries[0]
		s.pendingQueries = s.pendingQueries[1:]
		r.Env.Send(pending.from, &ReadIndexReply{Query: pending.query, Epoch: epoch, Commit: commit})
	}
}

func (r *Replica) onReadIndex(from protocols.Addr, m *ReadIndex) {
	if s := &r.reads; r.Serving {
		s.pendingQueries = append(s.pendingQueries, pendingReadIndex{from, s.requireNextRound(), *m})
	}
}

func (r *Replica) onReadIndexReply(from protocols.Host, m *ReadIndexReply) {
	if !r.protocol.FollowLeader(from, m.Epoch) {
		return
	}
	if s := &r.reads; m.Query.BootID == s.bootID && m.Query.Sequence > s.confirmedRound {
		s.pendingReplies = append(s.pendingReplies, m)
	}
	r.protocol.LearnCommit(m.Commit)
}
