package protocols

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Blob is an immutable byte string: Data, then the bytes of a lazy source if it
// has one, then PaddingBytes that stand for the bulk of the stored values.
type Blob struct {
	Data         []byte
	PaddingBytes int

	lazy wire.ByteSource
}

// NewLazyBlob returns a blob whose bytes are read from source only when it is
// encoded or sliced, which may be on another goroutine.
func NewLazyBlob(source wire.ByteSource, paddingBytes int) Blob {
	return Blob{lazy: source, PaddingBytes: paddingBytes}
}

// WithPrefix returns b with prefix at the start of its Data. To undo it, assign
// the rest of Data to that field: a new Blob would lack the lazy bytes.
func (b Blob) WithPrefix(prefix []byte) Blob {
	b.Data = slices.Concat(prefix, b.Data)
	return b
}

// Size returns the blob's length on the network and on disk.
func (b Blob) Size() int {
	if b.lazy == nil {
		return len(b.Data) + b.PaddingBytes
	}
	return len(b.Data) + b.lazy.Len() + b.PaddingBytes
}

// Slice returns the bytes in [start, end) as a blob with no lazy source.
func (b Blob) Slice(start, end int) Blob {
	lazyStart, paddingStart := len(b.Data), b.Size()-b.PaddingBytes
	data := b.Data[min(start, lazyStart):min(end, lazyStart)]
	if from, to := max(start, lazyStart), min(end, paddingStart); from < to {
		data = b.lazy.AppendRange(slices.Clip(data), from-lazyStart, to-lazyStart)
	}
	return Blob{Data: data, PaddingBytes: max(end, paddingStart) - max(start, paddingStart)}
}

// Bytes returns all bytes before the padding.
func (b Blob) Bytes() []byte { return b.Slice(0, b.Size()).Data }

// Fields describes the blob to the codec.
func (b *Blob) Fields(c *wire.Codec) {
	c.LazyBytes(&b.Data, b.lazy)
	c.Padding(&b.PaddingBytes)
}
