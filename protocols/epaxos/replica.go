package epaxos

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leaderless"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/session"
)

// instance is a replica's state for one ID.
type instance struct {
	id ID

	// Persistent state. ballot is the paper's bal.
	ballot Ballot
	Vote
	commandsPersisted bool

	// unsynced is set at the owner while the record of a fast commit is not yet durable.
	unsynced bool
	// coordinator is nil unless this replica coordinates the instance, in ballot.
	coordinator *coordinator
	// proposal is nil unless clients wait at this replica for the instance.
	proposal *proposal
	// waiting is the last Waiting message for the instance with enough votes for line 74.
	waiting *Waiting

	vertex
}

// getValue returns the instance's value as a message carries it.
func (inst *instance) getValue() Value {
	if inst.Value.Noop {
		return Value{Noop: true}
	}
	return inst.Value
}

// instanceSpace holds the instances of one owner that have not been collected. Its end follows
// the highest that this replica has heard of, if only as a dependency.
type instanceSpace struct {
	parts.Window[Seq, *instance]
	// Up to known, each instance is committed or has its commands here. Up to committed, each
	// is committed.
	known, committed Seq
	// progressAt is when committed last rose, or last had nothing to wait for.
	progressAt protocols.Time
	// repairedAt is when this replica last asked for the instances after committed.
	repairedAt protocols.Time
}

// replica is one EPaxos* process.
type replica struct {
	*config
	env      protocols.Env
	self     protocols.Host
	all      hostSet
	peers    []protocols.Host // by RTT
	detector *leaderless.FailureDetector
	spaces   []instanceSpace // by owner

	conflicts conflictIndex
	// depsFloor is in every dependency set that this replica computes. It covers the instances
	// that conflicts no longer holds, and the replica's own that a crash may have erased.
	depsFloor Deps

	admission service.AdmissionController
	batcher   parts.Batcher
	// queued holds the admitted requests that are in no instance, and uncommittedCount and
	// uncommittedBytes measure those in uncommitted instances.
	queued                             []service.Request
	uncommittedCount, uncommittedBytes int

	// coordinated includes every instance with a coordinator, and waitingRecoveries every one
	// whose coordinator is at line 69.
	coordinated       []*instance
	waitingRecoveries []*instance

	executor
	maintenance
	storage
}

func newReplica(env protocols.Env, c *config, boot protocols.Boot) *replica {
	self := env.Self().Host
	r := &replica{
		config:    c,
		env:       env,
		self:      self,
		all:       1<<c.n - 1,
		peers:     c.PeersNearReplica(self),
		detector:  leaderless.NewFailureDetector(env, &c.Config),
		spaces:    make([]instanceSpace, c.n),
		conflicts: conflictIndex{},
		depsFloor: make(Deps, c.n),
		admission: service.NewAdmissionController(env, &c.Settings),
		batcher:   parts.NewBatcher(env, &c.Settings),
		executor:  executor{state: session.New(env, c.NewState()), executed: make(Deps, c.n)},
	}
	for owner := range r.spaces {
		r.spaces[owner].Advance(1)
	}
	r.initMaintenance(boot)
	r.restore(boot.Records)
	return r
}

// find returns an instance, or nil if it is collected or has no state here.
func (r *replica) find(id ID) *instance {
	if slot := r.spaces[id.Owner].Get(id.Seq); slot != nil {
		return *slot
	}
	return nil
}

func (r *replica) isCollected(id ID) bool { return id.Seq < r.spaces[id.Owner].First() }

// findOrCreate returns an instance, or nil if it is collected.
func (r *replica) findOrCreate(id ID) *instance {
	space := &r.spaces[id.Owner]
	if r.isCollected(id) {
		return nil
	}
	if space.committed+1 == space.End() {
		space.progressAt = r.env.Now()
	}
	slot := space.Put(id.Seq)
	if *slot == nil {
		*slot = &instance{id: id}
	}
	return *slot
}

// findUndecided returns the instance that a request is about. If that is committed, it sends the
// requester the Commit instead and returns nil. Every replica has executed a collected instance,
// so a request about one is stale.
func (r *replica) findUndecided(from protocols.Host, id ID) *instance {
	inst := r.findOrCreate(id)
	if inst != nil && inst.Phase == Committed {
		r.sendDurable(from, &Commit{id, inst.getValue()})
		return nil
	}
	return inst
}

// storeCommands records an instance's commands, if commands has them. They stay in the conflict
// index even if the instance is accepted as a no-op, which a later ballot may replace. That
// takes the place of the paper's rule that Nop conflicts with every command.
func (r *replica) storeCommands(inst *instance, commands []service.Request) {
	if inst.Value.Commands == nil && commands != nil {
		inst.Value.Commands = commands
		r.conflicts.insert(inst.id, commands)
		r.advanceKnown(inst.id.Owner)
	}
}

// storeValue sets the paper's cmd and dep. It returns false, and changes nothing, if v omits
// commands that have not arrived. A retransmission or a Fetch then brings them.
func (r *replica) storeValue(inst *instance, v Value) bool {
	if !v.Noop && v.Commands == nil && inst.Value.Commands == nil {
		return false
	}
	r.storeCommands(inst, v.Commands)
	inst.Value.Noop, inst.Value.Deps = v.Noop, v.Deps
	return true
}

// advanceKnown raises the known and committed prefixes of owner's instances.
func (r *replica) advanceKnown(owner protocols.Host) {
	space := &r.spaces[owner]
	for {
		next := r.find(ID{owner, space.known + 1})
		if next == nil || next.Value.Commands == nil && next.Phase != Committed {
			break
		}
		space.known++
		r.wakeSearches(next)
	}
	for space.committed < space.known && r.find(ID{owner, space.committed + 1}).Phase == Committed {
		space.committed++
		space.progressAt = r.env.Now()
	}
}

func (r *replica) send(to protocols.Host, m protocols.Message) { r.env.Send(r.Group.AddrOf(to), m) }

func (r *replica) sendDurable(to protocols.Host, m protocols.Message) {
	r.env.SendDurable(r.Group.AddrOf(to), m)
}

// sendToPeers calls send for each replica in recipients but this one, the nearest first.
func (r *replica) sendToPeers(recipients hostSet, send func(protocols.Host, protocols.Message), m protocols.Message) {
	for _, peer := range r.peers {
		if recipients.contains(peer) {
			send(peer, m)
		}
	}
}

// Receive dispatches a message.
func (r *replica) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *service.Request:
		r.onRequest(from, m)
	case *leaderless.Probe:
		if r.connected && r.isCaughtUp() {
			r.env.Send(from, &leaderless.ProbeReply{})
		}
	default:
		r.detector.RecordContact(from.Host)
		r.receiveFromReplica(from.Host, m)
	}
}

func (r *replica) receiveFromReplica(from protocols.Host, m protocols.Message) {
	switch m := m.(type) {
	case *PreAccept:
		r.onPreAccept(from, m)
	case *PreAcceptOK:
		r.onPreAcceptOK(from, m)
	case *Accept:
		r.onAccept(from, m)
	case *AcceptOK:
		r.onAcceptOK(from, m)
	case *Commit:
		r.onCommit(from, m)
	case *Recover:
		r.onRecover(from, m)
	case *RecoverOK:
		r.onRecoverOK(from, m)
	case *Validate:
		r.onValidate(from, m)
	case *ValidateOK:
		r.onValidateOK(from, m)
	case *Waiting:
		r.onWaiting(m)
	case *TryRecover:
		r.onTryRecover(from, m)
	case *Reject:
		r.onReject(m)
	case *Status:
		r.onStatus(from, m)
	case *Fetch:
		r.onFetch(from, m)
	case *FetchReply:
		r.onFetchReply(from, m)
	case *Reservation:
		r.durableReservation = max(r.durableReservation, m.Through)
	}
}

// onRequest queues a client's command. Without a quorum the replica stays silent, so that the
// client fails over.
func (r *replica) onRequest(from protocols.Addr, request *service.Request) {
	if !r.connected {
		return
	}
	r.admission.RegisterClient(from, request)
	if r.admission.Admit(request) {
		r.queued = append(r.queued, *request)
	}
}

// Timeout handles the heartbeat timer. The batch timer needs only the Flush that follows.
func (r *replica) Timeout(id protocols.TimerID) {
	if id == parts.HeartbeatTimer {
		r.tick()
	}
}

// Flush executes what has become ready, and proposes the queued commands.
func (r *replica) Flush() {
	r.waitingRecoveries = slices.DeleteFunc(r.waitingRecoveries, r.tryFinishWaiting)
	r.executeReady()
	for r.countProposable() > 0 && r.batcher.Ready(protocols.Index(len(r.queued))) {
		batch := slices.Clip(parts.Cut(&r.batcher, r.queued[:r.countProposable()]))
		r.queued = r.queued[len(batch):]
		r.submit(batch)
	}
	r.checkpointIfDue()
}

// countProposable returns how many queued commands the flow control settings allow to be proposed.
func (r *replica) countProposable() int {
	if !r.Pipelining && r.uncommittedCount > 0 || r.uncommittedBytes >= r.WindowBytes {
		return 0
	}
	return min(len(r.queued), r.Window-r.uncommittedCount)
}
