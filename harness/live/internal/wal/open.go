package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// ErrCorrupt reports that synced data cannot be read.
var ErrCorrupt = errors.New("the log is corrupt")

// recovery is the state of Open.
type recovery struct {
	*Log
	codec   *wire.Codec
	records [][]protocols.Record // by port
	// needsCheckpoint is set if the first blocks are missing and no checkpoint or
	// reset has replaced them yet.
	needsCheckpoint bool
}

// Open reads or creates the log in dir, and returns each node's records. Writing
// continues in a new segment, so a torn tail is never overwritten.
func Open(dir string, c *wire.Codec, segmentBytes int) (*Log, [][]protocols.Record, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	// After a SIGKILL, a checkpoint's rename may not be durable yet.
	if err := syncPath(dir); err != nil {
		return nil, nil, err
	}
	l := &Log{dir: dir, segmentBytes: segmentBytes, firstSegment: 1, prepared: make(chan preparedSegment, 1)}
	r := recovery{Log: l, codec: c}
	if err := r.replaySegments(entries); err != nil {
		return nil, nil, err
	}
	if err := r.loadCheckpoints(entries); err != nil {
		return nil, nil, err
	}
	l.syncedSeq = l.seq
	l.prepareSegment()
	if err := l.rotateSegment(); err != nil {
		return nil, nil, err
	}
	return l, r.records, nil
}

func (r *recovery) replaySegments(entries []os.DirEntry) error {
	for _, entry := range entries {
		number, err := strconv.ParseUint(strings.TrimSuffix(entry.Name(), segmentSuffix), 10, 32)
		if err != nil {
			continue
		}
		if r.segment == 0 {
			r.firstSegment = number
		} else if number != r.segment+1 {
			return fmt.Errorf("%w: %s is missing", ErrCorrupt, r.segmentPath(r.segment+1))
		}
		r.segment = number
		if err := r.replaySegment(); err != nil {
			return err
		}
	}
	if r.firstSegment > 1 && r.seq == 0 || r.needsCheckpoint {
		return fmt.Errorf("%w: it starts at %s, and no checkpoint replaces the earlier blocks",
			ErrCorrupt, r.segmentPath(r.firstSegment))
	}
	return nil
}

// replaySegment replays the current segment's blocks while they are consecutive.
func (r *recovery) replaySegment() error {
	path := r.segmentPath(r.segment)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// After a SIGKILL, the data may be only in the page cache.
	if err := syncPath(path); err != nil {
		return err
	}
	offset := 0
	for offset < len(data) {
		h, ok := parseHeader(data[offset:], r.segment)
		// Once segments have been reused, the log starts at any sequence number, perhaps
		// after the empty segments that restarts leave.
		isFirst := offset == 0 && r.seq == 0 && r.firstSegment > 1
		if !ok || h.seq != r.seq+1 && !isFirst {
			break
		}
		payload, ok := parsePayload(data[offset:])
		if !ok {
			break
		}
		r.needsCheckpoint = r.needsCheckpoint || isFirst && h.seq > 1
		if err := r.replayPayload(payload); err != nil {
			return fmt.Errorf("%w: %s at byte %d: %w", ErrCorrupt, path, offset, err)
		}
		r.seq, offset = h.seq, offset+alignUp(headerBytes+len(payload))
	}
	// Unsynced blocks may reach the disk in any order, so a later block indicates
	// corruption only if it records that the missing one was synced.
	for later := offset; later < len(data); later += alignment {
		if h, ok := parseHeader(data[later:], r.segment); ok && h.syncedSeq > r.seq {
			return fmt.Errorf("%w: block %d was synced, but cannot be read at or before byte %d of %s",
				ErrCorrupt, r.seq+1, offset, path)
		}
	}
	return nil
}

func (r *recovery) replayPayload(payload []byte) error {
	for len(payload) > 0 {
		tag, n := binary.Uvarint(payload)
		port, kind := tag>>itemKindBits, tag&(1<<itemKindBits-1)
		if n <= 0 || port >= maxPorts {
			return fmt.Errorf("invalid item tag %d", tag)
		}
		payload = payload[n:]
		for len(r.records) <= int(port) {
			r.records = append(r.records, nil)
		}
		if r.ports[port].oldestSegment == 0 {
			r.ports[port].oldestSegment = r.segment
		}
		reset := func(checkpointID uint64) {
			r.records[port], r.needsCheckpoint = nil, false
			r.ports[port] = portState{oldestSegment: r.segment, checkpointID: checkpointID}
		}
		switch {
		case kind == itemRecord:
			record, rest, err := r.codec.Decode(payload)
			if err != nil {
				return fmt.Errorf("decode a record of port %d: %w", port, err)
			}
			r.records[port], payload = append(r.records[port], record), rest
		case kind == itemReset:
			reset(0)
		case kind == itemCheckpoint && len(payload) >= 8:
			if id := binary.LittleEndian.Uint64(payload); fileExists(checkpointPath(r.dir, id)) {
				reset(id)
			}
			payload = payload[8:]
		default:
			return fmt.Errorf("invalid item of kind %d with %d bytes left", kind, len(payload))
		}
	}
	return nil
}

// loadCheckpoints prepends the checkpoints in effect to the records, and removes the others.
func (r *recovery) loadCheckpoints(entries []os.DirEntry) error {
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), checkpointPrefix) {
			continue
		}
		path := filepath.Join(r.dir, entry.Name())
		port := slices.IndexFunc(r.ports[:], func(p portState) bool {
			return p.checkpointID != 0 && checkpointPath(r.dir, p.checkpointID) == path
		})
		if port < 0 {
			if err := os.Remove(path); err != nil {
				return err
			}
			continue
		}
		records, err := readCheckpoint(path, r.codec)
		if err != nil {
			return err
		}
		r.records[port] = append(records, r.records[port]...)
	}
	return nil
}
