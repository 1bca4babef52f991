package primarybackup

import (
	"fmt"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

const expiryTimer = protocols.ServiceTimers

// viewChanges counts the views that the manager commits.
const viewChanges protocols.Metric = "view_changes"

// manager is the App above one replica of the manager's log. It knows hosts only
// by their heartbeats, so it replaces one that is merely slow as if it had died.
type manager struct {
	view *View // the replicated state

	env    protocols.Env
	config *config
	log    protocols.Log
	reader protocols.Reader
	// hosts is nil unless this replica leads.
	hosts []hostStatus
	// viewChangePending says that the next view is in the log. No lease is granted meanwhile.
	viewChangePending bool
	leaseRequests     []leaseRequest
}

// hostStatus is a host's latest heartbeat, if this leader has had one.
type hostStatus struct {
	*ManagerHeartbeat
	expires protocols.Time
}

type leaseRequest struct {
	*ManagerHeartbeat
	host     protocols.Host
	sequence protocols.ReadSequence
}

func newManager(env protocols.Env, boot protocols.Boot, c *config, open protocols.OpenLog) *manager {
	m := &manager{view: c.initialView(), env: env, config: c}
	m.log = open(env, c.managers, m, boot)
	m.reader, _ = protocols.As[protocols.Reader](m.log)
	return m
}

// Lead assumes that the last leader has just renewed every lease.
func (m *manager) Lead(e protocols.Epoch) {
	m.env.Leading(e)
	m.hosts = slices.Repeat([]hostStatus{{expires: m.env.Now() + m.config.lease}}, int(m.config.managers.Members[0]))
}

func (m *manager) StepDown() {
	m.env.Following()
	m.hosts, m.viewChangePending, m.leaseRequests = nil, false, nil
}

func (m *manager) Receive(from protocols.Addr, message protocols.Message) {
	heartbeat, ok := message.(*ManagerHeartbeat)
	if !ok {
		m.log.Receive(from, message)
		return
	}
	if m.hosts == nil {
		return
	}
	// A host that the primary cannot reach is left to expire, like one that the manager cannot.
	known, primary := &m.hosts[from.Host], m.hosts[m.view.Primary.Host]
	wiped := known.ManagerHeartbeat != nil && heartbeat.Incarnation < known.Incarnation
	unreachable := m.isAlive(m.view.Primary) && primary.View == m.view.Number && primary.Unresponsive.Has(from.Host)
	if wiped || unreachable {
		return
	}
	*known = hostStatus{heartbeat, m.env.Now() + m.config.lease}
	if sequence, ok := m.reader.Read(); ok {
		m.leaseRequests = append(m.leaseRequests, leaseRequest{heartbeat, from.Host, sequence})
	}
}

// ReadsReady grants leases, now that this replica is known to have led when they were asked for.
func (m *manager) ReadsReady(t protocols.ReadSequence) {
	for ; len(m.leaseRequests) > 0 && m.leaseRequests[0].sequence <= t; m.leaseRequests = m.leaseRequests[1:] {
		if a := m.leaseRequests[0]; !m.viewChangePending {
			m.env.Send(m.config.group.AddrOf(a.host), &Lease{*m.view, a.BootID, a.SentAt})
		}
	}
}

// holdsLease reports whether a member may still hold a lease.
func (m *manager) holdsLease(member parts.Member) bool {
	c := m.hosts[member.Host]
	return m.env.Now() < c.expires && (c.ManagerHeartbeat == nil || c.Incarnation <= member.Incarnation)
}

// isAlive reports whether a member is known to be running.
func (m *manager) isAlive(member parts.Member) bool {
	c := m.hosts[member.Host]
	return m.env.Now() < c.expires && c.ManagerHeartbeat != nil && c.Incarnation == member.Incarnation
}

// runningMember returns the member on a host, if it is alive or is one of those given.
func (m *manager) runningMember(h protocols.Host, given parts.Voters) (parts.Member, bool) {
	member := parts.Member{Host: h}
	if c := m.hosts[h]; c.ManagerHeartbeat != nil {
		member.Incarnation = c.Incarnation
	} else if i := slices.Index(given.Hosts(), h); i >= 0 {
		return given[i], m.holdsLease(given[i])
	}
	return member, m.isAlive(member)
}

// nextView returns the view that the heartbeats call for.
func (m *manager) nextView() *View {
	v := &View{
		Number: m.view.Number + 1, Epoch: m.view.Epoch, Primary: m.view.Primary,
		InSyncReplicas: slices.Clone(m.view.InSyncReplicas),
	}
	switch primary := m.hosts[v.Primary.Host]; {
	case !m.holdsLease(v.Primary):
		// Only an in-sync replica may take over. If none is running, the view waits for one.
		if i := slices.IndexFunc(v.InSyncReplicas, m.isAlive); i >= 0 {
			v.Primary, v.Epoch = v.InSyncReplicas[i], v.Epoch+1
		}
	case !m.isAlive(v.Primary):
	case primary.LastUsedEpoch >= v.Epoch:
		v.Epoch++
	case primary.View == m.view.Number:
		v.InSyncReplicas = append(v.InSyncReplicas, primary.CaughtUp...)
	}
	vacancies := len(m.config.group.Members)
	for _, member := range slices.Clone(v.InSyncReplicas) {
		if m.holdsLease(member) {
			vacancies--
		} else if len(v.InSyncReplicas) > m.config.minInSync && m.holdsLease(v.Primary) {
			v.InSyncReplicas = slices.DeleteFunc(v.InSyncReplicas, func(c parts.Member) bool { return c == member })
		}
	}
	for _, h := range m.config.group.Hosts() {
		member, ok := m.runningMember(h, m.view.Learners)
		if ok && !v.InSyncReplicas.Has(member) && len(v.Learners) < vacancies {
			v.Learners = append(v.Learners, member)
		}
	}
	v.Witnesses = m.config.chooseWitnesses(v.Primary.Host, func(h protocols.Host) (parts.Member, bool) {
		return m.runningMember(h, m.view.Witnesses)
	})
	return v
}

func (m *manager) Flush() {
	if m.hosts != nil && !m.viewChangePending {
		old, v := m.view, m.nextView()
		if v.Epoch != old.Epoch || !slices.Equal(v.InSyncReplicas, old.InSyncReplicas) ||
			!slices.Equal(v.Learners, old.Learners) || !slices.Equal(v.Witnesses, old.Witnesses) {
			m.viewChangePending = m.log.Propose(v)
		}
		wait := m.config.lease
		for _, c := range m.hosts {
			if left := c.expires - m.env.Now(); left > 0 {
				wait = min(wait, left)
			}
		}
		m.env.SetTimer(expiryTimer, wait)
	}
	m.log.Flush()
}

func (m *manager) Timeout(id protocols.TimerID) {
	if id != expiryTimer {
		m.log.Timeout(id)
	}
}

func (m *manager) Commit(i protocols.Index, e protocols.Entry) {
	m.view, m.viewChangePending = e.(*View), false
	m.env.Applied(i, func() uint64 { return m.view.Number })
	if m.hosts != nil {
		m.env.Count(viewChanges, 1)
		for _, h := range m.config.group.Hosts() {
			m.env.Send(m.config.group.AddrOf(h), &Lease{View: *m.view})
		}
	}
}

func (m *manager) Snapshot() protocols.Blob { return protocols.Blob{Data: wire.Marshal(nil, m.view)} }

func (m *manager) Restore(b protocols.Blob) {
	m.view = &View{}
	if _, err := wire.Unmarshal(b.Data, m.view); err != nil {
		panic(fmt.Sprintf("decode the view snapshot (%d bytes): %v", len(b.Data), err))
	}
}
