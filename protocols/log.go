package protocols

import (
	"fmt"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Epoch numbers a leadership: a Raft term or a Paxos ballot. An epoch has at
// most one leader, and the first is above 0.
type Epoch uint64

// Index is a position in a log, from 1.
type Index uint64

// Entry is what a log replicates. The log never looks inside it.
type Entry = wire.Message

// Log is one replica of a replicated log. Its contract is:
//
//   - All replicas commit the same entries at the same, increasing, indexes.
//   - The entries committed from one epoch are a prefix of what its leader
//     proposed.
//   - After Lead(e), no entry proposed in an earlier epoch is committed.
//
// The App that owns a Log passes it every message and timer that is not the
// App's own, and calls its Flush.
type Log interface {
	Node
	// Propose adds an entry. It returns false, and does nothing, unless this
	// replica is between Lead and StepDown. It never calls the App.
	Propose(e Entry) bool
}

// App is the state machine above a Log. It may call Propose from Lead and
// Commit. The Log may call Restore and Commit while it is being opened.
type App interface {
	// Lead says that this replica leads. Every entry inherited from earlier
	// epochs has been committed and applied.
	Lead(e Epoch)
	// StepDown says that it no longer does. Its outstanding proposals may or may
	// not commit, and its pending reads are cancelled.
	StepDown()
	// Commit applies an entry. Indexes that the log used itself are skipped.
	Commit(i Index, e Entry)
	// ReadsReady says that reads with this or a lower sequence number may now be
	// answered from the applied state. Only a Reader calls it.
	ReadsReady(t ReadSequence)
	// Snapshot returns the applied state.
	Snapshot() Blob
	// Restore replaces the applied state.
	Restore(b Blob)
}

// ReadSequence orders the read requests at one replica. It never decreases.
type ReadSequence uint64

// Reader is a Log that serves reads without logging them, by the ReadMode of
// its Settings.
type Reader interface {
	// Read starts a read, or returns false if this replica cannot serve one.
	// The log calls App.ReadsReady later, never from within Read.
	Read() (ReadSequence, bool)
}

// Transferrer is a Log whose leader can transfer leadership to a chosen replica.
type Transferrer interface {
	// Transfer starts a leadership transfer. It does nothing except at the leader.
	Transfer(to Host)
}

// Reconfigurer is a Log whose members can change.
type Reconfigurer interface {
	// Reconfigure sets the target members. Every replica receives the call, and the
	// leader moves towards the latest set that it received.
	Reconfigure(members []Host)
	MembershipProvider
}

// MembershipProvider is a Log that may be replicated on only some hosts of its group.
type MembershipProvider interface {
	// Members returns the voting members as of the last applied index. The
	// caller must not change them.
	Members() []Member
}

// Member is a replica's identity. A host that lost its disk has forgotten its
// promises, so it is a different member, and must be admitted like any other.
type Member struct {
	Host Host
	// Incarnation is the Boot.Incarnation of the replica.
	Incarnation uint32
}

// Fields describes the member to the codec.
func (m *Member) Fields(c *wire.Codec) {
	c.Uint(&m.Host)
	c.Uint(&m.Incarnation)
}

// String gives the host's name, and its incarnation unless that is 0.
func (m Member) String() string {
	if m.Incarnation == 0 {
		return m.Host.String()
	}
	return fmt.Sprintf("%v/%d", m.Host, m.Incarnation)
}

// As finds an optional interface, such as Reader, on a log or on the log that
// it wraps. A wrapper has the method Unwrap() Log.
func As[T any](log Log) (T, bool) {
	for {
		found, ok := log.(T)
		wrapper, wraps := log.(interface{ Unwrap() Log })
		if ok || !wraps {
			return found, ok
		}
		log = wrapper.Unwrap()
	}
}

// GroupID numbers the replica groups of a deployment. Group 0 is the one whose
// leader a fault's `leader` target means.
type GroupID uint16

// Group is the set of replicas of one log. They all listen on one port.
type Group struct {
	ID   GroupID
	Port Port
	// Members are the voting members at bootstrap.
	Members []Host
	// Spares run a replica too, and wait to be made members.
	Spares []Host
	// Leader is the member that campaigns first.
	Leader Host
}

// AddrOf returns the address of the group's replica on a host.
func (g Group) AddrOf(h Host) Addr { return Addr{Host: h, Port: g.Port} }

// Hosts returns the members followed by the spares.
func (g Group) Hosts() []Host {
	return append(g.Members[:len(g.Members):len(g.Members)], g.Spares...)
}

// OpenLog starts a replica from what its disk holds.
type OpenLog func(env Env, g Group, app App, boot Boot) Log

// LogType describes an implementation of Log, for services to build on.
type LogType struct {
	// Name is the name in experiment files.
	Name string
	// Summary says in one line what it is.
	Summary string
	// Messages lists every message and record type.
	Messages []wire.Kind
	// Metrics lists the log's own counters and gauges.
	Metrics []Metric
	// Configure declares the log's options, and returns the function that
	// reads them once they are set. That function refuses, with the reason, a
	// setting that the log cannot honour.
	Configure func(o *Options) func(Config) (LogPlan, error)
}

// LogPlan is a configured log.
type LogPlan struct {
	Open    OpenLog
	Promise Promise
	// SingleNode says that the log runs on the first leader's host only.
	SingleNode bool
	// AuxiliaryServers are servers that the log needs besides its replicas, such as a
	// configuration manager. They follow the group's hosts and report as group 1.
	AuxiliaryServers []Server
	// EstimateLatency is that of the Deployment.
	EstimateLatency func(Topology) time.Duration
}

// Group returns the replicas that the log runs, of those requested. Spares
// stay idle under a log that could never admit them.
func (p LogPlan) Group(requested Group) Group {
	if p.SingleNode {
		requested.Members = []Host{requested.Leader}
	}
	if !p.Promise.SupportsReconfiguration && !p.Promise.SupportsDiskLoss {
		requested.Spares = nil
	}
	return requested
}

// Deploy lays out a service that runs the given nodes on each host of the log's
// group. The caller adds the client.
func (p LogPlan) Deploy(requested Group, nodes ...NodeSpec) Deployment {
	d := Deployment{
		Promise: p.Promise, Groups: 1 + min(len(p.AuxiliaryServers), 1), EstimateLatency: p.EstimateLatency,
	}
	group := p.Group(requested)
	for _, h := range requested.Hosts() {
		server := Server{Roles: []Role{Spare}, ColocatedWith: h}
		if slices.Contains(group.Members, h) {
			server.Roles = []Role{Replica}
		}
		if slices.Contains(group.Hosts(), h) {
			server.Nodes = nodes
		}
		d.Servers = append(d.Servers, server)
	}
	d.Servers = append(d.Servers, p.AuxiliaryServers...)
	return d
}
