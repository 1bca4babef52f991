package swiftpaxos

import (
	"maps"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
)

// followerState is a follower's volatile state.
type followerState struct {
	leaderView
	// received holds the commands that wait for the leader's proposal: the paper's phase PREACCEPT.
	received map[protocols.OperationID]receivedCommand
	// sweepCount counts the expiries of sweepTimer.
	sweepCount uint32

	// resolved is a reused buffer.
	resolved    []Entry
	voteSlab    service.Slab[Vote]
	fastAckSlab service.Slab[FastAck]
	slowAckSlab service.Slab[SlowAck]
}

// leaderView is what a follower knows of its ballot's leader.
type leaderView struct {
	hasLeader bool
	// The log is known to match the leader's up to verified.
	verified, leaderCommit protocols.Index
	// waiting holds the leader's messages from the first that refers to a command that has not
	// arrived. That one has waited since waitingSince.
	waiting      []*LeaderFastAck
	waitingSince protocols.Time
}

type receivedCommand struct {
	request *service.Request
	client  protocols.Addr
	// sweepCount is followerState.sweepCount when the command arrived.
	sweepCount uint32
}

// onPropagateAtFollower is lines 8 to 14 and 21.
func (r *replica) onPropagateAtFollower(client protocols.Addr, request *service.Request) {
	inLog := r.isInLog(request.ID)
	if inLog && r.hasLeader {
		r.Env.SendDurable(client, r.slowAckSlab.New(SlowAck{r.ballot, request.ID, r.verified}))
	}
	if inLog && request.Writes() {
		return
	}
	r.received[request.ID] = receivedCommand{request, client, r.sweepCount}
	// A scan would need a path for each of its keys, and always takes the slow path.
	isNormal := r.hasLeader && r.syncedBallot == r.ballot
	if !isNormal || !canVote(r.fastQuorum, r.Self.Host) || request.Op == protocols.Scan {
		return
	}
	dependency, paths, ok := r.proposeDependency(request)
	if !ok {
		return
	}
	if request.Writes() && r.findVote(request) < 0 {
		vote := r.voteSlab.New(Vote{Ballot: r.ballot, Request: *request, Dependency: dependency, Paths: paths})
		r.addVote(vote)
		r.Env.Persist(vote)
	}
	r.Env.SendDurable(client, r.fastAckSlab.New(FastAck{r.ballot, request.ID, paths}))
}

// FollowLeader accepts from as the leader of ballot b, unless this replica has joined a higher one.
func (r *replica) FollowLeader(from protocols.Host, b Ballot) bool {
	if b < r.ballot {
		r.Send(from, &Joined{r.ballot})
		return false
	}
	r.join(b)
	r.hasLeader, r.campaign = true, nil
	r.election.RecordLeaderContact()
	return true
}

// LearnCommit follows the leader's commit index, up to the last verified entry.
func (r *replica) LearnCommit(leaderCommit protocols.Index) {
	r.leaderCommit = max(r.leaderCommit, leaderCommit)
	r.commit(min(r.leaderCommit, r.verified))
}

func (r *replica) onLeaderFastAck(from protocols.Host, m *LeaderFastAck) {
	if !r.FollowLeader(from, m.Ballot) {
		return
	}
	// The leader probes a follower that makes no progress. Rejecting the probe fetches the payloads.
	if len(r.waiting) > 0 && r.Env.Now()-r.waitingSince >= r.Settings.Heartbeat {
		r.waiting = nil
	}
	if len(r.waiting) > 0 {
		r.waiting = append(r.waiting, m)
	} else if !r.tryAccept(m) {
		r.waiting, r.waitingSince = append(r.waiting, m), r.Env.Now()
	}
}

// acceptWaiting handles the leader's messages whose commands have now arrived (line 23).
func (r *replica) acceptWaiting() {
	for len(r.waiting) > 0 && r.tryAccept(r.waiting[0]) {
		r.waiting, r.waitingSince = r.waiting[1:], r.Env.Now()
	}
}

// hasEntry reports whether the leader's entry at index i, which is of ballot b, is in the log.
func (r *replica) hasEntry(i protocols.Index, b Ballot) bool {
	return i <= r.committed || i <= r.log.Last() && r.ballotAt(i) == b
}

// tryAccept is lines 22 to 29. Every follower is in a slow quorum, so it always sends a SlowAck. It
// returns false, and changes nothing, if it lacks the payload of a command.
func (r *replica) tryAccept(m *LeaderFastAck) bool {
	leader := r.leaderOf(m.Ballot)
	if !r.hasEntry(m.Prev, m.PrevBallot) {
		resume := r.committed
		if m.Prev > r.log.Last() {
			resume = r.log.Last()
		}
		r.Send(leader, &LogAck{Ballot: m.Ballot, Through: resume, Missing: m.Prev})
		return true
	}
	prev, entries := m.Prev, m.Entries
	for len(entries) > 0 && r.hasEntry(prev+1, entries[0].Ballot) {
		prev, entries = prev+1, entries[1:]
	}
	resolved, ok := r.resolvePayloads(entries)
	if !ok {
		return false
	}
	if len(resolved) > 0 {
		r.truncate(prev)
		r.accept(resolved...)
		r.persistEntries()
	}
	last := m.Prev + protocols.Index(len(m.Entries))
	r.verified = max(r.verified, last)
	r.SendDurable(leader, &LogAck{Ballot: m.Ballot, Through: last})
	for _, e := range resolved {
		if request, ok := e.Data.(*service.Request); ok {
			r.sendSlowAck(request.ID)
		}
	}
	r.LearnCommit(m.Commit)
	return true
}

// resolvePayloads returns entries with each CommandRef replaced by its command.
func (r *replica) resolvePayloads(entries []Entry) ([]Entry, bool) {
	r.resolved = append(r.resolved[:0], entries...)
	for i, e := range entries {
		if ref, ok := e.Data.(*CommandRef); ok {
			command, arrived := r.received[ref.ID]
			if !arrived {
				return nil, false
			}
			r.resolved[i].Data = command.request
		}
	}
	return r.resolved, true
}

func (r *replica) sendSlowAck(id protocols.OperationID) {
	if command, ok := r.received[id]; ok {
		delete(r.received, id)
		r.Env.SendDurable(command.client, r.slowAckSlab.New(SlowAck{r.ballot, id, r.verified}))
	}
}

// sweep forgets the commands that have waited a whole interval for the leader's proposal. It sends
// the leader those that it has voted for, which would otherwise block their keys (§4.3).
func (r *replica) sweep() {
	maps.DeleteFunc(r.received, func(_ protocols.OperationID, c receivedCommand) bool {
		return c.sweepCount < r.sweepCount
	})
	r.sweepCount++
	r.Env.SetTimer(sweepTimer, r.Settings.ElectionMax)
	if !r.hasLeader {
		return
	}
	r.removeObsoleteVotes()
	budget := r.Settings.BatchBytes
	for _, v := range r.listVotes() {
		if _, recent := r.received[v.Request.ID]; !recent && budget > 0 {
			r.Send(r.leaderOf(r.ballot), &v.Request)
			budget -= v.Request.PaddingBytes + voteOverheadBytes
		}
	}
}

// voteOverheadBytes approximates the size of a request without its value.
const voteOverheadBytes = 32
