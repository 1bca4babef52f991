package live

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/harness/live/internal/agent"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

// collector accumulates the nodes' status messages. It decodes events and operations
// only after the run, so as not to compete with the nodes for CPU.
type collector struct {
	work    []control.Work // by host
	streams eventStreams
	ops     history.Packed
	loads   []*control.LoadResult
	// versions holds the version of an external system on each machine.
	versions map[string]string
	pauses   []control.Interval
	end      time.Duration
}

func newCollector(c *cluster.Cluster) collector {
	return collector{work: make([]control.Work, len(c.Hosts)), streams: eventStreams{}, versions: map[string]string{}}
}

func (c *collector) addStatus(s *control.StatusMessage) {
	c.work[s.Host].Add(&s.Work)
	if len(s.Events) > 0 {
		id, _ := control.SplitEventID(control.EventID(s.Host, s.StartCount, 0))
		if c.streams[id] == nil {
			c.streams[id] = &eventStream{host: s.Host, startCount: s.StartCount}
		}
		c.streams[id].chunks = append(c.streams[id].chunks, s.Events)
	}
	if len(s.Ops) > 0 {
		c.ops.Chunks = append(c.ops.Chunks, s.Ops)
	}
	if s.Load != nil {
		c.loads = append(c.loads, s.Load)
	}
}

func (r *coordinator) buildOutcome() (_ *trial.Outcome, err error) {
	o := &trial.Outcome{
		End: r.end, Faults: r.schedule.Injected, Observed: r.monitor.Finish(),
		History: r.mergeHistories(), Environment: r.versions,
	}
	for _, work := range r.work {
		o.Usage = append(o.Usage, work.Usage)
	}
	for i := range o.History.Ops {
		op := &o.History.Ops[i]
		o.End = max(o.End, op.ScheduledAt)
		if op.Finished() {
			o.End = max(o.End, op.Return)
		}
	}
	issued := 0
	for _, load := range r.loads {
		issued += load.Issued
		o.GeneratorLag += load.GeneratorLag
		o.HasPendingOperations = o.HasPendingOperations || load.HasPendingOperations
	}
	o.GeneratorLag /= time.Duration(max(issued, 1))
	for _, m := range r.machines {
		o.Environment["Logs on "+m.Name()] = m.Info.FileSystem
	}
	o.BottleneckWarning = r.describeBottlenecks(o)
	if o.BottleneckWarning != "" {
		o.Environment["Runs marked as limited"] = o.BottleneckWarning
	}
	o.Breakdowns, err = r.streams.attributeLatency(r.cluster.TraceTopology(), r.mergeSpans())
	return o, err
}

func (r *coordinator) mergeHistories() history.History {
	h := history.History{
		Rows:             map[protocols.OperationID][]protocols.Value{},
		Steps:            map[protocols.OperationID][]protocols.Access{},
		ClockUncertainty: r.clockUncertainty() + history.TieBreak,
	}
	counts := make([]int, r.cluster.Clients.Count)
	for _, load := range r.loads {
		maps.Copy(h.Rows, load.Rows)
		maps.Copy(h.Steps, load.Steps)
		for client, count := range load.Counts {
			counts[client] += count
		}
	}
	h.Ops, r.ops = r.ops.Unpack(counts), history.Packed{}
	return h
}

// mergeSpans resamples the client processes' spans at the lowest of their sampling rates.
func (r *coordinator) mergeSpans() []trace.Span {
	var sample trace.Sample[trace.Span]
	for _, load := range r.loads {
		sample.MergeMask(load.Mask)
	}
	for _, load := range r.loads {
		for _, span := range load.Spans {
			if sample.Includes(span.ID) {
				sample.Add(span.ID, span)
			}
		}
	}
	return sample.Values()
}

// clockUncertainty bounds the difference between any two client processes' clocks.
func (r *coordinator) clockUncertainty() time.Duration {
	clients := r.processes[len(r.cluster.Servers):]
	if len(clients) == 1 {
		return 0
	}
	var worst time.Duration
	for _, a := range clients {
		for _, b := range clients {
			if a.machine != b.machine {
				worst = max(worst, a.machine.ClockUncertainty+b.machine.ClockUncertainty)
			}
		}
	}
	return worst + platform.ClockError
}

// describeBottlenecks returns why the harness or the machine, and not the protocol, may
// have determined the figures, or "".
func (r *coordinator) describeBottlenecks(o *trial.Outcome) string {
	const (
		maxUtilization  = 0.85
		maxGeneratorLag = time.Millisecond
		maxControlLag   = 50 * time.Millisecond
	)
	c := r.cluster
	var reasons []string
	if r.maxFaultLag > maxControlLag {
		reasons = append(reasons, fmt.Sprintf("a fault was applied %v after its scheduled time",
			r.maxFaultLag.Round(time.Millisecond)))
	}
	if slices.ContainsFunc(r.work, func(w control.Work) bool { return w.BlockedOnStatus > maxControlLag }) {
		reasons = append(reasons, "a host was blocked because its status messages were not read")
	}
	if o.GeneratorLag > max(maxGeneratorLag, c.LongestRTT()/20) {
		reasons = append(reasons, "the load generator ran late")
	}
	busyCores := map[*agent.Client]float64{}
	for h, p := range r.processes {
		utilization := float64(o.Usage[h].CPUTime) / float64(c.Duration)
		busyCores[p.machine] += utilization
		if h >= len(c.Servers) && utilization > maxUtilization {
			reasons = append(reasons, "a client process used a whole core")
		}
	}
	for _, m := range r.machines {
		if busyCores[m] > maxUtilization*float64(m.Info.Cores) {
			reasons = append(reasons, fmt.Sprintf("the processes used all %d cores of %s", m.Info.Cores, m.Name()))
		}
	}
	return strings.Join(slices.Compact(reasons), "; ")
}
