package workloads

import (
	"encoding/binary"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
)

// writeIDBytes is the part of a value that is not padding.
const writeIDBytes = 8

// Store is the key-value state machine. Every key starts with the zero Value.
// It keeps each value's write ID and number; the padding is counted, not kept.
// No operation takes time in proportion to the number of keys: rows are in
// copy-on-write pages, and the index grows incrementally.
type Store struct {
	// pages holds the rows in the order of their first write.
	pages    []*page
	rowCount uint32
	// shared[i] is true if a snapshot refers to pages[i].
	shared []bool
	index  keyIndex

	digest       uint64
	paddingBytes int // of one record
	// deferred holds the latest puts until the rows are read.
	deferred     []row
	prefetchSink uint32
}

const rowsPerPage = 256

type page [rowsPerPage]row

type row struct {
	key   protocols.Key
	value protocols.Value
}

func (r row) hash() uint64 {
	return protocols.HashCombine(protocols.HashCombine(uint64(r.key), uint64(r.value.WriteID)), uint64(r.value.Number))
}

// NewStore returns the store for a workload, in its initial state.
func NewStore(spec Spec) *Store {
	recordBytes := max(spec.ReadSize(), writeIDBytes)
	return &Store{index: newKeyIndex(), paddingBytes: recordBytes - writeIDBytes}
}

// Evaluate returns a command's result and changes nothing.
func (s *Store) Evaluate(c *protocols.Command) protocols.Result {
	switch c.Op {
	case protocols.Put, protocols.Insert:
		return protocols.Result{}
	case protocols.Get:
		return protocols.Result{Observed: s.get(c.Key), PaddingBytes: s.paddingBytes}
	case protocols.Scan:
		rows := make([]protocols.Value, c.Count)
		for i := range rows {
			rows[i] = s.get(c.Key + protocols.Key(i))
		}
		return protocols.Result{Rows: rows, PaddingBytes: len(rows) * s.paddingBytes}
	default:
		return protocols.Result{Observed: s.get(c.Key)}
	}
}

// Apply runs a command.
func (s *Store) Apply(c *protocols.Command) protocols.Result {
	value := protocols.Value{WriteID: c.ID, Number: c.Number}
	if c.Op == protocols.Put || c.Op == protocols.Insert {
		s.deferred = append(s.deferred, row{c.Key, value})
		if len(s.deferred) == maxDeferredPuts {
			s.flushDeferred()
		}
		return protocols.Result{}
	}
	result := s.Evaluate(c)
	if c.Op == protocols.Increment {
		value.Number += result.Observed.Number
	}
	if c.Writes() && (c.Op != protocols.CompareAndSwap || result.Observed.Number == c.Expect) {
		s.put(row{c.Key, value})
	}
	return result
}

func (s *Store) rowAt(n uint32) *row { return &s.pages[n/rowsPerPage][n%rowsPerPage] }

// findRow returns the row number of key k, if it has been written.
func (s *Store) findRow(k protocols.Key) (uint32, bool) {
	hash := hashKey(k)
	for b, position := s.index.findBucket(hash); ; position++ {
		slot := b.slots[position%slotsPerBucket]
		if slot.rowEnd == 0 {
			return 0, false
		}
		if slot.hash == hash && s.rowAt(slot.rowEnd-1).key == k {
			return slot.rowEnd - 1, true
		}
	}
}

func (s *Store) get(k protocols.Key) protocols.Value {
	s.flushDeferred()
	if n, found := s.findRow(k); found {
		return s.rowAt(n).value
	}
	return protocols.Value{}
}

const maxDeferredPuts = 64

// flushDeferred executes the deferred puts. It first loads their slots, and then
// their rows, so that the cache misses overlap: they are most of a write's cost.
func (s *Store) flushDeferred() {
	if len(s.deferred) == 0 {
		return
	}
	var slots [maxDeferredPuts]slot
	for i := range s.deferred {
		b, position := s.index.findBucket(hashKey(s.deferred[i].key))
		slots[i] = b.slots[position]
	}
	for i := range s.deferred {
		if slots[i].rowEnd != 0 && slots[i].hash == hashKey(s.deferred[i].key) {
			s.prefetchSink += uint32(s.rowAt(slots[i].rowEnd - 1).key)
		}
	}
	for _, r := range s.deferred {
		s.put(r)
	}
	s.deferred = s.deferred[:0]
}

func (s *Store) put(r row) {
	n, found := s.findRow(r.key)
	if found {
		s.digest -= s.rowAt(n).hash()
		// An appended row needs no copy: no snapshot reads past its own row count.
		if i := n / rowsPerPage; s.shared[i] {
			s.pages[i], s.shared[i] = new(*s.pages[i]), false
		}
	} else {
		n = s.rowCount
		if n%rowsPerPage == 0 {
			s.pages, s.shared = append(s.pages, new(page)), append(s.shared, false)
		}
		s.rowCount++
		s.index.insert(slot{hashKey(r.key), s.rowCount})
	}
	*s.rowAt(n) = r
	s.digest += r.hash()
}

// Digest returns the sum of the rows' hashes, which is independent of write order.
func (s *Store) Digest() uint64 {
	s.flushDeferred()
	return s.digest
}

// Snapshot returns a copy-on-write view of the rows. It copies one pointer per page.
func (s *Store) Snapshot() protocols.Blob {
	s.flushDeferred()
	for i := range s.shared {
		s.shared[i] = true
	}
	view := &storeView{pages: slices.Clone(s.pages), rowCount: int(s.rowCount)}
	return protocols.NewLazyBlob(view, view.rowCount*s.paddingBytes)
}

// Restore replaces the state with a snapshot.
func (s *Store) Restore(b protocols.Blob) {
	*s = Store{index: newKeyIndex(), paddingBytes: s.paddingBytes}
	word := binary.LittleEndian.Uint64
	for data := range slices.Chunk(b.Bytes(), rowBytes) {
		s.Apply(&protocols.Command{
			Op:     protocols.Put,
			Key:    protocols.Key(word(data)),
			ID:     protocols.OperationID(word(data[8:])),
			Number: int64(word(data[16:])),
		})
	}
}

// rowBytes is the encoded size of a row: key, write ID and number.
const rowBytes = 24

// storeView is the wire.ByteSource of a snapshot.
type storeView struct {
	pages    []*page
	rowCount int
}

func (v *storeView) Len() int { return v.rowCount * rowBytes }

func (v *storeView) AppendRange(dst []byte, start, end int) []byte {
	dst = slices.Grow(dst, end-start)
	for n := start / rowBytes; n*rowBytes < end; n++ {
		r := &v.pages[n/rowsPerPage][n%rowsPerPage]
		var encoded [rowBytes]byte
		binary.LittleEndian.PutUint64(encoded[:], uint64(r.key))
		binary.LittleEndian.PutUint64(encoded[8:], uint64(r.value.WriteID))
		binary.LittleEndian.PutUint64(encoded[16:], uint64(r.value.Number))
		dst = append(dst, encoded[max(start-n*rowBytes, 0):min(end-n*rowBytes, rowBytes)]...)
	}
	return dst
}
