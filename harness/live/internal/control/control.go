// Package control defines the messages between a live run's coordinator, the agent on
// each machine, and the nodes that the agents start. They travel only on pipes and SSH
// channels, never on a socket that another process could connect to.
package control

import (
	"encoding/gob"
	"iter"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/harness/live/internal/transport"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

// DecodeAll yields the messages of a stream until it ends or fails to decode.
func DecodeAll[T any](decoder *gob.Decoder) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for {
			message := new(T)
			if decoder.Decode(message) != nil || !yield(message) {
				return
			}
		}
	}
}

// Action is the kind of an AgentRequest.
type Action uint8

// The actions.
const (
	// Prepare creates the run's data directory, in Dir if that is set. The reply is a Hello.
	Prepare Action = iota + 1
	// Ping requests a Pong.
	Ping
	// Launch starts a host's process with Start, and Kill sends it SIGKILL.
	Launch
	Kill
	// Stop and Continue pause and resume it.
	Stop
	Continue
	// Forward passes Config to it.
	Forward
	// RecordPauses makes the agent send Paused whenever its machine has stalled.
	RecordPauses
)

// AgentRequest is a message from the coordinator to an agent.
type AgentRequest struct {
	Action Action
	Host   protocols.Host
	Dir    string
	// SentAt is the coordinator's clock, in a Ping that measures the agent's.
	SentAt time.Duration
	Start  *NodeStart
	Config *NodeConfig
}

// NodeStart is the first message that a node reads.
type NodeStart struct {
	Spec trial.Spec
	Host protocols.Host
	// StartCount counts the host's earlier starts, and Incarnation its wipes.
	StartCount, Incarnation uint32
	Credentials             transport.Credentials
	Listen                  string
	// Dir is the directory of its log. The agent sets it.
	Dir string
	// ClockOffset converts the machine's monotonic clock to the coordinator's.
	// SharedClock is set if all hosts are on one machine.
	ClockOffset time.Duration
	SharedClock bool
	// Threads is the node's GOMAXPROCS.
	Threads int
	// RecordSyncTimes enables Work.Syncs.
	RecordSyncTimes bool
}

// NodeConfig is the current state of the run. Each replaces the one before.
type NodeConfig struct {
	// Peers holds each host's address, or "" while it has none.
	Peers []string
	// ClientPorts holds the port at which each server of an external system serves clients.
	ClientPorts []int
	Faults      []fault.InjectedFault
	// Serve starts the servers. Origin, unless zero, starts the clients, and is
	// when the warm-up begins on the coordinator's clock.
	Serve  bool
	Origin time.Duration
	// Request, if set, is a fault whose admin request the servers must receive.
	Request *fault.InjectedFault
	// Finish requests the final status.
	Finish bool
}

// Event is the kind of a StatusMessage.
type Event uint8

// The events.
const (
	// Hello, Pong and Paused come from the agent itself.
	Hello Event = iota + 1
	Pong
	Paused
	// Listening gives the node's Port, and Connected reports that it reaches its peers.
	Listening
	Connected
	// Observed carries the observations since the previous one.
	Observed
	// Idle reports that the node's clients have finished all operations.
	Idle
	// Finished carries the last observations.
	Finished
	// Panicked reports a panic in protocol code, and Failed any other error.
	Panicked
	Failed
	// Lost reports that the agent has exited.
	Lost
)

// StatusMessage is a message from a node or an agent to the coordinator.
type StatusMessage struct {
	Event Event
	Host  protocols.Host
	// StartCount distinguishes the host's successive processes.
	StartCount uint32
	// Text explains Panicked, Failed and Lost. With Listening, it is an external system's version.
	Text              string
	Port, ClientPort  int
	PingSentAt, Clock time.Duration
	Machine           MachineInfo
	Pause             Interval

	Reports []Report
	Work    Work
	// Events and Ops are encoded, since there are millions.
	Events, Ops []byte
	Load        *LoadResult
}

// MachineInfo describes an agent's machine.
type MachineInfo struct {
	FileSystem, Hardware string
	Cores                int
	// Address is the server address of its SSH connection, if it has one.
	Address string
}

// Report is a node's report, with its time.
type Report struct {
	At time.Duration
	host.Report
}

// Interval is a period of time.
type Interval struct{ Start, End time.Duration }

// Overlaps reports whether the intervals have an instant in common.
func (i Interval) Overlaps(other Interval) bool { return i.Start <= other.End && other.Start <= i.End }

// Work is what a host did in the measured period since its previous status message.
type Work struct {
	trial.Usage
	Counts EventCounts
	// Syncs holds each write and fsync, if NodeStart.RecordSyncTimes.
	Syncs []Interval
	// BlockedOnStatus is the time for which the event loop waited to send a status message.
	BlockedOnStatus time.Duration
}

// Add accumulates other into w.
func (w *Work) Add(other *Work) {
	w.Messages += other.Messages
	w.Bytes += other.Bytes
	w.Fsyncs += other.Fsyncs
	w.CPUTime += other.CPUTime
	w.PeakMemoryBytes = max(w.PeakMemoryBytes, other.PeakMemoryBytes)
	w.BlockedOnStatus += other.BlockedOnStatus
	w.Syncs = append(w.Syncs, other.Syncs...)
	for cost, count := range other.Counts {
		w.Counts[cost] += count
	}
}

// Cost identifies one field of trial.Costs.
type Cost int

// The costs. CostByte is a thousandth of Costs.Kilobyte.
const (
	CostBatch Cost = iota
	CostFrame
	CostMessage
	CostEntry
	CostByte
	CostCommand
	CostOperation
	CostSync
	CostCount
)

// EventCounts holds how often the simulator would have charged each cost.
type EventCounts [CostCount]int64

// LoadResult is the part of a client process's history that is sent last.
type LoadResult struct {
	// Counts holds the number of each client's operations.
	Counts []int
	Rows   map[protocols.OperationID][]protocols.Value
	Steps  map[protocols.OperationID][]protocols.Access
	// Spans are the operations whose latency is attributed, sampled with Mask.
	Spans                []trace.Span
	Mask                 uint64
	Issued               int
	GeneratorLag         time.Duration
	HasPendingOperations bool
}
