package sim

import (
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/netmodel"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

// simulatedHost is the host.Runtime of one host. It works in batches: it handles
// the queued inputs while the clock advances by the cost of each, then sends the
// resulting frames one after another and starts an fsync.
type simulatedHost struct {
	sim      *Simulator
	id       protocols.Host
	isServer bool
	// isBusy is true from the start of a batch until its batchEnd event.
	isUp, isBusy, wakeScheduled bool
	// host is nil while the host is down, and until its first batch.
	host *host.Host
	// crashSequence is the number of events that had been scheduled at the last
	// crash. This host's events among them are ignored.
	crashSequence uint64
	// timerEventAt is the time of the pending timerExpiry event, or never.
	timerEventAt time.Duration
	state        fault.HostState
	clock        netmodel.Clock
	usage        trial.Usage

	cpu
	network
	disk

	adminRequests   []protocols.Message
	pendingTriggers []pendingTrigger
	config          host.Config
}

// pendingTrigger is an action of the current batch that may trigger a fault.
type pendingTrigger struct {
	event   fault.TriggerEvent
	message protocols.Message
}

func (h *simulatedHost) init(s *Simulator, id protocols.Host, threads int) {
	c := s.cluster
	*h = simulatedHost{
		sim: s, id: id, isServer: int(id) < len(c.Servers), timerEventAt: never,
		clock:  netmodel.NewClock(c.Faults),
		state:  fault.HostState{CPUFactor: 1, ClockRate: 1},
		config: host.Config{ID: id, Seed: c.Seed, Durable: c.Disk.Durable},
	}
	if !s.options.CheckEveryIndex {
		h.config.DigestInterval = trial.DigestInterval
	}
	if h.isServer {
		h.config.Nodes = c.Servers[id].Nodes
		h.initDisk()
	} else {
		h.config.Nodes = s.Load.AddClients(id)
	}
	h.initCPU(threads)
	h.nic = netmodel.NewInterface[*frame](c, id, 0, &s.Schedule.Conditions, h)
	h.networkEventAt = never
}

func (h *simulatedHost) boot() {
	h.isUp = true
	h.scheduleWake(h.sim.now)
}

func (h *simulatedHost) applyFaultState(state fault.HostState) {
	s := h.sim
	if state == h.state {
		return
	}
	h.clock.Apply(s.now, state)
	h.state = state
	if state.Down && h.isUp {
		h.crash()
	}
	if wipes := s.Schedule.WipeCount(h.id); wipes > h.config.Incarnation {
		h.config.Incarnation, h.durable = wipes, nil
	}
	if !state.Down && !h.isUp {
		s.emitTraceEvent(TraceEvent{Kind: HostRestarted, From: protocols.Addr{Host: h.id}})
		h.isUp = true
		if request := s.Schedule.TargetMembership(); request != nil && h.isServer {
			h.adminRequests = append(h.adminRequests, request)
		}
	}
	h.timerEventAt = never
	h.scheduleWake(s.now)
}

func (h *simulatedHost) crash() {
	s := h.sim
	if h.host != nil {
		h.config.StartCount++
	}
	s.Monitor.RecordCrash(s.now, h.id)
	h.host, h.crashSequence = nil, s.queue.scheduled
	h.isUp, h.isBusy, h.wakeScheduled = false, false, false
	h.adminRequests, h.pendingTriggers = nil, nil
	h.threadIdleAt = s.now
	clear(h.ioIdleAt)
	h.releaseCore()
	h.dropFrames()
	h.dropUnsyncedWrites()
}

func (h *simulatedHost) enqueueAdminRequest(request protocols.Message) {
	if h.isUp {
		h.adminRequests = append(h.adminRequests, request)
		h.scheduleWake(h.sim.now)
	}
}

// scheduleWake makes the host check its input at the given time, after the events
// already scheduled for that time. It does nothing if a check is already pending.
func (h *simulatedHost) scheduleWake(at time.Duration) {
	if !h.isBusy && !h.wakeScheduled {
		h.wakeScheduled = true
		h.schedule(wake, at)
	}
}

// wakeNow is scheduleWake for the current time, without an event if no other is due.
func (h *simulatedHost) wakeNow() {
	switch {
	case h.isBusy || h.wakeScheduled:
	case h.sim.queue.nextTime() == h.sim.now:
		h.scheduleWake(h.sim.now)
	default:
		h.runIfReady()
	}
}

func (h *simulatedHost) schedule(kind eventKind, at time.Duration) {
	h.sim.queue.push(at, kind, h.id, nil)
}

// runIfReady runs a batch if the host has input and its protocol thread can run.
func (h *simulatedHost) runIfReady() {
	s := h.sim
	if h.isBusy || h.wakeScheduled {
		return
	}
	s.clock = s.now
	if !h.isUp || h.state.Paused {
		h.releaseCore()
		return
	}
	if !h.hasInput() {
		h.releaseCore()
		h.scheduleTimerEvent()
		return
	}
	h.applyIdlePauses()
	if h.threadIdleAt > s.now {
		h.releaseCore()
		h.scheduleWake(h.threadIdleAt)
	} else if h.acquireCore() {
		h.runBatch()
	}
}

func (h *simulatedHost) hasInput() bool {
	return h.fromServers.head != nil || h.fromClients.head != nil || h.syncState == syncCompleted ||
		h.host == nil || len(h.adminRequests) > 0 || h.host.NextTimer() <= h.Now()
}

func (h *simulatedHost) scheduleTimerEvent() {
	next := h.host.NextTimer()
	if next == host.NoTimer {
		return
	}
	if at := max(h.clock.TrueTime(next), h.sim.now+1); at < h.timerEventAt {
		h.timerEventAt = at
		h.schedule(timerExpiry, at)
	}
}

func (h *simulatedHost) runBatch() {
	s, costs := h.sim, &h.sim.cluster.CPU
	firstEvent, issued := s.events.Last()+1, s.Load.Issued
	h.isBusy = true
	// The protocol thread wakes once the first frame has been read from its socket.
	f := h.popFrame()
	if f != nil {
		h.awaitRead(f)
	}
	h.charge(costs.Batch)
	if h.host == nil {
		h.host = host.Start(h.config, h, h.durable, h.addRootEvent())
	}
	if h.syncState == syncCompleted {
		h.syncState = syncIdle
		h.host.CompleteSync(h.syncSequence)
		h.receiveLocalFrame()
	}
	for _, request := range h.adminRequests {
		h.host.DeliverAdminRequest(request, h.addRootEvent())
	}
	h.adminRequests = nil
	for frames, messages := 0, 0; f != nil; f = h.popFrame() {
		frames, messages = frames+1, messages+len(f.messages)
		h.receive(f)
		if frames == s.maxBatchFrames || messages >= trial.BatchMessages {
			break
		}
	}
	if h.host.NextTimer() <= h.Now() {
		h.host.FireExpiredTimers(h.addRootEvent())
	}
	h.host.Flush()
	h.charge(time.Duration(s.Load.Issued-issued) * costs.Operation)
	h.applyBatchPauses()
	for id := firstEvent; id <= s.events.Last(); id++ {
		s.events.At(id).End = s.clock
	}
	s.attributeLatencies()
	h.schedule(batchEnd, s.clock)
}

// addRootEvent returns an event that no message caused.
func (h *simulatedHost) addRootEvent() trace.ID {
	now := h.sim.now
	return h.sim.events.Add(trace.Event{Host: h.id, Sent: now, Arrived: now, Start: now})
}

// endBatch sends the batch's output, and reports whether the batch triggered a fault.
func (h *simulatedHost) endBatch() (triggered bool) {
	s := h.sim
	h.isBusy, h.threadIdleAt = false, s.now
	h.readQueuedFrames()
	if len(h.ioIdleAt) > 1 {
		h.startSync() // on a core of its own, so it does not wait for the frames
	}
	h.sendOutput()
	h.startSync()
	for _, t := range h.pendingTriggers {
		triggered = triggered || s.Schedule.FireTriggers(s.now-s.measuredFrom, h.id, t.event, t.message)
	}
	h.pendingTriggers = h.pendingTriggers[:0]
	switch {
	case h.holdsCore:
		h.isBusy = true
		h.schedule(coreRelease, h.threadIdleAt)
	case triggered:
		h.scheduleWake(s.now) // the fault comes before the next batch
	default:
		h.runIfReady()
	}
	return triggered
}

func (h *simulatedHost) recordTrigger(event fault.TriggerEvent, message protocols.Message) {
	if h.sim.hasTriggers && h.sim.Schedule.HasTrigger(h.id, event, message) {
		h.pendingTriggers = append(h.pendingTriggers, pendingTrigger{event, message})
	}
}

// Now reads the host's clock.
func (h *simulatedHost) Now() protocols.Time { return h.clock.Read(h.sim.clock) }

// Executed charges for commands on a number of keys.
func (h *simulatedHost) Executed(keys int) { h.charge(time.Duration(keys) * h.sim.cluster.CPU.Command) }

// Report passes a node's report to the monitor.
func (h *simulatedHost) Report(r host.Report) {
	switch r.Kind {
	case host.Elected:
		h.recordTrigger(fault.Wins, nil)
	case host.Leading:
		h.recordTrigger(fault.Leads, nil)
		h.sim.emitTraceEvent(TraceEvent{Kind: LeaderServing, From: r.From, Epoch: r.Epoch})
	}
	h.sim.Monitor.RecordReport(h.sim.clock, r)
}
