package raft

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

func (r *server) becomeFollower() {
	if r.state == stateLeader {
		r.persistEntries()
		r.StepDown()
		r.transfer = leader.LeadershipTransfer{}
		r.election.Reset()
	}
	r.state = stateFollower
}

// campaign starts an election. With pre-vote (§9.6) it first asks whether it
// could win, so that a server that is cut off does not raise its term and then
// depose a healthy leader.
func (r *server) campaign() {
	r.hasLeader = false
	if !r.options.PreVote {
		r.becomeCandidate(false)
		return
	}
	r.state = statePreCandidate
	r.requestVotes(&RequestVote{Term: r.CurrentTerm + 1, PreVote: true}, r.Send)
	r.Send(r.Self.Host, &Vote{
		Term: r.CurrentTerm + 1, Granted: true, PreVote: true, Incarnation: r.Self.Incarnation,
	})
}

// becomeCandidate campaigns in the next term (§3.4), once its own vote is on disk.
func (r *server) becomeCandidate(transfer bool) {
	r.enterTerm(r.CurrentTerm + 1)
	r.state, r.Voted, r.VotedFor = stateCandidate, true, r.Self.Host
	r.persistState()
	r.election.Reset()
	r.requestVotes(&RequestVote{Term: r.CurrentTerm, Transfer: transfer}, r.SendDurable)
	r.SendDurable(r.Self.Host, &Vote{Term: r.CurrentTerm, Granted: true, Incarnation: r.Self.Incarnation})
}

func (r *server) requestVotes(m *RequestVote, send func(protocols.Host, protocols.Message)) {
	m.LastLogIndex, m.LastLogTerm = r.log.Last(), r.termAt(r.log.Last())
	r.votes = nil
	for _, h := range r.Group.Hosts() {
		if h != r.Self.Host && r.configuration().hasHost(h) {
			send(h, m)
		}
	}
}

func (r *server) onRequestVote(from protocols.Host, m *RequestVote) {
	// A server in contact with a leader ignores vote requests (§4.2.3), except
	// for a leadership transfer. Leases depend on this.
	inLease := r.state == stateLeader || r.election.InLease()
	if inLease && m.Term >= r.CurrentTerm && !m.Transfer && (m.PreVote || r.options.CheckQuorum) {
		return
	}
	// The election restriction (§3.6.1): a majority holds each committed entry,
	// so a winner that is as up to date as a majority holds it too.
	lastTerm := r.termAt(r.log.Last())
	upToDate := m.LastLogTerm > lastTerm || m.LastLogTerm == lastTerm && m.LastLogIndex >= r.log.Last()
	vote := &Vote{PreVote: m.PreVote, Incarnation: r.Self.Incarnation}
	if m.PreVote {
		// A rejection carries our term, or a candidate with the best log but an old
		// term would never win.
		vote.Term, vote.Granted = r.CurrentTerm, m.Term > r.CurrentTerm && upToDate
		if vote.Granted {
			vote.Term = m.Term
		}
		r.Send(from, vote)
		return
	}
	r.observeTerm(m.Term)
	if m.Term == r.CurrentTerm && upToDate && (!r.Voted || r.VotedFor == from) {
		vote.Granted, r.Voted, r.VotedFor = true, true, from
		r.persistState() // the vote
		r.election.Reset()
	}
	vote.Term = r.CurrentTerm
	r.SendDurable(from, vote)
}

func (r *server) onVote(from protocols.Host, m *Vote) {
	if m.PreVote && m.Granted {
		if r.state == statePreCandidate && m.Term == r.CurrentTerm+1 {
			r.recordVote(from, m)
		}
		return
	}
	r.observeTerm(m.Term)
	if r.state == stateCandidate && m.Term == r.CurrentTerm && m.Granted {
		r.recordVote(from, m)
	}
}

// recordVote counts a granted vote, and advances the election on a quorum.
func (r *server) recordVote(from protocols.Host, m *Vote) {
	if voter := (parts.Member{Host: from, Incarnation: m.Incarnation}); !r.votes.Has(voter) {
		r.votes = append(r.votes, voter)
	}
	switch {
	case !r.configuration().hasQuorum(r.votes):
	case r.state == statePreCandidate:
		r.becomeCandidate(false)
	default:
		r.becomeLeader()
	}
}

// becomeLeader appends a no-op, because a leader learns the commit index
// only by committing in its own term (§6.4), and serves after that.
func (r *server) becomeLeader() {
	r.state = stateLeader
	r.Env.Elected()
	c := r.configuration()
	r.Progress = leader.NewProgressTracker(r.Group, r.log.Last(), c.New, c.Old, parts.Voters{r.Self})
	r.append(Entry{Term: r.CurrentTerm})
	r.Env.SetTimer(parts.ElectionTimer, r.Settings.ElectionMax)
	r.TickHeartbeat(r.log.Last())
}

// checkQuorum deposes a leader that no majority has answered for an election
// timeout (§6.2), so that the followers it still reaches can vote.
func (r *server) checkQuorum() {
	r.Env.SetTimer(parts.ElectionTimer, r.Settings.ElectionMax)
	active := r.Progress.TakeRecentActive()
	if !r.configuration().hasQuorum(active) && r.options.CheckQuorum {
		r.becomeFollower()
		r.election.SuppressElections()
	}
}

// Transfer starts a leadership transfer (§3.10).
func (r *server) Transfer(to protocols.Host) {
	if r.Serving && to != r.Self.Host && r.configuration().New.HasHost(to) {
		r.transfer = r.NewTransfer(to)
	}
}

func (r *server) transferLeadership() {
	switch r.transfer.Step(&r.Replica, r.log.Last()) {
	case leader.SendTimeoutNow:
		r.Send(r.transfer.To.Host, &TimeoutNow{Term: r.CurrentTerm})
	case leader.Recampaign:
		r.becomeCandidate(true)
	}
}
