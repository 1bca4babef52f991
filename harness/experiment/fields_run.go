package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
)

func (s *setup) runFields() []field {
	return []field{
		{path: "runtime", value: enumType(trial.Sim, trial.Live).bind(&s.runtime), defaultText: "sim"},
		{path: "repeats", value: countRange(1, MaxRuns).bind(&s.repeats), defaultText: "3"},
		{path: "seed", value: seedType.bind(&s.Seed), defaultText: "1"},
		{path: "warmup", value: durationType.bind(&s.Warmup), defaultText: "1s"},
		{path: "duration", value: durationRange(time.Millisecond, maxDuration).bind(&s.Duration), defaultText: "10s"},
		{path: "audit", value: boolType.bind(&s.Audit), resolve: func(*node) error {
			if s.Audit && s.runtime == trial.Live {
				return errNeedsSimulator
			}
			return nil
		}},
		{path: "read_mode", value: binding{decode: func(n *node) (err error) {
			s.options, err = appendOption(s.options, "read_mode", "read_mode", n)
			return err
		}}},
		{path: "options", value: binding{decode: func(n *node) (err error) {
			s.options, err = appendOptions(s.options, n)
			return err
		}}},
	}
}

// studyKeys describe a study and not its runs, so they cannot be swept.
var studyKeys = []string{
	"name", "about", "sweep", "cases", "studies", "charts", "claim", "published", "protocols", "sensitivity",
}

func (s *setup) studyFields() (fields []field) {
	for _, key := range studyKeys {
		fields = append(fields, field{path: key})
	}
	return append(fields, field{
		path: "study.length", isDerived: true, value: durationType.bind(&s.Duration),
		caption:         func() string { return fmt.Sprintf("%d × %v", s.repeats, s.Duration) },
		captionRequires: []string{"duration", "repeats"},
	})
}

var errNeedsSimulator = errors.New("needs the simulator; remove it or use `runtime: sim`")

var seedType = scalarType[uint64]{
	parse: func(text string) (uint64, error) {
		seed, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return 0, fmt.Errorf("%q is not a seed; write a whole number such as 1", text)
		}
		return seed, nil
	},
	format:   func(seed uint64) string { return strconv.FormatUint(seed, 10) },
	toNumber: toFloat[uint64],
}

// timing holds the timeouts that all protocols share.
type timing struct{ electionMin, electionMax, heartbeat time.Duration }

// timingKeys are the keys of the timing section. Each is also the name of a protocol option.
var timingKeys = []string{"election_min", "election_max", "heartbeat"}

// variables returns the timeouts in the order of timingKeys.
func (t *timing) variables() []*time.Duration {
	return []*time.Duration{&t.electionMin, &t.electionMax, &t.heartbeat}
}

func (s *setup) timingFields() []field {
	t := &s.timing
	return []field{
		{path: "timing.election_min", value: timeoutType.bind(&t.electionMin), resolve: s.resolveTiming},
		{
			path: "timing.election_max", value: timeoutType.bind(&t.electionMax),
			caption: func() string {
				return formatIf(len(s.Faults) > 0, "election timeout %v to %v", t.electionMin, t.electionMax)
			},
			captionRequires: []string{"faults", "timing.election_min"},
		},
		{path: "timing.heartbeat", value: timeoutType.bind(&t.heartbeat)},
		{path: "drain", value: durationType.bind(&s.Drain), resolve: func(n *node) error {
			if n == nil {
				s.Drain = max(2*time.Second, 4*t.electionMax)
			}
			return nil
		}},
	}
}

// derive returns t with its absent timeouts derived from those that are set, or else from the
// longest round trip of spec.
func (t timing) derive(spec *trial.Spec) timing {
	t.electionMin = cmp.Or(t.electionMin, t.electionMax/2)
	if t.electionMin == 0 {
		const step = 30 * time.Millisecond
		roundTrips := (5*(spec.LongestRTT()+spec.Disk.Fsync.Median()) + step - 1).Truncate(step)
		t.electionMin = max(150*time.Millisecond, roundTrips, 3*t.heartbeat)
	}
	t.electionMax = cmp.Or(t.electionMax, 2*t.electionMin)
	t.heartbeat = cmp.Or(t.heartbeat, t.electionMin/3)
	return t
}

// resolveTiming derives the absent timeouts, and passes all three to every protocol as options.
func (s *setup) resolveTiming(*node) error {
	t := &s.timing
	s.givenTiming, *t = *t, t.derive(&s.Spec)
	for i, timeout := range t.variables() {
		path := "timing." + timingKeys[i]
		value := protocols.OptionValue{Name: timingKeys[i], Value: units.FormatDuration(*timeout)}
		origin := cmp.Or(s.tree.get(path), s.tree.get("timing"), s.tree)
		s.options = slices.Insert(s.options, i, option{value, path, origin})
	}
	return nil
}
