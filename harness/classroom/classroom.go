// Package classroom runs the algorithms of package agreement in the simulator, and
// checks each trial for agreement, integrity and termination.
package classroom

import (
	"context"
	"fmt"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/explain"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/agreement"
	"github.com/quorumlab/quorumlab/protocols/distribution"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/workloads"
)

// Trial is one seeded run of an algorithm.
type Trial struct {
	Seed   uint64
	Inputs []agreement.Value
	// Faults describes how each process fails. It is empty for a correct one.
	Faults []string
	// Instances is the number of decisions of each process.
	Instances int

	round, jitter, timeout time.Duration
	// mayLivelock exempts the trial from the termination check.
	mayLivelock bool
	schedule    []fault.Fault
	node        func(agreement.Process) protocols.Node
	// valid reports whether integrity allows a decision.
	valid       func(instance protocols.Host, v agreement.Value) bool
	label       func(protocols.Message) string
	formatValue func(agreement.Value) string
}

// Result is the outcome of a trial.
type Result struct {
	Metrics
	// Decisions holds those of each process, by instance.
	Decisions [][]agreement.Value

	cluster *cluster.Cluster
	outcome *trial.Outcome
}

// minDelay is the minimum one-way delay.
const minDelay = time.Millisecond

// Run simulates the trial.
func (t *Trial) Run(ctx context.Context) (*Result, error) {
	r := &Result{Decisions: make([][]agreement.Value, len(t.Inputs))}
	spec := trial.Spec{
		Seed: t.Seed, Duration: t.timeout, Replicas: make([]trial.Site, len(t.Inputs)),
		Network: trial.UniformNetwork(2 * minDelay), Faults: t.schedule, Workload: workloads.Default(),
	}
	spec.Network.Jitter = distribution.Constant(t.jitter)
	pendingDecisions := 0
	for _, failure := range t.Faults {
		if failure == "" {
			pendingDecisions += t.Instances
		}
	}
	start := func(env protocols.Env, _ protocols.Boot) protocols.Node {
		h, startTime := env.Self().Host, r.cluster.ClientStartupDelay()
		p := agreement.Process{Env: env, NodeCount: len(t.Inputs), Input: t.Inputs[h], Round: t.round}
		p.Decide = func(_ protocols.Host, v agreement.Value, round int) {
			if r.outcome != nil {
				return // this is the replay for a diagram
			}
			r.Decisions[h] = append(r.Decisions[h], v)
			if t.Faults[h] == "" {
				pendingDecisions--
				r.Rounds, r.DecisionTime = max(r.Rounds, round), env.Now()-startTime
			}
		}
		env.Leading(1) // there is no leader to wait for
		p.Start(startTime)
		return t.node(p)
	}
	var err error
	r.cluster, err = cluster.New(spec, protocols.Protocol{
		Name: "agreement", Messages: agreement.Kinds(),
		Configure: func(*protocols.Options) func(protocols.Config) (protocols.Deployment, error) {
			return func(cfg protocols.Config) (protocols.Deployment, error) {
				return protocols.LogPlan{}.Deploy(cfg.Group, protocols.NodeSpec{New: start}), nil
			}
		},
	}, nil)
	if err != nil {
		return nil, err
	}
	simulator, err := sim.Start(ctx, r.cluster, sim.Options{DisableTracing: true})
	if err != nil {
		return nil, err
	}
	if err := simulator.RunUntil(ctx, t.timeout, func() bool { return pendingDecisions <= 0 }); err != nil {
		return nil, err
	}
	r.outcome = simulator.Finish()
	if pendingDecisions > 0 {
		r.DecisionTime, r.Undecided = t.timeout, true
	}
	for _, u := range r.outcome.Usage {
		r.Messages += int(u.Messages)
	}
	r.Violation = append(r.outcome.Violations, t.checkProperties(r.Decisions))[0]
	return r, nil
}

// checkProperties returns the first violation among the correct processes, or "".
func (t *Trial) checkProperties(decisions [][]agreement.Value) string {
	first := -1
	for i, decided := range decisions {
		h := protocols.Host(i)
		if t.Faults[h] != "" || len(decided) == 0 && t.mayLivelock {
			continue
		}
		if first < 0 {
			first = i
		}
		if len(decided) != t.Instances {
			return fmt.Sprintf("termination: %v made %d of %d decisions in %v", h, len(decided), t.Instances, t.timeout)
		}
		for instance, v := range decided {
			about := ""
			if t.Instances > 1 {
				about = fmt.Sprintf(" for %v", protocols.Host(instance))
			}
			if !t.valid(protocols.Host(instance), v) {
				return fmt.Sprintf("integrity: %v decided %s%s, which was not proposed or ordered",
					h, t.formatValue(v), about)
			}
			if other := decisions[first][instance]; v != other {
				return fmt.Sprintf("agreement: %v decided %s%s, but %v decided %s",
					protocols.Host(first), t.formatValue(other), about, h, t.formatValue(v))
			}
		}
	}
	return ""
}

// Draw returns the space-time diagram of a result, with each process's decision on its lane.
func (t *Trial) Draw(ctx context.Context, r *Result) (results.Diagram, error) {
	const maxRounds = 40
	end := min(r.DecisionTime+minDelay/4, maxRounds*t.round)
	d, err := explain.DiagramRun(ctx, r.cluster, r.outcome, end, t.label)
	for h := range d.Lanes {
		d.Lanes[h] = t.describeProcess(protocols.Host(h), r)
	}
	return d, err
}

// describeProcess returns the failure or the decisions of h.
func (t *Trial) describeProcess(h protocols.Host, r *Result) string {
	switch decided := r.Decisions[h]; {
	case t.Faults[h] != "":
		return fmt.Sprintf("%v %s", h, t.Faults[h])
	case len(decided) == 0:
		return fmt.Sprintf("%v is undecided", h)
	case len(decided) == 1:
		return fmt.Sprintf("%v decides %s", h, t.formatValue(decided[0]))
	default:
		return fmt.Sprintf("%v decides %v", h, decided)
	}
}
