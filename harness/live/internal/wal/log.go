package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// Segments start at initialSegmentBytes, so that a restart does not wait for megabytes
// of zeros, and double up to the size given to Open, normally SegmentBytes.
const (
	initialSegmentBytes = 128 << 10
	SegmentBytes        = 8 << 20
)

const (
	segmentSuffix = ".wal"
	// maxSpareSegments is how many obsolete segments are kept for reuse.
	maxSpareSegments = 8
)

// Log writes blocks. It is not safe for concurrent use. After an error it must not be
// used again: a failed fsync may have discarded the dirty pages.
type Log struct {
	dir          string
	segmentBytes int
	// capacity is the size of the open segment, and nextCapacity that of the prepared one.
	capacity, nextCapacity int
	// The segments from firstSegment to segment exist; the last is open as file.
	firstSegment, segment uint64
	file                  *os.File
	offset                int
	seq, syncedSeq        uint64
	ports                 [maxPorts]portState
	// obsoleteCheckpoints holds the IDs of files to remove after the next sync.
	obsoleteCheckpoints []uint64
	// prepared delivers the next segment, which is allocated while this one fills.
	prepared chan preparedSegment
}

// portState is the part of the log that one node needs to recover.
type portState struct {
	// oldestSegment holds the first record or mark that is needed, or is zero.
	oldestSegment uint64
	// checkpointID is the checkpoint file in effect, or zero.
	checkpointID uint64
	// pendingID is the checkpoint being written, or zero. Its mark is in pendingSegment.
	pendingID, pendingSegment uint64
}

type preparedSegment struct {
	file *os.File
	err  error
}

func (l *Log) segmentPath(segment uint64) string {
	return filepath.Join(l.dir, fmt.Sprintf("%010d%s", segment, segmentSuffix))
}

// Write writes a batch as one block, and empties it.
func (l *Log) Write(b *Batch) error {
	if b.Len() == 0 {
		return nil
	}
	if b.Len() > MaxBlockBytes {
		return fmt.Errorf("a write of %d bytes exceeds the limit of %d", b.Len(), MaxBlockBytes)
	}
	if l.offset > 0 && l.offset+len(b.block) > l.capacity {
		if err := l.Sync(); err != nil {
			return err
		}
		if err := l.rotateSegment(); err != nil {
			return err
		}
	}
	l.seq++
	block := sealBlock(b.block, l.segment, header{l.seq, l.syncedSeq})
	if _, err := l.file.WriteAt(block, int64(l.offset)); err != nil {
		return fmt.Errorf("write the log: %w", err)
	}
	l.offset += len(block)
	l.trackPorts(b)
	*b = Batch{block: block[:0]}
	return nil
}

func (l *Log) trackPorts(b *Batch) {
	for port := 0; b.writtenPorts>>port > 0; port++ {
		p := &l.ports[port]
		if b.resetPorts>>port&1 == 1 {
			l.discardCheckpoint(p.checkpointID)
			*p = portState{}
		}
		if b.writtenPorts>>port&1 == 1 {
			p.oldestSegment = cmp.Or(p.oldestSegment, l.segment)
		}
	}
	// A node completes one checkpoint before it starts the next, and a batch may hold
	// the start, the completion or both.
	complete := func(c Checkpoint) bool {
		p := &l.ports[c.Port]
		if p.pendingID != c.id {
			return false
		}
		l.discardCheckpoint(p.checkpointID)
		*p = portState{oldestSegment: p.pendingSegment, checkpointID: c.id}
		return true
	}
	completed := slices.DeleteFunc(b.completed, complete)
	for _, c := range b.started {
		l.ports[c.Port].pendingID, l.ports[c.Port].pendingSegment = c.id, l.segment
		completed = slices.DeleteFunc(completed, complete)
	}
	for _, superseded := range completed {
		l.discardCheckpoint(superseded.id)
	}
}

func (l *Log) discardCheckpoint(id uint64) {
	if id != 0 {
		l.obsoleteCheckpoints = append(l.obsoleteCheckpoints, id)
	}
}

// Sync makes all written blocks durable.
func (l *Log) Sync() error {
	if err := datasync(l.file); err != nil {
		return fmt.Errorf("sync %s: %w", l.file.Name(), err)
	}
	l.syncedSeq = l.seq
	return nil
}

// rotateSegment switches to the prepared segment. All blocks must have been synced.
func (l *Log) rotateSegment() error {
	next := <-l.prepared
	if next.err != nil {
		l.prepared <- next
		return fmt.Errorf("allocate log segment %d: %w", l.segment+1, next.err)
	}
	previous := l.file
	l.file, l.segment, l.offset, l.capacity = next.file, l.segment+1, 0, l.nextCapacity
	l.prepareSegment()
	if previous == nil {
		return nil
	}
	return previous.Close()
}

// prepareSegment allocates the next segment in the background, and retires the files
// that no node needs. All blocks must have been synced.
func (l *Log) prepareSegment() {
	oldestNeeded := l.segment
	for _, p := range l.ports {
		oldestNeeded = min(oldestNeeded, cmp.Or(p.oldestSegment, l.segment))
	}
	var obsoleteSegments []string
	for ; l.firstSegment < oldestNeeded && l.seq > 0; l.firstSegment++ {
		obsoleteSegments = append(obsoleteSegments, l.segmentPath(l.firstSegment))
	}
	l.nextCapacity = min(max(2*l.capacity, initialSegmentBytes), l.segmentBytes)
	path, capacity, obsoleteCheckpoints := l.segmentPath(l.segment+1), l.nextCapacity, l.obsoleteCheckpoints
	l.obsoleteCheckpoints = nil
	go func() {
		file, err := l.allocateSegment(path, capacity, obsoleteSegments)
		for _, id := range obsoleteCheckpoints {
			err = cmp.Or(err, os.Remove(checkpointPath(l.dir, id)))
		}
		l.prepared <- preparedSegment{file, err}
	}()
}

// allocateSegment reuses an obsolete segment or else writes zeros. Either way the file's
// blocks are allocated, so that a sync writes no metadata.
func (l *Log) allocateSegment(path string, capacity int, obsolete []string) (*os.File, error) {
	sparePath := func(i int) string { return filepath.Join(l.dir, fmt.Sprint("spare-", i)) }
	spareCount := 0
	for fileExists(sparePath(spareCount)) {
		spareCount++
	}
	for _, segment := range obsolete {
		// Oldest first and one at a time, so that a crash leaves no gap in the numbers.
		spareCount = min(spareCount+1, maxSpareSegments)
		if err := cmp.Or(os.Rename(segment, sparePath(spareCount-1)), syncPath(l.dir)); err != nil {
			return nil, err
		}
	}
	if spareCount > 0 {
		if err := os.Rename(sparePath(spareCount-1), path); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	for missing := capacity - int(size); missing > 0 && err == nil; missing -= len(zeros) {
		_, err = syncingWriter{file}.Write(zeros[:min(missing, len(zeros))])
	}
	if err = cmp.Or(err, syncPath(l.dir)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

var zeros [syncStepBytes]byte

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Close closes the files, without a sync.
func (l *Log) Close() error {
	next := <-l.prepared
	if next.err == nil {
		next.err = next.file.Close()
	}
	return errors.Join(next.err, l.file.Close())
}
