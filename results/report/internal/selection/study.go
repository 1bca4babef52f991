package selection

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
)

// Study is a study with its runs.
type Study struct {
	results.Study
	Groups     Groups
	Identities map[string]chart.Identity
	// Sensitivity is the study that repeats this one under changes to the model, or nil.
	Sensitivity *Study

	// axes caches the results of GetAxis.
	axes map[string]results.Axis
}

// ListStudies returns the studies that have runs. Transactions and single commands are not the
// same work, so a study with both becomes two.
func ListStudies(set *results.Set, identities map[string]chart.Identity) (studies []*Study) {
	groups := Groups(results.GroupRuns(set.Finished))
	for _, description := range set.Studies {
		own := groups.Filter(func(g *results.Group) bool { return g.Study == description.Name })
		hasTransactions := map[string]bool{}
		for _, protocol := range own.ByProtocol() {
			hasTransactions[protocol.Name] = protocol.Groups.ContainsRun(IsTransactional)
		}
		getKind := func(g *results.Group) string { return fmt.Sprint(hasTransactions[g.Label]) }
		for _, kind := range own.Partition(getKind) {
			studies = append(studies, &Study{Study: description, Groups: kind.Groups, Identities: identities,
				axes: map[string]results.Axis{}})
		}
	}
	for _, study := range studies {
		for _, other := range studies {
			if other.SensitivityOf == study.Name && study.Groups.Find(other.Groups[0].Label) != nil {
				study.Sensitivity = other
			}
		}
	}
	return studies
}

// ProtocolName returns the proper name of a protocol label.
func (s *Study) ProtocolName(label string) string { return cmp.Or(s.Identities[label].Name, label) }

// ColumnName returns a column's name in words.
func (s *Study) ColumnName(c results.Column) string {
	if c != results.Throughput {
		return c.Name()
	}
	name := "throughput"
	if s.Groups.ContainsRun(IsTransactional) {
		name = "goodput"
	}
	if s.Groups.IsPeakSearch() {
		return "peak " + name
	}
	return name
}

// LastAxis returns the key of the innermost sweep, or "".
func (s *Study) LastAxis() string {
	if len(s.Axes) == 0 {
		return ""
	}
	return s.Axes[len(s.Axes)-1]
}

// GetAxis returns the description of a swept key.
func (s *Study) GetAxis(key string) results.Axis {
	axis, isKnown := s.axes[key]
	if !isKnown {
		axis = s.Axis(key, ListNames(s.Groups.ByAxis(key)))
		s.axes[key] = axis
	}
	if key == results.Case {
		axis.Values = nil
	}
	return axis
}

// DescribePoint gives "slow disk, Zipf skew 0.5".
func (s *Study) DescribePoint(point results.Point) string {
	parts := make([]string, len(point))
	for i, v := range point {
		switch v.Key {
		case results.Case, results.ParameterAxis, results.SettingAxis:
			parts[i] = v.Value
		case ConflictAxis:
			parts[i] = v.Value + " conflicts"
		default:
			axis := s.GetAxis(v.Key)
			parts[i] = axis.Label + " " + v.Value
			if count, isNumber := axis.Values[v.Value]; isNumber && slices.Contains(countAxes, v.Key) {
				parts[i] = humanize.Commaf(count) + " " + axis.Label
				if count == 1 && !strings.Contains(axis.Label, "/") {
					parts[i] = strings.TrimSuffix(parts[i], "s")
				}
			}
		}
	}
	return strings.Join(parts, ", ")
}

// countAxes are the swept keys whose label is what they count, as in "16 clients".
var countAxes = []string{"clients.count", "clients.rate", "cluster.replicas", "machine.cores", "workload.keys"}

// ConflictAxis is the swept key that findings and the scoreboard call "conflicts".
const ConflictAxis = "workload.conflict"

// IsLoadSweep reports whether the innermost sweep raises the load.
func (s *Study) IsLoadSweep() bool {
	return s.LastAxis() == "clients.rate" || s.LastAxis() == "clients.count"
}

// StallColumn returns the column for an outage. Reads may hide one, so it is that of writes if
// the runs have it.
func (s *Study) StallColumn() results.Column {
	if s.Groups.HasPositive(results.LongestWriteStall) {
		return results.LongestWriteStall
	}
	return results.LongestStall
}

// ListCharts returns the study's charts, or else those that fit its shape.
func (s *Study) ListCharts() (charts []results.Chart) {
	if len(s.Charts) > 0 {
		return s.Charts
	}
	addIf := func(applies bool, kind results.ChartKind, y results.Column, log bool) {
		if applies {
			charts = append(charts, results.Chart{Kind: kind, Y: y, Log: log})
		}
	}
	isSwept, hasFaults := len(s.Axes) > 0, s.Groups.HasFaults()
	hasFastPath, hasTransactions := s.Groups.HasPositive(results.FastPath), s.Groups.ContainsRun(IsTransactional)
	hasTimeline := s.Groups.ContainsRun(func(r *results.Run) bool { return len(r.Timeline) > 0 })
	variesOverTime := hasFaults || s.Groups.ContainsRun(func(r *results.Run) bool { return len(r.Phases) > 0 })
	if s.IsLoadSweep() {
		for _, y := range []results.Column{results.P50, results.P99} {
			charts = append(charts,
				results.Chart{Kind: results.ChartLines, X: string(results.Throughput), Y: y, Log: true})
		}
	}
	addIf(variesOverTime && !isSwept, results.ChartTimeline, results.Throughput, false)
	addIf(variesOverTime && !isSwept, results.ChartTimeline, results.P99, true)
	addIf(hasFaults && isSwept, results.ChartLines, s.StallColumn(), false)
	addIf(s.Groups.IsPeakSearch(), results.ChartLines, results.Throughput, false)
	addIf(true, results.ChartLines, results.P50, false)
	addIf(true, results.ChartLines, results.P99, false)
	addIf(!s.Groups.IsPeakSearch(), results.ChartLines, results.Throughput, false)
	addIf(true, results.ChartLines, results.RTTs, false)
	addIf(hasTransactions, results.ChartLines, results.AbortRate, false)
	addIf(hasTransactions, results.ChartLines, results.LockHold, false)
	addIf(isSwept && hasFastPath, results.ChartLines, results.FastPath, false)
	addIf(hasFastPath, results.ChartPaths, results.FastPath, false)
	addIf(len(s.Groups.ListValues(results.BySite)) > 1, results.ChartSites, results.P50, false)
	addIf(!isSwept, results.ChartTail, results.P99, true)
	addIf(!isSwept, results.ChartSplit, results.Mean, false)
	addIf(variesOverTime && isSwept && hasTimeline, results.ChartTimeline, results.Throughput, false)
	gauges := map[results.Column][]int64{}
	for _, g := range s.Groups {
		maps.Copy(gauges, g.Runs[0].Gauges)
	}
	for _, gauge := range slices.Sorted(maps.Keys(gauges)) {
		addIf(!isSwept, results.ChartTimeline, gauge, false)
	}
	return charts
}

// Capitalize raises the first letter, unless the first word is a name such as p99.
func Capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if next, _ := utf8.DecodeRuneInString(text[size:]); size == 0 || unicode.IsDigit(next) {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

func formatTitle(name, unit string) string {
	if unit == "" {
		return Capitalize(name)
	}
	return Capitalize(name) + " (" + unit + ")"
}
