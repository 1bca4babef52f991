package measure

import (
	"math"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

// measureThroughput measures throughput and stalls, and sets the status.
func (m *measurement) measureThroughput() {
	var backlogBefore, backlogAfter int64
	var lastReturn time.Duration
	hasReads, hasWrites := false, false
	for i := range m.History.Ops {
		op := &m.History.Ops[i]
		if op.Return >= m.from && op.Return < m.to {
			m.completed++
		}
		if op.ScheduledAt < m.from && op.Return >= m.from {
			backlogBefore++
		}
		if op.Return >= m.to {
			backlogAfter++
		}
		if op.Finished() {
			lastReturn = max(lastReturn, op.Return)
		}
		hasReads, hasWrites = hasReads || !op.Writes(), hasWrites || op.Writes()
	}
	// Once the clients have run out of operations, the lack of responses is not the protocol's.
	end := m.to
	exhausted := m.Clients.Operations > 0 && len(m.History.Ops) == m.Clients.Operations*m.Clients.Count
	if exhausted && !m.HasPendingOperations {
		end = min(end, lastReturn)
	}
	var outage time.Duration
	if end > m.from {
		m.set(results.Throughput, float64(m.completed)/(end-m.from).Seconds())
		var gap time.Duration
		gap, outage = findLongestStall(m.History.Ops, m.from, end, m.completed, false)
		m.set(results.LongestStall, results.Milliseconds(gap))
		if hasReads && hasWrites {
			_, outage = findLongestStall(m.History.Ops, m.from, end, m.completed, true)
		}
		if hasWrites {
			m.set(results.LongestWriteStall, results.Milliseconds(outage))
		}
	}

	// A backlog that grew by more than chance is an overload, except for the operations that
	// arrived during a fault's outage and completed in the end.
	growth := float64(backlogAfter - backlogBefore)
	hasLateFault := slices.ContainsFunc(m.Outcome.Faults, func(f fault.InjectedFault) bool { return f.Start > 0 })
	if hasLateFault && !m.HasPendingOperations {
		growth -= m.ExpectedArrivals(m.from, m.to) * outage.Seconds() / m.Duration.Seconds()
	}
	openLoop := m.Clients.Mode == trial.OpenLoop
	switch {
	case IsBlocked(m.Cluster, m.Outcome):
		m.run.Status = results.Blocked
	case openLoop && m.exceedsChance(growth, float64(backlogAfter+backlogBefore)), m.hasGrowingBacklog():
		m.run.Status = results.Overloaded
	case m.BottleneckWarning != "":
		m.run.Status = results.Limited
	default:
		m.run.Status = results.Steady
	}
	// A closed loop stops offering load for an outage, which only one operation of each client sees.
	const outageLatencies = 10
	hasOutage := results.Milliseconds(outage) > outageLatencies*m.run.Values[results.P50]
	m.run.CoordinatedOmission = !openLoop && (hasLateFault || len(m.Outcome.Faults) > 0 && hasOutage)
}

// exceedsChance reports whether a backlog's growth is over 2% of the offered operations, plus
// five standard deviations of two Poisson counts with the given sum.
func (m *measurement) exceedsChance(growth, sum float64) bool {
	return growth > float64(m.offered)/50+5*math.Sqrt(sum)
}

// hasGrowingBacklog reports whether the protocol acknowledged operations faster than it
// finished them, as when CURP's fast path runs ahead of its log. The clients cannot see that.
func (m *measurement) hasGrowingBacklog() bool {
	levels := m.Gauges[protocols.Backlog]
	if len(levels) == 0 {
		return false
	}
	// The minimum of the last tenth ignores a backlog that rises and falls.
	tenth := len(levels) / 10
	before, after := levels[0], slices.Min(levels[len(levels)-tenth:])
	return m.exceedsChance(float64(after-before), float64(after+before))
}

// IsBlocked reports whether the service had stopped responding by the end of a run:
// its newest operations were all pending, with no response for longer than an election.
// A client that is cut off, while the others are served, does not make it so.
func IsBlocked(c *cluster.Cluster, o *trial.Outcome) bool {
	if !o.HasPendingOperations {
		return false
	}
	served, lastReturn := time.Duration(-1), time.Duration(0)
	for i := range o.History.Ops {
		if op := &o.History.Ops[i]; op.Finished() {
			served, lastReturn = max(served, op.ScheduledAt), max(lastReturn, op.Return)
		}
	}
	pending, newest, since := 0, 0, o.End
	for i := range o.History.Ops {
		if op := &o.History.Ops[i]; !op.Finished() {
			pending++
			if op.ScheduledAt > served {
				newest, since = newest+1, min(since, op.ScheduledAt)
			}
		}
	}
	// In an open loop, the last few arrivals may all be a cut-off client's by chance.
	const maxByChance = 10
	if c.Clients.Mode == trial.OpenLoop && newest <= maxByChance && 2*newest < pending {
		return false
	}
	return o.End-max(since, lastReturn) >= max(c.Drain/2, c.Options.Settings().ElectionMax)
}
