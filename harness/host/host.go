// Package host runs the nodes of one machine: it dispatches their messages,
// keeps their timers and holds messages until earlier writes are durable. The
// simulator and the live runtime share it, so they cannot disagree on these.
//
// A runtime drives a Host from one goroutine, in batches: any number of calls
// to Deliver, DeliverAdminRequest and FireExpiredTimers, then Flush. After that
// it sends the transmitted messages and, if PendingSync returns true, syncs the
// disk and calls CompleteSync.
package host

import (
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/protocols"
)

// Envelope is a message with its addresses.
type Envelope struct {
	From, To protocols.Addr
	Message  protocols.Message
	// Cause is the event in which the message was sent.
	Cause trace.ID
}

// Runtime is what a runtime provides to a host.
type Runtime interface {
	// Now reads the host's clock.
	Now() protocols.Time
	// Transmit sends a message, perhaps to this same host, which receives it
	// only after the current input has been handled.
	Transmit(e Envelope)
	// Append writes a node's record, without syncing, and returns its size.
	Append(node protocols.Port, r protocols.Record) int
	// Replace atomically replaces a node's records, in order with Append, and
	// returns their size.
	Replace(node protocols.Port, records []protocols.Record) int
	// StartCheckpoint writes records in the background. Once durable, they replace the
	// node's records from before the call, unless Replace has been called since. In
	// both cases the runtime then calls Host.CheckpointDone.
	StartCheckpoint(node protocols.Port, records []protocols.Record)
	// Executed accounts for commands run on n keys.
	Executed(n int)
	// Report receives a node's observer events and metrics.
	Report(r Report)
}

// Config holds the parameters that are fixed while a host is up.
type Config struct {
	ID    protocols.Host
	Nodes []protocols.NodeSpec
	Seed  uint64
	// StartCount counts the host's earlier starts, and Incarnation its wipes.
	StartCount, Incarnation uint32
	// Durable is false if no message waits for the disk.
	Durable bool
	// DigestInterval limits Applied reports to the indexes that it divides. It
	// is a power of two; zero reports every index.
	DigestInterval protocols.Index
}

// Host is one machine between a start and a crash.
type Host struct {
	config       Config
	runtime      Runtime
	nodes        []node
	pendingFlush []*node // those with input in this batch
	event        trace.ID
	timers       timerHeap
	barrier      barrier
}

// Start builds the nodes from the records on their disk, indexed by port, as
// the first inputs of a batch.
func Start(c Config, runtime Runtime, disk [][]protocols.Record, event trace.ID) *Host {
	h := &Host{config: c, runtime: runtime, nodes: make([]node, len(c.Nodes))}
	for port, spec := range c.Nodes {
		n := &h.nodes[port]
		n.host, n.group = h, spec.Group
		n.self = protocols.Addr{Host: c.ID, Port: protocols.Port(port)}
		boot := protocols.Boot{Bootstrap: c.StartCount == 0, Incarnation: c.Incarnation}
		if port < len(disk) {
			boot.Records = disk[port]
			// Recovered records count, so that a node that crashes often still compacts.
			n.appendedBytes = sumRecordBytes(boot.Records)
		}
		h.beginInput(n, event)
		n.Node = spec.New(n, boot)
		for i := range port {
			if earlier, ok := h.nodes[i].Node.(protocols.Colocator); ok {
				earlier.Attach(n.Node)
			}
		}
	}
	return h
}

// Deliver passes a message to its node, as part of the given event. A message
// to a port with no node is dropped.
func (h *Host) Deliver(e *Envelope, event trace.ID) {
	if int(e.To.Port) < len(h.nodes) {
		n := &h.nodes[e.To.Port]
		h.beginInput(n, event)
		n.Receive(e.From, e.Message)
	}
}

// DeliverAdminRequest passes an operator's request to the nodes of group 0.
func (h *Host) DeliverAdminRequest(m protocols.Message, event trace.ID) {
	for i := range h.nodes {
		if n := &h.nodes[i]; n.group == 0 {
			h.beginInput(n, event)
			n.Receive(n.self, m)
		}
	}
}

// Flush ends the batch. Messages sent during it are attributed to the node's last input.
func (h *Host) Flush() {
	for _, n := range h.pendingFlush {
		h.event, n.needsFlush = n.lastEvent, false
		n.Flush()
	}
	h.pendingFlush = h.pendingFlush[:0]
}

// Node returns the node on a port.
func (h *Host) Node(p protocols.Port) protocols.Node { return h.nodes[p].Node }

func (h *Host) beginInput(n *node, event trace.ID) {
	h.event, n.lastEvent = event, event
	if !n.needsFlush {
		n.needsFlush = true
		h.pendingFlush = append(h.pendingFlush, n)
	}
}
