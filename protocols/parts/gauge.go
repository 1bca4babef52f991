package parts

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// gaugeInterval is the least time between two reports of a PeakGauge.
const gaugeInterval = time.Millisecond

// PeakGauge reports a level that changes with every operation, without a report for each change.
// The zero PeakGauge is at level 0.
type PeakGauge struct {
	peak, reported int
	next           protocols.Time
}

// Observe notes a level that the next report must not miss.
func (g *PeakGauge) Observe(level int) { g.peak = max(g.peak, level) }

// Flush notes the current level and, at most once a gaugeInterval, reports the highest level since
// the last report.
func (g *PeakGauge) Flush(env protocols.Env, metric protocols.Metric, level int) {
	g.Observe(level)
	if now := env.Now(); now >= g.next {
		if g.peak != g.reported {
			env.Gauge(metric, int64(g.peak))
		}
		g.peak, g.reported, g.next = 0, g.peak, now+gaugeInterval
	}
}
