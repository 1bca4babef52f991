// Package leader holds what leader-based logs share: follower progress,
// heartbeats, the read path, the election timeout and leadership transfer.
// Elections, log repair and commit rules stay in each protocol.
package leader

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// Protocol is the protocol-specific state and rules that a Replica depends on.
type Protocol interface {
	// LeaderEpoch returns the epoch that this replica leads. It is called only
	// while Replica.IsLeader.
	LeaderEpoch() protocols.Epoch
	// CommitIndex returns the last index that is committed and applied.
	CommitIndex() protocols.Index
	// QuorumRound returns the latest heartbeat round whose replies prove that no
	// later epoch had a leader when the round started.
	QuorumRound() Round
	// ShouldReplicateTo reports whether the leader sends entries to p.
	ShouldReplicateTo(p *Progress) bool

	// FollowLeader accepts from as the leader of epoch e, or returns false if e
	// is stale.
	FollowLeader(from protocols.Host, e protocols.Epoch) bool
	// LearnCommit applies as much of the leader's committed prefix as it safely can.
	LearnCommit(leaderCommit protocols.Index)
	// KnownLeader returns the leader that this replica follows, if any.
	KnownLeader() (protocols.Host, bool)
	// IsVoter reports whether this replica is a voting member.
	IsVoter() bool

	// TakeSnapshot returns the state at CommitIndex.
	TakeSnapshot() *parts.Snapshot
}

// Replica extends parts.Replica with the control flow common to leader-based
// logs. A log embeds it, which makes the log a protocols.Reader.
type Replica struct {
	parts.Replica
	// Progress is nil unless the replica is the leader.
	Progress ProgressTracker

	protocol Protocol
	reads    readState
}

// NewReplica returns the shared state of one replica of protocol p.
func NewReplica(
	env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot,
	s *protocols.Settings, p Protocol,
) Replica {
	return Replica{
		Replica:  parts.NewReplica(env, g, app, boot, s, p.TakeSnapshot),
		protocol: p,
		reads:    readState{bootID: env.Rand().Uint64()},
	}
}

// IsLeader reports whether the replica has won its epoch. It may not be Serving.
func (r *Replica) IsLeader() bool { return r.Progress != nil }

// Serve calls App.Lead.
func (r *Replica) Serve(e protocols.Epoch) {
	r.reads.reset()
	r.Replica.Serve(e)
}

// StopServing drops pending reads and calls App.StepDown, if the replica is Serving.
func (r *Replica) StopServing() {
	if r.Serving {
		r.reads.reset()
		r.Replica.StopServing()
	}
}

// StepDown drops all leader state.
func (r *Replica) StepDown() {
	r.StopServing()
	r.Progress = nil
	r.Snapshots.CancelOutgoing()
	r.Env.StopTimer(parts.HeartbeatTimer)
}

// Dispatch handles this package's messages and parts.ChunkReply, and ignores
// all others. A log calls it for the messages that are not its own.
func (r *Replica) Dispatch(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *Heartbeat:
		r.onHeartbeat(from.Host, m)
	case *HeartbeatReply:
		r.onHeartbeatReply(from.Host, m)
	case *ReadIndex:
		r.onReadIndex(from, m)
	case *ReadIndexReply:
		r.onReadIndexReply(from.Host, m)
	case *parts.ChunkReply:
		r.onChunkReply(from, m)
	}
}

// TickHeartbeat handles parts.HeartbeatTimer at a leader whose log ends at lastIndex.
func (r *Replica) TickHeartbeat(lastIndex protocols.Index) {
	r.Env.SetTimer(parts.HeartbeatTimer, r.Settings.Heartbeat)
	timeoutTicks := max(int(r.Settings.ResendAfter/r.Settings.Heartbeat), 1)
	for i := range r.Progress {
		r.Progress[i].tick(lastIndex, timeoutTicks)
	}
	r.BroadcastHeartbeat()
	r.confirmReads()
}

// BroadcastHeartbeat starts a heartbeat round. Non-members receive it too, so
// that they never campaign against a live leader.
func (r *Replica) BroadcastHeartbeat() {
	m := &Heartbeat{
		Epoch:  r.protocol.LeaderEpoch(),
		Commit: r.protocol.CommitIndex(),
		Round:  r.reads.startRound(r.Env.Now()),
	}
	for i := range r.Progress {
		if h := r.Progress[i].Host; h != r.Self.Host {
			r.Send(h, m)
		}
	}
	r.Progress.RecordReply(r.Self).Round = m.Round
}

func (r *Replica) onHeartbeat(from protocols.Host, m *Heartbeat) {
	if !r.protocol.FollowLeader(from, m.Epoch) {
		return
	}
	r.protocol.LearnCommit(m.Commit)
	r.Send(from, &HeartbeatReply{
		Epoch:       m.Epoch,
		Round:       m.Round,
		Behind:      r.protocol.CommitIndex() < m.Commit,
		Incarnation: r.Self.Incarnation,
	})
}

func (r *Replica) onHeartbeatReply(from protocols.Host, m *HeartbeatReply) {
	if !r.IsLeader() || m.Epoch != r.protocol.LeaderEpoch() {
		return
	}
	if p := r.Progress.RecordReply(parts.Member{Host: from, Incarnation: m.Incarnation}); p != nil {
		p.recordHeartbeatReply(m)
	}
	r.confirmReads()
}
