// Package sim is the deterministic simulator. It models each host's CPU, disk
// and network interface as queues, and never reads the wall clock: the same
// Cluster gives the same Outcome on every machine.
package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/load"
	"github.com/quorumlab/quorumlab/harness/internal/memory"
	"github.com/quorumlab/quorumlab/harness/internal/monitor"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

const never = fault.Forever

// Options change what a run checks and shows, never what happens in it.
type Options struct {
	// ThroughCodec encodes and decodes every message and record.
	ThroughCodec bool
	// CheckEveryIndex compares the replicas' states at every index, not at a sample.
	CheckEveryIndex bool
	// DisableTracing skips the attribution of latency.
	DisableTracing bool
	// OnEvent, if set, receives every TraceEvent.
	OnEvent func(TraceEvent)
	// ShouldTrace, if set, chooses the operations to attribute, in place of a sample.
	// OnCriticalPath then receives each with its critical path, from last event to first.
	ShouldTrace    func(protocols.OperationID) bool
	OnCriticalPath func(op trace.Span, breakdown trace.LatencyBreakdown, path []trace.Event)
}

// Simulator is a simulation in progress.
type Simulator struct {
	cluster    *cluster.Cluster
	options    Options
	hosts      []simulatedHost
	queue      eventQueue
	codec      *wire.Codec
	lastSize   messageSize
	freeFrames []*frame
	// sharedCores is nil unless the hosts compete for cores.
	sharedCores    *sharedCores
	pauseLength    distribution.Sampler[time.Duration]
	maxBatchFrames int
	// hasTriggers is true if some fault waits for a host's action.
	hasTriggers bool
	// now is the time of the event, and clock that of the work within its batch.
	now, clock time.Duration
	// origin is when the warm-up starts. The measured period follows it, and
	// isMeasuring is true while now is within that period.
	origin, measuredFrom, measuredTo time.Duration
	isMeasuring                      bool

	Monitor  *monitor.Monitor
	Schedule *fault.Schedule
	Load     *load.Driver

	events            trace.Log
	truncateThreshold int
	finished          []trace.Span // in the current batch
	sample            trace.Sample[trace.LatencyBreakdown]
	current           *simulatedHost
	panicked          bool
}

// Run simulates a trial. A protocol's panic is reported as a violation, not as an error.
func Run(ctx context.Context, c *cluster.Cluster, o Options) (*trial.Outcome, error) {
	s, err := Start(ctx, c, o)
	if err != nil {
		return nil, err
	}
	if err := s.RunUntil(ctx, c.Warmup+c.Duration, nil); err != nil {
		return nil, err
	}
	if err := s.RunUntil(ctx, c.Warmup+c.Duration+c.Drain, s.Load.Idle); err != nil {
		return nil, err
	}
	return s.Finish(), s.Load.Err()
}

// Start bootstraps the cluster, waits for its leader and boots the clients.
func Start(ctx context.Context, c *cluster.Cluster, o Options) (*Simulator, error) {
	s := &Simulator{
		cluster: c, options: o, codec: wire.NewCodec(c.Kinds), Monitor: monitor.New(c),
		measuredFrom: never, measuredTo: never,
		pauseLength: c.Machine.Pauses.For.Sampler(), maxBatchFrames: c.Machine.MaxBatchFrames(),
		hasTriggers: slices.ContainsFunc(c.Faults, func(f fault.Fault) bool { return f.When.Event != "" }),
	}
	s.Schedule = fault.NewSchedule(c.Faults, c.DescribeHosts(), s.Monitor.Leaders)
	s.Load = load.NewDriver(c, (*loadRuntime)(s))
	s.events.Topology = c.TraceTopology()
	if c.Clients.Operations == 0 {
		s.sample.SetExpectedCount(c.ExpectedArrivals(c.Warmup, c.Warmup+c.Duration))
	}
	s.hosts = make([]simulatedHost, len(c.Hosts))
	var threads int
	threads, s.sharedCores = countThreads(c.Machine, len(c.Hosts))
	for h := range s.hosts {
		s.hosts[h].init(s, protocols.Host(h), threads)
	}
	if err := s.Load.OpenSource(); err != nil {
		return nil, err
	}
	for h := range c.Servers {
		s.hosts[h].boot()
	}
	if err := s.RunUntil(ctx, c.StartTimeout(), s.Monitor.AllGroupsHaveLeader); err != nil {
		return nil, err
	}
	if !s.Monitor.AllGroupsHaveLeader() && !s.panicked {
		return nil, c.NoLeaderError()
	}
	s.origin = s.now + c.ClientStartupDelay()
	s.measuredFrom, s.measuredTo = s.origin+c.Warmup, s.origin+c.Warmup+c.Duration
	s.Monitor.SetOrigin(s.origin)
	for h := len(c.Servers); h < len(s.hosts); h++ {
		s.hosts[h].boot()
	}
	return s, nil
}

// Elapsed returns the time since the warm-up began.
func (s *Simulator) Elapsed() time.Duration { return s.now - s.origin }

// HasPanicked reports whether a node has panicked, which ends the run.
func (s *Simulator) HasPanicked() bool { return s.panicked }

// RunUntil simulates up to a time since the warm-up began, or until done, if it
// is not nil, returns true.
func (s *Simulator) RunUntil(ctx context.Context, until time.Duration, done func() bool) (err error) {
	defer func() {
		if r := recover(); r != nil {
			s.panicked = true
			s.Monitor.RecordViolation(monitor.FormatPanic(s.cluster.Hosts[s.current.id].Name, r))
		}
	}()
	var reservation memory.Reservation
	defer reservation.Cancel()
	nextSizeCheck := s.Load.Issued + operationsPerSizeCheck
	until += s.origin
	nextFault := s.nextFault()
	for steps := 1; !s.panicked && (done == nil || !done()); steps++ {
		next := min(s.queue.nextTime(), nextFault)
		if next > until {
			s.now = until
			break
		}
		s.now, s.clock = next, next
		s.isMeasuring = next >= s.measuredFrom && next < s.measuredTo
		if next == nextFault {
			s.applyFault(s.Schedule.Step())
			nextFault = s.nextFault()
		} else if s.dispatch(s.queue.pop()) {
			nextFault = s.nextFault()
		}
		if s.Load.Issued >= nextSizeCheck || steps%stepsPerSizeCheck == 0 {
			nextSizeCheck = min(s.Load.Issued+operationsPerSizeCheck, trial.MaxOperations+1)
			if err := s.checkSize(&reservation); err != nil {
				return err
			}
		}
		if steps%stepsPerContextCheck == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

const (
	stepsPerContextCheck   = 1 << 12
	stepsPerSizeCheck      = 1 << 18
	operationsPerSizeCheck = 1 << 17
	// bytesPerOperation is what unpacking and checking the history allocate.
	bytesPerOperation = 88
)

// checkSize refuses a run that has passed the operation limit, or whose history could
// not be checked in the memory that remains.
func (s *Simulator) checkSize(reservation *memory.Reservation) error {
	c, count := s.cluster, s.Load.Issued
	if count > trial.MaxOperations {
		return fmt.Errorf("the run passed the limit of %d operations after %v; lower the duration or the clients",
			trial.MaxOperations, s.Elapsed().Round(time.Millisecond))
	}
	if c.Clients.Operations == 0 {
		count = max(count, int(c.ExpectedArrivals(0, c.Warmup+c.Duration)))
	}
	if err := reservation.Resize(int64(count) * bytesPerOperation); err != nil {
		return fmt.Errorf("to check %d operations, %w; lower the duration, the load or --jobs", count, err)
	}
	return nil
}

func (s *Simulator) nextFault() time.Duration {
	if next := s.Schedule.NextTime(); next < never && s.measuredFrom < never {
		return s.measuredFrom + next
	}
	return never
}

// dispatch handles an event, and reports whether it triggered a fault.
func (s *Simulator) dispatch(e event) bool {
	h, kind := &s.hosts[e.host()], e.kind()
	s.current = h
	if kind != arrival && e.sequence() <= h.crashSequence {
		return false
	}
	switch kind {
	case arrival:
		h.handleArrival(e.frame)
	case batchEnd:
		return h.endBatch()
	case checkpointStep:
		h.stepCheckpoint()
	case syncEnd:
		h.endSync()
	case wake:
		h.wakeScheduled = false
		h.runIfReady()
	case coreRelease:
		h.isBusy = false
		h.releaseCore()
		h.wakeNow()
	case timerExpiry:
		if e.at == h.timerEventAt {
			h.timerEventAt = never
			h.runIfReady()
		}
	case networkDeadline:
		if e.at == h.networkEventAt {
			h.networkEventAt = never
			h.nic.Advance(s.now)
			h.scheduleNetworkEvent()
		}
	}
	return false
}

// applyFault applies the active faults to every host. injected is the fault
// that has just started, or nil if one has ended.
func (s *Simulator) applyFault(injected *fault.InjectedFault) {
	for h := range s.hosts {
		s.current = &s.hosts[h]
		s.current.applyFaultState(s.Schedule.Host(protocols.Host(h)))
	}
	if injected == nil {
		return
	}
	s.emitTraceEvent(TraceEvent{Kind: FaultInjected, Fault: injected})
	if request := injected.Request(); request != nil {
		for h := range s.cluster.Servers {
			s.current = &s.hosts[h]
			s.current.enqueueAdminRequest(request)
		}
	}
}

// Finish ends the run and returns what was observed.
func (s *Simulator) Finish() *trial.Outcome {
	o := &trial.Outcome{
		HasPendingOperations: !s.Load.Idle(), End: s.Elapsed(),
		Breakdowns: s.sample.Values(), Faults: s.Schedule.Injected, Observed: s.Monitor.Finish(),
	}
	for h := range s.hosts {
		o.Usage = append(o.Usage, s.hosts[h].usage)
	}
	// The nodes' state is garbage now, and so is the packed history once it is unpacked.
	record := s.Load.Finish()
	s.hosts, s.current, s.queue, s.freeFrames = nil, nil, eventQueue{}, nil
	memory.ReleaseGarbage(s.Load.Issued)
	o.History, record.Ops = record.History(), history.Packed{}
	memory.ReleaseGarbage(s.Load.Issued)
	if !s.cluster.HasZeroLatencyPath() {
		o.History.ClockUncertainty = history.TieBreak
	}
	return o
}

// loadRuntime implements load.Runtime.
type loadRuntime Simulator

func (s *loadRuntime) Elapsed() time.Duration { return s.clock - s.origin }

func (s *loadRuntime) IsSampled(op protocols.OperationID) bool {
	if s.options.ShouldTrace != nil {
		return s.options.ShouldTrace(op)
	}
	return !s.options.DisableTracing && s.sample.Includes(op)
}

func (s *loadRuntime) RecordSpan(op trace.Span) {
	op.ScheduledAt, op.Call, op.Return = op.ScheduledAt+s.origin, op.Call+s.origin, op.Return+s.origin
	s.finished = append(s.finished, op)
}

// attributeLatencies attributes the operations of a batch whose events are now complete.
func (s *Simulator) attributeLatencies() {
	for _, op := range s.finished {
		if s.options.OnCriticalPath != nil {
			var path []trace.Event
			if breakdown, ok := s.events.Walk(op, func(id trace.ID) { path = append(path, *s.events.At(id)) }); ok {
				s.options.OnCriticalPath(op, breakdown, path)
			}
		} else if s.sample.Includes(op.ID) {
			if breakdown, ok := s.events.Walk(op, nil); ok {
				s.sample.Add(op.ID, breakdown)
			}
		}
	}
	s.finished = s.finished[:0]
	if s.events.Len() > s.truncateThreshold {
		s.events.TruncateBefore(s.Load.OldestInvocation(s.events.Last()))
		s.truncateThreshold = 2*s.events.Len() + 1<<12
	}
}
