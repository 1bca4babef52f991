// Package trace attributes an operation's latency by following what triggered
// each event, so that round trips are observed and never self-reported.
package trace

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// ID identifies an event. Zero is no event. As a cause, it may carry flags.
type ID uint64

// The flags of a cause.
const (
	// Resumed marks a message that an operation sent after it had blocked since the cause.
	Resumed ID = 1 << 63
	// Unrelated marks a cause that belongs to no operation, such as the end of an election.
	Unrelated = ID(protocols.Unrelated)
	// Flags is the mask of all flags.
	Flags = Resumed | Unrelated
)

// Event is a host's handling of inputs that share one trigger.
type Event struct {
	// Cause is the event that sent the input, or zero for a timer.
	Cause ID
	Host  protocols.Host
	// Sent is when the input left its sender, after any wait for the disk.
	// Arrived is when it reached this host.
	Sent, Arrived time.Duration
	// SendCPU is the part of the time from the cause's End to Sent that was CPU work.
	SendCPU time.Duration
	// Start and End bound the batch that handled it.
	Start, End time.Duration
}

// Topology is what the walk needs to know of the hosts.
type Topology struct {
	// Sites holds each host's site. Without it, all hosts share one.
	Sites []int
	// Replicas is the number of hosts, from 0, whose replies a commit may wait for. It
	// is zero if a commit waits for no other host.
	Replicas int
}

// Log holds recent events of all hosts, in an order where every event follows
// its cause and its host's earlier events. The zero Log is empty.
type Log struct {
	Topology Topology
	events   []Event
	base     ID   // the ID before that of events[0]
	first    []ID // scratch: each host's first event that is causally after an invocation
}

// Add appends an event and returns its ID. IDs count from 1.
func (l *Log) Add(e Event) ID {
	l.events = append(l.events, e)
	return l.Last()
}

// Last returns the ID of the newest event.
func (l *Log) Last() ID { return l.base + ID(len(l.events)) }

// Len returns the number of events that the log holds.
func (l *Log) Len() int { return len(l.events) }

// At returns an event that the log still holds.
func (l *Log) At(id ID) *Event { return &l.events[id&^Flags-l.base-1] }

// TruncateBefore drops the events before id.
func (l *Log) TruncateBefore(id ID) {
	id &^= Flags
	if id > l.base+1 {
		l.events = l.events[:copy(l.events, l.events[id-l.base-1:])]
		l.base = id - 1
	}
}
