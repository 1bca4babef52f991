package live

import (
	"cmp"
	"net"
	"slices"
	"strconv"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/live/internal/agent"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

const loopback = "127.0.0.1"

// process is the coordinator's state of one host.
type process struct {
	machine    *agent.Client
	up, paused bool
	startCount uint32
	// receivedEvents is the set of control.Events received since the last start.
	receivedEvents uint32
}

func (p *process) hasReceived(e control.Event) bool { return p.receivedEvents>>e&1 == 1 }

// allReceived returns the condition that every running host has sent e.
func (r *coordinator) allReceived(e control.Event) func() bool {
	isPending := func(p process) bool { return p.up && !p.paused && !p.hasReceived(e) }
	return func() bool { return !slices.ContainsFunc(r.processes, isPending) }
}

func (r *coordinator) launchHost(h protocols.Host) {
	p := &r.processes[h]
	address, port, colocatedHosts := loopback, 0, 0
	if p.machine.IsRemote() {
		address = ""
	}
	if firstPort := r.options.Remote.Port; firstPort > 0 {
		port = firstPort + int(h)
	}
	for _, other := range r.processes {
		if other.machine == p.machine {
			colocatedHosts++
		}
	}
	p.machine.Send(control.AgentRequest{Action: control.Launch, Host: h, Start: &control.NodeStart{
		Spec: r.cluster.Spec, Host: h, StartCount: p.startCount, Incarnation: r.schedule.WipeCount(h),
		Credentials: r.credentials, Listen: net.JoinHostPort(address, strconv.Itoa(port)),
		ClockOffset: p.machine.ClockOffset, SharedClock: len(r.machines) == 1,
		Threads:         trial.ThreadsPerHost(p.machine.Info.Cores, colocatedHosts),
		RecordSyncTimes: r.options.recordSyncTimes,
	}})
	p.up, p.paused, p.receivedEvents = true, false, 0
	p.startCount++
}

// publishAddress records where h listens and, after a restart, sends that to its peers.
func (r *coordinator) publishAddress(h protocols.Host, port int) {
	address := loopback
	if m := r.processes[h].machine; m.IsRemote() {
		address = cmp.Or(m.Remote.Address, m.Info.Address)
	}
	r.nodeConfig.Peers[h] = net.JoinHostPort(address, strconv.Itoa(port))
	if r.nodeConfig.Serve {
		r.broadcastConfig(nil)
		r.sendConfig(h, r.lastMembershipRequest())
	}
}

// lastMembershipRequest returns the request that a restarted host is sent again, or nil.
func (r *coordinator) lastMembershipRequest() *fault.InjectedFault {
	for _, f := range slices.Backward(r.schedule.Injected) {
		if f.Kind == fault.Members {
			return &f
		}
	}
	return nil
}

// broadcastConfig sends every host the current NodeConfig. request may be nil.
func (r *coordinator) broadcastConfig(request *fault.InjectedFault) {
	for h := range r.processes {
		r.sendConfig(protocols.Host(h), request)
	}
}

func (r *coordinator) sendConfig(h protocols.Host, request *fault.InjectedFault) {
	config := r.nodeConfig
	config.Faults, config.Request = r.schedule.Active, request
	r.processes[h].machine.Send(control.AgentRequest{Action: control.Forward, Host: h, Config: &config})
}

// applyFault makes the processes match the schedule. injected is nil if a fault ended.
func (r *coordinator) applyFault(injected *fault.InjectedFault) {
	for i := range r.processes {
		h, p := protocols.Host(i), &r.processes[i]
		state, isServer := r.schedule.Host(h), i < len(r.cluster.Servers)
		if isServer && r.cluster.External != nil {
			continue // its sidecar signals the member
		}
		switch {
		case isServer && state.Down && p.up:
			p.machine.Send(control.AgentRequest{Action: control.Kill, Host: h})
			p.up, r.nodeConfig.Peers[h] = false, ""
			r.monitor.RecordCrash(platform.Now(), h)
		case isServer && !state.Down && !p.up:
			r.launchHost(h)
		}
		r.setPaused(h, state.Paused)
	}
	if injected != nil && injected.Request() == nil {
		injected = nil
	}
	r.broadcastConfig(injected)
}

func (r *coordinator) setPaused(h protocols.Host, paused bool) {
	p := &r.processes[h]
	if !p.up || p.paused == paused {
		return
	}
	p.paused = paused
	action := control.Continue
	if paused {
		action = control.Stop
	}
	p.machine.Send(control.AgentRequest{Action: action, Host: h})
}
