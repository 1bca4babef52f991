package primarybackup

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// View is the manager's configuration, and the entry of its log.
type View struct {
	Number uint64
	// Epoch rises whenever a primary is appointed, even if it is the same host.
	Epoch   protocols.Epoch
	Primary parts.Member
	// InSyncReplicas hold every committed entry; the primary is one. Learners should
	// catch up and become in-sync replicas.
	InSyncReplicas, Learners, Witnesses parts.Voters
}

// Fields describes the view to the codec.
func (v *View) Fields(c *wire.Codec) {
	c.Uint(&v.Number)
	c.Uint(&v.Epoch)
	v.Primary.Fields(c)
	v.InSyncReplicas.Fields(c)
	v.Learners.Fields(c)
	v.Witnesses.Fields(c)
}

// ManagerHeartbeat is a host's heartbeat to the manager.
type ManagerHeartbeat struct {
	Incarnation uint32
	// BootID tells the host's starts apart, and SentAt is its clock.
	BootID uint64
	SentAt protocols.Time
	// LastUsedEpoch is the last epoch that it knew before it restarted, and cannot lead in.
	LastUsedEpoch protocols.Epoch
	// A primary adds the learners of its View that have CaughtUp, and the hosts
	// that it waits for and finds Unresponsive.
	View         uint64
	CaughtUp     parts.Voters
	Unresponsive parts.HostSet
}

// Fields describes the message to the codec.
func (m *ManagerHeartbeat) Fields(c *wire.Codec) {
	c.Uint(&m.Incarnation)
	c.Fixed(&m.BootID)
	c.Int(&m.SentAt)
	c.Uint(&m.LastUsedEpoch)
	c.Uint(&m.View)
	m.CaughtUp.Fields(c)
	c.Uint(&m.Unresponsive)
}

// Lease announces a view. If it answers a ManagerHeartbeat, it also promises that the host
// stays among the in-sync replicas for the lease's length from RequestedAt.
type Lease struct {
	View        View
	BootID      uint64
	RequestedAt protocols.Time
}

// Fields describes the message to the codec.
func (m *Lease) Fields(c *wire.Codec) {
	m.View.Fields(c)
	c.Fixed(&m.BootID)
	c.Int(&m.RequestedAt)
}

// Entry is a position in the log. Its Data is nil for a primary's first.
type Entry struct {
	Epoch protocols.Epoch
	Data  protocols.Entry
}

// Fields describes the entry to the codec.
func (e *Entry) Fields(c *wire.Codec) {
	c.Uint(&e.Epoch)
	c.Nested(&e.Data)
}

// Replicate carries the primary's entries after Prev. With none, it probes the backup's log.
type Replicate struct {
	Epoch     protocols.Epoch
	Prev      protocols.Index
	PrevEpoch protocols.Epoch
	Entries   []Entry
	Committed protocols.Index
}

// Fields describes the message to the codec.
func (m *Replicate) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Uint(&m.Prev)
	c.Uint(&m.PrevEpoch)
	c.Structs(&m.Entries)
	c.Uint(&m.Committed)
}

// ReplicateReply says that a replica's disk has the primary's log up to Through. If Missing is
// not zero, the replica lacks that entry, and Through is where to try next.
type ReplicateReply struct {
	Epoch            protocols.Epoch
	Through, Missing protocols.Index
	Incarnation      uint32
}

// Fields describes the message to the codec.
func (m *ReplicateReply) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Uint(&m.Through)
	c.Uint(&m.Missing)
	c.Uint(&m.Incarnation)
}

// EpochRecord is the record of the epoch below which a replica refuses primaries. It is
// also a new primary's message to itself that this is on disk, and in a snapshot
// the epoch of its last entry.
type EpochRecord struct{ Epoch protocols.Epoch }

// Fields describes the record to the codec.
func (m *EpochRecord) Fields(c *wire.Codec) { c.Uint(&m.Epoch) }

// Appended is the record of entries that replace the log after Prev.
type Appended struct {
	Prev    protocols.Index
	Entries []Entry
}

// Fields describes the record to the codec.
func (m *Appended) Fields(c *wire.Codec) {
	c.Uint(&m.Prev)
	c.Structs(&m.Entries)
}

func kinds() []wire.Kind {
	return append(leader.Kinds(),
		wire.KindOf[View](), wire.KindOf[ManagerHeartbeat]().Formerly("Alive"), wire.KindOf[Lease](),
		wire.KindOf[Replicate](), wire.KindOf[ReplicateReply]().Formerly("Stored"),
		wire.KindOf[EpochRecord]().Formerly("Fenced"), wire.KindOf[Appended]().Formerly("Written"))
}
