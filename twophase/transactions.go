package twophase

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
)

// The metrics of transactions.
const (
	// subAborts counts the sub-transactions that were aborted and retried without their parent.
	subAborts protocols.Metric = "sub_aborts"
	// inDoubtGauge is the number of prepared sub-transactions that await a decision.
	inDoubtGauge protocols.Metric = "in_doubt"
)

// Transactions describes two-phase commit across shards. The coordinator and each
// participant is a state machine over one of the given logs, by default the first.
//
// Read client.go, participant.go with locks.go, and coordinator.go, in that order.
func Transactions(logs ...protocols.LogType) protocols.Protocol {
	messages := slices.Concat(service.Kinds(), transactionKinds())
	metrics := []protocols.Metric{protocols.Aborts, protocols.LockHolds, protocols.LockTime, subAborts, inDoubtGauge}
	var names []string
	for _, log := range logs {
		names, messages = append(names, log.Name), append(messages, log.Messages...)
		metrics = append(metrics, service.LogMetrics(log)...)
	}
	return protocols.Protocol{
		Name: "transactions", Summary: "two-phase commit and two-phase locking across shards, each on a log",
		Messages: messages, Metrics: metrics,
		Configure: func(o *protocols.Options) func(protocols.Config) (protocols.Deployment, error) {
			c, over := &config{}, ""
			o.Enum(&over, "over", names[0], names, "the log beneath the coordinator and each shard").Fuzz(names[1:]...)
			o.Int(&c.shards, "shards", 2, 1, "shards, each with hosts of its own").Fuzz("1", "3")
			o.Bool(&c.parallel, "parallel", true,
				"run a transaction's sub-transactions, one for each shard, at the same time")
			o.Bool(&c.nested, "nested", false, "run an aborted sub-transaction again without aborting its parent")
			o.Duration(&c.idleTimeout, "idle_timeout", 0,
				"when a transaction that is not prepared expires; 0s: twice election_max").Fuzz("400ms")
			own := len(o.All())
			var plans []func(protocols.Config) (protocols.LogPlan, error)
			for _, log := range logs {
				plans = append(plans, log.Configure(o))
			}
			return func(cfg protocols.Config) (protocols.Deployment, error) {
				chosen, supported := slices.Index(names, over), &protocols.Options{}
				logs[chosen].Configure(supported)
				for _, opt := range o.All()[own:] {
					sameName := func(other *protocols.Option) bool { return other.Name == opt.Name }
					if opt.Value != opt.Default && !slices.ContainsFunc(supported.All(), sameName) {
						return protocols.Deployment{}, protocols.Refuse(opt.Name,
							"%s has no such option; remove it, or change `over`", over)
					}
				}
				plan, err := plans[chosen](cfg)
				if err != nil {
					return protocols.Deployment{}, err
				}
				return c.deploy(cfg, plan)
			}
		},
	}
}

// config is what the nodes of one deployment share.
type config struct {
	protocols.Config
	shards           int
	parallel, nested bool
	idleTimeout      time.Duration
	// groups holds the coordinator's replicas, and then each shard's.
	groups []protocols.Group
}

// coordinatorGroup is the group of the coordinator.
const coordinatorGroup protocols.GroupID = 0

func (c *config) deploy(cfg protocols.Config, plan protocols.LogPlan) (protocols.Deployment, error) {
	c.Config = cfg
	if c.idleTimeout == 0 {
		c.idleTimeout = 2 * max(cfg.ElectionMax, cfg.ClientTimeout)
	}
	first := plan.Group(cfg.Group)
	if hosts := len(cfg.Group.Hosts()) + c.shards*len(first.Members); hosts > protocols.MaxServers {
		return protocols.Deployment{}, protocols.Refuse("shards",
			"%d would take %d servers, over the limit of %d; use fewer shards or replicas",
			c.shards, hosts, protocols.MaxServers)
	}
	open := cfg.Audited(plan.Open)
	d := plan.Deploy(cfg.Group, protocols.NodeSpec{New: func(env protocols.Env, boot protocols.Boot) protocols.Node {
		return newCoordinator(env, boot, c, open)
	}})
	c.groups = []protocols.Group{first}
	// Each shard has a replica at the site of each of the coordinator's.
	for range c.shards {
		g := protocols.Group{ID: protocols.GroupID(len(c.groups))}
		node := protocols.NodeSpec{Group: g.ID, New: func(env protocols.Env, boot protocols.Boot) protocols.Node {
			return newParticipant(env, boot, c, g.ID, open)
		}}
		for _, replicaHost := range first.Members {
			h := protocols.Host(len(d.Servers))
			g.Members = append(g.Members, h)
			if replicaHost == first.Leader {
				g.Leader = h
			}
			d.Servers = append(d.Servers, protocols.Server{
				Roles: []protocols.Role{protocols.Participant}, ColocatedWith: replicaHost,
				Nodes: []protocols.NodeSpec{node},
			})
		}
		c.groups = append(c.groups, g)
	}
	d.Groups, d.Shards, d.Promise.Transactions = len(c.groups), c.shards, true
	d.NewClient = func(env protocols.Env, _ protocols.ClientID, done protocols.CompletionFunc) protocols.Client {
		return newClient(env, c, done)
	}
	return d, nil
}
