package parts

import "github.com/quorumlab/quorumlab/protocols"

// The timers of a log.
const (
	ElectionTimer = protocols.LogTimers + iota
	HeartbeatTimer
	BatchTimer
	// FirstFreeTimer is the first ID that a log may use for its own purposes.
	FirstFreeTimer
)

// Replica holds what every log needs: its identity in the group, batching,
// snapshots, and whether it serves the App. It makes no safety decision.
type Replica struct {
	Env      protocols.Env
	Group    protocols.Group
	App      protocols.App
	Settings *protocols.Settings
	Self     Member

	Batcher   Batcher
	Snapshots Snapshots
	// Serving is true between App.Lead and App.StepDown.
	Serving bool
}

// NewReplica returns the shared state of one replica. takeSnapshot returns the
// applied state; it may be nil if the log never calls Snapshots.Send.
func NewReplica(
	env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot,
	s *protocols.Settings, takeSnapshot func() *Snapshot,
) Replica {
	return Replica{
		Env: env, Group: g, App: app, Settings: s,
		Self:      Member{Host: env.Self().Host, Incarnation: boot.Incarnation},
		Batcher:   NewBatcher(env, s),
		Snapshots: NewSnapshots(env, s, takeSnapshot),
	}
}

// Send sends m to the group's replica on host to.
func (r *Replica) Send(to protocols.Host, m protocols.Message) { r.Env.Send(r.Group.AddrOf(to), m) }

// SendDurable is Send, delayed until this replica's earlier writes are on disk.
func (r *Replica) SendDurable(to protocols.Host, m protocols.Message) {
	r.Env.SendDurable(r.Group.AddrOf(to), m)
}

// Serve calls App.Lead.
func (r *Replica) Serve(e protocols.Epoch) {
	r.Serving = true
	r.App.Lead(e)
}

// StopServing calls App.StepDown, if the replica is Serving.
func (r *Replica) StopServing() {
	if r.Serving {
		r.Serving = false
		r.App.StepDown()
	}
}
