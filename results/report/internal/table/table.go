// Package table holds a table of text, and encodes it for a terminal, Markdown and LaTeX.
package table

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Table is a table of text.
type Table struct {
	Header []string
	Rows   [][]string
	// TextColumnCount is how many columns, from the first, hold text and are aligned left.
	TextColumnCount int
	// Bold holds the cells to emphasise.
	Bold map[Cell]bool
}

// Cell indexes Table.Rows.
type Cell struct{ Row, Column int }

// IsBold reports whether a cell of Rows is emphasised.
func (t *Table) IsBold(row, column int) bool { return t.Bold[Cell{row, column}] }

// Printable replaces control characters with spaces, so that users' text stays on one line.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// encode returns a line for the header and for each row. boldFormat has one %s.
func (t *Table) encode(escaper *strings.Replacer, boldFormat, prefix, separator, suffix string) (lines []string) {
	for rowIndex, row := range append([][]string{t.Header}, t.Rows...) {
		cells := make([]string, len(row))
		for columnIndex, cell := range row {
			cells[columnIndex] = escaper.Replace(Printable(cell))
			if t.IsBold(rowIndex-1, columnIndex) {
				cells[columnIndex] = fmt.Sprintf(boldFormat, cells[columnIndex])
			}
		}
		lines = append(lines, prefix+strings.Join(cells, separator)+suffix)
	}
	return lines
}

// Print writes the table with its columns aligned, and its bold cells in brackets.
func (t *Table) Print(w io.Writer) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, line := range t.encode(strings.NewReplacer(), "[%s]", "", "\t", "") {
		fmt.Fprintln(aligned, line)
	}
	return aligned.Flush()
}

var (
	markdownEscaper = strings.NewReplacer(`\`, `\\`, "|", `\|`, "*", `\*`, "_", `\_`, "`", "\\`",
		"<", "&lt;", ">", "&gt;", "&", "&amp;", "[", `\[`, "~", `\~`, "$", `\$`)
	latexEscaper = strings.NewReplacer(`\`, `\textbackslash{}`, "&", `\&`, "%", `\%`, "$", `\$`,
		"#", `\#`, "_", `\_`, "{", `\{`, "}", `\}`, "~", `\textasciitilde{}`, "^", `\textasciicircum{}`,
		"<", `\textless{}`, ">", `\textgreater{}`, "|", `\textbar{}`, "[", "{[}", "*", "{*}",
		"±", `$\pm$`, "×", `$\times$`, "†", `\dag{}`, "‡", `\ddag{}`, "÷", `$\div$`, "µ", `$\mu$`)
)

// EscapeMarkdown returns text that Markdown shows literally, on one line.
func EscapeMarkdown(text string) string { return markdownEscaper.Replace(Printable(text)) }

// Markdown returns the table in GitHub's dialect.
func (t *Table) Markdown() []byte {
	lines := t.encode(markdownEscaper, "**%s**", "| ", " | ", " |")
	return joinLines(slices.Insert(lines, 1, "|"+t.formatAlignment("---|", "--:|")))
}

// LaTeX returns a tabular environment, which needs the booktabs package.
func (t *Table) LaTeX() []byte {
	lines := t.encode(latexEscaper, `\textbf{%s}`, "", " & ", ` \\`)
	head := []string{`\begin{tabular}{` + t.formatAlignment("l", "r") + "}", `\toprule`, lines[0], `\midrule`}
	return joinLines(slices.Concat(head, lines[1:], []string{`\bottomrule`, `\end{tabular}`}))
}

func (t *Table) formatAlignment(left, right string) string {
	return strings.Repeat(left, t.TextColumnCount) + strings.Repeat(right, len(t.Header)-t.TextColumnCount)
}

func joinLines(lines []string) []byte { return []byte(strings.Join(lines, "\n") + "\n") }
