// Package check decides whether a history is linearizable or strictly serializable,
// and returns a counterexample if it is not.
package check

import (
	"fmt"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/results"
)

// Verdict is the outcome of a check.
type Verdict = results.Verdict

// The verdicts.
const (
	OK        = results.VerdictOK
	Violation = results.VerdictViolation
	// Unknown says that the check gave up at a limit.
	Unknown = results.VerdictUnknown
)

// Result is a verdict with its counterexample.
type Result struct {
	Verdict Verdict
	// Reason explains a verdict other than OK in one line.
	Reason string
	// Evidence holds the operations that cannot be ordered.
	Evidence []Evidence
}

// History checks a history of either single commands or transactions.
func History(h *history.History) Result {
	if len(h.Steps) > 0 {
		return StrictlySerializable(h)
	}
	return Linearizable(h)
}

// Outcome checks a run: its history, and the invariants that its nodes violated.
func Outcome(o *trial.Outcome) Result {
	result := History(&o.History)
	if len(o.Violations) > 0 && result.Verdict != Violation {
		return Result{Verdict: Violation, Reason: o.Violations[0]}
	}
	return result
}

// Evidence is one operation of a violation.
type Evidence struct {
	// Process names its client, and Text its request and response.
	Process, Text string
	// Call and Return order it. Return is history.Never if it had no answer.
	Call, Return time.Duration
	// When formats that interval.
	When string
}

// String returns the reason and then the evidence, a line each.
func (r Result) String() string {
	lines := []string{r.Reason}
	for _, e := range r.Evidence {
		lines = append(lines, fmt.Sprintf("  %s  %s  (%s)", e.Process, e.Text, e.When))
	}
	return strings.Join(lines, "\n")
}

func newEvidence(h *history.History, o *history.Op) Evidence {
	return Evidence{
		Process: fmt.Sprintf("c%d", o.ID.Client()+1), Text: h.Describe(o),
		Call: o.Call, Return: o.Return, When: formatInterval(o.Call, o.Return),
	}
}

func formatInterval(call, ret time.Duration) string {
	if ret == history.Never {
		return fmt.Sprintf("from %v, never answered", call)
	}
	return fmt.Sprintf("%v to %v", call, ret)
}
