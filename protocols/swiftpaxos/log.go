package swiftpaxos

import (
	"maps"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/session"
)

// acceptedWrite is the last write of a key in the log.
type acceptedWrite struct {
	id protocols.OperationID
	// path is the leader's path that ends at this write.
	path PathHash
	// index is 0 if the write has been executed.
	index protocols.Index
}

// lastWrite returns the last accepted or committed write of key.
func (r *replica) lastWrite(key protocols.Key) acceptedWrite {
	if w, ok := r.lastWrites[key]; ok {
		return w
	}
	id, failed := r.failedWrites[key]
	if !failed {
		r.lookup = protocols.Command{Op: protocols.Get, Key: key}
		id = r.store.Evaluate(&r.lookup).Observed.WriteID
	}
	return acceptedWrite{id: id, path: startPath(id)}
}

// isInLog reports whether a write has been accepted or executed.
func (r *replica) isInLog(id protocols.OperationID) bool {
	_, status := r.sessions.Lookup(id)
	return status != session.NotExecuted || r.accepted[id] != 0
}

func (r *replica) ballotAt(i protocols.Index) Ballot {
	if i == r.log.Base() {
		return r.baseBallot
	}
	return r.log.At(i).Ballot
}

// accept appends a leader's proposals, each of which replaces this replica's own (lines 24 and 26).
func (r *replica) accept(entries ...Entry) {
	first := r.log.Last() + 1
	r.log.Append(entries...)
	r.indexFrom(first)
	for _, e := range entries {
		if request, ok := e.Data.(*service.Request); ok {
			r.removeVote(request)
		}
	}
}

// indexFrom adds the entries from index first on to lastWrites and accepted.
func (r *replica) indexFrom(first protocols.Index) {
	for i := first; i <= r.log.Last(); i++ {
		switch e := r.log.At(i); data := e.Data.(type) {
		case *service.Request:
			r.accepted[data.ID] = i
			if data.Writes() {
				r.lastWrites[data.Key] = acceptedWrite{data.ID, e.Path.extend(data.ID), i}
			}
		case *Sync:
			for _, request := range data.Recovered {
				r.accepted[request.ID] = i
				r.lastWrites[request.Key] = acceptedWrite{request.ID, startPath(request.ID), i}
			}
		}
	}
}

func (r *replica) rebuildIndex() {
	clear(r.accepted)
	clear(r.lastWrites)
	r.indexFrom(r.committed + 1)
}

// truncate removes the entries after last. Line 69 replaces a replica's state in one step, but a
// follower receives the new leader's log in pieces, and that leader may fail before its Sync
// commits. Until then the removed writes remain as votes, since a client may have counted them.
func (r *replica) truncate(last protocols.Index) {
	if last >= r.log.Last() {
		return
	}
	if last < r.committed {
		protocols.Failf("truncate the log after index %d, but %d is committed", last, r.committed)
	}
	for _, e := range r.log.Range(last+1, r.log.Last()) {
		if request, ok := e.Data.(*service.Request); ok && request.Writes() {
			r.addVote(&Vote{Ballot: e.Ballot, Request: *request, Dependency: e.Dependency, Accepted: true})
		}
	}
	r.log.Truncate(last)
	r.written = min(r.written, last)
	r.rebuildIndex()
}

func (r *replica) persistEntries() {
	if last := r.log.Last(); last > r.written {
		r.Env.Persist(&Appended{r.written, r.log.Range(r.written+1, last)})
		r.written = last
	}
}

// commit executes the entries up to index through (lines 32 to 36).
func (r *replica) commit(through protocols.Index) {
	for r.committed < through {
		r.committed++
		switch e := r.log.At(r.committed); data := e.Data.(type) {
		case *service.Request:
			if r.isServing() {
				r.commitProposal(data)
			} else if data.Writes() {
				r.execute(data, data.FirstIncomplete())
			}
			r.removeFromIndex(data)
		case *Sync:
			r.applySync(e.Ballot, data)
		}
		r.sessions.Applied(r.committed)
	}
}

func (r *replica) execute(request *service.Request, firstIncomplete protocols.Seq) {
	result, _ := r.sessions.Execute(&request.Command, firstIncomplete)
	r.recordWriteOutcome(request, result.Observed)
}

func (r *replica) recordWriteOutcome(request *service.Request, observed protocols.Value) {
	if session.ValueAfter(&request.Command, observed).WriteID != request.ID {
		r.failedWrites[request.Key] = request.ID
	} else {
		delete(r.failedWrites, request.Key)
	}
}

func (r *replica) removeFromIndex(request *service.Request) {
	if r.accepted[request.ID] == r.committed {
		delete(r.accepted, request.ID)
	}
	if r.lastWrites[request.Key].id == request.ID {
		delete(r.lastWrites, request.Key)
	}
}

// applySync starts ballot b. Writes of different keys are recovered in no particular order, so the
// acknowledgements that they carry are ignored: one could expire a write that has yet to execute.
func (r *replica) applySync(b Ballot, sync *Sync) {
	for i := range sync.Recovered {
		r.execute(&sync.Recovered[i], 0)
		r.removeFromIndex(&sync.Recovered[i])
	}
	r.syncedBallot, r.fastQuorum = b, sync.FastQuorum
	r.removeObsoleteVotes()
	if b == r.ballot && r.IsLeader() {
		r.startServing()
	}
}

// TakeSnapshot returns the state at the commit index.
func (r *replica) TakeSnapshot() *parts.Snapshot {
	meta := &SnapshotMeta{Ballot: r.syncedBallot, FastQuorum: r.fastQuorum}
	for _, key := range slices.Sorted(maps.Keys(r.failedWrites)) {
		meta.FailedWrites = append(meta.FailedWrites, FailedWrite{key, r.failedWrites[key]})
	}
	return &parts.Snapshot{Index: r.committed, Meta: meta, State: r.sessions.Snapshot(nil)}
}

// restore starts the log from a snapshot, and keeps the entries that continue it. Any others belong
// to a ballot whose Sync never committed, or to one before the snapshot's.
func (r *replica) restore(s *parts.Snapshot) {
	meta := s.Meta.(*SnapshotMeta)
	if s.Index <= r.log.Base() || s.Index > r.log.Last() || r.ballotAt(s.Index) != meta.Ballot {
		r.log = parts.Entries[Entry]{}
	}
	r.log.Compact(s.Index)
	r.committed, r.written, r.Snapshots.Last = s.Index, r.log.Last(), s.Index
	r.baseBallot, r.syncedBallot, r.fastQuorum = meta.Ballot, meta.Ballot, meta.FastQuorum
	r.sessions.Restore(s.State)
	clear(r.failedWrites)
	for _, w := range meta.FailedWrites {
		r.failedWrites[w.Key] = w.ID
	}
	r.rebuildIndex()
	r.removeObsoleteVotes()
}

func (r *replica) checkpointRecords(s *parts.Snapshot) []protocols.Record {
	records := []protocols.Record{&Joined{r.ballot}, s, &Appended{s.Index, r.log.Range(s.Index+1, r.written)}}
	for _, v := range r.listVotes() {
		records = append(records, v)
	}
	return records
}

// compact writes a snapshot if one is due, and drops the entries that no follower needs.
func (r *replica) compact() {
	truncatable := r.Snapshots.TruncatableIndex(r.log.Base(), r.committed)
	if r.Snapshots.Due(r.committed) {
		r.Snapshots.Save(r.committed, r.checkpointRecords(r.TakeSnapshot()))
		truncatable = r.committed
	}
	if base := r.CompactionLimit(truncatable); base > r.log.Base() {
		r.baseBallot = r.ballotAt(base)
		r.log.Compact(base)
	}
}

func (r *replica) onChunk(from protocols.Addr, m *parts.Chunk) {
	if !r.FollowLeader(from.Host, m.Epoch) {
		return
	}
	if s := r.Snapshots.Receive(from, m, r.committed); s != nil {
		r.restore(s)
		r.Env.Checkpoint(r.checkpointRecords(s))
		r.verified = max(r.verified, s.Index)
	}
}
