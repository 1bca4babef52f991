package wire

// ByteSource is an immutable byte string that is produced on demand. It must be
// safe for concurrent use.
type ByteSource interface {
	// Len returns the number of bytes.
	Len() int
	// AppendRange appends the bytes in [start, end) to dst.
	AppendRange(dst []byte, start, end int) []byte
}

// LazyBytes describes one byte string: *p followed by suffix, which may be nil.
// Sizing does not read suffix, and decoding stores the whole string in *p.
func (c *Codec) LazyBytes(p *[]byte, suffix ByteSource) {
	if suffix == nil || c.mode == decoding {
		c.Bytes(p)
		return
	}
	n := c.length(len(*p) + suffix.Len())
	if c.mode == sizing {
		c.size += n
		return
	}
	// Steps bound the buffer of a streaming Write.
	const stepBytes = 64 << 10
	c.buf = append(c.buf, *p...)
	for start := 0; start < suffix.Len(); start += stepBytes {
		c.buf = suffix.AppendRange(c.buf, start, min(start+stepBytes, suffix.Len()))
		if c.writer != nil {
			c.writeThrough(nil)
		}
	}
}
