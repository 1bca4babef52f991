package service

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Request asks for a command to be run. It is also the log's entry.
type Request struct {
	protocols.Command
	// OutstandingCount is how many of the client's earlier commands may still be sent
	// again. It has the results of all before those, whose records may expire.
	OutstandingCount uint32
}

// FirstIncomplete returns the first of its client's commands that may be outstanding.
func (m *Request) FirstIncomplete() protocols.Seq {
	return m.ID.Seq() - protocols.Seq(m.OutstandingCount)
}

// Fields describes the message to the codec.
func (m *Request) Fields(c *wire.Codec) {
	m.Command.Fields(c)
	c.Uint(&m.OutstandingCount)
}

// Reply is the final answer to a request.
type Reply struct {
	ID     protocols.OperationID
	Result protocols.Result
}

// Fields describes the message to the codec.
func (m *Reply) Fields(c *wire.Codec) {
	c.Fixed(&m.ID)
	m.Result.Fields(c)
}

// Busy rejects a request temporarily, at a leader's admission limit.
type Busy struct{ ID protocols.OperationID }

// Fields describes the message to the codec.
func (m *Busy) Fields(c *wire.Codec) { c.Fixed(&m.ID) }

// SessionExpired rejects a request permanently: its completion record has expired,
// so its outcome is unknown.
type SessionExpired struct{ ID protocols.OperationID }

// Fields describes the message to the codec.
func (m *SessionExpired) Fields(c *wire.Codec) { c.Fixed(&m.ID) }

// FindLeader asks every replica whether it serves. Only a leader replies, so no
// client follows a stale hint.
type FindLeader struct {
	// SentAt is the client's clock, which the answer repeats.
	SentAt protocols.Time
	Client protocols.ClientID
}

// Fields describes the message to the codec.
func (m *FindLeader) Fields(c *wire.Codec) {
	c.Int(&m.SentAt)
	c.Uint(&m.Client)
}

// Leader says that the sender serves in an epoch.
type Leader struct {
	Epoch       protocols.Epoch
	RequestedAt protocols.Time
	// Members are where a service with a fast path also wants requests sent.
	Members parts.Voters
	// Pending holds the client's requests that are admitted and not yet committed.
	Pending SeqSet
}

// Fields describes the message to the codec.
func (m *Leader) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Int(&m.RequestedAt)
	m.Members.Fields(c)
	c.Uint(&m.Pending.First)
	c.Bytes(&m.Pending.Bitmap)
}

// SeqSet is a set of sequence numbers. Bit i of Bitmap stands for First+i.
type SeqSet struct {
	First  protocols.Seq
	Bitmap []byte
}

// add inserts seq, which must be above all members.
func (s *SeqSet) add(seq protocols.Seq) {
	if len(s.Bitmap) == 0 {
		s.First = seq
	}
	bit := int(seq - s.First)
	s.Bitmap = append(s.Bitmap, make([]byte, bit/8+1-len(s.Bitmap))...)
	s.Bitmap[bit/8] |= 1 << (bit % 8)
}

func (s *SeqSet) has(seq protocols.Seq) bool {
	bit := uint64(seq - s.First) // wraps around below First
	return bit/8 < uint64(len(s.Bitmap)) && s.Bitmap[bit/8]>>(bit%8)&1 == 1
}

// NotLeader says that the sender does not serve, or no longer does.
type NotLeader struct{}

// Fields describes the message to the codec.
func (*NotLeader) Fields(*wire.Codec) {}

// FollowerAvailable answers FindLeader at any replica that serves follower reads. The first to
// arrive is from the nearest.
type FollowerAvailable struct{ RequestedAt protocols.Time }

// Fields describes the message to the codec.
func (m *FollowerAvailable) Fields(c *wire.Codec) { c.Int(&m.RequestedAt) }

// ExpireSession is the entry that drops an idle client's record.
type ExpireSession struct{ Client protocols.ClientID }

// Fields describes the entry to the codec.
func (m *ExpireSession) Fields(c *wire.Codec) { c.Uint(&m.Client) }

// Kinds lists the messages and entries of this package.
func Kinds() []wire.Kind {
	return []wire.Kind{
		wire.KindOf[Request](),
		wire.KindOf[Reply](),
		wire.KindOf[Busy](),
		wire.KindOf[SessionExpired]().Formerly("Forgotten"),
		wire.KindOf[FindLeader]().Formerly("Locate"),
		wire.KindOf[Leader](),
		wire.KindOf[NotLeader](),
		wire.KindOf[FollowerAvailable]().Formerly("Nearby"),
		wire.KindOf[ExpireSession]().Formerly("Expire"),
	}
}
