package epaxos

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
)

// recovery is the state of a coordinator in a ballot above 0.
type recovery struct {
	// reports holds the first RecoverOK of each replica in reported, in order of arrival. The
	// first n − f are from quorum, the paper's Q, which never changes afterwards.
	reports          []report
	reported, quorum hostSet
	// candidate is (c, D), the value that may have taken the fast path, and fastVotes is |Rmax|.
	candidate Value
	fastVotes int
	// suspects holds the potentially invalidating instances of I that are not yet resolved.
	suspects []ID
}

type report struct {
	from protocols.Host
	Vote
}

var noop = Value{Noop: true}

// joinBallot raises the paper's bal, which ends this replica's coordination of a lower ballot.
func (inst *instance) joinBallot(b Ballot) {
	if b > inst.ballot {
		inst.ballot, inst.coordinator = b, nil
	}
}

// rejectStale reports whether b is below the instance's ballot, and then tells the sender. The
// paper drops such a request, and its sender finds a high enough ballot by trial.
func (r *replica) rejectStale(from protocols.Host, inst *instance, b Ballot) bool {
	if b < inst.ballot {
		r.send(from, &Reject{inst.id, inst.ballot})
	}
	return b < inst.ballot
}

func (r *replica) onReject(m *Reject) {
	if inst := r.find(m.ID); inst != nil && inst.Phase != Committed && m.Ballot > inst.ballot {
		inst.joinBallot(m.Ballot)
		r.persist(inst)
	}
}

// startRecovery is lines 43 to 45. The ballot is durable before it is sent, so that a restart
// cannot reuse it.
func (r *replica) startRecovery(inst *instance) {
	r.env.Count(recoveries, 1)
	n := Ballot(r.n)
	inst.joinBallot((inst.ballot/n+1)*n + Ballot(r.self))
	r.persist(inst)
	c := &coordinator{path: pathRecovery, recovery: &recovery{}}
	r.setCoordinator(inst, c)
	r.startStage(c, recovering, r.all, &Recover{inst.id, inst.ballot})
	r.sendToPeers(r.all, r.sendDurable, c.request)
}

// onRecover is lines 46 to 49. It also answers a retransmission, in the current ballot. For a
// committed instance it sends Commit in place of RecoverOK, which does the work of lines 54 and
// 77 at the coordinator; other replicas that lack the Commit ask for it themselves.
func (r *replica) onRecover(from protocols.Host, m *Recover) {
	inst := r.findUndecided(from, m.ID)
	if inst == nil || r.rejectStale(from, inst, m.Ballot) {
		return
	}
	if m.Ballot > inst.ballot {
		inst.joinBallot(m.Ballot)
		r.persist(inst)
	}
	r.sendDurable(from, &RecoverOK{m.ID, m.Ballot, inst.Vote})
}

// onRecoverOK is lines 50 and 51. It keeps the reports from outside Q for line 76.
func (r *replica) onRecoverOK(from protocols.Host, m *RecoverOK) {
	inst := r.find(m.ID)
	if inst == nil || inst.coordinator == nil || inst.ballot != m.Ballot || inst.coordinator.reported.contains(from) {
		return
	}
	c := inst.coordinator
	c.reports, c.reported = append(c.reports, report{from, m.Vote}), c.reported.with(from)
	if c.stage == recovering {
		c.replied = c.reported
		if len(c.reports) == r.slowQuorum() {
			c.quorum = c.reported
			r.chooseValue(inst)
		}
	}
}

// chooseValue is lines 52 to 60 and 80.
func (r *replica) chooseValue(inst *instance) {
	c := inst.coordinator
	if v, found := findForcedValue(inst.id, c.reports); found {
		r.propose(inst, v)
		return
	}
	fastVotes := r.selectFastVotes(c.reports)
	if len(fastVotes) < c.quorum.size()-r.e {
		r.propose(inst, noop) // line 80
		return
	}
	c.candidate, c.fastVotes = fastVotes[0].Value, len(fastVotes)
	r.startStage(c, validating, c.quorum, &Validate{inst.id, inst.ballot, c.candidate, fastVotes[0].InitDeps})
	r.sendToPeers(c.quorum, r.send, c.request)
}

// findForcedValue returns the value accepted in the highest ballot (lines 55 and 78). Failing
// that, it returns a no-op if the owner has reported: the owner has not taken the fast path, and
// has now left ballot 0 (lines 56 and 79).
func findForcedValue(id ID, reports []report) (v Value, found bool) {
	var highest *report
	for i := range reports {
		if q := &reports[i]; q.Phase == Accepted && (highest == nil || q.AcceptedBallot > highest.AcceptedBallot) {
			highest = q
		}
	}
	if highest != nil && !highest.Value.Noop {
		return highest.Value, true
	}
	return noop, highest != nil || slices.ContainsFunc(reports, func(q report) bool { return q.from == id.Owner })
}

// selectFastVotes returns Rmax: the reports that may be votes of a fast quorum (lines 57 and 57t).
func (r *replica) selectFastVotes(reports []report) []report {
	votes := slices.DeleteFunc(slices.Clone(reports), func(q report) bool { return q.Phase != PreAccepted })
	if !r.thrifty {
		return slices.DeleteFunc(votes, func(q report) bool { return !slices.Equal(q.Value.Deps, q.InitDeps) })
	}
	if len(votes) > 0 && rulesOutThriftyFastPath(votes, votes[0].Value.Deps) {
		return nil
	}
	return votes
}

// rulesOutThriftyFastPath reports whether some report is a vote for dependencies other than deps,
// or is not OK. The paper ignores the latter, but it proves as much: the thrifty fast path needs
// an OK from every replica that was sent PreAccept.
func rulesOutThriftyFastPath(reports []report, deps Deps) bool {
	return slices.ContainsFunc(reports, func(q report) bool {
		return q.Phase == PreAccepted && (q.NotOK || !slices.Equal(q.Value.Deps, deps))
	})
}

// onValidate is lines 81 to 87. Line 83 would also set cmd. That is left out, because a late
// duplicate would then replace an accepted no-op with the commands.
func (r *replica) onValidate(from protocols.Host, m *Validate) {
	inst := r.findUndecided(from, m.ID)
	if inst == nil || r.rejectStale(from, inst, m.Ballot) {
		return
	}
	r.storeCommands(inst, m.Value.Commands)
	inst.InitDeps = m.InitDeps
	r.persist(inst)
	reply := &ValidateOK{ID: m.ID, Ballot: m.Ballot}
	reply.Invalidated, reply.Suspects = r.findInvalidating(m.ID, m.Value)
	r.sendDurable(from, reply)
}

// findInvalidating is line 86. It skips collected instances: every replica has executed them
// already, so they precede id everywhere, whatever its dependencies.
func (r *replica) findInvalidating(id ID, candidate Value) (invalidated bool, suspects []ID) {
	keys := conflictIndex{}
	keys.insert(id, candidate.Commands)
	for owner := range protocols.Host(r.n) {
		space := &r.spaces[owner]
		for seq := max(candidate.Deps[owner]+1, space.First()); seq < space.End(); seq++ {
			switch other := r.find(ID{owner, seq}); {
			case other == nil || other.id == id:
			case other.Phase == Committed:
				if other.omits(id) && keys.conflictsWith(other.Value.Commands) {
					return true, nil
				}
			case other.InitDeps != nil && !other.InitDeps.Contains(id) && keys.conflictsWith(other.Value.Commands):
				suspects = append(suspects, other.id)
			}
		}
	}
	return false, suspects
}

// omits reports whether a committed instance is no no-op and does not depend on id.
func (inst *instance) omits(id ID) bool { return !inst.Value.Noop && !inst.Value.Deps.Contains(id) }

// onValidateOK is lines 61 to 68. One invalidating instance decides line 65, so it does not then
// wait for the other replies.
func (r *replica) onValidateOK(from protocols.Host, m *ValidateOK) {
	inst := r.recordReply(from, m.ID, m.Ballot, validating)
	if inst == nil {
		return
	}
	c := inst.coordinator
	c.suspects = append(c.suspects, m.Suspects...)
	isOwnerOutsideQuorum := func(suspect ID) bool { return !c.quorum.contains(suspect.Owner) }
	switch {
	case m.Invalidated:
		r.propose(inst, noop) // line 65, first disjunct
	case c.replied != c.quorum:
	case len(c.suspects) == 0:
		r.propose(inst, c.candidate) // line 64
	case c.fastVotes == c.quorum.size()-r.e && slices.ContainsFunc(c.suspects, isOwnerOutsideQuorum):
		r.propose(inst, noop) // line 65, second disjunct (Lemma 11)
	default:
		r.startStage(c, waiting, r.all, &Waiting{inst.id, c.candidate.Deps, uint32(c.fastVotes)})
		r.sendToPeers(r.all, r.send, c.request)
		r.waitingRecoveries = append(r.waitingRecoveries, inst)
	}
}

// onWaiting keeps a message for line 74, if it has the votes that Lemma 12 requires.
func (r *replica) onWaiting(m *Waiting) {
	inst := r.findOrCreate(m.ID)
	if inst != nil && inst.Phase != Committed && int(m.FastVotes) > r.n-r.f-r.e {
		inst.waiting = m
	}
}

// tryFinishWaiting is lines 69 to 79. It reports whether the instance no longer waits.
func (r *replica) tryFinishWaiting(inst *instance) bool {
	c := inst.coordinator
	if c == nil || c.stage != waiting {
		return true
	}
	lateReports := c.reports[c.quorum.size():]
	if v, found := findForcedValue(inst.id, lateReports); found {
		r.propose(inst, v) // lines 76 to 79
		return true
	}
	abort := r.thrifty && rulesOutThriftyFastPath(lateReports, c.candidate.Deps) // line 76t
	c.suspects = slices.DeleteFunc(c.suspects, func(id ID) bool {
		suspect := r.findOrCreate(id) // if it is new here, the repair timer now covers it
		switch {
		case suspect == nil: // collected
			return true
		case suspect.Phase == Committed:
			abort = abort || suspect.omits(inst.id) // line 70
			return true
		case suspect.waiting != nil:
			// Lines 74 and 74t. Unless thrifty, a suspect's dependencies here never contain inst.
			abort = abort || !suspect.waiting.Deps.Contains(inst.id)
		}
		return false
	})
	switch {
	case abort:
		r.propose(inst, noop)
	case len(c.suspects) == 0:
		r.propose(inst, c.candidate) // line 72
	}
	return c.stage != waiting
}
