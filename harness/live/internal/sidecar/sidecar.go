// Package sidecar is the process of one host in a live run of an external system. On a
// server's host it supervises the member's process and proxies its peer links. On a
// client's host it generates the load. It outlives the crashes of its host, so that
// bytes in flight are still delivered.
package sidecar

import (
	"context"
	"crypto/tls"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quorumlab/quorumlab/harness/external"
	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
	"github.com/quorumlab/quorumlab/protocols"
)

const (
	loopback = "127.0.0.1"
	// usageInterval is how often CPU time and memory are reported.
	usageInterval = 50 * time.Millisecond
)

// sidecar is the state that both roles share.
type sidecar struct {
	control.NodeStart
	cluster  *cluster.Cluster
	system   *external.Deployment
	settings protocols.Settings
	// shaper is nil if the experiment neither delays nor cuts any link.
	shaper *shaper
	// config is the latest that the role has applied, and nil before the first.
	config atomic.Pointer[control.NodeConfig]
	// identity is set with the first config, and is nil if the run is on one machine.
	identity *identity
	// ctx ends with the first error, which fail sets.
	ctx  context.Context
	fail context.CancelCauseFunc

	encoderMu sync.Mutex
	encoder   *gob.Encoder
}

// role is a server or a load generator. Serve calls its methods from one goroutine.
type role interface {
	// listen returns the Listening message.
	listen() (*control.StatusMessage, error)
	// connect is called once, when every host's address is known.
	connect() error
	apply(config *control.NodeConfig, state fault.HostState) error
	// tick is called every usageInterval. It returns the cumulative CPU time and the
	// peak memory of the process under test.
	tick() (cpuTime time.Duration, peakMemory int64, err error)
	// finish completes the Finished message.
	finish(status *control.StatusMessage)
}

// Serve runs the host that start describes until its input, which decoder reads, ends.
func Serve(decoder *gob.Decoder, out io.Writer, start control.NodeStart, p protocols.Protocol) error {
	runtime.LockOSThread() // the member's process is killed when this thread exits
	c, err := cluster.New(start.Spec, p, nil)
	if err != nil {
		return err
	}
	system, ok := c.External.(*external.Deployment)
	if !ok {
		return fmt.Errorf("protocol %q has IsExternal set, but does not call external.Deploy", p.Name)
	}
	s := &sidecar{
		NodeStart: start, cluster: c, system: system, settings: system.Config.Settings,
		encoder: gob.NewEncoder(out),
	}
	s.ctx, s.fail = context.WithCancelCause(context.Background())
	// The buffer holds the configs that arrive after run has returned.
	configs, inputEnded := make(chan *control.NodeConfig, 16), make(chan struct{})
	go func() {
		for config := range control.DecodeAll[control.NodeConfig](decoder) {
			configs <- config
		}
		s.fail(nil)
		close(inputEnded)
	}()
	var r role = &generator{sidecar: s}
	if int(s.Host) < len(c.Servers) {
		r = &server{sidecar: s}
	}
	if err := s.run(r, configs); err != nil && !errors.Is(err, context.Canceled) {
		s.send(&control.StatusMessage{Event: control.Failed, Text: err.Error()})
	}
	// An exit before the agent's request would be reported as a failure.
	<-inputEnded
	return nil
}

func (s *sidecar) run(r role, configs <-chan *control.NodeConfig) (err error) {
	if needsShaper(s.cluster) {
		if s.shaper, err = newShaper(s.cluster); err != nil {
			return err
		}
	}
	listening, err := r.listen()
	if err != nil {
		return err
	}
	s.send(listening)
	var lastCPUTime time.Duration
	for ticks := time.Tick(usageInterval); err == nil; {
		select {
		case config := <-configs:
			if config.Finish {
				status := &control.StatusMessage{Event: control.Finished}
				r.finish(status)
				s.send(status)
				return nil
			}
			err = s.applyConfig(r, config)
		case <-ticks:
			status := &control.StatusMessage{Event: control.Observed}
			var cpuTime time.Duration
			cpuTime, status.Work.PeakMemoryBytes, err = r.tick()
			if s.isMeasuring() {
				status.Work.CPUTime = cpuTime - lastCPUTime
			}
			lastCPUTime = cpuTime
			s.send(status)
		case <-s.ctx.Done():
			err = context.Cause(s.ctx)
		}
	}
	return err
}

func (s *sidecar) applyConfig(r role, config *control.NodeConfig) (err error) {
	if s.shaper != nil {
		s.shaper.setFaults(config.Faults)
	}
	if isFirst := s.config.Swap(config) == nil; isFirst {
		if s.Credentials.Key != nil {
			if s.identity, err = newIdentity(s.Credentials.Key, config.Peers); err != nil {
				return err
			}
		}
		if err := r.connect(); err != nil {
			return err
		}
		s.send(&control.StatusMessage{Event: control.Connected})
	}
	faults := fault.Conditions{Active: config.Faults, ServerCount: len(s.cluster.Servers)}
	return r.apply(config, faults.Host(s.Host))
}

func (s *sidecar) send(status *control.StatusMessage) {
	status.Host, status.StartCount = s.Host, s.StartCount
	s.encoderMu.Lock()
	defer s.encoderMu.Unlock()
	_ = s.encoder.Encode(status) // if the agent has exited, the input ends too
}

// Now reads the coordinator's clock.
func (s *sidecar) Now() time.Duration { return platform.Now() + s.ClockOffset }

// Elapsed returns the time since the warm-up began.
func (s *sidecar) Elapsed() time.Duration { return s.Now() - s.config.Load().Origin }

func (s *sidecar) hasOrigin() bool {
	config := s.config.Load()
	return config != nil && config.Origin != 0
}

// isMeasuring reports whether the midpoint of the last usageInterval was in the measured period.
func (s *sidecar) isMeasuring() bool {
	if !s.hasOrigin() {
		return false
	}
	offset := s.Elapsed() - usageInterval/2 - s.cluster.Warmup
	return offset >= 0 && offset < s.cluster.Duration
}

func (s *sidecar) tlsConfig() *tls.Config {
	if s.identity == nil {
		return nil
	}
	return s.identity.config.Clone()
}

// clientAddress returns where the member on host h serves clients.
func (s *sidecar) clientAddress(h protocols.Host) string {
	config := s.config.Load()
	host, _, _ := net.SplitHostPort(config.Peers[h]) // the coordinator joined them
	return net.JoinHostPort(host, strconv.Itoa(config.ClientPorts[h]))
}

// signal sets a wakeup, which is a channel with a capacity of one.
func signal(wakeup chan<- struct{}) {
	select {
	case wakeup <- struct{}{}:
	default:
	}
}

// sleep waits for duration or for wakeup, which may be nil. It returns false if the run has ended.
func (s *sidecar) sleep(duration time.Duration, wakeup <-chan struct{}) bool {
	select {
	case <-wakeup:
		return true
	case <-time.After(duration):
		return true
	case <-s.ctx.Done():
		return false
	}
}

// getStatus asks one member, and fails after timeout.
func (s *sidecar) getStatus(member external.Client, timeout time.Duration) (external.Status, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	return member.GetStatus(ctx)
}
