package twophase

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// participant is the App above one replica of a shard's log. Writes stay with
// their branch until it commits, so rolling back is forgetting them.
type participant struct {
	server
	group  protocols.GroupID
	reader protocols.Reader // nil if reads go through the log

	// Replicated state, with server.committed.
	store    protocols.StateMachine
	prepared map[AttemptID]*Prepared

	// A leader's state. Locks that are not prepared end with its epoch.
	branches map[AttemptID]*branch
	// latestBranch holds the latest attempt of each transaction among the branches.
	latestBranch map[protocols.OperationID]*branch
	locks        lockTable
	confirming   []confirmation
	lastInDoubt  int
	// lockHoldCount and lockHoldTime add up the locks released in this batch.
	lockHoldCount, lockHoldTime int64
}

// confirmation is a read-only branch that waits for proof that its leader still leads.
type confirmation struct {
	*branch
	sequence protocols.ReadSequence
}

func newParticipant(
	env protocols.Env, boot protocols.Boot, c *config, g protocols.GroupID, open protocols.OpenLog,
) *participant {
	p := &participant{group: g, store: c.NewState(), prepared: map[AttemptID]*Prepared{}}
	p.leaderDirectory, p.announcer = newLeaderDirectory(env, c), service.NewLeaderAnnouncer(env, &c.Settings)
	p.log = open(env, c.groups[g], p, boot)
	if c.ReadMode != protocols.ReadLog {
		p.reader, _ = protocols.As[protocols.Reader](p.log)
	}
	return p
}

// Lead is recovery: what is prepared gets its locks back, and asks for its outcome.
func (p *participant) Lead(e protocols.Epoch) {
	p.becomeLeader(e)
	p.branches, p.latestBranch = map[AttemptID]*branch{}, map[protocols.OperationID]*branch{}
	p.locks = lockTable{byKey: map[protocols.Key]*lock{}}
	for _, id := range sortedIDs(p.prepared) {
		b := &branch{Execute: &p.prepared[id].Execute, prepareRequest: &p.prepared[id].Request, lockedAt: p.env.Now()}
		p.branches[id] = b
		for b.lockCount < len(b.Steps) {
			p.locks.acquire(b)
		}
		p.inquire(b)
	}
}

func (p *participant) StepDown() {
	p.announcer.Close()
	p.env.StopTimer(retryTimer)
	p.branches, p.latestBranch, p.locks, p.confirming = nil, nil, lockTable{}, nil
}

func (p *participant) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *service.FindLeader:
		p.announcer.HandleFindLeader(from, m)
	case *service.Leader:
		if p.recordLeader(from, m) {
			p.retry(true)
		}
	case *Execute, *KeepAlive, *Abort, *CanCommit, *OnePhaseCommit, *Outcome, *GetDecision:
		if p.announcer.Epoch != 0 {
			p.serve(from, m)
		}
	default:
		p.log.Receive(from, m)
	}
}

func (p *participant) serve(from protocols.Addr, m protocols.Message) {
	known := p.leaders[coordinatorGroup]
	if p.groupAt(from) == int(coordinatorGroup) && (known.epoch == 0 || from != known.addr) {
		p.findLeaders() // the coordinator has a new leader
	}
	switch m := m.(type) {
	case *Execute:
		p.onExecute(from, m)
	case *KeepAlive:
		if !p.answerDuplicate(from, m.ID) {
			p.env.Send(from, &UnknownBranch{p.part(m.ID)})
		}
	case *Abort:
		if b := p.branches[m.ID]; b != nil && b.prepareRequest == nil {
			p.releaseBranch(b)
		}
	case *CanCommit:
		if !p.prepare(m) {
			p.vote(m, false)
		}
	case *OnePhaseCommit:
		if !p.prepare(&CanCommit{Part: m.Part}) {
			p.sendDecision(from, m.Part, &Outcome{Part: m.Part})
		}
	case *GetDecision:
		p.sendDecision(from, m.Target, &Outcome{Part: m.Requester, Coordinator: m.Coordinator})
	case *Outcome:
		p.onOutcome(m)
	}
}

func (p *participant) part(id AttemptID) Part { return Part{id, p.group, p.announcer.Epoch} }

// answerDuplicate handles an attempt that this leader has seen, or has seen a successor of. It
// reports false for a new one.
func (p *participant) answerDuplicate(from protocols.Addr, id AttemptID) bool {
	b, latest := p.branches[id], p.latestBranch[id.Operation]
	switch {
	case b != nil:
		b.lastHeard = p.env.Now()
		if b.reply != nil {
			p.env.Send(from, b.reply)
		}
	case p.ended.isDecided(id) || latest != nil && latest.ID.Attempt > id.Attempt:
		p.env.Send(from, &ExecuteReply{Part: p.part(id), Aborted: true})
	default:
		return false
	}
	return true
}

func (p *participant) onExecute(from protocols.Addr, m *Execute) {
	if p.answerDuplicate(from, m.ID) {
		return
	}
	if older := p.latestBranch[m.ID.Operation]; older != nil && older.prepareRequest == nil {
		p.releaseBranch(older)
	}
	b := &branch{Execute: m, client: from, trigger: p.env.Trigger(), lastHeard: p.env.Now()}
	p.branches[m.ID], p.latestBranch[m.ID.Operation] = b, b
	p.locks.request(b)
}

// onLockGranted asks for a branch's next lock or, with all held, does its reads.
func (p *participant) onLockGranted(b *branch) {
	if b.lockCount == 1 {
		b.lockedAt = p.env.Now()
	}
	if b.lockCount < len(b.Steps) {
		p.locks.request(b)
		return
	}
	defer p.env.Resume(p.env.Resume(b.trigger))
	b.reply = &ExecuteReply{Part: p.part(b.ID), Result: protocols.Result{Rows: make([]protocols.Value, len(b.Steps))}}
	for i, step := range b.Steps {
		read := p.store.Evaluate(&protocols.Command{Op: protocols.Get, Key: step.Key})
		b.reply.Result.Rows[i] = read.Observed
		b.reply.Result.PaddingBytes += read.PaddingBytes
	}
	p.env.Executed(len(b.Steps))
	p.env.Send(b.client, b.reply)
}

// abort ends a branch that has not begun to prepare, and tells its client.
func (p *participant) abort(b *branch) {
	defer p.env.Resume(p.env.Resume(b.trigger))
	p.releaseBranch(b)
	p.env.Send(b.client, &ExecuteReply{Part: p.part(b.ID), Aborted: true})
}

func (p *participant) releaseBranch(b *branch) {
	if b.lockCount > 0 {
		p.lockHoldCount, p.lockHoldTime = p.lockHoldCount+1, p.lockHoldTime+int64(p.env.Now()-b.lockedAt)
	}
	p.locks.release(b)
	p.ended.mark(b.ID)
	delete(p.branches, b.ID)
	if p.latestBranch[b.ID.Operation] == b {
		delete(p.latestBranch, b.ID.Operation)
	}
}

// prepare is phase 1. It reports false if the branch has lost its locks.
func (p *participant) prepare(m *CanCommit) bool {
	b := p.branches[m.Part.ID]
	switch {
	case p.prepared[m.Part.ID] != nil:
		p.vote(m, true)
	case m.Part.Epoch > p.announcer.Epoch: // this leader has been deposed
	case b == nil || m.Part.Epoch < p.announcer.Epoch:
		return false
	case b.prepareRequest != nil:
	case p.reader != nil && !b.writes():
		// It needs no record and no second phase, only proof that its locks were valid.
		if sequence, ok := p.reader.Read(); ok {
			b.prepareRequest, p.confirming = m, append(p.confirming, confirmation{b, sequence})
		}
	default:
		b.prepareRequest, b.lastHeard = m, p.env.Now()
		p.propose(&Prepared{*m, *b.Execute})
	}
	return true
}

func (p *participant) vote(m *CanCommit, yes bool) {
	p.send(coordinatorGroup, &Voted{m.Coordinator.ID, p.group, yes})
}

func (p *participant) ReadsReady(t protocols.ReadSequence) {
	for ; len(p.confirming) > 0 && p.confirming[0].sequence <= t; p.confirming = p.confirming[1:] {
		p.completeBranch(p.confirming[0].branch)
	}
}

// completeBranch ends a branch that has no second phase.
func (p *participant) completeBranch(b *branch) {
	p.releaseBranch(b)
	if b.SingleShard {
		p.env.Send(b.client, &Outcome{Part: b.prepareRequest.Part, Commit: true})
	} else {
		p.vote(b.prepareRequest, true)
	}
}

// sendDecision sends the outcome of one of this shard's parts, if that is certain. One that
// has not begun to prepare is aborted now, so that the answer stays true.
func (p *participant) sendDecision(to protocols.Addr, own Part, answer *Outcome) {
	b := p.branches[own.ID]
	answer.Commit = p.committed.contains(own.ID)
	if !answer.Commit {
		if own.Epoch > p.announcer.Epoch || b != nil && b.prepareRequest != nil || p.committed.isTruncated(own.ID) {
			return
		}
		if b != nil {
			p.abort(b)
		}
	}
	p.env.Send(to, answer)
}

// onOutcome is phase 2.
func (p *participant) onOutcome(m *Outcome) {
	switch b := p.branches[m.Part.ID]; {
	case b != nil && b.prepareRequest != nil:
		if !b.resolving && b.writes() {
			b.resolving = true
			p.propose(m)
		}
	case m.Commit && m.Part.Epoch <= p.announcer.Epoch:
		p.send(coordinatorGroup, &HaveCommitted{m.Coordinator, p.group})
	case b != nil && !m.Commit:
		p.abort(b)
	}
}

func (p *participant) Commit(i protocols.Index, e protocols.Entry) {
	switch e := e.(type) {
	case *Prepared:
		b, twoPhases := p.branches[e.Execute.ID], !e.Execute.SingleShard && e.Execute.writes()
		if twoPhases {
			p.prepared[e.Execute.ID] = e
		} else {
			p.applyWrites(&e.Execute, b)
		}
		if b != nil && twoPhases {
			p.vote(b.prepareRequest, true)
		} else if b != nil {
			p.completeBranch(b)
		}
	case *Outcome:
		if entry := p.prepared[e.Part.ID]; entry != nil && e.Commit {
			p.applyWrites(&entry.Execute, p.branches[e.Part.ID])
		}
		delete(p.prepared, e.Part.ID)
		if b := p.branches[e.Part.ID]; b != nil {
			p.releaseBranch(b)
			if e.Commit {
				p.send(coordinatorGroup, &HaveCommitted{e.Coordinator, p.group})
			}
		}
	}
	p.env.Applied(i, p.digest)
}

// digest summarises the replicated state.
func (p *participant) digest() uint64 {
	sum := p.store.Digest() + p.committed.digest()
	for id := range p.prepared {
		sum += id.hash()
	}
	return sum
}

// applyWrites commits a sub-transaction. b is its branch at a leader, which has executed it under
// its locks already, unless it inherited the branch, and only writes the results.
func (p *participant) applyWrites(e *Execute, b *branch) {
	for i, step := range e.Steps {
		if !step.Written {
			continue
		}
		write := &protocols.Command{Op: protocols.Increment, Key: step.Key, ID: e.ID.Operation, Number: step.Add}
		if b != nil && b.reply != nil {
			write.Op, write.Number = protocols.Put, b.reply.Result.Rows[i].Number+step.Add
		} else {
			p.env.Executed(1)
		}
		p.committed.mark(e.ID)
		p.store.Apply(write)
	}
}

// inquire asks the coordinator and the peers. While none of them knows, the
// branch blocks, and so does every transaction that needs its locks.
func (p *participant) inquire(b *branch) {
	b.lastHeard = p.env.Now()
	for _, other := range append([]Part{b.prepareRequest.Coordinator}, b.prepareRequest.Writers...) {
		if other.Group != p.group {
			p.send(other.Group, &GetDecision{b.prepareRequest.Part, other, b.prepareRequest.Coordinator.ID})
		}
	}
}

// retry expires idle branches, and inquires about those in doubt that are overdue, or
// all of them. It reports whether it inquired.
func (p *participant) retry(all bool) (inquired bool) {
	for _, id := range sortedIDs(p.branches) {
		switch b := p.branches[id]; {
		case b.prepareRequest == nil && p.env.Now()-b.lastHeard > p.config.idleTimeout:
			p.abort(b)
		case p.prepared[id] != nil && (all || p.isOverdue(b.lastHeard)):
			p.inquire(b)
			inquired = true
		}
	}
	return inquired
}

func (p *participant) Timeout(id protocols.TimerID) {
	if id != retryTimer {
		p.log.Timeout(id)
		return
	}
	p.env.SetTimer(retryTimer, p.config.ClientTimeout)
	if p.retry(false) {
		p.findLeaders()
	}
}

func (p *participant) Flush() {
	p.locks.grantWaiters(p.abort, p.onLockGranted)
	p.log.Flush()
	p.locks.grantWaiters(p.abort, p.onLockGranted) // the log may have released some
	if p.lockHoldCount > 0 {
		p.env.Count(protocols.LockHolds, p.lockHoldCount)
		p.env.Count(protocols.LockTime, p.lockHoldTime)
		p.lockHoldCount, p.lockHoldTime = 0, 0
	}
	if inDoubt := len(p.prepared); inDoubt != p.lastInDoubt {
		p.lastInDoubt = inDoubt
		p.env.Gauge(inDoubtGauge, int64(inDoubt))
	}
}

func (p *participant) Snapshot() protocols.Blob {
	state, store := &snapshotState[Prepared, *Prepared]{committed: p.committed.listIDs()}, p.store.Snapshot()
	for _, id := range sortedIDs(p.prepared) {
		state.pending = append(state.pending, *p.prepared[id])
	}
	return store.WithPrefix(wire.Marshal(nil, state))
}

func (p *participant) Restore(b protocols.Blob) {
	var state snapshotState[Prepared, *Prepared]
	p.committed, b.Data = state.restore(b.Data)
	clear(p.prepared)
	for i := range state.pending {
		p.prepared[state.pending[i].Execute.ID] = &state.pending[i]
	}
	p.store.Restore(b)
}
