// Package placement ranks where to put a protocol's replicas and its leader. Estimates
// select the finalists, and every reported latency comes from simulating those.
package placement

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/trial"
)

// MaxSimulated is the most placements that a search simulates in full.
const MaxSimulated = 20_000

// Query is a search for the best placement.
type Query struct {
	// Jobs holds one job for each protocol. The search replaces their replicas and leader.
	Jobs []experiment.Job
	// Sites may each hold up to MaxPerSite of the Replicas.
	Sites                []trial.Site
	Replicas, MaxPerSite int
	Objective            Objective
	// Finalists is how many of its best candidates each estimate selects; zero selects all.
	Finalists int
	// Workers limits the concurrent simulations; zero uses every core.
	Workers int
}

// Loss is a placement after the servers of one site have crashed permanently.
type Loss struct {
	Site string
	// Best and Worst are the latencies under the best and the worst surviving leader. They
	// are infinite if the service is blocked.
	Best, Worst             Latencies
	BestLeader, WorstLeader string
}

// Placement is a finalist.
type Placement struct {
	experiment.Job
	Sites []string
	// Leader is empty for a leaderless protocol.
	Leader string
	Latencies
	// Losses is sorted by the objective under the best leader, worst first.
	Losses []Loss

	evaluator *evaluator
	candidate candidate
}

// FindSites returns a site for each replica, such that every pair has an RTT.
func (q *Query) FindSites(network *trial.Network) ([]trial.Site, error) {
	if capacity := len(q.Sites) * q.MaxPerSite; q.Replicas < 1 || q.Replicas > capacity {
		return nil, fmt.Errorf("cannot place %d replicas at %d sites with at most %d at each; "+
			"lower --replicas, or raise --max-per-site", q.Replicas, len(q.Sites), q.MaxPerSite)
	}
	if sites := newSpace(q, network).findFirst(); sites != nil {
		return sites, nil
	}
	return nil, errors.New("no choice of sites has an RTT for every pair; fill in the matrix")
}

// SelectFinalists returns the placements that are worth simulating in full.
func (q *Query) SelectFinalists(ctx context.Context) ([]*Placement, error) {
	network := &q.Jobs[0].Spec.Network
	if _, err := q.FindSites(network); err != nil {
		return nil, err
	}
	space := newSpace(q, network)
	if count := space.countCandidates() * float64(len(q.Jobs)); q.Finalists == 0 && count > MaxSimulated {
		return nil, fmt.Errorf("--finalists 0 would simulate %.3g placements, over the limit of %d; "+
			"name fewer --sites", count, MaxSimulated)
	}
	selected := make([][]*Placement, len(q.Jobs))
	g, ctx := q.newGroup(ctx)
	for i, job := range q.Jobs {
		g.Go(func() error {
			candidates, simulation, err := q.selectCandidates(ctx, space, job)
			for _, c := range candidates {
				selected[i] = append(selected[i], simulation.newPlacement(c))
			}
			return err
		})
	}
	err := g.Wait()
	return slices.Concat(selected...), err
}

// Rank simulates the finalists, healthy and with each site lost, and sorts them best
// first. It calls done after each, from any goroutine.
func (q *Query) Rank(ctx context.Context, finalists []*Placement, done func()) error {
	g, ctx := q.newGroup(ctx)
	for _, p := range finalists {
		g.Go(func() (err error) {
			defer done()
			if p.Latencies, err = p.evaluator.evaluate(ctx, p.candidate, noSite); err == nil {
				p.Losses, err = p.evaluator.evaluateLosses(ctx, p.candidate)
			}
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	scores := make([]score, len(finalists))
	for i, p := range finalists {
		scores[i] = newScore(p.Latencies, p.Losses)
		scores[i].name, scores[i].index = p.evaluator.formatName(p.candidate), i
	}
	unranked := slices.Clone(finalists)
	for i, s := range rankScores(scores, len(scores)) {
		finalists[i] = unranked[s.index]
	}
	return nil
}

func (q *Query) newGroup(ctx context.Context) (*errgroup.Group, context.Context) {
	g, ctx := errgroup.WithContext(ctx)
	if q.Workers > 0 {
		g.SetLimit(q.Workers)
	} else {
		g.SetLimit(runtime.GOMAXPROCS(0))
	}
	return g, ctx
}
