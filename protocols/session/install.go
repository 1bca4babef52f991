package session

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// Install completes an update that Evaluate has executed speculatively and that observed the
// value observed. It writes the update's effect without reading the key again, so the two calls
// together are one execution. No other write to the key may have come between them.
func (m *StateMachine) Install(c *protocols.Command, firstIncomplete protocols.Seq, observed protocols.Value) {
	session := parts.GrowAndGet(&m.sessions, c.ID.Client())
	session.Advance(firstIncomplete)
	record := session.Put(c.ID.Seq())
	if record == nil || record.executed {
		return
	}
	*record = completionRecord{true, observed}
	if c.Op == protocols.Put || c.Op == protocols.Insert {
		m.store.Apply(c)
	} else if value := ValueAfter(c, observed); value != observed {
		m.store.Apply(&protocols.Command{Op: protocols.Put, Key: c.Key, ID: c.ID, Number: value.Number})
	}
}

// ValueAfter returns the value that c leaves in a key in which it observed the value observed.
func ValueAfter(c *protocols.Command, observed protocols.Value) protocols.Value {
	switch {
	case !c.Writes(), c.Op == protocols.CompareAndSwap && observed.Number != c.Expect:
		return observed
	case c.Op == protocols.Increment:
		return protocols.Value{WriteID: c.ID, Number: observed.Number + c.Number}
	}
	return protocols.Value{WriteID: c.ID, Number: c.Number}
}
