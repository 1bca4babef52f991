package results

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// PeakResolution is the factor between the highest passing rate and the lowest failing rate at
// which a search for the peak stops.
const PeakResolution = 1.03

// tieTolerance is the ratio within which two values tie, however narrow their intervals are.
const tieTolerance = 1.02

// Group is the repeats of one protocol at one point.
type Group struct {
	// Key is that of the first run.
	Key
	Runs []*Run
	// Latency merges the histograms of Runs.
	Latency Histogram
}

// GroupRuns partitions runs into groups, in the order of their first runs.
func GroupRuns(runs []*Run) (groups []*Group) {
	type groupID struct{ study, label, runtime, point string }
	byID := map[groupID]*Group{}
	for _, r := range runs {
		id := groupID{r.Study, r.Label, string(r.Runtime), r.Point.String()}
		if byID[id] == nil {
			byID[id] = &Group{Key: r.Key}
			groups = append(groups, byID[id])
		}
		byID[id].add(r)
	}
	return groups
}

func (g *Group) add(r *Run) {
	g.Runs = append(g.Runs, r)
	g.Latency = g.Latency.Merge(r.Latency)
}

// Samples returns a column's value in each repeat that has one. A protocol's own counter is zero
// in the repeats that did not count it, if any did.
func (g *Group) Samples(c Column) (samples []float64) {
	for _, r := range g.Runs {
		if x, ok := r.Value(c); ok {
			samples = append(samples, x)
		}
	}
	if len(samples) > 0 && !c.IsLatency() && !slices.Contains(Columns(), c) {
		samples = append(samples, make([]float64, len(g.Runs)-len(samples))...)
	}
	return samples
}

// IsPeakSearch reports whether the runs are the results of searches for the peak rate.
func (g *Group) IsPeakSearch() bool {
	return slices.ContainsFunc(g.Runs, func(r *Run) bool { return r.Rate > 0 })
}

// resolution returns the factor by which the true value of c may exceed every repeat's.
func (g *Group) resolution(c Column) float64 {
	if c == Throughput && g.IsPeakSearch() {
		return PeakResolution
	}
	return 1
}

// Estimate merges a column over the repeats. Its interval holds only values that are possible.
func (g *Group) Estimate(c Column) Estimate {
	samples := g.Samples(c)
	e := EstimateMean(samples)
	switch {
	case len(samples) == 0:
		return e
	case c == Max:
		return NewPointEstimate(slices.Max(samples))
	case c.Quantile() > 0:
		return g.estimateQuantile(c.Quantile(), computeMargin(samples))
	case c == Mean && len(g.Latency) > 0:
		return e.clamp(g.estimateLatencyFloor(), math.Inf(1))
	case c == RTTs:
		// A remote call takes at least one round trip.
		return e.clamp(min(1, slices.Min(samples)), math.Inf(1))
	case c.Unit() == "%":
		// A CPU share of several cores may exceed 1.
		return e.clamp(0, max(1, math.Ceil(slices.Max(samples))))
	}
	e.High *= g.resolution(c)
	return e.clamp(0, math.Inf(1))
}

// estimateLatencyFloor returns a latency below which no operation completes, such as a round
// trip: the shortest one observed, less its uncertainty if it differs between the repeats.
func (g *Group) estimateLatencyFloor() float64 {
	var minima []float64
	for _, r := range g.Runs {
		if len(r.Latency) > 0 {
			minima = append(minima, r.Latency.Quantile(0))
		}
	}
	floor := g.Latency.Quantile(0)
	if low := EstimateMean(minima).Low; low < floor {
		return max(low, 0)
	}
	return floor
}

// estimateQuantile takes quantile q of the merged histogram, never an average of quantiles.
//
// The interval is the union of two. One is the margin of the repeats' own quantiles, which covers
// a shift of the whole distribution between repeats. The other is Woodruff's: Student's interval
// for the fraction of operations below the value, mapped through the merged histogram. It covers
// a quantile near the gap between two modes, which a few repeats may all place on one side.
func (g *Group) estimateQuantile(q, margin float64) Estimate {
	// The upper bound of the last bucket may exceed the largest latency.
	value := g.Latency.Quantile(q)
	if longest := g.Estimate(Max).Value; value > longest {
		value = longest
	}
	if math.IsNaN(margin) {
		return NewPointEstimate(value)
	}
	count, threshold := float64(g.Latency.Count()), g.Latency.Quantile(q)
	pooledFraction := float64(g.Latency.CountAtMost(threshold)) / count
	var residuals []float64
	for _, r := range g.Runs {
		excess := float64(r.Latency.CountAtMost(threshold)) - pooledFraction*float64(r.Latency.Count())
		residuals = append(residuals, excess*float64(len(g.Runs))/count)
	}
	rankMargin := computeMargin(residuals)
	low := min(value-margin, g.Latency.Quantile(max(q-rankMargin, 0)))
	high := max(value+margin, g.Latency.Quantile(min(q+rankMargin, 1)))
	return Estimate{value, low, high}.clamp(g.estimateLatencyFloor(), math.Inf(1))
}

// Reduce returns a statistic of a column over the repeats. An election or a failover that never
// completed ranks as infinitely long.
func (g *Group) Reduce(c Column, s Statistic) float64 {
	samples := slices.Sorted(slices.Values(g.Samples(c)))
	if c == Election || c == Failover {
		samples = append(samples, slices.Repeat([]float64{math.Inf(1)}, len(g.Runs)-len(samples))...)
	}
	if s == "" || len(samples) == 0 {
		return g.Estimate(c).Value
	}
	q := map[Statistic]float64{StatisticMedian: 0.5, StatisticP999: 0.999, StatisticMax: 1}[s]
	return stat.Quantile(q, stat.Empirical, samples, nil)
}

// PairedDifference returns the mean difference from the base group, seed by seed.
func (g *Group) PairedDifference(c Column, base *Group) Estimate {
	return EstimateMean(g.pairResiduals(c, 1, base))
}

// Ratio divides a column by the base group's. The interval pairs the runs by seed, by the delta
// method. The value is infinite if only the divisor is zero.
func (g *Group) Ratio(c Column, base *Group) Estimate {
	divisor := base.Estimate(c).Value
	ratio := g.Estimate(c).Value / divisor
	if c == Max || g == base {
		return NewPointEstimate(ratio)
	}
	margin := computeMargin(g.pairResiduals(c, ratio, base)) / divisor
	e := Estimate{ratio, (ratio - margin) / base.resolution(c), (ratio + margin) * g.resolution(c)}
	return e.clamp(0, math.Inf(1))
}

// Ties reports whether a column's difference from the other group's is within the noise: within
// 2%, within the resolution of a search for the peak, or within its 95% interval over the seeds.
func (g *Group) Ties(c Column, other *Group) bool {
	a, b := g.Estimate(c).Value, other.Estimate(c).Value
	if max(a, b) <= min(a, b)*max(tieTolerance, g.resolution(c)) {
		return true
	}
	// For a percentile, the difference of the merged values is not the mean of the paired
	// differences. Both must exceed the margin.
	paired := g.PairedDifference(c, other)
	margin := paired.High - paired.Value + min(a, b)*(g.resolution(c)-1)
	return min(math.Abs(a-b), math.Abs(paired.Value)) <= margin
}

// pairResiduals returns, for each seed that both groups have, g's value less factor times base's.
func (g *Group) pairResiduals(c Column, factor float64, base *Group) (residuals []float64) {
	baseBySeed := map[uint64]float64{}
	for _, r := range base.Runs {
		if x, ok := r.Value(c); ok {
			baseBySeed[r.Seed] = x
		}
	}
	for _, r := range g.Runs {
		x, ok := r.Value(c)
		y, paired := baseBySeed[r.Seed]
		if ok && paired {
			residuals = append(residuals, x-factor*y)
		}
	}
	return residuals
}

// WorstRun returns the repeat with the worst verdict.
func (g *Group) WorstRun() *Run {
	severity := func(r *Run) int {
		order := []Verdict{VerdictOK, VerdictViolation, VerdictUnknown}
		if r.HasUnexpectedViolation() {
			return len(order)
		}
		return slices.Index(order, r.Verdict)
	}
	return slices.MaxFunc(g.Runs, func(a, b *Run) int { return cmp.Compare(severity(a), severity(b)) })
}

// WorstStatus returns the worst status of the repeats.
func (g *Group) WorstStatus() Status {
	order := []Status{Steady, Limited, Overloaded, Blocked}
	return slices.MaxFunc(g.Runs, func(a, b *Run) int {
		return cmp.Compare(slices.Index(order, a.Status), slices.Index(order, b.Status))
	}).Status
}
