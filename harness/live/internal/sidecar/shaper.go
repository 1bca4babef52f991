package sidecar

import (
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/netmodel"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
	"github.com/quorumlab/quorumlab/protocols"
)

// needsShaper reports whether the experiment delays, limits or cuts any link.
func needsShaper(c *cluster.Cluster) bool {
	isLinkFault := func(f fault.Fault) bool {
		return !slices.Contains([]fault.Kind{fault.Crash, fault.Wipe, fault.Pause, fault.Transfer, fault.Members}, f.Kind)
	}
	return c.LongestRTT() > 0 || c.Network.Jitter.Max() > 0 || c.Network.Loss > 0 || c.Network.Bandwidth > 0 ||
		slices.ContainsFunc(c.Faults, isLinkFault)
}

// chunk is the bytes of one read from a connection. Empty data is the end of the stream.
type chunk struct {
	pipe    *pipe
	data    []byte
	arrival time.Duration
}

// shaper delays chunks as the network model delays frames. A byte stream cannot lose
// bytes, so a cut link stalls its senders until the cut ends.
type shaper struct {
	cluster *cluster.Cluster
	alarm   *platform.Alarm

	mu            sync.Mutex
	faultsChanged *sync.Cond
	// uncutFaults omits the cuts, under which the interfaces would drop chunks.
	faults, uncutFaults fault.Conditions
	interfaces          map[protocols.Host]*netmodel.Interface[chunk] // by sender
	// inFlight is sorted by arrival.
	inFlight []chunk
	alarmAt  time.Duration
}

func newShaper(c *cluster.Cluster) (s *shaper, err error) {
	s = &shaper{cluster: c, interfaces: map[protocols.Host]*netmodel.Interface[chunk]{}, alarmAt: fault.Forever}
	s.faultsChanged = sync.NewCond(&s.mu)
	s.faults.ServerCount, s.uncutFaults.ServerCount = len(c.Servers), len(c.Servers)
	s.alarm, err = platform.NewAlarm(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.alarmAt = fault.Forever
		s.deliverDue()
	})
	return s, err
}

func (s *shaper) setFaults(active []fault.InjectedFault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults.Active = active
	s.uncutFaults.Active = slices.DeleteFunc(slices.Clone(active), func(f fault.InjectedFault) bool {
		return f.Kind == fault.Isolate || f.Kind == fault.Partition || f.Kind == fault.Cut
	})
	s.faultsChanged.Broadcast()
}

// send blocks while the link is cut, and then queues c for its pipe.
func (s *shaper) send(from, to protocols.Host, c chunk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.faults.Link(from, to).Cut {
		s.faultsChanged.Wait()
	}
	if s.interfaces[from] == nil {
		s.interfaces[from] = netmodel.NewInterface[chunk](s.cluster, from, 0, &s.uncutFaults, s)
	}
	now := platform.Now()
	s.interfaces[from].Send(now, now, to, len(c.data), c)
	s.deliverDue()
}

// Deliver implements netmodel.Sink.
func (s *shaper) Deliver(c chunk, arrival time.Duration) {
	c.arrival = arrival
	index := sort.Search(len(s.inFlight), func(i int) bool { return s.inFlight[i].arrival > arrival })
	s.inFlight = slices.Insert(s.inFlight, index, c)
}

// Drop implements netmodel.Sink. The model drops a frame when TCP would reset the connection.
func (s *shaper) Drop(c chunk) { c.pipe.abort() }

func (s *shaper) deliverDue() {
	now, next := platform.Now(), fault.Forever
	for _, nic := range s.interfaces {
		nic.Advance(now)
		next = min(next, nic.NextDeadline())
	}
	for len(s.inFlight) > 0 && s.inFlight[0].arrival <= now {
		s.inFlight[0].pipe.enqueue(s.inFlight[0].data)
		s.inFlight[0], s.inFlight = chunk{}, s.inFlight[1:]
	}
	if len(s.inFlight) > 0 {
		next = min(next, s.inFlight[0].arrival)
	}
	if next < s.alarmAt {
		s.alarmAt = next
		s.alarm.Set(next - platform.Now())
	}
}
