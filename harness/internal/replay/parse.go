package replay

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/workloads"
)

// record is one line of a trace.
type record struct {
	// time counts from the whole second of the first record.
	time time.Duration
	op   protocols.Op
	// client is empty, and valueSize is unknownSize, if the trace does not have it.
	key, client []byte
	valueSize   int
	scanLength  int
	// hasCoarseTime marks Twitter's format, whose times are whole seconds.
	hasCoarseTime bool
}

const unknownSize = -1

// operations maps the names of our own format, YCSB and memcached to operations.
var operations = map[string]protocols.Op{
	"get": protocols.Get, "gets": protocols.Get, "read": protocols.Get,
	"put": protocols.Put, "set": protocols.Put, "write": protocols.Put, "update": protocols.Put,
	"add": protocols.Put, "replace": protocols.Put, "delete": protocols.Put,
	"insert": protocols.Insert, "cas": protocols.CompareAndSwap, "scan": protocols.Scan,
	"increment": protocols.Increment, "incr": protocols.Increment, "decr": protocols.Increment,
	"append": protocols.Increment, "prepend": protocols.Increment,
}

// The columns of a trace. The first requiredColumnCount must be present.
const (
	timeColumn = iota
	opColumn
	keyColumn
	valueSizeColumn
	clientColumn
	countColumn
	columnCount

	requiredColumnCount = 3
)

var columnsByName = map[string]int{
	"time": timeColumn, "timestamp": timeColumn, "time_s": timeColumn, "op": opColumn, "operation": opColumn,
	"key": keyColumn, "anonymized_key": keyColumn, "value_size": valueSizeColumn,
	"client": clientColumn, "client_id": clientColumn, "count": countColumn,
}

// Twitter's columns are timestamp, key, key size, value size, client, operation and TTL.
const twitterWidth = 7

var twitterIndexes = [columnCount]int{
	timeColumn: 0, keyColumn: 1, valueSizeColumn: 3, clientColumn: 4, opColumn: 5, countColumn: -1,
}

// maxTitleLines bounds the search for the header.
const maxTitleLines = 20

// parser converts lines to records.
type parser struct {
	line, recordCount int
	// separator is zero until the format is known.
	separator byte
	// indexes holds the cell index of each column, or -1. A row has width cells.
	indexes   [columnCount]int
	width     int
	isTwitter bool
	formatErr error
	// origin is the whole second of the first record.
	origin time.Duration
	cells  [][]byte
	record record
}

// parseLine returns nil for a line that is not a request.
func (p *parser) parseLine(line []byte) (*record, error) {
	p.line++
	if len(bytes.TrimLeft(line, " \t,;|")) == 0 || line[0] == '#' && p.separator == 0 {
		return nil, nil
	}
	if p.separator == 0 {
		if err := p.detectFormat(line); err != nil || !p.isTwitter {
			return nil, err
		}
	}
	if err := p.splitCells(line); err != nil {
		return nil, err
	}
	if len(p.cells) < p.width {
		return nil, fmt.Errorf("%d cells where %d are expected; is the file truncated?", len(p.cells), p.width)
	}
	if slices.ContainsFunc(p.cells[p.width:], func(cell []byte) bool { return len(cell) > 0 }) {
		return nil, fmt.Errorf("%d cells where %d are expected; quote a key that contains %q",
			len(p.cells), p.width, p.separator)
	}
	if err := p.parseCells(); err != nil {
		return nil, err
	}
	p.recordCount++
	return &p.record, nil
}

// detectFormat recognizes a header or a line of Twitter's format. Any other line is a title.
func (p *parser) detectFormat(line []byte) error {
	for _, separator := range []byte(",;\t|") {
		candidate := parser{separator: separator}
		if candidate.splitCells(line) != nil {
			continue
		}
		indexes, width := [columnCount]int{-1, -1, -1, -1, -1, -1}, 0
		for i, cell := range candidate.cells {
			name := strings.Join(strings.FieldsFunc(strings.ToLower(string(cell)), isNameSeparator), "_")
			if column, ok := columnsByName[name]; ok && indexes[column] >= 0 {
				return fmt.Errorf("the header has the column %q twice", cell)
			} else if ok {
				indexes[column] = i
			}
			if name != "" {
				width = i + 1
			}
		}
		if !slices.Contains(indexes[:requiredColumnCount], -1) {
			p.separator, p.indexes, p.width = separator, indexes, width
			p.formatErr = nil
			return nil
		}
	}
	first, _, _ := bytes.Cut(line, []byte{','})
	if _, ok := parseDigits(first); ok && bytes.Count(line, []byte{','}) >= twitterWidth-1 {
		p.separator, p.indexes, p.width, p.isTwitter = ',', twitterIndexes, twitterWidth, true
		p.formatErr = nil
		return nil
	}
	p.formatErr = errors.New("expected a header with the columns time (seconds), op and key, " +
		"or the seven columns of Twitter's cache traces")
	if p.line > maxTitleLines {
		p.line = 1
		return p.formatErr
	}
	return nil
}

func isNameSeparator(r rune) bool { return strings.ContainsRune(" _-()", r) }

func (p *parser) splitCells(line []byte) error {
	p.cells = p.cells[:0]
	if !p.isTwitter && bytes.IndexByte(line, '"') >= 0 {
		r := csv.NewReader(bytes.NewReader(line))
		r.Comma, r.TrimLeadingSpace = rune(p.separator), p.separator != '\t'
		cells, err := r.Read()
		if parseErr, ok := errors.AsType[*csv.ParseError](err); ok && !errors.Is(err, csv.ErrBareQuote) {
			return fmt.Errorf("%w; a cell cannot span lines", parseErr.Err)
		} else if err == nil {
			for _, cell := range cells {
				p.cells = append(p.cells, []byte(cell))
			}
			return nil
		}
	}
	for cell := range bytes.SplitSeq(line, []byte{p.separator}) {
		p.cells = append(p.cells, cell)
	}
	if extra := len(p.cells) - twitterWidth; p.isTwitter && extra > 0 {
		// Twitter's keys may contain commas, without quotes.
		start := len(p.cells[0]) + 1
		p.cells[1] = line[start : start+len(bytes.Join(p.cells[1:2+extra], []byte{','}))]
		p.cells = slices.Delete(p.cells, 2, 2+extra)
	}
	return nil
}

func (p *parser) getCell(column int) []byte {
	if p.indexes[column] < 0 {
		return nil
	}
	return bytes.TrimSpace(p.cells[p.indexes[column]])
}

func (p *parser) parseCells() (err error) {
	at, ok := parseSeconds(p.getCell(timeColumn), p.separator)
	if !ok {
		return fmt.Errorf("time: %q is not a number of seconds, such as 1.25", p.getCell(timeColumn))
	}
	if p.recordCount == 0 {
		p.origin = at.Truncate(time.Second)
	}
	if previous := p.origin + p.record.time; at < previous {
		return fmt.Errorf("time goes backwards, from %s to %s; sort the trace by time",
			strconv.FormatFloat(previous.Seconds(), 'f', -1, 64), p.getCell(timeColumn))
	}
	r := &p.record
	*r = record{
		time: at - p.origin, key: p.getCell(keyColumn), client: trimZeroFraction(p.getCell(clientColumn)),
		valueSize: unknownSize, hasCoarseTime: p.isTwitter,
	}
	name := p.getCell(opColumn)
	if r.op, ok = operations[string(name)]; !ok {
		if r.op, ok = operations[strings.ToLower(string(name))]; !ok {
			return fmt.Errorf("op: %q is not an operation; %s",
				name, units.Suggest(string(name), slices.Sorted(maps.Keys(operations))))
		}
	}
	if len(r.key) == 0 && !p.isTwitter {
		return errors.New("key: is empty; is the file truncated?")
	}
	if cell := p.getCell(valueSizeColumn); len(cell) > 0 {
		if r.valueSize, err = parseBounded(cell, 0, workloads.MaxValueSize, units.ParseBytes); err != nil {
			return fmt.Errorf("value_size: %w", err)
		}
	}
	if bytes.EqualFold(name, []byte("delete")) {
		r.valueSize = 0
	}
	if r.op == protocols.Scan {
		r.scanLength = 1
		if cell := p.getCell(countColumn); len(cell) > 0 {
			if r.scanLength, err = parseBounded(cell, 1, workloads.MaxScanLength, units.ParseCount); err != nil {
				return fmt.Errorf("count: %w", err)
			}
		}
	}
	return nil
}

// trimZeroFraction accepts 5.0 for 5, as data frames write an integer column that has gaps.
func trimZeroFraction(cell []byte) []byte { return bytes.TrimSuffix(cell, []byte(".0")) }

// parseBounded calls parse only for a cell that is not a plain integer in range.
func parseBounded(cell []byte, minValue, maxValue int, parse func(string) (int, error)) (int, error) {
	cell = trimZeroFraction(cell)
	if n, ok := parseDigits(cell); ok && n >= int64(minValue) && n <= int64(maxValue) {
		return int(n), nil
	}
	if _, isPlain := parseDigits(bytes.ReplaceAll(cell, []byte{'.'}, nil)); isPlain && bytes.ContainsRune(cell, '.') {
		return 0, fmt.Errorf("%q is not a whole number; write one without separators", cell)
	}
	return units.WithRange(minValue, maxValue, parse)(string(cell))
}

// parseDigits reads 1 to 18 decimal digits, without allocating.
func parseDigits(text []byte) (n int64, ok bool) {
	for _, c := range text {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return n, len(text) > 0 && len(text) <= 18
}

// parseSeconds keeps the nanoseconds of a Unix time, which a float64 would round.
func parseSeconds(text []byte, separator byte) (time.Duration, bool) {
	const maxSeconds = math.MaxInt64/int64(time.Second) - 1
	whole, fraction, hasPoint := bytes.Cut(text, []byte{'.'})
	if !hasPoint && separator != ',' {
		whole, fraction, _ = bytes.Cut(text, []byte{','})
	}
	seconds, isWholeValid := parseDigits(whole)
	nanoseconds, isFractionValid := parseDigits(fraction)
	if isWholeValid && (isFractionValid || len(fraction) == 0) && len(fraction) <= 9 {
		for range 9 - len(fraction) {
			nanoseconds *= 10
		}
		return time.Duration(seconds)*time.Second + time.Duration(nanoseconds), seconds <= maxSeconds
	}
	x, err := strconv.ParseFloat(string(whole)+strings.TrimSuffix("."+string(fraction), "."), 64)
	return time.Duration(math.Round(x * float64(time.Second))), err == nil && x >= 0 && x <= float64(maxSeconds)
}
