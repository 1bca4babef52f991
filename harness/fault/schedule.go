package fault

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Schedule injects a list of faults. Its times count from the end of the warm-up. After each
// Step, the runtime applies the Conditions to its hosts and links.
type Schedule struct {
	Conditions
	// Injected holds every fault that has fired, in order.
	Injected []InjectedFault

	hostInfos    []HostInfo
	leaders      LeaderLookup
	waiting      []pendingFault // by time
	armed        []Fault        // past their time, waiting for their trigger
	wipeCounts   []uint32
	members      *protocols.Reconfigure
	triggerCache []triggerCacheEntry
}

// pendingFault is a fault that is due at a time. If a host has triggered it, it then fires.
type pendingFault struct {
	Fault
	due         time.Duration
	triggered   bool
	triggerHost protocols.Host
}

// NewSchedule returns a schedule in which nothing has fired.
func NewSchedule(faults []Fault, hostInfos []HostInfo, leaders LeaderLookup) *Schedule {
	s := &Schedule{hostInfos: hostInfos, leaders: leaders, wipeCounts: make([]uint32, len(hostInfos))}
	for _, f := range faults {
		s.waiting = append(s.waiting, pendingFault{Fault: f, due: f.At})
	}
	slices.SortStableFunc(s.waiting, func(a, b pendingFault) int { return cmp.Compare(a.due, b.due) })
	for _, m := range hostInfos {
		if len(m.Roles) > 0 {
			s.ServerCount++
		}
	}
	return s
}

// NextTime returns the time of the next Step, or Forever.
func (s *Schedule) NextTime() time.Duration {
	next := Forever
	if len(s.waiting) > 0 {
		next = s.waiting[0].due
	}
	for _, f := range s.Active {
		next = min(next, f.End)
	}
	return next
}

// Step ends or starts the one fault that is due at NextTime, and prefers an end.
// It returns the fault if it was injected.
func (s *Schedule) Step() *InjectedFault {
	now := s.NextTime()
	if i := slices.IndexFunc(s.Active, func(f InjectedFault) bool { return f.End == now }); i >= 0 {
		s.Active = slices.Delete(s.Active, i, i+1)
		return nil
	}
	f := s.waiting[0]
	s.waiting = s.waiting[1:]
	if f.When.Event != "" && !f.triggered {
		s.armed, s.triggerCache = append(s.armed, f.Fault), s.triggerCache[:0]
		return nil
	}
	return s.inject(f.Fault, now, f.triggerHost)
}

// triggerCacheEntry caches which hosts may trigger a fault with one event.
type triggerCacheEntry struct {
	event       TriggerEvent
	messageType wire.Type
	hosts       uint64 // the last bit stands for all later hosts
}

func hostBit(h protocols.Host) uint64 { return 1 << min(h, 63) }

// HasTrigger reports whether a fault may be waiting for this event at host h.
// It is called for every message, so its result is cached.
func (s *Schedule) HasTrigger(h protocols.Host, event TriggerEvent, m protocols.Message) bool {
	if len(s.armed) == 0 {
		return false
	}
	kind := wire.TypeOf(m)
	for i := range s.triggerCache {
		if known := &s.triggerCache[i]; known.messageType == kind && known.event == event {
			return known.hosts&hostBit(h) != 0
		}
	}
	found := triggerCacheEntry{event: event, messageType: kind}
	for i := range s.armed {
		if f := &s.armed[i]; f.When.matches(event, m) {
			for _, t := range slices.Concat(f.Targets...) {
				found.hosts |= s.candidateHostMask(t)
			}
		}
	}
	s.triggerCache = append(s.triggerCache, found)
	return found.hosts&hostBit(h) != 0
}

// candidateHostMask returns the hosts that a target can stand for, now or later.
func (s *Schedule) candidateHostMask(t Target) uint64 {
	if h := slices.IndexFunc(s.hostInfos, func(m HostInfo) bool { return m.Name == string(t) }); h >= 0 {
		return hostBit(protocols.Host(h))
	} else if t == Any || t == Leader {
		return 1<<s.ServerCount - 1
	}
	return math.MaxUint64
}

func (t *Trigger) matches(event TriggerEvent, m protocols.Message) bool {
	return t.Event == event && (t.Message == "" || m != nil && wire.Name(m) == t.Message)
}

// FireTriggers handles an event at host h; m is its message or record, or nil. It
// reports whether that triggered a fault, which NextTime then includes.
func (s *Schedule) FireTriggers(now time.Duration, h protocols.Host, event TriggerEvent, m protocols.Message) bool {
	for i := range s.armed {
		f := s.armed[i]
		if !f.When.matches(event, m) || !slices.Contains(slices.Concat(s.resolveTargets(&f, h)...), h) {
			continue
		}
		s.armed, s.triggerCache = slices.Delete(s.armed, i, i+1), s.triggerCache[:0]
		s.enqueue(pendingFault{f, now + f.When.After, true, h})
		return true
	}
	return false
}

func (s *Schedule) enqueue(f pendingFault) {
	i, _ := slices.BinarySearchFunc(s.waiting, f.due, func(p pendingFault, due time.Duration) int {
		return cmp.Compare(p.due, due)
	})
	s.waiting = slices.Insert(s.waiting, i, f)
}

func (s *Schedule) inject(f Fault, now time.Duration, trigger protocols.Host) *InjectedFault {
	injected := InjectedFault{Fault: f, Hosts: s.resolveTargets(&f, trigger), Start: now, End: now + f.For}
	switch {
	case f.Kind == Members:
		s.members = &protocols.Reconfigure{Members: injected.Hosts[0]}
	case f.Kind == Wipe:
		for _, h := range injected.Hosts[0] {
			s.wipeCounts[h]++
		}
	case f.Kind != Transfer && f.For == 0:
		injected.End = Forever
	}
	if f.Kind != Members && f.Kind != Transfer {
		s.Active = append(s.Active, injected)
	}
	if next := now + f.Every; f.Every > 0 && next < f.Until {
		s.enqueue(pendingFault{Fault: f, due: next})
	}
	s.Injected = append(s.Injected, injected)
	return &injected
}

// WipeCount returns how often a host's disk has been wiped. A host that restarts
// with a higher count than it had starts from an empty disk.
func (s *Schedule) WipeCount(h protocols.Host) uint32 { return s.wipeCounts[h] }

// TargetMembership returns the operator's latest request for members, which a restarted
// host is told again, or nil.
func (s *Schedule) TargetMembership() *protocols.Reconfigure { return s.members }
