package primarybackup

import (
	"iter"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// replica is a primary or a backup, as the manager says.
type replica struct {
	leader.Replica
	config      *config
	heartbeater *heartbeater
	backlog     parts.PeakGauge

	// Persistent state. The replica refuses primaries below epoch.
	epoch     protocols.Epoch
	log       parts.Entries[Entry]
	baseEpoch protocols.Epoch // of the entry just before the log
	written   protocols.Index

	view      *View
	committed protocols.Index
	// lastUsedEpoch is the epoch at the restart. A primary may have sent entries that its
	// own disk then lost, so it needs a new one.
	lastUsedEpoch protocols.Epoch
	// membershipLeaseExpiry is how long the manager keeps this replica among the in-sync replicas, and
	// readLeaseExpiry how long the last primary may trust its lease on reads.
	membershipLeaseExpiry, readLeaseExpiry protocols.Time

	backupState
	primaryState
}

func open(env protocols.Env, app protocols.App, boot protocols.Boot, c *config) *replica {
	r := &replica{config: c, heartbeater: newHeartbeater(env, boot, c), view: &View{}}
	r.Replica = leader.NewReplica(env, c.group, app, boot, &c.Settings, r)
	if c.async {
		r.initial = r.TakeSnapshot()
	}
	for _, record := range boot.Records {
		switch record := record.(type) {
		case *EpochRecord:
			r.epoch, r.lastUsedEpoch = record.Epoch, record.Epoch
		case *parts.Snapshot:
			r.restore(record)
		case *Appended:
			r.log.Truncate(record.Prev)
			r.log.Append(record.Entries...)
		}
	}
	r.written = r.log.Last()
	if boot.Bootstrap {
		r.installView(c.initialView())
	} else {
		r.readLeaseExpiry = env.Now() + c.ElectionMin
	}
	return r
}

// Receive dispatches a message.
func (r *replica) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *Lease:
		r.onLease(m)
	case *EpochRecord:
		if m.Epoch == r.epoch {
			r.becomePrimary()
		}
	case *Replicate:
		r.onReplicate(from.Host, m)
	case *ReplicateReply:
		r.onReplicateReply(from.Host, m)
	case *parts.Chunk:
		r.onChunk(from, m)
	default:
		r.Dispatch(from, m)
	}
}

func (r *replica) onLease(m *Lease) {
	if m.BootID == r.heartbeater.bootID && m.View.InSyncReplicas.Has(r.Self) {
		drift := r.Settings.MaxDrift
		duration := time.Duration(float64(r.config.lease) * ((1 - drift) / (1 + drift)))
		r.membershipLeaseExpiry = max(r.membershipLeaseExpiry, m.RequestedAt+duration)
	}
	if m.View.Number > r.view.Number {
		r.installView(&m.View)
	}
}

func (r *replica) installView(v *View) {
	r.view, r.joining = v, nil
	if r.fence(v.Epoch) && v.Primary == r.Self {
		r.SendDurable(r.Self.Host, &EpochRecord{v.Epoch})
	} else if r.IsLeader() {
		r.Progress.UpdateIncarnations(v.InSyncReplicas)
		r.advanceCommit()
	}
}

// fence moves on to a later epoch, and reports whether it did. A commit needs an
// acknowledgement from every in-sync replica, including the new primary, so a primary with an
// epoch below e cannot commit.
func (r *replica) fence(e protocols.Epoch) bool {
	if e <= r.epoch {
		return false
	}
	r.persistEntries()
	r.StepDown()
	r.Env.StopTimer(leaseWaitTimer)
	r.epoch, r.backupState, r.primaryState = e, backupState{initial: r.initial}, primaryState{}
	r.Env.Persist(&EpochRecord{e})
	return true
}

// Timeout handles the heartbeats to the manager and to the backups.
func (r *replica) Timeout(id protocols.TimerID) {
	switch id {
	case managerHeartbeatTimer:
		r.heartbeater.sendHeartbeat(r.buildManagerHeartbeat())
	case leaseWaitTimer:
		r.becomePrimary()
	case parts.HeartbeatTimer:
		r.heartbeat()
	}
}

// Flush sends what a batch of inputs has made due.
func (r *replica) Flush() {
	if r.IsLeader() {
		r.sync()
	}
	if r.config.async {
		r.backlog.Flush(r.Env, protocols.Backlog, r.countUnreplicated())
	}
	r.FlushReads()
	stale := r.Snapshots.TruncatableIndex(r.log.Base(), r.committed)
	if r.Snapshots.Due(r.committed) {
		r.Snapshots.Save(r.committed, r.checkpointRecords(r.TakeSnapshot()))
		stale = r.committed
	}
	if base := r.CompactionLimit(stale); base > r.log.Base() {
		r.baseEpoch = r.epochAt(base)
		r.log.Compact(base)
	}
}

// Members returns the in-sync replicas.
func (r *replica) Members() []protocols.Member { return r.view.InSyncReplicas }

// Witnesses returns the manager's choice of witnesses.
func (r *replica) Witnesses() []protocols.Member { return r.view.Witnesses }

// Unapplied yields the entries after the commit index.
func (r *replica) Unapplied() (iter.Seq[protocols.Entry], bool) {
	return func(yield func(protocols.Entry) bool) {
		for i := r.committed + 1; i <= r.log.Last() && yield(r.log.At(i).Data); {
			i++
		}
	}, r.Env.Now() < r.membershipLeaseExpiry
}

func (r *replica) commit(through protocols.Index) {
	for r.committed < through {
		r.committed++
		if e := r.log.At(r.committed); e.Data != nil {
			r.App.Commit(r.committed, e.Data)
		} else if e.Epoch == r.epoch && r.IsLeader() {
			r.Serve(r.epoch)
		}
	}
}

func (r *replica) epochAt(i protocols.Index) protocols.Epoch {
	if i == r.log.Base() {
		return r.baseEpoch
	}
	return r.log.At(i).Epoch
}

func (r *replica) persistEntries() {
	if last := r.log.Last(); last > r.written {
		r.Env.Persist(&Appended{r.written, r.log.Range(r.written+1, last)})
		r.written = last
	}
}

// TakeSnapshot returns the state at the commit index.
func (r *replica) TakeSnapshot() *parts.Snapshot {
	return &parts.Snapshot{Index: r.committed, Meta: &EpochRecord{r.epochAt(r.committed)}, State: r.App.Snapshot()}
}

func (r *replica) checkpointRecords(s *parts.Snapshot) []protocols.Record {
	tail := &Appended{s.Index, r.log.Range(s.Index+1, r.written)}
	return []protocols.Record{&EpochRecord{r.epoch}, s, tail}
}

// restore starts the log from a snapshot, and keeps the entries that continue it.
func (r *replica) restore(s *parts.Snapshot) {
	epoch := s.Meta.(*EpochRecord).Epoch
	if s.Index <= r.log.Base() || s.Index > r.log.Last() || r.epochAt(s.Index) != epoch {
		r.log = parts.Entries[Entry]{}
	}
	r.log.Compact(s.Index)
	r.baseEpoch, r.committed, r.written, r.Snapshots.Last = epoch, s.Index, r.log.Last(), s.Index
	r.App.Restore(s.State)
}
