// Package twophase implements two-phase commit with presumed abort (Mohan,
// Lindsay and Obermarck, 1986) in two forms: as a replicated log, for comparison with
// consensus, and as atomic commit of transactions across shards.
package twophase

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Log describes two-phase commit as a log. The first leader is the coordinator
// permanently. It prepares each batch on every replica and answers once its decision
// is on disk, so it stops while any replica is down.
func Log() protocols.LogType {
	return protocols.LogType{
		Name: "twophase", Summary: "two-phase commit of each batch on every replica, with a fixed coordinator",
		Messages: append(leader.Kinds(),
			wire.KindOf[Prepare](), wire.KindOf[Vote](), wire.KindOf[Decision](), wire.KindOf[Inquiry]()),
		Configure: func(*protocols.Options) func(protocols.Config) (protocols.LogPlan, error) {
			return func(cfg protocols.Config) (protocols.LogPlan, error) {
				promise := protocols.Promise{Needs: func(n int) int { return n }, FixedLeader: true}
				openLog := func(
					env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot,
				) protocols.Log {
					return open(env, g, app, boot, &cfg.Settings)
				}
				return protocols.LogPlan{Promise: promise, Open: openLog, EstimateLatency: promise.EstimateQuorumLatency}, nil
			}
		},
	}
}

// Entry is an entry of the log.
type Entry struct{ Data protocols.Entry }

// Fields describes the item to the codec.
func (i *Entry) Fields(c *wire.Codec) { c.Nested(&i.Data) }

// Prepare asks a participant to make a batch durable. It is also the record.
type Prepare struct {
	// Epoch changes whenever the coordinator aborts. Everything that an earlier
	// epoch prepared after Base is aborted.
	Epoch   protocols.Epoch
	Base    protocols.Index
	First   protocols.Index
	Entries []Entry
	// Committed repeats the latest decision.
	Committed protocols.Index
}

// Fields describes the message to the codec.
func (m *Prepare) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Uint(&m.Base)
	c.Uint(&m.First)
	c.Structs(&m.Entries)
	c.Uint(&m.Committed)
}

// Vote is Yes for every entry up to Through. Missing, unless zero, is the entry
// before a batch that left a gap.
type Vote struct {
	Epoch            protocols.Epoch
	Through, Missing protocols.Index
}

// Fields describes the message to the codec.
func (m *Vote) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Uint(&m.Through)
	c.Uint(&m.Missing)
}

// Decision commits every entry up to Through. It is also the record.
type Decision struct{ Through protocols.Index }

// Fields describes the message to the codec.
func (m *Decision) Fields(c *wire.Codec) { c.Uint(&m.Through) }

// Inquiry is a participant's question, while in doubt, about what is committed.
type Inquiry struct{}

// Fields describes the message to the codec.
func (*Inquiry) Fields(*wire.Codec) {}

// replica is one replica: a participant and, on the first leader's host, the coordinator too.
type replica struct {
	leader.Replica
	participants parts.Voters
	log          parts.Entries[Entry]
	epoch        protocols.Epoch
	base         protocols.Index
	committed    protocols.Index
	// The coordinator's last entry to have left its batch, and last decision,
	// which may not be on disk yet.
	prepared, decided protocols.Index
	// epochDurable says that the coordinator's current epoch is on disk.
	epochDurable bool
}

func open(
	env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot, settings *protocols.Settings,
) *replica {
	s := &replica{participants: parts.InitialVoters(g.Members)}
	s.Replica = leader.NewReplica(env, g, app, boot, settings, s)
	for _, record := range boot.Records {
		switch record := record.(type) {
		case *parts.Snapshot:
			s.restore(record)
		case *Prepare:
			s.appendBatch(record)
		case *Decision:
			s.decided = record.Through
		}
	}
	if s.isCoordinator() {
		s.abort()
	}
	env.SetTimer(parts.ElectionTimer, settings.ElectionMax)
	return s
}

func (s *replica) isCoordinator() bool { return s.Self.Host == s.Group.Leader }

// Receive dispatches a message.
func (s *replica) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *Prepare:
		s.onPrepare(m)
	case *Vote:
		s.onVote(from.Host, m)
	case *Decision:
		s.commit(m.Through)
	case *Inquiry:
		s.Send(from.Host, &Decision{s.committed})
	case *leader.Heartbeat:
		s.Env.SetTimer(parts.ElectionTimer, s.Settings.ElectionMax)
		s.Dispatch(from, m)
	case *leader.HeartbeatReply:
		s.Dispatch(from, m)
		s.serveIfAcknowledged()
	case *parts.Chunk:
		if snapshot := s.Snapshots.Receive(from, m, s.committed); snapshot != nil {
			s.restore(snapshot)
			s.Env.Checkpoint(s.checkpointRecords(snapshot))
		}
	default:
		s.Dispatch(from, m)
	}
}

// Timeout handles the heartbeat timer and the failure detector's.
func (s *replica) Timeout(id protocols.TimerID) {
	switch id {
	case parts.HeartbeatTimer:
		s.heartbeat()
	case parts.ElectionTimer:
		s.Env.SetTimer(parts.ElectionTimer, s.Settings.ElectionMax)
		if s.isCoordinator() {
			s.checkParticipants()
		} else {
			s.inquire()
		}
	}
}

// Flush sends what a batch of inputs has made due.
func (s *replica) Flush() {
	if s.epochDurable {
		s.prepare()
	}
	s.FlushReads()
	stale := s.Snapshots.TruncatableIndex(s.log.Base(), s.committed)
	if s.Snapshots.Due(s.committed) {
		s.Snapshots.Save(s.committed, s.checkpointRecords(s.TakeSnapshot()))
		stale = s.committed
	}
	if stale > 0 {
		s.log.Compact(s.CompactionLimit(stale))
	}
}

func (s *replica) TakeSnapshot() *parts.Snapshot {
	return &parts.Snapshot{Index: s.committed, State: s.App.Snapshot()}
}

func (s *replica) checkpointRecords(snapshot *parts.Snapshot) []protocols.Record {
	last := s.log.Last()
	if s.isCoordinator() {
		last = s.prepared
	}
	tail := s.prepareRecord(snapshot.Index+1, last)
	return []protocols.Record{snapshot, tail, &Decision{s.decided}}
}

func (s *replica) prepareRecord(first, last protocols.Index) *Prepare {
	return &Prepare{Epoch: s.epoch, Base: s.base, First: first, Entries: s.log.Range(first, last)}
}

func (s *replica) restore(snapshot *parts.Snapshot) {
	s.committed, s.Snapshots.Last = snapshot.Index, snapshot.Index
	s.log.Compact(snapshot.Index)
	s.App.Restore(snapshot.State)
}
