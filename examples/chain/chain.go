// Package chain adds chain replication (van Renesse and Schneider, 2004) to
// quorumlab, using only its public API. Entries pass from the head to the tail, and
// are committed once the tail has them. The chain is fixed, so it waits for a
// replica that is down. The head answers the clients.
package chain

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Protocol describes the log, under the standard server and client.
func Protocol() protocols.Protocol {
	return service.Over(protocols.LogType{
		Name: "chain", Summary: "chain replication, with a fixed chain",
		Messages:  append(parts.Kinds(), wire.KindOf[Forward](), wire.KindOf[Stored](), wire.KindOf[Ack](), wire.KindOf[Resend](), wire.KindOf[Started]()),
		Configure: func(*protocols.Options) func(protocols.Config) (protocols.LogPlan, error) { return plan },
	})
}

func plan(cfg protocols.Config) (protocols.LogPlan, error) {
	if !cfg.Pipelining {
		return protocols.LogPlan{}, protocols.Refuse("pipelining", "a chain always pipelines")
	}
	return protocols.LogPlan{
		Promise: protocols.Promise{Needs: func(n int) int { return n }, FixedLeader: true},
		Open: func(env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot) protocols.Log {
			return open(parts.NewReplica(env, g, app, boot, &cfg.Settings, nil), boot)
		},
	}, nil
}

// link is one replica. It forwards only what is on its disk, so its successor's
// log is always a prefix of its own, and nothing is ever truncated.
type link struct {
	parts.Replica
	log                              parts.Entries[Entry]
	written, stored, sent, committed protocols.Index
	epoch                            protocols.Epoch
	// started says that the epoch is on disk.
	started    bool
	successor  protocols.Host
	head, tail bool
}

func open(r parts.Replica, boot protocols.Boot) *link {
	members := r.Group.Members
	l := &link{Replica: r, successor: members[(slices.Index(members, r.Self.Host)+1)%len(members)]}
	l.head, l.tail = r.Self.Host == r.Group.Leader, l.successor == r.Group.Leader
	for _, record := range boot.Records {
		switch record := record.(type) {
		case *Started:
			l.epoch = record.Epoch
		case *parts.Snapshot:
			l.App.Restore(record.State)
			l.log.Compact(record.Index)
			l.committed, l.Snapshots.Last = record.Index, record.Index
		case *Forward:
			l.log.Append(record.Entries...)
		}
	}
	l.epoch, l.written, l.sent = l.epoch+1, l.log.Last(), l.log.Last()
	l.Env.Persist(&Started{l.epoch})
	l.SendDurable(l.Self.Host, &Stored{Position{l.written}})
	l.Env.SetTimer(parts.HeartbeatTimer, 0)
	return l
}

// Propose appends an entry at the head.
func (l *link) Propose(e protocols.Entry) bool {
	if l.Serving {
		l.log.Append(Entry{e})
	}
	return l.Serving
}

// Receive handles a message, which may be late, repeated or out of order.
func (l *link) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *Forward:
		if last := l.log.Last(); m.Prev <= last {
			l.log.Append(m.Entries[min(int(last-m.Prev), len(m.Entries)):]...)
		} else if len(m.Entries) == 0 { // once a heartbeat, however many messages were lost
			l.Send(from.Host, &Resend{Position{last}})
		}
		l.commit(m.Committed)
	case *Stored:
		if l.stored, l.started = m.Index, true; l.tail {
			l.Send(l.Group.Leader, &Ack{Position{l.stored}})
		}
	case *Resend:
		l.sent = max(min(l.sent, m.Index), l.log.Base())
	case *Ack:
		// The head serves once all that it inherited is committed.
		if l.commit(m.Index); l.started && !l.Serving && l.committed == l.log.Last() {
			l.Serve(l.epoch)
		}
	}
}

func (l *link) commit(through protocols.Index) {
	for l.committed < min(through, l.log.Last()) {
		l.committed++
		l.App.Commit(l.committed, l.log.At(l.committed).Data)
	}
}

// Timeout sends a heartbeat, which repairs whatever was lost.
func (l *link) Timeout(id protocols.TimerID) {
	if id != parts.HeartbeatTimer {
		return
	}
	if l.Env.SetTimer(id, l.Settings.Heartbeat); l.tail {
		l.Send(l.Group.Leader, &Ack{Position{l.stored}})
	} else {
		l.Send(l.successor, &Forward{Prev: l.sent, Committed: l.committed})
	}
}

// Flush writes a batch of entries, forwards those that are stored, and compacts the log.
func (l *link) Flush() {
	if last := l.log.Last(); last > l.written && (!l.head || l.Batcher.Ready(last-l.written)) {
		l.Env.Persist(&Forward{Entries: l.log.Range(l.written+1, last)})
		l.SendDurable(l.Self.Host, &Stored{Position{last}})
		l.written = last
	}
	for l.sent = max(l.sent, l.log.Base()); !l.tail && l.sent < l.stored; {
		m := &Forward{l.sent, l.committed, parts.Cut(&l.Batcher, l.log.Range(l.sent+1, l.stored))}
		l.Send(l.successor, m)
		l.sent += protocols.Index(len(m.Entries))
	}
	// Every replica has what is committed, so nobody will ask for it again.
	if l.Snapshots.Due(l.committed) {
		l.Snapshots.Last = l.committed
		l.log.Compact(l.committed)
		snapshot := &parts.Snapshot{Index: l.committed, State: l.App.Snapshot()}
		l.Env.Checkpoint([]protocols.Record{&Started{l.epoch}, snapshot, &Forward{Entries: l.log.Range(l.committed+1, l.written)}})
	}
}
