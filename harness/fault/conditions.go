package fault

import (
	"cmp"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// Conditions are the active faults. Overlapping faults add up, and the end of
// one never heals another.
type Conditions struct {
	Active []InjectedFault
	// ServerCount is the number of server hosts; the rest are the clients'.
	ServerCount int
}

// HostState is what the faults do to one host.
type HostState struct {
	Down, Paused bool
	DiskDelay    time.Duration
	// CPUFactor and ClockRate are 1 on a healthy host.
	CPUFactor, ClockRate float64
	// ClockOffset is the sum of the steps of the host's clock.
	ClockOffset time.Duration
}

// Host returns the state of a host.
func (c *Conditions) Host(h protocols.Host) HostState {
	s := HostState{CPUFactor: 1, ClockRate: 1}
	for i := range c.Active {
		f := &c.Active[i]
		if f.groupIndex(h) < 0 {
			continue
		}
		switch f.Kind {
		case Crash, Wipe:
			s.Down = true
		case Pause:
			s.Paused = true
		case SlowDisk:
			s.DiskDelay += f.By
		case SlowCPU:
			s.CPUFactor += f.Factor - 1
		case Clock:
			s.ClockRate = cmp.Or(f.Factor, s.ClockRate)
			s.ClockOffset += f.By
		}
	}
	return s
}

// LinkState is what the faults do to messages from one host to another. The
// zero LinkState is a healthy link.
type LinkState struct {
	Cut   bool
	Delay time.Duration
	// The probabilities of the faults with these names.
	Loss, Drop, Duplicate, Reorder float64
	// MaxExtraDelay is the most that a duplicated or reordered message is held back.
	MaxExtraDelay time.Duration
}

// Link returns the state of the link from one host to another.
func (c *Conditions) Link(from, to protocols.Host) LinkState {
	var s LinkState
	for i := range c.Active {
		f := &c.Active[i]
		a, b := f.groupIndex(from), f.groupIndex(to)
		if from == to || a < 0 && b < 0 {
			continue
		}
		switch f.Kind {
		case Isolate:
			s.Cut = s.Cut || a >= 0 && int(to) < c.ServerCount || b >= 0 && int(from) < c.ServerCount
		case Partition:
			s.Cut = s.Cut || a >= 0 && b >= 0 && a != b
		case Cut:
			s.Cut = s.Cut || f.coversLink(from, to)
		case SlowLink:
			if f.coversLink(from, to) {
				s.Delay += f.By
			}
		case Slow:
			s.Delay += f.By
		case Loss:
			s.Loss = UnionProbability(s.Loss, f.Probability)
		case Drop:
			s.Drop = UnionProbability(s.Drop, f.Probability)
		case Duplicate:
			s.Duplicate, s.MaxExtraDelay = UnionProbability(s.Duplicate, f.Probability), max(s.MaxExtraDelay, f.By)
		case Reorder:
			s.Reorder, s.MaxExtraDelay = UnionProbability(s.Reorder, f.Probability), max(s.MaxExtraDelay, f.By)
		}
	}
	return s
}

// DeliveryOutcome is what a link does to one message: it arrives OnTime, or Late, or both, or never.
type DeliveryOutcome struct {
	OnTime     bool
	ExtraDelay time.Duration
}

// SampleDelivery samples the outcome for one message.
func (s *LinkState) SampleDelivery(r *protocols.Rand) DeliveryOutcome {
	switch {
	case r.Float64() < s.Drop:
		return DeliveryOutcome{}
	case r.Float64() < s.Reorder:
		return DeliveryOutcome{ExtraDelay: protocols.UniformDuration(r, 1, max(s.MaxExtraDelay, 1))}
	case r.Float64() < s.Duplicate:
		return DeliveryOutcome{OnTime: true, ExtraDelay: protocols.UniformDuration(r, 1, max(s.MaxExtraDelay, 1))}
	}
	return DeliveryOutcome{OnTime: true}
}

// UnionProbability returns the probability of at least one of two independent events.
func UnionProbability(p, q float64) float64 {
	return p + float64(q*(1-p)) // the conversion forbids a fused multiply-add
}

func (f *InjectedFault) groupIndex(h protocols.Host) int {
	return slices.IndexFunc(f.Hosts, func(group []protocols.Host) bool { return slices.Contains(group, h) })
}

// coversLink reports whether a link joins the fault's two groups, in a direction that it affects.
func (f *InjectedFault) coversLink(from, to protocols.Host) bool {
	joins := func(a, b protocols.Host) bool {
		return slices.Contains(f.Hosts[0], a) && slices.Contains(f.Hosts[1], b)
	}
	return joins(from, to) || !f.OneWay && joins(to, from)
}
