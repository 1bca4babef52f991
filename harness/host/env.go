package host

import (
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/protocols"
)

// Traced is implemented by every Env of this package. The load driver uses it
// to associate operations with events; protocols do not use it.
type Traced interface {
	// Event returns the event that is being handled.
	Event() trace.ID
}

// node is a protocol's node together with its Env.
type node struct {
	protocols.Node
	host                           *Host
	self                           protocols.Addr
	group                          protocols.GroupID
	needsFlush                     bool
	lastEvent                      trace.ID
	rand                           *protocols.Rand
	lastWrite                      WriteSequence
	checkpointBytes, appendedBytes int
	checkpointPending              bool
	timers                         [protocols.HarnessTimer + 1]*timer
}

func (n *node) Self() protocols.Addr { return n.self }
func (n *node) Now() protocols.Time  { return n.host.runtime.Now() }
func (n *node) Event() trace.ID      { return n.host.event &^ trace.Flags }

func (n *node) Trigger() protocols.Trigger { return protocols.Trigger(n.host.event | trace.Resumed) }

func (n *node) Resume(t protocols.Trigger) protocols.Trigger {
	previous := n.host.event
	n.host.event = trace.ID(t)
	if n.host.event&trace.Resumed != 0 {
		n.lastEvent = n.host.event // for what the resumed operation leaves to Flush
	}
	return protocols.Trigger(previous)
}

func (n *node) Rand() *protocols.Rand {
	if n.rand == nil {
		c := &n.host.config
		entity := protocols.HashCombine(uint64(c.ID)<<32|uint64(n.self.Port), uint64(c.StartCount))
		n.rand = protocols.NewRand(c.Seed, "node", entity)
	}
	return n.rand
}

func (n *node) Send(to protocols.Addr, m protocols.Message) {
	n.host.runtime.Transmit(Envelope{From: n.self, To: to, Message: m, Cause: n.host.event})
}

func (n *node) Persist(r protocols.Record) {
	n.appendedBytes += n.host.runtime.Append(n.self.Port, r)
	n.lastWrite = n.host.barrier.recordWrite()
}

func (n *node) Checkpoint(records []protocols.Record) {
	n.checkpointBytes, n.appendedBytes = n.host.runtime.Replace(n.self.Port, records), 0
	n.lastWrite = n.host.barrier.recordWrite()
}

func (n *node) StorageSize() (checkpoint, since int) { return n.checkpointBytes, n.appendedBytes }
