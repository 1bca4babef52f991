// Package explain replays a simulation to show one operation, or one time interval,
// as a space-time diagram.
package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

// OperationSelector selects a completed operation by its latency rank.
type OperationSelector string

// The selectors.
const (
	Median  OperationSelector = "median"
	P99     OperationSelector = "p99"
	Slowest OperationSelector = "slowest"
)

// ErrNoOperation means that no operation of the measured period completed.
var ErrNoOperation = errors.New("no operation completed in this run")

// Replay simulates a stored run again, without tracing.
func Replay(
	ctx context.Context, spec trial.Spec, p protocols.Protocol,
) (*cluster.Cluster, *trial.Outcome, error) {
	c, err := cluster.New(spec, p, nil)
	if err != nil {
		return nil, nil, err
	}
	outcome, err := sim.Run(ctx, c, sim.Options{DisableTracing: true})
	return c, outcome, err
}

// DiagramOperations returns a diagram with the critical path for each selector.
func DiagramOperations(
	ctx context.Context, c *cluster.Cluster, o *trial.Outcome, selectors ...OperationSelector,
) (diagrams []results.Diagram, err error) {
	latencies := make([]time.Duration, 0, len(o.History.Ops))
	for op := range completedOperations(c, o) {
		latencies = append(latencies, op.Return-op.ScheduledAt)
	}
	if len(latencies) == 0 {
		return nil, ErrNoOperation
	}
	slices.Sort(latencies)
	var builders []*diagramBuilder
	for _, selector := range selectors {
		op := selector.selectFrom(completedOperations(c, o), latencies)
		b := newDiagramBuilder(c, op.ScheduledAt, op.Return, op.ID.Client())
		b.op, b.Title = op, fmt.Sprintf("The %s operation: %v", selector, op.Command())
		builders = append(builders, b)
	}
	if err := fillDiagrams(ctx, c, o, builders...); err != nil {
		return nil, err
	}
	for _, b := range builders {
		diagrams = append(diagrams, b.Diagram)
	}
	return diagrams, nil
}

// completedOperations yields the completed operations of the measured period.
func completedOperations(c *cluster.Cluster, o *trial.Outcome) iter.Seq[*history.Op] {
	return func(yield func(*history.Op) bool) {
		for i := range o.History.Ops {
			if op := &o.History.Ops[i]; op.ScheduledAt >= c.Warmup && op.Finished() && !yield(op) {
				return
			}
		}
	}
}

// selectFrom takes operations and their sorted latencies. Of those within 0.05% of the
// rank, it returns the earliest, which needs the shortest replay.
func (s OperationSelector) selectFrom(ops iter.Seq[*history.Op], latencies []time.Duration) *history.Op {
	rank, tolerance := len(latencies)-1, len(latencies)/2000
	switch s {
	case Median:
		rank /= 2
	case P99:
		rank = rank * 99 / 100
	case Slowest:
		tolerance = 0
	}
	low, high := latencies[rank-tolerance], latencies[rank+tolerance]
	var earliest *history.Op
	for op := range ops {
		latency := op.Return - op.ScheduledAt
		if latency >= low && latency <= high && (earliest == nil || op.Return < earliest.Return) {
			earliest = op
		}
	}
	return earliest
}

// DiagramFault shows the servers' messages from o.Faults[index] until the next leader
// serves, or else for two election timeouts.
func DiagramFault(
	ctx context.Context, c *cluster.Cluster, o *trial.Outcome, index int,
) (results.Diagram, error) {
	if index >= len(o.Faults) {
		return results.Diagram{}, fmt.Errorf("this run has %d faults, not %d", len(o.Faults), index+1)
	}
	f := &o.Faults[index]
	start := c.Warmup + f.Start
	end, summary := start+2*c.Options.Settings().ElectionMax, "No new leader was elected."
	if i := slices.IndexFunc(o.Leaders, func(l trial.LeaderChange) bool { return l.At > start }); i >= 0 {
		end = o.Leaders[i].At
		summary = fmt.Sprintf("%v became leader %s later.", o.Leaders[i].Host, formatMilliseconds(end-start))
	}
	firstReturn := history.Never
	for i := range o.History.Ops {
		if op := &o.History.Ops[i]; op.Call > start {
			firstReturn = min(firstReturn, op.Return)
		}
	}
	if firstReturn == history.Never {
		summary += " No later operation completed."
	} else {
		summary += fmt.Sprintf(" Of the operations called after the fault, the first completed %s after it.",
			formatMilliseconds(firstReturn-start))
	}
	margin := (end - start) / 10
	b := newDiagramBuilder(c, start-margin, end+margin, 0)
	b.Title = "Around " + c.DescribeFault(f)
	b.Summary = fmt.Sprintf("The fault fired at %s. %s", formatMilliseconds(f.Start), summary)
	err := fillDiagrams(ctx, c, o, b)
	return b.Diagram, err
}

// DiagramRun shows a simulation from its start to end, with each message named by label.
func DiagramRun(
	ctx context.Context, c *cluster.Cluster, o *trial.Outcome, end time.Duration,
	label func(protocols.Message) string,
) (results.Diagram, error) {
	b := newDiagramBuilder(c, 0, end, 0)
	b.label = label
	err := fillDiagrams(ctx, c, o, b)
	return b.Diagram, err
}

func formatMilliseconds(d time.Duration) string { return results.Mean.Format(results.Milliseconds(d)) }

// summarizeBreakdown lists the components of an operation's latency, the largest first.
func summarizeBreakdown(b trace.LatencyBreakdown, op *history.Op, paths protocols.SlowPaths) string {
	type component struct {
		duration    time.Duration
		description string
	}
	components := []component{
		{b.Wire, "on the wire"}, {b.Disk, "waiting for fsync"}, {b.Queue, "queued for a CPU"},
		{b.Work, "in CPU work"}, {b.Waiting, "waiting for a timer or for other operations"},
	}
	slices.SortStableFunc(components, func(a, b component) int { return cmp.Compare(b.duration, a.duration) })
	latency := op.Return - op.ScheduledAt
	var phrases []string
	for _, c := range components {
		if c.duration > 0 {
			percent := 100 * float64(c.duration) / float64(latency)
			phrases = append(phrases,
				fmt.Sprintf("%s (%.0f%%) %s", formatMilliseconds(c.duration), percent, c.description))
		}
	}
	text := fmt.Sprintf("It took %s over %d hops (%g RTTs): %s.",
		formatMilliseconds(latency), b.Hops, float64(b.Hops)/2, strings.Join(phrases, ", "))
	switch op.Path {
	case protocols.PathDefault:
		return text
	case protocols.PathFast:
		return text + " It finished on the fast path."
	}
	reason := strings.ReplaceAll(paths.PathName(op.Path), "_", " ")
	return fmt.Sprintf("%s It left the fast path (%s).", text, reason)
}
