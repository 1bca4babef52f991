package host

import (
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/protocols"
)

// ReportKind identifies the observer or metrics method that a node called.
type ReportKind uint8

// The kinds of report.
const (
	Leading ReportKind = iota
	Following
	Applied
	Count
	Gauge
	Elected
)

// Report is one such call.
type Report struct {
	Kind  ReportKind
	From  protocols.Addr
	Group protocols.GroupID
	// Epoch is set for Leading.
	Epoch protocols.Epoch
	// Index and Digest are set for Applied.
	Index  protocols.Index
	Digest uint64
	// Metric and Value are set for Count and Gauge.
	Metric protocols.Metric
	Value  int64
}

func (n *node) report(r Report) {
	r.From, r.Group = n.self, n.group
	n.host.runtime.Report(r)
}

// Leading also marks the rest of the event, whose causes are the election's messages.
func (n *node) Leading(e protocols.Epoch) {
	n.host.event |= trace.Unrelated
	n.lastEvent = n.host.event
	n.report(Report{Kind: Leading, Epoch: e})
}

func (n *node) Elected()          { n.report(Report{Kind: Elected}) }
func (n *node) Following()        { n.report(Report{Kind: Following}) }
func (n *node) Executed(keys int) { n.host.runtime.Executed(keys) }

func (n *node) Applied(i protocols.Index, digest func() uint64) {
	if every := n.host.config.DigestInterval; every == 0 || i&(every-1) == 0 {
		n.report(Report{Kind: Applied, Index: i, Digest: digest()})
	}
}

func (n *node) Count(m protocols.Metric, by int64) {
	n.report(Report{Kind: Count, Metric: m, Value: by})
}

func (n *node) Gauge(m protocols.Metric, level int64) {
	n.report(Report{Kind: Gauge, Metric: m, Value: level})
}
