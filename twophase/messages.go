package twophase

import (
	"fmt"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// AttemptID names one attempt at a transaction, or at a sub-transaction of it.
type AttemptID struct {
	Operation protocols.OperationID
	// Attempt counts from 1.
	Attempt uint32
	// OutstandingCount is how many of the client's earlier transactions it still waits for.
	OutstandingCount uint32
}

// Fields describes the name to the codec.
func (id *AttemptID) Fields(c *wire.Codec) {
	c.Fixed(&id.Operation)
	c.Uint(&id.Attempt)
	c.Uint(&id.OutstandingCount)
}

// String gives c2.7/3 for the third attempt at the second client's seventh transaction.
func (id AttemptID) String() string { return fmt.Sprintf("%v/%d", id.Operation, id.Attempt) }

func (id AttemptID) hash() uint64 {
	return protocols.HashCombine(uint64(id.Attempt), uint64(id.Operation))
}

// Part is an attempt as one group knows it. Only that group's leader of Epoch may log
// it, so a later leader that finds no record knows that there will never be one.
// That is what makes it safe to presume abort.
type Part struct {
	ID    AttemptID
	Group protocols.GroupID
	Epoch protocols.Epoch
}

// Fields describes the part to the codec.
func (p *Part) Fields(c *wire.Codec) {
	p.ID.Fields(c)
	c.Uint(&p.Group)
	c.Uint(&p.Epoch)
}

// Execute is a sub-transaction: the reads and writes on one shard.
type Execute struct {
	ID AttemptID
	// Timestamp is when the transaction first started. Retries keep it, so that none starves.
	Timestamp    protocols.Time
	Steps        []protocols.Access
	PaddingBytes int
	// SingleShard says that there is no other shard, and so no coordinator.
	SingleShard bool
}

// Fields describes the message to the codec.
func (m *Execute) Fields(c *wire.Codec) {
	m.ID.Fields(c)
	c.Int(&m.Timestamp)
	c.Structs(&m.Steps)
	c.Padding(&m.PaddingBytes)
	c.Bool(&m.SingleShard)
}

// ExecuteReply answers Execute once it holds its locks, or says that it was aborted.
type ExecuteReply struct {
	Part    Part
	Result  protocols.Result
	Aborted bool
}

// Fields describes the message to the codec.
func (m *ExecuteReply) Fields(c *wire.Codec) {
	m.Part.Fields(c)
	m.Result.Fields(c)
	c.Bool(&m.Aborted)
}

// KeepAlive repeats an Execute without its values. It keeps the branch from expiring.
type KeepAlive struct{ ID AttemptID }

// Fields describes the message to the codec.
func (m *KeepAlive) Fields(c *wire.Codec) { m.ID.Fields(c) }

// UnknownBranch answers a KeepAlive whose Execute never arrived.
type UnknownBranch struct{ Part Part }

// Fields describes the message to the codec.
func (m *UnknownBranch) Fields(c *wire.Codec) { m.Part.Fields(c) }

// Abort asks a participant to roll back an attempt whose client will not request the commit.
type Abort struct{ ID AttemptID }

// Fields describes the message to the codec.
func (m *Abort) Fields(c *wire.Codec) { m.ID.Fields(c) }

// CommitRequest asks the coordinator to commit. In its log, it is the commit decision.
type CommitRequest struct {
	Coordinator      Part
	Writers, Readers []Part
}

// Fields describes the message to the codec.
func (m *CommitRequest) Fields(c *wire.Codec) {
	m.Coordinator.Fields(c)
	c.Structs(&m.Writers)
	c.Structs(&m.Readers)
}

// OnePhaseCommit asks a transaction's only participant to commit it, in one phase.
type OnePhaseCommit struct{ Part Part }

// Fields describes the message to the codec.
func (m *OnePhaseCommit) Fields(c *wire.Codec) { m.Part.Fields(c) }

// CanCommit is phase 1.
type CanCommit struct {
	Part, Coordinator Part
	// Writers are the peers that a participant in doubt may ask, besides the coordinator.
	Writers []Part
}

// Fields describes the message to the codec.
func (m *CanCommit) Fields(c *wire.Codec) {
	m.Part.Fields(c)
	m.Coordinator.Fields(c)
	c.Structs(&m.Writers)
}

// Prepared is a participant's entry that makes a sub-transaction durable.
type Prepared struct {
	Request CanCommit
	Execute Execute
}

// Fields describes the entry to the codec.
func (m *Prepared) Fields(c *wire.Codec) {
	m.Request.Fields(c)
	m.Execute.Fields(c)
}

// Voted answers CanCommit.
type Voted struct {
	Coordinator AttemptID
	Group       protocols.GroupID
	Yes         bool
}

// Fields describes the message to the codec.
func (m *Voted) Fields(c *wire.Codec) {
	m.Coordinator.Fields(c)
	c.Uint(&m.Group)
	c.Bool(&m.Yes)
}

// Outcome is phase 2, and the answer to a client. It is also the participant's entry.
type Outcome struct {
	Part        Part
	Coordinator AttemptID
	Commit      bool
}

// Fields describes the message to the codec.
func (m *Outcome) Fields(c *wire.Codec) {
	m.Part.Fields(c)
	m.Coordinator.Fields(c)
	c.Bool(&m.Commit)
}

// HaveCommitted acknowledges a commit. In the coordinator's log it says that
// every participant has.
type HaveCommitted struct {
	Coordinator AttemptID
	Group       protocols.GroupID
}

// Fields describes the message to the codec.
func (m *HaveCommitted) Fields(c *wire.Codec) {
	m.Coordinator.Fields(c)
	c.Uint(&m.Group)
}

// GetDecision is the question of a participant in doubt, to the coordinator or a peer.
type GetDecision struct {
	Requester, Target Part
	Coordinator       AttemptID
}

// Fields describes the message to the codec.
func (m *GetDecision) Fields(c *wire.Codec) {
	m.Requester.Fields(c)
	m.Target.Fields(c)
	m.Coordinator.Fields(c)
}

func transactionKinds() []wire.Kind {
	return []wire.Kind{
		wire.KindOf[Execute]().Formerly("Work"), wire.KindOf[ExecuteReply]().Formerly("Worked"),
		wire.KindOf[ExecuteReply]().Formerly("Join"), // a participant sent both on the same occasion
		wire.KindOf[KeepAlive](), wire.KindOf[UnknownBranch](), wire.KindOf[Abort](),
		wire.KindOf[CommitRequest]().Formerly("Close"), wire.KindOf[OnePhaseCommit]().Formerly("CloseAlone"),
		wire.KindOf[CanCommit](), wire.KindOf[Prepared](), wire.KindOf[Voted](), wire.KindOf[Outcome](),
		wire.KindOf[HaveCommitted](), wire.KindOf[GetDecision](),
	}
}
