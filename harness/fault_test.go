package harness_test

import (
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/results"
)

// The isolated leader's lease outlasts the next leader's election only if its clock steps back.
func TestBackwardClockStepMakesALeaseReadStale(t *testing.T) {
	const keys = `protocols: [raft, multipaxos], duration: 1500ms, options: {read_mode: lease},
		clients: {count: 8, rate: 1000}, workload: {keys: 1, reads: 90%},
		faults: [{at: 200ms, isolate: n1}, {at: 200ms, cut: [n1, [c1, c2]]}, {at: 210ms, clock: n1, by: -2s}]`
	for _, r := range run(t, keys) {
		if r.Verdict != results.VerdictViolation || !strings.Contains(r.ExpectedViolationReason, "a clock steps by -2s") {
			t.Errorf("%s: verdict %s with the reason %q, expected a violation that the step explains",
				r.Label, r.Verdict, r.ExpectedViolationReason)
		}
	}
	for _, override := range []string{"faults.2.by=0s", "options.read_mode=index"} {
		for _, r := range run(t, keys, override) {
			if r.Verdict != results.VerdictOK || r.ExpectedViolationReason != "" {
				t.Errorf("%s with %s: verdict %s with the reason %q, expected ok", r.Label, override,
					r.Verdict, r.ExpectedViolationReason)
			}
		}
	}
}

func TestSlowLinkAndRepeatedFaultInBothRuntimes(t *testing.T) {
	runs := run(t, `protocols: [raft], duration: 600ms, drain: 1m, clients: {rate: 200}, timing: {election_min: 5s},
		sweep: {runtime: [sim, live]}, faults: [{at: 0s, slow_link: [n1, [n2, n3]], by: 20ms},
		{at: 100ms, pause: n3, for: 50ms, every: 200ms}, {at: 50ms, clock: n2, by: -1s}]`)
	for _, r := range runs {
		requireInRange(t, r, results.P50, 40, map[results.Runtime]float64{results.RuntimeSim: 44,
			results.RuntimeLive: 5000}[r.Runtime])
		if len(r.Faults) != 5 {
			t.Errorf("%s: injected %v, expected three pauses and two other faults", r.Runtime, r.Faults)
		}
	}
}
