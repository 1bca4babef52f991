package curp

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
)

// quorumTimer expires when a fast quorum may have lost to the log.
const quorumTimer = protocols.HarnessTimer - 1

// client finishes a command on the committed result, or on the speculative result and a fast quorum
// of witnesses, whichever comes first.
type client struct {
	service.RetryingClient[callState]
	env    protocols.Env
	config *config

	updatePredictor, readPredictor commitPredictor
	// awaitingQuorum lists the commands that quorumTimer watches. Some may have finished.
	awaitingQuorum []protocols.OperationID
	backupReadTargets
}

type call = service.Call[callState]

// callState holds the replies to a command, all from one epoch.
type callState struct {
	epoch Epoch
	// key and writes repeat the request, which is then not loaded for each reply.
	key    protocols.Key
	writes bool

	speculative           *LeaderReply
	sentAt, speculativeAt protocols.Time
	accepted, rejected    parts.HostSet
	// slowPath is the first reason met for leaving the fast path.
	slowPath Path
	// proposed says that the leader has been sent the command, and commitRequested that it has
	// been asked for the committed result.
	proposed, commitRequested bool
	// timedOut says that the fast quorum was later than a commit would have been.
	timedOut bool
	stage    readStage
}

func (s *callState) recordSlowPath(path Path) {
	if s.slowPath == pathDefault && path != pathFast {
		s.slowPath = path
	}
}

func newClient(env protocols.Env, id protocols.ClientID, cfg *config, done protocols.CompletionFunc) *client {
	c := &client{env: env, config: cfg}
	c.RetryingClient = *service.NewRetryingClient(env, id, cfg.Group, &cfg.Settings, c.send, done)
	return c
}

func (c *client) predictor(call *call) *commitPredictor {
	if call.State.writes {
		return &c.updatePredictor
	}
	return &c.readPredictor
}

// send makes one attempt at a command, at the leader and at every other witness in parallel.
func (c *client) send(call *call) {
	epoch, r, state := Epoch(c.Leader.Epoch), call.Request, &call.State
	if state.epoch == 0 {
		state.epoch = epoch
	} else if state.epoch != epoch {
		*state = callState{epoch: epoch, slowPath: pathStaleEpoch, proposed: true, stage: atMaster}
	}
	state.key, state.writes = r.Key, r.Writes()
	if c.config.backupReads && c.sendLookup(call) {
		return
	}
	if !r.Writes() && !c.config.probeWitnesses {
		c.env.Send(c.LeaderAddr, r)
		return
	}
	m := &Propose{Epoch: epoch, Request: *r}
	switch {
	case state.proposed || c.config.commitReply == commitAlways:
		m.NeedsCommit = true
	case c.config.commitReply == commitAdaptive:
		predictor := c.predictor(call)
		m.NeedsCommit, m.ShareFsync = predictor.needsCommit(), predictor.sharesFsync(r.Key)
	}
	state.proposed, state.commitRequested, state.sentAt = true, m.NeedsCommit, c.env.Now()
	c.env.Send(c.LeaderAddr, m)
	var toWitness protocols.Message = &m.Record
	if !r.Writes() {
		toWitness = &Probe{epoch, r.ID}
	}
	for _, w := range c.Leader.Members {
		if w.Host != c.LeaderAddr.Host {
			c.env.Send(witnessAddr(w.Host), toWitness)
		}
	}
}

func (c *client) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *LeaderReply:
		if m.Committed {
			c.onCommittedReply(m)
		} else {
			c.onSpeculativeReply(from.Host, m)
		}
	case *RecordReply:
		if call := c.Call(m.ID); call != nil && c.isCurrentWitness(call, from.Host, m) {
			call.State.addWitnessReply(from.Host, m.Path)
			c.checkFastPath(call)
		}
	case *LookupReply:
		c.onLookupReply(from, m)
	case *BackupReadRejected:
		c.fallBackToMaster(m.ID, m.Path)
	default:
		c.backup.Observe(from, m)
		c.RetryingClient.Receive(from, m)
	}
}

// isCurrentWitness reports whether a reply is from a witness of the epoch that call is in.
func (c *client) isCurrentWitness(call *call, from protocols.Host, m *RecordReply) bool {
	sender := parts.Member{Host: from, Incarnation: m.Incarnation}
	return m.Epoch == call.State.epoch && c.Leader.Members.Has(sender)
}

func (s *callState) addWitnessReply(from protocols.Host, path Path) {
	if path == pathFast {
		s.accepted.Add(from)
	} else {
		s.rejected.Add(from)
		s.recordSlowPath(path)
	}
}

func (c *client) onSpeculativeReply(from protocols.Host, m *LeaderReply) {
	call := c.Call(m.Reply.ID)
	if call == nil || m.Epoch != call.State.epoch {
		return
	}
	state := &call.State
	state.speculative, state.speculativeAt = m, c.env.Now()
	c.predictor(call).recordLeaderLatency(state.speculativeAt - state.sentAt)
	if m.Witness != pathDefault {
		state.addWitnessReply(from, m.Witness)
	}
	state.commitRequested = state.commitRequested || m.CommitFollows
	if state.commitRequested && m.Path == pathFast {
		c.predictor(call).startSample(m.Reply.ID, state.speculativeAt, c.config.ClientTimeout)
	}
	if c.checkFastPath(call) && c.config.commitReply == commitAdaptive {
		if len(c.awaitingQuorum) == 0 {
			c.env.SetTimer(quorumTimer, c.predictor(call).commitLag)
		}
		c.awaitingQuorum = append(c.awaitingQuorum, m.Reply.ID)
	}
}

func (c *client) onCommittedReply(m *LeaderReply) {
	c.updatePredictor.finishSample(m.Reply.ID, c.env.Now())
	c.readPredictor.finishSample(m.Reply.ID, c.env.Now())
	call := c.Call(m.Reply.ID)
	if call == nil {
		return
	}
	state := &call.State
	state.recordSlowPath(m.Path)
	if state.speculative != nil {
		c.predictor(call).recordFastPath(true)
	}
	c.finish(call, m, cmp.Or(state.slowPath, m.Path))
}

// checkFastPath finishes a command that has the leader's result and a quorum of witnesses, or asks
// for the committed result once too many have rejected it. It reports whether the command is left
// with nothing to wait for but witnesses.
func (c *client) checkFastPath(call *call) (needsWitnesses bool) {
	state, witnessCount := &call.State, len(c.Leader.Members)
	if state.speculative == nil {
		return false
	}
	q := c.config.quorums(witnessCount)
	required := q.fast
	if !call.State.writes {
		required = witnessCount - q.read + 1 // intersects every quorum that recovery fences
	}
	switch {
	case state.accepted.Len() >= required:
		c.finishFastPath(call)
	case witnessCount-state.rejected.Len() < required:
		c.requestCommit(call)
	default:
		return !state.commitRequested
	}
	return false
}

func (c *client) finishFastPath(call *call) {
	state, predictor := &call.State, c.predictor(call)
	predictor.recordFastPath(state.timedOut)
	// A command that was retried in a new epoch, or a read that a backup refused, was not fast.
	path := state.speculative.Path
	if state.slowPath == pathStaleEpoch || state.slowPath == pathKeyConflict && !call.State.writes {
		path = state.slowPath
	}
	c.finish(call, state.speculative, path)
}

func (c *client) finish(call *call, m *LeaderReply, path Path) {
	c.predictor(call).recordOutcome(call.State.key, path)
	if len(c.awaitingQuorum) == 1 && c.awaitingQuorum[0] == m.Reply.ID {
		c.awaitingQuorum = c.awaitingQuorum[:0]
		c.env.StopTimer(quorumTimer)
	}
	c.Finish(m.Reply.ID, &m.Reply.Result, protocols.CompletionPath(path))
}

// requestCommit asks the leader for the committed result of an update, or to confirm a read.
func (c *client) requestCommit(call *call) {
	if call.State.commitRequested {
		return
	}
	call.State.commitRequested = true
	if call.State.writes {
		c.env.Send(c.LeaderAddr, &Sync{call.State.epoch, call.Request.ID})
	} else {
		c.env.Send(c.LeaderAddr, call.Request)
	}
}

func (c *client) Timeout(id protocols.TimerID) {
	if id != quorumTimer {
		c.RetryingClient.Timeout(id)
		return
	}
	next := time.Duration(math.MaxInt64)
	c.awaitingQuorum = slices.DeleteFunc(c.awaitingQuorum, func(id protocols.OperationID) bool {
		call := c.Call(id)
		if call == nil || call.State.commitRequested {
			return true
		}
		lag := c.predictor(call).commitLag
		if c.env.Now()-call.State.speculativeAt >= lag {
			call.State.timedOut = true
			c.requestCommit(call)
			return true
		}
		next = min(next, lag)
		return false
	})
	if len(c.awaitingQuorum) > 0 {
		c.env.SetTimer(quorumTimer, next)
	}
}
