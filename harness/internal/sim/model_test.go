package sim_test

import (
	"math"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

const us = time.Microsecond

// echoProtocol sends each command to every server, which persists it if the disk is
// durable and sends it back. The last reply completes the operation. Its latency
// and throughput follow from the model's parameters alone.
func echoProtocol() protocols.Protocol {
	deploy := func(config protocols.Config) (protocols.Deployment, error) {
		server := protocols.NodeSpec{New: func(env protocols.Env, _ protocols.Boot) protocols.Node {
			env.Leading(1)
			return &echoNode{env: env}
		}}
		d := protocols.LogPlan{}.Deploy(config.Group, server)
		d.NewClient = func(env protocols.Env, _ protocols.ClientID, done protocols.CompletionFunc) protocols.Client {
			return &echoNode{env: env, servers: config.Group.Members, done: done}
		}
		return d, nil
	}
	return protocols.Protocol{
		Name: "echo", Messages: []wire.Kind{wire.KindOf[protocols.Command]()},
		Configure: func(*protocols.Options) func(protocols.Config) (protocols.Deployment, error) { return deploy },
	}
}

// echoNode is a server if done is nil, and otherwise a closed-loop client.
type echoNode struct {
	env        protocols.Env
	servers    []protocols.Host
	done       protocols.CompletionFunc
	replyCount int
}

func (n *echoNode) Submit(c protocols.Command) {
	n.replyCount = 0
	for _, h := range n.servers {
		n.env.Send(protocols.Addr{Host: h}, &c)
	}
}

func (n *echoNode) Receive(from protocols.Addr, m protocols.Message) {
	if n.done == nil {
		n.env.Persist(m)
		n.env.SendDurable(from, m)
		return
	}
	n.replyCount++
	if n.replyCount == len(n.servers) {
		n.done(m.(*protocols.Command).ID, &protocols.Result{}, protocols.PathDefault)
	}
}

func (n *echoNode) Timeout(protocols.TimerID) {}
func (n *echoNode) Flush()                    {}

type echoResult struct {
	*trial.Outcome
	latency    distribution.Duration
	throughput float64
}

// runEcho simulates the echo protocol on one server with a free CPU, network and
// disk, but for the given overrides.
func runEcho(t *testing.T, overrides string) echoResult {
	t.Helper()
	e, err := experiment.Parse(`{protocols: [echo], repeats: 1, warmup: 5ms, duration: 200ms,
		cluster: {replicas: 1}, clients: {count: 1},
		network: {rtt: 100us, bandwidth: unlimited}, disk: {durable: false}, cpu: free,
		cases: [{name: test, `+overrides+`}]}`,
		[]protocols.Protocol{echoProtocol()})
	if err != nil {
		t.Fatal(err)
	}
	c, err := cluster.New(e.Jobs[0].Spec, e.Jobs[0].Protocol, nil)
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := sim.Run(t.Context(), c, sim.Options{})
	if err != nil || len(outcome.Violations) > 0 {
		t.Fatal(err, outcome)
	}
	var latencies []time.Duration
	for _, op := range outcome.History.Ops {
		if op.Call >= c.Warmup {
			latencies = append(latencies, op.Return-op.Call)
		}
	}
	return echoResult{outcome, distribution.FromSamples(latencies), float64(len(latencies)) / c.Duration.Seconds()}
}

func requireNear[T time.Duration | float64](t *testing.T, name string, actual, expected T, tolerance float64) {
	t.Helper()
	if math.Abs(float64(actual)/float64(expected)-1) > tolerance {
		t.Errorf("%s = %v, expected %v within %g%%", name, actual, expected, 100*tolerance)
	}
}

const frameCostOnly = "cpu: {batch: 0s, frame: 10us, message: 0s, kilobyte: 0s, command: 0s}"

func TestLatencyIsSumOfCosts(t *testing.T) {
	for _, cores := range []string{"1", "4"} {
		r := runEcho(t, "machine: {cores: "+cores+"}, disk: {durable: true, fsync: 1ms}, "+
			"cpu: {batch: 7us, frame: 10us, message: 1us, kilobyte: 0s, command: 0s, operation: 2us, sync: 50us}")
		// Three batches, four frame costs, and five message costs, one of them to persist.
		requireNear(t, "latency", r.latency.Median(), (100+1000+3*7+4*10+5*1+2)*us, 0)
		b := r.Breakdowns[0]
		requireNear(t, "wire time", b.Wire, 100*us, 0)
		requireNear(t, "sum of the breakdown", b.Wire+b.Disk+b.Queue+b.Work+b.Waiting, r.latency.Median(), 0)
		serverTime := time.Duration(float64(r.Usage[0].CPUTime) / float64(r.Usage[0].Fsyncs))
		requireNear(t, "server CPU time of an operation", serverTime, (2*7+2*10+3*1+50)*us, 0.01)
	}
}

// The replies arrive 10 µs apart, so the client reads each before the next. Had
// the requests left together, the replies would queue and add 20 µs.
func TestFramesLeaveOneAfterAnother(t *testing.T) {
	r := runEcho(t, "cluster: {replicas: 3}, machine: {cores: 1}, "+frameCostOnly)
	requireNear(t, "latency", r.latency.Median(), (3*10+100+2*10+10)*us, 0)
}

func TestCoresLimitThroughput(t *testing.T) {
	// A server has two frames for each operation, and so has its client.
	for machine, expected := range map[string]float64{
		"{cores: 1}":               50_000,
		"{cores: 2}":               50_000,
		"{cores: 4}":               150_000,
		"{cores: 1, shared: true}": 25_000,
		"{cores: 2, shared: true}, cluster: {replicas: 3}": 50_000 / 3.0,
		"{cores: 4, shared: true}":                         50_000, // the server has one thread
	} {
		r := runEcho(t, "clients: {count: 500}, warmup: 50ms, machine: "+machine+", "+frameCostOnly)
		requireNear(t, "throughput with "+machine, r.throughput, expected, 0.1)
	}
}

func TestFrameBytesDisablesCoalescing(t *testing.T) {
	const setup = "clients: {count: 100, per_host: 0}, " + frameCostOnly
	coalesced := runEcho(t, setup+", machine: {cores: 1}")
	requireNear(t, "latency with one frame for all clients", coalesced.latency.Median(), 140*us, 0)
	separate := runEcho(t, setup+", machine: {cores: 1, frame_bytes: 1}")
	if separate.throughput > 50_000 {
		t.Errorf("throughput with frame_bytes 1 = %g, expected at most 50000", separate.throughput)
	}
}

func TestBatchFramesAmortisesBatchCost(t *testing.T) {
	for frames, expected := range map[string]float64{"1": 10_000, "8": 80_000} {
		r := runEcho(t, "clients: {count: 100}, machine: {batch_frames: "+frames+"}, "+
			"cpu: {batch: 100us, frame: 0s, message: 0s, kilobyte: 0s, command: 0s}")
		requireNear(t, "throughput with batch_frames "+frames, r.throughput, expected, 0.02)
	}
}

func TestFsyncDistributionSetsTail(t *testing.T) {
	const disk = "duration: 20s, disk: {durable: true, fsync: {p50: 200us, p90: 500us, p99: 4ms, max: 8ms}}"
	single := runEcho(t, disk)
	requireNear(t, "p90", single.latency.At(distribution.P90), 600*us, 0.05)
	requireNear(t, "p99", single.latency.At(distribution.P99), 4100*us, 0.15)
	// Simultaneous fsyncs on one disk share a flush. With a disk each, the slowest of three counts.
	shared := runEcho(t, disk+", cluster: {replicas: 3}, machine: {shared: true}")
	requireNear(t, "p90 on a shared disk", shared.latency.At(distribution.P90), 600*us, 0.05)
	// The second and third fsyncs begin during the first, and share the next flush.
	staggered := runEcho(t, "disk: {durable: true, fsync: 1ms}, cluster: {replicas: 3}, "+
		"machine: {shared: true}, "+frameCostOnly)
	requireNear(t, "latency of staggered fsyncs", staggered.latency.Median(), 2150*us, 0.02)
	separate := runEcho(t, disk+", cluster: {replicas: 3}")
	if p90 := separate.latency.At(distribution.P90); p90 > 2000*us || p90 < 1000*us {
		t.Errorf("p90 on separate disks = %v, expected one disk's p96.5, between 1ms and 2ms", p90)
	}
}

func TestSharedDiskDividesBandwidth(t *testing.T) {
	const setup = "cluster: {replicas: 3}, disk: {durable: true, fsync: 0s, bandwidth: 100MB/s}, " +
		"workload: {value_size: 100kB}"
	requireNear(t, "latency", runEcho(t, setup).latency.Median(), 1100*us, 0.01)
	shared := runEcho(t, setup+", machine: {shared: true}")
	requireNear(t, "latency on a shared disk", shared.latency.Median(), 3100*us, 0.01)
}

func TestJitterDistribution(t *testing.T) {
	uniform := runEcho(t, "duration: 10s, network: {jitter: 1ms}")
	requireNear(t, "median with a constant", uniform.latency.Median(), 1100*us, 0.03)
	table := runEcho(t, "network: {jitter: {p50: 1ms}}")
	requireNear(t, "median with one quantile", table.latency.Median(), 2100*us, 0)
}

func TestPausesStopHosts(t *testing.T) {
	// Each of the two hosts is paused for a tenth of the time.
	r := runEcho(t, "duration: 10s, machine: {pauses: {every: 18ms, for: 2ms}}")
	requireNear(t, "throughput", r.throughput, 0.9*0.9*10_000, 0.02)
	requireNear(t, "p99", r.latency.At(distribution.P99), 2000*us, 0.1)
	shared := runEcho(t, "duration: 10s, machine: {shared: true, pauses: {every: 18ms, for: 2ms}}")
	requireNear(t, "throughput on one machine", shared.throughput, 0.9*10_000, 0.02)
}

func TestLonePacketLossWaitsForMinRTO(t *testing.T) {
	r := runEcho(t, "duration: 20s, network: {loss: 1%, min_rto: 50ms}")
	requireNear(t, "p90", r.latency.At(distribution.P90), 100*us, 0)
	requireNear(t, "p99", r.latency.At(distribution.P99), 50_300*us, 0)
}
