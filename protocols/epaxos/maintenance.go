package epaxos

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// maintenance is the state for retransmission, catch-up and garbage collection, which run on the
// heartbeat timer.
type maintenance struct {
	// suspected is the failure detector's output, and connected says that it leaves a quorum.
	// Both are refreshed by each tick and each Status.
	suspected hostSet
	connected bool
	// peerExecuted holds the last Status of each replica.
	peerExecuted []Deps
	// indexFloor holds the instances that have been removed from the conflict index.
	indexFloor Deps
	// catchUpTarget holds instances that this replica is known to have missed. It is nil from a
	// restart until the first Status.
	catchUpTarget Deps
}

func (r *replica) initMaintenance(boot protocols.Boot) {
	r.connected, r.indexFloor = true, make(Deps, r.n)
	if boot.Bootstrap || r.n == 1 {
		r.catchUpTarget = make(Deps, r.n)
	}
	for owner := range r.spaces {
		r.peerExecuted = append(r.peerExecuted, make(Deps, r.n))
		r.spaces[owner].repairedAt = r.env.Now() - r.repairTimeout()
	}
	r.env.SetTimer(parts.HeartbeatTimer, 0)
}

// repairTimeout is how long a replica waits before it assumes that a message was lost.
func (r *replica) repairTimeout() time.Duration { return max(r.ElectionMin, r.ResendAfter) }

// isStalled reports whether owner's first uncommitted instance is overdue. Repairs wait for
// that, so an overloaded network that still delivers gets no retransmissions.
func (r *replica) isStalled(owner protocols.Host) bool {
	space := &r.spaces[owner]
	return space.committed+1 < space.End() && r.env.Now()-space.progressAt >= r.repairTimeout()
}

func (r *replica) updateSuspected() {
	r.suspected = 0
	for _, peer := range r.peers {
		if r.detector.Suspects(peer) {
			r.suspected = r.suspected.with(peer)
		}
	}
	r.connected = r.n-r.suspected.size() >= r.slowQuorum()
}

func (r *replica) tick() {
	r.env.SetTimer(parts.HeartbeatTimer, r.Heartbeat)
	r.updateSuspected()
	r.sendToPeers(r.all, r.sendDurable, &Status{slices.Clone(r.executed)})
	for _, inst := range r.coordinated {
		if inst.coordinator != nil {
			r.retransmit(inst)
		}
	}
	r.coordinated = slices.DeleteFunc(r.coordinated, func(inst *instance) bool { return inst.coordinator == nil })
	for owner := range protocols.Host(r.n) {
		r.repair(owner)
	}
	r.collectGarbage()
	r.env.Gauge(protocols.Backlog, int64(r.backlog))
}

// retransmit sends a coordinator's request again if it is overdue.
func (r *replica) retransmit(inst *instance) {
	c := inst.coordinator
	// Line 61 needs all of Q. A wait at line 69 may need a report from a suspect's owner in Q, or
	// else a Q without it (Lemma 13). So if a member of Q fails, only a new ballot can finish.
	if (c.stage == validating || c.stage == waiting) && c.quorum&^c.replied&r.suspected != 0 {
		inst.coordinator = nil
		return
	}
	overdue := r.env.Now()-c.sentAt >= r.repairTimeout() && r.isStalled(inst.id.Owner)
	if overdue {
		if inst.ballot == 0 {
			// A thrifty fast path is safe only while PreAccept has gone to one fast quorum.
			if c.path == protocols.PathFast {
				c.path = pathNoFastQuorum
			}
			c.recipients, c.hasCommands = r.all, r.all
		}
		c.sentAt = r.env.Now()
		r.sendToPeers(c.recipients&^c.replied, r.sendDurable, c.request)
		if c.stage == waiting {
			r.sendToPeers(r.all&^c.reported, r.sendDurable, &Recover{inst.id, inst.ballot})
		}
	}
	if c.stage == preAccepting {
		r.choosePath(inst)
	}
}

// repair gets owner's overdue instances committed here. It fetches those that a live peer has
// executed. For the rest it is lines 88 to 90, where Ω is the owner or else the next live replica.
func (r *replica) repair(owner protocols.Host) {
	space, now := &r.spaces[owner], r.env.Now()
	due := r.isStalled(owner) && now-space.repairedAt >= r.repairTimeout()
	if !r.connected || !due && !r.suspected.contains(owner) {
		return
	}
	space.repairedAt = now
	source, fetchable := r.self, space.committed
	for _, peer := range r.peers {
		if !r.suspected.contains(peer) && r.peerExecuted[peer][owner] > fetchable {
			source, fetchable = peer, r.peerExecuted[peer][owner]
		}
	}
	if source != r.self && r.isStalled(owner) {
		space.progressAt = now
		r.catchUpTarget[owner] = fetchable
		r.send(source, &Fetch{ID{owner, space.committed + 1}, fetchable})
	}
	request := &TryRecover{}
	for seq := fetchable + 1; seq < space.End(); seq++ {
		if inst := r.find(ID{owner, seq}); inst == nil || inst.Phase != Committed && inst.coordinator == nil {
			request.IDs = append(request.IDs, ID{owner, seq})
		}
	}
	if len(request.IDs) > 0 {
		r.send(r.detector.FirstLive(owner), request)
	}
}

// onTryRecover is lines 93 and 94. A running coordinator retransmits, so it is not replaced. The
// paper restarts it after increasing delays.
func (r *replica) onTryRecover(from protocols.Host, m *TryRecover) {
	for _, id := range m.IDs {
		inst := r.findUndecided(from, id)
		if inst != nil && inst.coordinator == nil && r.detector.FirstLive(id.Owner) == r.self {
			r.startRecovery(inst)
		}
	}
}

func (r *replica) onStatus(from protocols.Host, m *Status) {
	r.updateSuspected()
	r.peerExecuted[from].add(m.Executed)
	if r.catchUpTarget == nil {
		r.catchUpTarget = slices.Clone(m.Executed)
	}
	for owner, seq := range m.Executed {
		r.findOrCreate(ID{protocols.Host(owner), seq})
	}
}

func (r *replica) isCaughtUp() bool {
	for owner, seq := range r.catchUpTarget {
		if r.spaces[owner].committed < seq {
			return false
		}
	}
	return r.catchUpTarget != nil
}

// onFetch sends about Settings.SnapshotChunk bytes of Commits, so that a long catch-up does not delay
// new instances by more than that.
func (r *replica) onFetch(from protocols.Host, m *Fetch) {
	var codec wire.Codec
	space, id := &r.spaces[m.First.Owner], m.First
	id.Seq = max(id.Seq, space.First())
	for size := 0; id.Seq <= min(m.Last, space.committed); id.Seq++ {
		if size >= r.SnapshotChunk {
			r.sendDurable(from, &FetchReply{Fetch{id, m.Last}})
			return
		}
		commit := &Commit{id, r.find(id).getValue()}
		size += codec.Size(commit)
		r.sendDurable(from, commit)
	}
}

func (r *replica) onFetchReply(from protocols.Host, m *FetchReply) {
	next := m.Remaining
	next.First.Seq = max(next.First.Seq, r.spaces[next.First.Owner].committed+1)
	r.send(from, &next)
}

// collectGarbage drops the instances that every replica has executed, so it stops while one is
// down. The conflict index needs only the live replicas, because depsFloor stands in for what it
// drops: a replica that has not executed those instances merely takes the slow path.
func (r *replica) collectGarbage() {
	byLive, byAll := slices.Clone(r.executed), slices.Clone(r.executed)
	for _, peer := range r.peers {
		for owner, seq := range r.peerExecuted[peer] {
			byAll[owner] = min(byAll[owner], seq)
			if !r.suspected.contains(peer) {
				byLive[owner] = min(byLive[owner], seq)
			}
		}
	}
	retainedCount := 0
	for owner := range protocols.Host(r.n) {
		for id := (ID{owner, r.indexFloor[owner] + 1}); id.Seq <= byLive[owner]; id.Seq++ {
			r.conflicts.removeThrough(byLive, id, r.find(id).Value.Commands)
		}
		space := &r.spaces[owner]
		space.Advance(byAll[owner] + 1)
		retainedCount += int(space.End() - space.First())
	}
	r.indexFloor.add(byLive)
	r.depsFloor.add(byLive)
	r.env.Gauge(retainedInstances, int64(retainedCount))
}
