// Package agent starts, signals and cleans up the node processes of one machine.
// Serve is the agent's side, and Client the coordinator's.
package agent

import (
	"cmp"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
	"github.com/quorumlab/quorumlab/protocols"
)

// A live run starts its own executable with a role as the first argument and
// ChildFlag as the second.
const (
	AgentRole   = "agent"
	NodeRole    = "node"
	CleanerRole = "cleaner"
	ChildFlag   = "--for-run"
)

// maxQueuedConfigs exceeds the NodeConfigs of any run, since a paused node reads none.
const maxQueuedConfigs = 1 << 14

type agent struct {
	data     *dataDirectory
	children map[protocols.Host]*child

	mu      sync.Mutex
	encoder *gob.Encoder
}

// child is a node process.
type child struct {
	cmd     *exec.Cmd
	configs chan *control.NodeConfig
	// killRequested is closed before the SIGKILL, and exited once the process is reaped.
	killRequested, exited chan struct{}
}

func newChildCommand(role string, args ...string) (*exec.Cmd, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program's executable: %w", err)
	}
	return exec.Command(executable, append([]string{role, ChildFlag}, args...)...), nil
}

// Serve handles requests until in ends, a signal arrives or keepAliveTimeout passes
// without a request. It then kills its nodes and removes their data.
func Serve(in io.Reader, out io.Writer) error {
	runtime.LockOSThread() // Pdeathsig kills the nodes when this thread exits
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP, os.Interrupt)
	requests := make(chan *control.AgentRequest)
	go func() {
		defer close(requests)
		for request := range control.DecodeAll[control.AgentRequest](gob.NewDecoder(in)) {
			requests <- request
		}
	}()
	a := &agent{children: map[protocols.Host]*child{}, encoder: gob.NewEncoder(out)}
	for {
		var request *control.AgentRequest
		select {
		case request = <-requests:
		case <-signals:
		case <-time.After(keepAliveTimeout):
		}
		if request == nil {
			return a.cleanUp()
		}
		if err := a.handleRequest(request); err != nil {
			a.sendStatus(&control.StatusMessage{Event: control.Failed, Host: request.Host, Text: err.Error()})
		}
	}
}

func (a *agent) cleanUp() error {
	for h := range a.children {
		a.killNode(h)
	}
	if a.data == nil {
		return nil
	}
	return a.data.remove()
}

func (a *agent) sendStatus(status *control.StatusMessage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.encoder.Encode(status) // if the coordinator has exited, the input ends too
}

func (a *agent) handleRequest(r *control.AgentRequest) error {
	c := a.children[r.Host]
	switch {
	case r.Action == control.Prepare:
		return a.prepareMachine(r.Dir)
	case r.Action == control.Ping:
		go a.sendStatus(&control.StatusMessage{Event: control.Pong, PingSentAt: r.SentAt, Clock: platform.Now()})
	case r.Action == control.Launch:
		return a.launchNode(r.Start)
	case r.Action == control.RecordPauses:
		go a.reportPauses()
	case c == nil:
	case r.Action == control.Kill:
		a.killNode(r.Host)
	case r.Action == control.Stop:
		return c.cmd.Process.Signal(platform.StopSignal)
	case r.Action == control.Continue:
		return c.cmd.Process.Signal(platform.ContinueSignal)
	case r.Action == control.Forward:
		c.configs <- r.Config
	}
	return nil
}

func (a *agent) prepareMachine(parentDirectory string) (err error) {
	if a.data, err = createDataDirectory(parentDirectory); err != nil {
		return err
	}
	info := control.MachineInfo{
		FileSystem: a.data.fileSystem, Cores: runtime.NumCPU(), Hardware: platform.DescribeHardware(),
	}
	// SSH_CONNECTION is "client-address client-port server-address server-port".
	if fields := strings.Fields(os.Getenv("SSH_CONNECTION")); len(fields) > 2 {
		info.Address = fields[2]
	}
	a.sendStatus(&control.StatusMessage{Event: control.Hello, Machine: info})
	return nil
}

func (a *agent) launchNode(start *control.NodeStart) error {
	cmd, err := newChildCommand(NodeRole, start.Host.String())
	if err != nil {
		return err
	}
	// A wipe increments Incarnation, which gives the host an empty directory.
	start.Dir = filepath.Join(a.data.path, fmt.Sprintf("%v-disk%d", start.Host, start.Incarnation))
	stderr := &stderrBuffer{}
	cmd.Stderr, cmd.SysProcAttr = stderr, platform.KillWithParent()
	cmd.ExtraFiles = []*os.File{a.data.reference}
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	if err := cmp.Or(stdinErr, stdoutErr, cmd.Start()); err != nil {
		return fmt.Errorf("start node process %v: %w", start.Host, err)
	}
	c := &child{
		cmd: cmd, configs: make(chan *control.NodeConfig, maxQueuedConfigs),
		killRequested: make(chan struct{}), exited: make(chan struct{}),
	}
	a.children[start.Host] = c
	go func() {
		encoder := gob.NewEncoder(stdin)
		_ = encoder.Encode(start) // a write fails only if the node has exited, which is reported below
		for config := range c.configs {
			_ = encoder.Encode(config)
		}
	}()
	// The queue lets killNode return while the coordinator is not reading.
	statuses := make(chan *control.StatusMessage, 16)
	go func() {
		for status := range statuses {
			a.sendStatus(status)
		}
	}()
	go func() {
		defer close(statuses)
		for status := range control.DecodeAll[control.StatusMessage](gob.NewDecoder(stdout)) {
			select {
			case statuses <- status:
			case <-c.killRequested:
			}
		}
		_ = cmd.Process.Kill() // it may still run, having written undecodable output
		err := cmd.Wait()
		close(c.exited)
		select {
		case <-c.killRequested:
		default:
			text := fmt.Sprintf("node process %v exited unexpectedly (%v); stderr:\n%s", start.Host, err, stderr)
			statuses <- &control.StatusMessage{Event: control.Failed, Host: start.Host, Text: text}
		}
	}()
	return nil
}

func (a *agent) killNode(h protocols.Host) {
	c := a.children[h]
	close(c.killRequested)
	_ = c.cmd.Process.Kill() // it may have exited already
	<-c.exited
	close(c.configs)
	delete(a.children, h)
}

// stderrBuffer keeps the first 4 KiB of a process's standard error, which is where a
// Go program prints why it exits.
type stderrBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *stderrBuffer) Write(p []byte) (int, error) {
	const maxBytes = 4 << 10
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, p[:min(len(p), maxBytes-len(b.text))]...)
	return len(p), nil
}

func (b *stderrBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return cmp.Or(strings.TrimSpace(string(b.text)), "(empty)")
}
