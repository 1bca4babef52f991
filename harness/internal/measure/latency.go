package measure

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

// latency runs from an operation's arrival to its return, or else to the run's end.
func (m *measurement) latency(op *history.Op) time.Duration {
	return max(min(op.Return, m.End)-op.ScheduledAt, 0)
}

// unfinishedPath is the completion path of an operation that never returned.
const unfinishedPath = "unfinished"

// classKey identifies the operations of one results.Class.
type classKey struct {
	site         trial.Site
	op           protocols.Op
	path         protocols.CompletionPath
	isUnfinished bool
}

// index orders the keys by site, operation type and path, with unfinished operations last.
func (k classKey) index() uint64 {
	index := uint64(k.site)<<24 | uint64(k.op)<<16 | uint64(k.path)
	if k.isUnfinished {
		return index | 1<<8
	}
	return index
}

// classRecorder accumulates the latencies of one class.
type classRecorder struct {
	classKey
	results.Recorder
	count   int64
	total   float64
	longest time.Duration
}

// recordClasses returns the classes of the operations scheduled in the measured period, in order.
func (m *measurement) recordClasses() []*classRecorder {
	byIndex := map[uint64]*classRecorder{}
	for i := range m.History.Ops {
		op := &m.History.Ops[i]
		if op.ScheduledAt < m.from {
			continue
		}
		key := classKey{m.Clients.SiteOf(op.ID.Client()), op.Kind, op.Path, !op.Finished()}
		class := byIndex[key.index()]
		if class == nil {
			class = &classRecorder{classKey: key, Recorder: results.NewRecorder(m.End, 3)}
			byIndex[key.index()] = class
		}
		latency := m.latency(op)
		class.Record(latency)
		class.count++
		class.total += results.Milliseconds(latency)
		class.longest = max(class.longest, latency)
	}
	return slices.SortedFunc(maps.Values(byIndex), func(a, b *classRecorder) int {
		return cmp.Compare(a.index(), b.index())
	})
}

func (m *measurement) measureLatencies() {
	sites := slices.Compact(slices.Sorted(slices.Values(m.Clients.Sites)))
	for _, site := range sites {
		m.run.Sites = append(m.run.Sites, results.Site{Name: cmp.Or(m.Network.Sites[site], "all")})
	}
	var (
		total    float64
		longest  time.Duration
		finished int64
		paths    [math.MaxUint8 + 1]int64
	)
	for _, recorded := range m.recordClasses() {
		site := &m.run.Sites[slices.Index(sites, recorded.site)]
		class := results.Class{
			Site: site.Name, Op: recorded.op.String(), Path: unfinishedPath,
			Mean: recorded.total / float64(recorded.count), Max: recorded.longest, Latency: recorded.TakeHistogram(),
		}
		if !recorded.isUnfinished {
			class.Path, class.Completed = m.SlowPaths.PathName(recorded.path), recorded.count
		}
		m.run.Classes, m.run.Latency = append(m.run.Classes, class), m.run.Latency.Merge(class.Latency)
		site.Completed, site.Latency = site.Completed+class.Completed, site.Latency.Merge(class.Latency)
		m.offered, total, longest = m.offered+recorded.count, total+recorded.total, max(longest, recorded.longest)
		finished += class.Completed
		paths[recorded.path] += class.Completed
	}
	m.set(results.Offered, float64(m.offered))
	m.set(results.Completed, float64(finished))
	m.set(results.Unfinished, float64(m.offered-finished))
	if m.offered > 0 {
		m.set(results.Mean, total/float64(m.offered))
		m.set(results.Max, results.Milliseconds(longest))
		for _, c := range []results.Column{results.P50, results.P90, results.P95, results.P99, results.P999} {
			m.set(c, min(m.run.Latency.Quantile(c.Quantile()), results.Milliseconds(longest)))
		}
	}
	m.set(results.FastPath, ratio(paths[protocols.PathFast], max(finished, 1)))
	for _, c := range results.SlowPathColumns() {
		m.set(c, 0)
	}
	for i, reason := range m.SlowPaths {
		m.set(results.SlowPath(reason), ratio(paths[int(protocols.FirstSlowPath)+i], max(finished, 1)))
	}
}

func (m *measurement) measureBreakdowns() {
	var hops, wanHops int64
	var sums [5]time.Duration
	for _, s := range m.Breakdowns {
		hops += int64(s.Hops)
		wanHops += int64(s.WANHops)
		for i, d := range [...]time.Duration{s.Wire, s.Disk, s.Queue, s.Work, s.Waiting} {
			sums[i] += d
		}
	}
	n := int64(len(m.Breakdowns))
	m.set(results.RTTs, ratio(hops, 2*n))
	m.set(results.WANRTTs, ratio(wanHops, 2*n))
	parts := []results.Column{results.Wire, results.Disk, results.CPUQueue, results.CPUWork, results.Waiting}
	for i, c := range parts {
		m.set(c, ratio(int64(sums[i]), n*int64(time.Millisecond)))
	}
}
