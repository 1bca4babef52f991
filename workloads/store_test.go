package workloads

import (
	"bytes"
	"maps"
	"testing"

	"github.com/quorumlab/quorumlab/protocols"
)

func TestSnapshotsAreUnaffectedByLaterWrites(t *testing.T) {
	for _, stride := range []protocols.Key{1, 4, 1 << 20, 1 << 40} {
		type savedState struct {
			blob   protocols.Blob
			digest uint64
			model  map[protocols.Key]protocols.Value
		}
		var saved []savedState
		rand, store := protocols.NewRand(1, "test", 0), NewStore(Spec{RecordSize: 100})
		model := map[protocols.Key]protocols.Value{}
		for seq := range protocols.Seq(40_000) {
			c := protocols.Command{
				Op: protocols.Put, Key: protocols.Key(rand.Uint64N(20_000)) * stride,
				ID: protocols.NewOperationID(0, seq+1), Number: int64(seq),
			}
			store.Apply(&c)
			model[c.Key] = protocols.Value{WriteID: c.ID, Number: c.Number}
			if seq%9000 == 100 {
				saved = append(saved, savedState{store.Snapshot(), store.Digest(), maps.Clone(model)})
			}
		}
		for i, s := range saved {
			restored := NewStore(Spec{RecordSize: 100})
			restored.Restore(s.blob)
			for key := range model {
				if actual := restored.get(key); actual != s.model[key] {
					t.Fatalf("stride %d, snapshot %d: key %d = %v, expected %v", stride, i, key, actual, s.model[key])
				}
			}
			if restored.Digest() != s.digest {
				t.Errorf("stride %d, snapshot %d: digest %x, expected %x", stride, i, restored.Digest(), s.digest)
			}
		}
	}
}

func TestSnapshotSlicesConcatenate(t *testing.T) {
	store := NewStore(Spec{RecordSize: 10})
	for key := range protocols.Key(300) {
		store.Apply(&protocols.Command{Op: protocols.Put, Key: key, ID: protocols.OperationID(key + 1)})
	}
	blob := store.Snapshot().WithPrefix([]byte("prefix"))
	for _, chunkBytes := range []int{1, 7, 24, 1000} {
		var data []byte
		paddingBytes := 0
		for start := 0; start < blob.Size(); start += chunkBytes {
			piece := blob.Slice(start, min(start+chunkBytes, blob.Size()))
			data, paddingBytes = append(data, piece.Data...), paddingBytes+piece.PaddingBytes
		}
		if !bytes.Equal(data, blob.Bytes()) || len(data) != 6+300*rowBytes || paddingBytes != 600 {
			t.Errorf("chunks of %d: %d data and %d padding bytes, expected the blob's %d and 600",
				chunkBytes, len(data), paddingBytes, 6+300*rowBytes)
		}
	}
}
