// Package raft implements Raft as in Diego Ongaro's dissertation, "Consensus:
// Bridging Theory and Practice" (2014), whose names and section numbers it uses.
//
// Read election.go and replication.go for chapter 3, membership.go for chapter
// 4, snapshot.go for chapter 5 and read.go for section 6.4.
package raft

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

type (
	// Term numbers the elections.
	Term = protocols.Epoch
	// Index is a position in the log.
	Index = protocols.Index
)

// stateType is the server state of Figure 3.3, with the pre-candidate of §9.6.
type stateType uint8

const (
	stateFollower stateType = iota
	statePreCandidate
	stateCandidate
	stateLeader
)

// server is one Raft server.
type server struct {
	leader.Replica
	options  *options
	election leader.ElectionTimeout

	// Persistent state.
	HardState
	log      parts.Entries[Entry]
	baseTerm Term // of the entry just before the log
	// persisted is the last entry handed to the disk. A leader sends none after it.
	persisted Index
	// configurations holds the one in force at commitIndex, then those after it.
	configurations []configurationAt

	// Volatile state. Entries are applied as they commit, so commitIndex is lastApplied too.
	state         stateType
	commitIndex   Index
	targetMembers []protocols.Host // the members that the operator requested

	// A follower's knowledge of the current term's leader.
	leaderID     protocols.Host
	hasLeader    bool
	leaderCommit Index
	matchedIndex Index // the log is known to match the leader's up to here

	votes    parts.Voters
	transfer leader.LeadershipTransfer
}

func open(
	env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot,
	s *protocols.Settings, o *options,
) *server {
	r := &server{options: o, election: leader.NewElectionTimeout(env, g, boot, s, &o.ElectionOptions)}
	r.Replica = leader.NewReplica(env, g, app, boot, s, r)
	r.configurations = []configurationAt{
		{Configuration: &Configuration{New: parts.InitialVoters(g.Members)}},
	}
	for _, record := range boot.Records {
		switch record := record.(type) {
		case *HardState:
			r.HardState = *record
		case *parts.Snapshot:
			r.restore(record)
		case *Appended:
			r.truncate(record.First - 1)
			r.append(record.Entries...)
		}
	}
	r.persisted = r.log.Last()
	return r
}

// Receive dispatches a message, after the rule for all servers: a later term
// makes this one a follower.
func (r *server) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *RequestVote:
		r.onRequestVote(from.Host, m)
	case *Vote:
		r.onVote(from.Host, m)
	case *AppendEntries:
		r.onAppendEntries(from.Host, m)
	case *AppendReply:
		r.observeTerm(m.Term)
		if m.Term == r.CurrentTerm && r.state == stateLeader {
			r.onAppendReply(from.Host, m)
		}
	case *leader.Heartbeat:
		if m.Epoch < r.CurrentTerm {
			r.rejectStaleLeader(from.Host)
		} else {
			r.Dispatch(from, m)
		}
	case *leader.HeartbeatReply:
		r.observeTerm(m.Epoch)
		r.Dispatch(from, m)
	case *TimeoutNow:
		r.observeTerm(m.Term)
		if m.Term == r.CurrentTerm && r.promotable() {
			r.becomeCandidate(true)
		}
	case *parts.Chunk:
		r.onChunk(from, m)
	default:
		r.Dispatch(from, m)
	}
}

// observeTerm adopts t if it is later than the current term.
func (r *server) observeTerm(t Term) {
	if t > r.CurrentTerm {
		r.enterTerm(t)
		r.persistState()
	}
}

func (r *server) enterTerm(t Term) {
	r.becomeFollower()
	r.HardState = HardState{CurrentTerm: t}
	r.hasLeader, r.leaderCommit, r.matchedIndex = false, 0, 0
}

// CurrentVote returns the term and the vote, whose durability the audit checks.
func (r *server) CurrentVote() protocols.Vote {
	return protocols.Vote{Epoch: r.CurrentTerm, HasVoted: r.Voted, Candidate: r.VotedFor}
}

func (r *server) persistState() {
	state := r.HardState
	r.Env.Persist(&state)
}

// Timeout handles the election and heartbeat timers.
func (r *server) Timeout(id protocols.TimerID) {
	switch {
	case id == parts.HeartbeatTimer:
		r.TickHeartbeat(r.log.Last())
	case id == parts.ElectionTimer && r.state == stateLeader:
		r.checkQuorum()
	case id == parts.ElectionTimer:
		mayCampaign := r.election.HandleExpiry()
		if mayCampaign && r.promotable() {
			r.campaign()
		}
	}
}

// Flush sends what a batch of inputs has made due.
func (r *server) Flush() {
	if r.state == stateLeader {
		r.advanceConfiguration()
		r.replicate()
	}
	r.FlushReads()
	r.transferLeadership()
	if r.Snapshots.Due(r.commitIndex) {
		r.Snapshots.Save(r.commitIndex, r.checkpointRecords(r.TakeSnapshot()))
		r.compact(r.commitIndex)
	} else if index := r.Snapshots.TruncatableIndex(r.log.Base(), r.commitIndex); index > 0 {
		r.compact(index)
	}
}
