package sidecar

import (
	"bytes"
	"cmp"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
)

// process is one execution of a member.
type process struct {
	cmd *exec.Cmd
	log tailBuffer
	// exited is closed once cmd.ProcessState is set.
	exited chan struct{}
	paused bool
	// cpuTime and peakMemory are the latest readings.
	cpuTime    time.Duration
	peakMemory int64
}

// startProcess must run on a locked thread, whose exit kills the process.
func startProcess(cmd *exec.Cmd) (*process, error) {
	p := &process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = &p.log, &p.log, platform.KillWithParent(), time.Second
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	go func() {
		_ = cmd.Wait() // ProcessState has the reason
		close(p.exited)
	}()
	return p, nil
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	p.sampleUsage()
	_ = p.cmd.Process.Kill() // it may have exited already
	<-p.exited
}

func (p *process) setPaused(paused bool) {
	if paused == p.paused {
		return
	}
	stopOrContinue := platform.ContinueSignal
	if paused {
		stopOrContinue = platform.StopSignal
	}
	p.paused = paused
	_ = p.cmd.Process.Signal(stopOrContinue) // an exit is reported by hasExited
}

func (p *process) sampleUsage() {
	if cpuTime, peakMemory, err := readProcessUsage(p.cmd.Process.Pid); err == nil && !p.hasExited() {
		p.cpuTime, p.peakMemory = cpuTime, peakMemory
	}
}

// tailBuffer keeps the end of a log, where a server gives the reason for its exit.
type tailBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *tailBuffer) Write(data []byte) (int, error) {
	const maxBytes = 6 << 10
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, data...)
	b.text = b.text[max(len(b.text)-maxBytes, 0):]
	return len(data), nil
}

func (b *tailBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return cmp.Or(string(bytes.TrimSpace(b.text)), "(empty)")
}
