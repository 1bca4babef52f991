package wal

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// maxPorts bounds the nodes of one host.
const maxPorts = 64

// A payload is a sequence of items. Each starts with the varint port<<itemKindBits | kind.
const (
	// itemRecord is followed by a record.
	itemRecord = iota
	// itemReset discards the port's earlier records.
	itemReset
	// itemCheckpoint is followed by the 8-byte ID of a checkpoint file. If that file
	// exists, its records replace the port's earlier records.
	itemCheckpoint

	itemKindBits = 2
)

// Batch accumulates the writes of one block. The zero Batch is empty.
type Batch struct {
	block []byte
	// writtenPorts and resetPorts are bit sets.
	writtenPorts, resetPorts uint64
	// started holds the checkpoints begun in this block after their port's last reset.
	started, completed []Checkpoint
}

// Len returns the size of the writes in bytes.
func (b *Batch) Len() int { return max(len(b.block)-headerBytes, 0) }

func (b *Batch) appendTag(port protocols.Port, kind uint64) {
	if len(b.block) == 0 {
		b.block = append(b.block, make([]byte, headerBytes)...)
	}
	b.block = binary.AppendUvarint(b.block, uint64(port)<<itemKindBits|kind)
	b.writtenPorts |= 1 << port
}

// Append adds a node's record, and returns its size.
func (b *Batch) Append(c *wire.Codec, port protocols.Port, r protocols.Record) int {
	b.appendTag(port, itemRecord)
	start := len(b.block)
	b.block = c.Append(b.block, r)
	return len(b.block) - start
}

// Replace replaces all of a node's earlier records, and returns the size of the new
// ones. It supersedes a checkpoint that is still being written.
func (b *Batch) Replace(c *wire.Codec, port protocols.Port, records []protocols.Record) (size int) {
	b.appendTag(port, itemReset)
	b.resetPorts |= 1 << port
	b.started = slices.DeleteFunc(b.started, func(c Checkpoint) bool { return c.Port == port })
	for _, r := range records {
		size += b.Append(c, port, r)
	}
	return size
}

// StartCheckpoint marks the position in a node's records that a checkpoint replaces
// everything before. The checkpoint takes effect when WriteCheckpoint has written it.
func (b *Batch) StartCheckpoint(port protocols.Port) Checkpoint {
	// A counter could repeat the ID of a checkpoint whose mark was lost in a crash.
	c := Checkpoint{Port: port, id: max(rand.Uint64(), 1)}
	b.appendTag(port, itemCheckpoint)
	b.block = binary.LittleEndian.AppendUint64(b.block, c.id)
	b.started = append(b.started, c)
	return c
}

// CompleteCheckpoint records that WriteCheckpoint has returned, which lets the log
// reuse the segments that the checkpoint replaces.
func (b *Batch) CompleteCheckpoint(c Checkpoint) { b.completed = append(b.completed, c) }
