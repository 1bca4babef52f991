package results

import (
	"bytes"
	"encoding/csv"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Files is a set of output files in memory. A [Directory] checks all of their names
// before it writes any. The zero Files is empty, and it is safe for concurrent use.
type Files struct {
	mu       sync.Mutex
	contents map[string][]byte
}

// Add sets the content of name, a slash-separated path relative to the output directory.
func (f *Files) Add(name string, content []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.contents == nil {
		f.contents = map[string][]byte{}
	}
	f.contents[name] = content
}

// AddCSV adds rows as a CSV file. A cell that a spreadsheet would evaluate as a
// formula gets a leading apostrophe, which keeps it text.
func (f *Files) AddCSV(name string, rows [][]string) {
	var buffer bytes.Buffer
	writer := csv.NewWriter(&buffer)
	for _, row := range rows {
		row = slices.Clone(row)
		for i, cell := range row {
			row[i] = EscapeFormula(cell)
		}
		_ = writer.Write(row) // a bytes.Buffer returns no error
	}
	writer.Flush()
	f.Add(name, buffer.Bytes())
}

// EscapeFormula puts an apostrophe before a cell that a spreadsheet would evaluate.
func EscapeFormula(cell string) string {
	if cell == "" || !strings.ContainsRune("=+-@\t\r", rune(cell[0])) {
		return cell
	}
	if _, err := strconv.ParseFloat(cell, 64); err == nil {
		return cell
	}
	return "'" + cell
}

// Names returns the names of the files in sorted order.
func (f *Files) Names() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.contents))
}

// Get returns the content of name, or nil.
func (f *Files) Get(name string) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.contents[name]
}
