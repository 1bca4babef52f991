package agent

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"sync"
	"time"

	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
	"github.com/quorumlab/quorumlab/harness/trial"
)

// The coordinator pings each agent every pingInterval. Either side disconnects after
// keepAliveTimeout without a message, which detects a connection that was never closed.
const (
	pingInterval     = time.Second
	keepAliveTimeout = 30 * time.Second
)

// Client is the coordinator's connection to one agent.
type Client struct {
	// Remote is the zero value for this machine.
	Remote trial.RemoteMachine
	// Info is from the agent's Hello.
	Info control.MachineInfo
	// ClockOffset converts the agent's clock to the coordinator's, within ClockUncertainty.
	ClockOffset, ClockUncertainty time.Duration

	cmd    *exec.Cmd
	stdin  io.Closer
	stderr stderrBuffer
	pongs  chan *control.StatusMessage
	exited chan struct{}

	mu      sync.Mutex
	encoder *gob.Encoder
}

// Status is a StatusMessage and the agent that sent it.
type Status struct {
	*control.StatusMessage
	From *Client
}

// Name names the machine in messages.
func (c *Client) Name() string { return cmp.Or(c.Remote.SSH, "this machine") }

// IsRemote reports whether the machine is reached by SSH.
func (c *Client) IsRemote() bool { return c.Remote.SSH != "" }

// Start starts the agent with its data in dataDir, and forwards its messages to
// statuses until ctx ends. The first is a Hello.
func (c *Client) Start(ctx context.Context, sshConfig, dataDir string, statuses chan<- Status) (err error) {
	cmd := newSSHCommand(c.Remote, sshConfig)
	if !c.IsRemote() {
		if cmd, err = newChildCommand(AgentRole); err != nil {
			return err
		}
		cmd.SysProcAttr = platform.NewProcessGroup()
	}
	cmd.Stderr, cmd.WaitDelay = &c.stderr, time.Second
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	if err := cmp.Or(stdinErr, stdoutErr, cmd.Start()); err != nil {
		return fmt.Errorf("start the agent on %s: %w", c.Name(), err)
	}
	if c.IsRemote() {
		cancelKill := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
		err := uploadBinary(c.Remote, stdin, stdout)
		cancelKill()
		if err != nil {
			_ = stdin.Close() // which ends the remote shell
			_ = cmd.Wait()    // stderr is more informative than the exit status
			return fmt.Errorf("cannot use %s: %w; stderr of ssh:\n%s", c.Name(), err, &c.stderr)
		}
	}
	c.cmd, c.stdin, c.encoder = cmd, stdin, gob.NewEncoder(stdin)
	c.pongs, c.exited = make(chan *control.StatusMessage, 1), make(chan struct{})
	go c.forwardStatuses(ctx, stdout, statuses)
	go c.sendPings(ctx)
	c.Send(control.AgentRequest{Action: control.Prepare, Dir: dataDir})
	if c.IsRemote() {
		c.ClockOffset, c.ClockUncertainty, err = c.measureClock(ctx)
	}
	return err
}

func (c *Client) forwardStatuses(ctx context.Context, stdout io.Reader, statuses chan<- Status) {
	defer close(c.exited)
	forward := func(status *control.StatusMessage) {
		select {
		case statuses <- Status{status, c}:
		case <-ctx.Done():
		}
	}
	watchdog := time.AfterFunc(keepAliveTimeout, func() { _ = c.cmd.Process.Kill() })
	defer watchdog.Stop()
	for status := range control.DecodeAll[control.StatusMessage](gob.NewDecoder(stdout)) {
		if status.Event != control.Pong {
			forward(status)
		} else if status.PingSentAt != 0 {
			c.pongs <- status
		}
		watchdog.Reset(keepAliveTimeout)
	}
	_ = c.stdin.Close() // it may still run, having written undecodable output
	err := c.cmd.Wait()
	text := fmt.Sprintf("lost the agent on %s (%v); stderr:\n%s", c.Name(), err, &c.stderr)
	forward(&control.StatusMessage{Event: control.Lost, Text: text})
}

// Send sends a request. A failure is reported later as the event Lost.
func (c *Client) Send(r control.AgentRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.encoder.Encode(&r)
}

func (c *Client) sendPings(ctx context.Context) {
	for ticks := time.Tick(pingInterval); ; {
		select {
		case <-ticks:
			c.Send(control.AgentRequest{Action: control.Ping})
		case <-ctx.Done():
			return
		}
	}
}

// measureClock is Cristian's algorithm: the agent reads its clock after a ping is sent
// and before the pong is received.
func (c *Client) measureClock(ctx context.Context) (offset, uncertainty time.Duration, err error) {
	const pingCount = 16
	lower, upper := time.Duration(math.MinInt64), time.Duration(math.MaxInt64)
	for range pingCount {
		sentAt := platform.Now()
		c.Send(control.AgentRequest{Action: control.Ping, SentAt: sentAt})
		select {
		case pong := <-c.pongs:
			lower, upper = max(lower, sentAt-pong.Clock), min(upper, platform.Now()-pong.Clock)
		case <-c.exited:
			return 0, 0, fmt.Errorf("lost the agent on %s; stderr:\n%s", c.Name(), &c.stderr)
		case <-ctx.Done():
			return 0, 0, context.Cause(ctx)
		}
	}
	return (lower + upper) / 2, (upper - lower).Abs() / 2, nil
}

// AddClockDrift widens ClockUncertainty by the drift since Start. With a constant
// drift, the error is greatest at the start or now.
func (c *Client) AddClockDrift(ctx context.Context) error {
	if !c.IsRemote() {
		return nil
	}
	offset, uncertainty, err := c.measureClock(ctx)
	c.ClockUncertainty = max(c.ClockUncertainty, uncertainty+(offset-c.ClockOffset).Abs())
	return err
}

// Stop closes the agent's input, and waits for it to clean up.
func (c *Client) Stop() error {
	const timeout = 20 * time.Second
	if c.cmd == nil {
		return nil
	}
	_ = c.stdin.Close() // it may be closed already
	select {
	case <-c.exited:
		return nil
	case <-time.After(timeout):
		err := fmt.Errorf("the agent on %s did not exit within %v", c.Name(), timeout)
		return errors.Join(err, c.cmd.Process.Kill())
	}
}
