package leader

import (
	"fmt"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// ElectionOptions are the options of every log that elects its leader.
type ElectionOptions struct {
	PreVote, CheckQuorum bool
	// FirstMin and FirstMax, unless zero, bound the first timeout after a start.
	FirstMin, FirstMax time.Duration
	// MaxTimerLag, unless zero, is the lateness at which an expiry is ignored.
	MaxTimerLag time.Duration
	// PollTimer makes a follower sleep a whole timeout before it looks for leader contact.
	PollTimer bool
	// StepDownWait is how long a leader that lost its quorum stays out of elections.
	StepDownWait time.Duration
	// CatchUpGap is how far behind a learner may be when it becomes a voter.
	CatchUpGap int
	// MinorityAdd refuses a change in which half of the members or more are new.
	MinorityAdd bool
}

// Declare binds the options to their names.
func (e *ElectionOptions) Declare(o *protocols.Options) {
	o.Bool(&e.PreVote, "pre_vote", true, "ask whether an election could be won before starting one")
	o.Bool(&e.CheckQuorum, "check_quorum", true,
		"a leader without a quorum steps down, and followers of a live leader refuse votes")
	o.Duration(&e.FirstMin, "first_election_min", 0,
		"shortest first timeout after a start; 0s: election_min")
	o.Duration(&e.FirstMax, "first_election_max", 0,
		"longest first timeout after a start; 0s: election_max")
	o.Duration(&e.MaxTimerLag, "oversleep", 0,
		"a follower whose timer is this late waits again; 0s: never").Fuzz("20ms")
	o.Bool(&e.PollTimer, "poll_election_timer", false,
		"a heartbeat does not restart the timer: a follower sleeps a whole timeout and then checks").Fuzz()
	o.Duration(&e.StepDownWait, "step_down_wait", 0,
		"how long a leader that lost its quorum stays out of elections").Fuzz("100ms")
	o.Int(&e.CatchUpGap, "catch_up_gap", 1000, 0,
		"entries by which a learner may trail the commit index when it becomes a voter").Fuzz("0")
	o.Bool(&e.MinorityAdd, "minority_add", false,
		"refuse a membership change in which half of the members or more are new").Fuzz()
}

// Plan checks the options against the settings, and returns what an elected
// log promises under them.
func (e *ElectionOptions) Plan(s protocols.Settings) (protocols.Promise, error) {
	if e.FirstMin == 0 {
		e.FirstMin = s.ElectionMin
	}
	if e.FirstMax == 0 {
		e.FirstMax = max(s.ElectionMax, e.FirstMin)
	}
	promise := ReadPromise(s)
	promise.SupportsLeaderTransfer, promise.SupportsReconfiguration, promise.SupportsDiskLoss = true, true, true
	promise.ToleratesPartialPartitions = e.PreVote && e.CheckQuorum
	if e.MinorityAdd {
		promise.RefusesMembership = refuseMajorityAdd
	}
	switch lease := s.ReadMode == protocols.ReadLease; {
	case e.FirstMax < e.FirstMin:
		return promise, protocols.Refuse("first_election_max",
			"%v must be at least first_election_min (%v)", e.FirstMax, e.FirstMin)
	case lease && !e.CheckQuorum:
		return promise, protocols.Refuse("check_quorum",
			"a lease is safe only while followers refuse votes; turn it on, or use read_mode index")
	case lease && e.FirstMin < s.ElectionMin:
		return promise, protocols.Refuse("first_election_min",
			"must be at least election_min with leases, or a restarted follower breaks its promise")
	}
	return promise, nil
}

// addsMajority reports whether MinorityAdd refuses a change from currentCount members to
// targetCount, of which addedCount are new. A single member could otherwise never grow.
func addsMajority(currentCount, targetCount, addedCount int) bool {
	return 2*addedCount >= targetCount && currentCount > 1
}

func refuseMajorityAdd(current, target []protocols.Host) error {
	added := slices.DeleteFunc(slices.Clone(target), func(h protocols.Host) bool { return slices.Contains(current, h) })
	if addsMajority(len(current), len(target), len(added)) {
		return fmt.Errorf("minority_add is true, and %d of the %d members are new", len(added), len(target))
	}
	return nil
}

// ElectionTimeout holds a replica's election timer, and the lease during which it
// rejects votes.
type ElectionTimeout struct {
	env                   protocols.Env
	settings              *protocols.Settings
	options               *ElectionOptions
	timeout               time.Duration
	deadline, lastContact protocols.Time
	leaseExpiry           protocols.Time
	suppressedUntil       protocols.Time
}

// NewElectionTimeout starts the timer. At bootstrap, that of g.Leader expires at once.
func NewElectionTimeout(
	env protocols.Env, g protocols.Group, boot protocols.Boot, s *protocols.Settings, o *ElectionOptions,
) ElectionTimeout {
	e := ElectionTimeout{env: env, settings: s, options: o}
	if !boot.Bootstrap {
		// It may have acknowledged a heartbeat, and so a lease, just before the crash.
		e.leaseExpiry = env.Now() + s.ElectionMin
	}
	if boot.Bootstrap && env.Self().Host == g.Leader {
		e.setTimer(0)
	} else {
		e.setTimer(protocols.UniformDuration(env.Rand(), o.FirstMin, o.FirstMax))
	}
	return e
}

func (e *ElectionTimeout) setTimer(d time.Duration) {
	e.timeout, e.deadline = d, e.env.Now()+d
	e.env.SetTimer(parts.ElectionTimer, d)
}

// Reset draws a new timeout.
func (e *ElectionTimeout) Reset() {
	e.setTimer(protocols.UniformDuration(e.env.Rand(), e.settings.ElectionMin, e.settings.ElectionMax))
}

// RecordLeaderContact resets the election timer, unless it polls. InLease is then true
// for Settings.ElectionMin, which the leader's read lease depends on.
func (e *ElectionTimeout) RecordLeaderContact() {
	if !e.options.PollTimer {
		e.Reset()
	}
	e.lastContact = e.env.Now()
	e.leaseExpiry = e.lastContact + e.settings.ElectionMin
}

// InLease reports whether the last leader contact was less than ElectionMin ago.
func (e *ElectionTimeout) InLease() bool { return e.env.Now() < e.leaseExpiry }

// LeaseExpiry returns when InLease becomes false.
func (e *ElectionTimeout) LeaseExpiry() protocols.Time { return e.leaseExpiry }

// SuppressElections keeps a leader that lost its quorum out of elections for StepDownWait.
func (e *ElectionTimeout) SuppressElections() {
	e.suppressedUntil = e.env.Now() + e.options.StepDownWait
}

// HandleExpiry restarts the timer after it fired, and reports whether a replica
// that does not lead should campaign.
func (e *ElectionTimeout) HandleExpiry() bool {
	now := e.env.Now()
	timerLagged := e.options.MaxTimerLag > 0 && now-e.deadline > e.options.MaxTimerLag
	hadContact := e.options.PollTimer && now-e.lastContact < e.timeout
	e.Reset()
	return !timerLagged && !hadContact && now >= e.suppressedUntil
}
