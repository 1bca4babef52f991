package results_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/results"
)

// newRun returns a run whose operations took the given milliseconds.
func newRun(seed uint64, latencies []float64) *results.Run {
	slices.Sort(latencies)
	r := &results.Run{Seed: seed, Status: results.Steady}
	for _, ms := range latencies {
		r.Latency = append(r.Latency, [2]int64{int64(ms * float64(time.Millisecond)), 1})
	}
	r.Values = map[results.Column]float64{results.Mean: r.Latency.Mean(), results.Max: latencies[len(latencies)-1]}
	return r
}

// newGroup returns a group with one value of a column for each seed from 0.
func newGroup(c results.Column, values ...float64) *results.Group {
	g := &results.Group{}
	for seed, value := range values {
		g.Runs = append(g.Runs, &results.Run{Seed: uint64(seed), Values: map[results.Column]float64{c: value}})
	}
	return g
}

// requireCoverage fails unless the interval holds truth in at least minCoverage of 400 trials. The
// standard error of a coverage of 95% is then 1.1%.
func requireCoverage(t *testing.T, truth, minCoverage float64, estimate func() results.Estimate) {
	t.Helper()
	const trialCount = 400
	coveredCount := 0
	for range trialCount {
		if estimate().Contains(truth) {
			coveredCount++
		}
	}
	coverage := float64(coveredCount) / trialCount
	t.Logf("coverage of %.4g is %.1f%%", truth, 100*coverage)
	if coverage < minCoverage {
		t.Errorf("coverage is %.3f, expected at least %.2f", coverage, minCoverage)
	}
}

func TestLatencyIntervalCoverage(t *testing.T) {
	const operationCount = 500
	// Each sampler draws the state of one repeat, and returns the source of its latencies.
	samplers := map[string]func(*rand.Rand) func() float64{
		"log-normal": func(random *rand.Rand) func() float64 {
			return func() float64 { return 1 + math.Exp(0.7*random.NormFloat64()) }
		},
		"shifted between repeats": func(random *rand.Rand) func() float64 {
			shift := 5 + 0.5*random.NormFloat64()
			return func() float64 { return shift + 0.1*random.ExpFloat64() }
		},
		"p99 between two modes": func(random *rand.Rand) func() float64 {
			return func() float64 {
				if random.Float64() < 0.012 {
					return 200 + random.Float64()
				}
				return 1 + random.Float64()
			}
		},
		"one outage": func(random *rand.Rand) func() float64 {
			outage := 150 + 150*random.Float64()
			return func() float64 { return 2 + 0.1*random.Float64() + max(outage-2500*random.Float64(), 0) }
		},
	}
	for name, sampler := range samplers {
		random := rand.New(rand.NewPCG(1, 2))
		population := make([]float64, 200_000)
		for i := range population {
			population[i] = sampler(random)()
		}
		whole := newRun(0, population)
		var groups []*results.Group
		for range 400 {
			var runs []*results.Run
			for seed := range uint64(3) {
				latencies, next := make([]float64, operationCount), sampler(random)
				for i := range latencies {
					latencies[i] = next()
				}
				runs = append(runs, newRun(seed, latencies))
			}
			groups = append(groups, results.GroupRuns(runs)[0])
		}
		for _, c := range []results.Column{results.Mean, results.P50, results.P99} {
			t.Run(name+"/"+string(c), func(t *testing.T) {
				truth, _ := whole.Value(c)
				if name == "shifted between repeats" && c == results.P99 {
					// Three repeats say nothing of the one in a hundred that sets the pooled p99.
					// The interval is then for the p99 of a typical repeat.
					truth = 5 + 0.1*math.Log(100)
				}
				remaining := groups
				requireCoverage(t, truth, 0.91, func() results.Estimate {
					g := remaining[0]
					remaining = remaining[1:]
					e := g.Estimate(c)
					if e.Low < 0.8 { // no sampler gives less than 1
						t.Fatalf("interval %+v reaches far below the shortest possible latency", e)
					}
					return e
				})
			})
		}
	}
}

func TestShareIntervalCoverageAndBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	const share, operationCount = 0.99, 1000
	drawShare := func() float64 {
		count := 0
		for range operationCount {
			if random.Float64() < share {
				count++
			}
		}
		return float64(count) / operationCount
	}
	requireCoverage(t, share, 0.91, func() results.Estimate {
		e := newGroup(results.FastPath, drawShare(), drawShare(), drawShare()).Estimate(results.FastPath)
		if e.High > 1 {
			t.Fatalf("interval %+v exceeds 100%%", e)
		}
		return e
	})
}

func TestPeakIntervalIncludesSearchResolution(t *testing.T) {
	// Every seed's search stops at the same step of the grid, below the true peak.
	const step, truePeak = 100_000, 102_000
	g := newGroup(results.Throughput, step, step, step)
	for _, r := range g.Runs {
		r.Rate = step
	}
	if e := g.Estimate(results.Throughput); e.Value != step || !e.Contains(truePeak) {
		t.Errorf("estimate is %+v, expected the value %d and an interval that holds %d", e, step, truePeak)
	}
}

func TestRatioCoverageAndFalseDifferenceRate(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	// The seed's workload affects both protocols, and each has noise of its own.
	drawPair := func(ratio float64) (g, base *results.Group) {
		var values, baseValues []float64
		for range 5 {
			workload := 200 + 30*random.NormFloat64()
			values = append(values, ratio*(workload+20*random.NormFloat64()))
			baseValues = append(baseValues, workload+20*random.NormFloat64())
		}
		return newGroup(results.LongestStall, values...), newGroup(results.LongestStall, baseValues...)
	}
	requireCoverage(t, 0.6, 0.91, func() results.Estimate {
		g, base := drawPair(0.6)
		return g.Ratio(results.LongestStall, base)
	})
	countTies := func(ratio float64) (count int) {
		for range 400 {
			if g, base := drawPair(ratio); g.Ties(results.LongestStall, base) {
				count++
			}
		}
		return count
	}
	if equal, different := countTies(1), countTies(0.5); equal < 364 || different > 8 {
		t.Errorf("of 400 pairs, %d equal ones tie (expected at least 364) and %d different ones (at most 8)", equal,
			different)
	}
}

func TestIntervalBounds(t *testing.T) {
	if e := newGroup(results.RTTs, 1, 1, 1.2).Estimate(results.RTTs); e.Low != 1 {
		t.Errorf("round trips have the interval %+v, expected it to start at 1", e)
	}
	if e := newGroup(results.Max, 3, 9, 4).Estimate(results.Max); e.Value != 9 || e.HasInterval() {
		t.Errorf("a maximum has the estimate %+v, expected 9 with no interval", e)
	}
	// With two degrees of freedom the 97.5% point is 4.303.
	if e := results.EstimateMean([]float64{1, 2, 3}); e.Value != 2 || math.Abs(e.High-2-4.303/math.Sqrt(3)) > 0.001 {
		t.Errorf("1, 2 and 3 have the estimate %+v", e)
	}
}

func TestPercentileColumns(t *testing.T) {
	for column, expected := range map[results.Column]float64{
		"p5_ms": 0.05, "p50_ms": 0.5, "p95_ms": 0.95, "p999_ms": 0.999, "p99.9_ms": 0.999, "p9999_ms": 0.9999,
		"p2.5_ms": 0.025,
		"p100_ms": 0, "p0_ms": 0, "p99": 0, "p_ms": 0, "mean_ms": 0,
	} {
		if q := column.Quantile(); q != expected {
			t.Errorf("%s has the quantile %g, expected %g", column, q, expected)
		}
	}
}

func TestRestrictSelectsClasses(t *testing.T) {
	newClass := func(site, op string, latency time.Duration, count int64) results.Class {
		return results.Class{
			Site: site, Op: op, Completed: count, Mean: results.Milliseconds(latency), Max: latency,
			Latency: results.Histogram{{int64(latency), count}},
		}
	}
	r := &results.Run{Classes: []results.Class{
		newClass("a", "get", time.Millisecond, 30), newClass("a", "put", 2*time.Millisecond, 5),
		newClass("b", "get", 9*time.Millisecond, 10),
	}}
	reads := r.Restrict(results.Filter{results.ByOp: {"get"}})
	for c, expected := range map[results.Column]float64{results.Completed: 40, results.Mean: 3, results.P50: 1,
		"p80_ms": 9} {
		if value, _ := reads.Value(c); value != expected {
			t.Errorf("%s of the reads is %g, expected %g", c, value, expected)
		}
	}
	if value, _ := reads.Restrict(results.Filter{results.BySite: {"a"}}).Value(results.Max); value != 1 {
		t.Errorf("max_ms of site a's reads is %g, expected 1", value)
	}
}

func TestPercentilesTieIfThePairedIntervalHoldsZero(t *testing.T) {
	// The merged medians differ by 0.4 and the repeats' own by 0.2, 0.2 and 0.
	first, second := newGroup(results.P50, 5.9, 5.9, 5), newGroup(results.P50, 5.7, 5.7, 5)
	first.Latency, second.Latency = results.Histogram{{5.8e6, 100}}, results.Histogram{{5.4e6, 100}}
	if !first.Ties(results.P50, second) {
		t.Errorf("no tie, though the paired difference is %+v", first.PairedDifference(results.P50, second))
	}
}
