package selection

import (
	"cmp"
	"math"
	"slices"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/table"
)

// Scoreboard sets the protocols of the first study against round trips, median and tail latency,
// throughput and failover. In each row of Table, the best value and those that tie with it are bold.
type Scoreboard struct {
	Table *table.Table
	// Sources holds the study behind each row.
	Sources []*Study
	Caveats []results.Caveat
	labels  []string
}

// NewScoreboard takes each row from the first study that measures it for the most protocols. It
// returns nil if there is no study.
func NewScoreboard(studies []*Study) *Scoreboard {
	if len(studies) == 0 {
		return nil
	}
	b := &Scoreboard{labels: ListNames(studies[0].Groups.ByProtocol())}
	b.Table = &table.Table{Header: []string{"", ""}, TextColumnCount: 2, Bold: map[table.Cell]bool{}}
	for _, label := range b.labels {
		b.Table.Header = append(b.Table.Header, studies[0].ProtocolName(label))
	}
	isSteadyState := func(s *Study) bool { return !s.Groups.IsPeakSearch() && !s.Groups.HasFaults() }
	latency := cmp.Or(b.findStudy(studies, isSteadyState), studies[0])
	b.addRows(latency, "Round trips", results.RTTs)
	b.addRows(latency, "Median (ms)", results.P50)
	if latency.Groups.HasPositive(results.FastPath) {
		// With two paths, the median jumps from one to the other as their shares pass a half.
		b.addRows(latency, "Mean (ms)", results.Mean)
	}
	tail := slices.Concat(latency.listScoredPoints()...).ChooseTailColumn(results.P99)
	b.addRows(latency, Capitalize(tail.ShortName())+" (ms)", tail)

	if peak := b.findStudy(studies, func(s *Study) bool { return s.Groups.IsPeakSearch() }); peak != nil {
		b.addRows(peak, "Peak (ops/s)", results.Throughput)
	} else if load := b.findStudy(studies, (*Study).IsLoadSweep); load != nil {
		b.addRow(load, "Highest sustained (ops/s)", "", results.Throughput, load.listFirstSweep().ListFastestSteady())
	} else {
		b.addRows(latency, "Throughput (ops/s)", results.Throughput)
	}
	hasFailover := func(s *Study) bool { return s.Groups.HasFaults() && s.Groups.HasPositive(results.LeaderChanges) }
	if failover := b.findStudy(studies, hasFailover); failover != nil {
		b.addRows(failover, "Failover stall (ms)", failover.StallColumn())
	} else if faulty := b.findStudy(studies, func(s *Study) bool { return s.Groups.HasFaults() }); faulty != nil {
		b.addRows(faulty, "Longest stall (ms)", faulty.StallColumn())
	}
	return b
}

// findStudy returns the first matching study with the most of the scoreboard's protocols, or nil.
func (b *Scoreboard) findStudy(studies []*Study, matches func(*Study) bool) (best *Study) {
	bestCount := 0
	for _, study := range studies {
		count := 0
		for _, label := range b.labels {
			if study.Groups.Find(label) != nil {
				count++
			}
		}
		if count > bestCount && study.SensitivityOf == "" && matches(study) {
			best, bestCount = study, count
		}
	}
	return best
}

// listFirstSweep returns the groups along the last axis, at the first value of all other axes.
func (s *Study) listFirstSweep() Groups {
	first := s.Groups[0].Point.Without(s.LastAxis())
	return s.Groups.Filter(func(g *results.Group) bool { return slices.Equal(g.Point.Without(s.LastAxis()), first) })
}

// listScoredPoints returns the groups at the first point of the sweep and at one more: the
// nearest to 50% conflicts, or else the last. A sweep of load has only its lightest.
func (s *Study) listScoredPoints() []Groups {
	points := s.listFirstSweep().ByAxis(s.LastAxis())
	second := points[len(points)-1]
	if numbers := s.GetAxis(s.LastAxis()).Values; s.LastAxis() == ConflictAxis {
		second = slices.MinFunc(points, func(a, b Part) int {
			return cmp.Compare(math.Abs(numbers[a.Name]-50), math.Abs(numbers[b.Name]-50))
		})
	}
	if second.Name == points[0].Name || s.IsLoadSweep() {
		return []Groups{points[0].Groups}
	}
	return []Groups{points[0].Groups, second.Groups}
}

// ChooseTailColumn returns the highest usual percentile, up to limit, for which all the groups
// have enough samples. It is p90 if there is none.
func (s Groups) ChooseTailColumn(limit results.Column) results.Column {
	for _, c := range []results.Column{results.P999, results.P99, results.P95} {
		hasTooFew := slices.ContainsFunc(s, func(g *results.Group) bool { return g.HasTooFewSamples(c) })
		if c.Quantile() <= limit.Quantile() && !hasTooFew {
			return c
		}
	}
	return results.P90
}

// ListFastestSteady returns each protocol's group with the highest throughput that it kept up with.
func (s Groups) ListFastestSteady() (fastest Groups) {
	steady := s.Filter(func(g *results.Group) bool {
		return g.WorstStatus() != results.Overloaded && g.WorstStatus() != results.Blocked
	})
	for _, protocol := range steady.ByProtocol() {
		fastest = append(fastest, slices.MaxFunc(protocol.Groups, CompareBy(results.Throughput)))
	}
	return fastest
}

func (b *Scoreboard) addRows(study *Study, metric string, c results.Column) {
	for _, groups := range study.listScoredPoints() {
		b.addRow(study, metric, study.DescribePoint(groups[0].Point), c, groups)
		metric = ""
	}
}

// addRow shows a disqualified value as the reason, so that no headline rests on it.
func (b *Scoreboard) addRow(study *Study, metric, condition string, c results.Column, groups Groups) {
	row := append([]string{metric, condition}, slices.Repeat([]string{"-"}, len(b.labels))...)
	var ranked Groups
	for i, label := range b.labels {
		g := groups.Find(label)
		if g == nil {
			continue
		}
		if caveat, isDisqualified := g.Disqualifier(c); isDisqualified {
			row[2+i] = caveat.Name
		} else if value := g.Estimate(c).Value; !math.IsNaN(value) {
			row[2+i] = results.FormatNumber(value) + formatCaveats(g.Caveats(c), &b.Caveats)
			ranked = append(ranked, g)
		}
	}
	if len(b.labels) > 1 && len(ranked) > 0 {
		for _, g := range ranked.Rank(c)[0] {
			b.Table.Bold[table.Cell{Row: len(b.Table.Rows), Column: 2 + slices.Index(b.labels, g.Label)}] = true
		}
	}
	b.Table.Rows, b.Sources = append(b.Table.Rows, row), append(b.Sources, study)
}

// Rank orders the groups from the best value of a column to the worst. Each tier holds the
// groups that no remaining one clearly beats, in their original order.
func (s Groups) Rank(c results.Column) (tiers []Groups) {
	remaining := s.Filter(func(g *results.Group) bool { return !math.IsNaN(g.Estimate(c).Value) })
	for len(remaining) > 0 {
		best := slices.MinFunc(remaining, CompareBy(c))
		if c.IsHigherBetter() {
			best = slices.MaxFunc(remaining, CompareBy(c))
		}
		tier := remaining.Filter(func(g *results.Group) bool { return g == best || g.Ties(c, best) })
		// A noisy best value may tie with two groups of which one clearly beats the other.
		candidates := tier
		tier = tier.Filter(func(g *results.Group) bool {
			return !slices.ContainsFunc(candidates, func(other *results.Group) bool {
				order := CompareBy(c)(other, g)
				return order != 0 && order > 0 == c.IsHigherBetter() && !other.Ties(c, g)
			})
		})
		tiers = append(tiers, tier)
		remaining = remaining.Filter(func(g *results.Group) bool { return !slices.Contains(tier, g) })
	}
	return tiers
}
