package abd

import (
	"maps"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
)

const retryTimer = protocols.ServiceTimers

// client coordinates its own operations.
type client struct {
	env    protocols.Env
	config *protocols.Config
	done   protocols.CompletionFunc
	calls  map[protocols.OperationID]*call
}

// call is one operation. Its request is a *Query in the first phase and a *Store in the second.
type call struct {
	command protocols.Command
	request protocols.Message
	sentAt  protocols.Time
	replied []protocols.Host
	// latest is the newest version in the replies, and disagree says that another was older.
	latest   Version
	disagree bool
}

func (c *client) Submit(command protocols.Command) {
	op := &call{command: command}
	c.calls[command.ID] = op
	c.startPhase(op, &Query{command.ID, command.Key, !command.Writes()})
}

func (c *client) startPhase(op *call, request protocols.Message) {
	op.request, op.replied = request, nil
	c.broadcast(op)
}

func (c *client) broadcast(op *call) {
	op.sentAt = c.env.Now()
	for _, host := range c.config.Group.Members {
		if !slices.Contains(op.replied, host) {
			c.env.Send(c.config.Group.AddrOf(host), op.request)
		}
	}
}

// recordReply returns the call that a reply belongs to, or nil if the reply is a duplicate or
// the call's request is not an R.
func (c *client) recordReply[R protocols.Message](from protocols.Host, id protocols.OperationID) *call {
	op := c.calls[id]
	if op == nil || slices.Contains(op.replied, from) {
		return nil
	}
	if _, current := op.request.(R); !current {
		return nil
	}
	op.replied = append(op.replied, from)
	return op
}

func (c *client) Receive(from protocols.Addr, m protocols.Message) {
	majority := len(c.config.Group.Members)/2 + 1
	switch m := m.(type) {
	case *QueryReply:
		op := c.recordReply[*Query](from.Host, m.ID)
		if op == nil {
			return
		}
		order := compareVersions(m.Version, op.latest)
		op.disagree = op.disagree || order != 0 && len(op.replied) > 1
		if order > 0 {
			op.latest = m.Version
		}
		switch {
		case len(op.replied) < majority:
		case op.command.Writes():
			c.startPhase(op, &Store{m.ID, Version{op.latest.Counter + 1, op.command}})
		case op.disagree: // write back, so that no later read returns an older version
			c.startPhase(op, &Store{m.ID, op.latest})
		default:
			c.complete(op)
		}
	case *Ack:
		if op := c.recordReply[*Store](from.Host, m.ID); op != nil && len(op.replied) == majority {
			c.complete(op)
		}
	}
}

func (c *client) complete(op *call) {
	var result protocols.Result
	if !op.command.Writes() {
		result.Observed = protocols.Value{WriteID: op.latest.Write.ID, Number: op.latest.Write.Number}
	}
	delete(c.calls, op.command.ID)
	c.done(op.command.ID, &result, protocols.PathDefault)
}

// Timeout retransmits overdue requests, in the order of their IDs: map order must decide nothing.
func (c *client) Timeout(protocols.TimerID) {
	c.env.SetTimer(retryTimer, c.config.ClientTimeout/2)
	for _, id := range slices.Sorted(maps.Keys(c.calls)) {
		if op := c.calls[id]; c.env.Now()-op.sentAt >= c.config.ClientTimeout {
			c.broadcast(op)
		}
	}
}

func (c *client) Flush() {}
