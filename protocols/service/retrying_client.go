package service

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// The timers of a RetryingClient.
const (
	retryTimer = protocols.ServiceTimers + iota
	busyTimer
)

// maxBackoffExponent limits exponential backoff to 8 times the initial delay.
const maxBackoffExponent = 3

// Call is an outstanding command, with the protocol's client state for it.
type Call[T any] struct {
	Request *Request // nil once the call has finished
	State   T

	sentAt   protocols.Time
	rejected bool
	// backoffExponent doubles the timeout for each retry at the same leader.
	backoffExponent uint8
}

// RetryingClient is the part of a client that finds the leader and retries.
//
// When its oldest command times out, it sends FindLeader, which is small, and no
// request. A new leader gets every command again. The same leader gets only the
// timed-out commands that its reply does not list as pending, so a request that is
// merely queued is never sent twice.
type RetryingClient[T any] struct {
	// Leader is the latest announcement, and LeaderAddr its sender. The epoch is
	// zero until there has been one.
	Leader     Leader
	LeaderAddr protocols.Addr

	env      protocols.Env
	id       protocols.ClientID
	group    protocols.Group
	settings *protocols.Settings
	send     func(*Call[T])
	done     protocols.CompletionFunc
	calls    parts.Window[protocols.Seq, Call[T]]

	retryTimerSet, busyTimerSet bool
	// searching is true from a FindLeader to its reply, and searchInterval is the
	// time until the next FindLeader.
	searching      bool
	searchInterval time.Duration
	// finishedCount counts the calls finished since busyTimer last fired.
	finishedCount int
	busyExponent  uint8
}

// NewRetryingClient returns a client that starts to search for the leader of g. It
// calls send for each attempt of a command.
func NewRetryingClient[T any](
	env protocols.Env, id protocols.ClientID, g protocols.Group, s *protocols.Settings,
	send func(*Call[T]), done protocols.CompletionFunc,
) *RetryingClient[T] {
	c := &RetryingClient[T]{env: env, id: id, group: g, settings: s, send: send, done: done}
	c.broadcastFindLeader()
	return c
}

func (c *RetryingClient[T]) broadcastFindLeader() {
	c.searching = true
	hosts, m := c.group.Hosts(), &FindLeader{SentAt: c.env.Now(), Client: c.id}
	for i := range hosts {
		// Clients start at different hosts, which spreads ties for the nearest replica.
		c.env.Send(c.group.AddrOf(hosts[(i+int(c.id))%len(hosts)]), m)
	}
}

// findLeader sends FindLeader, and again after interval, with jitter and backoff.
func (c *RetryingClient[T]) findLeader(interval time.Duration) {
	c.broadcastFindLeader()
	c.searchInterval = min(interval, c.settings.ClientTimeout)
	c.setRetryTimer(protocols.UniformDuration(c.env.Rand(), (c.searchInterval+1)/2, c.searchInterval))
}

// redirect starts a search after evidence that the leader has changed. The first
// interval is short, since a leadership transfer takes only a few round trips.
func (c *RetryingClient[T]) redirect() { c.findLeader(c.settings.Heartbeat/16 + 1) }

func (c *RetryingClient[T]) setRetryTimer(d time.Duration) {
	c.retryTimerSet = true
	c.env.SetTimer(retryTimer, d)
}

// Submit starts a command.
func (c *RetryingClient[T]) Submit(command protocols.Command) {
	seq := command.ID.Seq()
	if c.calls.First() == c.calls.End() {
		c.calls.Advance(seq)
	}
	call := c.calls.Put(seq)
	// With thousands of clients, a slab for each would make every request a cache miss.
	call.Request = &Request{Command: command, OutstandingCount: uint32(seq - c.calls.First())}
	c.attempt(call)
	switch {
	case c.retryTimerSet:
	case c.searching:
		c.redirect()
	default:
		c.setRetryTimer(c.settings.ClientTimeout)
	}
}

func (c *RetryingClient[T]) attempt(call *Call[T]) {
	call.sentAt, call.rejected = c.env.Now(), false
	if c.Leader.Epoch != 0 {
		c.send(call)
	}
}

// Call returns the outstanding call of operation id, or nil.
func (c *RetryingClient[T]) Call(id protocols.OperationID) *Call[T] {
	if call := c.calls.Get(id.Seq()); call != nil && call.Request != nil {
		return call
	}
	return nil
}

// Finish completes operation id, unless it has finished already.
func (c *RetryingClient[T]) Finish(
	id protocols.OperationID, r *protocols.Result, p protocols.CompletionPath,
) {
	call := c.Call(id)
	if call == nil {
		return
	}
	*call = Call[T]{}
	c.finishedCount++
	first := c.calls.First()
	for first < c.calls.End() && c.calls.Get(first).Request == nil {
		first++
	}
	c.calls.Advance(first)
	c.done(id, r, p)
}

// Receive handles Leader, NotLeader, Busy and SessionExpired.
func (c *RetryingClient[T]) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *Leader:
		c.onLeader(from, m)
	case *NotLeader:
		if !c.searching {
			c.redirect()
		}
	case *Busy:
		if call := c.Call(m.ID); call != nil {
			call.rejected = true
			c.setBusyTimer()
		}
	case *SessionExpired:
		c.Finish(m.ID, nil, protocols.PathDefault)
	}
}

func (c *RetryingClient[T]) onLeader(from protocols.Addr, m *Leader) {
	if m.Epoch < c.Leader.Epoch {
		return
	}
	isNewEpoch := m.Epoch > c.Leader.Epoch
	c.Leader, c.LeaderAddr, c.searching = *m, from, false
	for seq, call := range c.calls.All() {
		timedOut := call.sentAt+c.settings.ClientTimeout<<call.backoffExponent <= m.RequestedAt
		switch {
		case call.Request == nil:
		case isNewEpoch:
			call.backoffExponent = 0
			c.attempt(call)
		case timedOut && !call.rejected && !m.Pending.has(seq):
			call.backoffExponent = min(call.backoffExponent+1, maxBackoffExponent)
			c.attempt(call)
		}
	}
}

func (c *RetryingClient[T]) setBusyTimer() {
	if !c.busyTimerSet {
		c.busyTimerSet = true
		maxDelay := c.settings.Heartbeat << c.busyExponent
		c.env.SetTimer(busyTimer, protocols.UniformDuration(c.env.Rand(), 1, maxDelay))
	}
}

// retryRejected resends the oldest rejected commands: one, plus two for each call
// finished since the last time, so that retries follow the rate of service. It
// leaves sentAt unchanged, since a deposed leader may reply Busy indefinitely.
func (c *RetryingClient[T]) retryRejected() {
	budget := 1 + 2*c.finishedCount
	c.busyExponent = min(c.busyExponent+1, maxBackoffExponent)
	if c.finishedCount > 0 {
		c.busyExponent = 0
	}
	c.busyTimerSet, c.finishedCount = false, 0
	for _, call := range c.calls.All() {
		if !call.rejected {
			continue
		}
		if budget == 0 {
			c.setBusyTimer()
			return
		}
		call.rejected = false
		budget--
		c.send(call)
	}
}

// Timeout retries rejected commands, or searches for the leader.
func (c *RetryingClient[T]) Timeout(id protocols.TimerID) {
	if id == busyTimer {
		c.retryRejected()
		return
	}
	c.retryTimerSet = false
	oldest := c.calls.Get(c.calls.First())
	if oldest == nil {
		return
	}
	remaining := oldest.sentAt + c.settings.ClientTimeout - c.env.Now()
	switch {
	case c.searching:
		c.findLeader(2 * c.searchInterval)
	case remaining <= 0:
		// The leader may only be overloaded, so the search is at its lowest rate.
		c.findLeader(c.settings.ClientTimeout)
	default:
		c.setRetryTimer(remaining)
	}
}

// Flush does nothing: the runtime already packs a batch's requests into one frame.
func (c *RetryingClient[T]) Flush() {}
