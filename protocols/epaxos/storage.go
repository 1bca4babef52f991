package epaxos

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// The bounds on how many IDs an owner reserves beyond the last that it has used.
const (
	minReservation = 4
	maxReservation = 1024
)

// storage is the state for the disk.
type storage struct {
	// This replica's IDs up to reservation are reserved, and up to durableReservation on disk.
	reservation, durableReservation Seq
	reservationSize                 Seq
	snapshots                       parts.Snapshots
	// executedCount counts the commands executed since the replica started.
	executedCount protocols.Index
}

// persist appends the instance's state to the disk.
func (r *replica) persist(inst *instance) {
	record := &InstanceState{ID: inst.id, Ballot: inst.ballot, Vote: inst.Vote}
	if inst.commandsPersisted {
		record.Vote.Value.Commands = nil
	}
	inst.commandsPersisted = inst.Value.Commands != nil
	r.env.Persist(record)
}

// reserveID keeps IDs reserved beyond seq, and reports whether seq's own reservation is durable.
// If so, PreAccept may be sent before the owner's record of it is durable, so that the owner syncs
// in parallel with the acceptors as a Raft leader does. A restart then never reuses the ID.
func (r *replica) reserveID(seq Seq) bool {
	isDurable := seq <= r.durableReservation
	if !isDurable {
		r.reservationSize = min(max(r.reservationSize+1, minReservation), maxReservation)
	}
	if seq+r.reservationSize/2 >= r.reservation {
		r.reservation = seq + r.reservationSize
		record := &Reservation{r.reservation}
		r.env.Persist(record)
		r.sendDurable(r.self, record)
	}
	return isDurable
}

// restore rebuilds the replica from its records.
func (r *replica) restore(records []protocols.Record) {
	r.snapshots = parts.NewSnapshots(r.env, &r.Settings, nil)
	for _, record := range records {
		switch record := record.(type) {
		case *Snapshot:
			r.restoreSnapshot(record)
		case *Reservation:
			r.reservation = record.Through
		case *InstanceState:
			r.restoreInstance(record)
		}
	}

	// The crash may have erased any reserved instance after others saw it. Lemmas 11 and 12 need
	// an owner's later votes to depend on its instances, so all of them join depsFloor. The first
	// tick recovers them.
	r.findOrCreate(ID{r.self, r.reservation})
	r.depsFloor[r.self] = max(r.depsFloor[r.self], r.reservation)
	r.spaces[r.self].progressAt = r.env.Now() - r.repairTimeout()
}

func (r *replica) restoreSnapshot(s *Snapshot) {
	r.state.Restore(s.State)
	for owner, seq := range s.Collected {
		space := &r.spaces[owner]
		space.Advance(seq + 1)
		space.known, space.committed = seq, seq
	}
	r.executed.add(s.Collected)
	r.indexFloor.add(s.Collected)
	r.depsFloor.add(s.Collected)
}

func (r *replica) restoreInstance(record *InstanceState) {
	inst := r.findOrCreate(record.ID)
	r.storeCommands(inst, record.Vote.Value.Commands)
	commands := inst.Value.Commands
	inst.ballot, inst.Vote = record.Ballot, record.Vote
	inst.Value.Commands, inst.commandsPersisted = commands, commands != nil
	if record.Executed {
		r.markExecuted(inst)
	}
	if inst.Phase == Committed {
		r.finishCommit(inst)
	}
	// An instance that was collected before a conflicting one committed may have no edge to or
	// from it, so the replay must keep the order of the records. Any record can make one ready.
	r.executeReady()
}

// checkpointIfDue replaces the records with a snapshot and the instances that are not collected.
func (r *replica) checkpointIfDue() {
	if !r.snapshots.Due(r.executedCount) {
		return
	}
	snapshot := &Snapshot{Collected: make(Deps, r.n), State: r.state.Snapshot(nil)}
	// The executed instances come first, so that no search of the replay meets one too early.
	executed, unexecuted := []protocols.Record{snapshot, &Reservation{r.reservation}}, []protocols.Record{}
	for owner := range r.spaces {
		snapshot.Collected[owner] = r.spaces[owner].First() - 1
		for _, slot := range r.spaces[owner].All() {
			switch inst := *slot; {
			case inst == nil:
			case inst.executed:
				executed = append(executed, &InstanceState{inst.id, inst.ballot, inst.Vote, true})
			default:
				unexecuted = append(unexecuted, &InstanceState{inst.id, inst.ballot, inst.Vote, false})
			}
		}
	}
	r.snapshots.Save(r.executedCount, append(executed, unexecuted...))
}
