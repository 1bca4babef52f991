// Package findings words what the selected data show. Every sentence is computed from typed
// values, calls a difference within the noise a tie, and rests on no disqualified value.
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

// maxClauses limits the protocols whose difference from the baseline one finding spells out.
const maxClauses = 3

// position is one place at which the protocols are compared: a point of a sweep, or a site.
type position struct {
	// value is "50%", and phrase is "at 50% conflicts". Both are empty for the only position.
	value, phrase string
	groups        selection.Groups
}

// comparison sets protocols against a baseline protocol, by one column, at some positions.
type comparison struct {
	column    results.Column
	metric    string
	baseline  string
	positions []position
	// isOrdered says that the positions are ascending values of a number.
	isOrdered bool
	getName   func(label string) string
}

// outcome is one protocol's ratio to the baseline at one position.
type outcome struct {
	position
	ratio float64
	// direction is -1 for a lower value, 0 for a tie and 1 for a higher value.
	direction int
}

// contender is a protocol with its outcomes at the positions where both values qualify.
type contender struct {
	label    string
	outcomes []outcome
}

// listLabels returns the protocols that have the column somewhere.
func (c *comparison) listLabels() (labels []string) {
	for _, p := range c.positions {
		for _, g := range p.groups {
			if len(g.Samples(c.column)) > 0 {
				labels = append(labels, g.Label)
			}
		}
	}
	return selection.RemoveDuplicates(labels)
}

// listContenders returns the comparable protocols: first those that beat the baseline somewhere,
// then by the size of their largest difference.
func (c *comparison) listContenders() (contenders []contender) {
	for _, label := range c.listLabels() {
		entry := contender{label: label}
		for _, p := range c.positions {
			ratio, isTie, ok := p.groups.CompareQualified(c.column, label, c.baseline)
			if ok && isTie {
				entry.outcomes = append(entry.outcomes, outcome{p, ratio, 0})
			} else if ok {
				entry.outcomes = append(entry.outcomes, outcome{p, ratio, cmp.Compare(ratio, 1)})
			}
		}
		if label != c.baseline && len(entry.outcomes) > 0 {
			contenders = append(contenders, entry)
		}
	}
	getPriority := func(entry contender) (gain, loss float64) {
		for _, o := range entry.outcomes {
			if size := math.Abs(math.Log(o.ratio)); c.isGain(o) {
				gain = max(gain, size)
			} else if o.direction != 0 {
				loss = max(loss, size)
			}
		}
		return gain, loss
	}
	slices.SortStableFunc(contenders, func(a, b contender) int {
		gainA, lossA := getPriority(a)
		gainB, lossB := getPriority(b)
		return cmp.Or(cmp.Compare(gainB, gainA), cmp.Compare(lossB, lossA))
	})
	return contenders
}

func (c *comparison) isGain(o outcome) bool {
	return o.direction != 0 && o.direction > 0 == c.column.IsHigherBetter()
}

// describe returns the finding. It has no Subject if nothing could be compared.
func (c *comparison) describe() Finding {
	labels := c.listLabels()
	if len(labels) > 0 && !slices.Contains(labels, c.baseline) {
		c.baseline = labels[0]
	}
	finding := Finding{Column: c.column, Baseline: c.baseline}
	if len(labels) == 1 {
		finding.Text, finding.Subject = c.describeLoneProtocol()
		return finding
	}
	var sentences, tied []string
	omittedCount, lastPredicate := 0, ""
	for _, entry := range c.listContenders() {
		finding.Subject = cmp.Or(finding.Subject, entry.label)
		if !slices.ContainsFunc(entry.outcomes, func(o outcome) bool { return o.direction != 0 }) {
			tied = append(tied, c.getName(entry.label))
			continue
		}
		predicate := c.describeContender(entry, "it")
		switch {
		case len(sentences) == 0:
			sentences = append(sentences, fmt.Sprintf("Against %s, %s %s.", c.getName(c.baseline),
				c.getName(entry.label), c.describeContender(entry, c.metric)))
		case len(sentences) >= maxClauses:
			omittedCount++
		case predicate == lastPredicate:
			sentences = append(sentences, fmt.Sprintf("So does %s.", c.getName(entry.label)))
		default:
			sentences = append(sentences, fmt.Sprintf("%s %s.", c.getName(entry.label), predicate))
		}
		lastPredicate = predicate
	}
	if len(sentences) == 0 && len(tied) > 0 {
		sentences = append(sentences,
			fmt.Sprintf("%s tie on %s.", JoinList(append([]string{c.getName(c.baseline)}, tied...)), c.metric))
	} else if len(tied) > 0 {
		sentences = append(sentences,
			fmt.Sprintf("%s %s with %s.", JoinList(tied), pluralize(len(tied), "ties", "tie"), c.getName(c.baseline)))
	}
	if omittedCount > 0 {
		sentences = append(sentences,
			fmt.Sprintf("%d more %s too.", omittedCount, pluralize(omittedCount, "differs", "differ")))
	}
	if len(sentences) == 0 {
		sentences = append(sentences, fmt.Sprintf("The protocols cannot be compared on %s.", c.metric))
	}
	finding.Text = strings.Join(append(sentences, c.describeExclusions()...), " ")
	return finding
}

// describeExclusions names the protocols that have a disqualified value somewhere, and why.
func (c *comparison) describeExclusions() (sentences []string) {
	namesByCaveat := map[results.Caveat][]string{}
	var caveats []results.Caveat
	for _, p := range c.positions {
		for _, g := range p.groups {
			if caveat, isDisqualified := g.Disqualifier(c.column); isDisqualified {
				caveats = append(caveats, caveat)
				namesByCaveat[caveat] = append(namesByCaveat[caveat], c.getName(g.Label))
			}
		}
	}
	for _, caveat := range selection.RemoveDuplicates(caveats) {
		names := namesByCaveat[caveat]
		sentences = append(sentences, fmt.Sprintf("Left out (%s): %d %s of %s.",
			caveat.Name, len(names), pluralize(len(names), "value", "values"),
			JoinList(selection.RemoveDuplicates(names))))
	}
	return sentences
}

func (c *comparison) describeLoneProtocol() (text, subject string) {
	positions := slices.DeleteFunc(slices.Clone(c.positions), func(p position) bool {
		return !selection.IsQualified(p.groups.Find(c.baseline), c.column)
	})
	if len(positions) == 0 {
		text = fmt.Sprintf("%s has no reliable value of %s.", c.getName(c.baseline), c.metric)
		return strings.Join(append([]string{text}, c.describeExclusions()...), " "), ""
	}
	getValue := func(p position) float64 { return p.groups.Find(c.baseline).Estimate(c.column).Value }
	if !c.isOrdered {
		slices.SortStableFunc(positions, func(a, b position) int { return cmp.Compare(getValue(a), getValue(b)) })
	}
	first, last := positions[0], positions[len(positions)-1]
	text = fmt.Sprintf("%s of %s: %s", selection.Capitalize(c.metric), c.getName(c.baseline),
		joinWords(c.column.Format(getValue(first)), first.phrase))
	if len(positions) > 1 {
		text += ", and " + joinWords(c.column.Format(getValue(last)), last.phrase)
	}
	return strings.Join(append([]string{text + "."}, c.describeExclusions()...), " "), c.baseline
}

// describeContender returns a predicate such as "cuts median latency by 39% without conflicts".
func (c *comparison) describeContender(entry contender, metric string) string {
	outcomes := entry.outcomes
	first, last := outcomes[0], outcomes[len(outcomes)-1]
	if len(outcomes) == 1 {
		value := first.groups.Find(entry.label).Estimate(c.column).Value
		base := first.groups.Find(c.baseline).Estimate(c.column).Value
		values := fmt.Sprintf("(%s against %s)", c.column.Format(value), c.column.Format(base))
		return joinWords(describeChange(metric, first.ratio, first.ratio), first.phrase, values)
	}
	byRatio := func(a, b outcome) int { return cmp.Compare(a.ratio, b.ratio) }
	lowest, highest := slices.MinFunc(outcomes, byRatio), slices.MaxFunc(outcomes, byRatio)
	// The outcomes from index turn on are the final run of one direction.
	turn := len(outcomes) - 1
	for turn > 0 && outcomes[turn-1].direction == last.direction {
		turn--
	}
	const steadyRange = 1.1 // ratios this close are given as one range
	describeAt := func(metric string, o outcome) string {
		return joinWords(describeChange(metric, o.ratio, o.ratio), o.phrase)
	}
	isOneTurn := !slices.ContainsFunc(outcomes[:turn], func(o outcome) bool { return o.direction != first.direction })
	switch {
	case turn == 0 && (!c.isOrdered || highest.ratio < steadyRange*lowest.ratio):
		return describeChange(metric, lowest.ratio, highest.ratio)
	case !c.isOrdered || !isOneTurn && first.direction == last.direction:
		return describeExtremes(metric, outcomes)
	case first.direction == 0:
		differing := outcomes[slices.IndexFunc(outcomes, func(o outcome) bool { return o.direction != 0 })-1]
		return fmt.Sprintf("ties up to %s, and %s", differing.value, describeAt(metric, last))
	case last.direction == 0:
		difference := "gap"
		if c.isGain(first) && c.column.HasDirection() {
			difference = "gain"
		}
		if turn == len(outcomes)-1 {
			return fmt.Sprintf("%s, and the %s is gone at %s", describeAt(metric, first), difference, last.value)
		}
		return fmt.Sprintf("%s, and the %s is gone from %s on", describeAt(metric, first), difference,
			outcomes[turn].value)
	}
	if first.direction == last.direction && max(first.ratio, last.ratio) < 2 {
		return fmt.Sprintf("%s, and by %s %s", describeAt(metric, first), formatPercent(math.Abs(last.ratio-1)),
			last.phrase)
	}
	return describeAt(metric, first) + ", and " + describeAt("it", last)
}

// describeExtremes words outcomes of mixed direction that have no order.
func describeExtremes(metric string, outcomes []outcome) string {
	var clauses []string
	for _, direction := range []int{-1, 1} {
		own := slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return o.direction != direction })
		if len(own) == 0 {
			continue
		}
		extreme := slices.MaxFunc(own, func(a, b outcome) int { return direction * cmp.Compare(a.ratio, b.ratio) })
		change := describeChange(metric, extreme.ratio, extreme.ratio)
		if len(own) == 1 {
			clauses = append(clauses, joinWords(change, extreme.phrase))
		} else {
			clauses = append(clauses, fmt.Sprintf("%s at most (%s)", change, extreme.phrase))
		}
		metric = "it"
	}
	tieCount := len(slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return o.direction != 0 }))
	if tieCount > 0 {
		clauses = append(clauses, fmt.Sprintf("ties in %d of %d", tieCount, len(outcomes)))
	}
	return JoinList(clauses)
}

// describeChange words ratios from low to high, which are on one side of 1.
func describeChange(metric string, low, high float64) string {
	switch {
	case math.IsInf(high, 1):
		return fmt.Sprintf("raises %s from zero", metric)
	case high < 1:
		return fmt.Sprintf("cuts %s by %s", metric, formatRange(formatPercent(1-high), formatPercent(1-low)))
	case low < 2:
		return fmt.Sprintf("raises %s by %s", metric, formatRange(formatPercent(low-1), formatPercent(high-1)))
	}
	return fmt.Sprintf("multiplies %s by %s", metric, formatRange(formatFactor(low), formatFactor(high)))
}

// formatPercent rounds a fraction to whole percent, but never to none or all of it.
func formatPercent(fraction float64) string {
	switch {
	case fraction > 0 && fraction < 0.005:
		return "under 1%"
	case fraction >= 0.995 && fraction < 1:
		return "over 99%"
	}
	return fmt.Sprintf("%.0f%%", 100*fraction)
}

func formatFactor(x float64) string {
	if x < 10 {
		return fmt.Sprintf("%.1f", x)
	}
	return results.FormatNumber(math.Round(x))
}

func formatRange(low, high string) string {
	if low == high {
		return low
	}
	return low + " to " + high
}

func pluralize(count int, singular, plural string) string {
	if count == 1 {
		return singular
	}
	return plural
}

// joinWords joins the non-empty phrases with spaces.
func joinWords(phrases ...string) string {
	return strings.Join(slices.DeleteFunc(phrases, func(phrase string) bool { return phrase == "" }), " ")
}

// JoinList gives "a, b and c".
func JoinList(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}
