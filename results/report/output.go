package report

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report/internal/findings"
	"github.com/quorumlab/quorumlab/results/report/internal/selection"
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("page").Parse(pageSource))

// FindingsFile lists the finding and caption of each figure.
const FindingsFile = "tables/findings.csv"

// scoreboardName is the stem of the scoreboard's files under tables/.
const scoreboardName = "scoreboard"

// Render adds the CSV files, figures, tables and report.html to files.
func (r *Report) Render(files *results.Files) error {
	var (
		mu            sync.Mutex
		missingGlyphs []rune
		group         errgroup.Group
	)
	group.SetLimit(runtime.GOMAXPROCS(0))
	group.Go(func() error { return r.tables.AddTables(files) })
	r.assignNames()
	findingRows := [][]string{{"name", "study", "title", "finding", "caption"}}
	if r.scoreboard != nil {
		addTable(files, scoreboardName, r.scoreboard.Table)
		caption := findings.DescribeScoreboard(r.scoreboard, "Bold marks")
		findingRows = append(findingRows, []string{scoreboardName, "", "Scoreboard", "", caption})
	}
	for _, s := range r.sections {
		if s.Summary != nil {
			addTable(files, s.ID, s.Summary.Table)
		}
		for _, f := range slices.Concat(s.Figures, s.Diagrams) {
			findingRows = append(findingRows, []string{f.Name, s.Name, f.Title, f.Finding.Text, f.Caption})
			if f.Table != nil {
				addTable(files, f.Name, f.Table)
				continue
			}
			group.Go(func() error {
				files.AddCSV("figures/"+f.Name+".csv", f.rows)
				rendering, err := f.picture.Render(files, "figures/"+f.Name)
				mu.Lock()
				defer mu.Unlock()
				f.svg, missingGlyphs = rendering.SVG, append(missingGlyphs, rendering.MissingGlyphs...)
				return err
			})
		}
	}
	files.AddCSV(FindingsFile, findingRows)
	if err := group.Wait(); err != nil {
		return err
	}
	if len(missingGlyphs) > 0 {
		var names []string
		for _, glyph := range slices.Compact(slices.Sorted(slices.Values(missingGlyphs))) {
			names = append(names, fmt.Sprintf("%#U", glyph))
		}
		r.Warnings = append(r.Warnings, fmt.Sprintf("the font Liberation Sans has no glyph for %s; "+
			"PDF and PNG figures show a box instead, and SVG figures keep the text", findings.JoinList(names)))
	}
	var html bytes.Buffer
	if err := pageTemplate.Execute(&html, r.newPage()); err != nil {
		return fmt.Errorf("render %s: %w", results.ReportFile, err)
	}
	files.Add(results.ReportFile, html.Bytes())
	return nil
}

func addTable(files *results.Files, name string, t *Table) {
	files.Add("tables/"+name+".md", t.Markdown())
	files.Add("tables/"+name+".tex", t.LaTeX())
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9_]+`)

// FileName turns users' text into a name that is safe in any directory.
func FileName(text string) string {
	name := strings.Trim(unsafeInName.ReplaceAllString(strings.ToLower(text), "-"), "-")
	if name == "" {
		return "unnamed"
	}
	return name[:min(len(name), 80)]
}

// assignNames gives each section and figure a unique name, for its files and its anchor.
func (r *Report) assignNames() {
	isTaken := map[string]bool{scoreboardName: true, "findings": true, "contents": true}
	makeUnique := func(text string) string {
		name := FileName(text)
		for n := 2; isTaken[name]; n++ {
			name = fmt.Sprintf("%s-%d", FileName(text), n)
		}
		isTaken[name] = true
		return name
	}
	for _, s := range r.sections {
		s.ID = makeUnique(s.Name)
		for _, f := range slices.Concat(s.Figures, s.Diagrams) {
			if !f.hasExactName {
				f.Name = s.ID + "-" + f.Name
			}
			f.Name, f.hasExactName = makeUnique(f.Name), true
		}
	}
}

// page is the data of page.html.
type page struct {
	*results.Set
	Scoreboard     *Table
	ScoreboardNote string
	Headlines      []headline
	Verdict        findings.Verdict
	Warnings       []string
	HasContents    bool
	Sections       []*section
	Problems       []problem
	Environment    []string
}

// problem is a run whose verdict is not ok, and the number of other repeats with that verdict.
type problem struct {
	*results.Run
	OtherCount int
}

func (r *Report) newPage() page {
	const minSectionsForContents = 4
	p := page{
		Set: r.set, Headlines: r.headlines, Verdict: r.verdict, Warnings: r.Warnings,
		Sections: r.sections, HasContents: len(r.sections) >= minSectionsForContents,
	}
	if r.scoreboard != nil {
		p.Scoreboard, p.ScoreboardNote = r.scoreboard.Table, findings.DescribeScoreboard(r.scoreboard, "Bold marks")
	}
	environment := map[string]bool{}
	for _, g := range r.listGroups() {
		if worst := g.WorstRun(); worst.Verdict != results.VerdictOK {
			others := slices.DeleteFunc(slices.Clone(g.Runs), func(r *results.Run) bool {
				return r == worst || r.Verdict != worst.Verdict
			})
			p.Problems = append(p.Problems, problem{worst, len(others)})
		}
		for _, run := range g.Runs {
			for name, value := range run.Environment {
				environment[name+": "+value] = true
			}
		}
	}
	p.Environment = slices.Sorted(maps.Keys(environment))
	return p
}

func (r *Report) listGroups() (groups selection.Groups) {
	for _, s := range r.sections {
		if s.study != nil {
			groups = append(groups, s.study.Groups...)
		}
	}
	return groups
}

// Image returns the figure as a data URL. An image cannot run scripts.
func (f *figure) Image() template.URL {
	return template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(f.svg))
}

// IsWide reports whether the figure takes a whole row of the page.
func (f *figure) IsWide() bool { return f.Table != nil || f.picture.IsWide() }
