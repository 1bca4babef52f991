package trace

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// Span is an operation to explain, with its times on the events' clock.
type Span struct {
	ID protocols.OperationID
	// Invoked and Completed are the events in which its client called and returned.
	Invoked, Completed        ID
	ScheduledAt, Call, Return time.Duration
}

// LatencyBreakdown is the critical path of one operation. Its times sum to the latency.
type LatencyBreakdown struct {
	ID protocols.OperationID
	// Hops counts the messages between hosts, and WANHops those between sites. Two make
	// a round trip. Where parallel branches join, the one with more hops counts.
	Hops, WANHops int
	// Wire is time on the network, Disk waiting for an fsync, Queue waiting for
	// a CPU, Work running on it, and Waiting everything else, such as a timer
	// or another operation.
	Wire, Disk, Queue, Work, Waiting time.Duration
}

// Walk follows causes back from an operation's completion to its invocation, and
// passes each event on that path to visit, which may be nil. Where a cause is not
// causally after the invocation, the operation was waiting for something else, and
// the walk continues from the first event of that host that is. It returns false
// if the log no longer holds the invocation.
func (l *Log) Walk(op Span, visit func(ID)) (LatencyBreakdown, bool) {
	op.Invoked, op.Completed = op.Invoked&^Flags, op.Completed&^Flags
	if op.Invoked <= l.base {
		return LatencyBreakdown{}, false
	}
	l.markCausalSuccessors(op)
	defer clear(l.first)

	b := LatencyBreakdown{ID: op.ID, Waiting: op.Call - op.ScheduledAt}
	var visits []hostVisit
	var fsyncDone ID
	id, at := op.Completed, op.Return
	for {
		if visit != nil {
			visit(id)
		}
		if id == op.Invoked {
			break
		}
		e := l.At(id)
		if !l.isAfterInvocation(e.Cause, op) {
			id = l.first[e.Host]
			if first := l.At(id); first.End <= e.Start { // otherwise both are in one batch
				b.Work += at - e.Start
				b.Waiting += e.Start - first.End
				at = first.End
			}
			continue
		}
		cause := l.At(e.Cause)
		held := e.Sent - cause.End - e.SendCPU
		b.Work += at - e.Start + e.SendCPU
		b.Queue += e.Start - e.Arrived
		b.Wire += e.Arrived - e.Sent
		if e.Cause&Resumed != 0 {
			b.Waiting += held
		} else {
			b.Disk += held
		}
		if cause.Host != e.Host {
			visits = append(visits, hostVisit{e.Host, cause.Host, id, fsyncDone})
			fsyncDone = 0
		} else if held > 0 {
			fsyncDone = max(fsyncDone, id)
		}
		id, at = e.Cause&^Flags, cause.End
		if e.Cause&Unrelated != 0 {
			id = l.first[cause.Host]
			b.Waiting += at - l.At(id).End
			at = l.At(id).End
		}
	}
	b.Work += at - op.Call
	b.Hops, b.WANHops = l.countHops(visits)
	return b, true
}

// markCausalSuccessors finds each host's first event that is causally after the invocation.
func (l *Log) markCausalSuccessors(op Span) {
	for id := op.Invoked; id <= op.Completed; id++ {
		e := l.At(id)
		if int(e.Host) >= len(l.first) {
			l.first = append(l.first, make([]ID, int(e.Host)+1-len(l.first))...)
		}
		if l.first[e.Host] == 0 && (id == op.Invoked || l.isAfterInvocation(e.Cause, op)) {
			l.first[e.Host] = id
		}
	}
}

// isAfterInvocation reports whether an event is causally after the invocation.
func (l *Log) isAfterInvocation(id ID, op Span) bool {
	id &^= Flags
	if id < op.Invoked {
		return false
	}
	first := l.first[l.At(id).Host]
	return first != 0 && first <= id
}
