package wal

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

const checkpointPrefix = "checkpoint-"

// Checkpoint identifies a file beside the log that holds a node's records, followed by
// their CRC-32C.
type Checkpoint struct {
	Port protocols.Port
	id   uint64
}

func checkpointPath(dir string, id uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%s%016x", checkpointPrefix, id))
}

// WriteCheckpoint writes a checkpoint's file atomically and durably. It may run
// concurrently with the Log in dir, given a codec of its own.
func WriteCheckpoint(dir string, c Checkpoint, codec *wire.Codec, records []protocols.Record) error {
	path := checkpointPath(dir, c.id)
	file, err := os.OpenFile(path+".tmp", os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	checksum := crc32.New(castagnoli)
	w := bufio.NewWriterSize(io.MultiWriter(checksum, syncingWriter{file}), syncStepBytes)
	for _, r := range records {
		err = cmp.Or(err, codec.Write(w, r))
	}
	err = cmp.Or(err, w.Flush(), binary.Write(w, binary.LittleEndian, checksum.Sum32()), w.Flush())
	if err = errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("write a checkpoint: %w", err)
	}
	return cmp.Or(os.Rename(file.Name(), path), syncPath(dir))
}

func readCheckpoint(path string, codec *wire.Codec) (records []protocols.Record, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	end := len(data) - crc32.Size
	if end < 0 || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, fmt.Errorf("%w: checksum mismatch in %s (%d bytes)", ErrCorrupt, path, len(data))
	}
	for data = data[:end]; len(data) > 0; {
		var r protocols.Record
		if r, data, err = codec.Decode(data); err != nil {
			return nil, fmt.Errorf("%w: %s: %w", ErrCorrupt, path, err)
		}
		records = append(records, r)
	}
	return records, nil
}

// syncStepBytes bounds the background data that a sync of the log can queue behind.
const syncStepBytes = 1 << 20

// syncingWriter syncs after every write, in steps of at most syncStepBytes.
type syncingWriter struct{ file *os.File }

func (w syncingWriter) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		n, err = w.file.Write(data[written:min(written+syncStepBytes, len(data))])
		written, err = written+n, cmp.Or(err, datasync(w.file))
	}
	return written, err
}
