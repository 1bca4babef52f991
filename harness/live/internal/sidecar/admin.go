package sidecar

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quorumlab/quorumlab/harness/external"
	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/protocols"
)

const (
	// idlePollInterval applies until the first fault, so that polling costs a healthy member little.
	idlePollInterval = 100 * time.Millisecond
	// maxPollInterval bounds the error of the leadership times after the first fault.
	maxPollInterval = 10 * time.Millisecond
	adminInterval   = 20 * time.Millisecond
)

// administrator acts as the operator for one host: it reports when the member leads,
// and carries out transfers and membership changes. Its connections bypass the shaper.
type administrator struct {
	*sidecar
	members []external.Client // by host
	peers   []string
	// isLeader is the member's latest status.
	isLeader atomic.Bool

	// pollWakeup and adminWakeup end the waits of the two loops after a new config.
	pollWakeup, adminWakeup chan struct{}

	mu sync.Mutex
	// hasFaults is set from the first fault, and needsReconfiguration from the first
	// that changes the membership.
	hasFaults, needsReconfiguration bool
	targetMembers                   []protocols.Host
	transferTo                      protocols.Host
	transferDeadline                time.Time
	isJoinRequested                 bool
	// joinPeers is the configuration with which this host may start as a new member.
	joinPeers map[string]string
}

func startAdministrator(s *sidecar, hasResponded *atomic.Bool) (*administrator, error) {
	a := &administrator{sidecar: s, peers: s.config.Load().Peers}
	a.pollWakeup, a.adminWakeup = make(chan struct{}, 1), make(chan struct{}, 1)
	for h := range protocols.Host(len(s.cluster.Servers)) {
		member, err := s.system.Connect(s.clientAddress(h), s.tlsConfig())
		if err != nil {
			return nil, err
		}
		a.members = append(a.members, member)
		if int(h) < len(s.cluster.Replicas) {
			a.targetMembers = append(a.targetMembers, h)
		}
	}
	go a.pollLeadership(hasResponded)
	go func() {
		for a.sleep(adminInterval, a.adminWakeup) {
			a.administer()
		}
	}()
	return a, nil
}

func (a *administrator) recordConfig(config *control.NodeConfig) {
	a.mu.Lock()
	defer a.mu.Unlock()
	signal(a.pollWakeup)
	signal(a.adminWakeup)
	a.hasFaults = a.hasFaults || len(config.Faults) > 0 || config.Request != nil
	isWipe := func(f fault.InjectedFault) bool { return f.Kind == fault.Wipe }
	a.needsReconfiguration = a.needsReconfiguration || slices.ContainsFunc(config.Faults, isWipe)
	if config.Request == nil {
		return
	}
	switch request := config.Request.Request().(type) {
	case *protocols.Transfer:
		a.transferTo, a.transferDeadline = request.To, time.Now().Add(a.settings.ElectionMax)
	case *protocols.Reconfigure:
		a.targetMembers, a.needsReconfiguration = request.Members, true
	}
}

func (a *administrator) isTargetMember(h protocols.Host) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Contains(a.targetMembers, h)
}

// requestJoin returns the peers with which to start this host's member, or nil if the
// cluster has not added it yet.
func (a *administrator) requestJoin() map[string]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	peers := a.joinPeers
	a.joinPeers, a.isJoinRequested = nil, peers == nil && slices.Contains(a.targetMembers, a.Host)
	return peers
}

func (a *administrator) pollInterval() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.hasFaults || !a.hasOrigin() {
		return min(max(a.settings.Heartbeat/10, 2*time.Millisecond), maxPollInterval)
	}
	return idlePollInterval
}

// pollLeadership reports when the member wins an election, and when it has applied an
// entry of its term. Before the load starts, only the experiment's first leader reports.
func (a *administrator) pollLeadership(hasResponded *atomic.Bool) {
	var lastTerm protocols.Epoch // the latest seen as a follower, or reported as the leader
	for a.sleep(a.pollInterval(), a.pollWakeup) {
		status, err := a.getStatus(a.members[a.Host], a.settings.ElectionMax)
		if err != nil {
			a.isLeader.Store(false)
			continue
		}
		hasResponded.Store(true)
		wasLeader := a.isLeader.Swap(status.IsLeader)
		switch {
		case !status.IsLeader:
			lastTerm = status.Term
		case !a.hasOrigin() && (a.Host != a.cluster.Leader || !a.isClusterReady()):
		default:
			if !wasLeader {
				a.report(host.Report{Kind: host.Elected})
			}
			if status.Term > lastTerm {
				lastTerm = status.Term
				a.report(host.Report{Kind: host.Leading, Epoch: status.Term})
			}
		}
	}
}

func (a *administrator) report(r host.Report) {
	r.From.Host = a.Host
	a.send(&control.StatusMessage{Event: control.Observed, Reports: []control.Report{{At: a.Now(), Report: r}}})
}

// isClusterReady reports whether every initial member serves clients and has a leader.
func (a *administrator) isClusterReady() bool {
	return !slices.ContainsFunc(a.members[:len(a.cluster.Replicas)], func(member external.Client) bool {
		status, err := a.getStatus(member, a.settings.ElectionMax)
		return err != nil || !status.HasLeader
	})
}

// administer takes the next step towards the requested leader and members. A step that
// fails is repeated by the next call.
func (a *administrator) administer() {
	a.mu.Lock()
	target, needsReconfiguration, needsJoin := a.targetMembers, a.needsReconfiguration, a.isJoinRequested
	transferTo, needsTransfer := a.transferTo, time.Now().Before(a.transferDeadline)
	a.mu.Unlock()
	if !a.hasOrigin() {
		transferTo, needsTransfer = a.cluster.Leader, true
	}
	needsTransfer = needsTransfer && transferTo != a.Host

	ctx, cancel := context.WithTimeout(a.ctx, a.settings.ElectionMax+4*a.cluster.LongestRTT())
	defer cancel()
	if needsJoin {
		a.prepareJoin(ctx)
	}
	if !a.isLeader.Load() || !needsTransfer && !needsReconfiguration {
		return
	}
	self := a.members[a.Host]
	members, err := self.ListMembers(ctx)
	if err != nil {
		return
	}
	if m := a.findMember(members, transferTo); needsTransfer && m != nil && m.HasStarted && !m.IsLearner {
		_ = self.TransferLeadership(ctx, m.ID)
	} else if needsReconfiguration {
		_ = a.reconfigure(ctx, members, target)
	}
}

func (a *administrator) findMember(members []external.MemberInfo, h protocols.Host) *external.MemberInfo {
	for i, m := range members {
		if m.PeerAddress == a.peers[h] {
			return &members[i]
		}
	}
	return nil
}

// reconfigure makes one change, as the leader: it adds members through learners before it
// removes any, and transfers the leadership rather than remove itself.
func (a *administrator) reconfigure(ctx context.Context, members []external.MemberInfo, target []protocols.Host) error {
	self := a.members[a.Host]
	isTarget := func(m external.MemberInfo) bool {
		return slices.ContainsFunc(target, func(h protocols.Host) bool { return a.peers[h] == m.PeerAddress })
	}
	for _, m := range members {
		if m.IsLearner && isTarget(m) {
			return self.PromoteLearner(ctx, m.ID)
		} else if m.IsLearner {
			return self.RemoveMember(ctx, m.ID)
		}
	}
	for _, h := range target {
		if a.findMember(members, h) == nil {
			return self.AddLearner(ctx, a.peers[h])
		}
	}
	if !slices.Contains(target, a.Host) {
		// The choice is random, since any one of the targets may be down.
		return self.TransferLeadership(ctx, a.findMember(members, target[rand.IntN(len(target))]).ID)
	}
	for _, m := range members {
		if !isTarget(m) {
			return self.RemoveMember(ctx, m.ID)
		}
	}
	return nil
}

// prepareJoin asks the leader for the members. It removes this host's previous member, if
// there is one, and sets joinPeers once the leader has added the host again.
func (a *administrator) prepareJoin(ctx context.Context) {
	index := slices.IndexFunc(a.members, func(member external.Client) bool {
		if !member.IsConnected() {
			return false
		}
		status, err := a.getStatus(member, idlePollInterval+a.cluster.LongestRTT())
		return err == nil && status.IsLeader
	})
	if index < 0 {
		return
	}
	members, _ := a.members[index].ListMembers(ctx)
	self := a.findMember(members, a.Host)
	if self == nil {
		return
	}
	if self.HasStarted {
		_ = a.members[index].RemoveMember(ctx, self.ID)
		return
	}
	peers := map[string]string{}
	for h := range protocols.Host(len(a.members)) {
		if a.findMember(members, h) != nil {
			peers[h.String()] = a.peers[h]
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.isJoinRequested {
		a.joinPeers, a.isJoinRequested = peers, false
	}
}
