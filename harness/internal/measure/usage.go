package measure

import (
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

func (m *measurement) measureUsage() {
	var total trial.Usage
	var maxServerCPU time.Duration
	servers := 0
	for h, u := range m.Usage {
		total.Messages += u.Messages
		total.Bytes += u.Bytes
		total.Fsyncs += u.Fsyncs
		server := h < len(m.Servers) && len(m.Servers[h].Nodes) > 0
		if server {
			maxServerCPU = max(maxServerCPU, u.CPUTime)
			servers, total.PeakMemoryBytes = servers+1, max(total.PeakMemoryBytes, u.PeakMemoryBytes)
		}
		if server || u.PeakMemoryBytes > 0 {
			m.run.Hosts = append(m.run.Hosts, results.Host{
				Name: m.Hosts[h].Name, CPU: ratio(int64(u.CPUTime), int64(m.Duration)), Memory: u.PeakMemoryBytes,
			})
		}
	}
	m.set(results.Messages, ratio(total.Messages, m.completed))
	m.set(results.Bytes, ratio(total.Bytes, m.completed))
	m.set(results.Fsyncs, ratio(total.Fsyncs, m.completed))
	m.set(results.Servers, float64(servers))
	m.set(results.MaxServerCPU, ratio(int64(maxServerCPU), int64(m.Duration)))
	if m.Groups > 0 {
		m.set(results.LeaderCPU, ratio(int64(m.Usage[m.Leader].CPUTime), int64(m.Duration)))
		m.set(results.LeaderLoad, ratio(m.Usage[m.Leader].Messages, m.completed))
	}
	if total.PeakMemoryBytes > 0 {
		m.set(results.ServerMemory, float64(total.PeakMemoryBytes)/1e6)
		m.set(results.GeneratorLag, results.Milliseconds(m.GeneratorLag))
	}
	for name, n := range m.Counters {
		m.set(results.Column(name), float64(n))
	}
	for _, mean := range m.MeanDurations {
		count := m.Counters[mean.Count] * int64(time.Millisecond)
		m.set(results.Column(mean.Name), ratio(m.Counters[mean.Nanoseconds], count))
	}
	if m.Promise.Transactions {
		m.set(results.AbortRate, ratio(m.Counters[protocols.Aborts], m.Counters[protocols.Aborts]+m.completed))
		holds := m.Counters[protocols.LockHolds] * int64(time.Millisecond)
		m.set(results.LockHold, ratio(m.Counters[protocols.LockTime], holds))
	}
}
