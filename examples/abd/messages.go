package abd

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Version is a write with its timestamp. The zero Version is a key's initial value.
type Version struct {
	Counter uint64
	Write   protocols.Command
}

// Fields describes the version to the codec.
func (v *Version) Fields(c *wire.Codec) {
	c.Uint(&v.Counter)
	v.Write.Fields(c)
}

// Query asks for a key's version.
type Query struct {
	ID     protocols.OperationID
	Key    protocols.Key
	IsRead bool
}

// Fields describes the message to the codec.
func (m *Query) Fields(c *wire.Codec) {
	c.Fixed(&m.ID)
	c.Fixed(&m.Key)
	c.Bool(&m.IsRead)
}

// Store asks a replica to install a version. It is also the replica's record.
type Store struct {
	ID      protocols.OperationID
	Version Version
}

// Fields describes the message to the codec.
func (m *Store) Fields(c *wire.Codec) {
	c.Fixed(&m.ID)
	m.Version.Fields(c)
}

// QueryReply answers a Query.
type QueryReply Store

// Fields describes the message to the codec.
func (m *QueryReply) Fields(c *wire.Codec) { (*Store)(m).Fields(c) }

// Ack answers a Store.
type Ack struct{ ID protocols.OperationID }

// Fields describes the message to the codec.
func (m *Ack) Fields(c *wire.Codec) { c.Fixed(&m.ID) }
