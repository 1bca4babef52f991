package placement

import (
	"cmp"
	"math"
	"slices"
)

// Objective is the statistic that a search minimises.
type Objective string

// The objectives.
const (
	Mean Objective = "mean"
	P50  Objective = "p50"
	P99  Objective = "p99"
)

// Latencies are in milliseconds. Objective repeats one of the others.
type Latencies struct{ P50, P99, Mean, Objective float64 }

var blocked = Latencies{math.Inf(1), math.Inf(1), math.Inf(1), math.Inf(1)}

// sample is a latency with its share of the operations.
type sample struct{ latency, weight float64 }

// summarize sorts samples and returns their statistics. Each client's samples have the same
// total weight, so that the result does not depend on how many arrivals a seed gave it.
func summarize(samples []sample, objective Objective) (l Latencies) {
	// A quantile that falls exactly between two sites' clients takes the upper one, whatever the rounding.
	const epsilon = 1e-9
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.latency, b.latency) })
	var total, covered float64
	for _, s := range samples {
		total += s.weight
	}
	for _, s := range samples {
		if covered < 0.5+epsilon {
			l.P50 = s.latency
		}
		if covered < 0.99+epsilon {
			l.P99 = s.latency
		}
		covered += s.weight / total
		l.Mean += s.latency * s.weight / total
	}
	switch objective {
	case P50:
		l.Objective = l.P50
	case P99:
		l.Objective = l.P99
	default:
		l.Objective = l.Mean
	}
	return l
}
