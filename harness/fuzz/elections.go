package fuzz

import (
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
)

// churnLeaders fails successive leaders, each as it campaigns or soon after it starts to serve.
func (s *nemesis) churnLeaders() []fault.Fault {
	first := s.newFault(s.pick(fault.Crash, fault.Isolate), fault.Leader)
	faults, when := singleFault(first), fault.Trigger{Event: fault.Leads}
	if s.chance(0.6) {
		when = fault.Trigger{Event: s.pick(fault.Sends, fault.Receives), Message: s.pick(s.cluster.Kinds...).Name()}
	}
	for range 1 + s.IntN(6) {
		f := s.newFault(s.pick(fault.Crash, fault.Crash, fault.Isolate), fault.Any)
		f.At, f.When = min(first.At+s.logUniformDuration(time.Second), s.period), when
		faults = append(faults, f)
	}
	return faults
}

// forceElection isolates the leader. It usually also pauses two followers and cuts their link,
// so that they become candidates at nearly the same time.
func (s *nemesis) forceElection() []fault.Fault {
	f := s.newFault(fault.Isolate, fault.Leader)
	f.For = s.uniformMilliseconds(200*ms, 500*ms)
	if s.chance(0.3) {
		return singleFault(f)
	}
	rtt := s.spec.LongestRTT().Truncate(time.Microsecond)
	pauseBoth := fault.Fault{Kind: fault.Pause, At: min(f.At+rtt, s.period), For: f.For - rtt}
	pauseOne, cut := pauseBoth, pauseBoth
	pauseBoth.Targets = [][]fault.Target{{fault.Follower, fault.Follower}}
	pauseOne.Targets = [][]fault.Target{{fault.Follower}}
	pauseOne.For += s.uniformMicroseconds(0, rtt+3*s.spec.Disk.Fsync.Median())
	cut.Kind, cut.Targets = fault.Cut, [][]fault.Target{{fault.Follower}, {fault.Follower}}
	cut.For += s.logUniformDuration(time.Second)
	return []fault.Fault{f, pauseBoth, pauseOne, cut}
}

// crashElectionWinners fails successive winners of elections, before or while they replicate
// their logs. That leaves the replicas with uncommitted suffixes from many epochs.
func (s *nemesis) crashElectionWinners() []fault.Fault {
	faults := s.forceElection()
	roundTrip := s.spec.LongestRTT() + s.spec.Disk.Fsync.Median()
	for range 2 + s.IntN(8) {
		f := s.newFault(s.pick(fault.Crash, fault.Isolate, fault.Isolate), fault.Any)
		f.At, f.For = faults[0].At, s.uniformMilliseconds(100*ms, s.pick(500*ms, 1500*ms))
		f.When = fault.Trigger{Event: fault.Wins, After: s.pick(0, s.uniformMicroseconds(0, 5*roundTrip))}
		faults = append(faults, f)
	}
	return faults
}

// restartOnSend crashes a host for 1 µs after it sends a given message type, so that it handles
// the replies with only its durable state. Each type has its own trigger, or frequent types would
// consume those of rare ones such as votes.
func (s *nemesis) restartOnSend() []fault.Fault {
	faults := s.forceElection()
	target := s.pick(fault.Any, fault.Leader, hostTarget(s.IntN(s.serverCount)))
	for _, kind := range s.cluster.Kinds {
		for range s.pick(0, 0, 2) {
			f := s.newFault(fault.Crash, target)
			f.At, f.For = min(faults[0].At+s.pick(100*ms, faults[0].For), s.period), time.Microsecond
			f.When = fault.Trigger{Event: fault.Sends, Message: kind.Name()}
			faults = append(faults, f)
		}
	}
	return faults
}

// delayLinksOnSend delays a host's links for several election timeouts after it sends a given
// message type. The replies then arrive after it has sent newer requests.
func (s *nemesis) delayLinksOnSend() []fault.Fault {
	faults := s.forceElection()
	roundTrip := s.spec.LongestRTT() + s.spec.Network.Jitter.Max() + 3*s.spec.Disk.Fsync.Median()
	for _, kind := range s.cluster.Kinds {
		if s.chance(0.3) {
			f := s.newFault(fault.Slow, fault.Any)
			f.At, f.For = min(faults[0].At+100*ms, s.period), roundTrip.Truncate(time.Microsecond)
			f.By = s.uniformMilliseconds(300*ms, 1200*ms)
			f.When = fault.Trigger{Event: fault.Sends, Message: kind.Name(), After: 50 * time.Microsecond}
			faults = append(faults, f)
		}
	}
	return faults
}

// orphanClientRequests crashes a client whose operations reached only some servers.
// One recovery may miss them, and the next one find them.
func (s *nemesis) orphanClientRequests() []fault.Fault {
	first, client := s.newFault(fault.Isolate, fault.Leader), s.pickClient()
	first.At, first.For = first.At/4, 400*ms
	second := first
	second.At += first.For + s.uniformMilliseconds(0, 300*ms)
	linkCut := fault.Fault{Kind: fault.Cut, At: first.At, For: first.For}
	linkCut.Targets = [][]fault.Target{{client}, {hostTarget(s.IntN(s.serverCount))}}
	clientCrash := fault.Fault{Kind: fault.Crash, At: first.At + 100*ms, For: s.period - first.At}
	clientCrash.Targets = [][]fault.Target{{client}}
	return []fault.Fault{first, linkCut, clientCrash, second}
}
