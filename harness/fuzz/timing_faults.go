package fuzz

import (
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/protocols"
)

// generateTimingFaults adds repeating faults, slow links and clock steps to a quarter of the
// schedules. They have a random stream of their own, so they do not alter the other faults.
func (s *nemesis) generateTimingFaults() (faults []fault.Fault) {
	own := *s
	own.generator = generator{protocols.NewRand(s.spec.Seed, "timing faults", 0)}
	for range own.pick(0, 0, 0, 0, 0, 0, 1, 3) {
		faults = append(faults, own.pick(own.flap, own.slowLink, own.stepClock)())
	}
	return faults
}

// flap repeats a fault, and ends its last repetition within s.period.
func (s *nemesis) flap() fault.Fault {
	f := s.newFault(s.pick(fault.Isolate, fault.Isolate, fault.Pause, fault.Crash), s.pickServer())
	f.At /= 2
	f.For = min(f.For, s.period/4)
	f.Every, f.Until = f.For+s.uniformMilliseconds(20*ms, 400*ms), s.period-f.For
	return f
}

func (s *nemesis) slowLink() fault.Fault {
	f := s.newFault(fault.SlowLink, s.pickServer())
	f.Targets = append(f.Targets, []fault.Target{s.pickHost()})
	f.By, f.OneWay = s.logUniformDuration(500*ms), s.chance(0.5)
	return f
}

// stepClock steps a clock in either direction and back, unless safety depends on clocks.
func (s *nemesis) stepClock() fault.Fault {
	if s.cluster.Promise.MaxDrift > 0 {
		return s.slowLink()
	}
	f := s.newFault(fault.Clock, s.pickServer())
	f.By = s.pick[time.Duration](-1, 1) * s.logUniformDuration(2000*ms)
	return f
}
