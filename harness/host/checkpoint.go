package host

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

func (n *node) StartCheckpoint(records []protocols.Record) {
	protocols.Assert(!n.checkpointPending, "StartCheckpoint requires CheckpointPending to be false")
	n.checkpointPending = true
	n.checkpointBytes, n.appendedBytes = sumRecordBytes(records), 0
	n.host.runtime.StartCheckpoint(n.self.Port, records)
}

func (n *node) CheckpointPending() bool { return n.checkpointPending }

// CheckpointDone ends the background checkpoint of the node on port p. It runs no
// protocol code.
func (h *Host) CheckpointDone(p protocols.Port) { h.nodes[p].checkpointPending = false }

func sumRecordBytes(records []protocols.Record) (bytes int) {
	var c wire.Codec
	for _, r := range records {
		bytes += c.Size(r)
	}
	return bytes
}
