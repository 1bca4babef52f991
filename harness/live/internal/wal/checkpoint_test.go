package wal

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/quorumlab/quorumlab/protocols"
)

// TestBackgroundCheckpoints runs random appends, replacements, checkpoint steps and
// restarts on two ports. A checkpoint holds the sum of the records before it, so
// recovery must preserve each port's sum, whichever checkpoint is in effect.
func TestBackgroundCheckpoints(t *testing.T) {
	type pending struct {
		Checkpoint
		sum       uint64
		isWritten bool
	}
	for seed := range uint64(4) {
		rng, dir, codec := rand.New(rand.NewPCG(seed, 0)), t.TempDir(), newCodec()
		l, _, err := Open(dir, codec, smallSegment/4)
		requireNoError(t, err)
		var batch Batch
		var sums, writtenSums [2]uint64
		var checkpoints [2]*pending
		for step := range 600 {
			port := protocols.Port(rng.IntN(2))
			switch c, choice := checkpoints[port], rng.IntN(100); {
			case choice < 40:
				n := rng.Uint64N(1000)
				batch.Append(codec, port, &number{n})
				sums[port] += n
			case choice < 42:
				batch.Replace(codec, port, []protocols.Record{&number{sums[port]}})
			case choice < 70:
				requireNoError(t, l.Write(&batch))
				writtenSums = sums
			case choice < 73:
				requireNoError(t, l.Close())
				var records [][]protocols.Record
				l, records, err = Open(dir, codec, smallSegment/4)
				requireNoError(t, err)
				batch, sums, checkpoints = Batch{}, [2]uint64{}, [2]*pending{}
				for port := range records {
					for _, n := range extractNumbers(records[port : port+1]) {
						sums[port] += n
					}
				}
				if sums != writtenSums {
					t.Fatalf("seed %d, step %d: recovered sums %v, expected %v", seed, step, sums, writtenSums)
				}
			case c == nil:
				checkpoints[port] = &pending{Checkpoint: batch.StartCheckpoint(port), sum: sums[port]}
			case !c.isWritten:
				requireNoError(t, WriteCheckpoint(dir, c.Checkpoint, codec, []protocols.Record{&number{c.sum}}))
				c.isWritten = true
			default:
				batch.CompleteCheckpoint(c.Checkpoint)
				checkpoints[port] = nil
			}
		}
		requireNoError(t, l.Close())
		if segmentCount := l.segment - l.firstSegment + 1; l.segment < 30 || segmentCount > 12 {
			t.Errorf("seed %d: %d of %d segments remain, expected at most 12", seed, segmentCount, l.segment)
		}
		if files, _ := filepath.Glob(filepath.Join(dir, checkpointPrefix+"*")); len(files) > 8 {
			t.Errorf("seed %d: %d checkpoint files remain, expected at most 8", seed, len(files))
		}
	}
}

func TestCorruptCheckpoint(t *testing.T) {
	dir, codec := t.TempDir(), newCodec()
	l, _, err := Open(dir, codec, smallSegment)
	requireNoError(t, err)
	var batch Batch
	c := batch.StartCheckpoint(0)
	requireNoError(t, errors.Join(l.Write(&batch), l.Close()))
	requireNoError(t, WriteCheckpoint(dir, c, codec, []protocols.Record{&number{7}}))
	path := checkpointPath(dir, c.id)
	data, err := os.ReadFile(path)
	requireNoError(t, err)
	for offset := range data {
		corrupted := slices.Clone(data)
		corrupted[offset] ^= 1
		for _, contents := range [][]byte{corrupted, data[:offset]} {
			requireNoError(t, os.WriteFile(path, contents, 0o600))
			if _, _, err := Open(dir, codec, smallSegment); !errors.Is(err, ErrCorrupt) {
				t.Errorf("contents %x: got error %v, expected ErrCorrupt", contents, err)
			}
		}
	}
}
