package fuzz

import (
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
)

// churnCoordinators generates a whole schedule for a protocol without elections. Any replica may
// coordinate a command there, and recovers it when it restarts or suspects another. So the schedule
// keeps changing who can reach whom, and interrupts exchanges, until one command has been through
// several partial recoveries with different quorums.
func (s *nemesis) churnCoordinators() (faults []fault.Fault) {
	roundTrip := s.spec.LongestRTT() + s.spec.Disk.Fsync.Median()
	if probability := s.pick(0, 0.1, 0.3); probability > 0 {
		faults = append(faults, fault.Fault{
			Kind: fault.Drop, For: s.period, Probability: probability, Targets: [][]fault.Target{{fault.All}},
		})
	}
	for at := s.uniformMilliseconds(0, 100*ms); at < s.period && len(faults) < maxFaults; {
		// The minority is cut off for long enough to be suspected.
		partition := fault.Fault{Kind: fault.Partition, At: at, For: s.uniformMilliseconds(160*ms, 350*ms)}
		partition.Targets = make([][]fault.Target, 2)
		minority := 1 + s.IntN(max((len(s.spec.Replicas)-1)/2, 1))
		for i, h := range s.Perm(len(s.spec.Replicas)) {
			side := min(i/minority, 1)
			partition.Targets[side] = append(partition.Targets[side], hostTarget(h))
		}
		if len(partition.Targets[1]) > 0 {
			faults = append(faults, partition)
		}
		for range s.IntN(4) {
			f := s.newFault(s.pick(fault.Crash, fault.Isolate), fault.Any)
			f.At, f.For = at, s.pick(time.Microsecond, s.uniformMilliseconds(160*ms, 350*ms))
			f.When.Event, f.When.Message = s.pick(fault.Sends, fault.Receives), s.pick(s.cluster.Kinds...).Name()
			faults = append(faults, f)
		}
		at += partition.For + s.pick(0, s.uniformMicroseconds(0, 4*roundTrip))
	}
	return faults
}
