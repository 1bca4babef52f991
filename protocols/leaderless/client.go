package leaderless

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
)

const (
	retryTimer = protocols.ServiceTimers + iota
	busyTimer
)

// client sends each command to its nearest available replica.
//
// It probes that replica once a command has waited half of Settings.ClientTimeout, and fails
// over to the next only if the replica has been silent for the whole timeout. A replica that is
// merely slow therefore keeps its clients, and overload does not duplicate commands across
// replicas. After a failover the client probes the nearer replicas, and returns to one that answers.
type client struct {
	env      protocols.Env
	settings *protocols.Settings
	done     protocols.CompletionFunc
	// replicas is ordered by RTT, and current is an index into it.
	replicas []protocols.Host
	current  int
	// lastContact is the time of the current replica's last message, or of the switch to it.
	lastContact protocols.Time
	// failoverCount counts the failovers since a replica last sent anything.
	failoverCount int

	calls                       parts.Window[protocols.Seq, call]
	retryTimerSet, busyTimerSet bool
	// completedCount counts the replies since rejected commands were last sent again.
	completedCount int
}

// call is an outstanding command. Its request is nil once it has completed.
type call struct {
	request  *service.Request
	sentAt   protocols.Time
	rejected bool
}

// Submit starts a command.
func (c *client) Submit(command protocols.Command) {
	seq := command.ID.Seq()
	if c.calls.First() == c.calls.End() {
		c.calls.Advance(seq)
	}
	call := c.calls.Put(seq)
	call.request = &service.Request{Command: command, OutstandingCount: uint32(seq - c.calls.First())}
	c.send(call)
	if !c.retryTimerSet {
		c.retryTimerSet = true
		c.env.SetTimer(retryTimer, c.timeout()/2)
	}
}

func (c *client) send(call *call) {
	call.sentAt, call.rejected = c.env.Now(), false
	c.env.Send(protocols.Addr{Host: c.replicas[c.current]}, call.request)
}

// timeout doubles each time that every replica has been tried in vain, so that a client whose
// RTT exceeds Settings.ClientTimeout stops failing over.
func (c *client) timeout() time.Duration {
	const maxDoublings = 3
	return c.settings.ClientTimeout << min(c.failoverCount/len(c.replicas), maxDoublings)
}

// Receive handles a message from any replica.
func (c *client) Receive(from protocols.Addr, m protocols.Message) {
	if _, available := m.(*ProbeReply); available {
		c.current = min(c.current, slices.Index(c.replicas, from.Host))
	}
	if from.Host == c.replicas[c.current] {
		c.lastContact, c.failoverCount = c.env.Now(), 0
	}
	switch m := m.(type) {
	case *PathReply:
		c.complete(m.ID, &m.Result, m.Path)
	case *service.Reply:
		c.complete(m.ID, &m.Result, protocols.PathDefault)
	case *service.Busy:
		if call := c.calls.Get(m.ID.Seq()); call != nil && call.request != nil {
			call.rejected = true
			c.setBusyTimer()
		}
	}
}

func (c *client) complete(id protocols.OperationID, result *protocols.Result, path protocols.CompletionPath) {
	completed := c.calls.Get(id.Seq())
	if completed == nil || completed.request == nil {
		return
	}
	*completed = call{}
	c.completedCount++
	for c.calls.First() < c.calls.End() && c.calls.Get(c.calls.First()).request == nil {
		c.calls.Advance(c.calls.First() + 1)
	}
	c.done(id, result, path)
}

// Timeout retries the commands that were rejected or are overdue.
func (c *client) Timeout(id protocols.TimerID) {
	if id == busyTimer {
		c.retryRejected()
		return
	}
	for _, nearer := range c.replicas[:c.current] {
		c.env.Send(protocols.Addr{Host: nearer}, &Probe{})
	}
	oldest := c.calls.Get(c.calls.First())
	c.retryTimerSet = oldest != nil
	if oldest == nil {
		return
	}
	timeout := c.timeout()
	switch age := c.env.Now() - oldest.sentAt; {
	case age < timeout/2:
		c.env.SetTimer(retryTimer, timeout/2-age)
	case age < timeout:
		c.env.Send(protocols.Addr{Host: c.replicas[c.current]}, &Probe{})
		c.env.SetTimer(retryTimer, timeout-age)
	default:
		c.retryOverdue(timeout)
		c.env.SetTimer(retryTimer, c.timeout()/2)
	}
}

// retryOverdue sends every command to the next replica if the current one is silent. Otherwise
// it sends the current one the commands that have waited for timeout.
func (c *client) retryOverdue(timeout time.Duration) {
	now := c.env.Now()
	failOver := now-c.lastContact >= timeout
	if failOver {
		c.current = (c.current + 1) % len(c.replicas)
		c.lastContact = now
		c.failoverCount++
	}
	for seq, call := range c.calls.All() {
		// retryRejected limits the rate of rejected commands. The oldest restarts the timeout.
		overdue := now-call.sentAt >= timeout && (!call.rejected || seq == c.calls.First())
		if call.request != nil && (failOver || overdue) {
			c.send(call)
		}
	}
}

func (c *client) setBusyTimer() {
	if !c.busyTimerSet {
		c.busyTimerSet = true
		c.env.SetTimer(busyTimer, protocols.UniformDuration(c.env.Rand(), 1, c.settings.Heartbeat))
	}
}

// retryRejected sends one rejected command, and two for each reply since its last call, so that
// retries follow the rate that is served. They keep their sentAt, since the replica may crash.
func (c *client) retryRejected() {
	budget := 1 + 2*c.completedCount
	c.busyTimerSet, c.completedCount = false, 0
	for _, call := range c.calls.All() {
		if !call.rejected {
			continue
		}
		if budget == 0 {
			c.setBusyTimer()
			return
		}
		budget--
		call.rejected = false
		c.env.Send(protocols.Addr{Host: c.replicas[c.current]}, call.request)
	}
}

// Flush does nothing: the runtime packs a batch's requests into one frame.
func (c *client) Flush() {}
