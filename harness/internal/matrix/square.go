package matrix

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// summaryName matches a row or column that aggregates or annotates the others, and is not a site.
var summaryName = regexp.MustCompile(`(?i)^(?:average|avg|mean|median|min|max|total|sum|notes?|remarks?|comments?)$`)

// valueRow is the cells of one site's row, without its name.
type valueRow struct {
	row
	name string
}

func containsName(names []string, name string) bool {
	return name != "" && slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

func trimTrailingEmpty(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func countFunc[T any](items []T, match func(T) bool) (count int) {
	for _, item := range items {
		if match(item) {
			count++
		}
	}
	return count
}

// readNamedRows reads a header of site names, with or without a corner cell, and rows that start
// with a site's name.
func readNamedRows(rows []row, isWhitespace bool) (*table, error) {
	header := trimTrailingEmpty(rows[0].cells)
	first := slices.IndexFunc(rows[1:], row.hasNumber)
	if first < 0 || len(header) > MaxSites+maxTitleRows {
		return nil, nil
	}
	nameColumn := slices.IndexFunc(rows[1+first].cells, isFilled)
	var body []valueRow
	var rowNames []string
	for _, r := range rows[1:] {
		name, values := r.get(nameColumn), r.cells[min(nameColumn+1, len(r.cells)):]
		isNote := !r.hasNumber() && !containsName(header, name)
		if !isNote && !summaryName.MatchString(name) {
			body = append(body, valueRow{row{r.line, values}, name})
			rowNames = append(rowNames, name)
		}
	}
	if len(body) == 0 || len(body) > MaxSites || len(header) <= nameColumn {
		return nil, nil
	}
	// The sites start after the corner cell, if there is one. Spaces may split it into words.
	start := nameColumn + 1
	if containsName(rowNames, header[nameColumn]) && !containsName(header[start:], header[nameColumn]) {
		start = nameColumn
	} else if isWhitespace {
		firstNamed := slices.IndexFunc(header, func(name string) bool { return containsName(rowNames, name) })
		start = max(min(firstNamed, len(header)-len(body[0].cells)), 0)
	}
	names := header[start:]
	matchCount := countFunc(rowNames, func(name string) bool { return containsName(names, name) })
	// A row of data is not a header. Names may look like numbers, such as 10ms, if every row has one
	// of them. An unnamed symmetric table has that property too, so there must be other evidence.
	hasCorner := start > nameColumn && !isNumber(header[nameColumn])
	hasNumericNames := hasCorner && matchCount > 0 && matchCount == len(body) &&
		(strings.EqualFold(header[nameColumn], "site") || isConsecutive(names) ||
			isFilled(header[nameColumn]) && !slices.ContainsFunc(names, isPlainNumber))
	isHeader := countFunc(header, isNumber) == 0 || hasNumericNames
	// In a list of pairs, and where spaces split names, the second cell of a row is text too.
	textCount := countFunc(body, func(r valueRow) bool {
		return isFilled(r.get(0)) && !isNumber(r.get(0)) && !strings.EqualFold(r.get(0), "x")
	})
	if !isHeader || matchCount == 0 || 2*matchCount < min(len(body), len(names)) || 2*textCount > len(body) {
		return nil, nil
	}
	t, err := newSquareTable(rows[0].line, names, body, isWhitespace)
	if t != nil {
		t.headings = []string{strings.Join(header[:start], " ")}
	}
	return t, err
}

func isPlainNumber(text string) bool {
	_, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return err == nil
}

func isConsecutive(names []string) bool {
	first, _ := strconv.Atoi(names[0])
	for i, name := range names {
		if name != strconv.Itoa(first+i) {
			return false
		}
	}
	return true
}

// readUnnamedRows reads a header of site names, and one row of numbers for each, in that order.
func readUnnamedRows(rows []row, isWhitespace bool) (*table, error) {
	start := slices.IndexFunc(rows[0].cells, isFilled)
	isText := func(text string) bool { return isFilled(text) && !isNumber(text) }
	if len(rows) < 2 || start < 0 || rows[0].hasNumber() || slices.ContainsFunc(rows[1].cells, isText) {
		return nil, nil
	}
	names := trimTrailingEmpty(rows[0].cells[start:])
	if _, _, ok := findPairColumns(rows[0].cells); ok || len(names) < 2 {
		return nil, nil
	}
	var body []valueRow
	for _, r := range rows[1:] {
		if r.hasNumber() || !slices.ContainsFunc(r.cells, isText) {
			body = append(body, valueRow{row: row{r.line, r.cells[min(start, len(r.cells)):]}})
		}
	}
	if len(body) != len(names) {
		return nil, errorAt(rows[0].line, "the header names %d sites, but %d rows follow; "+
			"give each site a row, or start each row with its site's name", len(names), len(body))
	}
	for i := range body {
		body[i].name = names[i]
	}
	return newSquareTable(rows[0].line, names, body, isWhitespace)
}

func newSquareTable(headerLine int, names []string, body []valueRow, isWhitespace bool) (*table, error) {
	t := &table{}
	for i, name := range names {
		if name == "" || t.hasSite(name) {
			return nil, errorAt(headerLine, "site %d of the header needs a name of its own, not %q", i+1, name)
		}
		if !summaryName.MatchString(name) {
			t.addSite(name)
		}
	}
	if err := alignShortRows(names, body, isWhitespace); err != nil {
		return nil, err
	}
	lineBySite := map[int]int{}
	for _, r := range body {
		values, from := trimTrailingEmpty(r.cells), t.addSite(r.name)
		switch {
		case r.name == "":
			return nil, errorAt(r.line, "this row has no site name")
		case lineBySite[from] > 0:
			return nil, errorAt(r.line, "%s has a row already, on line %d", r.name, lineBySite[from])
		case len(values) > len(names):
			return nil, errorAt(r.line, "%d values for %d sites; write numbers without commas", len(values), len(names))
		}
		lineBySite[from] = r.line
		for column, text := range values {
			if !summaryName.MatchString(names[column]) {
				t.cells = append(t.cells, cell{from, t.addSite(names[column]), text, r.line})
			}
		}
	}
	return t, nil
}

// alignShortRows inserts the blank cells that an upper triangle or an omitted diagonal leaves
// out. Other short rows are aligned left, unless spaces hide which of their cells are blank.
func alignShortRows(names []string, body []valueRow, isWhitespace bool) error {
	siteCount := len(names)
	diagonal := func(r valueRow) int {
		return slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, r.name) })
	}
	// matches reports whether each row has as many cells as length gives for its diagonal's column.
	matches := func(length func(diagonal int) int) bool {
		return !slices.ContainsFunc(body, func(r valueRow) bool { return len(r.cells) != length(diagonal(r)) })
	}
	short := slices.IndexFunc(body, func(r valueRow) bool { return len(r.cells) < siteCount })
	isLowerTriangle := matches(func(d int) int { return d }) || matches(func(d int) int { return d + 1 })
	isUpperTriangle := matches(func(d int) int { return siteCount - d - 1 }) ||
		matches(func(d int) int { return siteCount - d }) && len(body) == siteCount
	lacksDiagonal := matches(func(int) int { return siteCount - 1 }) && len(body) == siteCount &&
		!slices.ContainsFunc(body, func(r valueRow) bool { return diagonal(r) < 0 })
	switch {
	case short < 0 || isLowerTriangle:
	case isUpperTriangle:
		for i, r := range body {
			body[i].cells = append(make([]string, max(siteCount-len(r.cells), 0)), r.cells...)
		}
	case lacksDiagonal && isWhitespace:
		for i, r := range body {
			body[i].cells = slices.Insert(slices.Clone(r.cells), diagonal(r), "")
		}
	case lacksDiagonal || isWhitespace:
		return errorAt(body[short].line, "%d values for %d sites; write - in each cell that has no RTT",
			len(body[short].cells), siteCount)
	}
	return nil
}
