package measure

import (
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/results"
)

func (m *measurement) measureTimeline() {
	const n = trial.GaugeBuckets
	bucket := func(at time.Duration) time.Duration { return (at - m.from) * n / m.Duration }
	m.run.Timeline = make([]results.Interval, n)
	var recorders [n]results.Recorder
	for i := range recorders {
		recorders[i] = results.NewRecorder(m.End, 2)
	}
	for i := range m.History.Ops {
		op := &m.History.Ops[i]
		if op.ScheduledAt >= m.from {
			recorders[bucket(op.ScheduledAt)].Record(m.latency(op))
		}
		if op.Return >= m.from && op.Return < m.to {
			m.run.Timeline[bucket(op.Return)].Completed++
		}
	}
	for i, r := range recorders {
		m.run.Timeline[i].Latency = r.TakeHistogram()
	}
	m.run.Gauges = map[results.Column][]int64{}
	for name, levels := range m.Gauges {
		m.run.Gauges[results.Column(name)] = levels
	}
}
