// Package multipaxos implements Multi-Paxos as in Lamport's "Paxos Made Simple"
// (2001), with the flexible quorums of Howard, Malkhi and Spiegelman (2016).
//
// Its files mirror package raft. Unlike there, any replica may lead whatever its
// log, because phase 1 (election.go) brings the log to the leader; and slots are
// accepted and chosen in any order (replication.go), to be put in order by the
// learner (learner.go).
package multipaxos

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// Slot numbers the instances of Paxos.
type Slot = protocols.Index

type phase uint8

const (
	following phase = iota
	preVoting
	preparing // phase 1
	accepting // phase 2
)

// replica is a proposer, an acceptor and a learner.
type replica struct {
	leader.Replica
	options  *options
	election leader.ElectionTimeout

	// The acceptor, whose state is persistent. The promise is apart from each
	// slot's accepted ballot.
	promised Ballot
	accepted parts.Window[Slot, Proposal]
	// acceptedThrough is the slot before the first hole in the promised ballot.
	acceptedThrough Slot

	// leaseBallot is the ballot of the last leader in contact. The leader before
	// it may hold a lease until graceUntil.
	leaseBallot         Ballot
	previousLeaseExpiry protocols.Time

	// The learner. Values are applied as soon as the prefix up to them is chosen.
	chosen Slot
	log    parts.Entries[Value] // ends at chosen, except in phase 2
	LearnerState
	// recorded is the chosen prefix that a restart will know of, as of recordedAt.
	recorded   Slot
	recordedAt protocols.Time
	// leaderChosen is what the promised ballot's leader last said, if hasLeader.
	leaderChosen Slot
	hasLeader    bool

	// The proposer.
	phase  phase
	ballot Ballot
	phase1 phase1
	phase2 phase2
	// backlog holds values that wait for a slot, and seq counts the ballot's values.
	backlog       []Value
	seq           uint64
	targetMembers []protocols.Host // the acceptors that the operator requested
	transfer      leader.LeadershipTransfer
}

func open(
	env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot,
	s *protocols.Settings, o *options,
) *replica {
	r := &replica{options: o, election: leader.NewElectionTimeout(env, g, boot, s, &o.ElectionOptions)}
	r.Replica = leader.NewReplica(env, g, app, boot, s, r)
	r.Acceptors = parts.InitialVoters(g.Members)
	for _, record := range boot.Records {
		switch record := record.(type) {
		case *Promised:
			r.promised = record.Ballot
		case *Accept:
			r.store(record)
		case *Chosen:
			r.learnAccepted(record.Through)
		case *parts.Snapshot:
			r.restore(record)
		case *AcceptedSuffix:
			for i, p := range record.Accepted {
				*r.accepted.Put(record.First + Slot(i)) = p
			}
		}
	}
	r.recorded = r.chosen
	return r
}

// Receive dispatches a message.
func (r *replica) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *PreVote:
		r.onPreVote(from.Host, m)
	case *PreVoteReply:
		r.onPreVoteReply(from.Host, m)
	case *Prepare:
		r.onPrepare(from, m)
	case *Promise:
		r.onPromise(from.Host, m)
	case *Promised:
		r.promise(m.Ballot)
	case *Accept:
		r.onAccept(from.Host, m)
	case *Accepted:
		r.onAccepted(from.Host, m)
	case *leader.HeartbeatReply:
		r.Dispatch(from, m)
		r.recordNearest(from.Host, m)
	case *TimeoutNow:
		if m.Ballot == r.promised {
			r.startBallot(m.Ballot)
		}
	case *parts.Chunk:
		r.onChunk(from, m)
	default:
		r.Dispatch(from, m)
	}
}

// Timeout handles the election and heartbeat timers.
func (r *replica) Timeout(id protocols.TimerID) {
	switch {
	case id == parts.HeartbeatTimer:
		r.tickHeartbeat()
	case id == parts.ElectionTimer && r.IsLeader():
		r.checkQuorum()
	case id == parts.ElectionTimer:
		mayCampaign := r.election.HandleExpiry()
		if mayCampaign && r.promotable() {
			r.campaign()
		}
	}
}

// Flush sends what a batch of inputs has made due.
func (r *replica) Flush() {
	if r.phase == accepting {
		r.advanceConfiguration()
		r.replicate()
	}
	r.FlushReads()
	r.transferLeadership()
	r.recordChosen()
	if r.Snapshots.Due(r.chosen) {
		r.Snapshots.Save(r.chosen, r.checkpointRecords(r.TakeSnapshot()))
		r.compact(r.chosen)
	} else if index := r.Snapshots.TruncatableIndex(r.log.Base(), r.chosen); index > 0 {
		r.compact(index)
	}
}
