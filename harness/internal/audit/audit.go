// Package audit simulates a trial under every check: the Log contract, equal states at equal
// indexes, exactly-once execution and the order of writes at each store, and then progress and
// convergence. The checks only observe, so the run is the same without them.
package audit

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// auditor observes the logs and stores of one run. It panics at a violation, which ends the run.
type auditor struct {
	// disabled turns the checks off, for a protocol that may lose commits.
	disabled bool
	codec    *wire.Codec
	buffer   []byte
	seed     maphash.Seed
	logs     map[protocols.GroupID]*logGroup

	// replicaStores holds the store of each node's latest start.
	replicaStores map[replicaID]*store
	// starting is the node whose NodeSpec.New is running, until it has created a store.
	starting *replicaID
	writes   map[writeID]*write
}

type replicaID struct {
	group protocols.GroupID
	host  protocols.Host
}

// NewCluster returns the cluster for spec with the safety checks installed, for a driver other
// than Run. They panic at a violation.
func NewCluster(spec trial.Spec, p protocols.Protocol) (*cluster.Cluster, error) {
	_, c, err := newAuditor(spec, p)
	return c, err
}

func newAuditor(spec trial.Spec, p protocols.Protocol) (*auditor, *cluster.Cluster, error) {
	a := &auditor{
		codec:         wire.NewCodec(p.Kinds()),
		seed:          maphash.MakeSeed(),
		logs:          map[protocols.GroupID]*logGroup{},
		replicaStores: map[replicaID]*store{},
		writes:        map[writeID]*write{},
	}
	c, err := cluster.New(spec, p, a)
	if err != nil {
		return nil, nil, err
	}
	a.disabled = c.Promise.MayLoseCommits
	for host := range c.Servers {
		nodes := slices.Clone(c.Servers[host].Nodes)
		for port, node := range nodes {
			nodes[port].New = func(env protocols.Env, boot protocols.Boot) protocols.Node {
				a.starting = &replicaID{node.Group, env.Self().Host}
				defer func() { a.starting = nil }()
				return node.New(env, boot)
			}
		}
		c.Servers[host].Nodes = nodes
	}
	return a, c, nil
}

// failf reports a violated invariant.
func (a *auditor) failf(format string, args ...any) {
	if !a.disabled {
		panic(fmt.Sprintf(format, args...))
	}
}

// Run simulates a spec whose permanent faults leave the protocol the quorum that it needs.
// Violations are returned in the outcome, not as an error.
func Run(
	ctx context.Context, spec trial.Spec, p protocols.Protocol, o sim.Options,
) (*cluster.Cluster, *trial.Outcome, error) {
	a, c, err := newAuditor(spec, p)
	if err != nil {
		return nil, nil, err
	}
	o.CheckEveryIndex = true
	s, err := sim.Start(ctx, c, o)
	if err != nil {
		return nil, nil, err
	}
	if err := s.RunUntil(ctx, c.Warmup+c.Duration, nil); err != nil {
		return nil, nil, err
	}
	if err := drainClients(ctx, s, c); err != nil {
		return nil, nil, err
	}
	switch {
	case s.HasPanicked():
	case !s.Load.Idle():
		s.Monitor.RecordLivenessViolation(fmt.Sprintf(
			"no progress: %d operations are outstanding, and none completed in %v", s.Load.Outstanding, c.Drain))
	default:
		err = a.waitForConvergence(ctx, s, c)
	}
	return c, s.Finish(), err
}

// drainClients runs until the clients are idle, or until a period of c.Drain completes no operation.
func drainClients(ctx context.Context, s *sim.Simulator, c *cluster.Cluster) error {
	for completed := -1; completed < s.Load.Issued-s.Load.Outstanding; {
		completed = s.Load.Issued - s.Load.Outstanding
		if err := s.RunUntil(ctx, s.Elapsed()+c.Drain, s.Load.Idle); err != nil {
			return err
		}
	}
	return nil
}
