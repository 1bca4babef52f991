// Package monitor collects the reports of a run's nodes and compares the
// replicas' state digests.
package monitor

import (
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

// maxViolations limits len(Observed.Violations). Later violations usually follow from the first.
const maxViolations = 5

// Monitor gathers the nodes' reports. Its times are on the runtime's clock.
type Monitor struct {
	cluster  *cluster.Cluster
	observed trial.Observed
	origin   time.Duration
	started  bool
	leaders  []protocols.Host
	epochs   []protocols.Epoch // zero until the group has a leader
	digests  map[logPosition]replicaState
	gauges   map[protocols.Metric]*gauge
}

type logPosition struct {
	group protocols.GroupID
	index protocols.Index
}

type replicaState struct {
	host   protocols.Host
	digest uint64
}

type gauge struct {
	levels map[protocols.Addr]int64
	peaks  []int64
}

// New returns a monitor with no reports.
func New(c *cluster.Cluster) *Monitor {
	m := &Monitor{
		cluster:  c,
		leaders:  make([]protocols.Host, max(c.Groups, 1)),
		epochs:   make([]protocols.Epoch, c.Groups),
		digests:  map[logPosition]replicaState{},
		gauges:   map[protocols.Metric]*gauge{},
		observed: trial.Observed{Counters: map[protocols.Metric]int64{}, Gauges: map[protocols.Metric][]int64{}},
	}
	m.leaders[0] = c.Leader
	return m
}

// AllGroupsHaveLeader reports whether every group has had a leader.
func (m *Monitor) AllGroupsHaveLeader() bool { return !slices.Contains(m.epochs, 0) }

// Leaders returns the latest leader of each group. A leaderless deployment has one entry, the
// spec's Leader.
func (m *Monitor) Leaders() []protocols.Host { return m.leaders }

// SetOrigin sets the time at which the warm-up starts.
func (m *Monitor) SetOrigin(origin time.Duration) { m.origin, m.started = origin, true }

// RecordViolation records a violated invariant.
func (m *Monitor) RecordViolation(message string) {
	if len(m.observed.Violations) < maxViolations {
		m.observed.Violations = append(m.observed.Violations, message)
	}
}

// RecordLivenessViolation records that the run made no progress or did not converge.
func (m *Monitor) RecordLivenessViolation(message string) {
	m.observed.LivenessViolated = len(m.observed.Violations) == 0
	m.RecordViolation(message)
}

// FormatPanic formats a node's panic with the innermost source locations, of which the first may
// be an assertion helper. It must be called directly from the deferred function that recovered.
func FormatPanic(host string, reason any) string {
	const locationCount = 3
	var locations []string
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for more := true; more && len(locations) < locationCount; {
		var frame runtime.Frame
		frame, more = frames.Next()
		directory, file := path.Split(frame.File)
		if directory = path.Base(directory); directory != "runtime" {
			locations = append(locations, fmt.Sprintf("%s/%s:%d", directory, file, frame.Line))
		}
	}
	return fmt.Sprintf("%s: %v (%s)", host, reason, strings.Join(locations, " < "))
}

// RecordReport records a node's report.
func (m *Monitor) RecordReport(at time.Duration, r host.Report) {
	switch r.Kind {
	case host.Leading:
		if int(r.Group) < len(m.epochs) && r.Epoch > m.epochs[r.Group] {
			m.epochs[r.Group], m.leaders[r.Group] = r.Epoch, r.From.Host
			if r.Group == 0 {
				change := trial.LeaderChange{At: at, Host: r.From.Host, Epoch: r.Epoch}
				m.observed.Leaders = append(m.observed.Leaders, change)
			}
		}
	case host.Elected:
		if r.Group == 0 && m.started {
			m.observed.Elections = append(m.observed.Elections, at-m.origin)
		}
	case host.Applied:
		position := logPosition{r.Group, r.Index}
		if first, ok := m.digests[position]; !ok {
			m.digests[position] = replicaState{r.From.Host, r.Digest}
		} else if first.digest != r.Digest && !m.cluster.Promise.MayLoseCommits {
			m.RecordViolation(fmt.Sprintf("%v and %v have different states at index %d (digests %x and %x)",
				first.host, r.From.Host, r.Index, first.digest, r.Digest))
		}
	case host.Count:
		if b := m.bucketIndex(at); b >= 0 && b < trial.GaugeBuckets {
			m.observed.Counters[r.Metric] += r.Value
		}
	case host.Gauge:
		g := m.gauges[r.Metric]
		if g == nil {
			g = &gauge{levels: make(map[protocols.Addr]int64)}
			m.gauges[r.Metric] = g
		}
		g.set(m.bucketIndex(at), r.From, r.Value)
	}
}

// RecordCrash removes a host from the gauges until it sets them again.
func (m *Monitor) RecordCrash(at time.Duration, h protocols.Host) {
	for _, g := range m.gauges {
		g.extendTo(m.bucketIndex(at))
		maps.DeleteFunc(g.levels, func(node protocols.Addr, _ int64) bool { return node.Host == h })
	}
}

// bucketIndex returns the part of the measured period that a time falls in: -1
// before it and trial.GaugeBuckets after.
func (m *Monitor) bucketIndex(at time.Duration) int {
	since := at - m.origin - m.cluster.Warmup
	if !m.started || since < 0 {
		return -1
	}
	return int(min(since*trial.GaugeBuckets/m.cluster.Duration, trial.GaugeBuckets))
}

func (g *gauge) set(bucket int, node protocols.Addr, level int64) {
	g.extendTo(bucket)
	g.levels[node] = level
	if bucket >= 0 && bucket < trial.GaugeBuckets {
		g.peaks[bucket] = max(g.peaks[bucket], level)
	}
}

// extendTo adds the buckets up to the given one, at the current highest level.
func (g *gauge) extendTo(bucket int) {
	for len(g.peaks) <= min(bucket, trial.GaugeBuckets-1) {
		var highest int64
		for _, level := range g.levels {
			highest = max(highest, level)
		}
		g.peaks = append(g.peaks, highest)
	}
}

// Finish returns what was observed. The monitor must not be used afterwards.
func (m *Monitor) Finish() trial.Observed {
	for i := range m.observed.Leaders {
		m.observed.Leaders[i].At -= m.origin
	}
	for name, g := range m.gauges {
		g.extendTo(trial.GaugeBuckets)
		m.observed.Gauges[name] = g.peaks
	}
	return m.observed
}
