// Package live runs a trial on real processes, one for each host, which communicate
// over gRPC and sync a real log. The protocol code, load generator, faults and
// measurements are shared with the simulator.
package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/monitor"
	"github.com/quorumlab/quorumlab/harness/live/internal/agent"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/node"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
	"github.com/quorumlab/quorumlab/harness/live/internal/transport"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

// stepTimeout bounds each step of starting and of finishing.
const stepTimeout = time.Minute

var errTimeout = errors.New("timeout")

// Intercept never returns in a process that a live run started: it serves as that
// run's agent or node. A program that runs live experiments calls it first, with all of
// its protocols.
func Intercept(offered ...protocols.Protocol) {
	if len(os.Args) < 3 || os.Args[2] != agent.ChildFlag {
		return
	}
	var err error
	switch role := os.Args[1]; {
	case role == agent.AgentRole:
		err = agent.Serve(os.Stdin, os.Stdout)
	case role == agent.CleanerRole && len(os.Args) == 4:
		err = agent.ServeCleaner(os.Stdin, os.Args[3])
	default:
		err = node.Serve(os.Stdin, os.Stdout, append(offered, newProbeProtocol()))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(3)
	}
	os.Exit(0)
}

// Options select the machines of a live run. The zero Options is this machine.
type Options struct {
	// DataDir is where the servers' logs go on this machine; empty selects a real disk.
	DataDir string
	Remote  trial.Remote

	// These are set only by a Calibrator. Pauses are those of the first server's machine.
	recordSyncTimes, recordPauses bool
}

// coordinator drives one run through its agents.
type coordinator struct {
	cluster     *cluster.Cluster
	options     Options
	credentials transport.Credentials
	machines    []*agent.Client
	processes   []process // by host
	statuses    chan agent.Status
	nodeConfig  control.NodeConfig
	monitor     *monitor.Monitor
	schedule    *fault.Schedule
	panicked    bool
	// maxFaultLag is the longest that a fault started or ended after its scheduled time.
	maxFaultLag time.Duration
	collector
}

// Run runs a trial. The program must call Intercept as it starts. No process or file
// of the run remains, however it ends.
func Run(ctx context.Context, c *cluster.Cluster, o Options) (*trial.Outcome, error) {
	r, err := runCoordinator(ctx, c, o)
	if err != nil {
		return nil, err
	}
	return r.buildOutcome()
}

func runCoordinator(ctx context.Context, c *cluster.Cluster, o Options) (_ *coordinator, err error) {
	if !platform.Supported {
		return nil, fmt.Errorf("live runs need Linux or macOS, not %s; use --runtime sim", runtime.GOOS)
	}
	r := &coordinator{
		cluster: c, options: o, statuses: make(chan agent.Status, 256),
		monitor: monitor.New(c), collector: newCollector(c),
		nodeConfig: control.NodeConfig{Peers: make([]string, len(c.Hosts)), ClientPorts: make([]int, len(c.Hosts))},
	}
	r.schedule = fault.NewSchedule(c.Faults, c.DescribeHosts(), r.monitor.Leaders)
	if r.credentials, err = transport.NewCredentials(len(o.Remote.Servers) > 0); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for _, m := range r.machines {
			err = cmp.Or(err, m.Stop())
		}
	}()
	steps := []func(context.Context) error{r.startAgents, r.startHosts, r.runFaultSchedule, r.collectResults}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// startAgents assigns the hosts to the machines round-robin, and starts an agent on each.
func (r *coordinator) startAgents(ctx context.Context) error {
	remote := r.options.Remote
	for h := range r.cluster.Hosts {
		candidates, index := remote.Servers, h
		if h >= len(r.cluster.Servers) {
			candidates, index = remote.Clients, h-len(r.cluster.Servers)
		}
		var target trial.RemoteMachine
		if len(candidates) > 0 {
			target = candidates[index%len(candidates)]
		}
		i := slices.IndexFunc(r.machines, func(m *agent.Client) bool { return m.Remote.SSH == target.SSH })
		if i < 0 {
			i, r.machines = len(r.machines), append(r.machines, &agent.Client{Remote: target})
		}
		r.processes = append(r.processes, process{machine: r.machines[i]})
	}
	var group errgroup.Group
	for _, m := range r.machines {
		dataDir := r.options.DataDir
		if m.IsRemote() {
			dataDir = remote.Dir
		}
		group.Go(func() error { return m.Start(ctx, remote.SSHConfig, dataDir, r.statuses) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return r.waitUntil(ctx, "the agents to start", stepTimeout, func() bool {
		return !slices.ContainsFunc(r.machines, func(m *agent.Client) bool { return m.Info.Cores == 0 })
	})
}

// startHosts checks that every host reaches every other, and waits for a leader.
func (r *coordinator) startHosts(ctx context.Context) error {
	for h := range r.processes {
		r.launchHost(protocols.Host(h))
	}
	if err := r.waitUntil(ctx, "the hosts to listen", stepTimeout, r.allReceived(control.Listening)); err != nil {
		return err
	}
	r.broadcastConfig(nil)
	if err := r.waitUntil(ctx, "the hosts to connect", stepTimeout, r.allReceived(control.Connected)); err != nil {
		return err
	}
	r.nodeConfig.Serve = true
	r.broadcastConfig(nil)
	err := r.waitUntil(ctx, "a leader", r.cluster.StartTimeout(), r.monitor.AllGroupsHaveLeader)
	if errors.Is(err, errTimeout) {
		return r.cluster.NoLeaderError()
	} else if err != nil {
		return err
	}
	const startupMargin = 30 * time.Millisecond
	r.nodeConfig.Origin = platform.Now() + r.cluster.ClientStartupDelay() + startupMargin
	r.monitor.SetOrigin(r.nodeConfig.Origin)
	if r.options.recordPauses {
		r.processes[0].machine.Send(control.AgentRequest{Action: control.RecordPauses})
	}
	r.broadcastConfig(nil)
	return nil
}

// runFaultSchedule applies the faults until the clients are idle or the drain period ends.
func (r *coordinator) runFaultSchedule(ctx context.Context) error {
	from := r.nodeConfig.Origin + r.cluster.Warmup
	to := from + r.cluster.Duration
	isBusy := func(p process) bool { return !p.hasReceived(control.Idle) }
	isDrained := func() bool {
		return platform.Now() >= to && !slices.ContainsFunc(r.processes[len(r.cluster.Servers):], isBusy)
	}
	for {
		isOver := r.panicked || isDrained() || platform.Now() >= to+r.cluster.Drain
		for r.schedule.NextTime() <= platform.Now()-from {
			scheduledAt := from + r.schedule.NextTime()
			r.applyFault(r.schedule.Step())
			r.maxFaultLag = max(r.maxFaultLag, platform.Now()-scheduledAt)
		}
		if isOver {
			return nil
		}
		deadline := to
		if platform.Now() >= to {
			deadline += r.cluster.Drain
		}
		if err := r.processStatuses(ctx, from+min(deadline-from, r.schedule.NextTime()), isDrained); err != nil {
			return err
		}
	}
}

func (r *coordinator) collectResults(ctx context.Context) error {
	r.nodeConfig.Finish = true
	r.broadcastConfig(nil)
	for h := range r.processes {
		r.setPaused(protocols.Host(h), false)
	}
	r.end = platform.Now() - r.nodeConfig.Origin
	err := r.waitUntil(ctx, "the hosts' results", 10*stepTimeout, r.allReceived(control.Finished))
	for _, m := range r.machines {
		if err == nil {
			err = m.AddClockDrift(ctx)
		}
	}
	return err
}

// waitUntil handles status messages until isDone, and returns errTimeout after timeout.
func (r *coordinator) waitUntil(ctx context.Context, what string, timeout time.Duration, isDone func() bool) error {
	err := r.processStatuses(ctx, platform.Now()+timeout, isDone)
	if err != nil || isDone() || r.panicked {
		return err
	}
	return fmt.Errorf("%w after %v of waiting for %s", errTimeout, timeout, what)
}

// processStatuses handles status messages until isDone or deadline. A node's panic ends
// every step but the last.
func (r *coordinator) processStatuses(ctx context.Context, deadline time.Duration, isDone func() bool) error {
	timeout := time.After(deadline - platform.Now())
	for !isDone() && (!r.panicked || r.nodeConfig.Finish) {
		select {
		case status := <-r.statuses:
			if err := r.handleStatus(status); err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
		case <-timeout:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (r *coordinator) handleStatus(s agent.Status) error {
	p := &r.processes[s.Host]
	switch s.Event {
	case control.Lost:
		return errors.New(s.Text)
	case control.Hello:
		s.From.Info = s.Machine
		return nil
	case control.Paused:
		offset := s.From.ClockOffset
		r.pauses = append(r.pauses, control.Interval{Start: s.Pause.Start + offset, End: s.Pause.End + offset})
		return nil
	case control.Failed:
		if p.startCount == 0 {
			return fmt.Errorf("on %s: %s", s.From.Name(), s.Text)
		}
		return fmt.Errorf("%s on %s: %s", r.cluster.Hosts[s.Host].Name, s.From.Name(), s.Text)
	case control.Panicked:
		r.monitor.RecordViolation(s.Text)
		r.panicked = true
	}
	for _, report := range s.Reports {
		r.monitor.RecordReport(report.At, report.Report)
	}
	r.addStatus(s.StatusMessage)
	if isCurrent := p.up && s.StartCount+1 == p.startCount; !isCurrent {
		return nil
	}
	p.receivedEvents |= 1 << s.Event
	if s.Event == control.Listening {
		r.nodeConfig.ClientPorts[s.Host] = s.ClientPort
		if s.Text != "" {
			r.versions["Server on "+s.From.Name()] = s.Text
		}
		r.publishAddress(s.Host, s.Port)
	}
	return nil
}
