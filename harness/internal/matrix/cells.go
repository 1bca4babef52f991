package matrix

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// row is a line that is not blank, split into cells.
type row struct {
	line  int
	cells []string
}

// get returns a cell, or "" past the end of the row.
func (r row) get(column int) string {
	if column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

func (r row) hasNumber() bool { return slices.ContainsFunc(r.cells, isNumber) }

// separator is a way to split a line.
type separator struct {
	splitLine func(line string) []string
	// isWhitespace means that an empty cell leaves no trace in the row.
	isWhitespace bool
}

// separators are tried in order. Commas and spaces come last, since cells may contain them.
var separators = []separator{
	delimitedBy('\t'), delimitedBy('|'), delimitedBy(';'), delimitedBy(','),
	matchedBy(`"[^"]*"|[\d.,]+ (?:ms|us|µs|s)\b|\S+`), // any spaces
	matchedBy(`\S+(?: \S+)*`),                         // two spaces or more
}

func delimitedBy(delimiter rune) separator {
	return separator{splitLine: func(line string) []string {
		if !strings.Contains(line, `"`) {
			return strings.Split(line, string(delimiter))
		}
		r := csv.NewReader(strings.NewReader(line))
		r.Comma, r.LazyQuotes, r.TrimLeadingSpace = delimiter, true, delimiter != '\t'
		cells, _ := r.Read() // with LazyQuotes, one line cannot be malformed
		return cells
	}}
}

func matchedBy(cellPattern string) separator {
	pattern := regexp.MustCompile(cellPattern)
	return separator{func(line string) []string { return pattern.FindAllString(line, -1) }, true}
}

// ignoredLine matches blank rows, the rules of Markdown and ASCII tables, comments and code fences.
var ignoredLine = regexp.MustCompile(`^(?:[\s,;|"]*|[\s|:+=-]*(?:--|:-|-:|==)[\s|:+=-]*|\|(?:-\|)+|\s*# .*|\x60{3}.*)$`)

func (s separator) split(content string) (rows []row) {
	for i, line := range strings.Split(content, "\n") {
		if ignoredLine.MatchString(line) {
			continue
		}
		cells := s.splitLine(line)
		for j := range cells {
			cells[j] = strings.TrimSpace(strings.Trim(strings.TrimSpace(cells[j]), "*`\""))
		}
		rows = append(rows, row{i + 1, cells})
	}
	return rows
}

func isBlank(text string) bool {
	blanks := []string{"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none"}
	return slices.Contains(blanks, strings.ToLower(text))
}

func isFilled(text string) bool { return !isBlank(text) }

var numberPattern = regexp.MustCompile(`(?i)^([+-]?[.,]?\d[\d.,]*(?:e[+-]?\d+)?) ?(ms|us|µs|ns|s)?$`)

func isNumber(text string) bool { return numberPattern.MatchString(text) }

// numberFormat is how one file writes its numbers.
type numberFormat struct {
	// unit applies to a number that has none of its own.
	unit time.Duration
	// hasDecimalComma is set if some comma cannot be a thousands separator.
	hasDecimalComma, hasPoint bool
}

var (
	unitsByName = map[string]time.Duration{
		"ms": time.Millisecond, "millisecond": time.Millisecond, "s": time.Second, "sec": time.Second, "second": time.Second,
		"us": time.Microsecond, "µs": time.Microsecond, "usec": time.Microsecond, "microsecond": time.Microsecond,
		"ns": time.Nanosecond, "nanosecond": time.Nanosecond,
	}
	// unitPattern matches "rtt_us", "RTT (s)" and "in microseconds", but not "US regions".
	unitPattern = regexp.MustCompile(`(?:_|\(|\[|\bin )(ms|us|µs|usec|ns|sec|s)(?:$|\)|\])|` +
		`(?:_|\(|\[|\bin )((?i:(?:milli|micro|nano)?second))s?\b`)
	// groupedDigits matches a number whose separator could mark thousands.
	groupedDigits = regexp.MustCompile(`^[1-9]\d?[.,]\d{3}$`)
	// thousandsAndDecimals matches a number such as 1,200.5.
	thousandsAndDecimals = regexp.MustCompile(`^\d{1,3}(?:,\d{3})+\.\d+$`)
)

func detectNumberFormat(t *table) numberFormat {
	var f numberFormat
	for _, heading := range t.headings {
		if match := unitPattern.FindStringSubmatch(heading); match != nil {
			f.unit = cmp.Or(f.unit, unitsByName[strings.ToLower(match[1]+match[2])])
		}
	}
	f.unit = cmp.Or(f.unit, time.Millisecond)
	for _, c := range t.cells {
		if match := numberPattern.FindStringSubmatch(c.text); match != nil {
			digits := match[1]
			hasPoint := strings.Contains(digits, ".")
			f.hasPoint = f.hasPoint || hasPoint
			// In microseconds, 123,456 is a plausible RTT too.
			isGrouped := groupedDigits.MatchString(digits) || f.unit < time.Millisecond
			f.hasDecimalComma = f.hasDecimalComma || strings.Contains(digits, ",") && !hasPoint && !isGrouped
		}
	}
	return f
}

// parseRTT returns nanoseconds.
func (f numberFormat) parseRTT(text string) (float64, error) {
	var digits, unit string
	if match := numberPattern.FindStringSubmatch(text); match != nil {
		digits, unit = match[1], strings.ToLower(match[2])
	}
	switch hasComma := strings.Contains(digits, ","); {
	case thousandsAndDecimals.MatchString(digits):
		digits = strings.ReplaceAll(digits, ",", "")
	case hasComma && f.hasDecimalComma && !f.hasPoint:
		digits = strings.Replace(digits, ",", ".", 1)
	case groupedDigits.MatchString(digits) && (hasComma || f.hasDecimalComma):
		return 0, fmt.Errorf("%q is ambiguous; write %s or %s, and use one decimal mark throughout", text,
			strings.NewReplacer(",", "", ".", "").Replace(digits), strings.Replace(digits, ",", ".", 1))
	case hasComma:
		return 0, fmt.Errorf("%q has an ambiguous comma; use decimal points throughout, and no thousands separators", text)
	}
	value, err := strconv.ParseFloat(digits, 64)
	nanoseconds := value * float64(cmp.Or(unitsByName[unit], f.unit))
	if err != nil || nanoseconds < 0 || nanoseconds > float64(MaxRTT) {
		return 0, fmt.Errorf("%q is not an RTT; write milliseconds from 0 to 60000, such as 71.5", text)
	}
	return nanoseconds, nil
}
