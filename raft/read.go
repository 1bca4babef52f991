package raft

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
)

// Package leader implements the reads of §6.4 from the methods below. A leader
// serves only after it has committed in its term, and applies entries as they
// commit, so of that section's steps only the heartbeat round remains.

// QuorumRound returns the latest heartbeat round that a majority has acknowledged
// in this term: no later leader had been elected when that round started.
func (r *server) QuorumRound() leader.Round {
	return r.configuration().quorumValue(r.Progress.Round)
}

// LeaderEpoch returns the current term.
func (r *server) LeaderEpoch() Term { return r.CurrentTerm }

// CommitIndex returns commitIndex.
func (r *server) CommitIndex() Index { return r.commitIndex }

// KnownLeader returns the leader of the current term, if a follower knows it.
func (r *server) KnownLeader() (protocols.Host, bool) { return r.leaderID, r.hasLeader }

// IsVoter reports whether this server is in the latest configuration.
func (r *server) IsVoter() bool { return r.configuration().has(r.Self) }
