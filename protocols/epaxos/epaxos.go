// Package epaxos implements EPaxos* (Ryabinin, Gotsman and Sutra, "Making Democracy Work: Fixing
// and Simplifying Egalitarian Paxos", OPODIS 2025), with the optimized quorums of its section 4
// and the thrifty mode of its appendix B. Figure and line numbers in comments are that paper's.
//
// Read commit.go for Figures 3 and 6, recovery.go for Figures 5 and 7, and execute.go for
// Figure 1. The paper assumes reliable links, no restarts and unbounded memory. The rest of the
// package removes those assumptions: conflicts.go keeps dependency sets small, maintenance.go
// has Figure 8 with retransmission, catch-up and garbage collection, and storage.go the disk.
//
// An instance holds a batch of commands, where the paper has one command. The replica that
// creates an instance is its owner, which the paper calls initCoord.
package epaxos

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leaderless"
)

// The reasons for leaving the fast path, in the order of Protocol.SlowPaths.
const (
	// pathConflict: the replies to PreAccept had different dependencies.
	pathConflict = protocols.FirstSlowPath + iota
	// pathNoFastQuorum: too few replicas replied.
	pathNoFastQuorum
	// pathRecovery: a recovery decided the instance.
	pathRecovery
)

const (
	// The two times run from PreAccept at the owner, and are summed over executedCommands.
	commitTime       protocols.Metric = "commit_time_ns"
	executeTime      protocols.Metric = "execute_time_ns"
	executedCommands protocols.Metric = "executed_commands"
	recoveries       protocols.Metric = "recoveries"
	// retainedInstances is a gauge of the instances that a replica has not collected.
	retainedInstances protocols.Metric = "retained_instances"
)

// Protocol describes EPaxos*.
func Protocol() protocols.Protocol {
	return protocols.Protocol{
		Name:     "epaxos",
		Summary:  "EPaxos*, leaderless, with optimized fast quorums and explicit recovery",
		Messages: slices.Concat(leaderless.Kinds(), kinds()),
		Metrics: []protocols.Metric{
			commitTime, executeTime, executedCommands, recoveries, retainedInstances, protocols.Backlog,
		},
		MeanDurations: []protocols.MeanDuration{
			{Name: "commit_ms", Nanoseconds: commitTime, Count: executedCommands},
			{Name: "execute_ms", Nanoseconds: executeTime, Count: executedCommands},
		},
		SlowPaths: protocols.SlowPaths{"key_conflict", "no_fast_quorum", "recovery"},
		Configure: configure,
	}
}

type config struct {
	protocols.Config
	quorums
	thrifty bool
}

// quorums holds the paper's thresholds: of n replicas, the protocol is live with f crashed, and
// fast with e crashed.
type quorums struct{ n, f, e int }

// newQuorums returns the largest f and e with e ≤ f and n ≥ max(2e + f − 1, 2f + 1).
func newQuorums(n int) quorums {
	f := (n - 1) / 2
	return quorums{n: n, f: f, e: min(f, (n-f+1)/2)}
}

func (q quorums) slowQuorum() int { return q.n - q.f }
func (q quorums) fastQuorum() int { return q.n - q.e }

func configure(o *protocols.Options) func(protocols.Config) (protocols.Deployment, error) {
	var thrifty bool
	o.Bool(&thrifty, "thrifty", false, "send PreAccept and Accept to the nearest fast quorum only")
	return func(cfg protocols.Config) (protocols.Deployment, error) {
		c := &config{Config: cfg, quorums: newQuorums(len(cfg.Group.Members)), thrifty: thrifty}
		d := leaderless.Deploy(cfg, func(env protocols.Env, boot protocols.Boot) protocols.Node {
			return newReplica(env, c, boot)
		})
		d.EstimateLatency = estimateLatency
		return d, leaderless.RequireOrderedReads(cfg.Settings)
	}
}

// estimateLatency returns the RTT to the client's nearest replica plus that to its fast quorum.
func estimateLatency(t protocols.Topology) time.Duration {
	owner := slices.Index(t.ClientRTT, slices.Min(t.ClientRTT))
	return t.ClientRTT[owner] + protocols.QuorumRTT(t.ReplicaRTT[owner], newQuorums(len(t.ClientRTT)).fastQuorum())
}
