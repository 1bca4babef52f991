// Package wal is the write-ahead log of a live host. All of the host's nodes
// share it, and so share each fsync.
//
// The log is a sequence of checksummed, atomic blocks in preallocated segment files.
// Each block records the last block that was synced before it was written. That
// distinguishes a torn tail, which is truncated, from corruption of synced data, which
// is an error. A checkpoint is either part of a block, or a file that is written in the
// background and referenced from a block.
package wal

import (
	"encoding/binary"
	"hash/crc32"
)

// A block's header has its sequence number, the last one synced before it, the
// payload's length and checksum, and its own checksum. Blocks are aligned.
const (
	headerBytes = 32
	alignment   = 8
	// MaxBlockBytes is the most bytes that one block may hold.
	MaxBlockBytes = 1<<31 - 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type header struct {
	seq, syncedSeq uint64
}

// headerChecksum is salted with the segment's number, so that whatever a recycled
// file held before is never valid.
func headerChecksum(segment uint64, h []byte) uint64 {
	return uint64(crc32.Checksum(h[:24], castagnoli)) | salt(segment)<<32
}

func salt(segment uint64) uint64 { return uint64(^uint32(segment)) }

// sealBlock fills in the first headerBytes of block, and pads it.
func sealBlock(block []byte, segment uint64, h header) []byte {
	le := binary.LittleEndian
	le.PutUint64(block, h.seq)
	le.PutUint64(block[8:], h.syncedSeq)
	le.PutUint32(block[16:], uint32(len(block)-headerBytes))
	le.PutUint32(block[20:], crc32.Checksum(block[headerBytes:], castagnoli))
	le.PutUint64(block[24:], headerChecksum(segment, block))
	return append(block, make([]byte, alignUp(len(block))-len(block))...)
}

func alignUp(n int) int { return (n + alignment - 1) / alignment * alignment }

// parseHeader reads the header at the start of data, if there is a valid one.
func parseHeader(data []byte, segment uint64) (header, bool) {
	le := binary.LittleEndian
	if len(data) < headerBytes || le.Uint64(data[24:])>>32 != salt(segment) ||
		le.Uint64(data[24:]) != headerChecksum(segment, data) {
		return header{}, false
	}
	return header{le.Uint64(data), le.Uint64(data[8:])}, true
}

// parsePayload returns the payload after a valid header, if its checksum matches.
func parsePayload(data []byte) ([]byte, bool) {
	n := uint64(binary.LittleEndian.Uint32(data[16:]))
	if n > uint64(len(data)-headerBytes) {
		return nil, false
	}
	payload := data[headerBytes : headerBytes+n]
	return payload, crc32.Checksum(payload, castagnoli) == binary.LittleEndian.Uint32(data[20:])
}
