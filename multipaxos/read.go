package multipaxos

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
)

// Package leader implements reads that take no slot, from the methods below.

// QuorumRound returns the latest heartbeat round that a phase-2 quorum has
// acknowledged. That quorum intersects every phase-1 quorum, so no higher ballot
// had completed phase 1 when the round started.
func (r *replica) QuorumRound() leader.Round {
	return r.Acceptors.QuorumValue(r.options.phase2Quorum(r.Acceptors), r.Progress.Round)
}

// LeaderEpoch returns the proposer's ballot.
func (r *replica) LeaderEpoch() protocols.Epoch { return protocols.Epoch(r.ballot) }

// CommitIndex returns the end of the chosen prefix.
func (r *replica) CommitIndex() Slot { return r.chosen }

// KnownLeader returns the proposer of the promised ballot, if it is known to lead.
func (r *replica) KnownLeader() (protocols.Host, bool) { return r.promised.proposer(), r.hasLeader }

// IsVoter reports whether this replica is an acceptor.
func (r *replica) IsVoter() bool { return r.Acceptors.Has(r.Self) }
