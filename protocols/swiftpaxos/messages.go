package swiftpaxos

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Ballot is a period with one leader, which is replica Ballot mod n (§3.1).
type Ballot = protocols.Epoch

// Propagate carries a command from its client to every replica.
type Propagate struct {
	Request service.Request
	// IsRetry asks the leader for the committed result too, in case acknowledgements are being lost.
	IsRetry bool
}

// Fields describes the message to the codec.
func (m *Propagate) Fields(c *wire.Codec) {
	m.Request.Fields(c)
	c.Bool(&m.IsRetry)
}

// Reply carries the leader's optimistic result to the client. It stands for the leader's FastAck.
// A committed result is a service.Reply.
type Reply struct {
	Ballot Ballot
	ID     protocols.OperationID
	Result protocols.Result
	// Index is the position of the leader's proposal in its log.
	Index      protocols.Index
	Path       PathHash
	FastQuorum FastQuorum
	// Contended says that the command depends on an uncommitted write. It only labels the slow path.
	Contended bool
}

// Fields describes the message to the codec.
func (m *Reply) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Fixed(&m.ID)
	m.Result.Fields(c)
	c.Uint(&m.Index)
	c.Fixed(&m.Path)
	c.Uint(&m.FastQuorum)
	c.Bool(&m.Contended)
}

// FastAck carries a follower's proposal to the client.
type FastAck struct {
	Ballot Ballot
	ID     protocols.OperationID
	Paths  PathHashes
}

// Fields describes the message to the codec.
func (m *FastAck) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Fixed(&m.ID)
	m.Paths.Fields(c)
}

// SlowAck tells the client of command ID that a follower has accepted the proposals of Ballot up to
// index Through.
type SlowAck struct {
	Ballot  Ballot
	ID      protocols.OperationID
	Through protocols.Index
}

// Fields describes the message to the codec.
func (m *SlowAck) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Fixed(&m.ID)
	c.Uint(&m.Through)
}

// Entry is one of a leader's proposals.
type Entry struct {
	Ballot Ballot
	// Data is a *service.Request or, in a ballot's first entry, a *Sync. In a LeaderFastAck it may
	// be a *CommandRef.
	Data protocols.Entry
	// Dependency is the previous write of a command's key, and Path is the path that ends there.
	Dependency protocols.OperationID
	Path       PathHash
}

// Fields describes the entry to the codec.
func (e *Entry) Fields(c *wire.Codec) {
	c.Uint(&e.Ballot)
	c.Nested(&e.Data)
	c.Uint(&e.Dependency)
	c.Fixed(&e.Path)
}

// CommandRef stands for a command that the follower gets from the client.
type CommandRef struct{ ID protocols.OperationID }

// Fields describes the reference to the codec.
func (m *CommandRef) Fields(c *wire.Codec) { c.Fixed(&m.ID) }

// LeaderFastAck carries the leader's proposals after index Prev to a follower. With none, it probes
// the follower's log.
type LeaderFastAck struct {
	Ballot     Ballot
	Prev       protocols.Index
	PrevBallot Ballot
	Entries    []Entry
	Commit     protocols.Index
}

// Fields describes the message to the codec.
func (m *LeaderFastAck) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Uint(&m.Prev)
	c.Uint(&m.PrevBallot)
	c.Structs(&m.Entries)
	c.Uint(&m.Commit)
}

// LogAck is a replica's SlowAck to the leader, for all proposals up to Through. If Missing is not
// zero, the replica lacks that entry, and Through is where the leader should resume.
type LogAck struct {
	Ballot           Ballot
	Through, Missing protocols.Index
}

// Fields describes the message to the codec.
func (m *LogAck) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Uint(&m.Through)
	c.Uint(&m.Missing)
}

// Vote is a replica's proposal for a write that is not in its log. It is also a record.
type Vote struct {
	Ballot     Ballot
	Request    service.Request
	Dependency protocols.OperationID
	// Paths are those that end at Dependency.
	Paths PathHashes
	// Accepted distinguishes phase ACCEPT from PREACCEPT. It marks a proposal of Ballot's leader
	// that a later leader has overwritten in the log.
	Accepted bool
}

// Fields describes the vote to the codec.
func (m *Vote) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	m.Request.Fields(c)
	c.Uint(&m.Dependency)
	m.Paths.Fields(c)
	c.Bool(&m.Accepted)
}

// NewLeader asks a replica to join Ballot. LastBallot and LastIndex describe the sender's log. With
// PreVote it only asks whether the replica would.
type NewLeader struct {
	Ballot, LastBallot Ballot
	LastIndex          protocols.Index
	PreVote            bool
}

// Fields describes the message to the codec.
func (m *NewLeader) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Uint(&m.LastBallot)
	c.Uint(&m.LastIndex)
	c.Bool(&m.PreVote)
}

// NewLeaderAck grants a NewLeader. Votes are the sender's votes in NewLeader.LastBallot.
type NewLeaderAck struct {
	Ballot  Ballot
	PreVote bool
	Votes   []Vote
}

// Fields describes the message to the codec.
func (m *NewLeaderAck) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Bool(&m.PreVote)
	c.Structs(&m.Votes)
}

// Joined is the record of the highest ballot that a replica has joined. It is also the reply to a
// message from a lower one.
type Joined struct{ Ballot Ballot }

// Fields describes the message to the codec.
func (m *Joined) Fields(c *wire.Codec) { c.Uint(&m.Ballot) }

// Sync is the first entry of a ballot. With the log before it, it is the state from which the
// ballot starts.
type Sync struct {
	FastQuorum FastQuorum
	// Recovered holds, in dependency order, the writes outside that log that may have completed.
	Recovered []service.Request
}

// Fields describes the entry to the codec.
func (m *Sync) Fields(c *wire.Codec) {
	c.Uint(&m.FastQuorum)
	c.Structs(&m.Recovered)
}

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

// SnapshotMeta is the protocol's own state in a snapshot.
type SnapshotMeta struct {
	Ballot       Ballot
	FastQuorum   FastQuorum
	FailedWrites []FailedWrite
}

// FailedWrite is a compare-and-swap that failed, and is the last write of its key.
type FailedWrite struct {
	Key protocols.Key
	ID  protocols.OperationID
}

// Fields describes the state to the codec.
func (m *SnapshotMeta) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Uint(&m.FastQuorum)
	c.Slice(&m.FailedWrites, func(c *wire.Codec, w *FailedWrite) {
		c.Uint(&w.Key)
		c.Fixed(&w.ID)
	})
}

func kinds() []wire.Kind {
	return slices.Concat(service.Kinds(), leader.Kinds(), []wire.Kind{
		wire.KindOf[Propagate](), wire.KindOf[Reply](), wire.KindOf[FastAck](), wire.KindOf[SlowAck](),
		wire.KindOf[CommandRef](), wire.KindOf[LeaderFastAck](), wire.KindOf[LogAck](), wire.KindOf[Vote](),
		wire.KindOf[NewLeader](), wire.KindOf[NewLeaderAck](), wire.KindOf[Joined](), wire.KindOf[Sync](),
		wire.KindOf[Appended](), wire.KindOf[SnapshotMeta](),
	})
}
