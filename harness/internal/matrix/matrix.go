// Package matrix reads and writes tables of round-trip times between sites.
package matrix

import (
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols/units"
)

// The limits of a matrix.
const (
	MaxRTT   = time.Minute
	MaxSites = 1000
	// maxTitleRows bounds the search for the header.
	maxTitleRows = 30
)

// table is a recognized layout whose cells are not yet parsed.
type table struct {
	// sites holds the names in order of first appearance.
	sites       []string
	indexByName map[string]int
	cells       []cell
	// headings holds the titles and header cells that may state the unit.
	headings []string
}

// cell is one RTT as it is written.
type cell struct {
	from, to int
	text     string
	line     int
}

func errorAt(line int, format string, args ...any) error {
	return &units.LineError{Line: line, Err: fmt.Errorf(format, args...)}
}

// addSite returns the index of a site, which is added if it is new. Letter case is ignored.
func (t *table) addSite(name string) int {
	if t.indexByName == nil {
		t.indexByName = map[string]int{}
	}
	if !t.hasSite(name) {
		t.indexByName[strings.ToLower(name)] = len(t.sites)
		t.sites = append(t.sites, name)
	}
	return t.indexByName[strings.ToLower(name)]
}

func (t *table) hasSite(name string) bool {
	_, ok := t.indexByName[strings.ToLower(name)]
	return ok
}

// Parse reads a square table or a list of pairs. A blank or zero between two sites takes the
// value of the opposite direction, or else is trial.MissingRTT. Errors are *units.LineError.
func Parse(content string) (trial.Network, error) {
	for _, separator := range separators {
		rows := separator.split(content)
		for header := range min(len(rows), maxTitleRows) {
			// A layout returns neither a table nor an error if the rows are not in that layout.
			for _, layout := range []func([]row, bool) (*table, error){readNamedRows, readUnnamedRows, readPairs} {
				t, err := layout(rows[header:], separator.isWhitespace)
				if err != nil {
					return trial.Network{}, err
				} else if t == nil {
					continue
				}
				for _, title := range rows[:header] {
					t.headings = append(t.headings, strings.Join(title.cells, " "))
				}
				return t.buildNetwork()
			}
		}
	}
	return trial.Network{}, errorAt(1, "no matrix found; expected a header that names the sites, as in `site,a,b`, "+
		"and a row for each, or rows of the form `from,to,rtt`")
}

func (t *table) buildNetwork() (trial.Network, error) {
	if len(t.sites) > MaxSites {
		return trial.Network{}, errorAt(1, "%d sites are over the limit of %d", len(t.sites), MaxSites)
	}
	format, samples := detectNumberFormat(t), map[[2]int][]float64{}
	for _, c := range t.cells {
		if isBlank(c.text) || c.from == c.to && strings.EqualFold(c.text, "x") {
			continue
		}
		nanoseconds, err := format.parseRTT(c.text)
		if err != nil {
			return trial.Network{}, errorAt(c.line, "%s to %s: %w", t.sites[c.from], t.sites[c.to], err)
		}
		if pair := [2]int{c.from, c.to}; nanoseconds > 0 {
			samples[pair] = append(samples[pair], nanoseconds)
		}
	}
	n := trial.Network{Sites: t.sites, RTT: make([][]time.Duration, len(t.sites))}
	for a := range n.Sites {
		n.RTT[a] = make([]time.Duration, len(n.Sites))
		for b := range n.Sites {
			values := samples[[2]int{a, b}]
			if values == nil {
				values = samples[[2]int{b, a}]
			}
			if values != nil {
				n.RTT[a][b] = time.Duration(math.Round(median(values)))
			} else if a != b {
				n.RTT[a][b] = trial.MissingRTT
			}
		}
	}
	return n, nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// Format writes a network's RTTs as Parse reads them.
func Format(n trial.Network) string {
	records := [][]string{append([]string{"site"}, n.Sites...)}
	for a, name := range n.Sites {
		record := []string{name}
		for b, rtt := range n.RTT[a] {
			text := strconv.FormatFloat(float64(rtt)/float64(time.Millisecond), 'f', -1, 64)
			if rtt == trial.MissingRTT {
				text = ""
			} else if rtt == 0 && a != b {
				text = "1e-9" // rounds to 0 ns, whereas 0 means unmeasured
			}
			record = append(record, text)
		}
		records = append(records, record)
	}
	var b strings.Builder
	_ = csv.NewWriter(&b).WriteAll(records) // a Builder never fails
	return b.String()
}
