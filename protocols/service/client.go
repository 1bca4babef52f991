package service

import "github.com/quorumlab/quorumlab/protocols"

// client sends each command to the leader, or a read to the nearest replica
// that serves follower reads.
type client struct {
	*RetryingClient[callState]
	nearest NearestReplica
}

type callState struct{ retried bool }

func newClient(
	env protocols.Env, id protocols.ClientID, g protocols.Group, s *protocols.Settings,
	done protocols.CompletionFunc,
) *client {
	c := &client{}
	c.RetryingClient = NewRetryingClient(env, id, g, s, c.send, done)
	return c
}

func (c *client) send(call *Call[callState]) {
	to := c.LeaderAddr
	if nearest, ok := c.nearest.Choose(call.Request, call.State.retried); ok {
		to = nearest
	}
	call.State.retried = true
	c.env.Send(to, call.Request)
}

func (c *client) Receive(from protocols.Addr, m protocols.Message) {
	if reply, ok := m.(*Reply); ok {
		c.Finish(reply.ID, &reply.Result, protocols.PathDefault)
		return
	}
	c.nearest.Observe(from, m)
	c.RetryingClient.Receive(from, m)
}

// NearestReplica picks the replica for follower reads: the first to answer a search.
type NearestReplica struct {
	addr        protocols.Addr
	known       bool
	requestedAt protocols.Time
}

// Observe handles FollowerAvailable and NotLeader.
func (n *NearestReplica) Observe(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *FollowerAvailable:
		if !n.known || m.RequestedAt > n.requestedAt {
			*n = NearestReplica{addr: from, known: true, requestedAt: m.RequestedAt}
		}
	case *NotLeader:
		n.known = n.known && from != n.addr
	}
}

// Choose returns the replica for a read's first attempt. A retry goes to the
// leader, which can always serve it.
func (n *NearestReplica) Choose(r *Request, retried bool) (protocols.Addr, bool) {
	return n.addr, n.known && !r.Writes() && !retried
}
