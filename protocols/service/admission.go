package service

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// AdmissionController stores each client's reply address, drops duplicate in-flight
// requests, and enforces AdmitEntries and AdmitBytes. A leaderless replica uses it
// without calling Open.
type AdmissionController struct {
	LeaderAnnouncer
	clients                        []clientState
	inflightEntries, inflightBytes int
	replies                        Slab[Reply]
}

type clientState struct {
	addr       protocols.Addr
	registered bool
	inflight   parts.Window[protocols.Seq, bool]
}

// NewAdmissionController returns a controller with no clients.
func NewAdmissionController(env protocols.Env, s *protocols.Settings) AdmissionController {
	return AdmissionController{LeaderAnnouncer: NewLeaderAnnouncer(env, s)}
}

// Close stops serving, and fails the in-flight requests with NotLeader.
func (a *AdmissionController) Close() {
	for i := range a.clients {
		if c := &a.clients[i]; c.registered && len(c.collectInflight().Bitmap) > 0 {
			a.env.Send(c.addr, &NotLeader{})
		}
	}
	a.LeaderAnnouncer.Close()
	a.clients, a.inflightEntries, a.inflightBytes = nil, 0, 0
}

func (c *clientState) collectInflight() (set SeqSet) {
	for seq, inflight := range c.inflight.All() {
		if *inflight {
			set.add(seq)
		}
	}
	return set
}

// HandleFindLeader replies if this replica serves, with the client's in-flight requests.
func (a *AdmissionController) HandleFindLeader(from protocols.Addr, m *FindLeader) {
	var pending SeqSet
	if int(m.Client) < len(a.clients) {
		pending = a.clients[m.Client].collectInflight()
	}
	a.replyToFindLeader(from, m, pending)
}

// RegisterClient stores from as the reply address of r's client.
func (a *AdmissionController) RegisterClient(from protocols.Addr, r *Request) {
	c := parts.GrowAndGet(&a.clients, r.ID.Client())
	c.addr, c.registered = from, true
}

// Admit reports whether r should be proposed. It drops a duplicate of an in-flight
// request, and replies Busy to a request that exceeds the limits.
func (a *AdmissionController) Admit(r *Request) bool {
	c := parts.GrowAndGet(&a.clients, r.ID.Client())
	c.inflight.Advance(r.FirstIncomplete())
	inflight := c.inflight.Put(r.ID.Seq())
	if inflight == nil || *inflight {
		return false
	}
	if a.inflightEntries >= a.settings.AdmitEntries || a.inflightBytes >= a.settings.AdmitBytes {
		a.SendToClient(r.ID, &Busy{r.ID})
		return false
	}
	*inflight = true
	a.inflightEntries++
	a.inflightBytes += requestBytes(r)
	return true
}

// requestBytes approximates the size of r: its value, key and ID.
func requestBytes(r *Request) int { return r.PaddingBytes + 16 }

// Release subtracts the committed request r from the in-flight entry and byte counts.
func (a *AdmissionController) Release(r *Request) {
	a.inflightEntries--
	a.inflightBytes -= requestBytes(r)
	c := parts.GrowAndGet(&a.clients, r.ID.Client())
	if inflight := c.inflight.Get(r.ID.Seq()); inflight != nil {
		*inflight = false
	}
}

// SendToClient sends m to the client of operation id, if that client is registered.
func (a *AdmissionController) SendToClient(id protocols.OperationID, m protocols.Message) {
	if c := parts.GrowAndGet(&a.clients, id.Client()); c.registered {
		a.env.Send(c.addr, m)
	}
}

// SendReply sends the final result of operation id.
func (a *AdmissionController) SendReply(id protocols.OperationID, result protocols.Result) {
	a.SendToClient(id, a.replies.New(Reply{id, result}))
}

// Slab allocates several values at a time, for messages sent once per operation.
type Slab[T any] struct {
	free []T
	size int
}

// New returns a pointer to a copy of v.
func (s *Slab[T]) New(v T) *T {
	if len(s.free) == 0 {
		s.size = min(2*s.size+1, 32)
		s.free = make([]T, s.size)
	}
	p := &s.free[0]
	*p, s.free = v, s.free[1:]
	return p
}
