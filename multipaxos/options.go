package multipaxos

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// Log describes Multi-Paxos.
func Log() protocols.LogType {
	return protocols.LogType{
		Name: "multipaxos", Summary: "Multi-Paxos, with out-of-order slots and flexible quorums",
		Messages: kinds(), Configure: configure,
	}
}

type options struct {
	leader.ElectionOptions
	phase1, phase2 int
	thrifty        bool
}

// phase2Quorum returns how many of the acceptors choose a value.
func (o *options) phase2Quorum(acceptors parts.Voters) int {
	n := len(acceptors)
	switch {
	case o.phase2 > 0:
		return min(o.phase2, n)
	case o.phase1 > 0:
		return n + 1 - min(o.phase1, n)
	}
	return acceptors.Majority()
}

// phase1Quorum returns how many must promise. It intersects every phase-2 quorum
// however the number of acceptors changes.
func (o *options) phase1Quorum(acceptors parts.Voters) int {
	if o.phase1 == 0 && o.phase2 == 0 {
		return acceptors.Majority()
	}
	n := len(acceptors)
	return max(min(o.phase1, n), n+1-o.phase2Quorum(acceptors))
}

func configure(o *protocols.Options) func(protocols.Config) (protocols.LogPlan, error) {
	var opt options
	opt.Declare(o)
	o.Int(&opt.phase1, "phase1_quorum", 0, 0,
		"acceptors that must promise; 0: a majority, or what phase2_quorum needs").Fuzz("2", "4")
	o.Int(&opt.phase2, "phase2_quorum", 0, 0,
		"acceptors that must accept; 0: a majority, or what phase1_quorum needs").Fuzz("1", "2", "4")
	o.Bool(&opt.thrifty, "thrifty", false,
		"send to the nearest quorum only, and to the rest once a heartbeat")
	return func(cfg protocols.Config) (protocols.LogPlan, error) {
		promise, err := opt.Plan(cfg.Settings)
		initialVoters := parts.InitialVoters(cfg.Group.Members)
		switch n := len(initialVoters); {
		case opt.phase1 > n:
			err = protocols.Refuse("phase1_quorum", "%d is more than the %d replicas", opt.phase1, n)
		case opt.phase2 > n:
			err = protocols.Refuse("phase2_quorum", "%d is more than the %d replicas", opt.phase2, n)
		case opt.phase1 > 0 && opt.phase2 > 0 && opt.phase1+opt.phase2 <= n:
			err = protocols.Refuse("phase2_quorum",
				"quorums of %d and %d among %d replicas need not meet, "+
					"so a new leader could miss a chosen value; their sum must exceed %[3]d",
				opt.phase1, opt.phase2, n)
		}
		if opt.phase1+opt.phase2 > 0 {
			promise.Needs = func(n int) int {
				acceptors := make(parts.Voters, n)
				return max(opt.phase1Quorum(acceptors), opt.phase2Quorum(acceptors))
			}
		}
		openLog := func(
			env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot,
		) protocols.Log {
			return open(env, g, app, boot, &cfg.Settings, &opt)
		}
		estimate := func(t protocols.Topology) time.Duration {
			return t.LeaderLatency(opt.phase2Quorum(make(parts.Voters, len(t.ClientRTT))))
		}
		return protocols.LogPlan{Promise: promise, Open: openLog, EstimateLatency: estimate}, err
	}
}
