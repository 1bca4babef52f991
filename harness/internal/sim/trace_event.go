package sim

import (
	"fmt"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// TraceEventKind is the type of a TraceEvent.
type TraceEventKind uint8

// The kinds of TraceEvent.
const (
	// MessageDelivered is a message passed to its node, and MessageLost one that was dropped.
	MessageDelivered TraceEventKind = iota
	MessageLost
	// LeaderServing is a node starting to serve as leader.
	LeaderServing
	// FaultInjected is the start of a fault, and HostRestarted the end of a crash.
	FaultInjected
	HostRestarted
)

// TraceEvent is one line of a transcript. Its times count from the start of the
// warm-up; before the clients boot, from the start of the simulation.
type TraceEvent struct {
	Kind     TraceEventKind
	At, Sent time.Duration
	From, To protocols.Addr
	Message  protocols.Message
	Epoch    protocols.Epoch
	Fault    *fault.InjectedFault
}

func (s *Simulator) emitTraceEvent(e TraceEvent) {
	if s.options.OnEvent != nil {
		e.At = s.Elapsed()
		s.options.OnEvent(e)
	}
}

func (s *Simulator) emitMessageEvent(kind TraceEventKind, f *frame, e *host.Envelope) {
	// A frame that is dropped before it leaves has a sent time in the future.
	sent := min(f.sent, s.now) - s.origin
	s.emitTraceEvent(TraceEvent{Kind: kind, From: e.From, To: e.To, Message: e.Message, Sent: sent})
}

// Describe formats the event, without its time.
func (e TraceEvent) Describe(c *cluster.Cluster) string {
	switch e.Kind {
	case MessageDelivered:
		return fmt.Sprintf("%s -> %s %s", c.NodeName(e.From), c.NodeName(e.To), wire.Format(e.Message))
	case MessageLost:
		return fmt.Sprintf("%s -x %s %s", c.NodeName(e.From), c.NodeName(e.To), wire.Format(e.Message))
	case LeaderServing:
		return fmt.Sprintf("== %s leads", c.NodeName(e.From))
	case FaultInjected:
		return "== " + c.DescribeFault(e.Fault)
	default:
		return fmt.Sprintf("== %s restarts", c.NodeName(e.From))
	}
}
