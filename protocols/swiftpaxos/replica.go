package swiftpaxos

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/session"
)

const sweepTimer = parts.FirstFreeTimer

// replica is one SwiftPaxos replica.
type replica struct {
	leader.Replica
	config   *config
	election leader.ElectionTimeout

	// Persistent state. ballot is the paper's bal. The ballot of the log's last entry is its cbal.
	ballot  Ballot
	log     parts.Entries[Entry]
	written protocols.Index
	// baseBallot is that of the entry just before the log.
	baseBallot Ballot
	// votes holds each key's votes, oldest first.
	votes map[protocols.Key][]*Vote

	// The state after the entries up to committed.
	committed protocols.Index
	sessions  *session.StateMachine
	store     protocols.StateMachine
	// lookup is a reused command for reading a key of the store.
	lookup protocols.Command
	// syncedBallot and fastQuorum are those of the last Sync.
	syncedBallot Ballot
	fastQuorum   FastQuorum
	// failedWrites holds the last write of each key whose value in the store is from an earlier one.
	failedWrites map[protocols.Key]protocols.OperationID

	// The entries after committed: each key's last write, and the index of each command.
	lastWrites map[protocols.Key]acceptedWrite
	accepted   map[protocols.OperationID]protocols.Index

	admission service.AdmissionController
	backlog   parts.PeakGauge
	// suspected holds the replicas to leave out of the next fast quorum.
	suspected parts.HostSet
	campaign  *campaign
	leaderState
	followerState
}

func newReplica(env protocols.Env, boot protocols.Boot, c *config) *replica {
	r := &replica{
		config: c, store: c.NewState(), admission: service.NewAdmissionController(env, &c.Settings),
		election:     leader.NewElectionTimeout(env, c.Group, boot, &c.Settings, &c.election),
		votes:        map[protocols.Key][]*Vote{},
		failedWrites: map[protocols.Key]protocols.OperationID{},
		lastWrites:   map[protocols.Key]acceptedWrite{},
		accepted:     map[protocols.OperationID]protocols.Index{},
	}
	r.Replica = leader.NewReplica(env, c.Group, nil, boot, &c.Settings, r)
	r.sessions, r.received = session.New(env, r.store), map[protocols.OperationID]receivedCommand{}
	for _, record := range boot.Records {
		switch record := record.(type) {
		case *Joined:
			r.ballot = record.Ballot
		case *parts.Snapshot:
			r.restore(record)
		case *Appended:
			r.truncate(record.Prev)
			r.accept(record.Entries...)
		case *Vote:
			r.addVote(record)
		}
	}
	r.written = r.log.Last()
	env.SetTimer(sweepTimer, c.ElectionMax)
	return r
}

func (r *replica) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *Propagate:
		r.onPropagate(from, m)
	case *service.Request:
		r.onReproposal(m)
	case *LeaderFastAck:
		r.onLeaderFastAck(from.Host, m)
	case *LogAck:
		r.onLogAck(from.Host, m)
	case *NewLeader:
		r.onNewLeader(from.Host, m)
	case *NewLeaderAck:
		r.onNewLeaderAck(from.Host, m)
	case *Joined:
		r.join(m.Ballot)
	case *service.FindLeader:
		r.admission.HandleFindLeader(from, m)
	case *parts.Chunk:
		r.onChunk(from, m)
	default:
		r.Dispatch(from, m)
	}
}

// onPropagate is lines 6 to 21.
func (r *replica) onPropagate(client protocols.Addr, m *Propagate) {
	switch {
	case r.isServing():
		r.onPropagateAtLeader(client, m)
	case r.IsLeader() || r.campaign != nil && !r.campaign.preVote:
		r.Env.Send(client, &service.NotLeader{})
	default:
		r.onPropagateAtFollower(client, &m.Request)
	}
}

func (r *replica) Timeout(id protocols.TimerID) {
	switch id {
	case parts.HeartbeatTimer:
		r.TickHeartbeat(r.log.Last())
	case parts.ElectionTimer:
		r.onElectionTimeout()
	case sweepTimer:
		r.sweep()
	}
}

func (r *replica) Flush() {
	if r.IsLeader() {
		r.flushProposals()
	} else {
		r.acceptWaiting()
	}
	r.backlog.Flush(r.Env, protocols.Backlog, int(r.proposals.End()-r.proposals.First()))
	r.compact()
}

// LeaderEpoch returns the current ballot.
func (r *replica) LeaderEpoch() protocols.Epoch { return r.ballot }

// CommitIndex returns the last executed index.
func (r *replica) CommitIndex() protocols.Index { return r.committed }

// QuorumRound returns 0, since no read waits for a heartbeat round.
func (r *replica) QuorumRound() leader.Round { return 0 }

// ShouldReplicateTo returns true: every replica is in some slow quorum.
func (r *replica) ShouldReplicateTo(*leader.Progress) bool { return true }

// KnownLeader returns the leader of the current ballot, once a follower has heard from it.
func (r *replica) KnownLeader() (protocols.Host, bool) { return r.leaderOf(r.ballot), r.hasLeader }

// IsVoter returns true: the members are fixed.
func (r *replica) IsVoter() bool { return true }

func (r *replica) leaderOf(b Ballot) protocols.Host {
	return protocols.Host(b % Ballot(len(r.Group.Members)))
}
