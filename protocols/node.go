// Package protocols defines what a replication protocol is to quorumlab.
//
// A protocol is a set of pure state machines, each a [Node], that act only
// through an [Env]. The same code therefore runs in the simulator and in real
// processes. Most protocols implement the replicated [Log] and take their
// server and client from package service. A [Protocol] value describes the
// result to the harness.
package protocols

import (
	"fmt"
	"time"

	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Time is a reading of a host's clock, counted from an arbitrary origin.
// Readings from different hosts cannot be compared.
type Time = time.Duration

// Host numbers a machine from 0. Replicas come first, then a protocol's other
// servers, then the clients' hosts.
type Host uint32

// MaxServers is the most server hosts that a deployment may have.
const MaxServers = 64

// String names a host as experiment files do: host 0 is n1.
func (h Host) String() string { return fmt.Sprintf("n%d", uint64(h)+1) }

// Port distinguishes the nodes on one host. Ports are small and dense.
type Port uint32

// Addr is the address of a node. Nodes on one host share its CPU, its disk and
// its crashes, but no memory.
type Addr struct {
	Host Host
	Port Port
}

// Fields describes the address to the codec.
func (a *Addr) Fields(c *wire.Codec) {
	c.Uint(&a.Host)
	c.Uint(&a.Port)
}

// String gives the host's name, and the port unless it is 0.
func (a Addr) String() string {
	if a.Port == 0 {
		return a.Host.String()
	}
	return fmt.Sprintf("%v:%d", a.Host, a.Port)
}

// Message is a pointer to a plain struct. It must not change once sent, nor
// may any slice in it: the simulator delivers the pointer.
type Message = wire.Message

// Record is a message that a node writes to its disk.
type Record = wire.Message

// TimerID names one of a node's timers.
type TimerID uint8

// A node's timers are divided among its layers.
const (
	// LogTimers is the first ID that a Log may use.
	LogTimers TimerID = 0
	// ServiceTimers is the first ID for a service or a client.
	ServiceTimers TimerID = 8
	// HarnessTimer is reserved for the load driver. It is the last ID.
	HarnessTimer TimerID = 15
)

// Node is a single-threaded state machine with no I/O, goroutines, wall clock
// or global randomness. No map's iteration order may decide what it does.
type Node interface {
	// Receive handles a message, which may be late, duplicated or out of order.
	Receive(from Addr, m Message)
	// Timeout handles the expiry of a timer.
	Timeout(id TimerID)
	// Flush ends a batch of inputs. It is the one place where batching happens.
	Flush()
}

// Trigger identifies an input of a node. An operation that blocks on a lock or on another
// operation saves its trigger and resumes it, so that its round trips exclude the other's.
type Trigger uint64

// Unrelated is combined with a Trigger by |. It says that the input only unblocked the following
// sends. The operations in them then resume from their arrival at this host.
const Unrelated Trigger = 1 << 62

// Env is everything that a node can do to the world.
type Env interface {
	// Self returns the node's address.
	Self() Addr
	// Now reads the host's clock, whose rate a fault may change.
	Now() Time
	// Rand returns the node's own random stream.
	Rand() *Rand
	// Send sends m when the current batch ends. It may be lost.
	Send(to Addr, m Message)
	// Persist appends r to the node's records. A crash keeps some prefix of
	// the records that no SendDurable has waited for.
	Persist(r Record)
	// SendDurable sends m once everything that this node persisted earlier is
	// on disk. A node sends to itself to learn that its writes are durable.
	SendDurable(to Addr, m Message)
	// Checkpoint atomically replaces all of the node's earlier records. It
	// reaches the disk in order with Persist.
	Checkpoint(records []Record)
	// StartCheckpoint is Checkpoint in the background: the records are encoded and
	// written beside the log, and no SendDurable waits for them. Until they are
	// durable, a crash recovers the earlier records. Records persisted after the call
	// are kept either way. A later Checkpoint supersedes it.
	StartCheckpoint(records []Record)
	// CheckpointPending reports whether a background checkpoint is being written.
	// StartCheckpoint must not be called until it is false.
	CheckpointPending() bool
	// StorageSize returns the size in bytes of the last checkpoint and of the
	// records after it, for deciding when to compact.
	StorageSize() (checkpoint, since int)
	// SetTimer makes the timer expire after d, replacing its earlier setting.
	SetTimer(id TimerID, d time.Duration)
	// StopTimer cancels the timer.
	StopTimer(id TimerID)
	// Trigger identifies the input that is being handled.
	Trigger() Trigger
	// Resume attributes the following sends to t, and returns the trigger to restore
	// afterwards: defer env.Resume(env.Resume(t)). It affects measurement only.
	Resume(t Trigger) (previous Trigger)

	Observer
}

// Observer receives the events that a service reports to the harness.
// Nothing reported here reaches another node.
type Observer interface {
	// Elected reports that this node has won its epoch, before it can serve.
	Elected()
	// Leading reports that this node serves its group's clients in an epoch.
	Leading(e Epoch)
	// Following reports that this node no longer does.
	Following()
	// Applied reports an index. At some, the harness calls digest, and compares the
	// replicated state across the group.
	Applied(i Index, digest func() uint64)
	// Executed charges the CPU for running commands on n keys.
	Executed(n int)

	Metrics
}

// Metrics records a node's counters and gauges.
type Metrics interface {
	// Count adds to a counter, which becomes a column of the results.
	Count(m Metric, n int64)
	// Gauge sets this node's level of a quantity that is charted over time.
	Gauge(m Metric, level int64)
}

// Metric names a counter or a gauge, in snake_case.
type Metric string

// The counters from which the transaction metrics are computed.
const (
	// Aborts counts the attempts that were aborted and tried again.
	Aborts Metric = "aborts"
	// LockHolds counts the times that a transaction held locks on a shard, and
	// LockTime sums the nanoseconds.
	LockHolds Metric = "lock_holds"
	LockTime  Metric = "lock_time_ns"
)

// Boot is what a node finds when its host starts.
type Boot struct {
	// Records are those that reached the disk, oldest first.
	Records []Record
	// Bootstrap is set on the host's first start, when the cluster is created.
	Bootstrap bool
	// Incarnation counts the times that the host's disk has been wiped. A node in a
	// later incarnation may have lost promises that others rely on.
	Incarnation uint32
}

// Assert panics unless an invariant holds. Assertions stay on in every run,
// and the harness reports a failed one as a violation.
func Assert(holds bool, invariant string) {
	if !holds {
		panic("assertion failed: " + invariant)
	}
}

// Failf is a failed Assert whose message includes values. Calling it inside an if
// statement keeps the formatting off the hot path.
func Failf(format string, args ...any) { Assert(false, fmt.Sprintf(format, args...)) }
