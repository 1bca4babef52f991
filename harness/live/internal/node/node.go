// Package node is the process of one live host. One goroutine, the event loop, runs the
// protocol in batches as the simulator does. Others move frames and write the log.
package node

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/load"
	"github.com/quorumlab/quorumlab/harness/internal/monitor"
	"github.com/quorumlab/quorumlab/harness/internal/netmodel"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
	"github.com/quorumlab/quorumlab/harness/live/internal/sidecar"
	"github.com/quorumlab/quorumlab/harness/live/internal/transport"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

const never = fault.Forever

// The GOGC of each kind of process. A server's heap is small and full of pointers. A
// client's is mostly history, which costs nothing to scan, and garbage in proportion to
// it would keep faulting in new pages.
const serverGCPercent, clientGCPercent = 300, 40

// clientBallastBytes is added to a client's live heap, which spaces out its collections:
// each must scan every client's state. The ballast is never written, so it is not resident.
const clientBallastBytes = 64 << 20

type node struct {
	control.NodeStart
	cluster    *cluster.Cluster
	codec      *wire.Codec
	isServer   bool
	hostConfig host.Config
	// host is nil until the coordinator starts it, and while a client's host is crashed.
	host *host.Host
	// recovered holds the log's records until the host starts.
	recovered [][]protocols.Record
	load      *load.Driver
	ballast   []byte

	inbox         *inbox
	alarm         *platform.Alarm
	alarmAt       time.Duration
	config        control.NodeConfig
	faults        fault.Conditions
	state         fault.HostState
	adminRequests []protocols.Message
	// now is the coordinator's clock, read after the current input was received.
	now   time.Duration
	clock netmodel.Clock

	network
	disk
	observer
}

// Serve runs one host, which reads its configuration from in and writes its status to
// out. It returns when in ends.
func Serve(in io.Reader, out io.Writer, offered []protocols.Protocol) error {
	decoder := gob.NewDecoder(in)
	n := &node{alarmAt: never, state: fault.HostState{CPUFactor: 1, ClockRate: 1}}
	if err := decoder.Decode(&n.NodeStart); err != nil {
		return fmt.Errorf("decode the node configuration from stdin: %w "+
			"(nodes are started by `quorumlab run --runtime live`)", err)
	}
	i := slices.IndexFunc(offered, func(p protocols.Protocol) bool { return p.Name == n.Spec.Protocol })
	if i < 0 {
		return fmt.Errorf("this program has no protocol called %q", n.Spec.Protocol)
	}
	if offered[i].IsExternal {
		return sidecar.Serve(decoder, out, n.NodeStart, offered[i])
	}
	runtime.GOMAXPROCS(n.Threads)
	n.startStatusWriter(out)
	if err := n.open(offered[i]); err != nil {
		return err
	}
	go func() {
		for config := range control.DecodeAll[control.NodeConfig](decoder) {
			n.inbox.enqueue(func(in *input) { in.configs = append(in.configs, config) })
		}
		n.inbox.Fail(io.EOF)
	}()
	if err := n.runEventLoop(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (n *node) open(p protocols.Protocol) error {
	c, err := cluster.New(n.Spec, p, nil)
	if err != nil {
		return err
	}
	n.cluster, n.codec = c, wire.NewCodec(c.Kinds)
	n.isServer, n.faults.ServerCount = int(n.Host) < len(c.Servers), len(c.Servers)
	n.inbox = newInbox(len(c.Servers), n.ClockOffset)
	n.hostConfig = host.Config{
		ID: n.Host, Seed: c.Seed, StartCount: n.StartCount, Incarnation: n.Incarnation,
		Durable: c.Disk.Durable, DigestInterval: trial.DigestInterval,
	}
	n.peers = make([]peer, len(c.Hosts))
	n.clock = netmodel.NewClock(c.Faults)
	n.nic = netmodel.NewInterface[outgoing](c, n.Host, n.StartCount, &n.faults, n)
	if n.alarm, err = platform.NewAlarm(n.inbox.wake); err != nil {
		return err
	}
	if n.isServer {
		debug.SetGCPercent(serverGCPercent)
		n.hostConfig.Nodes = c.Servers[n.Host].Nodes
		if err := n.openDisk(); err != nil {
			return err
		}
	} else {
		debug.SetGCPercent(clientGCPercent)
		n.ballast = make([]byte, clientBallastBytes)
		n.load = load.NewDriver(c, (*loadRuntime)(n))
		n.hostConfig.Nodes = n.load.AddClients(n.Host)
		if err := n.load.OpenSource(); err != nil {
			return err
		}
	}
	server, err := transport.Listen(n.Listen, n.Credentials, len(c.Hosts), n.inbox)
	if err != nil {
		return err
	}
	n.sendStatus(&control.StatusMessage{Event: control.Listening, Port: server.Port()})
	return nil
}

func (n *node) readClock() { n.now = platform.Now() + n.ClockOffset }

func (n *node) runEventLoop() (err error) {
	defer func() {
		if r := recover(); r != nil {
			text := monitor.FormatPanic(n.cluster.Hosts[n.Host].Name, r)
			n.sendStatus(&control.StatusMessage{Event: control.Panicked, Text: text})
			n.sendFinalStatus()
			err = n.inbox.waitForFailure()
		}
	}()
	var in input
	for {
		n.inbox.dequeue(&in, len(n.local) == 0)
		if in.err != nil {
			return in.err
		}
		n.readClock()
		for _, config := range in.configs {
			n.applyConfig(config)
			if config.Finish {
				n.sendFinalStatus()
				return n.inbox.waitForFailure()
			}
		}
		if err := n.runBatch(&in); err != nil {
			return err
		}
		if n.load != nil && n.load.Err() != nil {
			return n.load.Err()
		}
		n.reportStatus()
		n.setAlarm()
		if len(n.inbox.wakeups) > 0 || len(n.local) > 0 {
			yieldToSenders()
		}
	}
}

// yieldToSenders lets queued frames reach their sockets when the process has one thread.
// A frame passes through the Sender's goroutine and then gRPC's, which yields once itself.
func yieldToSenders() {
	for range 3 {
		runtime.Gosched()
	}
}

func (n *node) applyConfig(config *control.NodeConfig) {
	n.connectPeers(config.Peers)
	n.config, n.faults.Active = *config, config.Faults
	n.state = n.faults.Host(n.Host)
	n.clock.Apply(n.now, n.state)
	if config.Request != nil && n.isServer {
		n.adminRequests = append(n.adminRequests, config.Request.Request())
	}
	// A server's crash is a SIGKILL. A client's process survives, to keep the history.
	if n.state.Down && n.host != nil && !n.isServer {
		n.host, n.local = nil, nil
		n.hostConfig.StartCount++
	}
}

func (n *node) runBatch(in *input) error {
	startedAt := n.now
	shouldRun := n.isServer && n.config.Serve || n.config.Origin != 0
	if n.host == nil && shouldRun && !n.state.Down {
		n.host = host.Start(n.hostConfig, n, n.recovered, n.addRootEvent())
		n.recovered = nil
	}
	if err := n.holdFrames(in.frames); err != nil || n.host == nil {
		return err
	}
	n.completeDiskWrites(in)
	for _, request := range n.adminRequests {
		n.host.DeliverAdminRequest(request, n.addRootEvent())
	}
	n.adminRequests = nil
	n.receiveLocalMessages()
	if err := n.receiveDueFrames(); err != nil {
		return err
	}
	if n.host.NextTimer() <= n.Now() {
		n.host.FireExpiredTimers(n.addRootEvent())
	}
	n.host.Flush()
	n.readClock()
	if n.state.CPUFactor > 1 {
		time.Sleep(time.Duration(float64(n.now-startedAt) * (n.state.CPUFactor - 1)))
		n.readClock()
	}
	if n.endEvents() || in.synced != nil {
		n.work.Counts[control.CostBatch]++
	}
	n.sendOutput()
	n.startSync()
	return nil
}

// setAlarm schedules a wake-up for the next timer, held frame or status message. An
// early alarm costs only an empty batch, so a pending one is never moved later.
func (n *node) setAlarm() {
	at := n.nextStatusAt
	if n.host != nil {
		at = min(at, n.nextFrameDue(), n.nic.NextDeadline())
		if next := n.host.NextTimer(); next != host.NoTimer {
			at = min(at, n.clock.TrueTime(next))
		}
	}
	if at <= n.now {
		n.inbox.wake()
	} else if at < n.alarmAt || n.alarmAt <= n.now {
		n.alarmAt = at
		n.alarm.Set(at - platform.Now() - n.ClockOffset)
	}
}

// Now reads the host's clock.
func (n *node) Now() protocols.Time { return n.clock.Read(n.now) }

// Executed only counts the keys, since real work takes its own time.
func (n *node) Executed(keyCount int) { n.work.Counts[control.CostCommand] += int64(keyCount) }
