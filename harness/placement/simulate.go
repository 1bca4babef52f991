package placement

import (
	"context"
	"fmt"
	"time"

	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/measure"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

// recoveryTimeouts is the number of election timeouts after a loss that are not measured.
const recoveryTimeouts = 4

// newSimulation returns a measureFunc that simulates job for duration, and for half of it after a loss.
func newSimulation(job experiment.Job, duration time.Duration, objective Objective) measureFunc {
	return func(ctx context.Context, placed candidate, lost trial.Site) (Latencies, error) {
		c, err := newCluster(job, placed)
		if err != nil {
			return Latencies{}, err
		}
		from := c.Warmup
		c.Duration = duration
		if lost != noSite {
			recovery := recoveryTimeouts * c.Options.Settings().ElectionMax
			from, c.Duration = from+recovery, duration/2+recovery
			c.Faults = append(c.Faults[:len(c.Faults):len(c.Faults)], newSiteCrash(c, lost))
		}
		o, err := simulate(ctx, c)
		if err != nil {
			return Latencies{}, err
		}
		samples := listSamples(c, o, from)
		if measure.IsBlocked(c, o) || len(samples) == 0 {
			return blocked, nil
		}
		return summarize(samples, objective), nil
	}
}

func newCluster(job experiment.Job, placed candidate) (*cluster.Cluster, error) {
	job = job.WithReplicas(placed.sites, protocols.Host(placed.leader))
	return cluster.New(job.Spec, job.Protocol, nil)
}

// newSiteCrash crashes every server at a site. Its clients keep running.
func newSiteCrash(c *cluster.Cluster, site trial.Site) fault.Fault {
	var targets []fault.Target
	for h := range protocols.Host(len(c.Servers)) {
		if c.Hosts[h].Site == site {
			targets = append(targets, fault.Target(h.String()))
		}
	}
	return fault.Fault{Kind: fault.Crash, Targets: [][]fault.Target{targets}}
}

func simulate(ctx context.Context, c *cluster.Cluster) (*trial.Outcome, error) {
	o, err := sim.Run(ctx, c, sim.Options{DisableTracing: true})
	if err != nil {
		return nil, fmt.Errorf("simulate %s: %w", c.Protocol, err)
	}
	if checked := check.Outcome(o); checked.Verdict != check.OK && c.ExpectedViolationReason() == "" {
		return nil, fmt.Errorf("simulate %s: %s: %v", c.Protocol, checked.Verdict, checked)
	}
	return o, nil
}

// countClientsBySite returns each site's weight, in estimates and simulations alike.
func countClientsBySite(c *cluster.Cluster) []float64 {
	counts := make([]float64, len(c.Network.Sites))
	for id := range protocols.ClientID(c.Clients.Count) {
		counts[c.Clients.SiteOf(id)]++
	}
	return counts
}

// listSamples returns the latencies of the operations that arrived at or after from.
func listSamples(c *cluster.Cluster, o *trial.Outcome, from time.Duration) (samples []sample) {
	clientCounts, opCounts := countClientsBySite(c), make([]float64, len(c.Network.Sites))
	var sites []trial.Site
	for i := range o.History.Ops {
		if op := &o.History.Ops[i]; op.ScheduledAt >= from {
			site := c.Clients.SiteOf(op.ID.Client())
			opCounts[site]++
			sites = append(sites, site)
			samples = append(samples, sample{latency: results.Milliseconds(max(min(op.Return, o.End)-op.ScheduledAt, 0))})
		}
	}
	for i, site := range sites {
		samples[i].weight = clientCounts[site] / opCounts[site]
	}
	return samples
}
