package service

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// LeaderAnnouncer answers FindLeader. With Settings.NotifyClients it also notifies
// every earlier sender of FindLeader when this replica starts or stops serving.
type LeaderAnnouncer struct {
	// Epoch is zero while this replica does not serve.
	Epoch protocols.Epoch

	env      protocols.Env
	settings *protocols.Settings
	members  parts.Voters
	// subscribers is in order of arrival, and isSubscriber is the same set.
	subscribers  []protocols.Addr
	isSubscriber map[protocols.Addr]bool
}

// NewLeaderAnnouncer returns the announcer of a replica that does not serve.
func NewLeaderAnnouncer(env protocols.Env, s *protocols.Settings) LeaderAnnouncer {
	return LeaderAnnouncer{env: env, settings: s, isSubscriber: map[protocols.Addr]bool{}}
}

// Open starts serving in epoch e. members becomes Leader.Members.
func (a *LeaderAnnouncer) Open(e protocols.Epoch, members parts.Voters) {
	a.Epoch, a.members = e, members
	a.env.Leading(e)
	a.notifySubscribers(&Leader{Epoch: e, Members: members})
}

// Close stops serving.
func (a *LeaderAnnouncer) Close() {
	if a.Epoch != 0 {
		a.Epoch = 0
		a.env.Following()
		a.notifySubscribers(&NotLeader{})
	}
}

func (a *LeaderAnnouncer) notifySubscribers(m protocols.Message) {
	for _, to := range a.subscribers {
		a.env.Send(to, m)
	}
}

// HandleFindLeader replies if this replica serves.
func (a *LeaderAnnouncer) HandleFindLeader(from protocols.Addr, m *FindLeader) {
	a.replyToFindLeader(from, m, SeqSet{})
}

func (a *LeaderAnnouncer) replyToFindLeader(from protocols.Addr, m *FindLeader, pending SeqSet) {
	if a.settings.NotifyClients && !a.isSubscriber[from] {
		a.isSubscriber[from] = true
		a.subscribers = append(a.subscribers, from)
	}
	if a.Epoch != 0 {
		a.env.Send(from, &Leader{Epoch: a.Epoch, RequestedAt: m.SentAt, Members: a.members, Pending: pending})
	}
}
