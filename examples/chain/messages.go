package chain

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Entry is an entry of the log.
type Entry struct{ Data protocols.Entry }

// Fields describes the entry to the codec.
func (e *Entry) Fields(c *wire.Codec) { c.Nested(&e.Data) }

// Forward passes the entries after Prev down the chain. It is also the record.
type Forward struct {
	Prev, Committed protocols.Index
	Entries         []Entry
}

// Fields describes the message to the codec.
func (m *Forward) Fields(c *wire.Codec) {
	c.Uint(&m.Prev)
	c.Uint(&m.Committed)
	c.Structs(&m.Entries)
}

// Position is a message that holds one index.
type Position struct{ Index protocols.Index }

// Fields describes the message to the codec.
func (m *Position) Fields(c *wire.Codec) { c.Uint(&m.Index) }

type (
	// Stored is a replica's word to itself that its disk has the log up to here.
	Stored struct{ Position }
	// Ack is the tail's word to the head that its disk has.
	Ack struct{ Position }
	// Resend asks the predecessor for the entries after this one.
	Resend struct{ Position }
)

// Started is the record of how often a replica has started.
type Started struct{ Epoch protocols.Epoch }

// Fields describes the record to the codec.
func (m *Started) Fields(c *wire.Codec) { c.Uint(&m.Epoch) }
