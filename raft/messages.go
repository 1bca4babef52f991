package raft

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Entry is a position in the log. Its Data is the App's entry, a
// *Configuration, or nil for a new leader's no-op.
type Entry struct {
	Term Term
	Data protocols.Entry
}

// Fields describes the entry to the codec.
func (e *Entry) Fields(c *wire.Codec) {
	c.Uint(&e.Term)
	c.Nested(&e.Data)
}

// RequestVote asks for a vote in Term.
type RequestVote struct {
	Term         Term
	LastLogIndex Index
	LastLogTerm  Term
	// PreVote asks only whether the vote would be granted, and changes no state.
	PreVote bool
	// Transfer says that the leader requested this election.
	Transfer bool
}

// Fields describes the message to the codec.
func (m *RequestVote) Fields(c *wire.Codec) {
	c.Uint(&m.Term)
	c.Uint(&m.LastLogIndex)
	c.Uint(&m.LastLogTerm)
	c.Bool(&m.PreVote)
	c.Bool(&m.Transfer)
}

// Vote answers RequestVote. A granted pre-vote repeats the term that was asked about.
type Vote struct {
	Term             Term
	Granted, PreVote bool
	Incarnation      uint32
}

// Fields describes the message to the codec.
func (m *Vote) Fields(c *wire.Codec) {
	c.Uint(&m.Term)
	c.Bool(&m.Granted)
	c.Bool(&m.PreVote)
	c.Uint(&m.Incarnation)
}

// AppendEntries replicates entries. With none, it probes the follower's log.
type AppendEntries struct {
	Term         Term
	PrevLogIndex Index
	PrevLogTerm  Term
	Entries      []Entry
	LeaderCommit Index
}

// Fields describes the message to the codec.
func (m *AppendEntries) Fields(c *wire.Codec) {
	c.Uint(&m.Term)
	c.Uint(&m.PrevLogIndex)
	c.Uint(&m.PrevLogTerm)
	c.Structs(&m.Entries)
	c.Uint(&m.LeaderCommit)
}

// AppendReply answers AppendEntries.
type AppendReply struct {
	Term    Term
	Success bool
	// Index is the last entry that matches and is on disk or, on failure, the
	// PrevLogIndex that did not match.
	Index Index
	// On failure the logs cannot agree after HintIndex, where the follower has HintTerm.
	HintIndex   Index
	HintTerm    Term
	Incarnation uint32
}

// Fields describes the message to the codec.
func (m *AppendReply) Fields(c *wire.Codec) {
	c.Uint(&m.Term)
	c.Bool(&m.Success)
	c.Uint(&m.Index)
	c.Uint(&m.HintIndex)
	c.Uint(&m.HintTerm)
	c.Uint(&m.Incarnation)
}

// TimeoutNow asks a follower with a complete log to campaign immediately.
type TimeoutNow struct{ Term Term }

// Fields describes the message to the codec.
func (m *TimeoutNow) Fields(c *wire.Codec) { c.Uint(&m.Term) }

// HardState is the record of the current term and the vote cast in it.
type HardState struct {
	CurrentTerm Term
	Voted       bool
	VotedFor    protocols.Host
}

// Fields describes the record to the codec.
func (m *HardState) Fields(c *wire.Codec) {
	c.Uint(&m.CurrentTerm)
	c.Bool(&m.Voted)
	c.Uint(&m.VotedFor)
}

// Appended is the record of entries that replace the log from First on.
type Appended struct {
	First   Index
	Entries []Entry
}

// Fields describes the record to the codec.
func (m *Appended) Fields(c *wire.Codec) {
	c.Uint(&m.First)
	c.Structs(&m.Entries)
}

// SnapshotMeta is what a snapshot keeps of the entries that it replaces.
type SnapshotMeta struct {
	LastIncludedTerm Term
	Configuration    Configuration
}

// Fields describes the record to the codec.
func (m *SnapshotMeta) Fields(c *wire.Codec) {
	c.Uint(&m.LastIncludedTerm)
	m.Configuration.Fields(c)
}

func kinds() []wire.Kind {
	return append(leader.Kinds(),
		wire.KindOf[RequestVote](),
		wire.KindOf[Vote](),
		wire.KindOf[AppendEntries](),
		wire.KindOf[AppendReply](),
		wire.KindOf[TimeoutNow](),
		wire.KindOf[HardState](),
		wire.KindOf[Appended](),
		wire.KindOf[SnapshotMeta](),
		wire.KindOf[Configuration](),
	)
}
