package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

// measureFunc returns a candidate's latencies with the servers at lost crashed, by estimate or
// by simulation. Its leader is not at lost.
type measureFunc func(ctx context.Context, c candidate, lost trial.Site) (Latencies, error)

// evaluator measures the candidates of one protocol, each once.
type evaluator struct {
	job                    experiment.Job
	space                  *space
	hasLeader, fixedLeader bool
	measure                measureFunc
	// cache maps an evaluation to a function that returns its latencies.
	cache sync.Map
}

type evaluation struct {
	candidate string
	lost      trial.Site
}

func (e *evaluator) evaluate(ctx context.Context, c candidate, lost trial.Site) (Latencies, error) {
	get, _ := e.cache.LoadOrStore(evaluation{c.key(), lost}, sync.OnceValues(func() (Latencies, error) {
		return e.measure(ctx, c, lost)
	}))
	return get.(func() (Latencies, error))()
}

// evaluateLosses evaluates the loss of each site under each surviving leader, since an election
// may pick any of them and an operator can transfer to any.
func (e *evaluator) evaluateLosses(ctx context.Context, c candidate) (losses []Loss, err error) {
	names := e.space.network.Sites
	for _, lost := range slices.Compact(slices.Clone(c.sites)) {
		loss := Loss{Site: names[lost], Best: blocked, Worst: blocked}
		leaders := e.space.listLeaders(c.sites, e.hasLeader)
		if e.fixedLeader {
			leaders = []candidate{c}
		}
		leaders = slices.DeleteFunc(leaders, func(c candidate) bool { return e.hasLeader && c.sites[c.leader] == lost })
		for i, survivor := range leaders {
			latencies, err := e.evaluate(ctx, survivor, lost)
			if err != nil {
				return nil, err
			}
			if latencies.Objective < loss.Best.Objective {
				loss.Best, loss.BestLeader = latencies, e.formatLeader(survivor)
			}
			if i == 0 || latencies.Objective > loss.Worst.Objective {
				loss.Worst, loss.WorstLeader = latencies, e.formatLeader(survivor)
			}
		}
		losses = append(losses, loss)
	}
	slices.SortStableFunc(losses, func(a, b Loss) int { return cmp.Compare(b.Best.Objective, a.Best.Objective) })
	return losses, nil
}

func (e *evaluator) formatLeader(c candidate) string {
	if !e.hasLeader {
		return ""
	}
	return e.space.network.Sites[c.sites[c.leader]]
}

func (e *evaluator) formatSites(c candidate) (names []string) {
	for _, site := range c.sites {
		names = append(names, e.space.network.Sites[site])
	}
	return names
}

func (e *evaluator) formatName(c candidate) string { return fmt.Sprint(e.formatSites(c), c.leader) }

func (e *evaluator) newPlacement(c candidate) *Placement {
	return &Placement{
		Job:   e.job.WithReplicas(c.sites, protocols.Host(c.leader)),
		Sites: e.formatSites(c), Leader: e.formatLeader(c), evaluator: e, candidate: c,
	}
}
