package live

import (
	"fmt"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/session"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// probeMode selects the work that an echo server does. It has no leader election, log,
// quorum or retransmission.
type probeMode uint

const (
	// probePersist syncs each request, or each relayed batch, before its echo.
	probePersist probeMode = 1 << iota
	// probeExecute executes each request on the session table and the store.
	probeExecute
	// probeRelay sends each request to the first server only. That server relays its
	// batch as one message to the others, and echoes once all have acknowledged it.
	// Otherwise a client sends to every server, and waits for every echo.
	probeRelay
	// probeMesh makes the servers ping each other.
	probeMesh
	// probeOneEcho makes only the first server echo. Otherwise frames are nearly in
	// proportion to batches, and the regression cannot tell their costs apart.
	probeOneEcho
)

const probeName, probeModeOption = "probe", "mode"

// newProbeProtocol returns the echo service with which a Calibrator measures machines.
func newProbeProtocol() protocols.Protocol {
	messages := append(service.Kinds(), wire.KindOf[relayBatch](), wire.KindOf[relayAck](), wire.KindOf[ping]())
	return protocols.Protocol{
		Name: probeName, Messages: messages,
		Configure: func(o *protocols.Options) func(protocols.Config) (protocols.Deployment, error) {
			var mode int
			o.Int(&mode, probeModeOption, 0, 0, "the bits of a probeMode")
			return func(cfg protocols.Config) (protocols.Deployment, error) {
				return deployProbe(cfg, probeMode(mode)), nil
			}
		},
	}
}

func deployProbe(cfg protocols.Config, mode probeMode) protocols.Deployment {
	servers := cfg.Group.Members
	newServer := func(env protocols.Env, _ protocols.Boot) protocols.Node {
		env.Leading(1) // the runtimes start the load once a server reports this
		if mode&probeMesh != 0 {
			env.SetTimer(0, cfg.Heartbeat)
		}
		return &echoServer{env: env, mode: mode, servers: servers, state: session.New(env, cfg.NewState())}
	}
	d := protocols.LogPlan{}.Deploy(cfg.Group, protocols.NodeSpec{New: newServer})
	targets := servers
	if mode&probeRelay != 0 {
		targets = servers[:1]
	}
	d.NewClient = func(env protocols.Env, id protocols.ClientID, done protocols.CompletionFunc) protocols.Client {
		c := &echoClient{env: env, targets: targets, echoCount: len(targets)}
		if mode&probeOneEcho != 0 {
			c.echoCount = 1
		}
		c.RetryingClient = service.NewRetryingClient(env, id, cfg.Group, &cfg.Settings, c.send, done)
		return c
	}
	return d
}

// relayBatch holds the requests numbered up to Last, as nested messages.
type relayBatch struct {
	Last     protocols.Index
	Requests []protocols.Message
}

func (m *relayBatch) Fields(c *wire.Codec) {
	c.Uint(&m.Last)
	c.Slice(&m.Requests, (*wire.Codec).Nested)
}

type relayAck struct{ Last protocols.Index }

func (m *relayAck) Fields(c *wire.Codec) { c.Uint(&m.Last) }

type ping struct {
	SentAt  protocols.Time
	IsReply bool
}

func (m *ping) Fields(c *wire.Codec) {
	c.Int(&m.SentAt)
	c.Bool(&m.IsReply)
}

// rttMetrics names the counters of the pings between two servers.
func rttMetrics(from, to protocols.Host) (sum, count protocols.Metric) {
	prefix := fmt.Sprintf("%v_%v_", from, to)
	return protocols.Metric(prefix + "sum"), protocols.Metric(prefix + "count")
}

// echoClient has the state and timers of the standard client, so that an operation
// costs its host what it does in a real run. A call's state is its number of echoes.
type echoClient struct {
	*service.RetryingClient[int]
	env     protocols.Env
	targets []protocols.Host
	// echoCount is the number of echoes that complete a call.
	echoCount int
}

func (c *echoClient) send(call *service.Call[int]) {
	for _, h := range c.targets {
		c.env.Send(protocols.Addr{Host: h}, call.Request)
	}
}

func (c *echoClient) Receive(from protocols.Addr, m protocols.Message) {
	reply, ok := m.(*service.Reply)
	if !ok {
		c.RetryingClient.Receive(from, m)
		return
	}
	if call := c.Call(reply.ID); call != nil {
		call.State++
		if call.State == c.echoCount {
			c.Finish(reply.ID, &reply.Result, protocols.PathDefault)
		}
	}
}

type echoServer struct {
	env     protocols.Env
	mode    probeMode
	servers []protocols.Host
	state   *session.StateMachine
	replies service.Slab[service.Reply]
	// recent keeps the latest requests reachable, as a server's log does, so that the
	// garbage collector has a realistic heap to scan.
	recent parts.Entries[protocols.Message]
	// The requests up to relayed have been relayed, and those up to echoed answered.
	relayed, echoed protocols.Index
	// clients holds the senders of the requests after echoed.
	clients      []protocols.Addr
	acknowledged [protocols.MaxServers]protocols.Index
	pingCount    int
}

func (s *echoServer) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *service.FindLeader:
		s.env.Send(from, &service.Leader{Epoch: 1})
	case *service.Request:
		s.recent.Append(m)
		if s.mode&probeRelay != 0 {
			s.clients = append(s.clients, from)
			return
		}
		if s.mode&probeOneEcho == 0 || s.env.Self().Host == s.servers[0] {
			s.persistAndSend(m, from, s.newReply(m))
		}
	case *relayBatch:
		s.recent.Append(m.Requests...)
		for _, request := range m.Requests {
			s.execute(request.(*service.Request))
		}
		s.persistAndSend(m, from, &relayAck{m.Last})
	case *relayAck:
		s.acknowledged[from.Host] = m.Last
		for last := slices.Min(s.acknowledged[:len(s.servers)]); s.echoed < last; s.clients = s.clients[1:] {
			s.echoed++
			s.env.Send(s.clients[0], s.newReply(s.recent.At(s.echoed).(*service.Request)))
		}
	case *ping:
		if !m.IsReply {
			s.env.Send(from, &ping{m.SentAt, true})
			return
		}
		sum, count := rttMetrics(s.env.Self().Host, from.Host)
		s.env.Count(sum, int64(s.env.Now()-m.SentAt))
		s.env.Count(count, 1)
	}
}

func (s *echoServer) execute(r *service.Request) (result protocols.Result) {
	if s.mode&probeExecute != 0 {
		result, _ = s.state.Execute(&r.Command, r.FirstIncomplete())
	}
	return result
}

func (s *echoServer) newReply(r *service.Request) *service.Reply {
	return s.replies.New(service.Reply{ID: r.ID, Result: s.execute(r)})
}

func (s *echoServer) persistAndSend(r protocols.Record, to protocols.Addr, m protocols.Message) {
	if s.mode&probePersist != 0 {
		s.env.Persist(r)
	}
	s.env.SendDurable(to, m)
}

func (s *echoServer) Flush() {
	const retainedRequests, compactionStep, maxStoredBytes = 1 << 15, 1 << 12, 16 << 20
	last := s.recent.Last()
	if len(s.clients) > 0 && s.relayed < last {
		batch := &relayBatch{Last: last, Requests: s.recent.Range(s.relayed+1, last)}
		for _, h := range s.servers[1:] {
			s.env.Send(protocols.Addr{Host: h}, batch)
		}
		s.persistAndSend(batch, s.env.Self(), &relayAck{last})
		s.relayed = last
	}
	if last > s.recent.Base()+retainedRequests+compactionStep {
		s.recent.Compact(last - retainedRequests)
	}
	// Discarding the records lets the log reuse its segments, as it does in a long run.
	if _, storedBytes := s.env.StorageSize(); storedBytes > maxStoredBytes {
		s.env.Checkpoint(nil)
	}
}

func (s *echoServer) Timeout(id protocols.TimerID) {
	s.pingCount++
	s.env.Send(protocols.Addr{Host: s.servers[s.pingCount%len(s.servers)]}, &ping{SentAt: s.env.Now()})
	s.env.SetTimer(id, protocols.UniformDuration(s.env.Rand(), time.Millisecond, 9*time.Millisecond))
}
