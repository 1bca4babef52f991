package curp

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
)

const sweepTimer = protocols.ServiceTimers

const (
	// truncateInterval is how many of its oldest records a witness removes before it notes that
	// on disk. A restart brings the others back, which is safe: they are committed, so a replay
	// skips them, and they are collected again.
	truncateInterval = 64
	// maxStaleRecords limits the length of a StaleRecords message.
	maxStaleRecords = 1 << 14
)

// witness stores updates that commute with each other, in no order. It removes a record only once
// its update, or the Recovery entry of a later epoch, is known to be committed.
type witness struct {
	env         protocols.Env
	config      *config
	incarnation uint32

	// Persistent state. All records belong to epoch.
	fence, epoch Epoch
	records      recordTable
	// truncatedAt is the number of the oldest record when a Truncate was last written.
	truncatedAt recordNumber

	// committed holds, for each client, the updates that are known to be committed.
	committed []parts.Window[protocols.Seq, bool]
	// staleBefore is the number that the next record had at the last sweep.
	staleBefore recordNumber
	// colocated says that the host has a replica of the log, and deferred holds the replies that
	// wait for its next write.
	colocated bool
	deferred  []deferredReply
	replies   service.Slab[RecordReply]

	recordGauge parts.PeakGauge
	overflowed  bool
}

type deferredReply struct {
	to    protocols.Addr
	reply *RecordReply
}

func newWitness(env protocols.Env, boot protocols.Boot, c *config) *witness {
	w := &witness{
		env: env, config: c, incarnation: boot.Incarnation, records: newRecordTable(c.slots, c.ways),
	}
	for _, record := range boot.Records {
		switch record := record.(type) {
		case *Fence:
			w.fence = record.Epoch
		case *GarbageCollect:
			w.epoch = record.Epoch
			w.records.removeBefore(w.records.arrivals.End())
		case *Record:
			// The witness accepted this record, so it had collected any earlier one of the key.
			if earlier := w.records.get(record.Request.Key); earlier != nil {
				w.records.remove(earlier.Request.Key, earlier.Request.ID)
			}
			w.records.insert(record)
		case *Truncate:
			end := w.records.arrivals.End()
			w.records.removeBefore(end - min(recordNumber(record.Retained), end))
		}
	}
	w.env.SetTimer(sweepTimer, c.sweepInterval())
	return w
}

func (w *witness) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *Record:
		w.onRecord(from, m)
	case *Probe:
		w.env.Send(from, w.replies.New(RecordReply{m.Epoch, m.ID, w.probe(m.Epoch), w.incarnation}))
	case *Lookup:
		w.env.Send(from, &LookupReply{m.Epoch, m.Read.ID, w.lookUp(m), w.incarnation})
	case *GarbageCollect:
		w.advanceEpoch(m.Epoch)
		for _, u := range m.Updates {
			w.collect(u)
		}
	case *FetchRecords:
		w.onFetchRecords(from, m)
	case *Fence:
		w.onFence(from, m)
	}
}

func (w *witness) onRecord(from protocols.Addr, m *Record) {
	reply := w.replies.New(RecordReply{m.Epoch, m.Request.ID, w.record(m), w.incarnation})
	switch {
	case reply.Path != pathFast:
		w.env.Send(from, reply)
	case m.ShareFsync && w.colocated:
		w.deferred = append(w.deferred, deferredReply{from, reply})
	default:
		w.env.SendDurable(from, reply)
	}
}

// sendDeferredReplies starts the fsync that the deferred replies wait for.
func (w *witness) sendDeferredReplies() {
	for _, d := range w.deferred {
		w.env.SendDurable(d.to, d.reply)
	}
	w.deferred = w.deferred[:0]
}

// probe returns pathFast unless epoch e is known to have ended.
func (w *witness) probe(e Epoch) Path {
	if e < w.fence || e < w.epoch {
		return pathStaleEpoch
	}
	return pathFast
}

// record persists an update that commutes with all the others and returns pathFast, or else
// returns the reason for rejecting it. An acceptance must be sent with SendDurable.
func (w *witness) record(m *Record) Path {
	if path := w.probe(m.Epoch); path != pathFast {
		return path
	}
	w.advanceEpoch(m.Epoch)
	r := &m.Request
	existing := w.records.get(r.Key)
	switch {
	case existing != nil && existing.Request.ID == r.ID:
		return pathFast
	case w.isCommitted(r.ID):
		return pathWitnessSlow // its garbage collection has passed
	case existing != nil:
		return pathKeyConflict
	case !w.records.hasRoom(r.Key):
		if !w.overflowed {
			w.overflowed = true
			w.env.Count(firstCollisionRecords, int64(w.records.len()))
		}
		return pathWitnessFull
	}
	w.records.insert(m)
	w.recordGauge.Observe(w.records.len())
	w.env.Persist(m)
	return pathFast
}

func (w *witness) isCommitted(id protocols.OperationID) bool {
	window := parts.GrowAndGet(&w.committed, id.Client())
	committed := window.Get(id.Seq())
	return id.Seq() < window.First() || committed != nil && *committed
}

// advanceEpoch discards the records of epochs before e. Only a node that has applied the Recovery
// entry of e reveals that number, so those records have been replayed or never will be.
func (w *witness) advanceEpoch(e Epoch) {
	if e > w.epoch {
		w.epoch = e
		w.records.removeBefore(w.records.arrivals.End())
		w.env.Persist(&GarbageCollect{Epoch: e})
	}
}

// collect removes the record of a committed update, and rejects it from now on.
func (w *witness) collect(u UpdateID) {
	window := parts.GrowAndGet(&w.committed, u.ID.Client())
	window.Advance(u.ID.Seq() - protocols.Seq(u.OutstandingCount))
	if committed := window.Put(u.ID.Seq()); committed != nil {
		*committed = true
	}
	w.records.remove(u.Key, u.ID)
}

// onFence durably ends the fast path of earlier epochs, and then returns the records. It keeps
// them, since this recovery may fail.
func (w *witness) onFence(from protocols.Addr, m *Fence) {
	if m.Epoch > w.fence {
		w.fence = m.Epoch
		w.env.Persist(m)
	}
	fenceReply := &FenceReply{Epoch: m.Epoch, Incarnation: w.incarnation}
	if w.epoch == m.RecordsEpoch {
		for r := range w.records.all() {
			fenceReply.Requests = append(fenceReply.Requests, r.Request)
		}
	}
	w.env.SendDurable(from, fenceReply)
}

func (w *witness) onFetchRecords(from protocols.Addr, m *FetchRecords) {
	for _, u := range m.Updates {
		if r := w.records.get(u.Key); r != nil && r.Request.ID == u.ID {
			w.env.Send(from, r)
		}
	}
}

// Timeout reports the records that have outlived a sweep interval to whichever replica leads.
func (w *witness) Timeout(protocols.TimerID) {
	stale := &StaleRecords{}
	for r := range w.records.before(w.staleBefore) {
		stale.Updates = append(stale.Updates, updateIDOf(&r.Request))
		if len(stale.Updates) == maxStaleRecords {
			break
		}
	}
	if len(stale.Updates) > 0 {
		for _, h := range w.config.Group.Hosts() {
			w.env.Send(w.config.Group.AddrOf(h), stale)
		}
	}
	w.staleBefore = w.records.arrivals.End()
	w.sendDeferredReplies()
	w.env.SetTimer(sweepTimer, w.config.sweepInterval())
}

func (w *witness) Flush() {
	w.recordGauge.Flush(w.env, witnessRecords, w.records.len())
	if first := w.records.arrivals.First(); first >= w.truncatedAt+truncateInterval {
		w.truncatedAt = first
		w.env.Persist(&Truncate{Retained: uint64(w.records.arrivals.End() - first)})
	}
	// snapshot_interval counts entries; a record is taken to have 100 bytes.
	checkpointBytes, appendedBytes := w.env.StorageSize()
	interval := 100 * w.config.SnapshotInterval
	isDue := parts.ShouldCheckpoint(checkpointBytes, appendedBytes) || interval > 0 && appendedBytes > interval
	if isDue && !w.env.CheckpointPending() {
		w.checkpoint()
	}
}

func (w *witness) checkpoint() {
	records := []protocols.Record{&Fence{Epoch: w.fence}, &GarbageCollect{Epoch: w.epoch}}
	for r := range w.records.all() {
		records = append(records, r)
	}
	parts.WriteCheckpoint(w.env, &w.config.Settings, records)
}
