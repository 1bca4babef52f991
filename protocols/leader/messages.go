package leader

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Round numbers a leader's heartbeats. Rounds are also the read sequence numbers.
type Round = protocols.ReadSequence

// Heartbeat asserts leadership of Epoch. Its reply does not wait for the disk.
type Heartbeat struct {
	Epoch  protocols.Epoch
	Commit protocols.Index
	Round  Round
}

// Fields describes the message to the codec.
func (m *Heartbeat) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Uint(&m.Commit)
	c.Uint(&m.Round)
}

// HeartbeatReply says that the sender knew no later epoch when the round reached it.
type HeartbeatReply struct {
	Epoch protocols.Epoch
	Round Round
	// Behind says that the sender could not apply all that the heartbeat called committed.
	Behind      bool
	Incarnation uint32
}

// Fields describes the message to the codec.
func (m *HeartbeatReply) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Uint(&m.Round)
	c.Bool(&m.Behind)
	c.Uint(&m.Incarnation)
}

// ReadIndex asks the leader what a follower must apply before it answers reads.
type ReadIndex struct {
	// BootID distinguishes the follower's restarts, each of which resets Sequence.
	BootID   uint64
	Sequence protocols.ReadSequence
}

// Fields describes the message to the codec.
func (m *ReadIndex) Fields(c *wire.Codec) {
	c.Fixed(&m.BootID)
	c.Uint(&m.Sequence)
}

// ReadIndexReply gives the commit index of a leader that has confirmed its leadership.
type ReadIndexReply struct {
	Query  ReadIndex
	Epoch  protocols.Epoch
	Commit protocols.Index
}

// Fields describes the message to the codec.
func (m *ReadIndexReply) Fields(c *wire.Codec) {
	m.Query.Fields(c)
	c.Uint(&m.Epoch)
	c.Uint(&m.Commit)
}

// Kinds lists the messages and records of this package and of package parts.
func Kinds() []wire.Kind {
	return append([]wire.Kind{
		wire.KindOf[Heartbeat](), wire.KindOf[HeartbeatReply](),
		wire.KindOf[ReadIndex](), wire.KindOf[ReadIndexReply](),
	}, parts.Kinds()...)
}
