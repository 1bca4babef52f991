package wal

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

const smallSegment = 1024

type number struct{ N uint64 }

func (m *number) Fields(c *wire.Codec) { c.Fixed(&m.N) }

func newCodec() *wire.Codec { return wire.NewCodec([]wire.Kind{wire.KindOf[number]()}) }

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func extractNumbers(records [][]protocols.Record) (list []uint64) {
	for _, r := range slices.Concat(records...) {
		list = append(list, r.(*number).N)
	}
	return list
}

// writeBlock writes one block: a record or, for a multiple of 100, a checkpoint.
func writeBlock(t testing.TB, l *Log, n uint64, sync bool) {
	t.Helper()
	var b Batch
	if n%100 == 0 {
		b.Replace(newCodec(), 0, []protocols.Record{&number{n}, &number{n}})
	} else {
		b.Append(newCodec(), 0, &number{n})
	}
	requireNoError(t, l.Write(&b))
	if sync {
		requireNoError(t, l.Sync())
	}
}

// buildSegment returns the bytes of a log with these blocks, of which the first few
// were synced, and where each ends.
func buildSegment(t testing.TB, synced int, blocks ...uint64) (data []byte, ends []int) {
	t.Helper()
	l, _, err := Open(t.TempDir(), newCodec(), smallSegment)
	requireNoError(t, err)
	for i, n := range blocks {
		writeBlock(t, l, n, i < synced)
		ends = append(ends, l.offset)
	}
	requireNoError(t, l.Close())
	data, err = os.ReadFile(l.segmentPath(1))
	requireNoError(t, err)
	return data, ends
}

// recoverSegment opens a log of these bytes, and returns its records. It checks that a
// record added to it is recovered after them.
func recoverSegment(t testing.TB, data []byte) ([]uint64, error) {
	t.Helper()
	dir := t.TempDir()
	requireNoError(t, os.WriteFile(filepath.Join(dir, "0000000001.wal"), data, 0o600))
	l, records, err := Open(dir, newCodec(), smallSegment)
	if err != nil {
		return nil, err
	}
	writeBlock(t, l, 77, true)
	requireNoError(t, l.Close())
	l, again, err := Open(dir, newCodec(), smallSegment)
	requireNoError(t, err)
	requireNoError(t, l.Close())
	if len(extractNumbers(again)) != len(extractNumbers(records))+1 {
		t.Fatalf("%v, and after one more write %v", extractNumbers(records), extractNumbers(again))
	}
	return extractNumbers(records), nil
}

func TestTornTailAtEveryOffset(t *testing.T) {
	data, ends := buildSegment(t, 1, 1, 2, 100, 3)
	states := [][]uint64{{1}, {1, 2}, {100, 100}, {100, 100, 3}}
	for cut := ends[0]; cut <= ends[3]; cut++ {
		zeroed := append(slices.Clone(data[:cut]), make([]byte, len(data)-cut)...)
		for _, torn := range [][]byte{data[:cut], zeroed} {
			// A block that lacks only trailing zeros is whole.
			whole, _ := slices.BinarySearch(ends, cut+1)
			got, err := recoverSegment(t, torn)
			isValid := slices.Equal(got, states[whole-1]) ||
				whole < len(ends) && slices.Max(data[cut:ends[whole]]) == 0 && slices.Equal(got, states[whole])
			if err != nil || !isValid {
				t.Fatalf("cut at %d: got %v: %v", cut, got, err)
			}
		}
	}
}

// This is etcd's issue 6378.
func TestReorderedUnsyncedBlocks(t *testing.T) {
	data, ends := buildSegment(t, 1, 1, 2, 3)
	clear(data[ends[0]:ends[1]])
	if got, err := recoverSegment(t, data); err != nil || !slices.Equal(got, []uint64{1}) {
		t.Errorf("got %v: %v", got, err)
	}
}

func TestCorruptionOfSyncedData(t *testing.T) {
	data, ends := buildSegment(t, 3, 1, 2, 3)
	const padding = 6
	for at := ends[0]; at < ends[1]-padding; at++ {
		corrupted := slices.Clone(data)
		corrupted[at] ^= 0x10
		if got, err := recoverSegment(t, corrupted); !errors.Is(err, ErrCorrupt) {
			t.Errorf("byte %d: got %v: %v", at, got, err)
		}
	}
}

func TestReplaceBoundsTheSegmentCount(t *testing.T) {
	dir := t.TempDir()
	l, _, err := Open(dir, newCodec(), smallSegment)
	requireNoError(t, err)
	for n := range uint64(1502) {
		writeBlock(t, l, n+1, n%10 == 0)
	}
	requireNoError(t, errors.Join(l.Sync(), l.Close()))
	files, err := os.ReadDir(dir)
	requireNoError(t, err)
	l, records, err := Open(dir, newCodec(), smallSegment)
	requireNoError(t, err)
	requireNoError(t, l.Close())
	if len(files) > 16 || !slices.Equal(extractNumbers(records), []uint64{1500, 1500, 1501, 1502}) {
		t.Errorf("%d files hold %v", len(files), extractNumbers(records))
	}
}

func TestWriteAndSyncErrors(t *testing.T) {
	l, _, err := Open(t.TempDir(), newCodec(), smallSegment)
	requireNoError(t, err)
	requireNoError(t, l.Close())
	var b Batch
	b.Append(newCodec(), 0, &number{1})
	if l.Write(&b) == nil || l.Sync() == nil {
		t.Error("a closed file took a write or a sync")
	}
}

func FuzzOpen(f *testing.F) {
	data, ends := buildSegment(f, 2, 1, 100, 2)
	f.Add(data[:ends[2]])
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := recoverSegment(t, data); err != nil && !errors.Is(err, ErrCorrupt) {
			t.Error(err)
		}
	})
}

func TestRestartsBoundTheSegmentCount(t *testing.T) {
	dir := t.TempDir()
	for n := range uint64(30) {
		l, records, err := Open(dir, newCodec(), SegmentBytes)
		requireNoError(t, err)
		if n > 0 && !slices.Equal(extractNumbers(records), []uint64{100 * n, 100 * n}) {
			t.Fatalf("start %d found %v", n, extractNumbers(records))
		}
		writeBlock(t, l, 100*(n+1), true)
		requireNoError(t, l.Close())
	}
	if files, err := os.ReadDir(dir); err != nil || len(files) > 8 {
		t.Errorf("%d files: %v", len(files), err)
	}
}

func TestMissingFirstSegment(t *testing.T) {
	// A kill during recycling leaves this too, but only after a checkpoint.
	for second, expected := range map[uint64][]uint64{100: {100, 100}, 2: nil} {
		dir := t.TempDir()
		for _, n := range []uint64{1, second} {
			l, _, err := Open(dir, newCodec(), smallSegment)
			requireNoError(t, err)
			writeBlock(t, l, n, true)
			requireNoError(t, l.Close())
		}
		requireNoError(t, os.Remove(filepath.Join(dir, "0000000001.wal")))
		l, records, err := Open(dir, newCodec(), smallSegment)
		if !slices.Equal(extractNumbers(records), expected) || errors.Is(err, ErrCorrupt) != (expected == nil) {
			t.Errorf("after %d: got %v: %v", second, extractNumbers(records), err)
		} else if err == nil {
			requireNoError(t, l.Close())
		}
	}
}
