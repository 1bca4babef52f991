package wire

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// Unsigned is the set of types that Uint describes.
type Unsigned interface {
	~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Uint and Fixed are wrappers that the compiler inlines, so a field costs one call.

// Uint describes an unsigned integer.
func (c *Codec) Uint[T Unsigned](p *T) {
	if v, isDecoded := c.uvarint(uint64(*p), uint64(^T(0))); isDecoded {
		*p = T(v)
	}
}

// uvarint sizes or encodes v, or decodes a value of at most limit.
func (c *Codec) uvarint(v, limit uint64) (decoded uint64, isDecoded bool) {
	switch c.mode {
	case sizing:
		c.size += (bits.Len64(v|1) + 6) / 7
		return 0, false
	case encoding:
		for ; v >= 0x80; v >>= 7 {
			c.buf = append(c.buf, byte(v)|0x80)
		}
		c.buf = append(c.buf, byte(v))
		return 0, false
	}
	if c.pos < len(c.buf) && c.buf[c.pos] < 0x80 { // most fields take one byte
		c.pos++
		return uint64(c.buf[c.pos-1]), true
	}
	v, n := binary.Uvarint(c.buf[c.pos:])
	if n <= 0 || v > limit {
		c.fail("bad integer")
		return 0, true
	}
	c.pos += n
	return v, true
}

// Int describes a signed integer, such as a time.
func (c *Codec) Int[T ~int | ~int8 | ~int64](p *T) {
	zigzag := uint64(*p)<<1 ^ uint64(int64(*p)>>63)
	if zigzag, isDecoded := c.uvarint(zigzag, math.MaxUint64); isDecoded {
		*p = T(int64(zigzag>>1) ^ -int64(zigzag&1))
	}
}

// Fixed describes an integer that always takes eight bytes.
func (c *Codec) Fixed[T ~uint64](p *T) {
	if v, isDecoded := c.fixed(uint64(*p)); isDecoded {
		*p = T(v)
	}
}

func (c *Codec) fixed(v uint64) (decoded uint64, isDecoded bool) {
	switch {
	case c.mode == sizing:
		c.size += 8
		return 0, false
	case c.mode == encoding:
		c.buf = append(c.buf, 0, 0, 0, 0, 0, 0, 0, 0)
		binary.LittleEndian.PutUint64(c.buf[len(c.buf)-8:], v)
		return 0, false
	case len(c.buf)-c.pos < 8:
		c.fail("input ends early")
		return 0, true
	}
	c.pos += 8
	return binary.LittleEndian.Uint64(c.buf[c.pos-8:]), true
}

// Bool describes a flag.
func (c *Codec) Bool(p *bool) {
	var b uint8
	if *p {
		b = 1
	}
	c.Uint(&b)
	if c.mode == decoding {
		*p = b != 0
	}
}

// Bytes describes a byte string.
func (c *Codec) Bytes(p *[]byte) {
	n := c.length(len(*p))
	switch c.mode {
	case sizing:
		c.size += n
	case encoding:
		if c.writer == nil {
			c.buf = append(c.buf, *p...)
		} else {
			c.writeThrough(*p)
		}
	case decoding:
		if n > 0 {
			*p = slices.Clone(c.take(n))
		}
	}
}

// Padding describes *p bytes whose content does not matter. They take up room
// on the network and on disk, but none in memory.
func (c *Codec) Padding(p *int) {
	n := c.length(*p)
	switch c.mode {
	case sizing:
		c.size += n
	case encoding:
		if c.writer == nil {
			c.buf = append(c.buf, make([]byte, n)...)
			return
		}
		for ; n > 0; n -= len(zeros) {
			c.writeThrough(zeros[:min(n, len(zeros))])
		}
	case decoding:
		c.pos += n
		*p = n
	}
}

// Slice describes a list whose elements each describes. Every element must
// take at least one byte.
func (c *Codec) Slice[T any](p *[]T, each func(*Codec, *T)) {
	for i := range c.sliceLength(p) {
		each(c, &(*p)[i])
	}
}

// sliceLength describes a list's length, and allocates the list when it decodes.
func (c *Codec) sliceLength[T any](p *[]T) int {
	if n := c.length(len(*p)); c.mode == decoding && n > 0 {
		*p = make([]T, n)
	}
	return len(*p)
}

// Structs describes a list of structs that describe their own fields.
func (c *Codec) Structs[T any, P interface {
	*T
	Message
}](p *[]T) {
	for i := range c.sliceLength(p) {
		P(&(*p)[i]).Fields(c)
	}
}

// length describes a count. A decoded count never exceeds the remaining input,
// so a short input cannot ask for a large allocation.
func (c *Codec) length(n int) int {
	length, isDecoded := c.uvarint(uint64(n), math.MaxInt)
	if !isDecoded {
		return n
	}
	if int(length) > len(c.buf)-c.pos {
		c.fail("length exceeds the input")
		return 0
	}
	return int(length)
}
