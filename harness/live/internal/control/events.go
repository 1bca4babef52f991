package control

import (
	"time"

	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// EventID identifies an event across processes by its host, the start count of that
// host and its sequence number n in that process.
func EventID(h protocols.Host, startCount uint32, n uint64) trace.ID {
	return trace.ID((n<<12|uint64(startCount)&0xfff)<<8 | uint64(h))
}

// SplitEventID is the inverse of EventID. process combines the host and start count.
func SplitEventID(id trace.ID) (process uint32, n uint64) {
	return uint32(id & 0xfffff), uint64(id >> 20)
}

// Events is a sequence of one process's events.
type Events []trace.Event

// Fields describes the events to the codec, with times as differences.
func (e *Events) Fields(c *wire.Codec) {
	var last time.Duration
	c.Slice((*[]trace.Event)(e), func(c *wire.Codec, e *trace.Event) {
		c.Uint(&e.Cause)
		codeTimeDelta(c, &e.Start, last)
		codeTimeDelta(c, &e.End, e.Start)
		codeTimeDelta(c, &e.Arrived, e.Start)
		codeTimeDelta(c, &e.Sent, e.Arrived)
		last = e.Start
	})
}

func codeTimeDelta(c *wire.Codec, t *time.Duration, base time.Duration) {
	difference := *t - base
	c.Int(&difference)
	*t = base + difference
}
