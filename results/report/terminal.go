package report

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/quorumlab/quorumlab/results/report/internal/findings"
	"github.com/quorumlab/quorumlab/results/report/internal/table"
)

const (
	// maxShortRows is the number of rows up to which the studies' tables are printed unasked.
	maxShortRows = 24
	lineWidth    = 100
)

// Print writes the scoreboard and the findings. It adds each study's table if they are short in
// total, or if allTables is set.
func (r *Report) Print(w io.Writer, allTables bool) error {
	if r.scoreboard != nil {
		if err := r.scoreboard.Table.Print(w); err != nil {
			return err
		}
		printWrapped(w, "", "", findings.DescribeScoreboard(r.scoreboard, "[Brackets] mark"))
		fmt.Fprintln(w)
	}
	for i, h := range r.headlines {
		text := h.Text
		if len(r.sections) > 1 {
			text = h.Section.Name + ": " + text
		}
		printWrapped(w, fmt.Sprint(i+1, ". "), "   ", text)
		printWrapped(w, "   ", "   ", "Model: "+h.Sensitivity)
	}
	fmt.Fprintln(w, r.verdict.Text)
	if count := r.set.MissingRunCount(); count > 0 {
		fmt.Fprintf(w, "%d runs have not finished; the command that started them resumes them.\n", count)
	}
	fmt.Fprintln(w)

	rowCount := 0
	for _, s := range r.sections {
		rowCount += len(s.Summary.Table.Rows)
	}
	if rowCount > maxShortRows && !allTables {
		fmt.Fprintf(w, "--tables prints all %d rows; the report and summary.csv have them too.\n", rowCount)
		return nil
	}
	for _, s := range r.sections {
		fmt.Fprintln(w, table.Printable(fmt.Sprintf("%s (%s): %s", s.Name, s.study.Groups.DescribeSource(),
			s.study.Setup)))
		// These tables name a protocol as --protocols and the CSV files do.
		summary, _ := s.study.Summarize(func(label string) string { return label })
		if err := summary.Print(w); err != nil {
			return err
		}
		printWrapped(w, "", "", s.Summary.Caption)
		fmt.Fprintln(w)
	}
	return nil
}

// printWrapped breaks text at spaces. The first line starts with prefix, and the others with indent.
func printWrapped(w io.Writer, prefix, indent, text string) {
	words := strings.Fields(table.Printable(text))
	for len(words) > 0 {
		line, wordCount := prefix+words[0], 1
		for wordCount < len(words) && utf8.RuneCountInString(line+" "+words[wordCount]) <= lineWidth {
			line += " " + words[wordCount]
			wordCount++
		}
		fmt.Fprintln(w, line)
		prefix, words = indent, words[wordCount:]
	}
}
