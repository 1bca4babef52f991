package check

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"olympos.io/encoding/edn"

	"github.com/quorumlab/quorumlab/protocols/units"
)

const exampleEntry = "{:process 0, :type :invoke, :f :read, :value nil}"

// entry is one invocation or completion, in any of Jepsen's formats. EDN is dynamically
// typed, hence the fields' type.
type entry struct {
	Process any         `edn:"process"`
	Type    edn.Keyword `edn:"type"`
	F       any         `edn:"f"`
	Key     any         `edn:"key"`
	Value   any         `edn:"value"`
	line    int
}

var (
	jsonStart = regexp.MustCompile(`^[\s\[]*\{\s*"`)
	ednStart  = regexp.MustCompile(`^(?:[\s\[(,]|[;#][^\r\n{]*)*\{`)
	// operationLine matches the process, type, function and the rest of a line of history.txt.
	operationLine = regexp.MustCompile(`(?i)^\s*(\S+)\s+:(invoke|ok|fail|info)\s+:?(\S+)\s*(.*)`)
	// loggerPrefix matches what the log puts before such a line.
	loggerPrefix = regexp.MustCompile(`^.*?\bjepsen\.(?:util|print)\b(?:\s+-\s|:)?`)
)

// readEntries decodes a history in EDN, in JSON, or as the lines of history.txt or of the log.
// It skips the entries whose process is not an integer, such as the nemesis's.
func readEntries(r io.Reader) (entries []entry, err error) {
	const formatPrefixBytes = 1 << 16
	input := bufio.NewReaderSize(r, formatPrefixBytes)
	prefix, _ := input.Peek(formatPrefixBytes) // a shorter file is returned whole
	read := readLines
	if jsonStart.Match(prefix) {
		read = readJSON
	} else if ednStart.Match(prefix) {
		read = readEDN
	}
	err = read(input, func(e entry) {
		// An entry with no process at all is kept, for the error that it causes.
		if _, isClient := e.Process.(int64); isClient || e.Process == nil {
			entries = append(entries, e)
		}
	})
	if err == nil && len(entries) == 0 {
		err = &units.LineError{Line: 1, Err: errors.New("no operation with an integer process found; expected EDN " +
			"such as " + exampleEntry + ", the same in JSON, or lines such as 0 :invoke :read nil")}
	}
	return entries, err
}

func readEDN(r *bufio.Reader, add func(entry)) error {
	return splitMaps(r, func(line int, text []byte) error {
		e := entry{line: line}
		err := decodeEDN(text, &e)
		add(e)
		return err
	})
}

// readLines reads history.txt, or the same lines among the others of a log.
func readLines(r *bufio.Reader, add func(entry)) error {
	content, err := io.ReadAll(r)
	if err != nil {
		return fmt.Errorf("read the history: %w", err)
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)), "\n")
	inTable := false // past the title of a history.txt, every line must be an operation
	for i, line := range lines {
		logged := 0
		if strings.Contains(line, "jepsen.") && !inTable {
			logged = len(loggerPrefix.FindString(line))
		}
		fields := operationLine.FindStringSubmatch(line[logged:])
		if fields == nil && inTable && strings.TrimSpace(line) != "" {
			return &units.LineError{Line: i + 1, Err: errors.New("expected a line such as 0 :invoke :read nil")}
		} else if fields == nil {
			continue
		}
		inTable = inTable || logged == 0
		e := entry{Type: edn.Keyword(strings.ToLower(fields[2])), F: edn.Keyword(strings.ToLower(fields[3])), line: i + 1}
		if e.Process, err = parseValue(fields[1]); err != nil {
			continue
		}
		// An error may follow the value. What a nemesis or a failure prints need not be EDN.
		if _, isClient := e.Process.(int64); isClient && (e.Type == "invoke" || e.Type == "ok") {
			if e.Value, err = parseValue(fields[4]); err != nil {
				return &units.LineError{Line: e.line, Err: err}
			}
		}
		add(e)
	}
	return nil
}

// parseValue decodes the first EDN value of text. Empty text is nil.
func parseValue(text string) (value any, err error) {
	if len(text) > maxEntryBytes {
		return nil, fmt.Errorf("the value has %d bytes; the limit is %d", len(text), maxEntryBytes)
	}
	if strings.TrimSpace(text) != "" {
		err = decodeEDN([]byte(text), &value)
	}
	return value, err
}

// readJSON reads one array of objects, or a sequence of them.
func readJSON(r *bufio.Reader, add func(entry)) error {
	content, err := io.ReadAll(r)
	if err != nil {
		return fmt.Errorf("read the history: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	isArray := bytes.TrimSpace(content)[0] == '['
	if isArray {
		_, _ = decoder.Token() // the bracket
	}
	line, counted := 1, 0
	for decoder.More() {
		start := len(content) - len(bytes.TrimLeft(content[decoder.InputOffset():], ", \t\r\n"))
		line, counted = line+bytes.Count(content[counted:start], []byte("\n")), start
		var object struct {
			Process, Key, Value any
			Type, F             string
		}
		if err := decoder.Decode(&object); err != nil {
			return &units.LineError{Line: line, Err: fmt.Errorf("not a valid JSON operation: %w", err)}
		}
		add(entry{
			Process: convertJSON(object.Process), Key: convertJSON(object.Key), Value: convertJSON(object.Value),
			Type: newKeyword(object.Type), F: newKeyword(object.F), line: line,
		})
	}
	if end := bytes.TrimSpace(content[decoder.InputOffset():]); string(end) != "]" && (isArray || len(end) > 0) {
		return &units.LineError{Line: line, Err: errors.New("the JSON is truncated, or has text after its end")}
	}
	return nil
}

func newKeyword(name string) edn.Keyword {
	return edn.Keyword(strings.ToLower(strings.TrimPrefix(name, ":")))
}

// convertJSON gives integers the type that the EDN decoder gives them.
func convertJSON(value any) any {
	switch value := value.(type) {
	case json.Number:
		if n, err := value.Int64(); err == nil {
			return n
		}
	case []any:
		for i := range value {
			value[i] = convertJSON(value[i])
		}
	}
	return value
}
