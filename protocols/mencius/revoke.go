package mencius

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// revocationsMetric counts the revocations that completed.
const revocationsMetric protocols.Metric = "revocations"

// maxBackoffExponent limits the backoff between duelling revokers.
const maxBackoffExponent = 3

// revoker is a replica's state as the proposer of a ballot above 0 in one sequence.
type revoker struct {
	// revocation is nil unless one is in progress.
	revocation *revocation
	// The sequence has blocked execution at turn stalledAt since stalledSince.
	stalledAt    Turn
	stalledSince protocols.Time
	// No revocation starts before retryAt.
	retryAt         protocols.Time
	backoffExponent uint8
}

// revocation is one ballot of Paxos for a range of turns.
type revocation struct {
	ballot   Ballot
	through  Turn
	promises []*Promise
	// propose is nil during phase 1.
	propose *Propose
	// responders holds the acceptors that have replied in the current phase.
	responders parts.HostSet
	// ticks counts the heartbeats of the current phase.
	ticks int
}

// tickRevocation runs once per heartbeat. It resends a revocation's current phase, or
// starts one. The paper's Rule 3 lets every replica revoke a suspected coordinator; here
// only the next live one does so at once, which avoids duels.
func (r *replica) tickRevocation(s *sequence) {
	now := r.env.Now()
	// If a peer has learned more, this replica is merely behind.
	_, isBehindPeer := r.findPeerAhead(s)
	if s.learned != s.stalledAt || s.instanceOf(s.learned+1) > r.highestSuggested || isBehindPeer {
		s.stalledAt, s.stalledSince = s.learned, now
	}
	if v := s.revocation; v != nil {
		// Resends back off, since the messages of both phases carry values.
		const maxResendTicks = 32
		v.ticks++
		isPowerOfTwo := v.ticks&(v.ticks-1) == 0
		if v.ticks > 1 && isPowerOfTwo || v.ticks%maxResendTicks == 0 || s.learned >= v.through {
			r.sendRevocation(s)
		}
		return
	}
	stalledFor, n := now-s.stalledSince, len(r.sequences)
	distance := (int(r.self) + n - int(s.coordinator)) % n
	switch {
	case now < s.retryAt || !r.hasLiveQuorum():
	case s == r.own:
		// A revoker has stopped halfway, and its promises block the votes in ballot 0.
		if through := min(r.revokedThrough, s.received); through > s.learned && stalledFor >= r.config.ElectionMin {
			r.startRevocation(s, through)
		}
	case stalledFor >= time.Duration(1+distance)*r.config.ElectionMax:
		// The coordinator sends heartbeats but makes no progress, or its revoker does not.
		r.revokeAhead(s)
	default:
		r.revokeIfSuspected(s)
	}
}

// revokeIfSuspected is Rule 3 with Optimization 3.
func (r *replica) revokeIfSuspected(s *sequence) {
	isBehind := s.instanceOf(s.learned+1) < r.highestSuggested+Instance(r.config.revokeAhead)
	if isBehind && s != r.own && r.detector.FirstLive(s.coordinator) == r.self {
		r.revokeAhead(s)
	}
}

func (r *replica) revokeAhead(s *sequence) {
	r.startRevocation(s, s.lastTurnUpTo(r.highestSuggested+2*Instance(r.config.revokeAhead)))
}

// startRevocation starts phase 1. The revoker's own promise is durable before the
// Prepare leaves, so that the ballot is never used again after a restart.
func (r *replica) startRevocation(s *sequence, through Turn) {
	n := Ballot(len(r.sequences))
	ballot := (s.promised/n+1)*n + Ballot(r.self)
	r.promise(s, ballot, through)
	s.revocation = &revocation{ballot: ballot, through: through}
	r.sendRevocation(s)
}

// sendRevocation sends the current phase to the acceptors that have not replied.
func (r *replica) sendRevocation(s *sequence) {
	v := s.revocation
	if s.learned >= v.through {
		s.revocation = nil
		return
	}
	for _, h := range r.config.Group.Members {
		switch {
		case v.responders.Has(h):
		case v.propose != nil:
			r.send(h, v.propose)
		default:
			r.sendDurable(h, &Prepare{s.coordinator, v.ballot, s.learned, s.received, v.through})
		}
	}
}

// promise raises the promise of s, which aborts this replica's revocation in a lower ballot.
func (r *replica) promise(s *sequence, ballot Ballot, through Turn) {
	if ballot <= s.promised && through <= s.promisedThrough {
		return
	}
	if ballot > s.promised {
		s.revocation = nil
		delay := protocols.UniformDuration(r.env.Rand(), r.config.ElectionMin, r.config.ElectionMax)
		s.retryAt = r.env.Now() + delay<<s.backoffExponent
		s.backoffExponent = min(s.backoffExponent+1, maxBackoffExponent)
	}
	s.promised, s.promisedThrough = max(s.promised, ballot), max(s.promisedThrough, through)
	r.env.Persist(&Promised{s.coordinator, s.promised, s.promisedThrough})
}

// joinBallot promises ballot and returns true, or else sends a rejection to its proposer.
func (r *replica) joinBallot(from protocols.Host, s *sequence, ballot Ballot, through Turn) bool {
	if ballot < s.promised {
		r.send(from, &Promised{s.coordinator, s.promised, s.promisedThrough})
		return false
	}
	r.promise(s, ballot, through)
	return true
}

func (r *replica) onRejection(m *Promised) { r.promise(&r.sequences[m.Coordinator], m.Ballot, 0) }

func (r *replica) onPrepare(from protocols.Host, m *Prepare) {
	s := &r.sequences[m.Coordinator]
	if !r.joinBallot(from, s, m.Ballot, m.Through) {
		return
	}
	// The acceptor keeps no votes for learned turns, so it reports their outcome.
	if from != r.self {
		r.sendLearned(from, s, m.After)
	}
	suggested, _ := s.rangeOf(max(s.learned, m.Received), m.Through, math.MaxInt)
	r.sendDurable(from, &Promise{s.coordinator, m.Ballot, s.learned, suggested.Values, slices.Clone(s.accepted)})
}

func (r *replica) onPromise(from protocols.Host, m *Promise) {
	s := &r.sequences[m.Coordinator]
	v := s.revocation
	// A promise says nothing of the turns up to Learned, so the revoker must have learned them.
	if v == nil || v.propose != nil || m.Ballot != v.ballot || m.Learned > s.learned {
		return
	}
	v.responders.Add(from)
	v.promises = append(v.promises, m)
	if v.responders.Len() >= r.majority() {
		turns, _ := s.rangeOf(s.learned, v.through, math.MaxInt)
		turns.Values = recoverValues(turns.Values, v.promises)
		v.propose = &Propose{m.Ballot, turns.clip(turns.After, turns.Through)}
		v.responders, v.ticks = 0, 0
		r.sendRevocation(s)
	}
}

// recoverValues returns the values that phase 2 must propose: in each turn, that of the
// highest ballot reported. values holds the revoker's own of ballot 0. A turn has only
// one possible value besides the no-op.
func recoverValues(values []Value, promises []*Promise) []Value {
	var accepted []Propose
	for _, p := range promises {
		values = append(values, p.Suggested...)
		accepted = append(accepted, p.Accepted...)
	}
	slices.SortFunc(accepted, func(a, b Propose) int { return cmp.Compare(a.Ballot, b.Ballot) })
	for _, p := range accepted {
		values = slices.DeleteFunc(values, func(v Value) bool {
			return p.Range.After < v.Turn && v.Turn <= p.Range.Through
		})
		values = append(values, p.Range.Values...)
	}
	slices.SortFunc(values, func(a, b Value) int { return cmp.Compare(a.Turn, b.Turn) })
	return slices.CompactFunc(values, func(a, b Value) bool { return a.Turn == b.Turn })
}

func (r *replica) onPropose(from protocols.Host, m *Propose) {
	s := &r.sequences[m.Range.Coordinator]
	if !r.joinBallot(from, s, m.Ballot, m.Range.Through) {
		return
	}
	if !slices.ContainsFunc(s.accepted, func(p Propose) bool { return p.Ballot == m.Ballot }) {
		r.env.Persist(m)
		s.accepted = append(s.accepted, *m)
	}
	r.sendDurable(from, &ProposeReply{s.coordinator, m.Ballot})
}

func (r *replica) onProposeReply(from protocols.Host, m *ProposeReply) {
	s := &r.sequences[m.Coordinator]
	v := s.revocation
	if v == nil || v.propose == nil || m.Ballot != v.propose.Ballot {
		return
	}
	v.responders.Add(from)
	if v.responders.Len() >= r.majority() {
		s.revocation, s.retryAt = nil, 0
		r.env.Count(revocationsMetric, 1)
		r.sendToPeers(&Learn{Range: v.propose.Range})
		r.learn(v.propose.Range)
	}
}

// learn stores the outcome of turns, if they extend the learned prefix, and reports
// whether they did.
func (r *replica) learn(turns Range) bool {
	s := &r.sequences[turns.Coordinator]
	if !turns.extends(s.learned) {
		return false
	}
	record := &Learn{Range: turns.clip(s.learned, turns.Through)}
	r.env.Persist(record)
	s.addLearned(record.Range)
	s.backoffExponent = 0
	r.observeValues(s)
	r.resolveProposals()
	return true
}
