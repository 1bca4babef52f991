package multipaxos

import (
	"fmt"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Ballot is a proposal number: a round, and then the proposer, so that no two
// proposers share one. A wiped proposer is a new one.
type Ballot protocols.Epoch

const hostBits, incarnationBits = 6, 10

// next returns the proposer's ballot in the round after b's.
func (b Ballot) next(proposer parts.Member) Ballot {
	if proposer.Incarnation >= 1<<incarnationBits {
		protocols.Failf("incarnation of %v must be below %d", proposer, 1<<incarnationBits)
	}
	round := b>>(hostBits+incarnationBits) + 1
	return (round<<incarnationBits|Ballot(proposer.Incarnation))<<hostBits | Ballot(proposer.Host)
}

func (b Ballot) proposer() protocols.Host { return protocols.Host(b & (1<<hostBits - 1)) }

// String gives 3.n1 for the ballot of n1 in round 3.
func (b Ballot) String() string {
	switch b {
	case 0:
		return "none"
	case chosenBallot:
		return "chosen"
	}
	return fmt.Sprintf("%d.%v", b>>(hostBits+incarnationBits), b.proposer())
}

// Value is what a slot's instance of Paxos chooses. The zero Value is a no-op.
type Value struct {
	// Origin is the ballot whose leader first proposed the value, and Seq its
	// number among that leader's, from 1. They survive adoption by later ballots.
	Origin Ballot
	Seq    uint64
	// Data is the App's entry, a *Reconfiguration, or nil for a leader's first value.
	Data protocols.Entry
}

// Fields describes the value to the codec.
func (v *Value) Fields(c *wire.Codec) {
	c.Uint(&v.Origin)
	c.Uint(&v.Seq)
	c.Nested(&v.Data)
}

// Proposal is what an acceptor has accepted in a slot. The zero Proposal is nothing.
type Proposal struct {
	Ballot Ballot
	Value  Value
}

// Fields describes the proposal to the codec.
func (p *Proposal) Fields(c *wire.Codec) {
	c.Uint(&p.Ballot)
	p.Value.Fields(c)
}

// PreVote asks whether an acceptor has lost its leader too. It changes no state.
type PreVote struct{ Ballot Ballot }

// Fields describes the message to the codec.
func (m *PreVote) Fields(c *wire.Codec) { c.Uint(&m.Ballot) }

// PreVoteReply grants a PreVote.
type PreVoteReply struct {
	Ballot, Promised Ballot
	Incarnation      uint32
}

// Fields describes the message to the codec.
func (m *PreVoteReply) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Uint(&m.Promised)
	c.Uint(&m.Incarnation)
}

// Prepare is phase 1a, for every slot from From on.
type Prepare struct {
	Ballot Ballot
	From   Slot
	// Succeeds is the ballot whose leader requested this one, if any.
	Succeeds Ballot
}

// Fields describes the message to the codec.
func (m *Prepare) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Uint(&m.From)
	c.Uint(&m.Succeeds)
}

// Promise is phase 1b. A long one comes in several messages.
type Promise struct {
	Ballot Ballot
	// Accepted holds the slots from First on, and More says that others follow.
	First    Slot
	Accepted []Proposal
	More     bool
	// Chosen is the end of the prefix that the acceptor knows to be chosen.
	Chosen      Slot
	Incarnation uint32
}

// Fields describes the message to the codec.
func (m *Promise) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Uint(&m.First)
	c.Structs(&m.Accepted)
	c.Bool(&m.More)
	c.Uint(&m.Chosen)
	c.Uint(&m.Incarnation)
}

// Accept is phase 2a, for the slots from First on. It is also the acceptor's record.
type Accept struct {
	Ballot Ballot
	First  Slot
	Values []Value
	// Chosen is the end of the prefix that the leader knows to be chosen.
	Chosen Slot
}

// Fields describes the message to the codec.
func (m *Accept) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Uint(&m.First)
	c.Structs(&m.Values)
	c.Uint(&m.Chosen)
}

// Accepted is phase 2b, for the slots from First to Last.
type Accepted struct {
	Ballot      Ballot
	First, Last Slot
	// Through is the slot, at most Last, before the acceptor's first hole in this ballot.
	Through     Slot
	Incarnation uint32
}

// Fields describes the message to the codec.
func (m *Accepted) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	c.Uint(&m.First)
	c.Uint(&m.Last)
	c.Uint(&m.Through)
	c.Uint(&m.Incarnation)
}

// Promised is the record of a promise. As a message it rejects a lower ballot.
type Promised struct{ Ballot Ballot }

// Fields describes the message to the codec.
func (m *Promised) Fields(c *wire.Codec) { c.Uint(&m.Ballot) }

// TimeoutNow asks a replica that has every slot to start phase 1 at once.
type TimeoutNow struct{ Ballot Ballot }

// Fields describes the message to the codec.
func (m *TimeoutNow) Fields(c *wire.Codec) { c.Uint(&m.Ballot) }

// Reconfiguration is the value that names the acceptors of all later slots.
type Reconfiguration struct{ Acceptors parts.Voters }

// Fields describes the value to the codec.
func (m *Reconfiguration) Fields(c *wire.Codec) { m.Acceptors.Fields(c) }

// LearnerState is what a replica derives from the chosen prefix, and a snapshot keeps.
type LearnerState struct {
	// Acceptors decide the slots after Since.
	Acceptors parts.Voters
	Since     Slot
	// Origin and Seq are those of the last value that took effect.
	Origin Ballot
	Seq    uint64
}

// Fields describes the record to the codec.
func (m *LearnerState) Fields(c *wire.Codec) {
	m.Acceptors.Fields(c)
	c.Uint(&m.Since)
	c.Uint(&m.Origin)
	c.Uint(&m.Seq)
}

// Chosen is the record that the values accepted up to a slot are chosen.
type Chosen struct{ Through Slot }

// Fields describes the record to the codec.
func (m *Chosen) Fields(c *wire.Codec) { c.Uint(&m.Through) }

// AcceptedSuffix is the record of the slots from First on, after a snapshot.
type AcceptedSuffix struct {
	First    Slot
	Accepted []Proposal
}

// Fields describes the record to the codec.
func (m *AcceptedSuffix) Fields(c *wire.Codec) {
	c.Uint(&m.First)
	c.Structs(&m.Accepted)
}

func kinds() []wire.Kind {
	return append(leader.Kinds(),
		wire.KindOf[PreVote]().Formerly("Canvass"),
		wire.KindOf[PreVoteReply]().Formerly("Support"),
		wire.KindOf[Prepare](),
		wire.KindOf[Promise](),
		wire.KindOf[Accept](),
		wire.KindOf[Accepted](),
		wire.KindOf[Promised](),
		wire.KindOf[TimeoutNow]().Formerly("TakeOver"),
		wire.KindOf[Reconfiguration](),
		wire.KindOf[LearnerState]().Formerly("Learnt"),
		wire.KindOf[Chosen](),
		wire.KindOf[AcceptedSuffix]().Formerly("Tail"),
	)
}
