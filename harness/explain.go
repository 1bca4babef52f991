package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/explain"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

// OperationSelector selects an operation by its latency rank.
type OperationSelector = explain.OperationSelector

// OperationSelectors lists the selectors: median, p99 and slowest.
func OperationSelectors() []OperationSelector {
	return []OperationSelector{explain.Median, explain.P99, explain.Slowest}
}

// LoadJob returns the job that reproduces a simulated run that is stored in dir.
func LoadJob(dir string, run *results.Run, offered []protocols.Protocol) (experiment.Job, error) {
	if run.Runtime != results.RuntimeSim {
		return experiment.Job{}, errors.New("a live run cannot be repeated exactly; " +
			"run the experiment with --runtime sim and explain that")
	}
	path := filepath.Join(dir, results.ExperimentFile)
	e, err := experiment.Load(path, offered)
	if err != nil {
		return experiment.Job{}, err
	}
	if run.Number >= len(e.Jobs) {
		return experiment.Job{}, fmt.Errorf("%s has %d runs and so no run %d; was it edited?",
			path, len(e.Jobs), run.Number)
	}
	return replayJob(e.Jobs[run.Number], run), nil
}

// replayJob returns the job that repeats run without repeating a search for the peak rate.
func replayJob(job experiment.Job, run *results.Run) experiment.Job {
	job.Spec.Clients.Rate = cmp.Or(run.Rate, job.Spec.Clients.Rate)
	job.PeakP99, job.Diagrams = 0, false
	return job
}

// ExplainOperation replays run, and returns the space-time diagram of one operation
// with its critical path. job is from [LoadJob].
func ExplainOperation(
	ctx context.Context, job experiment.Job, run *results.Run, selector OperationSelector,
) (results.Diagram, error) {
	c, outcome, err := replay(ctx, job, run)
	if err != nil {
		return results.Diagram{}, err
	}
	diagrams, err := explain.DiagramOperations(ctx, c, outcome, selector)
	if err != nil {
		return results.Diagram{}, err
	}
	return diagrams[0], nil
}

// ExplainFault is [ExplainOperation] for the time around run.Faults[index].
func ExplainFault(
	ctx context.Context, job experiment.Job, run *results.Run, index int,
) (results.Diagram, error) {
	c, outcome, err := replay(ctx, job, run)
	if err != nil {
		return results.Diagram{}, err
	}
	return explain.DiagramFault(ctx, c, outcome, index)
}

func replay(
	ctx context.Context, job experiment.Job, run *results.Run,
) (*cluster.Cluster, *trial.Outcome, error) {
	c, outcome, err := explain.Replay(ctx, job.Spec, job.Protocol)
	if err != nil {
		return nil, nil, err
	}
	return c, outcome, checkReplayDigest(run, outcome)
}

// ErrOtherBuild reports that a stored run can be replayed only by the build that stored it.
var ErrOtherBuild = errors.New("this build does not reproduce the run; use the build that stored it")

func checkReplayDigest(run *results.Run, outcome *trial.Outcome) error {
	if digest := fmt.Sprintf("%016x", outcome.History.Digest()); digest != run.RunDigest {
		return fmt.Errorf("run %d has digest %s, expected %s: %w", run.Number, digest, run.RunDigest, ErrOtherBuild)
	}
	return nil
}
