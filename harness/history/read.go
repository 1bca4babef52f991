package history

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
)

// maxHeaderOffset is how far into a file its header may be.
const maxHeaderOffset = 1024

// maxClients bounds the ids that a file may name.
const maxClients = 1 << 20

// IsSaved reports whether a file is one that WriteCSV wrote, and consumes none of it.
func IsSaved(r *bufio.Reader) bool {
	start, _ := r.Peek(maxHeaderOffset) // a shorter file is returned whole
	return headerPattern.Match(start)
}

// headerPattern finds a column's name, but not an EDN keyword or string that has it.
var headerPattern = regexp.MustCompile(`(?im)^[^{:\r\n]*return_ns`)

// separatorPattern finds, in the header, the one that a spreadsheet has chosen.
var separatorPattern = regexp.MustCompile(`(?i)([,;\t|])[ "]*return_ns`)

// Read reads what WriteCSV wrote, even after a spreadsheet has saved it again. Errors
// in the content are *units.LineError.
func Read(r io.Reader) (*History, error) {
	h := &History{
		Rows:  map[protocols.OperationID][]protocols.Value{},
		Steps: map[protocols.OperationID][]protocols.Access{},
	}
	input := bufio.NewReader(r)
	start, _ := input.Peek(maxHeaderOffset)
	var lines io.Reader = input
	if !bytes.ContainsRune(start, '\n') { // lines end in CR alone, which package csv does not read
		lines = transform.NewReader(input, runes.Map(func(r rune) rune {
			if r == '\r' {
				return '\n'
			}
			return r
		}))
	}
	records := csv.NewReader(lines)
	records.ReuseRecord, records.FieldsPerRecord = true, -1
	if separatorPattern.Match(start) {
		records.Comma = rune(separatorPattern.FindSubmatch(start)[1][0])
	}
	var indexes []int // of each of columns in the file
	listed, row := map[protocols.OperationID]bool{}, make([]string, len(columns))
	expected := strings.Join(columns, ",")
	for line := 1; ; {
		cells, err := records.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, &units.LineError{Line: syntax.Line, Err: syntax.Err}
		} else if errors.Is(err, io.EOF) && len(h.Ops) == 0 {
			err := fmt.Errorf("no operations found; expected lines under the columns %s", expected)
			return nil, &units.LineError{Line: line, Err: err}
		} else if errors.Is(err, io.EOF) {
			slices.SortFunc(h.Ops, func(a, b Op) int { return cmp.Compare(a.ID, b.ID) })
			return h, nil
		} else if err != nil {
			return nil, fmt.Errorf("read the history: %w", err)
		}
		for i := range cells {
			cells[i] = strings.ToLower(strings.TrimSpace(cells[i]))
		}
		line, _ = records.FieldPos(0)
		switch {
		case indexes == nil && slices.Contains(cells, "return_ns"):
			for _, name := range columns {
				indexes = append(indexes, slices.Index(cells, name))
				if !slices.Contains(cells, name) {
					err = fmt.Errorf("the column %s is missing", name)
				}
			}
		case indexes == nil || !slices.ContainsFunc(cells, func(c string) bool { return c != "" }):
		case len(cells) <= slices.Max(indexes):
			err = fmt.Errorf("expected the columns %s", expected)
		default:
			for i, at := range indexes {
				row[i] = cells[at]
			}
			if err = h.parseRow(row); err == nil && listed[h.Ops[len(h.Ops)-1].ID] {
				err = fmt.Errorf("%s is listed twice", row[0])
			} else if err == nil {
				listed[h.Ops[len(h.Ops)-1].ID] = true
			}
		}
		if err != nil {
			return nil, &units.LineError{Line: line, Err: err}
		}
	}
}

func (h *History) parseRow(cells []string) (err error) {
	parseInteger := func(column int, text string, bits int) int64 {
		n, parseErr := strconv.ParseInt(text, 10, bits)
		if parseErr != nil && err == nil {
			err = fmt.Errorf("%s: %q is not a whole number that fits", columns[column], text)
		}
		return n
	}
	parseID := func(column int, text string) protocols.OperationID {
		if text == "initial" {
			return 0
		}
		c, s, _ := strings.Cut(strings.TrimPrefix(text, "c"), ".")
		client, seq := parseInteger(column, c, 32), parseInteger(column, s, 40)
		if client < 1 || client > maxClients || seq < 1 {
			err = fmt.Errorf("%s: %q is not an operation's id, such as c1.7", columns[column], text)
		}
		return protocols.NewOperationID(protocols.ClientID(client-1), protocols.Seq(seq))
	}
	parseTime := func(column int) time.Duration {
		if cells[column] == "" {
			return Never
		}
		return time.Duration(parseInteger(column, cells[column], 62))
	}
	var kinds []string
	for k := range protocols.Transaction + 1 {
		kinds = append(kinds, k.String())
	}
	kind, unknown := units.ParseName(cells[1], kinds)
	o := Op{
		ID: parseID(0, cells[0]), Kind: protocols.Op(kind), Key: protocols.Key(parseInteger(2, cells[2], 64)),
		Number: int8(parseInteger(3, cells[3], 8)), Expect: int8(parseInteger(4, cells[4], 8)),
		Count:       uint32(parseInteger(5, cells[5], 32)),
		ScheduledAt: parseTime(6), Call: parseTime(7), Return: parseTime(8),
	}
	var values []protocols.Value
	for v := range strings.FieldsSeq(cells[9]) {
		writer, number, _ := strings.Cut(v, "=")
		values = append(values, protocols.Value{WriteID: parseID(9, writer), Number: parseInteger(9, number, 64)})
	}
	var keys []protocols.Key
	for s := range strings.FieldsSeq(cells[10]) {
		key, add, written := strings.Cut(strings.TrimPrefix(s, "k"), "+=")
		step := protocols.Access{Key: protocols.Key(parseInteger(10, key, 64)), Written: written}
		step.Add = parseInteger(10, cmp.Or(add, "0"), 8)
		h.Steps[o.ID], keys = append(h.Steps[o.ID], step), append(keys, step.Key)
	}
	slices.Sort(keys)
	isTransaction := o.Kind == protocols.Transaction
	switch {
	case err != nil || unknown != nil:
		return cmp.Or(err, unknown)
	case isTransaction != (len(h.Steps[o.ID]) > 0),
		len(h.Ops) > 0 && isTransaction != (h.Ops[0].Kind == protocols.Transaction):
		return errors.New("a history holds either transactions, each with steps such as k1 k2+=5, " +
			"or single operations with none")
	case o.ID == 0 || o.Return < o.Call:
		return errors.New("an operation needs an id of its own, and cannot return before its call")
	case len(slices.Compact(keys)) < len(keys):
		return errors.New("steps: a transaction may name each key once")
	case !o.Finished() && len(values) > 0:
		return errors.New("seen: an operation with no return_ns has seen nothing; leave it empty")
	case o.Kind == protocols.Scan || o.Kind == protocols.Transaction:
		h.Rows[o.ID] = values
	case len(values) == 1:
		o.Observed = values[0]
	case o.Finished() && o.observesOneValue():
		return fmt.Errorf("seen: an answered %v needs one value, such as c1.7=3 or initial=0", o.Kind)
	}
	h.Ops = append(h.Ops, o)
	return nil
}
