package protocols

import (
	"fmt"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Protocol describes a protocol to the harness. A program lists the ones that
// it offers; there is no registry.
type Protocol struct {
	// Name is the name in experiment files.
	Name string
	// Summary says in one line what it is.
	Summary string
	// Messages lists every message, record and entry type.
	Messages []wire.Kind
	// Metrics lists the counters and gauges that the protocol reports, which a chart
	// may then name.
	Metrics []Metric
	// MeanDurations lists the columns that the harness derives from pairs of those counters.
	MeanDurations []MeanDuration
	// SlowPaths lists the reasons for leaving the fast path, if there is one.
	SlowPaths SlowPaths
	// IsExternal marks a separate program that only the live runtime can drive. See
	// package harness/external.
	IsExternal bool
	// Configure declares the protocol's options, and returns the function that
	// reads them once they are set. That function refuses, with the reason, a
	// setting that the protocol cannot honour.
	Configure func(o *Options) func(Config) (Deployment, error)
}

// MeanDuration declares the column Name, whose value is Nanoseconds / Count in milliseconds.
type MeanDuration struct{ Name, Nanoseconds, Count Metric }

// Config is what the harness gives every protocol alike.
type Config struct {
	Settings
	// Group holds the replicas that the experiment asks for.
	Group Group
	// ReplicasNearClient returns the members in order of RTT from a client, and PeersNearReplica
	// the other members in order of RTT from a member. Ties are ordered so as to spread the load.
	ReplicasNearClient func(ClientID) []Host
	PeersNearReplica   func(Host) []Host
	// NewState returns the store in its initial state. The audit checks the first store that
	// each node creates while it starts.
	NewState func() StateMachine
	// Audit, if set, wraps every log to check its contract.
	Audit func(OpenLog) OpenLog
}

// Audited returns open with the harness's checks, if any, around it. Services
// open their logs through it.
func (c Config) Audited(open OpenLog) OpenLog {
	if c.Audit == nil {
		return open
	}
	return c.Audit(open)
}

// Deployment is a configured protocol, ready to run.
type Deployment struct {
	// Servers holds the server hosts in Host order. If it ends before the group's spares, the
	// harness leaves those idle.
	Servers []Server
	// Groups is how many groups, numbered from 0, must be Leading before the
	// clients start. Zero means that the deployment is leaderless: its nodes are in group 0, and
	// the fault target `leader` is Group.Leader.
	Groups int
	// Shards, unless zero, is how many shards the keys are spread over.
	Shards int
	// NewClient builds a client.
	NewClient func(env Env, id ClientID, done CompletionFunc) Client
	Promise   Promise
	// External is set if the protocol IsExternal. Its servers then have no Node.
	External ExternalSystem
	// EstimateLatency, if set, returns the network delay of a write. It only selects the
	// placements to simulate, and never reaches a result. Without it, short simulations do.
	EstimateLatency func(Topology) time.Duration
}

// ExternalSystem is implemented by package harness/external.
type ExternalSystem interface{ IsExternal() }

// Topology holds the round-trip times of one placement, as one client sees it.
type Topology struct {
	// ClientRTT[i] is between the client and replica i, and ReplicaRTT[i][j] between
	// replicas i and j. The RTT to a crashed replica is longer than any other.
	ClientRTT  []time.Duration
	ReplicaRTT [][]time.Duration
	// Leader is the index of the replica that leads.
	Leader int
	// Conflicting says that the write meets a conflicting one.
	Conflicting bool
}

// LeaderLatency returns the delay of a request to a leader that waits for quorum
// replicas, itself included.
func (t Topology) LeaderLatency(quorum int) time.Duration {
	return t.ClientRTT[t.Leader] + QuorumRTT(t.ReplicaRTT[t.Leader], quorum)
}

// EstimateQuorumLatency is the latency estimate of a log whose leader waits for p.Quorum replicas.
func (p Promise) EstimateQuorumLatency(t Topology) time.Duration {
	return t.LeaderLatency(p.Quorum(len(t.ClientRTT)))
}

// QuorumRTT returns the time until quorum replicas, at the given RTTs, have replied.
func QuorumRTT(rtts []time.Duration, quorum int) time.Duration {
	sorted := append(make([]time.Duration, 0, 16), rtts...)
	slices.Sort(sorted)
	return sorted[quorum-1]
}

// Role is a part that a host plays, which faults can target.
type Role string

// The roles.
const (
	Replica Role = "replica"
	Spare   Role = "spare"
	Witness Role = "witness"
	Manager Role = "manager"
	// Participant is a replica of a shard.
	Participant Role = "participant"
)

// Server is one server host.
type Server struct {
	Roles []Role
	// ColocatedWith is the replica whose site the host shares; for a replica, itself.
	ColocatedWith Host
	// Nodes holds the host's nodes in Port order.
	Nodes []NodeSpec
}

// NodeSpec builds a node each time its host starts.
type NodeSpec struct {
	// Group is the group that the node's Meter reports about.
	Group GroupID
	New   func(env Env, boot Boot) Node
}

// Promise is what a protocol guarantees and what it needs in return. The zero
// Promise is linearizability under every fault, and progress with a majority.
type Promise struct {
	// NonLinearizableReason, if not empty, says why histories may not be linearizable.
	NonLinearizableReason string
	// MayLoseCommits says that the log may lose committed entries, against its contract.
	MayLoseCommits bool
	// PartialReplicas says that a write need only ever reach a quorum, as in ABD, so that the
	// replicas' stores do not converge.
	PartialReplicas bool
	// Transactions says that the protocol runs transactions, and no other commands.
	Transactions bool
	// Operations lists the single commands that the protocol runs. Nil means all.
	Operations []Op
	// MaxDrift, if not zero, is the error in clock rates that safety depends
	// on: 0.1 allows rates from 0.9 to 1.1.
	MaxDrift float64
	// Needs returns how many of a group's n members must be up and connected for
	// progress. Nil means a majority.
	Needs func(n int) int
	// FixedLeader says that the first leader must be among them.
	FixedLeader bool
	// ToleratesPartialPartitions says that the other members cannot disrupt those, however they are linked.
	ToleratesPartialPartitions bool
	// SupportsLeaderTransfer, SupportsReconfiguration and SupportsDiskLoss say whether the protocol supports
	// leader transfer, membership change and the wiping of a disk.
	SupportsLeaderTransfer, SupportsReconfiguration, SupportsDiskLoss bool
	// RefusesMembership, if set, returns the reason why the protocol does not change from the
	// current members to the target ones, or nil if it does.
	RefusesMembership func(current, target []Host) error
}

// Quorum returns how many of n members the protocol needs.
func (p Promise) Quorum(n int) int {
	if p.Needs == nil {
		return n/2 + 1
	}
	return p.Needs(n)
}

// Supports reports whether the protocol runs commands of kind op.
func (p Promise) Supports(op Op) bool {
	return p.Operations == nil || slices.Contains(p.Operations, op)
}

// Transfer is the operator's request for a new leader. The harness delivers it
// to every server node of group 0, from that node's own address.
type Transfer struct{ To Host }

// Fields describes the request to the codec.
func (m *Transfer) Fields(c *wire.Codec) { c.Uint(&m.To) }

// Reconfigure is the operator's request for new members. It is delivered like
// Transfer, and again to a host that restarts.
type Reconfigure struct{ Members []Host }

// Fields describes the request to the codec.
func (m *Reconfigure) Fields(c *wire.Codec) { c.Slice(&m.Members, (*wire.Codec).Uint) }

// Kinds returns the protocol's message types with the operator's.
func (p Protocol) Kinds() []wire.Kind {
	return slices.Concat(p.Messages, []wire.Kind{wire.KindOf[Transfer](), wire.KindOf[Reconfigure]()})
}

// Options lists the shared settings and then the protocol's own options.
func (p Protocol) Options() []*Option {
	o := newOptions()
	p.Configure(o)
	return o.list
}

// Deploy applies the choices in order, over the defaults, and configures the
// protocol. It fills in cfg.Settings itself. The Options hold the final values.
func (p Protocol) Deploy(cfg Config, values []OptionValue) (Deployment, *Options, error) {
	o := newOptions()
	deploy := p.Configure(o)
	for _, c := range values {
		if err := o.Set(c.Name, c.Value); err != nil {
			return Deployment{}, nil, fmt.Errorf("%s: %w", p.Name, err)
		}
	}
	cfg.Settings = o.settings
	if err := cfg.validate(); err != nil {
		return Deployment{}, nil, fmt.Errorf("%s: %w", p.Name, err)
	}
	d, err := deploy(cfg)
	if err != nil {
		return Deployment{}, nil, fmt.Errorf("%s: %w", p.Name, err)
	}
	return d, o, nil
}
