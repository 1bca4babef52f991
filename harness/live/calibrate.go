package live

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
	"github.com/quorumlab/quorumlab/workloads"
)

// probe is one closed-loop run of the echo service.
type probe struct {
	serverCount, clientCount, valueBytes int
	mode                                 probeMode
}

const (
	smallValueBytes = 100
	largeValueBytes = 16_000
	probeAllWork    = probeRelay | probePersist | probeExecute
)

// The probes from which a parameter other than a CPU cost is read.
var (
	jitterProbe = probe{1, 1, smallValueBytes, 0}
	rttProbe    = probe{3, 1, smallValueBytes, probeRelay}
	// fsyncProbe has one writer, as a host with its own disk does. The simulator adds the
	// queueing of several writers on a shared disk.
	fsyncProbe     = probe{1, 1, smallValueBytes, probePersist}
	bandwidthProbe = probe{3, 16, largeValueBytes, probePersist}
	// diskProbes load the disk with three writers and leave CPU to spare, so that a
	// late wake-up is a pause of the machine and not a wait for a core.
	diskProbes = []probe{{3, 1, smallValueBytes, probeAllWork}, {3, 16, smallValueBytes, probeAllWork}}
)

// probes varies each kind of event independently, from one client to saturation. Three
// servers and a client process compete for the machine as they do in a real run.
var probes = append([]probe{
	jitterProbe, rttProbe, fsyncProbe, bandwidthProbe,
	{3, 16, largeValueBytes, 0},
	{3, 1, smallValueBytes, probeOneEcho},
	{5, 1, smallValueBytes, probeOneEcho},
	{3, 256, smallValueBytes, probePersist | probeExecute},
	{3, 256, smallValueBytes, probeAllWork},
	{3, 2048, smallValueBytes, 0},
	{3, 2048, smallValueBytes, probePersist | probeExecute},
	{3, 2048, smallValueBytes, probeRelay},
	{3, 2048, smallValueBytes, probeAllWork},
}, diskProbes...)

// ProbeCount returns the number of probes in one call of Calibrator.Measure.
func ProbeCount() int { return len(probes) }

// Calibrator measures machines with echoes, which pass through the processes, streams
// and log of any live run but through no replication protocol.
type Calibrator struct {
	Options Options
	// ProbeDuration is the measured period of each probe.
	ProbeDuration time.Duration
	// OnProbe, if set, is called after each probe.
	OnProbe func()

	results []probeResult
	// machine is the first server's, and isShared is set if it runs all hosts.
	machine  control.MachineInfo
	isShared bool
}

// probeResult is one run of a probe. syncTimes omits the syncs that overlap a pause, which
// the simulator adds by itself. latencies is set if the probe has one client.
type probeResult struct {
	probe
	work                 []control.Work // by host
	latencies, syncTimes []time.Duration
	pauses               []time.Duration
}

// Measure runs every probe once. Further calls add samples, which averages out a
// machine whose speed varies.
func (c *Calibrator) Measure(ctx context.Context) error {
	for _, p := range probes {
		r, err := c.runProbe(ctx, p)
		if err != nil {
			return err
		}
		c.results = append(c.results, r.summarizeProbe(p))
		c.machine, c.isShared = r.processes[0].machine.Info, len(r.machines) == 1
	}
	return nil
}

// IsShared reports whether the probes ran all hosts on one machine.
func (c *Calibrator) IsShared() bool { return c.isShared }

func (c *Calibrator) newProbeSpec(p probe) trial.Spec {
	spec := trial.Spec{
		Protocol: probeName,
		Choices:  []protocols.OptionValue{{Name: probeModeOption, Value: strconv.Itoa(int(p.mode))}},
		Warmup:   c.ProbeDuration / 3, Duration: c.ProbeDuration, Drain: 5 * time.Second,
		Replicas: make([]trial.Site, p.serverCount), Network: trial.UniformNetwork(0),
		Disk:     trial.Disk{Durable: true},
		Clients:  trial.Clients{Count: p.clientCount, Sites: []trial.Site{0}},
		Workload: workloads.Default(),
	}
	spec.Workload.ValueSize = distribution.Constant(p.valueBytes)
	if p.mode&probeMesh != 0 {
		spec.Clients.Operations = 1
	}
	return spec
}

func (c *Calibrator) runProbe(ctx context.Context, p probe) (*coordinator, error) {
	probeCluster, err := cluster.New(c.newProbeSpec(p), newProbeProtocol(), nil)
	if err != nil {
		return nil, err
	}
	options := c.Options
	options.recordSyncTimes, options.recordPauses = true, p == fsyncProbe || slices.Contains(diskProbes, p)
	r, err := runCoordinator(ctx, probeCluster, options)
	if err == nil && r.panicked {
		err = fmt.Errorf("a calibration probe failed: %v", r.monitor.Finish().Violations)
	}
	if c.OnProbe != nil {
		c.OnProbe()
	}
	return r, err
}

func (r *coordinator) summarizeProbe(p probe) probeResult {
	result := probeResult{probe: p, work: r.work}
	origin := r.nodeConfig.Origin
	measured := control.Interval{Start: origin + r.cluster.Warmup, End: origin + r.cluster.Warmup + r.cluster.Duration}
	for _, pause := range r.pauses {
		if pause.Overlaps(measured) {
			result.pauses = append(result.pauses, pause.End-pause.Start)
		}
	}
	for _, work := range r.work {
		for _, sync := range work.Syncs {
			if !slices.ContainsFunc(r.pauses, sync.Overlaps) {
				result.syncTimes = append(result.syncTimes, sync.End-sync.Start)
			}
		}
	}
	if p.clientCount > 1 {
		return result
	}
	for _, op := range r.mergeHistories().Ops {
		if op.Finished() && op.Return >= r.cluster.Warmup {
			result.latencies = append(result.latencies, op.Return-op.Call)
		}
	}
	return result
}

// MeasureMatrix returns the mean RTTs between the machines of Options.Remote.Servers.
func (c *Calibrator) MeasureMatrix(ctx context.Context) (trial.Network, error) {
	var matrix trial.Network
	for _, m := range c.Options.Remote.Servers {
		if slices.Contains(matrix.Sites, m.SSH) {
			return matrix, fmt.Errorf("%s is listed twice in hosts.servers; list each machine once", m.SSH)
		}
		matrix.Sites = append(matrix.Sites, m.SSH)
	}
	r, err := c.runProbe(ctx, probe{len(matrix.Sites), 1, smallValueBytes, probeMesh})
	if err != nil {
		return matrix, err
	}
	counters := r.monitor.Finish().Counters
	for from := range matrix.Sites {
		var row []time.Duration
		for to := range matrix.Sites {
			sum, count := rttMetrics(protocols.Host(from), protocols.Host(to))
			if counters[count] == 0 {
				return matrix, fmt.Errorf("0 pings from %s to %s returned in %v; increase --each",
					matrix.Sites[from], matrix.Sites[to], c.ProbeDuration)
			}
			row = append(row, time.Duration(counters[sum]/counters[count]).Round(time.Microsecond))
		}
		matrix.RTT = append(matrix.RTT, row)
	}
	return matrix, nil
}
