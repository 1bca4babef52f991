// Package unreplicated is a log on one host: a lower bound on every protocol's
// latency, and an upper bound on its throughput.
package unreplicated

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Log describes the log. It runs on the first leader's host, and the other
// replicas' hosts stay idle.
func Log() protocols.LogType {
	return protocols.LogType{
		Name: "unreplicated", Summary: "one server with a durable log, as a baseline",
		Messages: append(leader.Kinds(), wire.KindOf[Appended]().Formerly("Written"), wire.KindOf[Synced]()),
		Configure: func(*protocols.Options) func(protocols.Config) (protocols.LogPlan, error) {
			return func(cfg protocols.Config) (protocols.LogPlan, error) {
				promise := protocols.Promise{FixedLeader: true, Needs: func(int) int { return 1 }}
				openLog := func(
					env protocols.Env, _ protocols.Group, app protocols.App, boot protocols.Boot,
				) protocols.Log {
					return open(env, app, boot, &cfg.Settings)
				}
				return protocols.LogPlan{SingleNode: true, Promise: promise, Open: openLog}, nil
			}
		},
	}
}

// Appended is the record of a batch of entries, and of the epoch that wrote them.
type Appended struct {
	Epoch   protocols.Epoch
	Entries []protocols.Entry
}

// Fields describes the record to the codec.
func (m *Appended) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Slice(&m.Entries, (*wire.Codec).Nested)
}

// Synced is the log's message to itself that it is on disk up to an index.
type Synced struct{ Through protocols.Index }

// Fields describes the message to the codec.
func (m *Synced) Fields(c *wire.Codec) { c.Uint(&m.Through) }

type log struct {
	env              protocols.Env
	app              protocols.App
	batcher          parts.Batcher
	snapshots        parts.Snapshots
	entries          parts.Entries[protocols.Entry]
	epoch            protocols.Epoch
	written, applied protocols.Index
	serving, reading bool
}

func open(env protocols.Env, app protocols.App, boot protocols.Boot, s *protocols.Settings) *log {
	l := &log{env: env, app: app, batcher: parts.NewBatcher(env, s), snapshots: parts.NewSnapshots(env, s, nil)}
	for _, record := range boot.Records {
		switch r := record.(type) {
		case *parts.Snapshot:
			app.Restore(r.State)
			l.entries.Compact(r.Index)
			l.applied, l.snapshots.Last = r.Index, r.Index
		case *Appended:
			l.epoch = r.Epoch
			l.entries.Append(r.Entries...)
		}
	}
	l.epoch++
	l.written = l.entries.Last()
	env.Persist(&Appended{Epoch: l.epoch})
	env.SendDurable(env.Self(), &Synced{l.written})
	return l
}

func (l *log) Propose(e protocols.Entry) bool {
	if l.serving {
		l.entries.Append(e)
	}
	return l.serving
}

// Read needs no confirmation in any mode, since no other leader can exist.
func (l *log) Read() (protocols.ReadSequence, bool) {
	l.reading = l.serving
	return 0, l.serving
}

func (l *log) Receive(_ protocols.Addr, m protocols.Message) {
	synced, ok := m.(*Synced)
	if !ok {
		return
	}
	for l.applied < synced.Through {
		l.applied++
		l.app.Commit(l.applied, l.entries.At(l.applied))
	}
	if !l.serving {
		l.serving = true
		l.app.Lead(l.epoch)
	}
}

func (l *log) Timeout(protocols.TimerID) {}

func (l *log) Flush() {
	if l.reading {
		l.reading = false
		l.app.ReadsReady(0)
	}
	if last := l.entries.Last(); l.batcher.Ready(last - l.written) {
		l.env.Persist(&Appended{l.epoch, l.entries.Range(l.written+1, last)})
		l.env.SendDurable(l.env.Self(), &Synced{last})
		l.written = last
	}
	l.entries.Compact(l.applied)
	if l.snapshots.Due(l.applied) {
		snapshot := &parts.Snapshot{Index: l.applied, State: l.app.Snapshot()}
		l.snapshots.Save(l.applied, []protocols.Record{snapshot, &Appended{l.epoch, l.entries.Range(l.applied+1, l.written)}})
	}
}
