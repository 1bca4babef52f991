package leader

import (
	"slices"
	"testing"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

var testGroup = protocols.Group{Members: []protocols.Host{0, 1, 2}, Spares: []protocols.Host{3}}

func TestProgressTransitions(t *testing.T) {
	ack := func(i protocols.Index) func(*Progress) { return func(p *Progress) { p.RecordAck(i) } }
	reject := func(prev, next protocols.Index) func(*Progress) {
		return func(p *Progress) { p.RecordRejection(prev, next) }
	}
	for _, c := range []struct {
		name          string
		state         progressState
		event         func(*Progress)
		match, next   protocols.Index
		expectedState progressState
	}{
		{"ack within the pipeline", stateReplicate, ack(7), 7, 10, stateReplicate},
		{"stale ack", stateReplicate, ack(3), 5, 10, stateReplicate},
		{"rejection", stateReplicate, reject(8, 7), 5, 7, stateProbe},
		{"rejection below Match", stateReplicate, reject(4, 2), 5, 10, stateReplicate},
		{"rejection of the probe", stateProbe, reject(9, 4), 3, 4, stateProbe},
		{"rejection of an earlier message", stateProbe, reject(8, 4), 5, 10, stateProbe},
		{"ack of an earlier message", stateProbe, ack(7), 7, 10, stateProbe},
		{"ack of the probe", stateProbe, ack(9), 9, 10, stateCatchUp},
	} {
		p := Progress{Match: 5, Next: 10, state: c.state}
		c.event(&p)
		if p.Match != c.match || p.Next != c.next || p.state != c.expectedState {
			t.Errorf("%s: Match, Next, state = %d, %d, %d, expected %d, %d, %d",
				c.name, p.Match, p.Next, p.state, c.match, c.next, c.expectedState)
		}
	}
}

func TestProbeAfterStalledTicks(t *testing.T) {
	p := Progress{Match: 5, Next: 10}
	var due []bool
	for tick := range 6 {
		if tick == 3 {
			p.RecordAck(6)
		}
		p.tick(9, 2)
		due = append(due, p.takeProbe())
	}
	if expected := []bool{false, false, true, false, false, true}; !slices.Equal(due, expected) {
		t.Errorf("probes due at each tick = %v, expected %v", due, expected)
	}
}

func TestNewIncarnationResetsProgress(t *testing.T) {
	tracker := NewProgressTracker(testGroup, 9)
	old, wiped := parts.Member{Host: 1}, parts.Member{Host: 1, Incarnation: 1}
	tracker.RecordReply(old).RecordAck(9)
	if p := tracker.RecordReply(wiped); p.Match != 0 || p.state != stateProbe {
		t.Errorf("new incarnation has Match %d and state %d, expected 0 and stateProbe", p.Match, p.state)
	}
	tracker.RecordReply(wiped).RecordAck(9)
	if p := tracker.RecordReply(old); p != nil || tracker.Match(old) != 0 {
		t.Errorf("old incarnation has Progress %+v and Match %d, expected nil and 0", p, tracker.Match(old))
	}
}

func TestNextConfigurationWaitsForLearner(t *testing.T) {
	tracker, target := NewProgressTracker(testGroup, 100), []protocols.Host{0, 1, 3}
	for _, match := range []protocols.Index{0, 89, 90} {
		tracker.ByHost(3).RecordAck(match)
		next, ok := tracker.NextConfiguration(
			parts.InitialVoters(testGroup.Members), target, 100, &ElectionOptions{CatchUpGap: 10})
		if ok != (match == 90) || ok && !slices.Equal(next.Hosts(), target) {
			t.Errorf("learner at %d of 100 with CatchUpGap 10: NextConfiguration = %v, %t", match, next, ok)
		}
	}
}
