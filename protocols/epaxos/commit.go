package epaxos

import (
	"fmt"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
)

// stage is what a coordinator waits for.
type stage uint8

const (
	preAccepting stage = iota // PreAcceptOK, line 19
	accepting                 // AcceptOK, line 34
	recovering                // RecoverOK, line 50
	validating                // ValidateOK, line 61
	waiting                   // other instances, line 69
)

// coordinator is the volatile state of one ballot of one instance. A replica that restarts never
// resumes a ballot, so the loss of this state is safe.
type coordinator struct {
	stage stage
	// request is retransmitted to the recipients that have not replied.
	request             protocols.Message
	recipients, replied hostSet
	sentAt              protocols.Time

	// hasCommands holds the replicas that have been sent the commands in ballot 0.
	hasCommands hostSet
	// deps is the union of the replies to PreAccept (line 21).
	deps Deps
	// fastDeps is what replies must equal for the fast path. In thrifty mode the first sets it.
	fastDeps Deps
	// path is PathFast until the fast path becomes impossible.
	path protocols.CompletionPath

	*recovery
}

// proposal is the owner's state for the clients that wait for an instance.
type proposal struct {
	proposedAt, committedAt protocols.Time
	path                    protocols.CompletionPath
	commitTrigger           protocols.Trigger
	valueBytes              int
}

func (r *replica) setCoordinator(inst *instance, c *coordinator) {
	if inst.coordinator == nil {
		r.coordinated = append(r.coordinated, inst)
	}
	inst.coordinator = c
}

// startStage sends request to recipients. This replica handles its own copy at once, as the
// paper's self-addressed messages require. Its reply waits for the disk like any other.
func (r *replica) startStage(c *coordinator, next stage, recipients hostSet, request protocols.Message) {
	c.stage, c.request, c.recipients, c.replied, c.sentAt = next, request, recipients, 0, r.env.Now()
	if recipients.contains(r.self) {
		r.receiveFromReplica(r.self, request)
	}
}

// recordReply returns the instance if a reply is its sender's first to the current stage of this
// replica's coordinator, and otherwise nil.
func (r *replica) recordReply(from protocols.Host, id ID, b Ballot, expected stage) *instance {
	inst := r.find(id)
	if inst == nil || inst.coordinator == nil || inst.ballot != b {
		return nil
	}
	c := inst.coordinator
	if c.stage != expected || c.replied.contains(from) {
		return nil
	}
	c.replied = c.replied.with(from)
	return inst
}

// submit starts an instance (lines 8 to 10).
func (r *replica) submit(commands []service.Request) {
	inst := r.findOrCreate(ID{r.self, r.spaces[r.self].End()})
	inst.proposal = &proposal{proposedAt: r.env.Now()}
	for i := range commands {
		inst.proposal.valueBytes += commands[i].PaddingBytes
	}
	r.uncommittedBytes += inst.proposal.valueBytes
	r.uncommittedCount += len(commands)

	// The executed instances are nearly always a superset of every acceptor's depsFloor, so
	// including them keeps that floor from causing slow paths.
	deps := r.computeDeps(commands, r.executed)
	c := &coordinator{deps: slices.Clone(deps), fastDeps: deps, path: protocols.PathFast, hasCommands: r.all}
	if r.thrifty {
		c.fastDeps, c.hasCommands = nil, r.chooseFastQuorum()
		if c.hasCommands.size() < r.fastQuorum() {
			c.hasCommands, c.path = r.all, pathNoFastQuorum
		}
	}
	r.setCoordinator(inst, c)
	request := &PreAccept{inst.id, commands, deps}
	r.startStage(c, preAccepting, c.hasCommands, request)
	if r.reserveID(inst.id.Seq) {
		r.sendToPeers(c.recipients, r.send, request)
	} else {
		r.sendToPeers(c.recipients, r.sendDurable, request)
	}
}

// chooseFastQuorum returns this replica and its nearest live peers, at most n − e in all (line 10t).
func (r *replica) chooseFastQuorum() hostSet {
	quorum := hostSet(0).with(r.self)
	for _, peer := range r.peers {
		if quorum.size() < r.fastQuorum() && !r.detector.Suspects(peer) {
			quorum = quorum.with(peer)
		}
	}
	return quorum
}

// computeDeps returns base together with all known instances that conflict with commands.
func (r *replica) computeDeps(commands []service.Request, base Deps) Deps {
	deps := slices.Clone(base)
	deps.add(r.depsFloor)
	r.conflicts.addConflicts(deps, commands)
	return deps
}

// onPreAccept is lines 11 to 18. A duplicate gets the stored reply: computing it again could
// give two votes with different dependencies.
func (r *replica) onPreAccept(from protocols.Host, m *PreAccept) {
	inst := r.findUndecided(from, m.ID)
	if inst == nil || r.rejectStale(from, inst, 0) {
		return
	}
	if inst.Phase == Initial {
		deps := m.Deps
		if from != r.self { // the owner has just computed them
			deps = r.computeDeps(m.Commands, m.Deps)
		}
		inst.NotOK = r.thrifty && r.addsInitialInstance(m.ID, m.Deps, deps)
		r.storeValue(inst, Value{Commands: m.Commands, Deps: deps})
		inst.InitDeps, inst.Phase = m.Deps, PreAccepted
		r.persist(inst)
	}
	if inst.Phase == PreAccepted {
		r.sendDurable(from, &PreAcceptOK{m.ID, inst.Value.Deps, inst.NotOK})
	}
}

// addsInitialInstance reports whether deps adds to initDeps an instance other than id that is in
// the initial phase here (line 17t). The paper also tests the members of initDeps. Its rule
// prevents cycles of waiting recoveries, and no recovery of a member of initDeps waits for id.
func (r *replica) addsInitialInstance(id ID, initDeps, deps Deps) bool {
	for owner := range protocols.Host(r.n) {
		for seq := max(initDeps[owner], r.spaces[owner].committed) + 1; seq <= deps[owner]; seq++ {
			other := ID{owner, seq}
			if inst := r.find(other); other != id && (inst == nil || inst.Phase == Initial) {
				return true
			}
		}
	}
	return false
}

// onPreAcceptOK collects the replies of line 19.
func (r *replica) onPreAcceptOK(from protocols.Host, m *PreAcceptOK) {
	inst := r.recordReply(from, m.ID, 0, preAccepting)
	if inst == nil {
		return
	}
	c := inst.coordinator
	c.deps.add(m.Deps)
	if from != r.self {
		if c.fastDeps == nil {
			c.fastDeps = m.Deps
		}
		if c.path == protocols.PathFast && (m.NotOK || !slices.Equal(m.Deps, c.fastDeps)) {
			c.path = pathConflict
		}
	}
	r.choosePath(inst)
}

// choosePath is lines 20 to 25. With n − f matching replies it waits for the rest of a fast
// quorum, unless too many replicas are suspected. The slow path is safe at any time.
func (r *replica) choosePath(inst *instance) {
	c := inst.coordinator
	if c.replied.size() < r.slowQuorum() {
		return
	}
	if c.path == protocols.PathFast {
		if c.replied.size() >= r.fastQuorum() {
			r.commitFast(inst, c.deps)
			return
		}
		if (c.recipients &^ r.suspected).size() >= r.fastQuorum() {
			return
		}
		c.path = pathNoFastQuorum
	}
	r.propose(inst, Value{Commands: inst.Value.Commands, Deps: c.deps})
}

// commitFast is line 23. The commit must be durable before it is announced or executed, because
// line 56 takes an owner that does not report it as proof that it did not happen.
func (r *replica) commitFast(inst *instance, deps Deps) {
	inst.unsynced = true
	r.decide(inst, Value{Commands: inst.Value.Commands, Deps: deps}, r.sendDurable)
	r.sendDurable(r.self, &Commit{ID: inst.id})
}

// propose sends Accept in the current ballot (line 25, and each Accept of Figure 5).
func (r *replica) propose(inst *instance, v Value) {
	c := inst.coordinator
	request := &Accept{inst.id, inst.ballot, v}
	if inst.ballot > 0 {
		r.startStage(c, accepting, r.all, request)
		r.sendToPeers(r.all, r.sendDurable, request)
		return
	}
	// The owner's own acceptance syncs in parallel with the others'.
	r.startStage(c, accepting, c.recipients, request)
	r.sendToPeers(c.recipients, r.send, &Accept{inst.id, 0, Value{Deps: v.Deps}})
}

// onAccept is lines 26 to 33.
func (r *replica) onAccept(from protocols.Host, m *Accept) {
	inst := r.findUndecided(from, m.ID)
	if inst == nil || r.rejectStale(from, inst, m.Ballot) || !r.storeValue(inst, m.Value) {
		return
	}
	inst.joinBallot(m.Ballot)
	inst.AcceptedBallot, inst.Phase = m.Ballot, Accepted
	r.persist(inst)
	r.sendDurable(from, &AcceptOK{m.ID, m.Ballot})
}

// onAcceptOK is lines 34 to 36.
func (r *replica) onAcceptOK(from protocols.Host, m *AcceptOK) {
	inst := r.recordReply(from, m.ID, m.Ballot, accepting)
	if inst != nil && inst.coordinator.replied.size() >= r.slowQuorum() {
		r.decide(inst, inst.getValue(), r.send)
	}
}

// decide commits v at its coordinator, and sends Commit to the other replicas.
func (r *replica) decide(inst *instance, v Value, send func(protocols.Host, protocols.Message)) {
	c := inst.coordinator
	r.commit(inst, v, c.path)
	r.sendToPeers(c.hasCommands, send, &Commit{inst.id, Value{Deps: v.Deps}})
	if c.hasCommands != r.all {
		r.sendToPeers(r.all&^c.hasCommands, send, &Commit{inst.id, v})
	}
}

// onCommit is lines 37 to 42. The paper takes a Commit only in the current ballot. A decided
// value never changes, so here it is taken in any, and the instance then never leaves Committed.
func (r *replica) onCommit(from protocols.Host, m *Commit) {
	inst := r.findOrCreate(m.ID)
	switch {
	case inst == nil:
	case inst.Phase != Committed:
		r.commit(inst, m.Value, pathRecovery)
	case from == r.self:
		if inst.unsynced {
			inst.unsynced = false
			r.finishCommit(inst)
		}
	case inst.Value.Noop != m.Value.Noop || !slices.Equal(inst.Value.Deps, m.Value.Deps):
		panic(fmt.Sprintf("agreement violated: %v is committed with no-op %t and %v, and at %v with %t and %v",
			m.ID, inst.Value.Noop, inst.Value.Deps, from, m.Value.Noop, m.Value.Deps))
	}
}

func (r *replica) commit(inst *instance, v Value, path protocols.CompletionPath) {
	if !r.storeValue(inst, v) {
		return
	}
	inst.Phase, inst.coordinator, inst.waiting = Committed, nil, nil
	r.persist(inst)
	if inst.proposal != nil {
		inst.proposal.path = path
	}
	if !inst.unsynced {
		r.finishCommit(inst)
	}
}

// finishCommit hands a committed instance to the executor. If it is a no-op, its owner submits
// the commands again (lines 91 and 92).
func (r *replica) finishCommit(inst *instance) {
	// The harness compares this digest across replicas, which checks Invariant 1 (Agreement).
	r.env.Applied(protocols.Index(inst.id.Seq)*protocols.Index(r.n)+protocols.Index(inst.id.Owner), inst.hashDeps)
	if p := inst.proposal; p != nil {
		r.uncommittedCount -= len(inst.Value.Commands)
		r.uncommittedBytes -= p.valueBytes
		p.committedAt, p.commitTrigger = r.env.Now(), r.env.Trigger()
		if inst.Value.Noop {
			r.queued, inst.proposal = append(r.queued, inst.Value.Commands...), nil
		}
	}
	if !inst.executed {
		r.backlog += len(inst.getValue().Commands)
	}
	r.advanceKnown(inst.id.Owner)
	r.wakeSearches(inst)
	r.roots = append(r.roots, inst)
}

// hashDeps returns a digest of the committed value. Only a no-op has no entries in Deps.
func (inst *instance) hashDeps() uint64 {
	digest := uint64(len(inst.Value.Deps))
	for _, seq := range inst.Value.Deps {
		digest = protocols.HashCombine(digest, uint64(seq))
	}
	return digest
}
