package curp

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/session"
)

// The timers of a server.
const (
	fenceTimer = protocols.ServiceTimers + iota
	gcTimer
)

// server is the App above one replica of the log.
type server struct {
	*session.StateMachine
	// opened is the last Recovery applied, without its commands. It is replicated.
	opened Recovery

	env     protocols.Env
	config  *config
	log     protocols.Log
	logEnv  observedEnv
	members protocols.MembershipProvider // nil if the log's members are fixed
	managed managedLog                   // nil over a consensus log
	witness *witness                     // the one on this host

	admission service.AdmissionController
	reads     service.ReadQueue[proposalIndex]
	replies   service.Slab[LeaderReply]
	backlog   parts.PeakGauge
	load      loadEstimator
	leaderState
}

// proposalIndex numbers the requests that a leader has proposed, from 1.
type proposalIndex uint64

// leaderState is a leader's volatile state. It is reset when the leader steps down.
type leaderState struct {
	// epoch is the one that this leader has opened or is opening, or else zero.
	epoch    Epoch
	recovery *recovery

	// proposals holds the requests that are not applied, after those that were applied recently.
	proposals         parts.Window[proposalIndex, proposal]
	proposed, applied proposalIndex
	// speculatedCount is the number of pending updates that have a speculative result.
	speculatedCount int
	// lastWrite holds each key's last update among proposals.
	lastWrite keyIndex[proposalIndex]
	// lastRecorded is the last update that the local witness has accepted in this batch, or 0.
	// Its records up to lastDurable are on disk.
	lastRecorded, lastDurable proposalIndex
	// commitRequested holds the pending updates whose clients have since asked for the committed result.
	commitRequested map[protocols.OperationID]struct{}
	// blockedReads holds the reads that wait for each pending update.
	blockedReads map[proposalIndex][]blockedRead

	// garbage holds the committed updates that the witnesses may not know of.
	garbage    []UpdateID
	gcTimerSet bool
}

// proposal is the leader's state for one request.
type proposal struct {
	key protocols.Key
	// speculated says that the update has been executed, and observed is its result.
	observed   protocols.Value
	speculated bool
	// recorded says that the speculative reply waits for the local witness's fsync.
	recorded bool
	// sendCommitted says that the client needs the committed result of a speculated update too.
	sendCommitted bool
	// proposedAtApply is leaderState.proposed when the request was applied.
	proposedAtApply proposalIndex
}

func newServer(env protocols.Env, boot protocols.Boot, c *config, open protocols.OpenLog) *server {
	s := &server{
		StateMachine: session.New(env, c.NewState()),
		env:          env, config: c, logEnv: observedEnv{Env: env},
		admission: service.NewAdmissionController(env, &c.Settings),
	}
	s.log = open(&s.logEnv, c.Group, s, boot)
	s.reads = service.NewReadQueue[proposalIndex](env, s.log, &c.Settings)
	s.members, _ = protocols.As[protocols.MembershipProvider](s.log)
	s.managed, _ = protocols.As[managedLog](s.log)
	return s
}

// openEpoch returns the epoch in which this replica serves clients, or zero.
func (s *server) openEpoch() Epoch { return Epoch(s.admission.Epoch) }

// canSpeculate reports whether e is the open epoch, has witnesses, and is not about to be ended by
// a Recovery entry that this leader has proposed.
func (s *server) canSpeculate(e Epoch) bool {
	return e == s.openEpoch() && e == s.epoch && len(s.opened.Witnesses) > 0
}

// isWitness reports whether the local witness is one of the open epoch's.
func (s *server) isWitness() bool {
	return s.opened.Witnesses.Has(parts.Member{Host: s.env.Self().Host, Incarnation: s.witness.incarnation})
}

func (s *server) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *Propose:
		s.onPropose(from, m)
	case *service.Request:
		s.onPropose(from, &Propose{Request: *m, NeedsCommit: true})
	case *Sync:
		if s.openEpoch() != 0 {
			s.onSync(m.ID)
		}
	case *RecordsDurable:
		if m.Epoch == s.epoch {
			s.lastDurable = max(s.lastDurable, proposalIndex(m.Through))
		}
	case *service.FindLeader:
		s.admission.HandleFindLeader(from, m)
		if s.config.backupReads {
			s.env.Send(from, &service.FollowerAvailable{RequestedAt: m.SentAt})
		}
	case *BackupRead:
		s.onBackupRead(from, m)
	case *FenceReply:
		s.onFenceReply(from.Host, m)
	case *StaleRecords:
		if s.openEpoch() != 0 {
			s.onStaleRecords(from, m)
		}
	case *Record:
		if s.openEpoch() != 0 {
			s.onFetchedRecord(m)
		}
	default:
		service.ForwardToLog(s.log, from, m)
	}
}

func (s *server) onPropose(from protocols.Addr, m *Propose) {
	if s.openEpoch() == 0 {
		s.env.Send(from, &service.NotLeader{})
		return
	}
	if m.Epoch != 0 && m.Epoch < s.openEpoch() {
		s.admission.HandleFindLeader(from, &service.FindLeader{}) // the client has an old witness list
	}
	if s.reads.Accepts(&m.Request) {
		s.onRead(from, m)
	} else {
		s.onUpdate(from, m)
	}
}

// onUpdate logs a command and, if it commutes with all that are not yet applied, executes it
// speculatively. The state changes only when it commits, so nothing is ever rolled back.
func (s *server) onUpdate(from protocols.Addr, m *Propose) {
	r := &m.Request
	s.admission.RegisterClient(from, r)
	if r.Writes() && s.resendCommitted(r.ID) {
		return
	}
	if !s.admission.Admit(r) {
		if m.NeedsCommit {
			s.commitRequested[r.ID] = struct{}{}
		}
		return
	}
	previous := s.propose(r)
	switch {
	case previous > s.applied:
		// The witnesses may have seen the two updates in the other order, and rejected the first.
		if s.config.commitReply == commitAdaptive {
			s.proposals.Get(previous).sendCommitted = true
		}
	case r.Writes() && s.canSpeculate(m.Epoch):
		s.speculate(from, m, previous != 0)
	}
}

// propose logs a request. For an update it returns the key's previous update in proposals, or 0.
func (s *server) propose(r *service.Request) proposalIndex {
	protocols.Assert(s.log.Propose(r), "the log of a serving leader accepts proposals")
	s.proposed++
	s.load.recordRequest()
	s.proposals.Put(s.proposed).key = r.Key
	if !r.Writes() {
		return 0
	}
	return s.lastWrite.swap(r.Key, s.proposed)
}

// speculate executes the update that was just proposed. One message carries the result and the
// reply of the local witness, whose record shares an fsync with the log's append. recentWrite says
// that other witnesses may still hold a committed update of the key.
func (s *server) speculate(client protocols.Addr, m *Propose, recentWrite bool) {
	reply := s.replies.New(LeaderReply{
		Epoch: m.Epoch, Path: pathFast,
		Reply: service.Reply{ID: m.Request.ID, Result: s.Evaluate(&m.Request.Command)},
	})
	if s.isWitness() {
		reply.Witness = s.witness.record(&m.Record)
	}
	p := s.proposals.Get(s.proposed)
	p.speculated, p.observed = true, reply.Reply.Result.Observed
	s.speculatedCount++
	p.recorded = reply.Witness == pathFast
	expectRejection := recentWrite || reply.Witness != pathDefault && !p.recorded
	reply.CommitFollows = s.config.commitReply == commitAdaptive && (expectRejection || s.load.isLight())
	p.sendCommitted = m.NeedsCommit || reply.CommitFollows
	if !p.recorded {
		s.env.Send(client, reply)
		return
	}
	s.witness.env.SendDurable(client, reply)
	s.lastRecorded = s.proposed
}

// onSync sends an update's committed result, now or when there is one. A speculative result never
// becomes committed by being asked for again.
func (s *server) onSync(id protocols.OperationID) {
	if !s.resendCommitted(id) {
		s.commitRequested[id] = struct{}{}
	}
}

// resendCommitted reports whether an update has been applied, and if so sends its result.
func (s *server) resendCommitted(id protocols.OperationID) bool {
	result, status := s.Lookup(id)
	if status == session.Executed {
		s.sendCommitted(id, result, pathWitnessSlow)
	}
	return status != session.NotExecuted
}

func (s *server) sendCommitted(id protocols.OperationID, result protocols.Result, path Path) {
	s.admission.SendToClient(id, s.replies.New(LeaderReply{
		Epoch: s.openEpoch(), Reply: service.Reply{ID: id, Result: result}, Committed: true, Path: path,
	}))
}

func (s *server) Commit(i protocols.Index, e protocols.Entry) {
	switch e := e.(type) {
	case *service.Request:
		if s.epoch != 0 {
			s.applyProposal(e)
		} else {
			s.Execute(&e.Command, e.FirstIncomplete())
		}
		if e.Writes() && s.collectsLocally() {
			s.witness.collect(updateIDOf(e))
		}
	case *Recovery:
		s.applyRecovery(e)
	}
	s.Applied(i)
}

// applyProposal applies the leader's oldest pending request, and replies if the client needs it.
func (s *server) applyProposal(r *service.Request) {
	s.applied++
	s.admission.Release(r)
	p := s.proposals.Get(s.applied)
	p.proposedAtApply = s.proposed
	requested := false
	if len(s.commitRequested) > 0 {
		_, requested = s.commitRequested[r.ID]
		delete(s.commitRequested, r.ID)
	}
	if p.speculated {
		s.speculatedCount--
		s.Install(&r.Command, r.FirstIncomplete(), p.observed)
		// A slow local disk may still be holding back the speculative reply.
		overtaken := p.recorded && s.lastDurable < s.applied
		if p.sendCommitted || requested || overtaken {
			s.sendCommitted(r.ID, protocols.Result{Observed: p.observed}, pathWitnessSlow)
		}
	} else if result, ok := s.Execute(&r.Command, r.FirstIncomplete()); ok {
		s.sendCommitted(r.ID, result, s.slowPathOf(r))
	}
	if r.Writes() {
		s.garbage = append(s.garbage, updateIDOf(r))
	}
	s.releaseBlockedReads()
	s.retireProposals()
}

// slowPathOf returns the reason why a request was not executed speculatively.
func (s *server) slowPathOf(r *service.Request) Path {
	switch {
	case !r.Writes():
		return pathDefault
	case s.canSpeculate(s.epoch):
		return pathKeyConflict
	}
	return pathStaleEpoch
}

// retireProposals forgets an applied request once a request that was proposed after its commit has
// been applied too. By then a quorum has seen the commit index and collected its record.
func (s *server) retireProposals() {
	for i := s.proposals.First(); s.proposals.Get(i).proposedAtApply < s.applied; i++ {
		s.lastWrite.remove(s.proposals.Get(i).key, i)
		s.proposals.Advance(i + 1)
	}
}

func (s *server) Timeout(id protocols.TimerID) {
	switch id {
	case fenceTimer:
		s.sendFence()
	case gcTimer:
		s.sendGarbageCollect(0)
	default:
		s.log.Timeout(id)
	}
}

func (s *server) Flush() {
	s.reconfigureWitnesses()
	s.load.endBatch()
	if s.lastRecorded != 0 {
		s.witness.env.SendDurable(s.env.Self(), &RecordsDurable{s.epoch, uint64(s.lastRecorded)})
		s.lastRecorded = 0
	}
	s.logEnv.sentTo = 0
	s.log.Flush()
	s.flushGarbage(s.logEnv.sentTo)
	if s.logEnv.persisted {
		s.logEnv.persisted = false
		s.witness.sendDeferredReplies()
	}
	s.witness.Flush()
	s.backlog.Flush(s.env, protocols.Backlog, s.speculatedCount)
}
