package measure

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/results"
)

// measurePhases attributes latency to the phase in which an operation was due, and throughput to
// the phase in which it returned.
func (m *measurement) measurePhases() {
	if len(m.Clients.Phases) == 0 {
		return
	}
	type totals struct {
		results.Recorder
		offered, completed, returned float64
		sum                          float64
		longest                      time.Duration
	}
	phases := m.ListPhases()
	ends, byPhase := make([]time.Duration, len(phases)), make([]totals, len(phases))
	for i := range phases {
		ends[i], byPhase[i].Recorder = m.to, results.NewRecorder(m.End, 3)
		if i+1 < len(phases) {
			ends[i] = m.from + phases[i+1].At
		}
	}
	findPhase := func(at time.Duration) *totals {
		i, _ := slices.BinarySearch(ends, at+1)
		return &byPhase[i]
	}
	for i := range m.History.Ops {
		op := &m.History.Ops[i]
		if op.Return >= m.from && op.Return < m.to {
			findPhase(op.Return).returned++
		}
		if op.ScheduledAt < m.from {
			continue
		}
		t, latency := findPhase(op.ScheduledAt), m.latency(op)
		t.Record(latency)
		t.offered++
		t.sum, t.longest = t.sum+results.Milliseconds(latency), max(t.longest, latency)
		if op.Finished() {
			t.completed++
		}
	}
	for i, t := range byPhase {
		phase := results.Phase{
			Label: phases[i].Label, Start: max(phases[i].At, 0), End: ends[i] - m.from,
			Values: map[results.Column]float64{}, Latency: t.TakeHistogram(),
		}
		if length := phase.End - phase.Start; length > 0 {
			phase.Values[results.Offered], phase.Values[results.Completed] = t.offered, t.completed
			phase.Values[results.Throughput] = t.returned / length.Seconds()
		}
		if t.offered > 0 {
			phase.Values[results.Mean], phase.Values[results.Max] = t.sum/t.offered, results.Milliseconds(t.longest)
		}
		m.run.Phases = append(m.run.Phases, phase)
	}
}
