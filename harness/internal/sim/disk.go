package sim

import (
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// disk is a host's storage. The host runs one fsync at a time, which covers all
// writes made before it began.
type disk struct {
	syncState syncState
	// syncSequence is the last write that the running or completed fsync covers.
	syncSequence host.WriteSequence
	syncedAt     time.Duration

	// durable holds each node's records that no crash can lose.
	durable [][]protocols.Record
	// cached holds the writes after those, in order. The running fsync covers
	// the first coveredCount of them; unsyncedBytes is the size of the rest.
	cached        []write
	coveredCount  int
	unsyncedBytes int
	// checkpoints holds the pending background checkpoints, in order.
	checkpoints []*backgroundCheckpoint

	device    *device
	crashRand *protocols.Rand
}

type syncState uint8

const (
	syncIdle syncState = iota
	syncRunning
	// syncCompleted lasts until the next batch releases the messages that waited.
	syncCompleted
)

// write appends record, or marks the start of a background checkpoint, or otherwise
// replaces all of a node's records with checkpoint.
type write struct {
	port       protocols.Port
	record     protocols.Record
	checkpoint []protocols.Record
	marker     *backgroundCheckpoint
}

// device is the timing model of one physical disk. With Machine.Shared, all hosts use one.
type device struct {
	rand      *protocols.Rand
	latency   distribution.Sampler[time.Duration]
	bandwidth int64
	// transferIdleAt is when the device has transferred all the bytes given to it.
	transferIdleAt time.Duration
	// flushStart and flushEnd bound the latest flush, which may not have begun yet.
	flushStart, flushEnd time.Duration
}

// transfer queues bytes for the device at start, and returns when they are written.
func (d *device) transfer(start time.Duration, bytes int) time.Duration {
	if d.bandwidth == 0 {
		return start
	}
	d.transferIdleAt = max(d.transferIdleAt, start) + trial.TransferTime(bytes, d.bandwidth)
	return d.transferIdleAt
}

// flush returns the end of an fsync that begins at start. As in Linux's block layer, the
// device runs one flush at a time, and the fsyncs that wait for it share the next.
func (d *device) flush(start time.Duration) time.Duration {
	if start > d.flushStart {
		d.flushStart = max(start, d.flushEnd)
		d.flushEnd = d.flushStart + d.latency.Sample(d.rand)
	}
	return d.flushEnd
}

func (h *simulatedHost) initDisk() {
	c := h.sim.cluster
	h.crashRand = protocols.NewRand(c.Seed, "crash", uint64(h.id))
	if c.Machine.Shared && h.id > 0 {
		h.device = h.sim.hosts[0].device
		return
	}
	h.device = &device{
		rand:    protocols.NewRand(c.Seed, "fsync", uint64(h.id)),
		latency: c.Disk.Fsync.Sampler(), flushStart: -1, bandwidth: c.Disk.Bandwidth,
	}
}

// Append writes a record to the cache.
func (h *simulatedHost) Append(port protocols.Port, r protocols.Record) int {
	size := h.chargeRecord(r)
	h.recordTrigger(fault.Persists, r)
	h.cacheWrite(write{port: port, record: h.sim.copyMessage(r)}, size)
	return size
}

// Replace writes a checkpoint to the cache.
func (h *simulatedHost) Replace(port protocols.Port, records []protocols.Record) (size int) {
	h.supersedeCheckpoint(port)
	w := write{port: port}
	for _, r := range records {
		size += h.chargeRecord(r)
		w.checkpoint = append(w.checkpoint, h.sim.copyMessage(r))
	}
	h.recordTrigger(fault.Checkpoints, nil)
	h.cacheWrite(w, size)
	if !h.config.Durable {
		h.markDurable(len(h.cached)) // the kernel's write-back, which bounds the cache
	}
	return size
}

// chargeRecord charges for encoding a record, and returns its size.
func (h *simulatedHost) chargeRecord(r protocols.Record) int {
	s := h.sim
	bytes, entries := s.measureMessage(r)
	h.charge(s.encodingCost(1, entries) + s.byteCost(bytes))
	return bytes
}

func (h *simulatedHost) cacheWrite(w write, size int) {
	if h.sim.cluster.HasRestarts {
		h.cached = append(h.cached, w)
	}
	h.unsyncedBytes += size
}

// markDurable makes the first count cached writes durable.
func (h *simulatedHost) markDurable(count int) {
	if h.durable == nil {
		h.durable = make([][]protocols.Record, len(h.config.Nodes))
	}
	for _, w := range h.cached[:count] {
		switch {
		case w.record != nil:
			h.durable[w.port] = append(h.durable[w.port], w.record)
		case w.marker != nil:
			w.marker.replacedCount = len(h.durable[w.port])
		default:
			h.durable[w.port] = w.checkpoint
		}
	}
	h.cached, h.coveredCount = h.cached[:copy(h.cached, h.cached[count:])], max(h.coveredCount-count, 0)
}

// startSync starts an fsync if a message waits for one. Its CPU time is part of its latency.
func (h *simulatedHost) startSync() {
	if !h.isServer || h.syncState != syncIdle {
		return
	}
	sequence, isNeeded := h.host.PendingSync()
	if !isNeeded {
		return
	}
	s, core := h.sim, h.findIOCore()
	start := max(*core, s.now)
	*core = start + h.useCPU(s.cluster.CPU.Sync)
	end := h.device.flush(h.device.transfer(start, h.unsyncedBytes)) + h.state.DiskDelay
	h.syncState, h.syncSequence = syncRunning, sequence
	h.coveredCount, h.unsyncedBytes = len(h.cached), 0
	if s.isMeasuring {
		h.usage.Fsyncs++
	}
	h.schedule(syncEnd, end)
}

func (h *simulatedHost) endSync() {
	h.markDurable(h.coveredCount)
	h.syncState, h.syncedAt = syncCompleted, h.sim.now
	h.wakeNow()
}

// dropUnsyncedWrites keeps a random prefix of the cache, and at least half the time none of it.
func (h *simulatedHost) dropUnsyncedWrites() {
	if len(h.cached) > 0 {
		h.markDurable(h.crashRand.IntN(2) * h.crashRand.IntN(len(h.cached)+1))
	}
	h.disk = disk{durable: h.durable, device: h.device, crashRand: h.crashRand}
}
