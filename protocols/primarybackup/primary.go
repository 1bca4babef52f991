package primarybackup

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// primaryState is the primary's volatile state. It is reset when the epoch changes.
type primaryState struct {
	// joining holds the learners that commits wait for already. The manager may
	// add them to the in-sync replicas at any time during this view, so they stay until the next.
	joining parts.Voters
	// firstIndex is the epoch's first entry, and commitAtLastHeartbeat the
	// commit index at the last heartbeat.
	firstIndex, commitAtLastHeartbeat protocols.Index
}

// becomePrimary starts an epoch that is on disk. The primary keeps its whole log, and
// serves once every in-sync replica has that and one entry of the new epoch.
func (r *replica) becomePrimary() {
	if wait := r.readLeaseExpiry - r.Env.Now(); wait > 0 && r.Settings.ReadMode == protocols.ReadLease {
		r.Env.SetTimer(leaseWaitTimer, wait)
		return
	}
	r.Env.Elected()
	r.Progress = leader.NewProgressTracker(r.Group, r.log.Last(), r.view.InSyncReplicas)
	r.log.Append(Entry{Epoch: r.epoch})
	r.firstIndex = r.log.Last()
	r.heartbeat()
}

// Propose appends an entry, which the next Flush syncs.
func (r *replica) Propose(e protocols.Entry) bool {
	if r.Serving {
		r.log.Append(Entry{r.epoch, e})
	}
	return r.Serving
}

// ShouldReplicateTo reports whether p is an in-sync replica or a learner.
func (r *replica) ShouldReplicateTo(p *leader.Progress) bool {
	return r.view.InSyncReplicas.HasHost(p.Host) || r.view.Learners.HasHost(p.Host)
}

// sync writes the new entries to the primary's disk and to the backups at the same time.
func (r *replica) sync() {
	if r.Batcher.Ready(r.log.Last() - r.written) {
		r.persistEntries()
		r.SendDurable(r.Self.Host, &ReplicateReply{Epoch: r.epoch, Through: r.written, Incarnation: r.Self.Incarnation})
	}
	r.Replicate(&r.log, r.written, func(first protocols.Index, entries []Entry) protocols.Message {
		return &Replicate{r.epoch, first - 1, r.epochAt(first - 1), entries, r.committed}
	})
}

func (r *replica) onReplicateReply(from protocols.Host, m *ReplicateReply) {
	if m.Epoch != r.epoch || !r.IsLeader() {
		return
	}
	switch p := r.Progress.RecordReply(parts.Member{Host: from, Incarnation: m.Incarnation}); {
	case p == nil:
	case m.Missing > 0:
		p.RecordRejection(m.Missing, m.Through+1)
	default:
		p.RecordAck(m.Through)
		r.advanceCommit()
	}
}

// minAcrossReplicas returns the lowest value among the replicas that the primary waits for.
func (r *replica) minAcrossReplicas[T ~uint64](reached func(parts.Member) T) T {
	value := reached(r.Self)
	for _, members := range [...]parts.Voters{r.view.InSyncReplicas, r.joining} {
		for _, m := range members {
			if !r.config.async {
				value = min(value, reached(m))
			}
		}
	}
	return value
}

// countUnreplicated returns how many committed entries the slowest responsive backup lacks.
func (r *replica) countUnreplicated() int {
	replicated := r.committed
	for i := range r.Progress {
		if p := &r.Progress[i]; p.IsResponsive() && r.view.InSyncReplicas.Has(p.Member) {
			replicated = min(replicated, p.Match)
		}
	}
	return int(r.committed - replicated)
}

func (r *replica) advanceCommit() { r.commit(r.minAcrossReplicas(r.Progress.Match)) }

func (r *replica) heartbeat() {
	for _, m := range r.view.Learners {
		p := r.Progress.ByHost(m.Host)
		caughtUp := p.Member == m && p.Match > 0 && p.Match >= r.commitAtLastHeartbeat
		if caughtUp && p.IsResponsive() && !r.joining.Has(m) {
			r.joining = append(r.joining, m)
			r.EndLease() // the learner has not acknowledged the lease
		}
	}
	r.commitAtLastHeartbeat = r.committed
	r.TickHeartbeat(r.log.Last())
}

// buildManagerHeartbeat reports this replica, and at a primary its backups, to the manager.
func (r *replica) buildManagerHeartbeat() *ManagerHeartbeat {
	m := &ManagerHeartbeat{LastUsedEpoch: r.lastUsedEpoch, View: r.view.Number}
	if !r.IsLeader() {
		return m
	}
	// An in-sync replica needs all that may be committed, and any inherited entry may be.
	needed := r.firstIndex
	if !r.config.async {
		needed = max(needed, r.committed)
	}
	for _, member := range slices.Concat(r.view.InSyncReplicas, r.joining) {
		if p := r.Progress.ByHost(member.Host); !p.IsResponsive() && member != r.Self && p.Member == member {
			m.Unresponsive.Add(member.Host)
		} else if r.joining.Has(member) && r.Progress.Match(member) >= needed {
			m.CaughtUp = append(m.CaughtUp, member)
		}
	}
	return m
}

// QuorumRound returns the latest heartbeat round that every in-sync replica has
// acknowledged. The next primary is one of them, and had not started its epoch.
func (r *replica) QuorumRound() leader.Round { return r.minAcrossReplicas(r.Progress.Round) }

// LeaderEpoch returns the current epoch.
func (r *replica) LeaderEpoch() protocols.Epoch { return r.epoch }

// CommitIndex returns the last applied index.
func (r *replica) CommitIndex() protocols.Index { return r.committed }

// KnownLeader returns the primary of the current epoch, if a backup knows it.
func (r *replica) KnownLeader() (protocols.Host, bool) { return r.primaryHost, r.hasPrimary }

// IsVoter reports whether this replica is in sync in its view.
func (r *replica) IsVoter() bool { return r.view.InSyncReplicas.Has(r.Self) }
