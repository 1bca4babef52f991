// Package measure turns what a runtime observed into a run's metrics. Both
// runtimes and all protocols go through it, so all are measured alike.
package measure

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/results"
)

// Run measures an outcome. The caller adds the key and the verdict.
func Run(c *cluster.Cluster, o *trial.Outcome, timeline bool) *results.Run {
	m := &measurement{Cluster: c, Outcome: o, from: c.Warmup, to: c.Warmup + c.Duration}
	m.run = &results.Run{
		Values: map[results.Column]float64{}, Duration: c.Duration, Environment: o.Environment,
		WorkloadDigest: fmt.Sprintf("%016x", o.History.WorkloadDigest()),
		RunDigest:      fmt.Sprintf("%016x", o.History.Digest()),
	}
	m.measureLatencies()
	m.measureThroughput()
	m.measurePhases()
	m.measureBreakdowns()
	m.measureUsage()
	m.measureLeaders()
	m.set(results.Conflicts, ratio(countConflicts(&o.History, m.from), m.offered))
	if c.External != nil {
		m.dropUnobservedColumns()
	}
	if timeline {
		m.measureTimeline()
	}
	for i := range o.Faults {
		f := &o.Faults[i]
		m.run.Faults = append(m.run.Faults, results.Annotation{
			Text: c.DescribeFault(f), Start: f.Start, End: min(f.End, c.Duration),
		})
	}
	return m.run
}

// NewLabeler returns the labels of a run's operations, for its saved history.
func NewLabeler(c *cluster.Cluster) history.Labeler {
	return func(op *history.Op) (site, path string) {
		site = results.EscapeFormula(cmp.Or(c.Network.Sites[c.Clients.SiteOf(op.ID.Client())], "all"))
		if op.Finished() {
			path = c.SlowPaths.PathName(op.Path)
		}
		return site, path
	}
}

type measurement struct {
	*cluster.Cluster
	*trial.Outcome
	from, to time.Duration
	run      *results.Run
	// offered counts the operations scheduled in the measured period, and completed those
	// that returned in it.
	offered, completed int64
}

// dropUnobservedColumns removes what only quorumlab's own nodes count, which would read as zero.
func (m *measurement) dropUnobservedColumns() {
	for _, c := range append(results.SlowPathColumns(),
		results.FastPath, results.Messages, results.Bytes, results.Fsyncs, results.LeaderLoad) {
		delete(m.run.Values, c)
	}
}

func (m *measurement) set(c results.Column, x float64) {
	if !math.IsNaN(x) {
		m.run.Values[c] = x
	}
}

func ratio(a, b int64) float64 {
	if b == 0 {
		return math.NaN()
	}
	return float64(a) / float64(b)
}
