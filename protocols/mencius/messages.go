package mencius

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leaderless"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Turn numbers the instances of one coordinator, from 1. Turn c of coordinator p
// is instance c*n + p.
type Turn uint64

// Ballot is the paper's round. Ballot 0 is the coordinator's, and ballot k*n + p
// with k > 0 is that of revoker p.
type Ballot uint64

// Entry holds a *service.Request.
type Entry struct{ Data protocols.Entry }

// Fields describes the entry to the codec.
func (e *Entry) Fields(c *wire.Codec) { c.Nested(&e.Data) }

func (e *Entry) request() *service.Request { return e.Data.(*service.Request) }

// Value is the batch of requests that a coordinator suggested in a turn.
type Value struct {
	Turn    Turn
	Entries []Entry
}

// Fields describes the value to the codec.
func (v *Value) Fields(c *wire.Codec) {
	c.Uint(&v.Turn)
	c.Structs(&v.Entries)
}

// Range is the turns in (After, Through] of one coordinator. Those that Values
// does not list are no-ops. The paper leaves skips implicit, which needs lossless
// FIFO channels; an explicit range lets the receiver detect a lost message.
type Range struct {
	Coordinator    protocols.Host
	After, Through Turn
	Values         []Value
}

// Fields describes the range to the codec.
func (r *Range) Fields(c *wire.Codec) {
	c.Uint(&r.Coordinator)
	c.Uint(&r.After)
	c.Uint(&r.Through)
	c.Structs(&r.Values)
}

// Suggest is the paper's SUGGEST, SKIP and LEARN from a coordinator: its proposals
// in ballot 0 for Range, and how far it has learned. Values up to Learned are chosen.
type Suggest struct {
	Range Range
	// The coordinator's suggestions in (LastRevoked, Learned] were all chosen.
	LastRevoked, Learned Turn
	// Probe requests an Accept even if Range has no values.
	Probe bool
}

// Fields describes the message to the codec.
func (m *Suggest) Fields(c *wire.Codec) {
	m.Range.Fields(c)
	c.Uint(&m.LastRevoked)
	c.Uint(&m.Learned)
	c.Bool(&m.Probe)
}

// Accept answers Suggest. The sender has every proposal up to Received, and votes
// for those after Promised.
type Accept struct {
	Promised, Received Turn
	// Missing is the Suggest's Range.After if that was beyond Received, or else 0.
	Missing Turn
}

// Fields describes the message to the codec.
func (m *Accept) Fields(c *wire.Codec) {
	c.Uint(&m.Promised)
	c.Uint(&m.Received)
	c.Uint(&m.Missing)
}

// Suggested is the record of proposals in ballot 0. A coordinator also sends it to
// itself, to learn that its own proposals are durable.
type Suggested struct{ Range Range }

// Fields describes the record to the codec.
func (m *Suggested) Fields(c *wire.Codec) { m.Range.Fields(c) }

// Chosen is the record that the suggestions held up to Through were chosen.
type Chosen struct {
	Coordinator protocols.Host
	Through     Turn
}

// Fields describes the record to the codec.
func (m *Chosen) Fields(c *wire.Codec) {
	c.Uint(&m.Coordinator)
	c.Uint(&m.Through)
}

// Learn gives the outcome of Range, after a revocation or a Fetch. It is also a record.
type Learn struct {
	Range Range
	// More is true if the sender has learned later turns.
	More bool
}

// Fields describes the message to the codec.
func (m *Learn) Fields(c *wire.Codec) {
	m.Range.Fields(c)
	c.Bool(&m.More)
}

// Prepare is phase 1a of a revocation of the turns in (After, Through]. The revoker
// has the suggestions up to Received, so Promise omits them.
type Prepare struct {
	Coordinator              protocols.Host
	Ballot                   Ballot
	After, Received, Through Turn
}

// Fields describes the message to the codec.
func (m *Prepare) Fields(c *wire.Codec) {
	c.Uint(&m.Coordinator)
	c.Uint(&m.Ballot)
	c.Uint(&m.After)
	c.Uint(&m.Received)
	c.Uint(&m.Through)
}

// Promise is phase 1b, the paper's ACK. It reports on the turns after Learned.
type Promise struct {
	Coordinator protocols.Host
	Ballot      Ballot
	Learned     Turn
	// Suggested holds the values of ballot 0, and Accepted the later proposals.
	Suggested []Value
	Accepted  []Propose
}

// Fields describes the message to the codec.
func (m *Promise) Fields(c *wire.Codec) {
	c.Uint(&m.Coordinator)
	c.Uint(&m.Ballot)
	c.Uint(&m.Learned)
	c.Structs(&m.Suggested)
	c.Structs(&m.Accepted)
}

// Promised is the record of a promise for the turns up to Through. As a message
// it rejects a lower ballot.
type Promised struct {
	Coordinator protocols.Host
	Ballot      Ballot
	Through     Turn
}

// Fields describes the message to the codec.
func (m *Promised) Fields(c *wire.Codec) {
	c.Uint(&m.Coordinator)
	c.Uint(&m.Ballot)
	c.Uint(&m.Through)
}

// Propose is phase 2a of a revocation. It is also the acceptor's record.
type Propose struct {
	Ballot Ballot
	Range  Range
}

// Fields describes the message to the codec.
func (m *Propose) Fields(c *wire.Codec) {
	c.Uint(&m.Ballot)
	m.Range.Fields(c)
}

// ProposeReply is phase 2b of a revocation.
type ProposeReply struct {
	Coordinator protocols.Host
	Ballot      Ballot
}

// Fields describes the message to the codec.
func (m *ProposeReply) Fields(c *wire.Codec) {
	c.Uint(&m.Coordinator)
	c.Uint(&m.Ballot)
}

// Heartbeat feeds the failure detector. Learned is indexed by coordinator.
type Heartbeat struct{ Learned []Turn }

// Fields describes the message to the codec.
func (m *Heartbeat) Fields(c *wire.Codec) { c.Slice(&m.Learned, (*wire.Codec).Uint) }

// Fetch requests the outcome of a coordinator's turns after After.
type Fetch struct {
	Coordinator protocols.Host
	After       Turn
}

// Fields describes the message to the codec.
func (m *Fetch) Fields(c *wire.Codec) {
	c.Uint(&m.Coordinator)
	c.Uint(&m.After)
}

func listKinds() []wire.Kind {
	return slices.Concat(leaderless.Kinds(), parts.Kinds(), []wire.Kind{
		wire.KindOf[Suggest](), wire.KindOf[Accept](), wire.KindOf[Suggested](), wire.KindOf[Chosen](),
		wire.KindOf[Learn](), wire.KindOf[Prepare](), wire.KindOf[Promise](), wire.KindOf[Promised](),
		wire.KindOf[Propose](), wire.KindOf[ProposeReply](), wire.KindOf[Heartbeat](), wire.KindOf[Fetch](),
	})
}
