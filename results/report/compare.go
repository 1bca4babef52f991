package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
	"github.com/quorumlab/quorumlab/results/report/internal/findings"
	"github.com/quorumlab/quorumlab/results/report/internal/selection"
)

// directoryAxis keeps the sets' runs apart in the CSV files, so that none count as repeats of
// another set's.
const directoryAxis = "folder"

// Compare adds to files one report of several sets, which names tells apart. It returns the table
// of each set's paired differences from the first.
func Compare(files *results.Files, sets []*results.Set, names []string) (*Table, error) {
	r, originals := newComparison(sets, names)
	differences := r.tabulateDifferences(originals, names)
	files.AddCSV("comparison.csv", differences.rows)
	first := &section{Name: "comparison", Figures: []*figure{differences}}
	r.sections = slices.Insert(r.sections, 0, first)
	r.headlines = []headline{{Section: first, Text: differences.Finding.Text}}
	return differences.Table, r.Render(files)
}

// newComparison returns the report of several sets, and each protocol's identity by its own label.
func newComparison(sets []*results.Set, names []string) (*Report, map[string]chart.Identity) {
	joint, separate := joinSets(sets, names)
	var original results.Study
	for _, study := range separate.Studies {
		original.Protocols = append(original.Protocols, study.Protocols...)
	}
	originals := chart.AssignIdentities([]results.Study{original})
	identities := map[string]chart.Identity{}
	for label, identity := range originals {
		for i, name := range names {
			style := identity.Style
			style.Filled, style.Dashes = i%2 == 1, chart.GetStyle(i).Dashes
			identities[qualifyLabel(label, name)] = chart.Identity{Name: qualifyLabel(identity.Name, name),
				Style: style}
		}
	}
	r := newReport(joint, identities)
	r.tables = separate
	return r, originals
}

func qualifyLabel(label, setName string) string { return label + " (" + setName + ")" }

// joinSets returns the runs of all sets twice: with the set's name in each label, for charts, and
// with it as a further axis, for the CSV files.
func joinSets(sets []*results.Set, names []string) (joint, separate *results.Set) {
	joint = &results.Set{Manifest: sets[0].Manifest}
	joint.Name, joint.Studies, joint.Runs, joint.Shard, joint.Shards = findings.JoinList(names), nil, 0, 1, 1
	joint.About = fmt.Sprintf("Differences are from %s, seed by seed.", names[0])
	separate = &results.Set{Studies: []results.Study{{Axes: []string{directoryAxis}}}}
	for i, set := range sets {
		// Single studies are compared whatever their names.
		getStudyName := func(name string) string {
			if len(set.Studies) == 1 && len(sets[0].Studies) == 1 {
				return sets[0].Studies[0].Name
			}
			return name
		}
		for _, study := range set.Studies {
			study.Name, study.Claims, study.Published = getStudyName(study.Name), nil, nil
			study.Setup, study.Charts = names[i]+" has "+study.Setup, slices.Clone(study.Charts)
			for j := range study.Charts {
				if relative := &study.Charts[j].Relative; *relative != "" {
					*relative = qualifyLabel(*relative, names[i])
				}
			}
			index := slices.IndexFunc(joint.Studies, func(s results.Study) bool { return s.Name == study.Name })
			if index < 0 {
				joint.Studies = append(joint.Studies, study)
				continue
			}
			joint.Studies[index].Setup += ". " + study.Setup
			// The sets may sweep different values, so the axes are inferred from all of them.
			joint.Studies[index].AxisInfo = nil
		}
		for _, run := range set.Finished {
			renamed, located := *run, *run
			renamed.Study, renamed.Label = getStudyName(run.Study), qualifyLabel(run.Label, names[i])
			located.Point = append(slices.Clip(run.Point), results.AxisValue{Key: directoryAxis, Value: names[i]})
			joint.Finished, separate.Finished = append(joint.Finished, &renamed), append(separate.Finished, &located)
		}
		separate.Studies = append(separate.Studies, set.Studies...)
		joint.Runs += set.MissingRunCount() + len(set.Finished)
	}
	return joint, separate
}

// tabulateDifferences pairs each group of the first set with its counterparts in the others.
func (r *Report) tabulateDifferences(protocols map[string]chart.Identity, names []string) *figure {
	f := &figure{Name: "differences", Title: "Differences from " + names[0], Verdict: r.verdict}
	f.Caption = "A difference is beyond the noise if its 95% interval, " +
		"over pairs of runs with the same seed, excludes zero."
	f.Table = &Table{
		Header: []string{"study", "at", "protocol", "metric", "of", names[0], "it", "error",
			"paired difference", "beyond noise"},
		TextColumnCount: 5,
	}
	f.rows = [][]string{{"study", "point", "protocol", "column", "folder", "base", "value", "error", "difference",
		"difference_margin", "beyond_noise"}}
	originalLabels := map[string]string{}
	for label := range protocols {
		originalLabels[qualifyLabel(label, names[0])] = label
	}
	significantCount, largestError := 0, 0.0
	addRow := func(label, name string, c results.Column, base, other *results.Group) {
		before, after, difference := base.Estimate(c).Value, other.Estimate(c).Value, other.PairedDifference(c, base)
		relativeError, isSignificant, answer := after/before-1, difference.Low > 0 || difference.High < 0, "no"
		if isSignificant {
			significantCount, answer = significantCount+1, "yes"
		} else if !difference.HasInterval() {
			answer = "needs repeats"
		}
		if math.Abs(relativeError) > math.Abs(largestError) {
			largestError = relativeError
		}
		f.Table.Rows = append(f.Table.Rows, []string{
			base.Study, base.Point.String(), protocols[label].Name, c.Name(), name, c.Format(before), c.Format(after),
			findings.FormatSignedPercent(relativeError), selection.FormatEstimate(difference), answer,
		})
		row := []string{base.Study, base.Point.String(), label, string(c), name}
		for _, x := range []float64{before, after, relativeError, difference.Value,
			difference.High - difference.Value} {
			row = append(row, results.FormatCSVNumber(x))
		}
		f.rows = append(f.rows, append(row, strconv.FormatBool(isSignificant)))
	}
	for _, s := range r.sections {
		for _, base := range s.study.Groups {
			label, isOfFirstSet := originalLabels[base.Label]
			for _, name := range names[1:] {
				if other := s.study.Groups.At(base.Point).Find(qualifyLabel(label, name)); isOfFirstSet &&
					other != nil {
					for _, c := range []results.Column{results.P50, results.P99, results.Throughput} {
						addRow(label, name, c, base, other)
					}
				}
			}
		}
	}
	f.Finding.Text = fmt.Sprintf("%d of %d values differ by more than the noise; the largest error is %s.",
		significantCount, len(f.Table.Rows), findings.FormatSignedPercent(largestError))
	if len(f.Table.Rows) == 0 {
		f.Finding.Text = "The directories have no protocol and point in common, so nothing is paired."
	}
	return f
}
