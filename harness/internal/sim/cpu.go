package sim

import (
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// cpu is a host's processor. One thread runs the protocol. The I/O work, which is
// sending and receiving frames and calling fsync, runs on the host's other cores,
// or on that same thread if there is none.
type cpu struct {
	// threadIdleAt is when the protocol thread can start its next batch.
	threadIdleAt time.Duration
	// ioIdleAt holds when each other core finishes the work assigned to it.
	ioIdleAt []time.Duration
	// holdsCore and awaitsCore are the host's state in Simulator.sharedCores.
	holdsCore, awaitsCore bool

	// nextPauseAt is the start of the next stop-the-world pause, or never.
	nextPauseAt time.Duration
	pauseRand   *protocols.Rand
}

// sharedCores schedules single-threaded hosts on fewer cores than there are hosts.
// A host holds a core for one batch and its I/O work, then queues again.
type sharedCores struct {
	idleCount int
	runQueue  []*simulatedHost
}

// countThreads returns the threads of each host, and the cores for which the
// hosts compete, or nil if each thread has a core to itself.
func countThreads(machine trial.Machine, hostCount int) (int, *sharedCores) {
	cores := max(machine.Cores, 1)
	switch {
	case !machine.Shared:
		return cores, nil
	case cores >= hostCount:
		return trial.ThreadsPerHost(cores, hostCount), nil
	}
	return 1, &sharedCores{idleCount: cores}
}

func (h *simulatedHost) initCPU(threads int) {
	h.cpu = cpu{ioIdleAt: make([]time.Duration, threads-1), nextPauseAt: never}
	if c := h.sim.cluster; c.Machine.Pauses.Every > 0 {
		entity := uint64(h.id)
		if c.Machine.Shared {
			entity = 0 // equal streams pause all hosts at once
		}
		h.pauseRand = protocols.NewRand(c.Seed, "pauses", entity)
		h.nextPauseAt = h.samplePauseInterval()
	}
}

// acquireCore reports whether the host has a core, and otherwise queues it for one.
func (h *simulatedHost) acquireCore() bool {
	cores := h.sim.sharedCores
	switch {
	case cores == nil || h.holdsCore:
		return true
	case cores.idleCount > 0:
		cores.idleCount--
		h.holdsCore = true
		return true
	case !h.awaitsCore:
		h.awaitsCore = true
		cores.runQueue = append(cores.runQueue, h)
	}
	return false
}

// releaseCore passes the host's core, if it has one, to the first host in the run queue.
func (h *simulatedHost) releaseCore() {
	if !h.holdsCore {
		return
	}
	h.holdsCore = false
	cores := h.sim.sharedCores
	for len(cores.runQueue) > 0 {
		next := cores.runQueue[0]
		cores.runQueue, next.awaitsCore = cores.runQueue[1:], false
		// A host with a pending wake event, such as a paused one, queues again then.
		if !next.wakeScheduled && !next.isBusy {
			next.holdsCore = true
			next.scheduleWake(h.sim.now)
			return
		}
	}
	cores.idleCount++
}

// useCPU accounts for work of the given cost and returns how long it takes.
func (h *simulatedHost) useCPU(cost time.Duration) time.Duration {
	if h.state.CPUFactor != 1 {
		cost = time.Duration(float64(cost) * h.state.CPUFactor)
	}
	if h.sim.isMeasuring {
		h.usage.CPUTime += cost
	}
	return cost
}

// charge advances the batch's clock by work on the protocol thread.
func (h *simulatedHost) charge(cost time.Duration) { h.sim.clock += h.useCPU(cost) }

// findIOCore returns the idle time of the core that can first start I/O work. The
// caller advances it by that work.
func (h *simulatedHost) findIOCore() *time.Duration {
	if len(h.ioIdleAt) == 0 {
		return &h.threadIdleAt
	}
	earliest := &h.ioIdleAt[0]
	for i := 1; i < len(h.ioIdleAt); i++ {
		if h.ioIdleAt[i] < *earliest {
			earliest = &h.ioIdleAt[i]
		}
	}
	return earliest
}

// encodingCost is the protocol thread's cost of sending, receiving or persisting
// messages with a number of entries nested in them.
func (s *Simulator) encodingCost(messages, entries int) time.Duration {
	costs := &s.cluster.CPU
	return time.Duration(messages)*costs.Message + time.Duration(entries)*costs.Entry
}

func (s *Simulator) byteCost(bytes int) time.Duration {
	return time.Duration(bytes) * s.cluster.CPU.Kilobyte / 1000
}

// frameCost is the I/O cost of sending, and again of receiving, a frame.
func (s *Simulator) frameCost(f *frame) time.Duration {
	return s.cluster.CPU.Frame + s.byteCost(f.bytes)
}

func (h *simulatedHost) samplePauseInterval() time.Duration {
	mean := float64(h.sim.cluster.Machine.Pauses.Every)
	return time.Duration(mean * -distribution.Log(1-h.pauseRand.Float64()))
}

// consumePause returns the length of the pause at nextPauseAt, and draws the next.
func (h *simulatedHost) consumePause() time.Duration {
	length := h.sim.pauseLength.Sample(h.pauseRand)
	h.nextPauseAt += length + h.samplePauseInterval()
	return length
}

// applyIdlePauses delays the protocol thread to the end of a pause that is in
// progress. Pauses are drawn only when the host has work, so they cost no events.
func (h *simulatedHost) applyIdlePauses() {
	for h.nextPauseAt <= h.sim.now {
		start := h.nextPauseAt
		h.threadIdleAt = max(h.threadIdleAt, start+h.consumePause())
	}
}

// applyBatchPauses extends the running batch by the pauses that start within it.
func (h *simulatedHost) applyBatchPauses() {
	for h.nextPauseAt < h.sim.clock {
		h.sim.clock += h.consumePause()
	}
}
