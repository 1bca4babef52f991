// Package replay reads a trace of requests, and replays it as a workloads.Source.
//
// A file is streamed, and only as far as the run lasts. The requests of that part are packed into
// memory before the load starts, in about a tenth of the size of their history, so that parsing
// never competes with a live run's servers.
package replay

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/workloads"
)

// minValidatedRecords is how many records Inspect validates even if the run ends before them.
const minValidatedRecords = 1_000_000

// HashFile returns the SHA-256 of a file, in hexadecimal.
func HashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

// Summary describes the records of a trace that are due before some time.
type Summary struct {
	RequestCount int
	Digest       uint64
	CountByOp    [protocols.Transaction]int
	// MeanValueSize is over the records whose size is above zero.
	MeanValueSize int
	MaxScanLength int
	// End is just after the last of these records is due. HasMore says that later ones exist.
	End     time.Duration
	HasMore bool
}

// scaleTime returns when a recorded time is due.
func scaleTime(recorded time.Duration, speed float64) time.Duration {
	return time.Duration(min(float64(recorded)/speed, math.MaxInt64/2))
}

func hashRecord(digest uint64, r *record) uint64 {
	names := uint64(crc32.ChecksumIEEE(r.key))<<32 | uint64(crc32.ChecksumIEEE(r.client))
	sizes := uint64(r.valueSize)<<24 ^ uint64(r.scanLength)<<8 ^ uint64(r.op)
	return protocols.HashCombine(protocols.HashCombine(digest, names), protocols.HashCombine(uint64(r.time), sizes))
}

// Inspect validates a trace, and summarizes the records that are due before end. It stops after
// maxRequests+1 of them. Errors in the content are *units.LineError.
func Inspect(path string, speed float64, end time.Duration, maxRequests int) (Summary, error) {
	var s Summary
	var recordCount, sizeCount, sizeSum int
	err := readFile(path, func(r *record) bool {
		recordCount++
		s.HasMore = scaleTime(r.time, speed) >= end
		if s.HasMore {
			return recordCount < minValidatedRecords
		}
		s.RequestCount++
		s.CountByOp[r.op]++
		s.Digest, s.MaxScanLength = hashRecord(s.Digest, r), max(s.MaxScanLength, r.scanLength)
		s.End = scaleTime(r.time, speed) + 1
		if r.hasCoarseTime {
			s.End = scaleTime(r.time+time.Second, speed)
		}
		if r.valueSize > 0 {
			sizeCount++
			sizeSum += r.valueSize
		}
		return s.RequestCount <= maxRequests
	})
	s.MeanValueSize = sizeSum / max(sizeCount, 1)
	return s, err
}

// source holds each local client's remaining requests.
type source struct{ queues []queue }

// queue is a sequence of requests, packed as varints.
type queue struct {
	isLocal bool
	data    []byte
	// The times are packed as differences from the previous request.
	lastPushed, lastPopped time.Duration
}

// Open reads the requests of some of a run's clients from spec.Trace.
func Open(spec workloads.Spec, run *workloads.Run, clients []protocols.ClientID) (workloads.Source, error) {
	s := &source{queues: make([]queue, run.ClientCount)}
	for _, id := range clients {
		s.queues[id].isLocal = true
	}
	trace, converter := spec.Trace, newConverter(spec, run)
	var digest uint64
	// batch holds the requests of one recorded time, to spread a coarse time over its second.
	var batch []assignedRequest
	var batchTime, batchSpan time.Duration
	flush := func() {
		for i := range batch {
			offset := batchSpan * time.Duration(i) / time.Duration(len(batch))
			batch[i].At = scaleTime(batchTime+offset, trace.Speed)
			s.queues[batch[i].client].push(&batch[i].Request)
		}
		batch = batch[:0]
	}
	err := readFile(trace.Path, func(r *record) bool {
		if scaleTime(r.time, trace.Speed) >= run.End {
			return false
		}
		if r.time != batchTime || !r.hasCoarseTime {
			flush()
		}
		if r.hasCoarseTime {
			batchSpan = time.Second
		}
		batchTime, digest = r.time, hashRecord(digest, r)
		batch = append(batch, converter.convert(r))
		return true
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", trace.Path, err)
	}
	if digest != trace.RequestDigest {
		return nil, fmt.Errorf("%s is not the trace that the experiment was loaded with (SHA-256 %s)",
			trace.Path, trace.SHA256)
	}
	flush()
	return s, nil
}

func (q *queue) push(r *workloads.Request) {
	if !q.isLocal {
		return
	}
	arguments := uint64(r.Op) | uint64(r.Number)<<3 | uint64(r.Expect)<<5 | uint64(r.Count)<<7
	for _, value := range [...]uint64{uint64(r.At - q.lastPushed), uint64(r.Key), uint64(r.ValueSize), arguments} {
		q.data = binary.AppendUvarint(q.data, value)
	}
	q.lastPushed = r.At
}

// Next implements workloads.Source.
func (s *source) Next(client protocols.ClientID, r *workloads.Request) error {
	q := &s.queues[client]
	if len(q.data) == 0 {
		q.data = nil
		return io.EOF
	}
	pop := func() uint64 {
		value, length := binary.Uvarint(q.data)
		q.data = q.data[length:]
		return value
	}
	q.lastPopped += time.Duration(pop())
	r.At, r.Key, r.ValueSize = q.lastPopped, protocols.Key(pop()), int(pop())
	arguments := pop()
	r.Op, r.Number, r.Expect = protocols.Op(arguments&7), int8(arguments>>3&3), int8(arguments>>5&3)
	r.Count = uint32(arguments >> 7)
	return nil
}
