package sim

import (
	"slices"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/protocols"
)

// checkpointStepBytes is how much of a background checkpoint is encoded and written
// at a time. Work of the log waits for at most one step, on a core and on the disk.
const checkpointStepBytes = 64 << 10

// backgroundCheckpoint is a checkpoint that is being written beside the log.
type backgroundCheckpoint struct {
	port           protocols.Port
	records        []protocols.Record
	remainingBytes int
	// replacedCount is how many of the node's durable records it replaces. It is
	// set when its marker leaves the cache.
	replacedCount int
	superseded    bool
}

// StartCheckpoint queues a background checkpoint. A host writes one at a time.
func (h *simulatedHost) StartCheckpoint(port protocols.Port, records []protocols.Record) {
	c := &backgroundCheckpoint{port: port}
	for _, r := range records {
		c.remainingBytes += h.sim.codec.Size(r)
		c.records = append(c.records, h.sim.copyMessage(r))
	}
	h.recordTrigger(fault.Checkpoints, nil)
	h.cacheWrite(write{port: port, marker: c}, 0)
	h.checkpoints = append(h.checkpoints, c)
	if len(h.checkpoints) == 1 {
		h.schedule(checkpointStep, h.sim.clock)
	}
}

// stepCheckpoint writes the next step of the first checkpoint, or completes it.
func (h *simulatedHost) stepCheckpoint() {
	s, c := h.sim, h.checkpoints[0]
	if c.remainingBytes == 0 {
		h.completeCheckpoint(c)
		h.checkpoints = h.checkpoints[1:]
		if len(h.checkpoints) > 0 {
			h.schedule(checkpointStep, s.now)
		}
		return
	}
	bytes := min(c.remainingBytes, checkpointStepBytes)
	c.remainingBytes -= bytes
	core, cpuTime := h.findIOCore(), h.useCPU(s.byteCost(bytes))
	*core = max(*core, s.now) + cpuTime
	// It yields the core for as long as it used it, as under a fair scheduler.
	next := max(*core+cpuTime, h.device.transfer(s.now, bytes))
	if c.remainingBytes == 0 {
		next += h.sim.cluster.Disk.Fsync.Median() + h.state.DiskDelay
	}
	h.schedule(checkpointStep, next)
}

// completeCheckpoint atomically replaces the records that precede c's marker.
func (h *simulatedHost) completeCheckpoint(c *backgroundCheckpoint) {
	h.host.CheckpointDone(c.port)
	if c.superseded || !h.sim.cluster.HasRestarts {
		return
	}
	if i := slices.IndexFunc(h.cached, func(w write) bool { return w.marker == c }); i >= 0 {
		h.markDurable(i + 1)
	}
	h.durable[c.port] = append(c.records, h.durable[c.port][c.replacedCount:]...)
}

// supersedeCheckpoint cancels the effect of the node's background checkpoint, if any.
func (h *simulatedHost) supersedeCheckpoint(port protocols.Port) {
	for _, c := range h.checkpoints {
		c.superseded = c.superseded || c.port == port
	}
}
