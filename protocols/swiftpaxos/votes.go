package swiftpaxos

import (
	"maps"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/session"
)

// proposeDependency returns the write that a command would depend on, and the paths that end there
// (lines 11 and 12). It returns false if the key's writes do not form one path here, because a vote
// has been overtaken by a different proposal from the leader. The paper's replica would propose a
// set of two dependencies, which could not match the leader's either.
func (r *replica) proposeDependency(request *service.Request) (protocols.OperationID, PathHashes, bool) {
	last := r.lastWrite(request.Key)
	dependency, paths := last.id, PathHashes{Trimmed: startPath(last.id), Full: last.path}
	for _, v := range r.votes[request.Key] {
		if v.Request.ID == request.ID { // a retry
			return v.Dependency, v.Paths, true
		}
		if v.Dependency != dependency {
			return 0, PathHashes{}, false
		}
		dependency, paths = v.Request.ID, v.Paths.extend(v.Request.ID)
	}
	return dependency, paths, true
}

func (r *replica) findVote(request *service.Request) int {
	return slices.IndexFunc(r.votes[request.Key], func(v *Vote) bool { return v.Request.ID == request.ID })
}

// addVote stores v in place of any earlier vote for its write.
func (r *replica) addVote(v *Vote) {
	r.removeVote(&v.Request)
	r.votes[v.Request.Key] = append(r.votes[v.Request.Key], v)
}

func (r *replica) removeVote(request *service.Request) {
	if i := r.findVote(request); i >= 0 {
		r.setVotes(request.Key, slices.Delete(r.votes[request.Key], i, i+1))
	}
}

func (r *replica) setVotes(key protocols.Key, votes []*Vote) {
	if len(votes) == 0 {
		delete(r.votes, key)
	} else {
		r.votes[key] = votes
	}
}

// removeObsoleteVotes drops the votes for executed writes, and those of ballots whose recovery has
// committed.
func (r *replica) removeObsoleteVotes() {
	for key, votes := range r.votes {
		r.setVotes(key, slices.DeleteFunc(votes, func(v *Vote) bool {
			_, status := r.sessions.Lookup(v.Request.ID)
			return v.Ballot < r.syncedBallot || status != session.NotExecuted
		}))
	}
}

// listVotes returns all votes in order of key.
func (r *replica) listVotes() (votes []*Vote) {
	for _, key := range slices.Sorted(maps.Keys(r.votes)) {
		votes = append(votes, r.votes[key]...)
	}
	return votes
}
