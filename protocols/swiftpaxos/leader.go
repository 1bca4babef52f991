package swiftpaxos

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/session"
)

// leaderState is a leader's volatile state. It is reset when the ballot changes.
type leaderState struct {
	// proposals is the paper's pending_log.
	proposals parts.Window[protocols.Index, proposal]
	// replies wait for the batch of their proposals to be written.
	replies []pendingReply
	// nextFastQuorum is the fast quorum that the last check of the followers called for.
	nextFastQuorum FastQuorum

	replySlab service.Slab[Reply]
	refSlab   service.Slab[CommandRef]
}

// proposal is the outcome of a command's optimistic execution.
type proposal struct {
	// observed and written are the key's values before and after it.
	observed, written protocols.Value
	// sendCommitted says that the client has retried, and gets the committed result too.
	sendCommitted bool
}

type pendingReply struct {
	client  protocols.Addr
	reply   *Reply
	trigger protocols.Trigger
}

// isServing reports whether this replica leads, and its Sync has committed.
func (r *replica) isServing() bool { return r.admission.Epoch != 0 }

func (r *replica) startServing() {
	r.proposals.Advance(r.committed + 1)
	r.admission.Open(r.ballot, nil)
	r.BroadcastHeartbeat() // followers vote once they know that the Sync has committed
}

// onPropagateAtLeader is lines 15 to 19.
func (r *replica) onPropagateAtLeader(client protocols.Addr, m *Propagate) {
	request := &m.Request
	r.admission.RegisterClient(client, request)
	if result, status := r.sessions.Lookup(request.ID); request.Writes() && status != session.NotExecuted {
		if status == session.Executed {
			r.admission.SendReply(request.ID, result)
		}
		return
	}
	if r.admission.Admit(request) {
		r.replies = append(r.replies, pendingReply{client, r.propose(request), r.Env.Trigger()})
	}
	if m.IsRetry && r.accepted[request.ID] != 0 {
		r.proposals.Get(r.accepted[request.ID]).sendCommitted = true
	}
}

// onReproposal proposes a write that a follower has voted for, in case its client failed (§4.3).
func (r *replica) onReproposal(request *service.Request) {
	if r.isServing() && !r.isInLog(request.ID) && r.admission.Admit(request) {
		r.propose(request)
	}
}

// propose appends a command to the log and executes it optimistically.
func (r *replica) propose(request *service.Request) *Reply {
	last, result := r.lastWrite(request.Key), r.executeOptimistically(&request.Command)
	r.accept(Entry{Ballot: r.ballot, Data: request, Dependency: last.id, Path: last.path})
	*r.proposals.Put(r.log.Last()) = proposal{
		observed: result.Observed, written: session.ValueAfter(&request.Command, result.Observed),
	}
	return r.replySlab.New(Reply{
		Ballot: r.ballot, ID: request.ID, Result: result, Index: r.log.Last(), Path: last.path,
		FastQuorum: r.fastQuorum, Contended: last.index != 0,
	})
}

// executeOptimistically is opt_exec (§4.4). It reads the store through the pending writes.
func (r *replica) executeOptimistically(c *protocols.Command) protocols.Result {
	result := r.sessions.Evaluate(c)
	overlay := func(key protocols.Key, value *protocols.Value) {
		if w, pending := r.lastWrites[key]; pending {
			*value = r.proposals.Get(w.index).written
		}
	}
	switch c.Op {
	case protocols.Put, protocols.Insert:
	case protocols.Scan:
		for i := range result.Rows {
			overlay(c.Key+protocols.Key(i), &result.Rows[i])
		}
	default:
		overlay(c.Key, &result.Observed)
	}
	return result
}

// flushProposals writes the new proposals and sends them to the followers in parallel. The leader
// is in every quorum, so its replies to clients wait for its disk.
func (r *replica) flushProposals() {
	firstNew := r.written + 1
	if r.Batcher.Ready(r.log.Last() - r.written) {
		r.persistEntries()
		r.SendDurable(r.Self.Host, &LogAck{Ballot: r.ballot, Through: r.written})
		for _, p := range r.replies {
			previous := r.Env.Resume(p.trigger)
			r.Env.SendDurable(p.client, p.reply)
			r.Env.Resume(previous)
		}
		r.replies = r.replies[:0]
	}
	r.Replicate(&r.log, r.written, func(first protocols.Index, entries []Entry) protocols.Message {
		if first >= firstNew {
			entries = r.omitPayloads(entries)
		}
		return &LeaderFastAck{r.ballot, first - 1, r.ballotAt(first - 1), entries, r.committed}
	})
}

// omitPayloads replaces commands with their IDs, since the followers get them from the clients. A
// follower that does not is sent the entries again, whole (§4.3).
func (r *replica) omitPayloads(entries []Entry) []Entry {
	references := make([]Entry, len(entries))
	for i, e := range entries {
		if request, ok := e.Data.(*service.Request); ok {
			e.Data = r.refSlab.New(CommandRef{request.ID})
		}
		references[i] = e
	}
	return references
}

// onLogAck commits what a slow quorum has accepted (line 30). Entries of earlier ballots commit with
// this ballot's Sync, as in line 76.
func (r *replica) onLogAck(from protocols.Host, m *LogAck) {
	if !r.IsLeader() || m.Ballot != r.ballot {
		return
	}
	p := r.Progress.RecordReply(parts.Member{Host: from})
	if m.Missing > 0 {
		p.RecordRejection(m.Missing, m.Through+1)
		return
	}
	p.RecordAck(m.Through)
	accepted := r.config.voters.QuorumValue(r.config.majority(), r.Progress.Match)
	if accepted > r.committed && r.ballotAt(accepted) == r.ballot {
		r.commit(accepted)
	}
}

// commitProposal makes the optimistic execution of the entry at r.committed final.
func (r *replica) commitProposal(request *service.Request) {
	p := r.proposals.Get(r.committed)
	r.admission.Release(request)
	if request.Writes() {
		r.sessions.Install(&request.Command, request.FirstIncomplete(), p.observed)
		r.recordWriteOutcome(request, p.observed)
	}
	switch {
	case !p.sendCommitted:
	case request.Writes():
		r.admission.SendReply(request.ID, protocols.Result{Observed: p.observed})
	default:
		r.admission.SendReply(request.ID, r.sessions.Evaluate(&request.Command))
	}
	r.proposals.Advance(r.committed + 1)
}
