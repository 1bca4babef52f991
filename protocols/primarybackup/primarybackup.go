// Package primarybackup implements primary-backup replication as a log: the
// baselines of the CURP paper, and the log beneath that paper's own protocol.
//
// A primary commits an entry once every in-sync replica has it, so any of them can take over
// without an election. The in-sync replicas are chosen by a configuration manager
// (manager.go), which is itself a service on a consensus log.
package primarybackup

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// Log describes synchronous primary-backup, whose manager runs on the given log.
func Log(manager protocols.LogType) protocols.LogType {
	return newLogType("primarybackup", "a primary that answers once every backup has the write", manager, config{})
}

// Async describes a primary that answers first, and replicates afterwards.
func Async(manager protocols.LogType) protocols.LogType {
	return newLogType("async", "a primary that answers before its backups have the write, and can lose it",
		manager, config{async: true})
}

// Witnessed is Log with a manager that also chooses witnesses, for CURP.
func Witnessed(manager protocols.LogType) protocols.LogType {
	return newLogType("primarybackup", "", manager, config{witnessed: true})
}

// config is what the nodes of one deployment share.
type config struct {
	protocols.Settings
	async, witnessed bool

	minInSync, managerCount      int
	lease                        time.Duration
	overlapSyncs, witnessesApart bool

	group, managers protocols.Group
	// witnessHosts are the hosts that hold only a witness.
	witnessHosts []protocols.Host
}

func newLogType(name, summary string, manager protocols.LogType, base config) protocols.LogType {
	return protocols.LogType{
		Name: name, Summary: summary, Messages: slices.Concat(kinds(), manager.Messages),
		Metrics: []protocols.Metric{viewChanges, protocols.Backlog},
		Configure: func(o *protocols.Options) func(protocols.Config) (protocols.LogPlan, error) {
			c := base
			c.declare(o)
			return func(cfg protocols.Config) (protocols.LogPlan, error) { return c.plan(cfg, manager) }
		},
	}
}

func (c *config) declare(o *protocols.Options) {
	o.Int(&c.managerCount, "managers", 3, 1, "replicas of the configuration manager, on hosts of their own").Fuzz("1")
	o.Duration(&c.lease, "manager_lease", 0,
		"time without a heartbeat after which the manager replaces a host; 0s: election_min").Fuzz("110ms")
	o.Bool(&c.overlapSyncs, "overlap_syncs", false,
		"pipeline the syncs to a backup, where the CURP paper keeps one outstanding")
	c.minInSync = 1
	if !c.async {
		o.Int(&c.minInSync, "min_copies", 1, 1,
			"fewest in-sync replicas, the primary included, with which it commits").Fuzz("2", "2", "3")
	}
	if c.witnessed {
		o.Bool(&c.witnessesApart, "witnesses_apart", false,
			"put the witnesses on hosts of their own, at the backups' sites")
	}
}

func (c *config) plan(cfg protocols.Config, manager protocols.LogType) (protocols.LogPlan, error) {
	c.Settings, c.group = cfg.Settings, cfg.Group
	c.Pipelining = c.Pipelining && c.overlapSyncs
	if c.lease == 0 {
		c.lease = c.ElectionMin
	}
	switch members := len(c.group.Members); {
	case c.minInSync > members:
		return protocols.LogPlan{}, protocols.Refuse("min_copies",
			"%d is more than the %d replicas", c.minInSync, members)
	case c.lease <= c.Heartbeat:
		return protocols.LogPlan{}, protocols.Refuse("manager_lease",
			"%v must be above heartbeat (%v), or healthy hosts are replaced", c.lease, c.Heartbeat)
	case c.managerCount > 9:
		return protocols.LogPlan{}, protocols.Refuse("managers", "%d is over the limit of 9", c.managerCount)
	}
	p := protocols.LogPlan{
		Promise: leader.ReadPromise(c.Settings),
		Open: func(env protocols.Env, _ protocols.Group, app protocols.App, boot protocols.Boot) protocols.Log {
			return open(env, app, boot, c)
		},
	}
	// False alarms may have left only min_copies, and one of those must survive.
	p.Promise.Needs, p.Promise.SupportsDiskLoss = func(n int) int { return max(n-c.minInSync+1, c.minInSync) }, true
	if c.async {
		p.Promise.NonLinearizableReason = "an asynchronous primary answers writes that its backups may never get"
		p.Promise.MayLoseCommits = true
	}
	return p, c.addAuxiliaryServers(&p, cfg, manager)
}

// addAuxiliaryServers lays out the witnesses' own hosts, if any, and then the manager's.
func (c *config) addAuxiliaryServers(p *protocols.LogPlan, cfg protocols.Config, manager protocols.LogType) error {
	add := func(role protocols.Role, replicaHost protocols.Host, node protocols.NodeSpec) protocols.Host {
		p.AuxiliaryServers = append(p.AuxiliaryServers, protocols.Server{
			Roles: []protocols.Role{role}, ColocatedWith: replicaHost, Nodes: []protocols.NodeSpec{node},
		})
		return protocols.Host(len(c.group.Hosts()) + len(p.AuxiliaryServers) - 1)
	}
	for _, h := range c.group.Members {
		if c.witnessesApart && h != c.group.Leader {
			c.witnessHosts = append(c.witnessHosts, add(protocols.Witness, h, protocols.NodeSpec{
				New: func(env protocols.Env, boot protocols.Boot) protocols.Node {
					return newHeartbeater(env, boot, c)
				},
			}))
		}
	}
	var log protocols.LogPlan
	for i := range c.managerCount {
		replicaHost := c.group.Members[i%len(c.group.Members)]
		c.managers.Members = append(c.managers.Members, add(protocols.Manager, replicaHost, protocols.NodeSpec{
			Group: 1,
			New: func(env protocols.Env, boot protocols.Boot) protocols.Node {
				return newManager(env, boot, c, cfg.Audited(log.Open))
			},
		}))
	}
	c.managers.ID, c.managers.Leader = 1, c.managers.Members[0]
	own := cfg
	own.Group, own.ReadMode = c.managers, protocols.ReadIndex
	log, err := manager.Configure(&protocols.Options{})(own)
	return err
}

// initialView returns the view that every node knows when the cluster is created.
func (c *config) initialView() *View {
	v := &View{
		Number: 1, Epoch: 1, Primary: parts.Member{Host: c.group.Leader},
		InSyncReplicas: parts.InitialVoters(c.group.Members),
	}
	v.Witnesses = c.chooseWitnesses(v.Primary.Host, func(h protocols.Host) (parts.Member, bool) {
		return parts.Member{Host: h}, true
	})
	return v
}

// chooseWitnesses takes one usable host for each backup: the witnesses' own hosts
// first, and the primary's last. With fewer than min_copies it takes none, which
// turns the fast path off.
func (c *config) chooseWitnesses(
	primary protocols.Host, usable func(protocols.Host) (parts.Member, bool),
) (chosen parts.Voters) {
	others := slices.DeleteFunc(slices.Clone(c.group.Hosts()), func(h protocols.Host) bool { return h == primary })
	for _, h := range slices.Concat(c.witnessHosts, others, []protocols.Host{primary}) {
		if m, ok := usable(h); ok && len(chosen) < max(len(c.group.Members)-1, c.minInSync) {
			chosen = append(chosen, m)
		}
	}
	if !c.witnessed || len(chosen) < c.minInSync {
		return nil
	}
	return chosen
}
