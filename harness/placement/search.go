package placement

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/internal/measure"
	"github.com/quorumlab/quorumlab/results"
)

// Screening evaluates every candidate up to these counts, and searches locally above them.
const maxEstimated, maxScreenedBySimulation = 50_000, 2_000

// screeningOperations is the number of operations of each client in a screening simulation.
const screeningOperations = 10

// screeningTolerances bracket ObjectiveTolerance. An estimate is inexact, and another protocol
// may set the best objective, so the winner under each of them is a finalist.
var screeningTolerances = []float64{0, 0.005, 0.01, 0.015, 0.0175, ObjectiveTolerance, 0.0225, 0.025, 0.03}

// selectCandidates returns the finalists of one protocol, and the evaluator that simulates them.
func (q *Query) selectCandidates(ctx context.Context, s *space, job experiment.Job) ([]candidate, *evaluator, error) {
	c, err := newCluster(job, candidate{sites: s.findFirst()})
	if err != nil {
		return nil, nil, err
	}
	newEvaluator := func(measure measureFunc) *evaluator {
		return &evaluator{job: job, space: s, hasLeader: c.Groups > 0, fixedLeader: c.Promise.FixedLeader, measure: measure}
	}
	simulation := newEvaluator(newSimulation(job, c.Duration, q.Objective))
	if q.Finalists == 0 {
		return s.listAll(simulation.hasLeader), simulation, nil
	}
	var screens []measureFunc
	limit := maxEstimated
	if c.EstimateLatency == nil {
		seconds := min(screeningOperations*float64(c.Clients.Count)/c.Clients.Rate, c.Duration.Seconds())
		screens = append(screens, newSimulation(job, time.Duration(seconds*float64(time.Second)), q.Objective))
		limit = maxScreenedBySimulation
	} else {
		o, err := simulate(ctx, c)
		if err != nil {
			return nil, nil, err
		}
		for _, m := range listMixes(measure.Run(c, o, false).Values[results.Conflicts], 1-c.Workload.UpdateFraction()) {
			screens = append(screens, newEstimate(c, m, q.Objective))
		}
	}
	var finalists []candidate
	for _, screen := range screens {
		search := &search{evaluator: newEvaluator(screen), visited: map[string]bool{}}
		best, err := search.findBest(ctx, q.Finalists, s.countCandidates() <= float64(limit))
		if err != nil {
			return nil, nil, err
		}
		for _, c := range best {
			if !slices.ContainsFunc(finalists, func(other candidate) bool { return other.key() == c.key() }) {
				finalists = append(finalists, c)
			}
		}
	}
	return finalists, simulation, nil
}

// search finds the best candidates under one evaluator, by the rule of the final ranking.
type search struct {
	*evaluator
	visited    map[string]bool
	candidates []candidate
	// scores has one for each of candidates. Its name is empty until its losses are evaluated.
	scores []score
}

// findBest evaluates every candidate if exhaustive is set. Otherwise it starts from each site's
// nearest neighbors, and moves one replica of the best candidates until they stop changing.
func (s *search) findBest(ctx context.Context, count int, exhaustive bool) (best []candidate, err error) {
	var pending []candidate
	if exhaustive {
		pending = s.space.listAll(s.hasLeader)
	} else {
		pending = s.space.listClusters(s.hasLeader)
	}
	for expanded := map[string]bool{}; len(pending) > 0; {
		if err := s.visit(ctx, pending); err != nil {
			return nil, err
		}
		if best, err = s.listBest(ctx, count); err != nil {
			return nil, err
		}
		pending = nil
		for _, c := range best {
			if !exhaustive && !expanded[c.key()] {
				expanded[c.key()] = true
				pending = append(pending, s.space.listNeighbors(c, s.hasLeader)...)
			}
		}
	}
	return best, nil
}

func (s *search) visit(ctx context.Context, candidates []candidate) error {
	for _, c := range candidates {
		if s.visited[c.key()] {
			continue
		}
		healthy, err := s.evaluate(ctx, c, noSite)
		if err != nil {
			return err
		}
		s.visited[c.key()] = true
		s.scores = append(s.scores, score{objective: healthy.Objective, index: len(s.candidates)})
		s.candidates = append(s.candidates, c)
	}
	return ctx.Err()
}

// listBest returns the first count candidates of the ranking, and the winner under each tolerance.
func (s *search) listBest(ctx context.Context, count int) (best []candidate, err error) {
	s.scores = sortByObjective(s.scores)
	// No candidate past these can be among the first count, so its losses are not needed.
	last := min(count, len(s.scores)) - 1
	contenderCount := last + countWithin(s.scores[last:], slices.Max(screeningTolerances))
	contenders := s.scores[:contenderCount]
	for i, contender := range contenders {
		if contender.name != "" {
			continue
		}
		c := s.candidates[contender.index]
		healthy, _ := s.evaluate(ctx, c, noSite) // visit has cached it
		losses := []Loss{{Best: blocked, Worst: blocked}}
		if !math.IsInf(healthy.Objective, 1) {
			if losses, err = s.evaluateLosses(ctx, c); err != nil {
				return nil, err
			}
		}
		contenders[i] = newScore(healthy, losses)
		contenders[i].name, contenders[i].index = s.formatName(c), contender.index
	}
	selected := rankScores(contenders, count)
	for _, tolerance := range screeningTolerances {
		selected = append(selected, findWinner(contenders[:countWithin(contenders, tolerance)]))
	}
	for _, winner := range selected {
		best = append(best, s.candidates[winner.index])
	}
	return best, nil
}
