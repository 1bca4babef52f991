package sidecar

import (
	"context"
	"fmt"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/quorumlab/quorumlab/harness/external"
	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/load"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
	"github.com/quorumlab/quorumlab/protocols"
)

// generatorGCPercent suits gRPC clients, which allocate for every call.
const generatorGCPercent = 300

// generator runs the shared load driver on one client host. Each outstanding command has
// a goroutine, which completes it under mu.
type generator struct {
	*sidecar
	// Runtime is nil: the clients use no method of host.Runtime but Now.
	host.Runtime
	router *router
	alarm  *platform.Alarm
	// tasks passes a command to an idle goroutine, whose stack has already grown.
	tasks chan task

	mu         sync.Mutex
	driver     *load.Driver
	hostConfig host.Config
	host       *host.Host // nil before the load starts, and during a crash
	// hostCtx ends when the host crashes or the run finishes, which abandons its commands.
	hostCtx      context.Context
	cancelHost   context.CancelFunc
	alarmAt      time.Duration
	reportedIdle bool
}

type task struct {
	ctx     context.Context
	command protocols.Command
	done    protocols.CompletionFunc
}

// Now implements host.Runtime.
func (g *generator) Now() time.Duration { return g.sidecar.Now() }

// IsSampled implements load.Runtime. No latency is attributed, since the servers report no events.
func (*generator) IsSampled(protocols.OperationID) bool { return false }

// RecordSpan implements load.Runtime.
func (*generator) RecordSpan(trace.Span) {}

func (g *generator) listen() (_ *control.StatusMessage, err error) {
	debug.SetGCPercent(generatorGCPercent)
	g.cluster.NewClient = func(_ protocols.Env, _ protocols.ClientID, done protocols.CompletionFunc) protocols.Client {
		return &client{g, done}
	}
	g.tasks, g.driver = make(chan task), load.NewDriver(g.cluster, g)
	g.hostConfig = host.Config{ID: g.Host, Seed: g.cluster.Seed, Nodes: g.driver.AddClients(g.Host)}
	if err := g.driver.OpenSource(); err != nil {
		return nil, err
	}
	g.alarm, err = platform.NewAlarm(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.alarmAt = 0
		if g.host != nil {
			g.host.FireExpiredTimers(0)
			g.host.Flush()
			g.afterInput()
		}
	})
	return &control.StatusMessage{Event: control.Listening}, err
}

func (g *generator) connect() error {
	var members []external.Client
	for h := range protocols.Host(len(g.cluster.Servers)) {
		address, err := g.routeLink(h)
		if err != nil {
			return err
		}
		member, err := g.system.Connect(address, g.tlsConfig())
		if err != nil {
			return err
		}
		member.IsConnected() // starts connecting
		members = append(members, member)
	}
	g.router = newRouter(g.sidecar, members)
	return nil
}

// routeLink returns the address through which this host reaches the member on host h.
func (g *generator) routeLink(h protocols.Host) (string, error) {
	address := g.clientAddress(h)
	if g.shaper == nil {
		return address, nil
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return "", err
	}
	p := &proxy{
		shaper: g.shaper, callee: h,
		dial:           func() (net.Conn, error) { return net.Dial("tcp", address) },
		identifyCaller: func([]byte) (protocols.Host, bool) { return g.Host, true },
	}
	go func() { g.fail(fmt.Errorf("proxy to %v: %w", h, p.serve(listener))) }()
	return listener.Addr().String(), nil
}

func (g *generator) apply(config *control.NodeConfig, state fault.HostState) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case state.Down:
		g.stopHost()
	case g.host == nil && config.Origin != 0:
		g.router.startSearch()
		g.hostCtx, g.cancelHost = context.WithCancel(context.Background())
		g.host = host.Start(g.hostConfig, g, nil, 0)
		g.afterInput()
	}
	return nil
}

func (g *generator) stopHost() {
	if g.host != nil {
		g.cancelHost()
		g.host = nil
		g.hostConfig.StartCount++
	}
}

// afterInput sets the alarm for the next arrival, and reports when the load has ended.
func (g *generator) afterInput() {
	if err := g.driver.Err(); err != nil {
		g.fail(err)
	}
	if next := g.host.NextTimer(); next != host.NoTimer && next != g.alarmAt {
		g.alarmAt = next
		g.alarm.Set(next - g.Now())
	}
	if !g.reportedIdle && g.driver.Idle() {
		g.reportedIdle = true
		g.send(&control.StatusMessage{Event: control.Idle})
	}
}

func (g *generator) runTasks(t task) {
	for ; ; t = <-g.tasks {
		result := g.router.execute(t.ctx, &t.command)
		g.mu.Lock()
		if t.ctx.Err() == nil {
			t.done(t.command.ID, result, protocols.PathDefault)
			g.afterInput()
		}
		g.mu.Unlock()
	}
}

func (*generator) tick() (cpuTime time.Duration, peakMemory int64, err error) {
	cpuTime, peakMemory = platform.ReadUsage()
	return cpuTime, peakMemory, nil
}

func (g *generator) finish(status *control.StatusMessage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopHost()
	status.Load = &control.LoadResult{
		Issued: g.driver.Issued, GeneratorLag: g.driver.GeneratorLag, HasPendingOperations: !g.driver.Idle(),
	}
	record := g.driver.Finish()
	status.Load.Counts, status.Load.Rows = record.Counts, record.Rows
	for _, chunk := range record.Ops.Chunks {
		g.send(&control.StatusMessage{Event: control.Observed, Ops: chunk})
	}
}

// client is the protocols.Client of one logical client. It is called under generator.mu.
type client struct {
	generator *generator
	done      protocols.CompletionFunc
}

func (c *client) Submit(command protocols.Command) {
	t := task{c.generator.hostCtx, command, c.done}
	select {
	case c.generator.tasks <- t:
	default:
		go c.generator.runTasks(t)
	}
}

func (*client) Receive(protocols.Addr, protocols.Message) {}
func (*client) Timeout(protocols.TimerID)                 {}
func (*client) Flush()                                    {}
