package fault

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

const second = time.Second

// newTestSchedule has replicas n1 to n3, led by n2, and the client host c1.
func newTestSchedule(faults ...Fault) *Schedule {
	replica := []protocols.Role{protocols.Replica}
	hosts := []HostInfo{{"n1", "east", replica}, {"n2", "west", replica}, {"n3", "east", replica}, {"c1", "east", nil}}
	return NewSchedule(faults, hosts, func() []protocols.Host { return []protocols.Host{1} })
}

func (s *Schedule) advanceTo(now time.Duration) {
	for s.NextTime() <= now {
		s.Step()
	}
}

// parseTargets reads groups such as "n1 n2|n3".
func parseTargets(text string) (groups [][]Target) {
	for group := range strings.SplitSeq(text, "|") {
		var targets []Target
		for name := range strings.FieldsSeq(group) {
			targets = append(targets, Target(name))
		}
		groups = append(groups, targets)
	}
	return groups
}

func TestEndOfOneFaultKeepsAnOverlappingOne(t *testing.T) {
	s := newTestSchedule(
		Fault{Kind: SlowDisk, At: 2 * second, For: 3 * second, By: 20, Targets: parseTargets("n1")},
		Fault{Kind: SlowDisk, At: 1 * second, For: 2 * second, By: 10, Targets: parseTargets("n1")},
	)
	for now, expected := range []time.Duration{0, 10, 30, 20, 20, 0} {
		s.advanceTo(time.Duration(now) * second)
		if actual := s.Host(0).DiskDelay; actual != expected {
			t.Errorf("DiskDelay at %d s = %v, expected %v", now, actual, expected)
		}
	}
	if next := s.NextTime(); next != Forever {
		t.Errorf("NextTime = %v, expected Forever", next)
	}
}

func TestTargetsResolveAtInjection(t *testing.T) {
	for targets, expected := range map[string]string{
		"leader": "[[n2]]", "follower": "[[n1]]", "follower follower": "[[n1 n3]]", "N3": "[[n3]]", "witness": "[[n1]]",
		"east": "[[n1 n3]]", "all": "[[n1 n2 n3]]", "clients": "[[n4]]", "manager": "[[]]", "leader|follower": "[[n2] [n1]]",
	} {
		injected := newTestSchedule(Fault{Kind: Pause, Targets: parseTargets(targets)}).Step()
		if actual := fmt.Sprint(injected.Hosts); actual != expected {
			t.Errorf("%s resolved to %s, expected %s", targets, actual, expected)
		}
	}
	crash := Fault{Kind: Crash, Targets: parseTargets("follower")}
	s := newTestSchedule(crash, crash)
	s.advanceTo(0)
	if !s.Host(0).Down || s.Host(1).Down || !s.Host(2).Down {
		t.Errorf("two crashes of a follower hit %v, expected n1 and n3", s.Injected)
	}
}

func TestCutLinks(t *testing.T) {
	for _, test := range []struct {
		fault    Fault
		expected []string
	}{
		{Fault{Kind: Isolate, Targets: parseTargets("n1")}, []string{"0>1", "0>2", "1>0", "2>0"}},
		{Fault{Kind: Partition, Targets: parseTargets("n1|n2 c1")}, []string{"0>1", "0>3", "1>0", "3>0"}},
		{Fault{Kind: Cut, Targets: parseTargets("n1|n3")}, []string{"0>2", "2>0"}},
		{Fault{Kind: Cut, OneWay: true, Targets: parseTargets("n3|n1")}, []string{"2>0"}},
	} {
		s := newTestSchedule(test.fault)
		s.Step()
		if actual := s.listLinks(func(l LinkState) bool { return l.Cut }); !slices.Equal(actual, test.expected) {
			t.Errorf("%+v cut %v, expected %v", test.fault, actual, test.expected)
		}
	}
}

func (s *Schedule) listLinks(match func(LinkState) bool) (links []string) {
	for from := range protocols.Host(len(s.hostInfos)) {
		for to := range protocols.Host(len(s.hostInfos)) {
			if match(s.Link(from, to)) {
				links = append(links, fmt.Sprintf("%d>%d", from, to))
			}
		}
	}
	return links
}

func TestTriggerFiresOnceForItsTarget(t *testing.T) {
	trigger := Trigger{Event: Wins, After: second}
	s := newTestSchedule(Fault{Kind: Crash, At: second, When: trigger, Targets: parseTargets("n3")})
	if s.HasTrigger(2, Wins, nil) {
		t.Error("the trigger is armed before Fault.At")
	}
	s.advanceTo(second)
	if !s.HasTrigger(2, Wins, nil) || s.FireTriggers(2*second, 0, Wins, nil) || s.FireTriggers(2*second, 2, Leads, nil) {
		t.Error("expected a trigger for n3 and the event wins alone")
	}
	if !s.FireTriggers(2*second, 2, Wins, nil) || s.FireTriggers(2*second, 2, Wins, nil) {
		t.Error("expected the trigger to fire exactly once")
	}
	if injected := s.Step(); injected.Start != 3*second || injected.End != Forever {
		t.Errorf("injected from %v to %v, expected from 3s to Forever", injected.Start, injected.End)
	}
}

func TestWipeAndMembershipOutlastTheirFaults(t *testing.T) {
	s := newTestSchedule(Fault{Kind: Wipe, Targets: parseTargets("n1")}, Fault{Kind: Members, Targets: parseTargets("n2 n3")})
	s.advanceTo(0)
	if s.Host(0).Down || s.WipeCount(0) != 1 || s.WipeCount(1) != 0 {
		t.Errorf("after a wipe, n1 is %+v with WipeCount %d; expected up, and 1", s.Host(0), s.WipeCount(0))
	}
	if actual := s.TargetMembership().Members; !reflect.DeepEqual(actual, []protocols.Host{1, 2}) {
		t.Errorf("TargetMembership = %v, expected n2 and n3", actual)
	}
}

func TestRepeatedFault(t *testing.T) {
	f := Fault{Kind: Pause, At: second, For: second, Every: 3 * second, Until: 10 * second, Targets: parseTargets("n1")}
	s := newTestSchedule(f)
	var pausedAt []int
	for now := range 15 {
		s.advanceTo(time.Duration(now) * second)
		if s.Host(0).Paused {
			pausedAt = append(pausedAt, now)
		}
	}
	if expected := []int{1, 4, 7}; !slices.Equal(pausedAt, expected) || f.CountOccurrences() != len(expected) {
		t.Errorf("paused at %v s with CountOccurrences %d, expected %v", pausedAt, f.CountOccurrences(), expected)
	}
}

func TestSlowLinkAffectsOnlyItsEnds(t *testing.T) {
	s := newTestSchedule(Fault{Kind: SlowLink, By: second, Targets: parseTargets("east|west")})
	s.Step()
	actual := s.listLinks(func(l LinkState) bool { return l.Delay == second })
	if expected := []string{"0>1", "1>0", "1>2", "2>1"}; !slices.Equal(actual, expected) {
		t.Errorf("slow links are %v, expected %v", actual, expected)
	}
}

func TestClockStepsAddUpAndKeepTheRate(t *testing.T) {
	s := newTestSchedule(
		Fault{Kind: Clock, Factor: 2, Targets: parseTargets("n1")},
		Fault{Kind: Clock, By: -second, Every: second, Until: 3 * second, Targets: parseTargets("n1")},
	)
	s.advanceTo(5 * second)
	if state := s.Host(0); state.ClockOffset != -3*second || state.ClockRate != 2 {
		t.Errorf("got %+v, expected ClockOffset -3s and ClockRate 2", state)
	}
}
