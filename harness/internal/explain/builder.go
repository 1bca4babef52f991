package explain

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
	"github.com/quorumlab/quorumlab/results"
)

// maxArrows limits the messages that a diagram shows besides the critical path.
const maxArrows = 400

// diagramBuilder fills a diagram from the events of a replay.
type diagramBuilder struct {
	results.Diagram
	cluster *cluster.Cluster
	// from and to are relative to the start of the warm-up.
	from, to time.Duration
	op       *history.Op
	lanes    map[protocols.Host]int
	// criticalPath is in reverse order, with times relative to pathOrigin.
	criticalPath []trace.Event
	pathOrigin   time.Duration
	label        func(protocols.Message) string
	// frameLabels holds the distinct labels of the messages in each frame.
	frameLabels map[frame][]string
}

type frame struct {
	from, to protocols.Host
	sent     time.Duration
}

func newDiagramBuilder(c *cluster.Cluster, from, to time.Duration, client protocols.ClientID) *diagramBuilder {
	b := &diagramBuilder{
		cluster: c, from: from, to: to, label: wire.Name,
		lanes: map[protocols.Host]int{}, frameLabels: map[frame][]string{},
	}
	b.Source, b.Start, b.End = "simulated", from-c.Warmup, to-c.Warmup
	for h, host := range c.Hosts {
		if slices.Contains(host.Clients, client) {
			b.laneIndex(protocols.Host(h))
		}
	}
	for h, server := range c.Servers {
		if len(server.Nodes) > 0 {
			b.laneIndex(protocols.Host(h))
		}
	}
	return b
}

// laneIndex returns the lane of h, and adds one if it has none.
func (b *diagramBuilder) laneIndex(h protocols.Host) int {
	if _, ok := b.lanes[h]; !ok {
		host := b.cluster.Hosts[h]
		b.lanes[h] = len(b.Lanes)
		b.Lanes = append(b.Lanes, strings.TrimSpace(host.Name+" "+b.cluster.Network.Sites[host.Site]))
	}
	return b.lanes[h]
}

// fillDiagrams replays the simulation once, up to the end of the latest diagram.
func fillDiagrams(ctx context.Context, c *cluster.Cluster, o *trial.Outcome, builders ...*diagramBuilder) error {
	started := false
	simulator, err := sim.Start(ctx, c, sim.Options{
		OnEvent: func(event sim.TraceEvent) {
			for _, b := range builders {
				if started {
					b.recordEvent(event)
				}
			}
		},
		ShouldTrace: func(id protocols.OperationID) bool {
			return slices.ContainsFunc(builders, func(b *diagramBuilder) bool { return b.shows(id) })
		},
		OnCriticalPath: func(span trace.Span, breakdown trace.LatencyBreakdown, path []trace.Event) {
			for _, b := range builders {
				if b.shows(span.ID) {
					b.criticalPath, b.pathOrigin = path, span.ScheduledAt-b.op.ScheduledAt
					b.Summary = summarizeBreakdown(breakdown, b.op, c.SlowPaths)
				}
			}
		},
	})
	if err != nil {
		return err
	}
	started = true
	var end time.Duration
	for _, b := range builders {
		end = max(end, b.to)
	}
	if err := simulator.RunUntil(ctx, end, nil); err != nil {
		return err
	}
	for _, b := range builders {
		b.downsampleArrows()
		b.addCriticalPath()
		b.addAnnotations(o)
	}
	return nil
}

func (b *diagramBuilder) shows(id protocols.OperationID) bool { return b.op != nil && b.op.ID == id }

func (b *diagramBuilder) recordEvent(e sim.TraceEvent) {
	if e.Message == nil || e.Sent < b.from || e.At > b.to || e.From.Host == e.To.Host {
		return
	}
	f, label := frame{e.From.Host, e.To.Host, e.Sent}, b.label(e.Message)
	labels, isDrawn := b.frameLabels[f]
	if !slices.Contains(labels, label) {
		b.frameLabels[f] = append(labels, label)
	}
	from, hasSenderLane := b.lanes[f.from]
	to, hasReceiverLane := b.lanes[f.to]
	if hasSenderLane && hasReceiverLane && !isDrawn {
		b.Arrows = append(b.Arrows, results.Arrow{
			From: from, To: to, Sent: e.Sent - b.cluster.Warmup, Arrived: e.At - b.cluster.Warmup,
			Text: label, Lost: e.Kind == sim.MessageLost,
		})
	}
}

// downsampleArrows gives each label an equal part of maxArrows, which keeps the rare
// ones, such as votes among appends.
func (b *diagramBuilder) downsampleArrows() {
	counts, seen := map[string]int{}, map[string]int{}
	for _, a := range b.Arrows {
		counts[a.Text]++
	}
	b.Arrows = slices.DeleteFunc(b.Arrows, func(a results.Arrow) bool {
		index, stride := seen[a.Text], 1+counts[a.Text]*len(counts)/maxArrows
		seen[a.Text]++
		return index%stride != 0
	})
}

func (b *diagramBuilder) addCriticalPath() {
	offset := b.pathOrigin + b.cluster.Warmup
	add := func(from, to int, sent, arrived time.Duration, text string) {
		b.Arrows = append(b.Arrows,
			results.Arrow{From: from, To: to, Sent: sent, Arrived: arrived, Text: text, Critical: true})
	}
	for i := len(b.criticalPath) - 1; i > 0; i-- {
		cause, effect := b.criticalPath[i], b.criticalPath[i-1]
		from, to := b.laneIndex(cause.Host), b.laneIndex(effect.Host)
		if from == to {
			add(from, to, cause.Arrived-offset, effect.Arrived-offset, "")
			continue
		}
		labels := b.frameLabels[frame{cause.Host, effect.Host, effect.Sent - b.pathOrigin}]
		add(from, from, max(cause.Arrived-offset, b.Start), effect.Sent-offset, "")
		add(from, to, effect.Sent-offset, effect.Arrived-offset, strings.Join(labels, " + "))
	}
}

func (b *diagramBuilder) addAnnotations(o *trial.Outcome) {
	annotate := func(at time.Duration, text string) {
		if at >= b.Start && at <= b.End {
			b.Annotations = append(b.Annotations, results.Annotation{Text: text, Start: at, End: at})
		}
	}
	for i := range o.Faults {
		annotate(o.Faults[i].Start, b.cluster.DescribeFault(&o.Faults[i]))
	}
	for _, l := range o.Leaders {
		annotate(l.At-b.cluster.Warmup, l.Host.String()+" leads")
	}
}
