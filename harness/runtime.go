package harness

import (
	"context"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/internal/audit"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/memory"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/live"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/results"
)

// Runtime executes trials. The harness checks and measures every runtime's outcomes alike.
type Runtime interface {
	// Run executes job. Its error wraps trial.ErrNoLeader if the cluster elected no leader.
	Run(ctx context.Context, job experiment.Job) (*cluster.Cluster, *trial.Outcome, error)
	// IsDeterministic reports whether the outcome depends on the job alone. Such runs
	// execute concurrently and can be replayed. Any other run has the machine to itself.
	IsDeterministic() bool
}

func selectRuntime(job experiment.Job, o Options) Runtime {
	if job.Runtime == results.RuntimeLive && !job.Spec.Audit {
		return liveRuntime{dataDir: o.DataDir}
	}
	return simulator{}
}

type simulator struct{}

func (simulator) IsDeterministic() bool { return true }

func (simulator) Run(
	ctx context.Context, job experiment.Job,
) (*cluster.Cluster, *trial.Outcome, error) {
	memory.UseHugePages()
	if job.Spec.Audit {
		return audit.Run(ctx, job.Spec, job.Protocol, sim.Options{})
	}
	c, err := cluster.New(job.Spec, job.Protocol, nil)
	if err != nil {
		return nil, nil, err
	}
	outcome, err := sim.Run(ctx, c, sim.Options{})
	return c, outcome, err
}

type liveRuntime struct{ dataDir string }

func (liveRuntime) IsDeterministic() bool { return false }

func (r liveRuntime) Run(
	ctx context.Context, job experiment.Job,
) (*cluster.Cluster, *trial.Outcome, error) {
	c, err := cluster.New(job.Spec, job.Protocol, nil)
	if err != nil {
		return nil, nil, err
	}
	outcome, err := live.Run(ctx, c, live.Options{DataDir: r.dataDir, Remote: job.Remote})
	return c, outcome, err
}
