// Package fuzz searches for safety and liveness bugs with random fault schedules,
// and shrinks the schedules that find one.
package fuzz

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/internal/audit"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

// Property is the class of check that a schedule failed.
type Property string

// The properties.
const (
	// Consistency is linearizability or strict serializability of the clients' history.
	Consistency Property = "consistency"
	// Invariant is an audit check or a protocol's assertion.
	Invariant Property = "invariant"
	// Liveness is progress and convergence after the faults have healed.
	Liveness Property = "liveness"
)

// Failure is a schedule whose verdict is a violation or unknown.
type Failure struct {
	Spec     trial.Spec
	Property Property
	check.Result
}

// RunSchedule runs one schedule under every check. It returns nil if all pass, and the
// number of operations that were run.
func RunSchedule(ctx context.Context, p protocols.Protocol, spec trial.Spec, o sim.Options) (*Failure, int, error) {
	o.DisableTracing = true
	c, outcome, err := audit.Run(ctx, spec, p, o)
	if errors.Is(err, trial.ErrNoLeader) {
		result := check.Result{Verdict: check.Violation, Reason: "no progress: " + err.Error()}
		return &Failure{spec, Liveness, result}, 0, nil
	}
	if err != nil {
		return nil, 0, fmt.Errorf("seed %d: %w", spec.Seed, err)
	}
	result := check.Outcome(outcome)
	if result.Verdict == check.OK || c.ExpectedViolationReason() != "" && len(outcome.Violations) == 0 {
		return nil, len(outcome.History.Ops), nil
	}
	property := Invariant
	if len(outcome.Violations) == 0 || check.History(&outcome.History).Verdict == check.Violation {
		property = Consistency
	} else if outcome.LivenessViolated {
		property = Liveness
	}
	return &Failure{spec, property, result}, len(outcome.History.Ops), nil
}

// Campaign is a range of seeds to run.
type Campaign struct {
	// First is the first seed, and Runs the number of seeds, Stride apart.
	First, Stride uint64
	Runs          int
	// Replicas, unless zero, fixes the size of the cluster.
	Replicas int
	// Jobs is how many schedules run at once; zero means one for each core.
	Jobs int
	// Done, if set, is called after each schedule, from any goroutine.
	Done func()
}

// Summary is the result of a campaign.
type Summary struct {
	Schedules, Operations int
	// Failure has the lowest failing seed, or is nil.
	Failure *Failure
}

// RunCampaign runs a campaign until its first failure.
func RunCampaign(ctx context.Context, p protocols.Protocol, c Campaign) (Summary, error) {
	var (
		summary Summary
		mu      sync.Mutex
		next    atomic.Int64
		found   atomic.Bool
	)
	if c.Jobs == 0 {
		c.Jobs = runtime.GOMAXPROCS(0)
	}
	g, ctx := errgroup.WithContext(ctx)
	for range c.Jobs {
		g.Go(func() error {
			for !found.Load() && ctx.Err() == nil {
				i := next.Add(1) - 1
				if i >= int64(c.Runs) {
					break
				}
				spec, err := GenerateSpec(p, c.First+uint64(i)*max(c.Stride, 1), c.Replicas)
				if err != nil {
					return err
				}
				// Some schedules go through the codec, which must change nothing.
				failure, ops, err := RunSchedule(ctx, p, spec, sim.Options{ThroughCodec: spec.Seed%16 == 0})
				if err != nil {
					return err
				}
				mu.Lock()
				summary.Schedules++
				summary.Operations += ops
				if failure != nil && (summary.Failure == nil || spec.Seed < summary.Failure.Spec.Seed) {
					summary.Failure = failure
					found.Store(true)
				}
				mu.Unlock()
				if c.Done != nil {
					c.Done()
				}
			}
			return context.Cause(ctx)
		})
	}
	err := g.Wait()
	return summary, err
}

// RecordTranscript replays a schedule, and returns its last lines: every message,
// election and fault up to the violation.
func RecordTranscript(ctx context.Context, p protocols.Protocol, f *Failure, lines int) (string, error) {
	c, err := cluster.New(f.Spec, p, nil)
	if err != nil {
		return "", err
	}
	until := f.Spec.Duration + 20*c.Options.Settings().ElectionMax
	if len(f.Evidence) > 0 {
		until = 0
		for _, e := range f.Evidence {
			until = max(until, e.Call)
			if e.Return < f.Spec.Duration+f.Spec.Drain {
				until = max(until, e.Return)
			}
		}
	}
	var events []sim.TraceEvent
	_, _, err = RunSchedule(ctx, p, f.Spec, sim.Options{OnEvent: func(h sim.TraceEvent) {
		if h.At <= until {
			events = append(events, h)
		}
	}})
	var b strings.Builder
	for _, h := range events[max(len(events)-lines, 0):] {
		fmt.Fprintf(&b, "%10.3fms %s\n", h.At.Seconds()*1000, h.Describe(c))
	}
	return b.String() + "\n" + f.String() + "\n", err
}
