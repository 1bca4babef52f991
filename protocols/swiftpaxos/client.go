package swiftpaxos

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
)

// client is Figure 3. It looks for the leader only to learn when to retry.
type client struct {
	service.RetryingClient[callState]
	env    protocols.Env
	config *config
}

type call = service.Call[callState]

// callState holds the replies to a command from the highest ballot seen.
type callState struct {
	sent   bool
	ballot Ballot
	reply  *Reply
	// early holds the acknowledgements that arrived before the reply.
	early []earlyAck
	// The followers whose FastAck matches the reply, and those that have accepted it.
	matching, accepting parts.HostSet
	mismatch            bool
}

type earlyAck struct {
	from protocols.Host
	ack  protocols.Message
}

func newClient(env protocols.Env, id protocols.ClientID, cfg *config, done protocols.CompletionFunc) *client {
	c := &client{env: env, config: cfg}
	c.RetryingClient = *service.NewRetryingClient(env, id, cfg.Group, &cfg.Settings, c.send, done)
	return c
}

// send is line 2.
func (c *client) send(call *call) {
	m := &Propagate{Request: *call.Request, IsRetry: call.State.sent}
	call.State.sent = true
	for _, h := range c.config.Group.Members {
		c.env.Send(c.config.Group.AddrOf(h), m)
	}
}

func (c *client) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *Reply:
		c.onReply(from.Host, m)
	case *FastAck:
		c.onAck(from.Host, m.ID, m.Ballot, m)
	case *SlowAck:
		c.onAck(from.Host, m.ID, m.Ballot, m)
	case *service.Reply:
		c.Finish(m.ID, &m.Result, pathRetried)
	default:
		c.RetryingClient.Receive(from, m)
	}
}

// findState returns the state of an outstanding command, or nil if it has none or b is stale.
func (c *client) findState(id protocols.OperationID, b Ballot) *callState {
	call := c.Call(id)
	if call == nil || b < call.State.ballot {
		return nil
	}
	if b > call.State.ballot {
		call.State = callState{sent: true, ballot: b}
	}
	return &call.State
}

func (c *client) onReply(from protocols.Host, m *Reply) {
	state := c.findState(m.ID, m.Ballot)
	if state == nil || state.reply != nil { // a retried read is proposed again, and is then committed
		return
	}
	state.reply = m
	state.matching.Add(from)
	state.accepting.Add(from)
	for _, early := range state.early {
		state.count(early.from, early.ack)
	}
	c.checkQuorums(state)
}

func (c *client) onAck(from protocols.Host, id protocols.OperationID, b Ballot, ack protocols.Message) {
	switch state := c.findState(id, b); {
	case state == nil:
	case state.reply == nil:
		state.early = append(state.early, earlyAck{from, ack})
	default:
		state.count(from, ack)
		c.checkQuorums(state)
	}
}

// count compares a follower's acknowledgement with the leader's reply.
func (s *callState) count(from protocols.Host, ack protocols.Message) {
	switch ack := ack.(type) {
	case *FastAck:
		if ack.Paths.matches(s.reply.Path) {
			s.matching.Add(from)
		} else {
			s.mismatch = true
		}
	case *SlowAck:
		if ack.Through >= s.reply.Index {
			s.accepting.Add(from)
		}
	}
}

// checkQuorums is lines 3 to 5.
func (c *client) checkQuorums(s *callState) {
	reply := s.reply
	switch {
	case c.config.containsFastQuorum(s.matching, reply.FastQuorum):
		c.Finish(reply.ID, &reply.Result, protocols.PathFast)
	case !c.config.containsFastQuorum(s.matching|s.accepting, reply.FastQuorum) &&
		s.accepting.Len() < c.config.majority():
	case s.mismatch || reply.Contended:
		c.Finish(reply.ID, &reply.Result, pathKeyConflict)
	default:
		c.Finish(reply.ID, &reply.Result, pathFastQuorumLate)
	}
}
