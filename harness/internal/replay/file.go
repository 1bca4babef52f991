package replay

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/quorumlab/quorumlab/protocols/units"
)

// MaxLineBytes limits the length of a line.
const MaxLineBytes = 64 << 10

func errorAt(line int, format string, args ...any) error {
	return &units.LineError{Line: line, Err: fmt.Errorf(format, args...)}
}

// readFile calls yield with each record of a file, until that returns false.
func readFile(path string, yield func(*record) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return readRecords(file, yield)
}

// readRecords streams a plain, gzip or zstd trace. A record is valid only during its call.
func readRecords(compressed io.Reader, yield func(*record) bool) error {
	buffered := bufio.NewReaderSize(compressed, 1<<16)
	var content io.Reader = buffered
	magic, _ := buffered.Peek(4) // a shorter file is not compressed, and a read error recurs below
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		decoder, err := gzip.NewReader(buffered)
		if err != nil {
			return errorAt(1, "the file is truncated or corrupt: %w", err)
		}
		content = decoder
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}) || bytes.HasSuffix(magic, []byte{0x2a, 0x4d, 0x18}):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return fmt.Errorf("create the zstd decoder: %w", err)
		}
		defer decoder.Close()
		content = decoder
	}
	scanner := bufio.NewScanner(transform.NewReader(content, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, MaxLineBytes), MaxLineBytes)
	scanner.Split(splitLines)
	var p parser
	for scanner.Scan() {
		r, err := p.parseLine(scanner.Bytes())
		if err != nil && scanner.Err() == nil {
			return errorAt(p.line, "%w", err)
		}
		if r != nil && scanner.Err() == nil && !yield(r) {
			return nil
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errorAt(p.line+1, "the line is over the limit of %d bytes", MaxLineBytes)
	case err != nil:
		return errorAt(max(p.line, 1), "the file is truncated or corrupt: %w", err)
	case p.recordCount == 0:
		return errorAt(1, "%w", cmp.Or(p.formatErr, errors.New("the trace has no requests")))
	}
	return nil
}

// splitLines is bufio.ScanLines, and also accepts a carriage return alone as a line end.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	if line == nil {
		line = bytes.TrimSuffix(data, []byte{'\r'})
	}
	if i := bytes.IndexByte(line, '\r'); i >= 0 {
		return i + 1, data[:i], nil
	} else if advance == 0 {
		return 0, nil, err
	}
	return advance, line, err
}
