// Package report presents stored results: a scoreboard, findings, figures, tables and one
// self-contained page whose every sentence is computed from the data.
//
// It works in three steps. Package selection turns runs into charts that are plain data, package
// findings words what they show, and package render paints them.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/chart"
	"github.com/quorumlab/quorumlab/results/report/internal/findings"
	"github.com/quorumlab/quorumlab/results/report/internal/render"
	"github.com/quorumlab/quorumlab/results/report/internal/selection"
)

// maxHeadlines limits the findings on the first screen.
const maxHeadlines = 5

// Report is the content of a report, ready to be rendered or printed.
type Report struct {
	// Warnings name each chart that could not be drawn and, after Render, each character that
	// the font lacks.
	Warnings []string

	set        *results.Set
	scoreboard *selection.Scoreboard
	headlines  []headline
	sections   []*section
	verdict    findings.Verdict
	// tables is the set whose CSV files are written. It differs from set in a comparison.
	tables *results.Set
	// drawnCharts and failedCharts hold the outcome of each request in each study.
	drawnCharts  []results.Chart
	failedCharts []failedChart
}

type failedChart struct {
	request results.Chart
	err     error
}

// section presents one study.
type section struct {
	ID, Name, About string
	Variants        []results.Protocol
	// Notes are sentences that belong to no figure.
	Notes             []string
	Figures, Diagrams []*figure
	// Summary is the table of all protocols and points.
	Summary *figure

	study *selection.Study
}

// figure is a picture or a table, with its text.
type figure struct {
	// Name is the stem of its files.
	Name, Title, Caption string
	Finding              findings.Finding
	Verdict              findings.Verdict
	Table                *Table

	// hasExactName says that Name was requested, and is not prefixed with the section's ID.
	hasExactName bool
	// isConclusion marks a claim or a comparison with published values.
	isConclusion bool
	picture      Picture
	rows         [][]string
	svg          []byte
}

// headline is a finding on the first screen.
type headline struct {
	Section           *section
	Text, Sensitivity string
}

// Write writes a set's CSV files, figures, tables and report.html to an output directory.
func Write(dir string, set *results.Set) error {
	var files results.Files
	if err := New(set).Render(&files); err != nil {
		return err
	}
	return results.WriteFiles(dir, results.ResultsOutput, &files)
}

// New selects the data and words the findings of a set's report.
func New(set *results.Set) *Report {
	r := newReport(set, chart.AssignIdentities(set.Studies))
	var studies []*selection.Study
	for _, s := range r.sections {
		studies = append(studies, s.study)
	}
	r.scoreboard = selection.NewScoreboard(studies)
	r.chooseHeadlines()
	return r
}

func newReport(set *results.Set, identities map[string]chart.Identity) *Report {
	r := &Report{set: set, tables: set}
	var groups selection.Groups
	for _, study := range selection.ListStudies(set, identities) {
		r.sections, groups = append(r.sections, r.newSection(study)), append(groups, study.Groups...)
	}
	r.verdict = findings.DescribeVerdict(groups)
	return r
}

// CheckCharts returns an error for each requested chart that could be drawn in no study.
func (r *Report) CheckCharts() error {
	var errs []error
	for _, failed := range r.failedCharts {
		if !slices.ContainsFunc(r.drawnCharts, func(c results.Chart) bool {
			return reflect.DeepEqual(c, failed.request)
		}) {
			errs = append(errs, failed.err)
		}
	}
	return errors.Join(errs...)
}

func (r *Report) newSection(study *selection.Study) *section {
	s := &section{Name: study.Name, About: study.About, study: study}
	s.Variants = slices.DeleteFunc(slices.Clone(study.Protocols), func(p results.Protocol) bool {
		return p.Differences == ""
	})
	summary, caveats := study.Summarize(study.ProtocolName)
	s.Summary = &figure{Table: summary, Caption: findings.DescribeCaveats(caveats)}
	for _, g := range study.Groups {
		for _, run := range g.Runs {
			if run.StatusReason != "" {
				name := strings.TrimSuffix(study.ProtocolName(g.Label)+" at "+study.DescribePoint(g.Point), " at ")
				s.Notes = append(s.Notes, fmt.Sprintf("%s is %s: %s.", name, run.Status, run.StatusReason))
				break
			}
		}
	}
	if study.SensitivityOf != "" {
		s.addSensitivityFigures()
		return s
	}
	for _, claim := range study.Claims {
		s.addConclusion(findings.TestClaim(study, claim))
	}
	s.addConclusion(findings.ComparePublished(study))
	for i, request := range study.ListCharts() {
		views, err := study.Select(request)
		if err == nil {
			r.drawnCharts = append(r.drawnCharts, request)
		} else if len(study.Charts) > 0 {
			err = fmt.Errorf("chart %d of study %s (kind %s, y %s) cannot be drawn: %w", i+1, study.Name,
				request.Kind, request.Y, err)
			r.failedCharts, r.Warnings = append(r.failedCharts, failedChart{request, err}),
				append(r.Warnings, err.Error())
		}
		if names := study.ListUnusedNames(request); len(names) > 0 {
			r.Warnings = append(r.Warnings, fmt.Sprintf("chart %d of study %s has a label or color for %s, "+
				"which is no protocol, site, op, path or case of the study", i+1, study.Name, findings.JoinList(names)))
		}
		for _, view := range views {
			s.addView(view, findings.Describe(view))
		}
	}
	if note := findings.DescribeCPUScale(study); note != "" {
		s.Notes = append(s.Notes, note)
	}
	s.addDiagrams()
	return s
}

func (s *section) addConclusion(c *findings.Conclusion) {
	if c != nil {
		s.Figures = append(s.Figures, &figure{
			Name: c.Name, Title: c.Title, Caption: c.Caption, Table: c.Table, isConclusion: true,
			Finding: c.Finding, Verdict: findings.DescribeVerdict(s.study.Groups),
		})
	}
}

func (s *section) addView(v *selection.View, finding findings.Finding) {
	f := &figure{
		Name: cmp.Or(v.Request.Name, v.Name), hasExactName: v.Request.Name != "", Title: v.Title,
		Caption: findings.Caption(v), Finding: finding, Verdict: findings.DescribeVerdict(v.Groups), Table: v.Table,
	}
	if v.Chart != nil {
		f.picture, f.rows = render.DrawChart(v.Chart), v.Chart.Rows()
	}
	s.Figures = append(s.Figures, f)
}

func (s *section) addSensitivityFigures() {
	analyses := s.study.ListAnalyses()
	for _, analysis := range analyses[:min(len(analyses), selection.MaxFacets)] {
		for _, column := range s.study.ListSensitivityColumns() {
			if selection.IsQualified(analysis.Baseline[0], column) {
				s.addView(s.study.SelectSensitivity(analysis, column),
					findings.DescribeAnalysis(s.study, analysis, column))
			}
		}
	}
}

func (s *section) addDiagrams() {
	for _, g := range s.study.Groups {
		for i, diagram := range g.Runs[0].Diagrams {
			rows := [][]string{{"from", "to", "sent_ms", "arrived_ms", "text", "critical", "lost"}}
			formatTime := func(t time.Duration) string {
				return results.FormatCSVNumber(results.Milliseconds(t - diagram.Start))
			}
			for _, a := range diagram.Arrows {
				rows = append(rows, []string{
					diagram.Lanes[a.From], diagram.Lanes[a.To], formatTime(a.Sent), formatTime(a.Arrived),
					a.Text, fmt.Sprint(a.Critical), fmt.Sprint(a.Lost),
				})
			}
			s.Diagrams = append(s.Diagrams, &figure{
				// A run stores the diagram of its median operation, and then that of its p99.
				Name:  "diagram-" + g.Label + "-" + []string{"median", "p99"}[min(i, 1)],
				Title: s.study.ProtocolName(g.Label) + ": " + diagram.Title,
				Caption: strings.TrimSpace(fmt.Sprintf("Simulated, seed %d. The critical path is bold. %s", g.Seed,
					s.study.DescribePoint(g.Point))),
				Finding: findings.Finding{Text: diagram.Summary},
				picture: DrawSpaceTime(diagram, time.Millisecond, "Time since the operation was due (ms)"), rows: rows,
			})
		}
	}
}

// chooseHeadlines takes the first finding of each study, those behind the scoreboard before the
// others. If there is room, it adds findings on further metrics.
func (r *Report) chooseHeadlines() {
	type candidate struct {
		section  *section
		finding  findings.Finding
		priority int
	}
	var candidates []candidate
	for _, s := range r.sections {
		if s.study.SensitivityOf != "" {
			continue
		}
		var seen []results.Column
		for _, f := range s.Figures {
			if !f.isConclusion && (f.Finding.Subject == "" || slices.Contains(seen, f.Finding.Column)) {
				continue
			}
			if len(seen) > 0 && len(s.study.Groups) == 1 {
				break // the scoreboard already has the only group's other values
			}
			priority := 2 * len(seen)
			if !slices.Contains(r.scoreboard.Sources, s.study) {
				priority++
			}
			candidates, seen = append(candidates, candidate{s, f.Finding, priority}), append(seen, f.Finding.Column)
		}
		if len(seen) == 0 && len(s.Figures) > 0 {
			candidates = append(candidates, candidate{s, s.Figures[0].Finding, 1})
		}
	}
	chosen := slices.Clone(candidates)
	slices.SortStableFunc(chosen, func(a, b candidate) int { return a.priority - b.priority })
	chosen = chosen[:min(len(chosen), maxHeadlines)]
	for _, c := range candidates {
		if slices.Contains(chosen, c) {
			r.headlines = append(r.headlines,
				headline{c.section, c.finding.Text, findings.DescribeSensitivity(c.section.study, c.finding)})
		}
	}
}
