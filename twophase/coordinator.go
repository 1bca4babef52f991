package twophase

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// coordinator is the App above one replica of the coordinator's log. It logs only
// commits: whatever has no record is presumed aborted.
type coordinator struct {
	server
	// unacknowledged holds the commits that some participant may not have. It is
	// replicated, with server.committed.
	unacknowledged map[AttemptID]*CommitRequest

	// A leader's state.
	rounds map[AttemptID]*round
	// endRecords holds the commits that every participant has acknowledged, and the log does not
	// know it yet.
	endRecords []*HaveCommitted
}

// round is a transaction between its CommitRequest and its last acknowledgement.
type round struct {
	*CommitRequest
	client protocols.Addr
	// replied holds the groups that have voted Yes or, after commitSent, have committed.
	replied             parts.HostSet
	decided, commitSent bool
	startTime, lastSent protocols.Time
}

func newCoordinator(env protocols.Env, boot protocols.Boot, c *config, open protocols.OpenLog) *coordinator {
	co := &coordinator{unacknowledged: map[AttemptID]*CommitRequest{}}
	co.leaderDirectory, co.announcer = newLeaderDirectory(env, c), service.NewLeaderAnnouncer(env, &c.Settings)
	co.log = open(env, c.groups[coordinatorGroup], co, boot)
	return co
}

// Lead is recovery: every commit is sent again until it is acknowledged.
func (c *coordinator) Lead(e protocols.Epoch) {
	c.becomeLeader(e)
	c.rounds = map[AttemptID]*round{}
	for _, id := range sortedIDs(c.unacknowledged) {
		c.rounds[id] = &round{CommitRequest: c.unacknowledged[id], decided: true, commitSent: true}
		c.resend(c.rounds[id])
	}
}

func (c *coordinator) StepDown() {
	c.announcer.Close()
	c.env.StopTimer(retryTimer)
	c.rounds, c.endRecords = nil, nil
}

func (c *coordinator) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *service.FindLeader:
		c.announcer.HandleFindLeader(from, m)
	case *service.Leader:
		if c.recordLeader(from, m) {
			c.retry(true)
		}
	case *CommitRequest, *Voted, *HaveCommitted, *GetDecision:
		if c.announcer.Epoch != 0 {
			c.serve(from, m)
		}
	default:
		service.ForwardToLog(c.log, from, m)
	}
}

func (c *coordinator) serve(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *CommitRequest:
		c.onCommitRequest(from, m)
	case *Voted:
		if r := c.rounds[m.Coordinator]; r != nil && !r.decided {
			c.onVote(r, m)
		}
	case *HaveCommitted:
		if r := c.rounds[m.Coordinator]; r != nil && r.commitSent {
			r.replied.Add(protocols.Host(m.Group))
			if r.replied.Len() == len(r.Writers) {
				delete(c.rounds, m.Coordinator)
				c.endRecords = append(c.endRecords, m)
			}
		}
	case *GetDecision:
		c.sendDecision(from, m.Target, m.Requester)
	}
}

func (c *coordinator) onCommitRequest(from protocols.Addr, m *CommitRequest) {
	id := m.Coordinator.ID
	if c.rounds[id] != nil || m.Coordinator.Epoch != c.announcer.Epoch || c.ended.isDecided(id) {
		c.announcer.HandleFindLeader(from, &service.FindLeader{}) // the next attempt needs the current epoch
		c.sendDecision(from, m.Coordinator, m.Coordinator)
		return
	}
	c.ended.mark(id)
	c.rounds[id] = &round{CommitRequest: m, client: from, startTime: c.env.Now()}
	c.resend(c.rounds[id])
}

// sendDecision answers a question about the coordinator's part, unless that is undecided.
func (c *coordinator) sendDecision(to protocols.Addr, own, asker Part) {
	committed := c.unacknowledged[own.ID] != nil || c.committed.contains(own.ID)
	if committed || c.rounds[own.ID] == nil && own.Epoch <= c.announcer.Epoch {
		c.ended.mark(own.ID)
		c.env.Send(to, &Outcome{asker, own.ID, committed})
	}
}

// resend sends the current phase to the participants that have not answered it.
func (c *coordinator) resend(r *round) {
	r.lastSent = c.env.Now()
	for i, p := range slices.Concat(r.Writers, r.Readers) {
		switch {
		case r.replied.Has(protocols.Host(p.Group)):
		case !r.decided:
			c.send(p.Group, &CanCommit{p, r.Coordinator, r.Writers})
		case r.commitSent && i < len(r.Writers):
			c.send(p.Group, &Outcome{p, r.Coordinator.ID, true})
		}
	}
}

func (c *coordinator) onVote(r *round, m *Voted) {
	if !m.Yes {
		c.abort(r)
	} else if r.replied.Add(protocols.Host(m.Group)); r.replied.Len() == len(r.Writers)+len(r.Readers) {
		c.decide(r)
	}
}

// decide commits. The decision is sent only once the log has committed it, or a crash would
// presume aborted what a participant had committed.
func (c *coordinator) decide(r *round) {
	r.decided = true
	if len(r.Writers) > 0 {
		c.proposeEndRecords()
		c.propose(r.CommitRequest)
		return
	}
	delete(c.rounds, r.Coordinator.ID)
	c.sendCommit(r)
}

// proposeEndRecords logs the acknowledged commits. Losing such a record only repeats a commit
// message, so it waits to share the fsync and the messages of the next decision.
func (c *coordinator) proposeEndRecords() {
	for _, record := range c.endRecords {
		c.propose(record)
	}
	c.endRecords = c.endRecords[:0]
}

func (c *coordinator) sendCommit(r *round) {
	r.commitSent, r.replied = true, 0
	c.env.Send(r.client, &Outcome{r.Coordinator, r.Coordinator.ID, true})
	c.resend(r)
}

// abort needs no record and no acknowledgement. A participant that misses it asks.
func (c *coordinator) abort(r *round) {
	delete(c.rounds, r.Coordinator.ID)
	c.env.Send(r.client, &Outcome{Part: r.Coordinator})
	for _, p := range slices.Concat(r.Writers, r.Readers) {
		c.send(p.Group, &Outcome{Part: p})
	}
}

func (c *coordinator) Commit(i protocols.Index, e protocols.Entry) {
	switch e := e.(type) {
	case *CommitRequest:
		c.unacknowledged[e.Coordinator.ID] = e
		c.committed.mark(e.Coordinator.ID)
		if r := c.rounds[e.Coordinator.ID]; r != nil {
			c.sendCommit(r)
		}
	case *HaveCommitted:
		delete(c.unacknowledged, e.Coordinator)
	}
	c.env.Applied(i, c.digest)
}

// digest summarises the replicated state.
func (c *coordinator) digest() uint64 {
	sum := c.committed.digest()
	for id := range c.unacknowledged {
		sum += id.hash()
	}
	return sum
}

// retry aborts the rounds whose votes have timed out, and resends the others if they are overdue
// or all is set. It reports whether it sent anything.
func (c *coordinator) retry(all bool) (resent bool) {
	for _, id := range sortedIDs(c.rounds) {
		if r := c.rounds[id]; !r.decided && c.env.Now()-r.startTime > c.config.idleTimeout {
			c.abort(r)
			resent = true
		} else if all || c.isOverdue(r.lastSent) {
			c.resend(r)
			resent = true
		}
	}
	return resent
}

func (c *coordinator) Timeout(id protocols.TimerID) {
	if id != retryTimer {
		c.log.Timeout(id)
		return
	}
	c.proposeEndRecords()
	c.env.SetTimer(retryTimer, c.config.ClientTimeout)
	if c.retry(false) {
		c.findLeaders()
	}
}

func (c *coordinator) Flush()                            { c.log.Flush() }
func (c *coordinator) ReadsReady(protocols.ReadSequence) {}

func (c *coordinator) Snapshot() protocols.Blob {
	state := &snapshotState[CommitRequest, *CommitRequest]{committed: c.committed.listIDs()}
	for _, id := range sortedIDs(c.unacknowledged) {
		state.pending = append(state.pending, *c.unacknowledged[id])
	}
	return protocols.Blob{Data: wire.Marshal(nil, state)}
}

func (c *coordinator) Restore(b protocols.Blob) {
	var state snapshotState[CommitRequest, *CommitRequest]
	c.committed, _ = state.restore(b.Data)
	clear(c.unacknowledged)
	for i := range state.pending {
		c.unacknowledged[state.pending[i].Coordinator.ID] = &state.pending[i]
	}
}
