package findings

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/selection"
)

// DescribeSensitivity says how far a finding of a study depends on the simulator's model. It uses
// the study's sensitivity analysis or, without one, what the runs themselves show.
func DescribeSensitivity(s *selection.Study, f Finding) string {
	subject := s.Groups.Find(f.Subject)
	switch {
	case !s.Groups.ContainsRun(func(r *results.Run) bool { return r.Runtime == results.RuntimeSim }):
		return "Measured on real processes, with no CPU or disk model."
	case subject == nil:
		return "No parameter was varied."
	}
	if s.Sensitivity != nil {
		for _, analysis := range s.Sensitivity.ListAnalyses() {
			label := f.Subject
			if analysis.Baseline.Find(label) == nil { // the analysis may have fewer protocols
				label = analysis.Baseline[len(analysis.Baseline)-1].Label
			}
			if r, ok := analysis.FindRatioRange(f.Column, label, f.Baseline); ok && label != f.Baseline {
				text := fmt.Sprintf("Over %d single changes to the model, %s/%s is %s", r.Count,
					s.ProtocolName(label), s.ProtocolName(f.Baseline),
					formatRange(formatRatio(r.Low), formatRatio(r.High)))
				if f.Column == results.Throughput && subject.IsPeakSearch() && !analysis.Baseline.IsPeakSearch() {
					text += " at a fixed load"
				}
				return joinWords(text, describeLocation(s, analysis.Point)) + ". " +
					describeRankChanges(s, analysis, f.Column, true)
			}
		}
	}
	return joinWords(describeModelShare(s, f, subject), "No parameter was varied.")
}

// describeModelShare says how much of a value comes from the modelled CPU and disk.
func describeModelShare(s *selection.Study, f Finding, subject *results.Group) string {
	if s.Groups.HasFaults() && s.Groups.HasPositive(results.LeaderChanges) {
		return "It depends on the election timeouts."
	}
	if busy := subject.Estimate(results.LeaderCPU).Value; f.Column == results.Throughput &&
		subject.IsPeakSearch() && busy > 0 {
		return fmt.Sprintf("It depends on the CPU costs: %s's leader uses %.1f cores.", s.ProtocolName(f.Subject), busy)
	}
	total := 0.0
	for _, component := range selection.LatencyComponents {
		total += subject.Estimate(component).Value
	}
	if math.IsNaN(total) || total == 0 {
		return ""
	}
	cpu := subject.Estimate(results.CPUQueue).Value + subject.Estimate(results.CPUWork).Value
	return fmt.Sprintf("Modelled CPU time is %s of %s's mean latency, and disk time %s.",
		formatPercent(cpu/total), s.ProtocolName(f.Subject), formatPercent(subject.Estimate(results.Disk).Value/total))
}

func formatRatio(ratio float64) string { return fmt.Sprintf("%.2f", ratio) }

// describeRankChanges names the variations that reverse a ranking or, unless isBrief, that make
// or break a tie.
func describeRankChanges(s *selection.Study, a selection.Analysis, c results.Column, isBrief bool) string {
	variationsByEffect := map[string][]string{}
	var flips, others []string
	for _, change := range a.ListRankChanges(c) {
		leader, trailer := s.ProtocolName(change.Leader), s.ProtocolName(change.Trailer)
		effect := leader + " overtakes " + trailer
		switch {
		case change.IsTie:
			effect = min(leader, trailer) + " and " + max(leader, trailer) + " come to tie"
			others = append(others, effect)
		case change.WasTie:
			effect = leader + " pulls ahead of " + trailer
			others = append(others, effect)
		default:
			flips = append(flips, effect)
		}
		variationsByEffect[effect] = append(variationsByEffect[effect], change.Variation)
	}
	// Effects that have the same causes share a clause.
	describe := func(effects []string) (clauses []string) {
		effectsByCauses := map[string][]string{}
		for _, effect := range selection.RemoveDuplicates(effects) {
			causes := strings.Join(variationsByEffect[effect], " or ")
			effectsByCauses[causes], clauses = append(effectsByCauses[causes], effect), append(clauses, causes)
		}
		clauses = selection.RemoveDuplicates(clauses)
		for i, causes := range clauses {
			clauses[i] = JoinList(effectsByCauses[causes]) + " with " + causes
		}
		return clauses
	}
	text := "No ranking flips."
	if len(flips) > 0 {
		text = "The ranking flips: " + strings.Join(describe(flips), "; ") + "."
	}
	if len(flips) == 0 && len(others) > 0 && isBrief {
		return "No ranking flips, but some changes make or break a tie."
	}
	if len(others) > 0 && !isBrief {
		text += " " + strings.Join(describe(others), "; ") + "."
	}
	return text
}

// DescribeAnalysis gives the range of each protocol's ratio to the first, and where rankings change.
func DescribeAnalysis(s *selection.Study, a selection.Analysis, c results.Column) Finding {
	base := a.Baseline[0]
	var sentences []string
	for _, g := range a.Baseline[1:] {
		if r, ok := a.FindRatioRange(c, g.Label, base.Label); ok {
			sentence := fmt.Sprintf("%s/%s is %s", s.ProtocolName(g.Label), s.ProtocolName(base.Label),
				formatRatio(r.Baseline))
			if formatRatio(r.Low) == formatRatio(r.High) {
				sentences = append(sentences, sentence+" under every change.")
			} else {
				sentences = append(sentences, fmt.Sprintf("%s, and ranges from %s (%s) to %s (%s).",
					sentence, formatRatio(r.Low), r.LowAt, formatRatio(r.High), r.HighAt))
			}
		}
	}
	if len(sentences) > 0 {
		sentences = append(sentences, describeRankChanges(s, a, c, false))
	} else {
		sentences = append(sentences, describeOwnRange(s, a, c))
	}
	heading := joinWords(selection.Capitalize(getMetricName(s, c)), describeLocation(s, a.Point))
	return Finding{Text: heading + ": " + strings.Join(sentences, " ")}
}

// describeOwnRange gives the range of the first protocol's value, where there is no ratio.
func describeOwnRange(s *selection.Study, a selection.Analysis, c results.Column) string {
	label := a.Baseline[0].Label
	variations := slices.DeleteFunc(slices.Clone(a.Variations), func(v selection.Variation) bool {
		return !selection.IsQualified(v.Groups.Find(label), c)
	})
	if len(variations) == 0 {
		return "no change gave a reliable value."
	}
	getValue := func(v selection.Variation) float64 { return v.Groups.Find(label).Estimate(c).Value }
	slices.SortStableFunc(variations, func(a, b selection.Variation) int {
		return cmp.Compare(getValue(a), getValue(b))
	})
	low, high := variations[0], variations[len(variations)-1]
	return fmt.Sprintf("%s ranges from %s (%s) to %s (%s).", s.ProtocolName(label), c.Format(getValue(low)),
		low.Name, c.Format(getValue(high)), high.Name)
}

// DescribeCPUScale says whether the ranking by throughput survives a sweep of cpu_scale. It
// returns "" for a study without that sweep.
func DescribeCPUScale(s *selection.Study) string {
	const key = "cpu_scale"
	if !slices.Contains(s.Axes, key) {
		return ""
	}
	var flips []string
	describeFacet := func(g *results.Group) string { return s.DescribePoint(g.Point.Without(key)) }
	for _, facet := range s.Groups.Partition(describeFacet) {
		scales := facet.Groups.ByAxis(key)
		for i, baseline := range scales {
			analysis := selection.Analysis{Baseline: baseline.Groups}
			for _, scale := range scales[i+1:] {
				analysis.Variations = append(analysis.Variations, selection.Variation(scale))
			}
			for _, change := range analysis.ListRankChanges(results.Throughput) {
				if !change.IsTie && !change.WasTie {
					flip := fmt.Sprintf("%s trails %s at factor %s but leads at %s", s.ProtocolName(change.Leader),
						s.ProtocolName(change.Trailer), baseline.Name, change.Variation)
					flips = append(flips, strings.TrimPrefix(facet.Name+": "+flip, ": "))
				}
			}
		}
	}
	if len(flips) == 0 {
		return "No ranking by throughput flips when all CPU costs are scaled together."
	}
	return "The ranking by throughput depends on the CPU costs. " + strings.Join(flips, "; ") + "."
}
