package findings

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
	"github.com/quorumlab/quorumlab/results/report/internal/selection"
)

// Finding is what one figure shows.
type Finding struct {
	Text string
	// Column is the compared metric. It is empty if the finding is no comparison.
	Column results.Column
	// Subject is the label of the first protocol that Text compares with Baseline. It is empty
	// if no qualified value supports a comparison.
	Subject, Baseline string
}

// Describe returns the finding of a view.
func Describe(v *selection.View) Finding {
	var finding Finding
	switch kind := v.Request.Kind; {
	case kind == results.ChartSplit:
		finding.Text = describeSplit(v)
	case kind == results.ChartPaths:
		finding.Text = describePaths(v)
	case kind == results.ChartCDF:
		finding.Text = describeMedians(v)
	case kind == results.ChartTimeline && hasPhaseFinding(v):
		finding.Text = describePhases(v)
	case kind == results.ChartTimeline && v.Request.Y != results.Throughput:
		finding.Text = describeTimelinePeaks(v)
	case kind == results.ChartLines && v.XColumn() == results.Throughput && v.Study.IsLoadSweep():
		finding = describeLoad(v)
	default:
		finding = newComparison(v).describe()
	}
	if v.Facet != "" {
		finding.Text = selection.Capitalize(v.Facet) + ": " + finding.Text
	}
	return finding
}

// metricNames are the words that a colleague would use in a sentence, where they differ from the
// column's name on an axis.
var metricNames = map[results.Column]string{
	results.P50:               "median latency",
	results.RTTs:              "the round-trip count",
	results.WANRTTs:           "the WAN round-trip count",
	results.LongestStall:      "the longest stall",
	results.LongestWriteStall: "the longest write stall",
}

func getMetricName(s *selection.Study, c results.Column) string {
	return cmp.Or(metricNames[c], s.ColumnName(c))
}

func newComparison(v *selection.View) *comparison {
	column := v.Study.FindingColumn(v.Request)
	if v.Request.Kind == results.ChartTail {
		column = v.Groups.ChooseTailColumn(results.P999)
	}
	c := &comparison{column: column, metric: getMetricName(v.Study, column)}
	c.getName = func(label string) string {
		name := v.ProtocolName(label)
		if strings.Contains(name, " ") && name == strings.ToLower(name) {
			return "“" + name + "”" // it would otherwise read as part of the sentence
		}
		return name
	}
	c.baseline = cmp.Or(v.Request.Relative, v.Groups[0].Label)
	points, constantAxes := v.Groups.ByPoint(), listConstantAxes(v)
	for _, subset := range v.Subsets {
		for _, point := range subset.Groups.ByPoint() {
			p := position{phrase: "for " + subset.Name, groups: point.Groups}
			if slices.Equal(v.Request.By, []results.Dimension{results.BySite}) {
				p.phrase = "in " + subset.Name
			}
			if len(points) > 1 {
				p.phrase += " " + describeLocation(v.Study, point.Groups[0].Point.Without(constantAxes...))
			}
			c.positions = append(c.positions, p)
		}
	}
	if len(v.Subsets) > 0 {
		return c
	}
	for _, point := range points {
		p := position{groups: point.Groups}
		if len(points) > 1 {
			p.value = point.Groups[0].Point.Get(v.Axis)
			p.phrase = describeLocation(v.Study, point.Groups[0].Point.Without(constantAxes...))
		}
		c.positions = append(c.positions, p)
	}
	numbers := v.Study.GetAxis(v.Axis).Values
	c.isOrdered = numbers != nil && len(points) == len(v.Groups.ByAxis(v.Axis))
	if c.isOrdered {
		slices.SortStableFunc(c.positions, func(a, b position) int {
			return cmp.Compare(numbers[a.value], numbers[b.value])
		})
	}
	return c
}

// listConstantAxes returns the swept keys that have one value within a view.
func listConstantAxes(v *selection.View) []string {
	return slices.DeleteFunc(slices.Clone(v.Study.Axes), func(key string) bool { return len(v.Groups.ByAxis(key)) > 1 })
}

// describeLocation words a point as a phrase, such as "at 50% conflicts".
func describeLocation(s *selection.Study, point results.Point) string {
	switch {
	case len(point) == 0:
		return ""
	case len(point) == 1 && point[0].Key == results.Case:
		return "in “" + point[0].Value + "”"
	case len(point) == 1 && point[0].Key == selection.ConflictAxis &&
		s.GetAxis(point[0].Key).Values[point[0].Value] == 0:
		return "without conflicts"
	}
	return "at " + s.DescribePoint(point)
}

// describeLoad ranks the highest load that each protocol kept up with, and compares latency at
// the lightest load.
func describeLoad(v *selection.View) Finding {
	whole := v.Study.Groups.Filter(func(g *results.Group) bool { return v.Groups.At(g.Point).Find(g.Label) != nil })
	var tiers []string
	for _, tier := range whole.ListFastestSteady().Rank(results.Throughput) {
		var names, values []string
		for _, g := range tier {
			names = append(names, v.ProtocolName(g.Label))
		}
		slices.SortFunc(tier, selection.CompareBy(results.Throughput))
		for _, g := range []*results.Group{tier[0], tier[len(tier)-1]} {
			values = append(values, results.FormatNumber(g.Estimate(results.Throughput).Value))
		}
		tiers = append(tiers, formatRange(values[0], values[1])+" ops/s for "+JoinList(names))
	}
	c := newComparison(v)
	c.positions, c.metric = []position{{groups: c.positions[0].groups}}, c.metric+" at the lightest load"
	finding := c.describe()
	if len(tiers) > 0 {
		finding.Text += fmt.Sprintf(" The highest %s sustained among the loads tried is %s.",
			v.Study.ColumnName(results.Throughput), strings.Join(tiers, "; "))
	}
	return finding
}

// findLargest returns the column with the highest mean in g.
func findLargest(g *results.Group, columns []results.Column) results.Column {
	return slices.MaxFunc(columns, func(a, b results.Column) int {
		return cmp.Compare(g.Estimate(a).Value, g.Estimate(b).Value)
	})
}

func describeSplit(v *selection.View) string {
	var clauses []string
	for _, g := range v.Groups {
		largest := findLargest(g, selection.LatencyComponents)
		clauses = append(clauses, fmt.Sprintf("%s (%s) for %s", largest.Name(),
			largest.Format(g.Estimate(largest).Value), v.ProtocolName(g.Label)))
	}
	return "The largest part of latency is " + JoinList(clauses) + "."
}

func describePaths(v *selection.View) string {
	measured := v.Groups.Filter(func(g *results.Group) bool { return len(g.Samples(results.FastPath)) > 0 })
	slowest := slices.MinFunc(measured, selection.CompareBy(results.FastPath))
	reason := findLargest(slowest, v.Groups.ListSlowPaths())
	if !(slowest.Estimate(reason).Value > 0) {
		return "No operation left the fast path."
	}
	return fmt.Sprintf("The fast path is rarest for %s (%s). The main reason: %s.",
		joinWords(v.ProtocolName(slowest.Label),
			describeLocation(v.Study, slowest.Point.Without(listConstantAxes(v)...))),
		results.FastPath.Format(slowest.Estimate(results.FastPath).Value), reason.Name())
}

func describeMedians(v *selection.View) string {
	var clauses []string
	for _, g := range v.Groups {
		if median := g.Reduce(v.Request.Y, results.StatisticMedian); !math.IsNaN(median) {
			clauses = append(clauses, v.Request.Y.Format(median)+" for "+v.DescribeGroup(g))
		}
	}
	return fmt.Sprintf("Median %s: %s.", v.Study.ColumnName(v.Request.Y), strings.Join(clauses, "; "))
}

func describeTimelinePeaks(v *selection.View) string {
	var clauses []string
	for _, series := range v.Chart.ListSeries() {
		if len(series.Points) == 0 {
			continue
		}
		peak := slices.MaxFunc(series.Points, func(a, b chart.Point) int { return cmp.Compare(a.Value, b.Value) })
		if !math.IsNaN(peak.Value) {
			clauses = append(clauses, v.Request.Y.Format(peak.Value)+" for "+series.Name)
		}
	}
	return fmt.Sprintf("%s at its highest: %s.", selection.Capitalize(v.Study.ColumnName(v.Request.Y)),
		JoinList(clauses))
}

// DescribeSetup says where the groups' values come from.
func DescribeSetup(s *selection.Study, groups selection.Groups) string {
	return fmt.Sprintf("%s: %s.", selection.Capitalize(groups.DescribeSource()), s.Setup)
}

// DescribeCaveats explains each caveat's symbol.
func DescribeCaveats(caveats []results.Caveat) string {
	var sentences []string
	for _, caveat := range caveats {
		sentences = append(sentences, caveat.Symbol+" "+caveat.Description)
	}
	return strings.Join(sentences, " ")
}

// Caption returns the set-up of a view, and what a reader needs to interpret its marks.
func Caption(v *selection.View) string {
	sentences := []string{DescribeSetup(v.Study, v.Groups)}
	addIf := func(applies bool, format string, args ...any) {
		if applies {
			sentences = append(sentences, fmt.Sprintf(format, args...))
		}
	}
	kind, y := v.Request.Kind, v.Request.Y
	hasIntervals := v.Chart != nil && v.Chart.Kind != chart.Heat && v.Chart.Kind != chart.Stacks &&
		slices.ContainsFunc(v.Chart.ListPoints(), chart.Point.HasInterval)
	addIf(hasIntervals, "Error bars are 95%% intervals over the repeats.")
	sentences = append(sentences, describeRepeats(v.Groups))
	addIf(kind == results.ChartTable && len(v.Groups[0].Runs) > 1 && y != results.Max,
		"Brackets give the 95%% interval.")
	addIf(kind == results.ChartTail, "Repeats are merged, and a line ends where fewer than ten operations are slower.")
	addIf(kind == results.ChartLatencyCDF, "Repeats are merged.")
	addIf(kind == results.ChartSplit,
		"The parts are those of the critical paths of a uniform sample of the answered operations.")
	if kind == results.ChartTimeline {
		addIf(true, "Each point merges the repeats over %v.", v.TimelineInterval().Round(time.Microsecond))
		addIf(y.IsLatency(), "An operation counts at the time when it was due.")
		addIf(y.Quantile() > 0.9, "With few operations in a point, a high percentile is close to their maximum.")
	}
	addIf(v.ClippedPeak > 0, "Bursts of up to %s, as backlogs clear, are cut off at the top.", y.Format(v.ClippedPeak))
	addIf(v.OmittedCount > 0, "%d more combinations of protocol and point do not fit; summary.csv has them.",
		v.OmittedCount)
	addIf(v.FacetCount > selection.MaxFacets,
		"This is one of the first %d of %d such figures; summary.csv has all the numbers.",
		selection.MaxFacets, v.FacetCount)
	caveats := slices.Clone(v.Caveats)
	if i := slices.Index(caveats, results.CaveatOverloaded); i >= 0 && v.Chart != nil && v.Chart.Kind != chart.Heat {
		caveats[i].Symbol = "×" // the marker is crossed out
	}
	return joinWords(append(sentences, DescribeCaveats(caveats))...)
}

// describeRepeats warns if there are too few repeats for a tie to mean much.
func describeRepeats(groups selection.Groups) string {
	if len(groups.ByProtocol()) == 1 {
		return ""
	}
	switch len(groups[0].Runs) {
	case 1:
		return "With one repeat the noise is unknown, and only values within 2% count as a tie."
	case 2:
		return "With two repeats even a large difference may be within the noise."
	}
	return ""
}

// Verdict summarises the checks of some runs.
type Verdict struct {
	Text string
	// IsGood says that no run broke a promise or went unchecked.
	IsGood bool
}

// DescribeVerdict counts the verdicts of the groups' runs.
func DescribeVerdict(groups selection.Groups) Verdict {
	var runCount, okCount, unexpectedCount, expectedCount, unknownCount int
	for _, g := range groups {
		for _, r := range g.Runs {
			runCount++
			switch {
			case r.Verdict == results.VerdictOK:
				okCount++
			case r.HasUnexpectedViolation():
				unexpectedCount++
			case r.Verdict == results.VerdictViolation:
				expectedCount++
			default:
				unknownCount++
			}
		}
	}
	property := "linearizable"
	if groups.ContainsRun(selection.IsTransactional) {
		property = "strictly serializable"
		if groups.ContainsRun(func(r *results.Run) bool { return !selection.IsTransactional(r) }) {
			property = "linearizable or, with transactions, strictly serializable"
		}
	}
	clauses := []string{fmt.Sprintf("%d of %d runs are %s", okCount, runCount, property)}
	if okCount == runCount {
		return Verdict{"Verdict ok: " + clauses[0] + ".", true}
	}
	for i, count := range []int{unexpectedCount, expectedCount, unknownCount} {
		if count > 0 {
			predicate := []string{"broke a promise", "have violations that their set-up allows",
				"could not be checked"}[i]
			clauses = append(clauses, fmt.Sprint(count, " ", predicate))
		}
	}
	return Verdict{"Verdict: " + strings.Join(clauses, "; ") + ".", unexpectedCount+unknownCount == 0}
}

// DescribeScoreboard explains a scoreboard. emphasis names its mark, as in "Bold marks".
func DescribeScoreboard(b *selection.Scoreboard, emphasis string) string {
	first := b.Sources[0]
	sentences := []string{describeRepeats(first.Groups), DescribeSetup(first, first.Groups)}
	if len(b.Table.Bold) > 0 {
		rule := emphasis + " the best value of a row, and those that tie with it within the noise."
		sentences = slices.Insert(sentences, 0, rule)
	}
	for row, source := range b.Sources {
		if source != first && source != b.Sources[row-1] {
			// A set-up is a list of phrases, of which only the different ones need repeating.
			differences := slices.DeleteFunc(strings.Split(source.Setup, "; "), func(phrase string) bool {
				return slices.Contains(strings.Split(first.Setup, "; "), phrase)
			})
			text := fmt.Sprintf("%s is from %s: %s", b.Table.Rows[row][0], source.Name, strings.Join(differences, "; "))
			sentences = append(sentences, strings.TrimSuffix(text, ": ")+".")
		}
	}
	return joinWords(append(sentences, DescribeCaveats(b.Caveats))...)
}
