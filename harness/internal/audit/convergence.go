package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/protocols"
)

// waitForConvergence runs until every group has converged, and records a violation if that takes
// longer than c.Drain.
func (a *auditor) waitForConvergence(ctx context.Context, s *sim.Simulator, c *cluster.Cluster) error {
	deadline := s.Elapsed() + c.Drain
	for !s.HasPanicked() {
		divergence := a.checkConvergence(s, c)
		if divergence == nil {
			break
		}
		if s.Elapsed() >= deadline {
			if !a.disabled {
				s.Monitor.RecordLivenessViolation(fmt.Sprintf("no convergence in %v: %v", c.Drain, divergence))
			}
			break
		}
		if err := s.RunUntil(ctx, s.Elapsed()+c.Options.Settings().Heartbeat, nil); err != nil {
			return err
		}
	}
	return nil
}

// checkConvergence returns the first reason why some group has not converged, or nil.
func (a *auditor) checkConvergence(s *sim.Simulator, c *cluster.Cluster) error {
	for id, leader := range s.Monitor.Leaders() {
		group := protocols.GroupID(id)
		var members []protocols.Host
		if log := a.logs[group]; log != nil {
			var err error
			if members, err = log.checkConvergence(s.Schedule, c, leader); err != nil {
				return err
			}
		} else {
			// With a leader, only the replicas that it reaches can learn its decisions.
			members = slices.DeleteFunc(listReplicas(c, group), func(h protocols.Host) bool {
				return c.Groups > 0 && !isConnected(s.Schedule, leader, h)
			})
		}
		if c.Promise.PartialReplicas {
			continue
		}
		if err := a.compareStores(group, findLargestComponent(s.Schedule, members)); err != nil {
			return err
		}
	}
	return nil
}

// checkConvergence requires that the membership is the requested one unless the protocol
// refuses that, and that every member connected
// to leader has applied all committed entries. It returns those members.
func (g *logGroup) checkConvergence(
	s *fault.Schedule, c *cluster.Cluster, leader protocols.Host,
) ([]protocols.Host, error) {
	var members []protocols.Host
	if log, ok := protocols.As[protocols.MembershipProvider](g.replicas[leader]); ok {
		for _, m := range log.Members() {
			if m.Incarnation != s.WipeCount(m.Host) {
				return nil, fmt.Errorf("%v has not rejoined after its disk was wiped", m.Host)
			}
			members = append(members, m.Host)
		}
		if target := s.TargetMembership(); g.id == 0 && target != nil {
			expected := slices.Sorted(slices.Values(target.Members))
			refuses := c.Promise.RefusesMembership
			if !slices.Equal(members, expected) && (refuses == nil || refuses(members, expected) == nil) {
				return nil, fmt.Errorf("the members are %v, expected %v", members, expected)
			}
		}
	}
	var connected []protocols.Host
	for host := range protocols.Host(len(c.Servers)) {
		r := g.replicas[host]
		if r == nil || members != nil && !slices.Contains(members, host) || !isConnected(s, leader, host) {
			continue
		}
		if r.maxApplied < g.commitIndex {
			return nil, fmt.Errorf("%v has applied index %d of %d", host, r.minApplied, g.commitIndex)
		}
		connected = append(connected, host)
	}
	return connected, nil
}

// listReplicas returns the replica hosts that run a node of group.
func listReplicas(c *cluster.Cluster, group protocols.GroupID) []protocols.Host {
	var hosts []protocols.Host
	for host, server := range c.Servers {
		inGroup := slices.ContainsFunc(server.Nodes, func(n protocols.NodeSpec) bool { return n.Group == group })
		if inGroup && slices.Contains(server.Roles, protocols.Replica) {
			hosts = append(hosts, protocols.Host(host))
		}
	}
	return hosts
}

// findLargestComponent returns the largest set of hosts that are all connected to one of them.
func findLargestComponent(s *fault.Schedule, hosts []protocols.Host) []protocols.Host {
	var largest []protocols.Host
	for _, center := range hosts {
		component := slices.DeleteFunc(slices.Clone(hosts), func(h protocols.Host) bool {
			return !isConnected(s, center, h)
		})
		if len(component) > len(largest) {
			largest = component
		}
	}
	return largest
}

// compareStores requires equal states on hosts. A host with no store has the digest 0, as an
// empty store does.
func (a *auditor) compareStores(group protocols.GroupID, hosts []protocols.Host) error {
	digests := make([]uint64, len(hosts))
	for i, host := range hosts {
		if s := a.replicaStores[replicaID{group, host}]; s != nil {
			digests[i] = s.Digest()
		}
		if digests[i] != digests[0] {
			return fmt.Errorf("the stores of %v and %v differ (digests %x and %x)",
				hosts[0], host, digests[0], digests[i])
		}
	}
	return nil
}

// isConnected reports whether a and b are running, with no fault on the links between them.
func isConnected(s *fault.Schedule, a, b protocols.Host) bool {
	isRunning := func(h protocols.Host) bool { return !s.Host(h).Down && !s.Host(h).Paused }
	return isRunning(a) && isRunning(b) && s.Link(a, b) == fault.LinkState{} && s.Link(b, a) == fault.LinkState{}
}
