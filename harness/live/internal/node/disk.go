package node

import (
	"runtime"
	"sync"
	"time"

	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
	"github.com/quorumlab/quorumlab/harness/live/internal/wal"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// maxUnsyncedBytes is the size at which a batch is written although no message waits for it.
const maxUnsyncedBytes = 256 << 10

// disk passes batches of writes to the goroutine that owns the log. The next batch fills
// while one is being synced, which is group commit.
type disk struct {
	openBatch *wal.Batch
	// spareBatch is the other batch, or nil while the writer has it.
	spareBatch *wal.Batch
	jobs       chan *syncJob
	job        syncJob
	// syncEndedAt is when the sync ended whose messages are being released, or zero.
	syncEndedAt time.Duration
	// checkpointWriter admits one background checkpoint at a time.
	checkpointWriter sync.Mutex
}

type syncJob struct {
	batch    *wal.Batch
	sync     bool
	sequence host.WriteSequence
	// injectedDelay is a slow_disk fault's addition to the sync.
	injectedDelay      time.Duration
	startedAt, endedAt time.Duration
}

func (n *node) openDisk() error {
	log, records, err := wal.Open(n.Dir, n.codec, wal.SegmentBytes)
	if err != nil {
		return err
	}
	n.recovered, n.openBatch, n.spareBatch = records, &wal.Batch{}, &wal.Batch{}
	n.jobs = make(chan *syncJob, 1)
	go func() {
		for job := range n.jobs {
			yieldToSenders() // with one thread, the batch's frames would wait for the disk
			job.startedAt = platform.Now() + n.ClockOffset
			err := log.Write(job.batch)
			if err == nil && job.sync {
				err = log.Sync()
				time.Sleep(job.injectedDelay)
			}
			if err != nil {
				n.inbox.Fail(err)
				return
			}
			job.endedAt = platform.Now() + n.ClockOffset
			n.inbox.enqueue(func(in *input) { in.synced = job })
		}
	}()
	return nil
}

// Append adds a record to the next block.
func (n *node) Append(port protocols.Port, r protocols.Record) int {
	countBefore := n.codec.MessageCount()
	size := n.openBatch.Append(n.codec, port, r)
	n.countMessage(countBefore)
	n.work.Counts[control.CostByte] += int64(size)
	return size
}

// Replace adds a blocking checkpoint to the next block.
func (n *node) Replace(port protocols.Port, records []protocols.Record) int {
	return n.openBatch.Replace(n.codec, port, records)
}

// StartCheckpoint encodes and writes a checkpoint in the background.
func (n *node) StartCheckpoint(port protocols.Port, records []protocols.Record) {
	checkpoint := n.openBatch.StartCheckpoint(port)
	go func() {
		n.checkpointWriter.Lock()
		defer n.checkpointWriter.Unlock()
		// On the event loop's thread, Go's scheduler would run this for 10 ms at a time.
		runtime.GOMAXPROCS(n.Threads + 1)
		defer runtime.GOMAXPROCS(n.Threads)
		if err := wal.WriteCheckpoint(n.Dir, checkpoint, wire.NewCodec(n.cluster.Kinds), records); err != nil {
			n.inbox.Fail(err)
			return
		}
		n.inbox.enqueue(func(in *input) { in.checkpoints = append(in.checkpoints, checkpoint) })
	}()
}

func (n *node) startSync() {
	if n.spareBatch == nil {
		return
	}
	sequence, needsSync := n.host.PendingSync()
	if !needsSync && n.openBatch.Len() < maxUnsyncedBytes {
		return
	}
	if needsSync {
		n.work.Fsyncs++
		n.work.Counts[control.CostSync]++
	}
	n.job = syncJob{batch: n.openBatch, sync: needsSync, sequence: sequence, injectedDelay: n.state.DiskDelay}
	n.openBatch, n.spareBatch = n.spareBatch, nil
	n.jobs <- &n.job
}

func (n *node) completeDiskWrites(in *input) {
	for _, checkpoint := range in.checkpoints {
		n.openBatch.CompleteCheckpoint(checkpoint)
		n.host.CheckpointDone(checkpoint.Port)
	}
	job := in.synced
	if job == nil {
		return
	}
	n.spareBatch = job.batch
	if !job.sync {
		return
	}
	if n.RecordSyncTimes {
		n.work.Syncs = append(n.work.Syncs, control.Interval{Start: job.startedAt, End: job.endedAt})
	}
	n.syncEndedAt = job.endedAt
	n.host.CompleteSync(job.sequence)
	n.syncEndedAt = 0
}
