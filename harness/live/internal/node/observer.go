package node

import (
	"encoding/gob"
	"io"
	"time"

	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// statusInterval is how often a node sends its observations. That bounds its memory,
// and the observations that a SIGKILL can lose.
const statusInterval = 50 * time.Millisecond

// observer accumulates the next status message.
type observer struct {
	statusQueue  chan *control.StatusMessage
	nextStatusAt time.Duration
	reports      []control.Report
	work         control.Work
	// At the previous status message: the process's CPU time, the operations issued,
	// and whether the measured period was running.
	lastCPUTime  time.Duration
	lastIssued   int
	wasMeasuring bool
	reportedIdle bool

	// The first endedEventCount of events belong to finished batches.
	events          control.Events
	endedEventCount int
	eventCount      uint64
	lastBatchEnd    time.Duration
	spans           trace.Sample[trace.Span]
}

func (o *observer) startStatusWriter(out io.Writer) {
	o.statusQueue = make(chan *control.StatusMessage, 64)
	go func() {
		encoder := gob.NewEncoder(out)
		for status := range o.statusQueue {
			_ = encoder.Encode(status) // if the agent has exited, the input ends too
		}
	}()
}

func (n *node) sendStatus(status *control.StatusMessage) {
	status.Host, status.StartCount = n.Host, n.StartCount
	n.statusQueue <- status
}

func (n *node) measurementWindow() (from, to time.Duration) {
	if n.config.Origin == 0 {
		return never, never
	}
	from = n.config.Origin + n.cluster.Warmup
	return from, from + n.cluster.Duration
}

func (n *node) addEvent(cause trace.ID, sent, arrived time.Duration) trace.ID {
	n.events = append(n.events, trace.Event{Cause: cause, Sent: sent, Arrived: arrived, Start: n.now})
	n.eventCount++
	return control.EventID(n.Host, n.StartCount, n.eventCount)
}

func (n *node) addRootEvent() trace.ID { return n.addEvent(0, n.now, n.now) }

// endEvents sets the end of the batch's events, and reports whether it had any.
func (n *node) endEvents() bool {
	batch := n.events[n.endedEventCount:]
	for i := range batch {
		batch[i].End = n.now
	}
	n.endedEventCount, n.lastBatchEnd = len(n.events), n.now
	return len(batch) > 0
}

// countMessage counts one message that was sent, received or persisted, given the
// codec's MessageCount before it was encoded or decoded.
func (n *node) countMessage(countBefore int) {
	n.work.Counts[control.CostMessage]++
	n.work.Counts[control.CostEntry] += int64(max(n.codec.MessageCount()-countBefore-1, 0))
}

// Report queues a node's report. A new leader is reported at once, since faults target it.
func (n *node) Report(r host.Report) {
	n.reports = append(n.reports, control.Report{At: n.now, Report: r})
	if r.Kind == host.Leading {
		n.nextStatusAt = 0
	}
}

// reportStatus sends a status message every statusInterval, and at both ends of the
// measured period.
func (n *node) reportStatus() {
	if n.load != nil && n.host != nil && !n.reportedIdle && n.load.Idle() {
		n.reportedIdle = true
		n.sendStatus(&control.StatusMessage{Event: control.Idle})
	}
	if n.now >= n.nextStatusAt {
		status, isFull := n.collectStatus(), len(n.statusQueue) == cap(n.statusQueue)
		n.sendStatus(status)
		if isFull {
			n.work.BlockedOnStatus += platform.Now() + n.ClockOffset - n.now
		}
		n.nextStatusAt = n.now + statusInterval
	}
	from, to := n.measurementWindow()
	for _, boundary := range [...]time.Duration{from, to} {
		if boundary > n.now {
			n.nextStatusAt = min(n.nextStatusAt, boundary)
		}
	}
}

func (n *node) collectStatus() *control.StatusMessage {
	status := &control.StatusMessage{
		Event: control.Observed, Reports: n.reports, Events: wire.Marshal(nil, &n.events),
	}
	cpuTime, peakMemory := platform.ReadUsage()
	n.work.CPUTime, n.lastCPUTime = cpuTime-n.lastCPUTime, cpuTime
	if n.load != nil {
		n.work.Counts[control.CostOperation] = int64(n.load.Issued - n.lastIssued)
		n.lastIssued = n.load.Issued
	}
	if n.wasMeasuring {
		status.Work = n.work
	}
	status.Work.PeakMemoryBytes = peakMemory
	from, to := n.measurementWindow()
	n.wasMeasuring = n.now >= from && n.now < to
	n.reports, n.work, n.events, n.endedEventCount = nil, control.Work{}, n.events[:0], 0
	return status
}

// sendFinalStatus sends the last observations, and the clients' history.
func (n *node) sendFinalStatus() {
	status := n.collectStatus()
	status.Event = control.Finished
	if n.load != nil {
		status.Load = &control.LoadResult{
			Spans: n.spans.Values(), Mask: n.spans.Mask(), Issued: n.load.Issued,
			GeneratorLag: n.load.GeneratorLag, HasPendingOperations: !n.load.Idle(),
		}
		record := n.load.Finish()
		status.Load.Counts, status.Load.Rows, status.Load.Steps = record.Counts, record.Rows, record.Steps
		for _, chunk := range record.Ops.Chunks {
			n.sendStatus(&control.StatusMessage{Event: control.Observed, Ops: chunk})
		}
	}
	n.sendStatus(status)
}

// loadRuntime implements load.Runtime.
type loadRuntime node

// Elapsed is read after a batch's replies arrive and before its requests leave, so it
// never shortens an operation.
func (n *loadRuntime) Elapsed() time.Duration { return n.now - n.config.Origin }

func (n *loadRuntime) IsSampled(op protocols.OperationID) bool { return n.spans.Includes(op) }

func (n *loadRuntime) RecordSpan(op trace.Span) {
	origin := n.config.Origin
	op.ScheduledAt, op.Call, op.Return = op.ScheduledAt+origin, op.Call+origin, op.Return+origin
	n.spans.Add(op.ID, op)
}
