package raft

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
)

// Log describes Raft.
func Log() protocols.LogType {
	return protocols.LogType{
		Name: "raft", Summary: "Raft, with pre-vote, check-quorum and joint consensus", Messages: kinds(),
		Configure: configure,
	}
}

type options struct {
	leader.ElectionOptions
	retainEntries, purgeGap int
	commitAfterFlush        bool
}

func configure(o *protocols.Options) func(protocols.Config) (protocols.LogPlan, error) {
	var opt options
	opt.Declare(o)
	o.Int(&opt.retainEntries, "retain_entries", 0, 0,
		"entries kept before a snapshot, so that a lagging follower can do without it").Fuzz("10")
	o.Int(&opt.purgeGap, "purge_gap", 0, 0, "fewest entries that a compaction drops").Fuzz("10")
	o.Bool(&opt.commitAfterFlush, "commit_after_flush", false,
		"the leader commits only what is on its own disk").Fuzz()
	return func(cfg protocols.Config) (protocols.LogPlan, error) {
		promise, err := opt.Plan(cfg.Settings)
		openLog := func(
			env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot,
		) protocols.Log {
			return open(env, g, app, boot, &cfg.Settings, &opt)
		}
		return protocols.LogPlan{Promise: promise, Open: openLog, EstimateLatency: promise.EstimateQuorumLatency}, err
	}
}

// compactionIndex returns the log's base after a snapshot, given its base now and the
// furthest that it may move.
func (o *options) compactionIndex(base, limit, snapshot Index) Index {
	next := min(limit, snapshot-min(snapshot, Index(o.retainEntries)))
	if next < base+Index(o.purgeGap) {
		return base
	}
	return next
}
