package audit

import (
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
)

// logGroup records what all the replicas of one log have done.
type logGroup struct {
	id          protocols.GroupID
	entryHashes map[protocols.Index]uint64
	commitIndex protocols.Index
	// epoch is the highest that has had a leader. proposed holds the hashes of that leader's
	// proposals that no replica has committed.
	epoch    protocols.Epoch
	proposed []uint64
	leaders  map[protocols.Epoch]protocols.Host
	// snapshots maps the hash of each snapshot to the indexes at which it was taken.
	snapshots map[uint64]indexRange
	replicas  map[protocols.Host]*logReplica
}

type indexRange struct{ minApplied, maxApplied protocols.Index }

// logReplica checks the calls between one Log and its App against the Log contract.
type logReplica struct {
	protocols.Log
	protocols.App
	auditor *auditor
	group   *logGroup
	host    protocols.Host
	// leaderEpoch is zero unless the replica is between Lead and StepDown.
	leaderEpoch protocols.Epoch
	// The state is that after some index in the range. The range has more than one index only
	// after restoring a snapshot that several indexes share.
	indexRange
}

// Log wraps a log and its App.
func (a *auditor) Log(open protocols.OpenLog) protocols.OpenLog {
	return func(env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot) protocols.Log {
		if a.logs[g.ID] == nil {
			a.logs[g.ID] = &logGroup{
				id:          g.ID,
				entryHashes: map[protocols.Index]uint64{},
				leaders:     map[protocols.Epoch]protocols.Host{},
				snapshots:   map[uint64]indexRange{},
				replicas:    map[protocols.Host]*logReplica{},
			}
		}
		r := &logReplica{App: app, auditor: a, group: a.logs[g.ID], host: env.Self().Host}
		r.group.replicas[r.host] = r
		restart := protocols.Boot{Records: slices.Clone(boot.Records), Incarnation: boot.Incarnation}
		r.Log = open(&durabilityEnv{Env: env, replica: r, group: g, open: open, boot: restart}, g, r, boot)
		return r
	}
}

func (a *auditor) hashEntry(e protocols.Entry) uint64 {
	a.buffer = a.codec.Append(a.buffer[:0], e)
	return maphash.Bytes(a.seed, a.buffer)
}

func (r *logReplica) failf(format string, args ...any) {
	r.auditor.failf("log invariant violated: group %d: %s", r.group.id, fmt.Sprintf(format, args...))
}

func (r *logReplica) Unwrap() protocols.Log { return r.Log }

func (r *logReplica) Propose(e protocols.Entry) bool {
	accepted := r.Log.Propose(e)
	if isLeader := r.leaderEpoch != 0; accepted != isLeader {
		r.failf("Propose returned %t, expected %t: it succeeds exactly between Lead and StepDown", accepted, isLeader)
	}
	if accepted && r.leaderEpoch == r.group.epoch {
		r.group.proposed = append(r.group.proposed, r.auditor.hashEntry(e))
	}
	return accepted
}

func (r *logReplica) Lead(e protocols.Epoch) {
	g := r.group
	if e == 0 {
		r.failf("Lead(0): epochs start at 1")
	}
	if r.leaderEpoch != 0 {
		r.failf("Lead(%d) without StepDown from epoch %d", e, r.leaderEpoch)
	}
	if leader, found := g.leaders[e]; found {
		r.failf("Lead(%d), but %v has already led that epoch", e, leader)
	}
	r.leaderEpoch, g.leaders[e] = e, r.host
	if e > g.epoch {
		if r.maxApplied < g.commitIndex {
			r.failf("Lead(%d) at applied index %d, but index %d is committed", e, r.maxApplied, g.commitIndex)
		}
		g.epoch, g.proposed = e, nil
	}
	r.App.Lead(e)
}

func (r *logReplica) StepDown() {
	if r.leaderEpoch == 0 {
		r.failf("StepDown without Lead")
	}
	r.leaderEpoch = 0
	r.App.StepDown()
}

func (r *logReplica) Commit(i protocols.Index, e protocols.Entry) {
	g, hash := r.group, r.auditor.hashEntry(e)
	if i <= r.minApplied {
		r.failf("Commit(%d) after index %d: indexes must increase", i, r.minApplied)
	}
	if i <= g.commitIndex && g.entryHashes[i] != hash {
		r.failf("Commit(%d) of entry %x, but another replica committed %x", i, hash, g.entryHashes[i])
	}
	if i > g.commitIndex {
		if r.maxApplied < g.commitIndex {
			r.failf("Commit(%d) after index %d skips the entry at %d", i, r.maxApplied, g.commitIndex)
		}
		if len(g.proposed) == 0 || g.proposed[0] != hash {
			r.failf("Commit(%d) of entry %x, which is not the next proposal of epoch %d", i, hash, g.epoch)
		}
		g.entryHashes[i], g.commitIndex = hash, i
		g.proposed = g.proposed[min(1, len(g.proposed)):]
	}
	r.indexRange = indexRange{i, i}
	r.App.Commit(i, e)
}

func (r *logReplica) Snapshot() protocols.Blob {
	b := r.App.Snapshot()
	hash := maphash.Bytes(r.auditor.seed, b.Bytes())
	indexes := r.indexRange
	if known, found := r.group.snapshots[hash]; found {
		indexes = indexRange{min(known.minApplied, r.minApplied), max(known.maxApplied, r.maxApplied)}
	}
	r.group.snapshots[hash] = indexes
	return b
}

func (r *logReplica) Restore(b protocols.Blob) {
	indexes, found := r.group.snapshots[maphash.Bytes(r.auditor.seed, b.Bytes())]
	if !found {
		r.failf("Restore of a %d-byte snapshot that no replica has taken", b.Size())
	}
	r.indexRange = indexes
	r.App.Restore(b)
}
