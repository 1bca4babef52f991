package agreement

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Proposal is a numbered value. Number 0 is none.
type Proposal struct {
	Number uint64
	Value  Value
}

// Fields describes the proposal to the codec.
func (p *Proposal) Fields(c *wire.Codec) {
	c.Uint(&p.Number)
	c.Uint(&p.Value)
}

type (
	// Prepare is phase 1a. It has no value.
	Prepare struct{ Proposal }
	// Promise is phase 1b for the number To, with the last proposal accepted.
	Promise struct {
		Proposal
		To uint64
	}
	// Accept is phase 2a.
	Accept struct{ Proposal }
	// Accepted is phase 2b. It goes to every learner.
	Accepted struct{ Proposal }
	// Reject gives the number that an acceptor has promised.
	Reject struct{ Proposal }
)

// Fields describes the message to the codec.
func (m *Promise) Fields(c *wire.Codec) {
	m.Proposal.Fields(c)
	c.Uint(&m.To)
}

// Policy is how proposers avoid livelock.
type Policy string

// The policies.
const (
	// NoBackOff tries again as soon as it is rejected.
	NoBackOff Policy = "no back-off"
	// BackOff waits a random time, whose bound doubles with each attempt.
	BackOff Policy = "random back-off"
	// Distinguished lets the first proposer try alone. Each later one waits its turn.
	Distinguished Policy = "distinguished"
)

// paxos is Basic Paxos, as in Lamport's "Paxos Made Simple". Every process is an
// acceptor and a learner, and some propose too. A crashed one never returns, so
// nothing needs a disk.
type paxos struct {
	Process
	proposes bool
	policy   Policy

	promised uint64 // the acceptor
	accepted Proposal

	number       uint64 // the proposer; zero between attempts
	highest      uint64
	attemptCount int
	promises     parts.HostSet
	adopted      Proposal

	votes   map[Proposal]*parts.HostSet // the learner
	decided bool
}

const retryTimer = startTimer + 1

// NewPaxos returns a process of Basic Paxos.
func NewPaxos(p Process, proposes bool, policy Policy) protocols.Node {
	return &paxos{Process: p, proposes: proposes, policy: policy, votes: map[Proposal]*parts.HostSet{}}
}

// retryTimeout is twice the time that both phases take.
func (p *paxos) retryTimeout() time.Duration { return 8 * p.Round }

func (p *paxos) Timeout(id protocols.TimerID) {
	switch {
	case !p.proposes || p.decided:
	case id == startTimer && p.policy == Distinguished:
		p.SetTimer(retryTimer, time.Duration(p.id())*p.retryTimeout())
	default:
		// No two proposers share a number: each has its own remainder.
		n := uint64(p.NodeCount)
		p.highest = (p.highest/n+1)*n + uint64(p.id())
		p.number, p.promises, p.adopted = p.highest, 0, Proposal{Value: p.Input}
		p.attemptCount++
		p.broadcast(&Prepare{Proposal{Number: p.number}})
		p.SetTimer(retryTimer, p.retryTimeout())
	}
}

func (p *paxos) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *Prepare:
		if p.promise(from, m.Number) {
			p.Send(from, &Promise{p.accepted, m.Number})
		}
	case *Promise:
		p.onPromise(from.Host, m)
	case *Accept:
		if p.promise(from, m.Number) {
			p.accepted = m.Proposal
			p.broadcast(&Accepted{m.Proposal})
		}
	case *Accepted:
		p.learn(from.Host, m.Proposal)
	case *Reject:
		p.onReject(m.Number)
	}
}

// promise raises the promise to a number, or rejects it. Accepting promises too.
func (p *paxos) promise(from protocols.Addr, number uint64) bool {
	p.promised = max(p.promised, number)
	if number < p.promised {
		p.Send(from, &Reject{Proposal{Number: p.promised}})
	}
	return number == p.promised
}

// onPromise proposes, once a majority has promised, the value of the highest-numbered
// proposal that any of them had accepted: it may have been chosen.
func (p *paxos) onPromise(from protocols.Host, m *Promise) {
	if m.To != p.number {
		return
	}
	if m.Number > p.adopted.Number {
		p.adopted = m.Proposal
	}
	p.promises.Add(from)
	if p.promises.Len() == p.NodeCount/2+1 {
		p.broadcast(&Accept{Proposal{p.number, p.adopted.Value}})
	}
}

func (p *paxos) onReject(promised uint64) {
	p.highest = max(p.highest, promised)
	if p.number == 0 || promised <= p.number {
		return
	}
	p.number = 0
	p.SetTimer(retryTimer, map[Policy]time.Duration{
		BackOff:       protocols.UniformDuration(p.Rand(), 0, 2*p.Round<<min(p.attemptCount, 10)),
		Distinguished: time.Duration(p.id()) * p.retryTimeout(),
	}[p.policy])
}

// learn decides a value that a majority has accepted under one number.
func (p *paxos) learn(from protocols.Host, proposal Proposal) {
	if p.votes[proposal] == nil {
		p.votes[proposal] = new(parts.HostSet)
	}
	p.votes[proposal].Add(from)
	if p.votes[proposal].Len() > p.NodeCount/2 && !p.decided {
		p.decided = true
		p.Decide(0, proposal.Value, int(proposal.Number)/p.NodeCount)
	}
}
