package multipaxos

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// phase1 collects the replies to a PreVote or a Prepare.
type phase1 struct {
	from       Slot
	succeeds   Ballot
	responders parts.Voters
	// next holds the slot at which each acceptor's next Promise must start.
	next map[parts.Member]Slot
	// highest holds, for the slots from from on, the highest-numbered proposal reported.
	highest []Proposal
	// chosen is the longest chosen prefix reported.
	chosen Slot
}

// promise raises the promised ballot, which ends this replica's own if it is lower.
func (r *replica) promise(b Ballot) {
	if b <= r.promised {
		return
	}
	r.promised, r.acceptedThrough, r.hasLeader, r.leaderChosen = b, 0, false, 0
	r.Env.Persist(&Promised{b})
	r.stepDown()
}

func (r *replica) stepDown() {
	if r.IsLeader() {
		r.StepDown()
		r.election.Reset()
	}
	r.log.Truncate(r.chosen)
	r.phase, r.phase1, r.phase2 = following, phase1{}, phase2{}
	r.backlog, r.transfer = nil, leader.LeadershipTransfer{}
}

// campaign starts an election. Pre-vote does for Paxos what it does for Raft: a
// replica that alone has lost contact with the leader does not pre-empt it.
func (r *replica) campaign() {
	r.hasLeader = false
	if !r.options.PreVote {
		r.startBallot(0)
		return
	}
	r.phase, r.ballot, r.phase1 = preVoting, r.promised.next(r.Self), phase1{}
	for _, a := range r.Acceptors {
		r.Send(a.Host, &PreVote{r.ballot})
	}
}

func (r *replica) inLease() bool { return r.IsLeader() || r.election.InLease() }

func (r *replica) onPreVote(from protocols.Host, m *PreVote) {
	if !r.inLease() {
		r.Send(from, &PreVoteReply{Ballot: m.Ballot, Promised: r.promised, Incarnation: r.Self.Incarnation})
	}
}

func (r *replica) onPreVoteReply(from protocols.Host, m *PreVoteReply) {
	if r.phase != preVoting || m.Ballot != r.ballot {
		return
	}
	r.phase1.succeeds = max(r.phase1.succeeds, m.Promised)
	r.phase1.responders = append(r.phase1.responders, parts.Member{Host: from, Incarnation: m.Incarnation})
	if r.hasPhase1Quorum() {
		r.promise(r.phase1.succeeds)
		r.startBallot(0)
	}
}

func (r *replica) hasPhase1Quorum() bool {
	return r.Acceptors.CountIn(r.phase1.responders) >= r.options.phase1Quorum(r.Acceptors)
}

// startBallot picks a new ballot. Promising it first puts it on disk before it is
// sent, so that it is never used again after a restart.
func (r *replica) startBallot(succeeds Ballot) {
	r.promise(r.promised.next(r.Self))
	r.ballot, r.seq = r.promised, 0
	r.election.Reset()
	r.prepare(succeeds)
}

// prepare runs phase 1 once for all the slots not known to be chosen.
func (r *replica) prepare(succeeds Ballot) {
	r.phase = preparing
	r.phase1 = phase1{from: r.chosen + 1, succeeds: succeeds, next: map[parts.Member]Slot{}}
	r.sendPrepares()
}

func (r *replica) sendPrepares() {
	for _, a := range r.Acceptors {
		if !r.phase1.responders.Has(a) {
			r.SendDurable(a.Host, &Prepare{
				Ballot: r.ballot, From: r.phase1.from, Succeeds: r.phase1.succeeds,
			})
		}
	}
}

func (r *replica) onPrepare(from protocols.Addr, m *Prepare) {
	if m.Ballot < r.promised {
		r.Send(from.Host, &Promised{r.promised})
		return
	}
	// An acceptor in a leader's lease ignores other proposers, except for that
	// leader's transfer. The ballot may be promised already: a proposer with outdated
	// acceptors sends heartbeats before it has prepared the current ones.
	inOtherLease := r.inLease() && r.leaseBallot != m.Ballot || r.Env.Now() < r.previousLeaseExpiry
	if m.Succeeds != 0 && m.Succeeds == r.leaseBallot {
		r.leaseBallot = m.Ballot
	} else if r.options.CheckQuorum && inOtherLease {
		return
	}
	if m.Ballot > r.promised {
		r.promise(m.Ballot)
		r.election.Reset()
	}
	if m.From <= r.log.Base() {
		// Compacted slots must be reported too, and a snapshot is all that is left of them.
		r.Snapshots.Send(from, protocols.Epoch(r.promised), r.log.Base())
		return
	}
	for first, rest := m.From, r.reportAccepted(m.From); ; {
		page := parts.Cut(&r.Batcher, rest)
		rest = rest[len(page):]
		r.SendDurable(from.Host, &Promise{
			m.Ballot, first, page, len(rest) > 0, r.chosen, r.Self.Incarnation,
		})
		first += Slot(len(page))
		if len(rest) == 0 {
			return
		}
	}
}

// chosenBallot outranks every ballot. It marks a value that is reported as chosen.
const chosenBallot = ^Ballot(0)

// reportAccepted lists what this acceptor has in the slots from first on.
func (r *replica) reportAccepted(first Slot) (proposals []Proposal) {
	for s := first; s <= r.chosen; s++ {
		proposals = append(proposals, Proposal{chosenBallot, r.log.At(s)})
	}
	for s := max(first, r.chosen+1); s < r.accepted.End(); s++ {
		proposals = append(proposals, *r.accepted.Get(s))
	}
	return proposals
}

func (r *replica) onPromise(from protocols.Host, m *Promise) {
	p, acceptor := &r.phase1, parts.Member{Host: from, Incarnation: m.Incarnation}
	// A promise says nothing of what was accepted after it, so it counts only for
	// the ballot that it answers, and only when no part of it is missing.
	isContiguous := m.First == p.from || m.First == max(p.from, p.next[acceptor])
	if r.phase != preparing || m.Ballot != r.ballot || !isContiguous {
		return
	}
	for i, reported := range m.Accepted {
		offset := int(m.First-p.from) + i
		if offset == len(p.highest) {
			p.highest = append(p.highest, reported)
		} else if reported.Ballot > p.highest[offset].Ballot {
			p.highest[offset] = reported
		}
	}
	p.next[acceptor], p.chosen = m.First+Slot(len(m.Accepted)), max(p.chosen, m.Chosen)
	if m.More {
		return
	}
	p.responders = append(p.responders, acceptor)
	if r.hasPhase1Quorum() {
		r.finishPhase1()
	}
}

// finishPhase1 ends phase 1. In each slot it proposes the value of the highest-numbered
// proposal that any acceptor reported, and a no-op where none did.
func (r *replica) finishPhase1() {
	p := r.phase1
	r.phase, r.phase1, r.phase2 = accepting, phase1{}, phase2{}
	for _, highest := range p.highest {
		r.assignSlot(highest.Value)
		if r.phase2.sealed {
			break
		}
	}
	if !r.IsLeader() {
		r.Env.Elected()
		r.leaseBallot = r.ballot
		r.Progress = leader.NewProgressTracker(r.Group, r.chosen, r.Acceptors, parts.Voters{r.Self})
		r.Env.SetTimer(parts.ElectionTimer, r.Settings.ElectionMax)
		r.propose(nil) // App.Lead is called when this is applied
		r.tickHeartbeat()
	}
	r.phase2.sent = min(max(p.chosen, r.chosen), r.log.Last())
	if r.phase2.sent > r.chosen {
		// These need no phase 2, but a restart must find them to learn them again.
		r.Env.Persist(&Accept{
			Ballot: r.ballot, First: r.chosen + 1, Values: r.log.Range(r.chosen+1, r.phase2.sent),
		})
	}
	r.learn(r.phase2.sent)
	r.drainBacklog()
}

// checkQuorum deposes a leader that no phase-2 quorum has answered for an
// election timeout, so that the acceptors it still reaches can promise.
func (r *replica) checkQuorum() {
	r.Env.SetTimer(parts.ElectionTimer, r.Settings.ElectionMax)
	activeCount := r.Acceptors.CountIn(r.Progress.TakeRecentActive())
	if activeCount < r.options.phase2Quorum(r.Acceptors) && r.options.CheckQuorum {
		r.stepDown()
		r.election.SuppressElections()
	}
}

// Transfer starts a leadership transfer. Any replica could lead at once, but one
// that has every slot has the shortest phase 1.
func (r *replica) Transfer(to protocols.Host) {
	if r.Serving && to != r.Self.Host && r.Acceptors.HasHost(to) {
		r.transfer = r.NewTransfer(to)
	}
}

func (r *replica) transferLeadership() {
	switch r.transfer.Step(&r.Replica, r.log.Last()) {
	case leader.SendTimeoutNow:
		r.BroadcastHeartbeat() // so that it knows which acceptors to ask
		r.Send(r.transfer.To.Host, &TimeoutNow{r.ballot})
	case leader.Recampaign:
		r.startBallot(r.ballot)
	}
}
