// Package harness runs experiments: it gives each protocol the same workload and
// faults, checks and measures every run, and stores the results.
package harness

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/internal/explain"
	"github.com/quorumlab/quorumlab/harness/internal/measure"
	"github.com/quorumlab/quorumlab/harness/internal/memory"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/results"
)

// Options configure [Run]. The zero Options is a good default.
type Options struct {
	// Jobs is the number of concurrent simulations; zero is one for each core. Live
	// runs are always sequential.
	Jobs int
	// DataDir is where live servers keep their logs; empty selects a real disk.
	DataDir string
	// Checked, if set, receives each run's history and verdict, from any goroutine.
	Checked func(experiment.Job, *trial.Outcome, check.Result) error
	// Finished, if set, receives each run as it finishes, one at a time.
	Finished func(*results.Run) error

	// onlyEvidence limits Checked to the runs whose verdict has evidence.
	onlyEvidence bool
}

// Run runs jobs and returns their results in order. After an error or the end of
// ctx, it returns those that had finished.
func Run(ctx context.Context, jobs []experiment.Job, o Options) ([]*results.Run, error) {
	var (
		mu        sync.Mutex
		exclusive sync.RWMutex
		runs      []*results.Run
	)
	group, groupCtx := errgroup.WithContext(ctx)
	if o.Jobs == 0 {
		o.Jobs = runtime.GOMAXPROCS(0)
	}
	group.SetLimit(o.Jobs)
	for _, job := range jobs {
		if groupCtx.Err() != nil {
			break
		}
		lock := exclusive.RLocker()
		if !selectRuntime(job, o).IsDeterministic() {
			lock = &exclusive
		}
		lock.Lock()
		group.Go(func() error {
			defer lock.Unlock()
			r, err := runJob(groupCtx, job, o)
			if err != nil {
				return fmt.Errorf("%s: %w", describeJob(job), err)
			}
			mu.Lock()
			defer mu.Unlock()
			runs = append(runs, r)
			if o.Finished == nil {
				return nil
			}
			return o.Finished(r)
		})
	}
	err := group.Wait()
	slices.SortFunc(runs, func(a, b *results.Run) int { return a.Number - b.Number })
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return runs, err
}

func describeJob(job experiment.Job) string {
	description := fmt.Sprintf("%s with seed %d in %s", job.Label, job.Seed, job.Study)
	if len(job.Point) > 0 {
		description += " at " + job.Point.String()
	}
	return description
}

// execution is one checked and measured trial.
type execution struct {
	*results.Run
	// outcome is nil unless Options.Checked is to receive it.
	outcome *trial.Outcome
	checked check.Result
}

func runJob(ctx context.Context, job experiment.Job, o Options) (*results.Run, error) {
	run := execute
	if job.PeakP99 > 0 {
		run = findPeakRate
	}
	e, err := run(ctx, job, o)
	switch {
	case errors.Is(err, trial.ErrNoLeader):
		// This is a result of the configuration, and the other points remain valid.
		return &results.Run{
			Key: job.Key, Duration: job.Spec.Duration, Values: map[results.Column]float64{},
			Verdict: results.VerdictOK, Status: results.Blocked, StatusReason: err.Error(),
		}, nil
	case err != nil:
		return nil, err
	case e.outcome != nil:
		return e.Run, o.Checked(job, e.outcome, e.checked)
	}
	return e.Run, nil
}

func execute(ctx context.Context, job experiment.Job, o Options) (*execution, error) {
	cluster, outcome, err := selectRuntime(job, o).Run(ctx, job)
	if err != nil {
		return nil, err
	}
	e := &execution{Run: measure.Run(cluster, outcome, job.Timeline)}
	memory.ReleaseGarbage(len(outcome.History.Ops))
	e.checked = check.Outcome(outcome)
	memory.ReleaseGarbage(len(outcome.History.Ops))
	e.Key, e.Verdict = job.Key, e.checked.Verdict
	if e.Verdict != results.VerdictOK {
		e.Reason = e.checked.String()
	}
	if e.Verdict == results.VerdictViolation {
		e.ExpectedViolationReason = cluster.ExpectedViolationReason()
	}
	if e.Status == results.Limited {
		e.StatusReason = outcome.BottleneckWarning
	}
	if o.Checked != nil && (!o.onlyEvidence || len(e.checked.Evidence) > 0) {
		e.outcome, outcome.History.Label = outcome, measure.NewLabeler(cluster)
	}
	if job.Diagrams && e.Verdict == results.VerdictOK {
		e.Diagrams, err = explain.DiagramOperations(ctx, cluster, outcome, explain.Median, explain.P99)
		if errors.Is(err, explain.ErrNoOperation) {
			err = nil
		}
	}
	return e, err
}
