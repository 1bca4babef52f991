package parts

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Snapshot is the state after an index. It is also a record.
type Snapshot struct {
	Index protocols.Index
	// Meta is what the log itself must keep of the entries, such as its members.
	Meta  protocols.Message
	State protocols.Blob
}

// Fields describes the snapshot to the codec.
func (s *Snapshot) Fields(c *wire.Codec) {
	c.Uint(&s.Index)
	c.Nested(&s.Meta)
	s.State.Fields(c)
}

// Kinds lists the messages and records of this package.
func Kinds() []wire.Kind {
	return []wire.Kind{wire.KindOf[Snapshot](), wire.KindOf[Chunk](), wire.KindOf[ChunkReply]()}
}

// Snapshots decides when a replica compacts its log, writes the checkpoint, and
// transfers snapshots between replicas.
type Snapshots struct {
	// Last is the index of the latest snapshot that was saved or restored.
	Last protocols.Index

	env          protocols.Env
	settings     *protocols.Settings
	takeSnapshot func() *Snapshot
	outgoing     map[protocols.Addr]*outgoingTransfer
	incoming     map[protocols.Addr]*incomingTransfer
}

// NewSnapshots returns a Snapshots whose Send gets the applied state from takeSnapshot.
func NewSnapshots(env protocols.Env, s *protocols.Settings, takeSnapshot func() *Snapshot) Snapshots {
	return Snapshots{
		env: env, settings: s, takeSnapshot: takeSnapshot,
		outgoing: map[protocols.Addr]*outgoingTransfer{},
		incoming: map[protocols.Addr]*incomingTransfer{},
	}
}

// Due reports whether the records on disk should be replaced with a snapshot at applied.
func (s *Snapshots) Due(applied protocols.Index) bool {
	if applied <= s.Last || s.env.CheckpointPending() {
		return false
	}
	if interval := s.settings.SnapshotInterval; interval > 0 {
		return applied >= s.Last+protocols.Index(interval)
	}
	return ShouldCheckpoint(s.env.StorageSize())
}

// Save replaces the node's records with records, which hold the snapshot at index.
// It is called when Due is true, and blocks only if Settings.SnapshotMode says so.
// A snapshot received from a peer needs Env.Checkpoint instead: the records that
// follow it cannot be replayed without it.
func (s *Snapshots) Save(index protocols.Index, records []protocols.Record) {
	s.Last = index
	WriteCheckpoint(s.env, s.settings, records)
}

// WriteCheckpoint writes a periodic checkpoint as s.SnapshotMode says. It requires
// env.CheckpointPending to be false.
func WriteCheckpoint(env protocols.Env, s *protocols.Settings, records []protocols.Record) {
	if s.SnapshotMode == protocols.SnapshotBlocking {
		env.Checkpoint(records)
	} else {
		env.StartCheckpoint(records)
	}
}

// TruncatableIndex returns the index through which applied entries may be dropped
// from memory before the next snapshot, or 0 if they are too few. A replica that
// is further behind gets a snapshot. With a fixed interval it returns 0.
func (s *Snapshots) TruncatableIndex(base, applied protocols.Index) protocols.Index {
	const retainedEntries, minTruncatedEntries = 1 << 15, 1 << 12
	if s.settings.SnapshotInterval > 0 || applied < base+retainedEntries+minTruncatedEntries {
		return 0
	}
	return applied - retainedEntries
}

// ShouldCheckpoint reports whether the bytes appended since a checkpoint call for
// another. The rule makes checkpoints a fixed fraction of all writes (Ongaro, §5.1.2).
func ShouldCheckpoint(checkpointBytes, appendedBytes int) bool {
	return appendedBytes > max(16<<20, 4*checkpointBytes)
}
