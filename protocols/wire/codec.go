// Package wire sizes, encodes, decodes and prints messages from one
// description of their fields, so that a protocol needs no code generator.
//
// A message lists its fields once:
//
//	func (m *Vote) Fields(c *wire.Codec) {
//		c.Uint(&m.Term)
//		c.Bool(&m.Granted)
//	}
//
// Integers travel as varints, and a message's type as one byte.
package wire

import (
	"errors"
	"fmt"
	"io"
)

// Message is a pointer to a plain struct that describes its own fields.
type Message interface {
	// Fields passes every field, in a fixed order, to this package's functions.
	Fields(c *Codec)
}

// MaxDepth bounds how deeply decoded messages may nest.
const MaxDepth = 16

// ErrMalformed is the cause of every decoding error.
var ErrMalformed = errors.New("malformed message")

type mode uint8

const (
	sizing mode = iota
	encoding
	decoding
)

// Codec walks the fields of messages. It is not safe for concurrent use.
// The zero Codec can size messages; encoding and decoding need NewCodec.
type Codec struct {
	mode  mode
	size  int
	buf   []byte
	pos   int
	depth int
	// messageCount counts the calls of Nested for a message that is not nil.
	messageCount int
	err          error
	// writer is set during Write.
	writer io.Writer
	registry
}

// Size returns the number of bytes that Append would add for m.
func (c *Codec) Size(m Message) int {
	c.mode, c.size = sizing, 0
	c.Nested(&m)
	return c.size
}

// MessageCount returns how many messages, nested ones included, the codec has
// sized, encoded or decoded. The CPU model charges for each.
func (c *Codec) MessageCount() int { return c.messageCount }

// Append encodes m at the end of buf. It panics if m's type is not among the
// codec's kinds, which is a bug in the protocol's descriptor.
func (c *Codec) Append(buf []byte, m Message) []byte {
	c.mode, c.buf = encoding, buf
	c.Nested(&m)
	buf, c.buf = c.buf, nil
	return buf
}

// Write encodes m to w, which should be buffered. Unlike Append, it does not hold
// m's byte strings and padding in memory.
func (c *Codec) Write(w io.Writer, m Message) error {
	c.mode, c.buf, c.writer, c.err = encoding, nil, w, nil
	c.Nested(&m)
	c.writeThrough(nil)
	c.buf, c.writer = nil, nil
	return c.err
}

// writeThrough writes what has been encoded so far, and then data.
func (c *Codec) writeThrough(data []byte) {
	for _, part := range [][]byte{c.buf, data} {
		if c.err == nil {
			_, c.err = c.writer.Write(part)
		}
	}
	c.buf = c.buf[:0]
}

var zeros [64 << 10]byte

// Decode reads one message from the front of buf and returns the bytes after
// it. The message shares no memory with buf.
func (c *Codec) Decode(buf []byte) (m Message, rest []byte, err error) {
	c.mode, c.buf, c.pos, c.err = decoding, buf, 0, nil
	c.Nested(&m)
	if m == nil {
		c.fail("no message")
	}
	c.buf = nil
	if c.err != nil {
		return nil, nil, c.err
	}
	return m, buf[c.pos:], nil
}

// fail keeps the first error and skips the remaining input, so that later
// fields decode as zero and Fields methods need no error handling.
func (c *Codec) fail(what string) {
	if c.err == nil {
		c.err = fmt.Errorf("%w: %s at byte %d", ErrMalformed, what, c.pos)
	}
	c.pos = len(c.buf)
}

// take consumes n bytes of input, or fails and returns nil.
func (c *Codec) take(n int) []byte {
	if n > len(c.buf)-c.pos {
		c.fail("input ends early")
		return nil
	}
	c.pos += n
	return c.buf[c.pos-n : c.pos]
}

// Marshal encodes m's fields, without its type, at the end of buf. Kinds lists
// the types of the messages nested in it.
func Marshal(buf []byte, m Message, kinds ...Kind) []byte {
	c := NewCodec(kinds)
	c.mode, c.buf = encoding, buf
	m.Fields(c)
	return c.buf
}

// Unmarshal undoes Marshal, and returns the bytes after m.
func Unmarshal(buf []byte, m Message, kinds ...Kind) (rest []byte, err error) {
	c := NewCodec(kinds)
	c.mode, c.buf = decoding, buf
	m.Fields(c)
	return buf[c.pos:], c.err
}
