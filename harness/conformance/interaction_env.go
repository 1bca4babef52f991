package conformance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/monitor"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// interactionEnv is a runtime that a script drives step by step. No message is delivered
// and no timer fires by itself, and a disk syncs at once unless it is stalled.
type interactionEnv struct {
	cluster  *cluster.Cluster
	monitor  *monitor.Monitor
	hosts    []*testHost
	inFlight []host.Envelope
	history  history.History
	now      time.Duration
	// ticks orders the clients' calls and returns.
	ticks time.Duration
	out   strings.Builder
}

// testHost is one host.
type testHost struct {
	*interactionEnv
	config           host.Config
	host             *host.Host // nil while it is down
	durable, written [][]protocols.Record
	stalled, leading bool
	local            []host.Envelope

	client protocols.Client
	seq    protocols.Seq
}

func newInteractionEnv(c *cluster.Cluster) *interactionEnv {
	s := &interactionEnv{cluster: c, monitor: monitor.New(c)}
	s.history.Rows = map[protocols.OperationID][]protocols.Value{}
	s.history.Steps = map[protocols.OperationID][]protocols.Access{}
	for h := range c.Hosts {
		config := host.Config{ID: protocols.Host(h), Durable: true}
		s.hosts = append(s.hosts, &testHost{interactionEnv: s, config: config})
	}
	for h, a := range s.hosts {
		if h < len(c.Servers) {
			a.config.Nodes = c.Servers[h].Nodes
		} else {
			s.stabilize(func(*host.Envelope) bool { return true })
			a.config.Nodes = []protocols.NodeSpec{{New: func(env protocols.Env, _ protocols.Boot) protocols.Node {
				a.client = c.NewClient(env, c.Hosts[h].Clients[0], a.complete)
				return a.client
			}}}
		}
		a.start()
		a.host.FireExpiredTimers(0) // the initial leader's election
		a.flush()
	}
	s.stabilize(func(*host.Envelope) bool { return true })
	s.out.Reset()
	return s
}

func (s *interactionEnv) logf(format string, args ...any) { fmt.Fprintf(&s.out, format+"\n", args...) }

func (a *testHost) name() string { return a.cluster.Hosts[a.config.ID].Name }

func (a *testHost) start() {
	a.written = make([][]protocols.Record, len(a.config.Nodes))
	for port := range a.durable {
		a.written[port] = slices.Clone(a.durable[port])
	}
	a.host = host.Start(a.config, a, a.durable, 0)
	a.flush()
}

func (a *testHost) crash() {
	a.host, a.leading, a.stalled, a.local = nil, false, false, nil
	a.config.StartCount++
}

// flush ends a batch, and runs further batches until the host sends itself nothing.
func (a *testHost) flush() {
	for {
		a.host.Flush()
		if mark, _ := a.host.PendingSync(); !a.stalled {
			a.durable = nil
			for _, records := range a.written {
				a.durable = append(a.durable, slices.Clone(records))
			}
			a.host.CompleteSync(mark)
		}
		local := a.local
		a.local = nil
		if len(local) == 0 {
			return
		}
		for i := range local {
			a.host.Deliver(&local[i], 0)
		}
	}
}

// removeMessages removes the matching messages from the network.
func (s *interactionEnv) removeMessages(matches func(*host.Envelope) bool) (removed []host.Envelope) {
	s.inFlight = slices.DeleteFunc(s.inFlight, func(e host.Envelope) bool {
		if matches(&e) {
			removed = append(removed, e)
		}
		return matches(&e)
	})
	return removed
}

// deliver moves the matching messages one hop, and returns how many there were.
func (s *interactionEnv) deliver(matches func(*host.Envelope) bool) int {
	removed := s.removeMessages(matches)
	for _, e := range removed {
		if a := s.hosts[e.To.Host]; a.host != nil {
			s.logf("%s -> %s %s", s.cluster.NodeName(e.From), s.cluster.NodeName(e.To), wire.Format(e.Message))
			a.host.Deliver(&e, 0)
			a.flush()
		}
	}
	return len(removed)
}

func (s *interactionEnv) stabilize(matches func(*host.Envelope) bool) {
	const maxHops = 1000
	for hops := 0; s.deliver(matches) > 0; hops++ {
		if hops == maxHops {
			panic(fmt.Sprintf("messages are still in flight after %d hops with no timer", maxHops))
		}
	}
}

func (a *testHost) submit(c protocols.Command, steps []protocols.Access) {
	a.seq, a.ticks = a.seq+1, a.ticks+1
	c.ID = protocols.NewOperationID(a.cluster.Hosts[a.config.ID].Clients[0], a.seq)
	at, _ := history.NewIndex(a.history.Ops).Find(c.ID)
	op := history.Op{Call: a.ticks, Return: history.Never, ID: c.ID, Kind: c.Op, Key: c.Key, Number: int8(c.Number)}
	a.history.Ops = slices.Insert(a.history.Ops, at, op)
	if steps == nil {
		a.client.Submit(c)
	} else {
		a.history.Steps[c.ID] = steps
		a.client.(protocols.Transactor).Transact(c, steps)
	}
	a.flush()
}

func (a *testHost) findOperation(s protocols.OperationID) *history.Op {
	at, _ := history.NewIndex(a.history.Ops).Find(s)
	return &a.history.Ops[at]
}

func (a *testHost) complete(s protocols.OperationID, r *protocols.Result, path protocols.CompletionPath) {
	if r == nil {
		a.logf("== %v has no known outcome", s)
		return
	}
	op := a.findOperation(s)
	a.ticks++
	op.Return, op.Observed, op.Path, a.history.Rows[s] = a.ticks, r.Observed, path, r.Rows
	a.logf("== %s (%v path)", a.history.Describe(op), a.cluster.SlowPaths.PathName(path))
}

func (a *testHost) Now() protocols.Time { return a.now }
func (a *testHost) Executed(int)        {}

func (a *testHost) Transmit(e host.Envelope) {
	if e.To.Host == a.config.ID {
		a.local = append(a.local, e)
	} else {
		a.inFlight = append(a.inFlight, e)
	}
}

func (a *testHost) Append(node protocols.Port, r protocols.Record) int {
	a.written[node] = append(a.written[node], r)
	return 1
}

func (a *testHost) Replace(node protocols.Port, records []protocols.Record) int {
	a.written[node] = slices.Clone(records)
	return 1
}

// StartCheckpoint takes no time, since a script controls no background work.
func (a *testHost) StartCheckpoint(node protocols.Port, records []protocols.Record) {
	a.Replace(node, records)
	a.host.CheckpointDone(node)
}

func (a *testHost) Report(r host.Report) {
	a.monitor.RecordReport(a.now, r)
	if r.Kind == host.Leading || r.Kind == host.Following {
		a.leading = r.Kind == host.Leading
		a.logf("== %s %s", a.name(), map[bool]string{true: "leads", false: "steps down"}[a.leading])
	}
}
