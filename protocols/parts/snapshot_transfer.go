package parts

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Chunk is a piece of a snapshot. A snapshot holds only committed state, so it is
// valid from any sender. An empty chunk is a probe for lost ones.
type Chunk struct {
	// Epoch is at least the epoch in which the snapshot's last entry was committed.
	// The receiver must reject earlier epochs afterwards.
	Epoch         protocols.Epoch
	Offset, Total uint64
	// TransferID is random. One state may have several encodings, so the chunks of
	// two transfers must not be combined.
	TransferID uint32
	Piece      Snapshot
}

// Fields describes the message to the codec.
func (m *Chunk) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Uint(&m.Offset)
	c.Uint(&m.Total)
	c.Uint(&m.TransferID)
	m.Piece.Fields(c)
}

// ChunkReply acknowledges the first ReceivedBytes of the snapshot at Index.
type ChunkReply struct {
	Index         protocols.Index
	TransferID    uint32
	ReceivedBytes uint64
	// ProbeOffset is the Offset of the chunk if that was a probe, and otherwise 0.
	ProbeOffset uint64
}

// Fields describes the message to the codec.
func (m *ChunkReply) Fields(c *wire.Codec) {
	c.Uint(&m.Index)
	c.Uint(&m.TransferID)
	c.Uint(&m.ReceivedBytes)
	c.Uint(&m.ProbeOffset)
}

type outgoingTransfer struct {
	*Snapshot
	id        uint32
	epoch     protocols.Epoch
	sentBytes int
	flow      FlowControl
}

type incomingTransfer struct {
	Snapshot
	id uint32
}

// Send starts a paced transfer of the applied state. If a transfer with an index of
// at least minIndex is in progress, it sends a probe instead, so the caller repeats
// the call periodically. It returns the snapshot's index.
func (s *Snapshots) Send(to protocols.Addr, e protocols.Epoch, minIndex protocols.Index) protocols.Index {
	if t := s.outgoing[to]; t != nil && t.Index >= minIndex {
		s.sendChunk(to, t, 0)
		return t.Index
	}
	t := &outgoingTransfer{Snapshot: s.takeSnapshot(), id: s.env.Rand().Uint32(), epoch: e}
	s.outgoing[to] = t
	s.env.Count("snapshots_sent", 1)
	s.sendChunks(to, t)
	return t.Index
}

// sendChunks sends as many chunks as flow control allows.
func (s *Snapshots) sendChunks(to protocols.Addr, t *outgoingTransfer) {
	// maxBurst limits the work of one call when snapshot_chunk is tiny.
	const maxBurst = 16
	for range maxBurst {
		bytes := min(t.flow.PacedBytes(s.settings), s.settings.SnapshotChunk, t.State.Size()-t.sentBytes)
		if bytes == 0 {
			return
		}
		s.sendChunk(to, t, bytes)
		t.flow.RecordSend(uint64(t.sentBytes), bytes, s.env.Now())
	}
}

func (s *Snapshots) sendChunk(to protocols.Addr, t *outgoingTransfer, bytes int) {
	s.env.Send(to, &Chunk{
		Epoch: t.epoch, Offset: uint64(t.sentBytes), Total: uint64(t.State.Size()), TransferID: t.id,
		Piece: Snapshot{t.Index, t.Meta, t.State.Slice(t.sentBytes, t.sentBytes+bytes)},
	})
	t.sentBytes += bytes
}

// HandleReply continues a transfer, and reports whether it is complete.
func (s *Snapshots) HandleReply(from protocols.Addr, m *ChunkReply) bool {
	t := s.outgoing[from]
	if t == nil || t.id != m.TransferID {
		return false
	}
	if m.ReceivedBytes >= uint64(t.State.Size()) {
		delete(s.outgoing, from)
		return true
	}
	t.flow.RecordAck(m.ReceivedBytes, s.env.Now(), s.settings)
	// Only a probe at the end of what was sent causes a retransmission. Otherwise
	// each chunk after a lost one would cause another.
	if m.ProbeOffset == uint64(t.sentBytes) && m.ReceivedBytes != m.ProbeOffset {
		t.sentBytes, t.flow = int(m.ReceivedBytes), FlowControl{}
	}
	s.sendChunks(from, t)
	return false
}

// CancelOutgoing aborts all outgoing transfers.
func (s *Snapshots) CancelOutgoing() { clear(s.outgoing) }

// Receive handles a chunk. It returns the snapshot once it is complete, unless its
// index is at most applied.
func (s *Snapshots) Receive(from protocols.Addr, m *Chunk, applied protocols.Index) *Snapshot {
	reply := &ChunkReply{Index: m.Piece.Index, TransferID: m.TransferID, ReceivedBytes: m.Total}
	if m.Piece.Index <= applied {
		delete(s.incoming, from)
		s.env.Send(from, reply)
		return nil
	}
	t := s.incoming[from]
	if t == nil || t.id != m.TransferID {
		t = &incomingTransfer{Snapshot{Index: m.Piece.Index, Meta: m.Piece.Meta}, m.TransferID}
		s.incoming[from] = t
	}
	// After a retransmission the chunk boundaries differ, so a chunk may overlap.
	piece, receivedBytes := m.Piece.State, t.State.Size()
	if overlap := receivedBytes - int(m.Offset); overlap >= 0 && overlap < piece.Size() {
		added := piece.Slice(overlap, piece.Size())
		t.State.Data = append(t.State.Data, added.Data...)
		t.State.PaddingBytes += added.PaddingBytes
	}
	reply.ReceivedBytes = uint64(t.State.Size())
	if piece.Size() == 0 {
		reply.ProbeOffset = m.Offset
	}
	s.env.Send(from, reply)
	if reply.ReceivedBytes < m.Total {
		return nil
	}
	delete(s.incoming, from)
	return &t.Snapshot
}
