package matrix

import (
	"regexp"
	"slices"
	"strings"
)

const siteSuffix = `(?:[ _-]?(?:site|region|name|host))?$`

// The header cells of a list of pairs.
var (
	fromHeader    = regexp.MustCompile(`(?i)^(?:from|source|src|origin|sender)` + siteSuffix)
	toHeader      = regexp.MustCompile(`(?i)^(?:to|destination|dest|dst|target|receiver)` + siteSuffix)
	centralHeader = regexp.MustCompile(`(?i)avg|average|mean|median|p50`)
	rttHeader     = regexp.MustCompile(`(?i)rtt|latency|ping|delay|round.?trip`)
)

func findPairColumns(header []string) (from, to int, ok bool) {
	from, to = slices.IndexFunc(header, fromHeader.MatchString), slices.IndexFunc(header, toHeader.MatchString)
	return from, to, from >= 0 && to >= 0
}

// findRTTColumn returns the only other column, or the only one that is named like an RTT.
func findRTTColumn(header row, from, to int) (int, error) {
	for _, match := range []func(string) bool{isFilled, centralHeader.MatchString, rttHeader.MatchString} {
		var columns []int
		for i, name := range header.cells {
			if i != from && i != to && match(name) {
				columns = append(columns, i)
			}
		}
		if len(columns) == 1 {
			return columns[0], nil
		}
	}
	return 0, errorAt(header.line, "cannot tell which of the columns %s holds the RTT; keep one, named rtt",
		strings.Join(header.cells, ", "))
}

// readPairs reads rows of the form `from,to,rtt`. A header may reorder the columns and add others.
func readPairs(rows []row, isWhitespace bool) (*table, error) {
	t, first := &table{}, rows[0]
	width := len(trimTrailingEmpty(first.cells))
	from, to, hasHeader := findPairColumns(first.cells)
	var rtt int
	if hasHeader && len(rows) > 1 {
		if isWhitespace && width > 3 && unitPattern.MatchString(first.cells[width-1]) && len(rows[1].cells) < width {
			// Spaces split a heading such as "rtt (ms)".
			width--
			first.cells = append(slices.Clone(first.cells[:width-1]), strings.Join(first.cells[width-1:], " "))
		}
		var err error
		if rtt, err = findRTTColumn(first, from, to); err != nil {
			return nil, err
		}
		t.headings, rows = []string{first.cells[rtt]}, rows[1:]
	} else {
		from = slices.IndexFunc(first.cells, isFilled)
		to, rtt = from+1, from+2
		if from < 0 || !isPair(first, from) {
			return nil, nil
		}
		// A title such as "Measured in 2020" looks like a pair, but no other row has its sites.
		sharesSite := func(r row) bool {
			return containsName(r.cells, first.get(from)) || containsName(r.cells, first.get(to))
		}
		if len(rows) > 1 && isWhitespace && !slices.ContainsFunc(rows[1:], sharesSite) {
			return nil, nil
		}
	}
	for _, r := range rows {
		switch {
		case hasHeader && slices.Equal(r.cells, first.cells), summaryName.MatchString(r.get(from)):
			continue // concatenated files repeat the header
		case !r.hasNumber() && !t.hasSite(r.get(from)) && (isWhitespace || r.get(to) == ""):
			continue // a note
		case r.get(from) == "" || r.get(to) == "":
			return nil, errorAt(r.line, "expected two sites and an RTT, as in `a,b,71.5`")
		case len(trimTrailingEmpty(r.cells)) > width:
			return nil, errorAt(r.line, "%d cells where %d are expected; write numbers without commas, "+
				"and quote a name that contains the separator", len(trimTrailingEmpty(r.cells)), width)
		}
		t.cells = append(t.cells, cell{t.addSite(r.get(from)), t.addSite(r.get(to)), r.get(rtt), r.line})
	}
	if len(t.cells) == 0 {
		return nil, nil
	}
	return t, nil
}

// isPair reports whether a row is two names and a number, from column start.
func isPair(r row, start int) bool {
	isName := func(text string) bool {
		return isFilled(text) && !isNumber(text) && !strings.ContainsAny(text, ",;|\t")
	}
	return len(trimTrailingEmpty(r.cells)) == start+3 &&
		isName(r.get(start)) && isName(r.get(start+1)) && isNumber(r.get(start+2))
}
