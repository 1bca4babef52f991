package swiftpaxos

import (
	"maps"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
)

// campaign is a replica's attempt to lead a ballot.
type campaign struct {
	ballot Ballot
	// preVote is set while it only asks whether a majority would join, as Raft does, so that a
	// replica that is cut off cannot depose a leader.
	preVote bool
	// quorum is the paper's Q.
	quorum parts.HostSet
	// reports holds each key's votes from the quorum.
	reports map[protocols.Key][]reportedVote
}

type reportedVote struct {
	*Vote
	from protocols.Host
}

// onElectionTimeout is the failure detector (§4.2 and §4.3).
func (r *replica) onElectionTimeout() {
	shouldCampaign := r.election.HandleExpiry()
	switch {
	case r.IsLeader():
		r.checkFollowers()
	case shouldCampaign:
		r.suspected = 0
		if r.ballot != 0 {
			r.suspected.Add(r.leaderOf(r.ballot))
		}
		r.recover(true)
	}
}

// checkFollowers steps down without a majority. It starts a new ballot if two checks in a row call
// for another fast quorum, because a member has failed or a better one has returned.
func (r *replica) checkFollowers() {
	r.Env.SetTimer(parts.ElectionTimer, r.Settings.ElectionMax)
	active := r.Progress.TakeRecentActive()
	if len(active) < r.config.majority() {
		r.stopLeading()
		return
	}
	r.suspected = 0
	for _, h := range r.Group.Members {
		if !active.HasHost(h) {
			r.suspected.Add(h)
		}
	}
	previous := r.nextFastQuorum
	r.nextFastQuorum = r.config.chooseFastQuorum(r.Self.Host, r.suspected)
	if r.isServing() && r.nextFastQuorum != r.fastQuorum && r.nextFastQuorum == previous {
		r.recover(false)
	}
}

func (r *replica) stopLeading() {
	r.persistEntries()
	r.StepDown()
	r.admission.Close()
	r.leaderState = leaderState{}
}

// join is lines 45 and 46.
func (r *replica) join(b Ballot) {
	if b > r.ballot {
		r.stopLeading()
		r.ballot, r.campaign, r.leaderView = b, nil, leaderView{}
		r.Env.Persist(&Joined{b})
	}
}

// recover is lines 40 to 42. The ballot is on disk before it is sent, so that no restart reuses it.
func (r *replica) recover(preVote bool) {
	n := Ballot(len(r.Group.Members))
	b := (r.ballot/n+1)*n + Ballot(r.Self.Host)
	if !preVote {
		r.join(b)
		r.election.Reset()
	}
	r.campaign = &campaign{ballot: b, preVote: preVote, reports: map[protocols.Key][]reportedVote{}}
	m := &NewLeader{Ballot: b, LastBallot: r.ballotAt(r.log.Last()), LastIndex: r.log.Last(), PreVote: preVote}
	for _, h := range r.Group.Members {
		r.SendDurable(h, m)
	}
}

// onNewLeader is lines 43 to 47. In place of sending its accepted commands, a replica acknowledges
// only a candidate whose log is at least as recent as its own. The winner's log therefore is the
// result of lines 51 to 56, and its last ballot is b_max.
func (r *replica) onNewLeader(from protocols.Host, m *NewLeader) {
	if m.Ballot < r.ballot {
		r.Send(from, &Joined{r.ballot})
		return
	}
	lastBallot := r.ballotAt(r.log.Last())
	isRecent := m.LastBallot > lastBallot || m.LastBallot == lastBallot && m.LastIndex >= r.log.Last()
	if m.PreVote {
		if isRecent && !r.IsLeader() && (from == r.Self.Host || !r.election.InLease()) {
			r.Send(from, &NewLeaderAck{Ballot: m.Ballot, PreVote: true})
		}
		return
	}
	r.join(m.Ballot)
	if !isRecent {
		return
	}
	ack := &NewLeaderAck{Ballot: m.Ballot}
	for _, v := range r.listVotes() {
		if v.Ballot == m.LastBallot {
			ack.Votes = append(ack.Votes, *v)
		}
	}
	r.election.Reset()
	r.SendDurable(from, ack)
}

// onNewLeaderAck is lines 48 to 65.
func (r *replica) onNewLeaderAck(from protocols.Host, m *NewLeaderAck) {
	c := r.campaign
	if c == nil || m.Ballot != c.ballot || m.PreVote != c.preVote || c.quorum.Has(from) {
		return
	}
	c.quorum.Add(from)
	for i := range m.Votes {
		key := m.Votes[i].Request.Key
		c.reports[key] = append(c.reports[key], reportedVote{&m.Votes[i], from})
	}
	if c.quorum.Len() < r.config.majority() {
		return
	}
	if c.preVote {
		r.recover(false)
		return
	}
	sync := &Sync{FastQuorum: r.config.chooseFastQuorum(r.Self.Host, r.suspected&^c.quorum)}
	fastQuorum := r.lastFastQuorum()
	for _, key := range slices.Sorted(maps.Keys(c.reports)) {
		sync.Recovered = append(sync.Recovered, r.recoverKey(key, fastQuorum)...)
	}
	r.campaign = nil
	r.Env.Elected()
	r.Progress = leader.NewProgressTracker(r.Group, r.log.Last())
	r.accept(Entry{Ballot: r.ballot, Data: sync})
	r.Env.SetTimer(parts.ElectionTimer, r.Settings.ElectionMax)
	r.TickHeartbeat(r.log.Last())
}

// lastFastQuorum returns the fast quorum of b_max.
func (r *replica) lastFastQuorum() FastQuorum {
	for i := r.log.Last(); i > r.committed; i-- {
		if sync, ok := r.log.At(i).Data.(*Sync); ok {
			return sync.FastQuorum
		}
	}
	return r.fastQuorum
}

// recoverKey returns, in order, the writes of key after the log's that may have completed.
//
// A write completed only if its whole path did, and that path continues the log. So following the
// dependencies forward from the log's last write finds them all. The paper also keeps the writes that
// are off this path, and must then add and remove edges and break cycles (lines 61 to 64). None of
// those has completed, so here they are dropped, and their clients retry.
func (r *replica) recoverKey(key protocols.Key, q FastQuorum) (path []service.Request) {
	successors := map[protocols.OperationID][]reportedVote{}
	for _, report := range r.campaign.reports[key] {
		successors[report.Dependency] = append(successors[report.Dependency], report)
	}
	recovered := map[protocols.OperationID]bool{}
	for last := r.lastWrite(key).id; ; {
		next := r.chooseSuccessor(successors[last], q)
		if next == nil || recovered[next.ID] || r.isInLog(next.ID) {
			return path
		}
		path, last, recovered[next.ID] = append(path, *next), next.ID, true
	}
}

// chooseSuccessor takes the votes that name one dependency, and returns the write that may have
// completed with it, or nil. That is one that the old leader proposed (line 53), or else one that
// all of some fast quorum may have proposed (line 58). Fast quorums share a majority, so there is at
// most one.
func (r *replica) chooseSuccessor(reports []reportedVote, q FastQuorum) *service.Request {
	if i := slices.IndexFunc(reports, func(v reportedVote) bool { return v.Accepted }); i >= 0 {
		return &reports[i].Request
	}
	for _, candidate := range reports {
		// A replica outside the quorum may have voted for anything.
		possibleVoters := r.config.memberSet &^ r.campaign.quorum
		for _, report := range reports {
			if report.Request.ID == candidate.Request.ID {
				possibleVoters.Add(report.from)
			}
		}
		if r.config.containsFastQuorum(possibleVoters, q) {
			return &candidate.Request
		}
	}
	return nil
}
