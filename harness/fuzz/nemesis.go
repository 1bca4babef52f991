package fuzz

import (
	"fmt"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

// maxFaults is the fault count at which a schedule gets no further temporary faults.
const maxFaults = 60

// nemesis generates the faults of one schedule.
type nemesis struct {
	generator
	spec        *trial.Spec
	cluster     *cluster.Cluster
	period      time.Duration
	serverCount int
	// leaderProbability is the probability that a fault targets the leader.
	leaderProbability float64
	maxFaultDuration  time.Duration
}

func newNemesis(d generator, s *trial.Spec, c *cluster.Cluster, period time.Duration) *nemesis {
	return &nemesis{
		generator: d, spec: s, cluster: c, period: period,
		serverCount:       len(c.Servers) + len(s.Spares),
		leaderProbability: d.pick(0.1, 0.5, 0.9),
		maxFaultDuration:  d.pick(200*ms, 600*ms, 2000*ms),
	}
}

func hostTarget(h int) fault.Target { return fault.Target(protocols.Host(h).String()) }

// generateFaults disables some kinds of fault and weights the others, which reaches states
// that a uniform mix does not (Groce et al., "Swarm Testing", 2012).
func (s *nemesis) generateFaults() (faults []fault.Fault) {
	var generators []func() []fault.Fault
	if s.cluster.Groups == 0 && s.chance(0.4) {
		return s.churnCoordinators()
	}
	if s.chance(0.3) { // most bugs are in recovery, and unrelated faults disturb these sequences
		generators = append(generators,
			s.pick(s.crashElectionWinners, s.restartOnSend, s.delayLinksOnSend, s.orphanClientRequests))
	}
	for len(generators) == 0 {
		for _, generate := range []func() []fault.Fault{
			s.crash, s.crashOnTrigger, s.powerLoss, s.pause, s.isolate, s.partition, s.cut, s.slowDown,
			s.injectMessageFaults, s.skewClock, s.failClient, s.transferLeadership,
			s.churnLeaders, s.crashElectionWinners, s.restartOnSend, s.delayLinksOnSend, s.orphanClientRequests,
		} {
			for range s.pick(0, 0, 0, 1, 1, 4) {
				generators = append(generators, generate)
			}
		}
	}
	for range 1 + s.IntN(s.pick(4, 12, 30)) {
		if len(faults) < maxFaults {
			faults = append(faults, s.pick(generators...)()...)
		}
	}
	if s.chance(0.25) { // delayed duplicates from one epoch then arrive in a later one
		faults = append(faults, fault.Fault{
			Kind: fault.Duplicate, For: s.period, Probability: 0.5, By: s.period / 2,
			Targets: [][]fault.Target{{fault.All}},
		})
	}
	return slices.Concat(faults, s.generateTimingFaults(), s.generatePermanentFaults())
}

func (s *nemesis) pickServer() fault.Target {
	if s.chance(s.leaderProbability) {
		return fault.Leader
	}
	return hostTarget(s.IntN(s.serverCount))
}

func (s *nemesis) pickClient() fault.Target {
	return fault.Target(fmt.Sprintf("c%d", 1+s.IntN(s.spec.Clients.Count)))
}

func (s *nemesis) pickHost() fault.Target {
	if s.chance(0.2) {
		return s.pickClient()
	}
	return s.pickServer()
}

// newFault returns a fault that starts and ends within s.period.
func (s *nemesis) newFault(kind fault.Kind, targets ...fault.Target) fault.Fault {
	at := s.uniformMicroseconds(0, s.period-ms)
	duration := s.uniformMicroseconds(ms, s.maxFaultDuration)
	if s.chance(0.3) {
		duration = s.logUniformDuration(50 * ms)
	}
	return fault.Fault{Kind: kind, At: at, For: min(duration, s.period-at), Targets: [][]fault.Target{targets}}
}

func singleFault(f fault.Fault) []fault.Fault { return []fault.Fault{f} }

func (s *nemesis) crash() []fault.Fault { return singleFault(s.newFault(fault.Crash, s.pickServer())) }
func (s *nemesis) pause() []fault.Fault { return singleFault(s.newFault(fault.Pause, s.pickServer())) }
func (s *nemesis) isolate() []fault.Fault {
	return singleFault(s.newFault(fault.Isolate, s.pickServer()))
}

func (s *nemesis) powerLoss() []fault.Fault { return singleFault(s.newFault(fault.Crash, fault.All)) }

// crashOnTrigger fails a server between a write and its fsync, just after an election,
// or as one type of message leaves or arrives.
func (s *nemesis) crashOnTrigger() []fault.Fault {
	f := s.newFault(s.pick(fault.Crash, fault.Crash, fault.Isolate, fault.Pause), s.pickServer())
	f.When.Event = s.pick(fault.Sends, fault.Sends, fault.Receives, fault.Persists, fault.Checkpoints, fault.Leads)
	if f.When.Event != fault.Checkpoints && f.When.Event != fault.Leads && s.chance(0.8) {
		f.When.Message = s.pick(s.cluster.Kinds...).Name()
	}
	if s.chance(0.5) {
		f.Targets = [][]fault.Target{{fault.Any}}
	}
	return singleFault(f)
}

func (s *nemesis) partition() []fault.Fault {
	f := s.newFault(fault.Partition)
	f.Targets = make([][]fault.Target, 2)
	for h := range s.serverCount {
		side := s.IntN(2)
		f.Targets[side] = append(f.Targets[side], hostTarget(h))
	}
	// Clients that are left out reach both sides.
	for c := range s.spec.Clients.Count * s.IntN(2) {
		side := s.IntN(2)
		f.Targets[side] = append(f.Targets[side], fault.Target(fmt.Sprintf("c%d", c+1)))
	}
	if len(f.Targets[0]) == 0 || len(f.Targets[1]) == 0 {
		return s.isolate()
	}
	if s.chance(0.5) {
		return singleFault(f)
	}
	// A second recovery then finds the state of the other side.
	next := s.newFault(s.pick(fault.Crash, fault.Isolate), fault.Leader)
	next.At = f.At + f.For - s.logUniformDuration(f.For).Truncate(time.Microsecond) + time.Microsecond
	return []fault.Fault{f, next}
}

func (s *nemesis) cut() []fault.Fault {
	f := s.newFault(fault.Cut)
	f.Targets = [][]fault.Target{{s.pickHost()}, {s.pick(s.pickHost(), s.pickHost(), fault.All)}}
	f.OneWay = s.chance(0.5)
	if s.chance(0.5) {
		slices.Reverse(f.Targets)
	}
	return singleFault(f)
}

func (s *nemesis) slowDown() []fault.Fault {
	kind := s.pick(fault.Slow, fault.SlowDisk, fault.SlowDisk, fault.SlowCPU, fault.Loss)
	f := s.newFault(kind, s.pick(s.pickServer(), s.pickServer(), fault.All))
	switch f.Kind {
	case fault.SlowCPU:
		f.Factor = s.pick(10., 100, 1000)
	case fault.Loss:
		f.Probability = s.pick(0.05, 0.3)
	default:
		f.By = s.logUniformDuration(500 * ms)
	}
	return singleFault(f)
}

func (s *nemesis) injectMessageFaults() []fault.Fault {
	f := s.newFault(s.pick(fault.Drop, fault.Duplicate, fault.Reorder), s.pick(s.pickHost(), fault.All))
	f.Probability = s.pick(0.05, 0.25, 0.5)
	if s.chance(0.3) {
		f.At, f.For = 0, s.period
	}
	if f.Kind != fault.Drop {
		f.By = s.pick(5*ms, 50*ms, 400*ms, 1500*ms)
	}
	return singleFault(f)
}

func (s *nemesis) skewClock() []fault.Fault {
	f := s.newFault(fault.Clock, s.pickServer())
	f.Factor = s.pick(0.25, 0.5, 2, 8)
	if drift := s.cluster.Promise.MaxDrift; drift > 0 {
		f.Factor = s.pick(1-drift, 1+drift)
	}
	return singleFault(f)
}

func (s *nemesis) failClient() []fault.Fault {
	return singleFault(s.newFault(s.pick(fault.Crash, fault.Pause, fault.Isolate), s.pickClient()))
}

func (s *nemesis) transferLeadership() []fault.Fault {
	if !s.cluster.Promise.SupportsLeaderTransfer {
		return s.crash()
	}
	f := s.newFault(fault.Transfer, hostTarget(s.IntN(s.serverCount)))
	f.For = 0
	return singleFault(f)
}

// generateMembershipChanges generates memberships among the replicas and the spares.
func (d generator) generateMembershipChanges(s *trial.Spec, faultPeriod time.Duration) (faults []fault.Fault) {
	hosts := len(s.Replicas) + len(s.Spares)
	for range 1 + d.IntN(4) {
		var members []fault.Target
		for _, h := range d.Perm(hosts)[:1+d.IntN(min(hosts, 5))] {
			members = append(members, hostTarget(h))
		}
		at := d.uniformMilliseconds(0, faultPeriod)
		faults = append(faults, fault.Fault{Kind: fault.Members, At: at, Targets: [][]fault.Target{members}})
	}
	return faults
}

// generatePermanentFaults generates the faults that never heal. They leave Promise.Quorum members
// healthy, with which the protocol must make progress.
func (s *nemesis) generatePermanentFaults() (faults []fault.Fault) {
	promise, n := s.cluster.Promise, len(s.spec.Replicas)
	tolerated := n - promise.Quorum(n)
	if tolerated == 0 || len(s.spec.Faults) > 0 || s.chance(0.5) {
		return nil
	}
	if promise.SupportsDiskLoss && s.chance(0.3) {
		return singleFault(s.newFault(fault.Wipe, hostTarget(s.IntN(n))))
	}
	faultyHosts := slices.DeleteFunc(s.Perm(n), func(h int) bool {
		return promise.FixedLeader && h == int(s.spec.Leader)
	})
	for _, h := range faultyHosts[:1+s.IntN(tolerated)] {
		f := s.newFault(s.pick(fault.Crash, fault.Pause, fault.Isolate, fault.Cut), hostTarget(h))
		f.For = 0
		if f.Kind == fault.Cut && !promise.ToleratesPartialPartitions {
			f.Kind = fault.Isolate
		} else if f.Kind == fault.Cut {
			f.Targets, f.OneWay = append(f.Targets, []fault.Target{hostTarget(s.IntN(n))}), s.chance(0.5)
			if s.chance(0.5) {
				slices.Reverse(f.Targets)
			}
		}
		faults = append(faults, f)
	}
	return faults
}
