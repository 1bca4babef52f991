package check

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"olympos.io/encoding/edn"

	"github.com/quorumlab/quorumlab/protocols/units"
)

// Jepsen is a history from another system. Its values need not be unique, so
// checking it is a search (jepsen_search.go).
type Jepsen struct {
	// keys holds each key's operations in order of their calls.
	keys [][]*jepsenOp
	// initial is every key's first state. hasInitial is set if the user has stated it.
	initial    register
	hasInitial bool
	emptyIsNil bool
}

// Len returns the number of operations that may have taken effect.
func (j *Jepsen) Len() (n int) {
	for _, ops := range j.keys {
		n += len(ops)
	}
	return n
}

type jepsenOp struct {
	process, f, key string
	// value is what it wrote or read, and expect what a cas needs.
	value, expect string
	// echoed is a value that a register would not have: a write's completion that differs
	// from its invocation, or a collection in a read's invocation.
	echoed string
	// call and ret are positions among the entries, from 1; ret is zero if the
	// outcome is unknown. Lines has the lines of those two.
	call, ret int
	lines     [2]int
	failed    bool
}

func (o *jepsenOp) reads() bool { return o.f == "read" || o.f == "get" }

// ReadJepsen reads a history in EDN, in JSON, or as the lines of history.txt or of Jepsen's
// log. Errors in the content are *units.LineError.
func ReadJepsen(r io.Reader) (*Jepsen, error) {
	entries, err := readEntries(r)
	if err != nil {
		return nil, err
	}
	return pairEntries(entries)
}

// SetInitial sets the initial value of every register, given in EDN. A bare word is a string.
func (j *Jepsen) SetInitial(text string) error {
	value, err := parseValue(text)
	if word, isWord := value.(edn.Symbol); isWord {
		value = string(word)
	}
	j.initial.value, j.hasInitial = formatEDN(value), true
	if j.emptyIsNil && isEmpty(j.initial.value) {
		j.initial.value = nilEDN
	}
	return err
}

func isEmpty(value string) bool { return value == `""` || value == "[]" }

func splitPair(v any) (first, second any, ok bool) {
	if pair, isList := v.([]any); isList && len(pair) == 2 {
		return pair[0], pair[1], true
	}
	return nil, nil, false
}

// dialect is the encoding of a history's values.
type dialect struct {
	// keyed wraps every value as [key value], even a read's nil, as Jepsen's independent registers do.
	keyed bool
	// lists says that an append adds an element to a list, and not text to a string.
	lists bool
}

func detectDialect(entries []entry) (d dialect, err error) {
	writes, pairs, line := 0, 0, 0
	for _, e := range entries {
		_, inner, wrapped := splitPair(e.Value)
		_, _, nested := splitPair(inner)
		wrapped = wrapped && e.Key == nil
		if e.Type == "invoke" && e.is("write", "put", "append") {
			writes++
			if wrapped {
				pairs, line = pairs+1, cmp.Or(line, e.line)
			}
		}
		d.keyed = d.keyed || e.Type == "invoke" && wrapped && (e.is("read", "get") || e.is("cas") && nested)
	}
	if !d.keyed && pairs > 0 && pairs == writes {
		return d, &units.LineError{Line: line, Err: errors.New("every write is a pair, but no read is invoked with one; " +
			"if they are [key value], invoke reads with [key nil], and if they are plain values, give each entry a :key")}
	}
	d.lists = slices.ContainsFunc(entries, func(e entry) bool {
		if d.keyed {
			_, e.Value, _ = splitPair(e.Value)
		}
		_, list := e.Value.([]any)
		_, text := e.Value.(string)
		return e.Type == "ok" && e.is("read", "get") && list || e.Type == "invoke" && e.is("append") && !text
	})
	return d, nil
}

func (e *entry) is(functions ...edn.Keyword) bool {
	f, _ := e.F.(edn.Keyword) // anything else is no function
	return slices.Contains(functions, f)
}

// pairEntries joins each invocation with its completion, and sorts them by key.
func pairEntries(entries []entry) (*Jepsen, error) {
	d, err := detectDialect(entries)
	if err != nil {
		return nil, err
	}
	var all []*jepsenOp
	pending := map[string]*jepsenOp{}
	for position, e := range entries {
		o, err := d.parse(e)
		open := pending[o.process]
		switch {
		case err != nil:
		case e.Type == "invoke" && open != nil:
			err = fmt.Errorf("process %s is still in its operation of line %d", o.process, entries[open.call-1].line)
		case e.Type == "invoke":
			o.call, pending[o.process], all = position+1, o, append(all, o)
		case open == nil || open.f != o.f:
			err = fmt.Errorf("process %s has invoked no :%s", o.process, o.f)
		case o.key != nilEDN && o.key != open.key:
			err = fmt.Errorf("process %s invoked its :%s on key %s, not %s", o.process, o.f, open.key, o.key)
		default:
			delete(pending, o.process)
			open.complete(o, e, position+1)
		}
		if err != nil {
			return nil, &units.LineError{Line: e.line, Err: err}
		}
	}
	j, position := &Jepsen{initial: register{value: nilEDN}}, map[string]int{}
	for _, o := range all {
		j.emptyIsNil = j.emptyIsNil || d.treatsEmptyAsNil(o)
		if o.failed || o.reads() && o.ret == 0 {
			continue
		}
		if _, ok := position[o.key]; !ok {
			position[o.key], j.keys = len(j.keys), append(j.keys, nil)
		}
		j.keys[position[o.key]] = append(j.keys[position[o.key]], o)
	}
	return j, nil
}

// complete records the completion of an operation, at a position among the entries.
func (o *jepsenOp) complete(completion *jepsenOp, e entry, position int) {
	o.failed = e.Type == "fail"
	if e.Type != "ok" {
		return
	}
	o.ret, o.lines[1] = position, e.line
	switch {
	case o.reads() && o.value[0] == '[' && strings.Contains(o.value, nilEDN):
		o.echoed, o.value = o.value, completion.value
	case o.reads():
		o.value = completion.value
	case o.value[0] == '[' && o.f != "append" && completion.value != o.value && strings.HasPrefix(completion.value, "["):
		o.echoed = completion.value
	}
}

// treatsEmptyAsNil reports whether o is of a store that returns an empty value for a missing key.
func (d dialect) treatsEmptyAsNil(o *jepsenOp) bool {
	return d.lists || o.f == "get" || o.f == "put" || o.f == "append"
}

func (d dialect) parse(e entry) (*jepsenOp, error) {
	o := &jepsenOp{
		process: formatEDN(e.Process), f: strings.TrimPrefix(formatEDN(e.F), ":"), key: formatEDN(e.Key),
		lines: [2]int{e.line},
	}
	functions := []string{"read", "write", "cas", "get", "put", "append"}
	switch {
	case e.Process == nil || !slices.Contains([]edn.Keyword{"invoke", "ok", "fail", "info"}, e.Type):
		return o, errors.New("an operation needs a :process, and a :type of :invoke, :ok, :fail or :info")
	case o.f == "txn":
		return o, errors.New(":f :txn is a transactional history; check it with Elle (github.com/jepsen-io/elle)")
	case !slices.Contains(functions, o.f):
		return o, fmt.Errorf(":f %s is not supported; %s", formatEDN(e.F), units.Suggest(o.f, functions))
	case e.Type == "fail" || e.Type == "info":
		return o, nil
	}
	value, ok := e.Value, true
	var key, expect any
	if d.keyed {
		key, value, ok = splitPair(value)
	}
	if o.f == "cas" && ok {
		expect, value, ok = splitPair(value)
		o.expect = formatEDN(expect)
	}
	// A write's completion need not repeat its value.
	if e.Type == "invoke" || o.reads() {
		if !ok {
			return o, fmt.Errorf(":value %s should be a pair, such as [1 2]", formatEDN(e.Value))
		} else if d.keyed {
			o.key = formatEDN(key)
		}
	}
	if o.f == "append" && d.lists {
		value = []any{value}
	}
	o.value = formatEDN(value)
	if d.treatsEmptyAsNil(o) && isEmpty(o.value) {
		o.value = nilEDN
	}
	return o, nil
}
