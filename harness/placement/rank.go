package placement

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// ObjectiveTolerance is the relative difference in the objective within which placements are
// ranked by their latency after a loss.
const ObjectiveTolerance = 0.02

// Later criteria tie within the noise of a simulation, so that a seed does not pick the winner.
const noiseTolerance, noiseFloorMilliseconds = 0.005, 0.1

// score is what a placement is ranked by.
type score struct {
	objective float64
	// criteria decide between equal objectives, in order: the latency after the worst loss of a
	// site, p99, the latency after that loss under the worst leader, and the mean over all losses.
	criteria [4]float64
	// name breaks the remaining ties, and index identifies the placement to the caller.
	name  string
	index int
}

func newScore(healthy Latencies, losses []Loss) score {
	var worstLeader, total float64
	for _, loss := range losses {
		worstLeader, total = max(worstLeader, loss.Worst.Objective), total+loss.Best.Objective
	}
	return score{
		objective: healthy.Objective,
		criteria:  [4]float64{losses[0].Best.Objective, healthy.P99, worstLeader, total / float64(len(losses))},
	}
}

// rankScores returns the best count scores, in order. Each is the winner of those that remain.
func rankScores(scores []score, count int) (ranked []score) {
	scores = sortByObjective(scores)
	for len(scores) > 0 && len(ranked) < count {
		winner := findWinner(scores[:countWithin(scores, ObjectiveTolerance)])
		ranked = append(ranked, winner)
		at := slices.IndexFunc(scores, func(s score) bool { return s.index == winner.index })
		copy(scores[1:at+1], scores[:at])
		scores = scores[1:]
	}
	return ranked
}

func sortByObjective(scores []score) []score {
	return slices.SortedStableFunc(slices.Values(scores), func(a, b score) int {
		return cmp.Compare(a.objective, b.objective)
	})
}

// countWithin returns how many of the sorted scores are within tolerance of the first.
func countWithin(sorted []score, tolerance float64) (count int) {
	for count < len(sorted) && sorted[count].objective <= sorted[0].objective*(1+tolerance) {
		count++
	}
	return count
}

// findWinner returns the best of scores whose objectives tie.
func findWinner(scores []score) score {
	scores = slices.Clone(scores)
	keepBest := func(get func(score) float64) {
		best := math.Inf(1)
		for _, s := range scores {
			best = min(best, get(s))
		}
		limit := best*(1+noiseTolerance) + noiseFloorMilliseconds
		scores = slices.DeleteFunc(scores, func(s score) bool { return get(s) > limit })
	}
	for i := range len(score{}.criteria) {
		keepBest(func(s score) float64 { return s.criteria[i] })
	}
	keepBest(func(s score) float64 { return s.objective })
	return slices.MinFunc(scores, func(a, b score) int { return cmp.Or(strings.Compare(a.name, b.name), a.index-b.index) })
}
