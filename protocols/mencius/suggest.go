package mencius

import (
	"slices"
	"sort"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/session"
)

// coordinator is a replica's state for its own turns.
type coordinator struct {
	// queue holds the admitted requests that wait for a turn.
	queue []Entry
	// lastTurn is the last turn used. The next is the paper's index I_p.
	lastTurn Turn
	// unsynced holds the proposals that are persisted and not yet durable. They enter
	// the sequence, and leave the host, only once they are: after a crash, no turn may
	// get a different proposal from one that anybody has seen.
	unsynced []*Suggested
	// proposals holds the undecided suggestions, in order of turn.
	proposals             []*proposal
	undecidedRequestCount int
	// lastChosen and lastRevoked are the last turns whose suggestion won, and lost.
	lastChosen, lastRevoked Turn
	// revokedThrough is the last turn for which some acceptor has left ballot 0.
	revokedThrough Turn
	acceptors      []acceptorProgress
}

// proposal is one of this replica's suggestions.
type proposal struct {
	Value
	votes parts.HostSet
	// admitted is false for a suggestion from before a restart, whose clients retry.
	admitted bool
	// trigger is the input with which it was chosen.
	trigger protocols.Trigger
	// replied marks the entries that were executed out of order.
	replied []bool
}

type progressState uint8

const (
	// stateReplicate: proposals are pipelined.
	stateReplicate progressState = iota
	// stateProbe: a message was lost, and nothing is sent until a probe succeeds.
	stateProbe
	// stateCatchUp: the backlog after a probe is paced.
	stateCatchUp
)

// acceptorProgress is what the coordinator has sent to an acceptor, and what that
// acceptor has acknowledged.
type acceptorProgress struct {
	state              progressState
	sent, acknowledged Turn
	// announced is the last chosen turn that it has been told of.
	announced Turn
	flow      parts.FlowControl
}

// startCoordinator resumes after replay. Votes are collected again by probes, and
// which suggestions were revoked is unknown.
func (r *replica) startCoordinator() {
	r.lastTurn, r.lastRevoked = r.own.received, r.own.learned
	r.acceptors = make([]acceptorProgress, len(r.sequences))
	for i := range r.acceptors {
		r.acceptors[i].sent = r.own.received
	}
	for _, v := range r.own.undecided() {
		r.addProposal(&proposal{Value: v.Value})
	}
}

func (r *replica) addProposal(p *proposal) {
	r.proposals = append(r.proposals, p)
	r.undecidedRequestCount += len(p.Entries)
}

func (r *replica) onRequest(from protocols.Addr, m *service.Request) {
	if !r.hasLiveQuorum() {
		return
	}
	r.admission.RegisterClient(from, m)
	if result, status := r.state.Lookup(m.ID); status == session.Executed && m.Writes() {
		r.admission.SendReply(m.ID, result)
	} else if r.admission.Admit(m) {
		r.queue = append(r.queue, Entry{m})
	}
}

// suggestQueued is Rule 1, with a batch of requests in each turn.
func (r *replica) suggestQueued() {
	window := r.config.Window
	if !r.config.Pipelining {
		window = 1
	}
	if r.rejoining || r.undecidedRequestCount >= window ||
		!r.batcher.Ready(protocols.Index(len(r.queue))) {
		return
	}
	for len(r.queue) > 0 && r.undecidedRequestCount < window {
		entries := slices.Clip(parts.Cut(&r.batcher, r.queue))
		r.queue = r.queue[len(entries):]
		// A suggestion in a turn that is being revoked could only lose.
		turn := 1 + max(r.lastTurn, r.own.lastTurnUpTo(r.highestSuggested),
			r.own.received, r.own.promisedThrough, r.revokedThrough)
		v := Value{Turn: turn, Entries: entries}
		r.addProposal(&proposal{Value: v, admitted: true})
		r.proposeThrough(turn, v)
	}
}

// skipIdleTurns is Rule 2: it gives up the unused turns before the highest suggestion.
func (r *replica) skipIdleTurns() {
	if turn := r.own.lastTurnUpTo(r.highestSuggested); turn > max(r.lastTurn, r.own.received) {
		r.proposeThrough(turn)
	}
}

// proposeThrough uses the turns up to turn, and skips those that have no value.
func (r *replica) proposeThrough(turn Turn, values ...Value) {
	m := &Suggested{Range{Coordinator: r.self, After: r.lastTurn, Through: turn, Values: values}}
	r.lastTurn = turn
	r.unsynced = append(r.unsynced, m)
	r.env.Persist(m)
	r.sendDurable(r.self, m)
}

func (r *replica) onSuggestedDurable(m *Suggested) {
	r.unsynced = r.unsynced[1:]
	r.own.addSuggested(m.Range)
	r.observeValues(r.own)
	r.voteForOwn()
	r.sendSuggestions()
}

func (r *replica) voteForOwn() {
	r.onAccept(r.self, &Accept{Promised: r.own.promisedThrough, Received: r.own.received})
}

// observeValues updates highestSuggested after values were added to s.
func (r *replica) observeValues(s *sequence) {
	if last := len(s.values) - 1; last >= 0 {
		r.highestSuggested = max(r.highestSuggested, s.instanceOf(s.values[last].Turn))
	}
}

// sendSuggestions sends each acceptor the proposals and outcomes that it lacks.
func (r *replica) sendSuggestions() {
	for _, h := range r.config.Group.Members {
		if a := &r.acceptors[h]; h != r.self && a.state != stateProbe {
			r.sendToAcceptor(h, a)
		}
	}
}

func (r *replica) sendToAcceptor(h protocols.Host, a *acceptorProgress) {
	settings := &r.config.Settings
	if a.sent < r.own.base {
		a.state = stateProbe // the acceptor fetches a snapshot
		return
	}
	for a.sent < r.own.received && !r.canDeferSkips(h, a) {
		maxBytes := settings.BatchBytes
		if a.state == stateCatchUp {
			maxBytes = min(maxBytes, a.flow.PacedBytes(settings))
		}
		if maxBytes == 0 || a.flow.IsFull(settings) {
			break
		}
		turns, bytes := r.own.rangeOf(a.sent, r.own.received, maxBytes)
		if bytes > 0 {
			a.flow.RecordSend(uint64(turns.Through), bytes, r.env.Now())
		}
		r.sendSuggest(h, turns, false)
	}
	if a.announced < r.lastChosen {
		r.sendSuggest(h, r.emptyRangeAt(a.sent), false) // LEARN
	}
	if a.sent == r.own.received {
		a.state = stateReplicate
	}
}

// canDeferSkips reports whether only skips are unsent, and may wait for a later
// message (Optimization 2). They may not if the acceptor's own suggestion waits for
// them (Optimization 1), or if they are too many (Accelerator 1).
func (r *replica) canDeferSkips(h protocols.Host, a *acceptorProgress) bool {
	if last := len(r.own.values) - 1; last >= 0 && r.own.values[last].Turn > a.sent {
		return false
	}
	theirs := &r.sequences[h]
	if last := len(theirs.values) - 1; last >= 0 &&
		theirs.instanceOf(theirs.values[last].Turn) > r.own.instanceOf(a.sent+1) {
		return false
	}
	return r.own.received-a.sent <= Turn(r.config.maxDeferredSkips)
}

func (r *replica) emptyRangeAt(t Turn) Range { return Range{Coordinator: r.self, After: t, Through: t} }

func (r *replica) sendSuggest(h protocols.Host, turns Range, probe bool) {
	r.acceptors[h].sent, r.acceptors[h].announced = turns.Through, r.lastChosen
	r.send(h, &Suggest{Range: turns, LastRevoked: r.lastRevoked, Learned: r.own.learned, Probe: probe})
}

// probeAcceptors runs once per heartbeat. It sends the deferred skips, and detects
// lost messages, which the paper leaves to TCP.
func (r *replica) probeAcceptors() {
	r.voteForOwn()
	for _, h := range r.config.Group.Members {
		if h == r.self {
			continue
		}
		a := &r.acceptors[h]
		turns := r.emptyRangeAt(max(a.sent, r.own.base))
		if a.state != stateProbe && len(r.own.valuesIn(turns.After, r.own.received)) == 0 {
			turns.Through = r.own.received
		}
		r.sendSuggest(h, turns, true)
	}
}

// onSuggest is the acceptor's phase 2 in ballot 0. It stores a suggestion even in a
// turn for which it has promised a higher ballot, and Accept.Promised excludes the vote.
func (r *replica) onSuggest(m *Suggest) {
	s := &r.sequences[m.Range.Coordinator]
	if chosen := m.Range.clip(0, m.Learned); len(chosen.Values) > 0 {
		r.learn(chosen)
	}
	if m.Range.extends(s.received) {
		record := &Suggested{m.Range.clip(s.received, m.Range.Through)}
		r.env.Persist(record)
		s.addSuggested(record.Range)
		r.observeValues(s)
	}
	// The outcome of a suggestion that may have been revoked comes from Fetch instead.
	if next := s.learned + 1; m.LastRevoked < next && next <= min(m.Learned, s.received) {
		r.markChosen(s, min(m.Learned, s.received))
	}
	reply := &Accept{Promised: s.promisedThrough, Received: s.received}
	if m.Range.After > s.received {
		reply.Missing = m.Range.After
	}
	if m.Probe || len(m.Range.Values) > 0 || reply.Missing > 0 {
		r.sendDurable(s.coordinator, reply)
	}
}

func (r *replica) markChosen(s *sequence, through Turn) {
	r.env.Persist(&Chosen{s.coordinator, through})
	s.markChosen(through)
}

func (r *replica) onAccept(from protocols.Host, m *Accept) {
	a := &r.acceptors[from]
	r.revokedThrough = max(r.revokedThrough, m.Promised)
	r.countVotes(from, max(m.Promised, a.acknowledged), m.Received)
	a.acknowledged = max(a.acknowledged, m.Received)
	a.flow.RecordAck(uint64(a.acknowledged), r.env.Now(), &r.config.Settings)
	switch {
	case m.Missing > a.acknowledged && (a.state != stateProbe || m.Missing == a.sent):
		// The replies to the rest of the pipeline arrive before that to this probe.
		a.state, a.flow = stateProbe, parts.FlowControl{}
		if a.acknowledged >= r.own.base {
			r.sendSuggest(from, r.emptyRangeAt(a.acknowledged), true)
		}
	case a.state == stateProbe && m.Missing == 0 && a.acknowledged >= max(a.sent, r.own.base):
		a.state, a.sent = stateCatchUp, min(a.acknowledged, r.own.received)
	}
}

// countVotes adds the votes of acceptor from for the turns in (after, through].
func (r *replica) countVotes(from protocols.Host, after, through Turn) {
	first := sort.Search(len(r.proposals), func(i int) bool { return r.proposals[i].Turn > after })
	for _, p := range r.proposals[first:] {
		if p.Turn > through {
			break
		}
		p.votes.Add(from)
	}
	var chosen Turn
	for _, p := range r.proposals {
		if p.votes.Len() < r.majority() {
			break
		}
		chosen = p.Turn
	}
	if chosen > 0 {
		r.markChosen(r.own, chosen)
		r.resolveProposals()
	}
}

// resolveProposals removes the suggestions whose outcome has been learned. One that
// lost to a no-op is suggested again (Rule 4). So is one that a snapshot has covered,
// and the session table then detects the duplicate.
func (r *replica) resolveProposals() {
	for len(r.proposals) > 0 && r.proposals[0].Turn <= r.own.learned {
		p := r.proposals[0]
		r.proposals[0], r.proposals = nil, r.proposals[1:]
		r.undecidedRequestCount -= len(p.Entries)
		chosen := r.own.valuesIn(p.Turn-1, p.Turn)
		if len(chosen) == 0 {
			r.lastRevoked = p.Turn
			r.requeue(p)
			continue
		}
		r.lastChosen = p.Turn
		if p.admitted {
			p.trigger, chosen[0].proposal = r.env.Trigger(), p
		}
	}
}

// requeue queues the requests of p that have had no reply.
func (r *replica) requeue(p *proposal) {
	for i, e := range p.Entries {
		if p.admitted && !p.hasReplied(i) {
			r.queue = append(r.queue, e)
		}
	}
}

func (p *proposal) hasReplied(i int) bool { return p.replied != nil && p.replied[i] }
