package sidecar

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quorumlab/quorumlab/harness/external"
	"github.com/quorumlab/quorumlab/protocols"
)

// router sends the commands of one client host to the leader. Like a real client, it
// learns of a new leader only by asking the members after a timeout, an error or a reply
// with a higher term.
type router struct {
	*sidecar
	members []external.Client // by host
	// nearestMember is where each client of this host sends follower reads and local reads.
	nearestMember map[protocols.ClientID]protocols.Host
	route         atomic.Pointer[route]

	mu sync.Mutex
	// isSearching is true from the suspicion of a leader until a member claims to lead.
	isSearching   bool
	searchStarted *sync.Cond
}

// route is an immutable belief about the leader.
type route struct {
	host protocols.Host
	term protocols.Epoch
	// isUsable is false before the first search, and while host reports that it has no leader.
	isUsable bool
	// superseded ends when another host is found to lead.
	superseded context.Context
	supersede  context.CancelFunc
}

func newRouter(s *sidecar, members []external.Client) *router {
	r := &router{sidecar: s, members: members, nearestMember: map[protocols.ClientID]protocols.Host{}}
	for _, id := range s.cluster.Hosts[s.Host].Clients {
		r.nearestMember[id] = s.system.Config.ReplicasNearClient(id)[0]
	}
	r.searchStarted = sync.NewCond(&r.mu)
	first := &route{}
	first.superseded, first.supersede = context.WithCancel(context.Background())
	r.route.Store(first)
	for h := range members {
		go r.pollMember(protocols.Host(h))
	}
	return r
}

// retryInterval is the pause between two status requests to a member, and before a retry.
func (r *router) retryInterval() time.Duration { return r.settings.Heartbeat / 4 }

func (r *router) startSearch() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isSearching {
		r.isSearching = true
		r.searchStarted.Broadcast()
	}
}

func (r *router) pollMember(h protocols.Host) {
	for {
		r.mu.Lock()
		if !r.isSearching {
			r.searchStarted.Wait()
		}
		r.mu.Unlock()
		if r.members[h].IsConnected() {
			status, err := r.getStatus(r.members[h], r.settings.ClientTimeout+r.cluster.LongestRTT())
			if err == nil {
				r.recordStatus(h, status)
			}
		}
		if !r.sleep(r.retryInterval(), nil) {
			return
		}
	}
}

func (r *router) recordStatus(h protocols.Host, status external.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := *r.route.Load()
	switch {
	case h == next.host:
		// A follower forwards commands, so it remains usable until the leader is found.
		next.isUsable = status.HasLeader
		if status.IsLeader {
			next.term, r.isSearching = status.Term, false
		}
	case status.IsLeader && status.Term > next.term:
		defer next.supersede()
		next = route{host: h, term: status.Term, isUsable: true}
		next.superseded, next.supersede = context.WithCancel(context.Background())
		r.isSearching = false
	}
	r.route.Store(&next)
}

// execute returns the command's result, or nil if a write's outcome is unknown or ctx has
// ended. It repeats a command only if that is a read, or had no effect.
func (r *router) execute(ctx context.Context, command *protocols.Command) *protocols.Result {
	readsNearby := !command.Writes() &&
		(r.settings.ReadMode == protocols.ReadFollower || r.settings.ReadMode == protocols.ReadLocal)
	for ctx.Err() == nil && r.ctx.Err() == nil {
		current := r.route.Load()
		member, isUsable := r.members[current.host], current.isUsable
		if readsNearby {
			if nearest := r.members[r.nearestMember[command.ID.Client()]]; nearest.IsConnected() {
				member, isUsable = nearest, true
			}
		}
		if !isUsable || !member.IsConnected() {
			r.startSearch()
			r.sleep(r.retryInterval(), current.superseded.Done())
			continue
		}
		result, term, err := r.attempt(ctx, member, current, readsNearby, command)
		if err != nil || term > current.term {
			r.startSearch()
		}
		switch {
		case err == nil:
			return &result
		case errors.Is(err, external.ErrFatal):
			r.fail(err)
			return nil
		case command.Writes() && !errors.Is(err, external.ErrRejected):
			return nil
		case !readsNearby:
			r.sleep(r.retryInterval(), current.superseded.Done())
		}
		readsNearby = false
	}
	return nil
}

// attempt sends the command once. After each client_timeout it searches for the leader, and
// it gives up only once another host leads, since a slow write cannot be sent again.
func (r *router) attempt(
	ctx context.Context, member external.Client, current *route, isNearby bool, command *protocols.Command,
) (protocols.Result, protocols.Epoch, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(r.settings.ClientTimeout, func() {
		defer cancel()
		for ticks := time.Tick(r.settings.ClientTimeout); !isNearby; {
			r.startSearch()
			select {
			case <-ticks:
			case <-current.superseded.Done():
				return
			case <-ctx.Done():
				return
			}
		}
	})
	defer timer.Stop()
	return member.Execute(ctx, command)
}
