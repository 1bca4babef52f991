package ratis

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
	"github.com/quorumlab/quorumlab/raft"
)

// storage is where a replica keeps its log.
type storage string

const (
	onDisk      storage = "disk"
	unsafeFlush storage = "unsafe"
	inMemory    storage = "memory"
)

// options are those of the log worker.
type options struct {
	storage                            storage
	flushEntries, segment, preallocate int
}

// Configurable returns raft.Log with the option `ratis`, and with the options of
// Ratis's log worker. While those are at their defaults it changes nothing.
func Configurable(log protocols.LogType) protocols.LogType {
	plain := log.Configure
	log.Messages = append(slices.Clip(log.Messages), wire.KindOf[Flushed](), wire.KindOf[Preallocated]())
	log.Configure = func(o *protocols.Options) func(protocols.Config) (protocols.LogPlan, error) {
		configure, opt := plain(o), options{}
		o.Enum(&opt.storage, "log_storage", onDisk, []storage{onDisk, unsafeFlush, inMemory}, "where the log is, and whether answers wait for it")
		o.Int(&opt.flushEntries, "flush_entries", 0, 0, "most entries that one fsync covers; 0: no limit").Fuzz("2", "128")
		o.Bytes(&opt.segment, "segment_bytes", 0, 0, "bytes after which the log rolls, with an fsync of its own; 0: never").Fuzz("1kB")
		o.Bytes(&opt.preallocate, "preallocate", 0, 0, "zeros written whenever a segment runs out of preallocated space").Fuzz("400B")
		o.File("ratis", "an Apache Ratis properties file, which sets these options and the timeouts", func(content string) error { return applyConfiguration(o, content) })
		return func(cfg protocols.Config) (protocols.LogPlan, error) {
			plan, err := configure(cfg)
			if open := plan.Open; opt != (options{storage: onDisk}) {
				plan.Open = func(env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot) protocols.Log {
					w := &worker{Env: env, options: opt}
					return &logWithWorker{open(w, g, app, boot), w}
				}
			}
			if opt.storage != onDisk {
				plan.Promise.NonLinearizableReason, plan.Promise.MayLoseCommits = "replicas acknowledge entries that are not on their disks", true
			}
			return plan, err
		}
	}
	return log
}

// Flushed is the worker's message to itself that its writes are on disk.
type Flushed struct{}

// Fields describes the message to the codec.
func (*Flushed) Fields(*wire.Codec) {}

// Preallocated is the record of the zeros that preallocate part of a segment.
type Preallocated struct{ Bytes int }

// Fields describes the record to the codec.
func (m *Preallocated) Fields(c *wire.Codec) { c.Padding(&m.Bytes) }

// worker queues Raft's writes, as Ratis's log worker does. It writes
// until its queue is empty or a limit is reached, and then waits for the fsync.
type worker struct {
	protocols.Env
	options
	codec wire.Codec
	queue []task
	// checkpointQueued is true while queue holds a background checkpoint.
	checkpointQueued bool
	// flushing is true during an fsync. segmentBytes is the size of the open
	// segment, and preallocatedBytes that of the zeros after it.
	flushing                        bool
	segmentBytes, preallocatedBytes int
}

// task is a record, a checkpoint, or a message that waits for those before it.
type task struct {
	record     protocols.Record
	checkpoint []protocols.Record
	background bool // of checkpoint
	to         protocols.Addr
	message    protocols.Message
}

func (w *worker) Persist(r protocols.Record) {
	if _, entries := r.(*raft.Appended); !entries || w.storage != inMemory {
		w.queue = append(w.queue, task{record: r})
	}
}

func (w *worker) Checkpoint(records []protocols.Record) {
	w.queue = append(w.queue, task{checkpoint: records})
}

func (w *worker) StartCheckpoint(records []protocols.Record) {
	w.queue = append(w.queue, task{checkpoint: records, background: true})
	w.checkpointQueued = true
}

func (w *worker) CheckpointPending() bool { return w.checkpointQueued || w.Env.CheckpointPending() }

// SendDurable always waits for a term or a vote, which Ratis keeps in a file of their own.
func (w *worker) SendDurable(to protocols.Addr, m protocols.Message) {
	if _, acknowledges := m.(*raft.AppendReply); acknowledges && w.storage != onDisk {
		w.Send(to, m)
	} else {
		w.queue = append(w.queue, task{to: to, message: m})
	}
}

func (w *worker) drainQueue() {
	if w.flushing {
		return
	}
	for entries, rolled := 0, false; len(w.queue) > 0; w.queue = w.queue[1:] {
		switch t := &w.queue[0]; {
		case t.message != nil:
			w.Env.SendDurable(t.to, t.message)
		case t.background:
			w.checkpointQueued = false
			w.Env.StartCheckpoint(t.checkpoint)
		case t.checkpoint != nil:
			w.Env.Checkpoint(t.checkpoint)
		case rolled || w.flushEntries > 0 && entries == w.flushEntries:
			w.Env.SendDurable(w.Self(), &Flushed{})
			return
		default:
			record := t.record
			if a, ok := record.(*raft.Appended); ok {
				if fit := w.flushEntries - entries; w.flushEntries > 0 && fit < len(a.Entries) {
					rest := task{record: &raft.Appended{First: a.First + protocols.Index(fit), Entries: a.Entries[fit:]}}
					w.queue, a = slices.Insert(w.queue, 1, rest), &raft.Appended{First: a.First, Entries: a.Entries[:fit]}
				}
				record, entries, rolled = a, entries+len(a.Entries), w.allocateSegmentSpace(w.codec.Size(a))
			}
			w.Env.Persist(record)
			w.flushing = true
		}
	}
	if w.flushing {
		w.Env.SendDurable(w.Self(), &Flushed{})
	}
}

// allocateSegmentSpace accounts for a write, and reports whether it fills the segment.
func (w *worker) allocateSegmentSpace(bytes int) (full bool) {
	if w.preallocatedBytes < bytes && w.preallocate > 0 {
		zeros := w.preallocate
		if w.segment > 0 {
			zeros = min(zeros, w.segment-w.segmentBytes)
		}
		w.Env.Persist(&Preallocated{zeros})
		w.preallocatedBytes += zeros
	}
	w.segmentBytes, w.preallocatedBytes = w.segmentBytes+bytes, max(w.preallocatedBytes-bytes, 0)
	full = w.segment > 0 && w.segmentBytes >= w.segment
	if full {
		w.segmentBytes, w.preallocatedBytes = 0, 0
	}
	return full
}

// logWithWorker is a Raft server with a worker.
type logWithWorker struct {
	protocols.Log
	worker *worker
}

func (l *logWithWorker) Unwrap() protocols.Log { return l.Log }

func (l *logWithWorker) Receive(from protocols.Addr, m protocols.Message) {
	if _, flushed := m.(*Flushed); flushed {
		l.worker.flushing = false
	} else {
		l.Log.Receive(from, m)
	}
}

func (l *logWithWorker) Flush() {
	l.Log.Flush()
	l.worker.drainQueue()
}
