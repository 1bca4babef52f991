package check

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"olympos.io/encoding/edn"

	"github.com/quorumlab/quorumlab/protocols/units"
)

// The limits of one entry.
const (
	maxEntryBytes = 1 << 20
	maxEntryDepth = 100
)

// splitMaps cuts the input into its outermost maps. The EDN decoder could, but
// knows no line numbers and has no limit on nesting.
func splitMaps(r *bufio.Reader, use func(line int, text []byte) error) error {
	const tooLarge = "this map never ends, or is past the limits of 1 MiB and 100 levels"
	var (
		text                         []byte
		line, start, depth, discards = 1, 0, 0, 0
		quoted, escaped, comment, cr bool
		// word holds what has been read of a tag outside the maps, such as #jepsen.history.Op.
		word []byte
	)
	for {
		c, err := r.ReadByte()
		if errors.Is(err, io.EOF) && depth == 0 {
			return nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("read the history: %w", err)
		} else if err != nil || len(text) > maxEntryBytes || depth > maxEntryDepth {
			return &units.LineError{Line: start, Err: errors.New(tooLarge)}
		}
		if c == '\r' || c == '\n' && !cr {
			line, comment = line+1, false
		}
		cr = c == '\r'
		if depth > 0 && !comment {
			text = append(text, c)
		}
		switch {
		case comment:
		case escaped || c == '\\' && depth > 0:
			escaped = !escaped
		case quoted || c == '"' && depth > 0:
			quoted = quoted != (c == '"')
		case c == ';':
			comment = true
			text = text[:max(len(text)-1, 0)]
		case c == '{' && depth == 0:
			text, start, depth, word = append(text[:0], c), line, 1, nil
		case depth == 0 && c == '_' && string(word) == "#":
			discards, word = discards+1, nil
		case depth == 0 && !strings.ContainsRune("[](), \t\r\n", rune(c)) && (c == '#' || word != nil):
			word = append(word[:min(len(word), 1)], c)
		case depth == 0:
			if !strings.ContainsRune("[](), \t\r\n", rune(c)) || len(word) == 1 || discards > 0 && (c == '[' || c == '(') {
				return &units.LineError{Line: line, Err: errors.New("expected a map such as " + exampleEntry)}
			}
			word = nil
		case c == '{' || c == '[' || c == '(':
			depth++
		case c == '}' || c == ']' || c == ')':
			depth--
			if depth == 0 && discards > 0 {
				discards--
			} else if depth == 0 {
				if err := use(start, text); err != nil {
					return &units.LineError{Line: start, Err: err}
				}
			}
		}
	}
}

// clojureNumber finds the ratios and addresses that Clojure prints but EDN lacks. It
// also matches whole strings, so as not to look inside them.
var clojureNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[\s,\[({](?:0x[[:xdigit:]]+|-?\d+/\d+)\b`)

// decodeEDN reads one value, with Clojure's own numbers as strings.
func decodeEDN[T any](text []byte, target *T) error {
	if bytes.ContainsRune(text, '/') || bytes.Contains(text, []byte("0x")) {
		text = clojureNumber.ReplaceAllFunc(text, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return fmt.Appendf(nil, "%c%q", match[0], match[1:])
		})
	}
	if err := edn.Unmarshal(text, target); err != nil {
		return fmt.Errorf("not valid EDN: %w", err)
	}
	return nil
}

// nilEDN is the text of a missing value.
const nilEDN = "nil"

// formatEDN gives equal values, and only those, equal text.
func formatEDN(v any) string {
	var items []string
	switch v := v.(type) {
	case nil:
		return nilEDN
	case string:
		return strconv.Quote(v)
	case *any: // the decoder's form of a key that Go cannot hash
		return formatEDN(*v)
	case edn.Tag:
		return "#" + v.Tagname + " " + formatEDN(v.Value)
	case []any:
		for _, item := range v {
			items = append(items, formatEDN(item))
		}
		return "[" + strings.Join(items, " ") + "]"
	}
	if m := reflect.ValueOf(v); m.Kind() == reflect.Map { // a map or a set
		for key, value := range m.Seq2() {
			items = append(items, formatEDN(key.Interface())+" "+formatEDN(value.Interface()))
		}
		slices.Sort(items)
		return "{" + strings.Join(items, ", ") + "}"
	}
	return fmt.Sprint(v)
}

// concatEDN joins two formatted strings, or two formatted lists.
func concatEDN(value, more string) string {
	switch {
	case value == nilEDN:
		return more
	case more == nilEDN:
		return value
	case more[0] == '[':
		return value[:len(value)-1] + " " + more[1:]
	}
	return value[:len(value)-1] + more[1:]
}
