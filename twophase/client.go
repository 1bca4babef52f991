package twophase

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
)

// client runs a sub-transaction on each of a transaction's shards, and then requests the commit.
// It retries only once it knows that the last attempt aborted, so a transaction commits once.
type client struct {
	leaderDirectory
	done        protocols.CompletionFunc
	outstanding parts.Window[protocols.Seq, *transaction]
	timerSet    bool
}

type transaction struct {
	id           AttemptID // of the current attempt
	attemptCount uint32
	steps        []protocols.Access
	subs         []subtransaction
	// commitRequest is nil until every sub-transaction holds its locks. It is sent to decider.
	commitRequest protocols.Message
	decider       Part
	lastSent      protocols.Time
}

type subtransaction struct {
	group   protocols.GroupID
	request *Execute
	reply   *ExecuteReply
}

func (s subtransaction) isPending() bool { return s.reply == nil }

func newClient(env protocols.Env, c *config, done protocols.CompletionFunc) *client {
	cl := &client{leaderDirectory: newLeaderDirectory(env, c), done: done}
	cl.findLeaders()
	return cl
}

func (c *client) Submit(protocols.Command) {
	panic("twophase: a client of transactions takes only transactions")
}

func (c *client) groupOf(k protocols.Key) protocols.GroupID {
	return 1 + protocols.GroupID(k.Shard(c.config.shards))
}

// Transact divides a transaction among the shards, and starts its first attempt.
func (c *client) Transact(command protocols.Command, steps []protocols.Access) {
	seq := command.ID.Seq()
	if c.outstanding.First() == c.outstanding.End() {
		c.outstanding.Advance(seq)
	}
	id := AttemptID{Operation: command.ID, OutstandingCount: uint32(seq - c.outstanding.First())}
	t := &transaction{id: id, steps: steps}
	for _, step := range steps {
		s := t.subtransactionOn(c.groupOf(step.Key))
		if s == nil {
			request := &Execute{Timestamp: c.env.Now()}
			t.subs = append(t.subs, subtransaction{group: c.groupOf(step.Key), request: request})
			s = &t.subs[len(t.subs)-1]
		}
		s.request.Steps = append(s.request.Steps, step)
		if step.Written {
			s.request.PaddingBytes += command.PaddingBytes
		}
	}
	*c.outstanding.Put(seq) = t
	c.begin(t)
	if !c.timerSet {
		c.timerSet = true
		c.env.SetTimer(retryTimer, c.config.ClientTimeout)
	}
}

func (t *transaction) subtransactionOn(g protocols.GroupID) *subtransaction {
	if i := slices.IndexFunc(t.subs, func(s subtransaction) bool { return s.group == g }); i >= 0 {
		return &t.subs[i]
	}
	return nil
}

func (t *transaction) nextID() AttemptID {
	t.attemptCount++
	return AttemptID{t.id.Operation, t.attemptCount, t.id.OutstandingCount}
}

func (t *transaction) restartSubtransaction(s *subtransaction, id AttemptID) {
	request := *s.request
	request.ID, request.SingleShard = id, len(t.subs) == 1
	s.request, s.reply = &request, nil
}

func (c *client) begin(t *transaction) {
	t.id, t.commitRequest = t.nextID(), nil
	for i := range t.subs {
		t.restartSubtransaction(&t.subs[i], t.id)
	}
	c.resend(t, false)
}

// resend sends whatever the transaction waits for. With keepAlive, the leaders are known to have
// been sent each Execute already, and get no second copy of its values.
func (c *client) resend(t *transaction, keepAlive bool) {
	t.lastSent = c.env.Now()
	if t.commitRequest != nil {
		c.send(t.decider.Group, t.commitRequest)
		return
	}
	for _, s := range t.subs {
		if keepAlive {
			c.send(s.group, &KeepAlive{s.request.ID})
		} else {
			c.send(s.group, s.request)
		}
		if s.reply == nil && !c.config.parallel {
			return
		}
	}
	c.requestCommit(t)
}

func (c *client) find(id AttemptID) *transaction {
	if t := c.outstanding.Get(id.Operation.Seq()); t != nil {
		return *t
	}
	return nil
}

func (c *client) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *ExecuteReply:
		if t := c.find(m.Part.ID); t != nil && t.commitRequest == nil {
			c.onExecuteReply(t, t.subtransactionOn(m.Part.Group), m)
		}
	case *UnknownBranch:
		if t := c.find(m.Part.ID); t != nil && t.commitRequest == nil {
			if s := t.subtransactionOn(m.Part.Group); s.request.ID == m.Part.ID {
				c.send(s.group, s.request)
			}
		}
	case *Outcome:
		if t := c.find(m.Part.ID); t != nil && t.commitRequest != nil && m.Part == t.decider {
			c.onOutcome(t, m.Commit)
		}
	case *service.Leader:
		if c.recordLeader(from, m) {
			c.resendAll(false)
		}
	}
}

func (c *client) onExecuteReply(t *transaction, s *subtransaction, m *ExecuteReply) {
	stale := m.Part.ID != s.request.ID || s.reply != nil && m.Part.Epoch < s.reply.Part.Epoch
	duplicate := s.reply != nil && m.Part == s.reply.Part && !m.Aborted
	switch {
	case stale || duplicate:
	case !m.Aborted:
		s.reply = m
		if i := slices.IndexFunc(t.subs, subtransaction.isPending); i >= 0 && !c.config.parallel {
			c.send(t.subs[i].group, t.subs[i].request)
		}
		c.requestCommit(t)
	case c.config.nested && len(t.subs) > 1:
		c.env.Count(subAborts, 1)
		t.restartSubtransaction(s, t.nextID())
		c.send(s.group, s.request)
	default:
		// The next attempt's Execute rolls this one back, but reaches later shards only in turn.
		for _, later := range t.subs[1:] {
			if !c.config.parallel {
				c.send(later.group, &Abort{t.id})
			}
		}
		c.onOutcome(t, false)
	}
}

// requestCommit starts the commit protocol, if the transaction holds all its locks.
func (c *client) requestCommit(t *transaction) {
	if slices.ContainsFunc(t.subs, subtransaction.isPending) {
		return
	}
	if len(t.subs) == 1 {
		t.decider = t.subs[0].reply.Part
		t.commitRequest = &OnePhaseCommit{t.decider}
	} else if epoch := c.leaders[coordinatorGroup].epoch; epoch != 0 {
		m := &CommitRequest{Coordinator: Part{t.id, coordinatorGroup, epoch}}
		for _, s := range t.subs {
			if s.request.writes() {
				m.Writers = append(m.Writers, s.reply.Part)
			} else {
				m.Readers = append(m.Readers, s.reply.Part)
			}
		}
		t.decider, t.commitRequest = m.Coordinator, m
	} else {
		return
	}
	c.resend(t, false)
}

func (m *Execute) writes() bool {
	return slices.ContainsFunc(m.Steps, func(a protocols.Access) bool { return a.Written })
}

func (c *client) onOutcome(t *transaction, committed bool) {
	if !committed {
		c.env.Count(protocols.Aborts, 1)
		c.begin(t)
		return
	}
	result, taken := &protocols.Result{Rows: make([]protocols.Value, len(t.steps))}, [protocols.MaxServers]int{}
	for i, step := range t.steps {
		g := c.groupOf(step.Key)
		result.Rows[i] = t.subtransactionOn(g).reply.Result.Rows[taken[g]]
		taken[g]++
	}
	*c.outstanding.Get(t.id.Operation.Seq()) = nil
	for c.outstanding.First() < c.outstanding.End() && *c.outstanding.Get(c.outstanding.First()) == nil {
		c.outstanding.Advance(c.outstanding.First() + 1)
	}
	c.done(t.id.Operation, result, protocols.PathDefault)
}

// resendAll resends every transaction to a new leader or, after a timeout, the overdue ones.
func (c *client) resendAll(timedOut bool) (found bool) {
	for _, t := range c.outstanding.All() {
		if *t != nil && (!timedOut || c.isOverdue((*t).lastSent)) {
			c.resend(*t, timedOut)
			found = true
		}
	}
	return found
}

func (c *client) Timeout(protocols.TimerID) {
	if c.resendAll(true) {
		c.findLeaders()
	}
	c.timerSet = c.outstanding.First() < c.outstanding.End()
	if c.timerSet {
		c.env.SetTimer(retryTimer, c.config.ClientTimeout)
	}
}

func (c *client) Flush() {}
