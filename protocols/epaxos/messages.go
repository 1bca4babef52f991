package epaxos

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// PreAccept proposes commands with the owner's dependencies (line 10).
type PreAccept struct {
	ID       ID
	Commands []service.Request
	Deps     Deps
}

// Fields describes the message to the codec.
func (m *PreAccept) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	c.Structs(&m.Commands)
	m.Deps.Fields(c)
}

// PreAcceptOK returns an acceptor's dependencies (line 18).
type PreAcceptOK struct {
	ID   ID
	Deps Deps
	// NotOK excludes a thrifty vote from the fast path (line 18t).
	NotOK bool
}

// Fields describes the message to the codec.
func (m *PreAcceptOK) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	m.Deps.Fields(c)
	c.Bool(&m.NotOK)
}

// Accept proposes a value in a ballot (line 25).
type Accept struct {
	ID     ID
	Ballot Ballot
	Value  Value
}

// Fields describes the message to the codec.
func (m *Accept) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	c.Uint(&m.Ballot)
	m.Value.Fields(c)
}

// AcceptOK acknowledges an Accept (line 33).
type AcceptOK struct {
	ID     ID
	Ballot Ballot
}

// Fields describes the message to the codec.
func (m *AcceptOK) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	c.Uint(&m.Ballot)
}

// Commit announces a decided value (lines 23 and 36).
type Commit struct {
	ID    ID
	Value Value
}

// Fields describes the message to the codec.
func (m *Commit) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	m.Value.Fields(c)
}

// Recover asks the replicas to join a ballot (line 45).
type Recover struct {
	ID     ID
	Ballot Ballot
}

// Fields describes the message to the codec.
func (m *Recover) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	c.Uint(&m.Ballot)
}

// RecoverOK reports the state of an instance that is not committed (line 49).
type RecoverOK struct {
	ID     ID
	Ballot Ballot
	Vote   Vote
}

// Fields describes the message to the codec.
func (m *RecoverOK) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	c.Uint(&m.Ballot)
	m.Vote.Fields(c)
}

// Validate asks which instances would invalidate Value, if it were recovered (line 60).
type Validate struct {
	ID       ID
	Ballot   Ballot
	Value    Value
	InitDeps Deps
}

// Fields describes the message to the codec.
func (m *Validate) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	c.Uint(&m.Ballot)
	m.Value.Fields(c)
	m.InitDeps.Fields(c)
}

// ValidateOK carries the paper's set I (line 87).
type ValidateOK struct {
	ID     ID
	Ballot Ballot
	// Invalidated says that I has a committed instance. The others then do not matter.
	Invalidated bool
	// Suspects are the potentially invalidating instances (Definition 8).
	Suspects []ID
}

// Fields describes the message to the codec.
func (m *ValidateOK) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	c.Uint(&m.Ballot)
	c.Bool(&m.Invalidated)
	c.Structs(&m.Suspects)
}

// Waiting says that the recovery of an instance waits for others to commit (line 68).
type Waiting struct {
	ID   ID
	Deps Deps
	// FastVotes is the paper's |Rmax|.
	FastVotes uint32
}

// Fields describes the message to the codec.
func (m *Waiting) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	m.Deps.Fields(c)
	c.Uint(&m.FastVotes)
}

// TryRecover asks the receiver to recover instances, or to send their Commits (line 90).
type TryRecover struct{ IDs []ID }

// Fields describes the message to the codec.
func (m *TryRecover) Fields(c *wire.Codec) { c.Structs(&m.IDs) }

// Reject answers a request from an earlier ballot with the sender's current one.
type Reject struct {
	ID     ID
	Ballot Ballot
}

// Fields describes the message to the codec.
func (m *Reject) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	c.Uint(&m.Ballot)
}

// Status is the heartbeat. The sender could execute these instances again from its disk alone.
type Status struct{ Executed Deps }

// Fields describes the message to the codec.
func (m *Status) Fields(c *wire.Codec) { m.Executed.Fields(c) }

// Fetch asks for the Commits of one owner's instances, from First to Last.
type Fetch struct {
	First ID
	Last  Seq
}

// Fields describes the message to the codec.
func (m *Fetch) Fields(c *wire.Codec) {
	m.First.Fields(c)
	c.Uint(&m.Last)
}

// FetchReply follows the Commits, if their size limit left some for another Fetch.
type FetchReply struct{ Remaining Fetch }

// Fields describes the message to the codec.
func (m *FetchReply) Fields(c *wire.Codec) { m.Remaining.Fields(c) }

// Reservation is the record that the owner's IDs up to Through may have been used.
type Reservation struct{ Through Seq }

// Fields describes the record to the codec.
func (m *Reservation) Fields(c *wire.Codec) { c.Uint(&m.Through) }

// Vote is a replica's state for one instance, apart from its current ballot.
type Vote struct {
	Phase Phase
	// AcceptedBallot is the paper's abal.
	AcceptedBallot Ballot
	// Value.Commands is the paper's initCmd. It stays when Value.Noop is set.
	Value Value
	// InitDeps is nil unless the replica has pre-accepted or validated the instance.
	InitDeps Deps
	NotOK    bool
}

// Fields describes the vote to the codec.
func (m *Vote) Fields(c *wire.Codec) {
	c.Uint(&m.Phase)
	c.Uint(&m.AcceptedBallot)
	m.Value.Fields(c)
	m.InitDeps.Fields(c)
	c.Bool(&m.NotOK)
}

// InstanceState is the record of an instance. Only the first that has the commands holds them.
type InstanceState struct {
	ID     ID
	Ballot Ballot
	Vote   Vote
	// Executed says that the Snapshot before this record includes the instance.
	Executed bool
}

// Fields describes the record to the codec.
func (m *InstanceState) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	c.Uint(&m.Ballot)
	m.Vote.Fields(c)
	c.Bool(&m.Executed)
}

// Snapshot is the record of the state machine, which includes all Collected instances.
type Snapshot struct {
	Collected Deps
	State     protocols.Blob
}

// Fields describes the record to the codec.
func (m *Snapshot) Fields(c *wire.Codec) {
	m.Collected.Fields(c)
	m.State.Fields(c)
}

func kinds() []wire.Kind {
	return []wire.Kind{
		wire.KindOf[PreAccept](), wire.KindOf[PreAcceptOK](), wire.KindOf[Accept](),
		wire.KindOf[AcceptOK](), wire.KindOf[Commit](), wire.KindOf[Recover](),
		wire.KindOf[RecoverOK](), wire.KindOf[Validate](), wire.KindOf[ValidateOK](),
		wire.KindOf[Waiting](), wire.KindOf[TryRecover](), wire.KindOf[Reject](),
		wire.KindOf[Status](), wire.KindOf[Fetch](), wire.KindOf[FetchReply](),
		wire.KindOf[Reservation](), wire.KindOf[InstanceState](), wire.KindOf[Snapshot](),
	}
}
