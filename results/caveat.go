package results

import "slices"

// Caveat is a reason why a value must not be taken at face value.
type Caveat struct {
	// Symbol marks the value in tables and charts, and Name explains it in a legend.
	Symbol, Name string
	// Description is a sentence for captions.
	Description string
}

// The caveats.
var (
	CaveatTooFewSamples = Caveat{"*", "too few samples",
		"Fewer than ten operations lie beyond this percentile."}
	CaveatPartial = Caveat{"?", "not in every repeat",
		"The mean leaves out repeats that have no such value, such as elections that never ended."}
	CaveatClosedLoop = Caveat{"†", "closed loop under faults",
		"A closed loop sends nothing during an outage, so this latency hides the faults."}
	CaveatOverloaded = Caveat{"‡", string(Overloaded),
		"Overloaded: the backlog kept growing, so latency depends on the length of the run."}
	CaveatBlocked = Caveat{"!", string(Blocked),
		"Blocked: the service had stopped answering by the end of the run."}
	CaveatLimited = Caveat{"~", string(Limited),
		"Limited: the load generator or the machine may have set this value."}
)

// HasTooFewSamples reports whether a column is a percentile with too few samples beyond it.
func (g *Group) HasTooFewSamples(c Column) bool {
	return c.Quantile() > 0 && len(g.Latency) > 0 && g.Latency.HasTooFewSamples(c.Quantile())
}

// IsPartial reports whether only some repeats have a column, so that its mean omits the others.
func (g *Group) IsPartial(c Column) bool {
	sampleCount := len(g.Samples(c))
	return sampleCount > 0 && sampleCount < len(g.Runs)
}

// Caveats returns the caveats that apply to a column of the group.
func (g *Group) Caveats(c Column) (caveats []Caveat) {
	if g.HasTooFewSamples(c) {
		caveats = append(caveats, CaveatTooFewSamples)
	}
	if g.IsPartial(c) {
		caveats = append(caveats, CaveatPartial)
	}
	if c.IsLatency() && c != Max && slices.ContainsFunc(g.Runs, func(r *Run) bool { return r.CoordinatedOmission }) {
		caveats = append(caveats, CaveatClosedLoop)
	}
	switch g.WorstStatus() {
	case Overloaded:
		caveats = append(caveats, CaveatOverloaded)
	case Blocked:
		caveats = append(caveats, CaveatBlocked)
	case Limited:
		caveats = append(caveats, CaveatLimited)
	}
	return caveats
}

// Disqualifier returns the first caveat that keeps a column of the group out of findings. A
// backlog or an outage makes latency depend on the run's length, but not a count or a throughput.
// A search that found no passing rate has no peak.
func (g *Group) Disqualifier(c Column) (Caveat, bool) {
	caveats := g.Caveats(c)
	index := slices.IndexFunc(caveats, func(caveat Caveat) bool {
		if caveat == CaveatOverloaded || caveat == CaveatBlocked {
			return c.IsLatency() || g.IsPeakSearch() || len(g.Samples(c)) == 0
		}
		return caveat != CaveatLimited
	})
	if index < 0 {
		return Caveat{}, false
	}
	return caveats[index], true
}
