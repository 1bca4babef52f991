// Package mencius implements Mencius (Mao, Junqueira and Marzullo, "Mencius:
// Building Efficient Replicated State Machines for WANs", OSDI 2008), whose rules
// and section numbers it uses.
//
// Instances rotate among the replicas, and each replica's form a sequence
// (sequence.go). Read suggest.go for Rules 1, 2 and 4, revoke.go for Rule 3,
// execute.go for §5, and recovery.go for §4.5.
package mencius

import (
	"math"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leaderless"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/session"
)

// Instance is a position in the total order.
type Instance = protocols.Index

type config struct {
	protocols.Config
	outOfOrder bool
	// maxDeferredSkips is α of Accelerator 1, whose τ is Settings.Heartbeat.
	maxDeferredSkips int
	// revokeAhead is β of Optimization 3, in instances.
	revokeAhead int
}

// Protocol describes Mencius.
func Protocol() protocols.Protocol {
	return protocols.Protocol{
		Name:      "mencius",
		Summary:   "Mencius: Paxos instances rotate among the replicas, which skip their idle turns",
		Messages:  listKinds(),
		Metrics:   []protocols.Metric{"snapshots_sent", revocationsMetric},
		Configure: configure,
	}
}

func configure(o *protocols.Options) func(protocols.Config) (protocols.Deployment, error) {
	var options config
	o.Bool(&options.outOfOrder, "out_of_order", false,
		"execute a command ahead of earlier suggestions that commute with it")
	o.Int(&options.maxDeferredSkips, "deferred_skips", 20, 0,
		"most skips that wait for a message to an idle replica (the paper's alpha)").Fuzz("0")
	o.Int(&options.revokeAhead, "revoke_ahead", 100_000, 1,
		"fewest instances by which a revocation runs ahead (the paper's beta)").Fuzz("10", "100")
	return func(cfg protocols.Config) (protocols.Deployment, error) {
		c := options
		c.Config = cfg
		d := leaderless.Deploy(cfg, func(env protocols.Env, boot protocols.Boot) protocols.Node {
			return newReplica(env, boot, &c)
		})
		d.EstimateLatency = estimateLatency
		return d, leaderless.RequireOrderedReads(cfg.Settings)
	}
}

// estimateLatency assumes one active site, whose replica waits for every other's skip.
func estimateLatency(t protocols.Topology) time.Duration {
	nearest := slices.Index(t.ClientRTT, slices.Min(t.ClientRTT))
	return t.ClientRTT[nearest] + slices.Max(t.ReplicaRTT[nearest])
}

// replica is the coordinator of its own sequence, and an acceptor, a learner and a
// potential revoker of every sequence.
type replica struct {
	env    protocols.Env
	config *config
	self   protocols.Host

	// sequences is indexed by coordinator, and own is this replica's.
	sequences []sequence
	own       *sequence
	// highestSuggested is the highest instance known to have a suggestion.
	highestSuggested Instance

	coordinator
	executor

	state     *session.StateMachine
	admission service.AdmissionController
	batcher   parts.Batcher
	snapshots parts.Snapshots
	detector  *leaderless.FailureDetector
	// peerLearned[p][q] is how far peer p has reported learning sequence q.
	peerLearned [][]Turn
	// rejoining is true after a restart or a loss of quorum, until executed reaches
	// rejoinTarget. The replica makes no suggestion meanwhile.
	rejoining    bool
	rejoinTarget Instance
}

func newReplica(env protocols.Env, boot protocols.Boot, c *config) *replica {
	n := len(c.Group.Members)
	r := &replica{
		env: env, config: c, self: env.Self().Host,
		state:     session.New(env, c.NewState()),
		admission: service.NewAdmissionController(env, &c.Settings),
		batcher:   parts.NewBatcher(env, &c.Settings),
		detector:  leaderless.NewFailureDetector(env, &c.Config),
	}
	r.snapshots = parts.NewSnapshots(env, &c.Settings, r.takeSnapshot)
	for q := range protocols.Host(n) {
		r.sequences = append(r.sequences, sequence{coordinator: q, replicaCount: n})
		r.peerLearned = append(r.peerLearned, make([]Turn, n))
	}
	r.own = &r.sequences[r.self]
	r.executed = Instance(n - 1) // turn 0 is unused
	r.rejoining, r.rejoinTarget = !boot.Bootstrap, math.MaxUint64
	r.replay(boot.Records)
	r.startCoordinator()
	env.SetTimer(parts.HeartbeatTimer, c.Heartbeat)
	return r
}

func (r *replica) majority() int { return len(r.sequences)/2 + 1 }

func (r *replica) hasLiveQuorum() bool { return r.detector.CountLive() >= r.majority() }

func (r *replica) send(to protocols.Host, m protocols.Message) {
	r.env.Send(protocols.Addr{Host: to}, m)
}

func (r *replica) sendDurable(to protocols.Host, m protocols.Message) {
	r.env.SendDurable(protocols.Addr{Host: to}, m)
}

func (r *replica) sendToPeers(m protocols.Message) {
	for _, h := range r.config.Group.Members {
		if h != r.self {
			r.send(h, m)
		}
	}
}

// Receive dispatches a message.
func (r *replica) Receive(from protocols.Addr, m protocols.Message) {
	r.detector.RecordContact(from.Host)
	switch m := m.(type) {
	case *service.Request:
		r.onRequest(from, m)
	case *leaderless.Probe:
		if r.hasLiveQuorum() && !r.rejoining {
			r.env.Send(from, &leaderless.ProbeReply{})
		}
	case *Suggested:
		r.onSuggestedDurable(m)
	case *Suggest:
		r.onSuggest(m)
	case *Accept:
		r.onAccept(from.Host, m)
	case *Prepare:
		r.onPrepare(from.Host, m)
	case *Promise:
		r.onPromise(from.Host, m)
	case *Promised:
		r.onRejection(m)
	case *Propose:
		r.onPropose(from.Host, m)
	case *ProposeReply:
		r.onProposeReply(from.Host, m)
	case *Learn:
		r.onLearn(from.Host, m)
	case *Heartbeat:
		copy(r.peerLearned[from.Host], m.Learned)
	case *Fetch:
		r.sendLearned(from.Host, &r.sequences[m.Coordinator], m.After)
	case *parts.Chunk:
		r.onChunk(from, m)
	case *parts.ChunkReply:
		r.snapshots.HandleReply(from, m)
	}
}

// Timeout sends heartbeats, and repairs the sequences that have stalled.
func (r *replica) Timeout(id protocols.TimerID) {
	if id != parts.HeartbeatTimer {
		return
	}
	r.env.SetTimer(id, r.config.Heartbeat)
	heartbeat := &Heartbeat{}
	for q := range r.sequences {
		s := &r.sequences[q]
		heartbeat.Learned = append(heartbeat.Learned, s.learned)
		r.fetchIfStalled(s)
		r.tickRevocation(s)
	}
	r.sendToPeers(heartbeat)
	r.probeAcceptors()
	r.tickRejoin()
}

// Flush proposes in this replica's turns, executes what is learned, and compacts.
func (r *replica) Flush() {
	r.execute()
	r.suggestQueued()
	r.skipIdleTurns()
	r.sendSuggestions()
	r.compact()
}
