package twophase

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
)

// retryTimer fires once every client_timeout.
const retryTimer = protocols.ServiceTimers

// leaderDirectory caches the leader of each group.
type leaderDirectory struct {
	env     protocols.Env
	config  *config
	leaders []groupLeader
}

type groupLeader struct {
	addr  protocols.Addr
	epoch protocols.Epoch
}

func newLeaderDirectory(env protocols.Env, c *config) leaderDirectory {
	return leaderDirectory{env, c, make([]groupLeader, len(c.groups))}
}

// findLeaders asks every replica of every group who leads.
func (d *leaderDirectory) findLeaders() {
	m := &service.FindLeader{SentAt: d.env.Now()}
	for _, g := range d.config.groups {
		for _, h := range g.Hosts() {
			d.env.Send(g.AddrOf(h), m)
		}
	}
}

// groupAt returns the group with a replica at an address, or -1.
func (d *leaderDirectory) groupAt(a protocols.Addr) int {
	return slices.IndexFunc(d.config.groups, func(g protocols.Group) bool {
		return slices.Contains(g.Members, a.Host) || slices.Contains(g.Spares, a.Host)
	})
}

// recordLeader takes an announcement, and reports whether its leader is a new one.
func (d *leaderDirectory) recordLeader(from protocols.Addr, m *service.Leader) bool {
	known := &d.leaders[d.groupAt(from)]
	if m.Epoch <= known.epoch {
		return false
	}
	*known = groupLeader{from, m.Epoch}
	return true
}

// send sends to a group's leader, if one is known. Senders retry when they learn of one.
func (d *leaderDirectory) send(to protocols.GroupID, m protocols.Message) {
	if known := d.leaders[to]; known.epoch != 0 {
		d.env.Send(known.addr, m)
	}
}

// server is what the coordinator and the participants have in common.
type server struct {
	leaderDirectory
	log       protocols.Log
	announcer service.LeaderAnnouncer
	// committed is replicated. ended holds the attempts that this leader will never start again.
	committed, ended decisionTable
}

func (s *server) becomeLeader(e protocols.Epoch) {
	s.ended = nil
	s.announcer.Open(e, nil)
	s.findLeaders()
	s.env.SetTimer(retryTimer, s.config.ClientTimeout)
}

func (s *server) propose(e protocols.Entry) {
	protocols.Assert(s.log.Propose(e), "the log of a serving leader accepts proposals")
}

// isOverdue reports whether a message sent at startTime should be resent.
func (d *leaderDirectory) isOverdue(startTime protocols.Time) bool {
	return d.env.Now()-startTime >= d.config.ClientTimeout
}
