// Package curp implements the Consistent Unordered Replication Protocol of Park
// and Ousterhout (NSDI 2019) as a service over any replicated log.
//
// A client sends each update to the leader and to the witnesses at once. If it
// commutes with everything that is not yet committed, the leader answers before
// the log has it, and the witnesses make it durable without ordering it: one
// round trip. A new leader replays what the witnesses hold.
//
// Read client.go, witness.go, server.go and recovery.go, in that order. The other files add reads,
// garbage collection and optimisations that safety does not depend on.
package curp

import (
	"iter"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
)

// witnessPort is where a host's witness listens, beside its replica of the log.
const witnessPort protocols.Port = 1

func witnessAddr(h protocols.Host) protocols.Addr { return protocols.Addr{Host: h, Port: witnessPort} }

// quorums are the numbers of witnesses that each step needs.
type quorums struct {
	// fast witnesses must accept an update.
	fast int
	// Recovery fences read witnesses, and replays each update that replay of them hold.
	read, replay int
}

// superquorums are for witnesses of which a minority may be down. An update
// that completed is held by most of any majority, and one that conflicts with it
// cannot be. For 2f+1 witnesses, fast is f + ⌈f/2⌉ + 1.
func superquorums(n int) quorums {
	read := n/2 + 1
	replay := read/2 + 1
	return quorums{fast: n - read + replay, read: read, replay: replay}
}

// managedLog is a Log that commits an entry only once all its members have it, and
// whose members a configuration manager chooses.
type managedLog interface {
	// Witnesses returns the hosts that the manager has chosen as witnesses.
	Witnesses() []protocols.Member
	// Unapplied yields the entries that this replica holds and has not applied.
	// With the applied ones they include all that are committed, unless it
	// returns false: the replica's membership lease has expired.
	Unapplied() (iter.Seq[protocols.Entry], bool)
}

// config is what the nodes of one deployment share.
type config struct {
	protocols.Config
	quorums     func(witnesses int) quorums
	commitReply commitReplyMode
	// probeWitnesses says that a read asks the witnesses whether the epoch is open.
	probeWitnesses bool
	// backupReads says that a read tries a nearby witness and backup first.
	backupReads bool

	slots, ways int
	gcDelay     time.Duration
}

func (c *config) declareOptions(o *protocols.Options, slots int, commitReply commitReplyMode) {
	o.Int(&c.slots, "witness_slots", slots, 0, "records that a witness has room for; 0: no limit").Fuzz("4", "16")
	o.Int(&c.ways, "witness_ways", 4, 1, "slots that one key may take; 1 is direct-mapped").Fuzz("1")
	o.Duration(&c.gcDelay, "gc_delay", 0,
		"how long a leader gathers committed updates before it tells the witnesses; 0s: the log's commit index does").
		Fuzz("5ms", "100ms")
	o.Enum(&c.commitReply, "commit_reply", commitReply,
		[]commitReplyMode{commitAdaptive, commitOnRequest, commitAlways},
		"when the leader follows a speculative result with the committed one").Fuzz("adaptive", "on_request", "always")
}

// sweepInterval is how long a record may stay at a witness before it counts as stale.
func (c *config) sweepInterval() time.Duration { return c.ClientTimeout + c.gcDelay }

func (c *config) validate() error {
	if c.slots%c.ways != 0 {
		return protocols.Refuse("witness_slots", "%d must be a multiple of witness_ways (%d)", c.slots, c.ways)
	}
	return nil
}

// Over returns CURP over a consensus log, with a witness beside each replica.
func Over(name string, log protocols.LogType) protocols.Protocol {
	return protocols.Protocol{
		Name: name, Summary: "CURP over " + log.Name + ": one round trip for commands that commute",
		Messages:  slices.Concat(kinds(), log.Messages),
		Metrics:   append(service.LogMetrics(log), protocols.Backlog, witnessRecords, firstCollisionRecords),
		SlowPaths: slowPaths(),
		Configure: func(o *protocols.Options) func(protocols.Config) (protocols.Deployment, error) {
			c := &config{quorums: superquorums}
			c.declareOptions(o, 0, commitAdaptive)
			plan := log.Configure(o)
			return func(cfg protocols.Config) (protocols.Deployment, error) {
				if cfg.ReadMode == protocols.ReadFollower {
					return protocols.Deployment{}, protocols.Refuse("read_mode",
						"a follower does not know of updates that completed on the fast path; use index, lease or log")
				}
				p, err := plan(cfg)
				if err != nil {
					return protocols.Deployment{}, err
				}
				c.Config, c.probeWitnesses = cfg, cfg.ReadMode == protocols.ReadIndex
				// Recovery needs a majority of witnesses, whatever the log needs.
				if needs := p.Promise.Needs; needs != nil {
					p.Promise.Needs = func(n int) int { return max(needs(n), n/2+1) }
				}
				return c.deploy(p), c.validate()
			}
		},
	}
}

// OverPrimaryBackup returns CURP as its paper has it, over a log that
// implements managedLog. The fast path needs every witness, so recovery needs any one.
func OverPrimaryBackup(name string, log protocols.LogType) protocols.Protocol {
	return protocols.Protocol{
		Name: name, Summary: "CURP as published: a master, f backups, f witnesses and a configuration manager",
		Messages:  slices.Concat(kinds(), log.Messages),
		Metrics:   append(service.LogMetrics(log), protocols.Backlog, witnessRecords, firstCollisionRecords),
		SlowPaths: slowPaths(),
		Configure: func(o *protocols.Options) func(protocols.Config) (protocols.Deployment, error) {
			c := &config{quorums: func(n int) quorums { return quorums{fast: n, read: 1, replay: 1} }}
			c.declareOptions(o, 4096, commitOnRequest)
			plan := log.Configure(o)
			return func(cfg protocols.Config) (protocols.Deployment, error) {
				p, err := plan(cfg)
				if err != nil {
					return protocols.Deployment{}, err
				}
				c.Config, c.backupReads = cfg, cfg.ReadMode == protocols.ReadFollower
				c.probeWitnesses = c.backupReads || cfg.ReadMode == protocols.ReadIndex
				if c.backupReads {
					p.Promise.MaxDrift = cfg.MaxDrift
				}
				return c.deploy(p), c.validate()
			}
		},
	}
}

func (c *config) deploy(p protocols.LogPlan) protocols.Deployment {
	requested := c.Group
	c.Group = p.Group(requested)
	witness := protocols.NodeSpec{New: func(env protocols.Env, boot protocols.Boot) protocols.Node {
		return newWitness(env, boot, c)
	}}
	d := p.Deploy(requested,
		protocols.NodeSpec{New: func(env protocols.Env, boot protocols.Boot) protocols.Node {
			return newServer(env, boot, c, c.Audited(p.Open))
		}},
		witness)
	// The witnesses are beside the replicas, unless the log has laid out hosts for them.
	witnessHosts := c.Group.Members
	for h := range d.Servers {
		if server := &d.Servers[h]; slices.Contains(server.Roles, protocols.Witness) {
			server.Nodes, witnessHosts = append(slices.Clip(server.Nodes), witness), nil
		}
	}
	for _, h := range witnessHosts {
		d.Servers[h].Roles = append(d.Servers[h].Roles, protocols.Witness)
	}
	if estimateLog := p.EstimateLatency; estimateLog != nil {
		d.EstimateLatency = func(t protocols.Topology) time.Duration {
			if t.Conflicting {
				return estimateLog(t)
			}
			fast := max(t.ClientRTT[t.Leader], protocols.QuorumRTT(t.ClientRTT, c.quorums(len(t.ClientRTT)).fast))
			return min(fast, estimateLog(t))
		}
	}
	d.NewClient = func(env protocols.Env, id protocols.ClientID, done protocols.CompletionFunc) protocols.Client {
		return newClient(env, id, c, done)
	}
	return d
}
