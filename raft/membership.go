package raft

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Configuration is the entry that names the voters. While Old is not empty it
// is the joint configuration of §4.3, in which every decision needs a majority
// of each set.
type Configuration struct{ New, Old parts.Voters }

// Fields describes the entry to the codec.
func (m *Configuration) Fields(c *wire.Codec) {
	m.New.Fields(c)
	m.Old.Fields(c)
}

type configurationAt struct {
	*Configuration
	index Index
}

func (r *server) configuration() configurationAt { return r.configurations[len(r.configurations)-1] }

func (m *Configuration) isJoint() bool { return len(m.Old) > 0 }

func (m *Configuration) hasHost(h protocols.Host) bool { return m.New.HasHost(h) || m.Old.HasHost(h) }

func (m *Configuration) has(v parts.Member) bool { return m.New.Has(v) || m.Old.Has(v) }

func (m *Configuration) hasQuorum(votes parts.Voters) bool {
	return m.New.CountIn(votes) >= m.New.Majority() && (!m.isJoint() || m.Old.CountIn(votes) >= m.Old.Majority())
}

// quorumValue returns the highest value that a quorum has reached.
func (c configurationAt) quorumValue[T ~uint64](reached func(parts.Member) T) T {
	value := c.New.QuorumValue(c.New.Majority(), reached)
	if c.isJoint() {
		value = min(value, c.Old.QuorumValue(c.Old.Majority(), reached))
	}
	return value
}

// promotable reports whether this server may be a candidate. One that is being
// removed may until that is committed, since it may have the only log that can
// win (§4.2.2).
func (r *server) promotable() bool {
	hasSelf := func(c configurationAt) bool { return c.has(r.Self) }
	return r.state != stateLeader && slices.ContainsFunc(r.configurations, hasSelf)
}

// Reconfigure sets the target members. An empty set is ignored.
func (r *server) Reconfigure(members []protocols.Host) {
	if len(members) > 0 {
		r.targetMembers = members
	}
}

// Members returns the voters of the committed configuration.
func (r *server) Members() []protocols.Member { return r.configurations[0].New }

// ShouldReplicateTo reports whether a peer is sent entries: a voter, a learner among
// the target members, or a server that lacks the entry that removes it.
func (r *server) ShouldReplicateTo(p *leader.Progress) bool {
	c := r.configuration()
	return c.hasHost(p.Host) || slices.Contains(r.targetMembers, p.Host) || p.Match < c.index
}

// advanceConfiguration takes the next step towards the target members, once the
// last is committed. A member whose disk was wiped is replaced by its new incarnation.
func (r *server) advanceConfiguration() {
	c := r.configuration()
	if !r.Serving || c.index > r.commitIndex {
		return
	}
	if c.isJoint() {
		r.append(Entry{Term: r.CurrentTerm, Data: &Configuration{New: c.New}})
		return
	}
	if !c.New.Has(r.Self) {
		// A removed leader transfers leadership, which is faster than an election timeout.
		if successor := r.Progress.ChooseSuccessor(r.Self.Host, c.New); successor != nil && r.transfer.To == nil {
			r.Transfer(successor.Host)
		}
		return
	}
	// New servers catch up as learners first (§4.2.1), or they would stall commits.
	next, ok := r.Progress.NextConfiguration(
		c.New, r.targetMembers, r.commitIndex, &r.options.ElectionOptions)
	if ok {
		r.append(Entry{Term: r.CurrentTerm, Data: &Configuration{New: next, Old: c.New}})
	}
}
