package measure

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/results"
)

func (m *measurement) measureLeaders() {
	changes := 0
	for i, l := range m.Leaders {
		if i == 0 || l.At < m.from {
			continue
		}
		if l.Host != m.Leaders[i-1].Host && l.At < m.to {
			changes++
		}
	}
	m.set(results.LeaderChanges, float64(changes))
	// Both times count from the first crash, or else from the first fault.
	faults := m.Outcome.Faults
	if len(faults) == 0 {
		return
	}
	firstCrash := slices.IndexFunc(faults, func(f fault.InjectedFault) bool { return f.Kind == fault.Crash })
	faultTime := m.from + faults[max(firstCrash, 0)].Start
	if i := slices.IndexFunc(m.Leaders, func(l trial.LeaderChange) bool { return l.At >= faultTime }); i >= 0 {
		m.set(results.Failover, results.Milliseconds(m.Leaders[i].At-faultTime))
	}
	if i := slices.IndexFunc(m.Elections, func(at time.Duration) bool { return at >= faultTime }); i >= 0 {
		m.set(results.Election, results.Milliseconds(m.Elections[i]-faultTime))
	}
}
