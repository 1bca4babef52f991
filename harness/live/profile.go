package live

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// FitProfile derives the simulator's parameters from all probes so far. Measure must
// have succeeded at least once.
func (c *Calibrator) FitProfile(ctx context.Context) (p trial.Profile, err error) {
	p.Hardware = fmt.Sprintf("%s, %d cores, %s", c.machine.Hardware, c.machine.Cores, c.machine.FileSystem)
	p.Cores = c.machine.Cores
	var work []control.Work
	for _, result := range c.results {
		work = append(work, result.work...)
	}
	p.CPU = fitCosts(work)

	disk, runCount := c.mergeResults(diskProbes...)
	single, _ := c.mergeResults(fsyncProbe)
	echo, _ := c.mergeResults(jitterProbe)
	if len(single.syncTimes) == 0 || len(echo.latencies) == 0 {
		return p, fmt.Errorf("the probes timed %d fsyncs and %d echoes in %v; "+
			"stop the machine's other work, or increase --each",
			len(single.syncTimes), len(echo.latencies), c.ProbeDuration)
	}
	// The slowest fsync is one sample, which as the table's max would stand for 0.1% of them.
	p.Fsync = newDistribution(single.syncTimes)
	p.Fsync.Values[distribution.Max] = p.Fsync.At(distribution.P999)
	p.Pauses = fitPauses(disk.pauses, time.Duration(runCount)*c.ProbeDuration)
	p.DiskBandwidth = c.fitDiskBandwidth(newDistribution(disk.syncTimes).Median())
	p.Jitter = fitJitter(echo.latencies)
	p.RTT, err = c.fitRTT(ctx, p)
	return p, err
}

// mergeResults concatenates the samples of all runs of the selected probes.
func (c *Calibrator) mergeResults(selected ...probe) (merged probeResult, runCount int) {
	for _, r := range c.results {
		if slices.Contains(selected, r.probe) {
			merged.work = append(merged.work, r.work...)
			merged.latencies = append(merged.latencies, r.latencies...)
			merged.syncTimes = append(merged.syncTimes, r.syncTimes...)
			merged.pauses = append(merged.pauses, r.pauses...)
			runCount++
		}
	}
	return merged, runCount
}

func newDistribution(samples []time.Duration) distribution.Duration {
	round := func(d time.Duration) time.Duration { return d.Round(time.Microsecond) }
	return distribution.FromSamples(samples).Map(round)
}

// fitCosts regresses each process's CPU time on its event counts. It minimizes the
// squared relative error subject to non-negative costs, by coordinate descent.
func fitCosts(processes []control.Work) trial.Costs {
	const sweepCount = 5000
	// Dividing a process's counts by its CPU time makes 1 the target of every row.
	var columns [control.CostCount][]float64
	var residuals []float64
	for _, work := range processes {
		if work.CPUTime == 0 {
			continue
		}
		residuals = append(residuals, 1)
		for cost, count := range work.Counts {
			columns[cost] = append(columns[cost], float64(count)/float64(work.CPUTime))
		}
	}
	var nanoseconds [control.CostCount]float64
	for range sweepCount {
		for cost, column := range columns {
			var correlation, norm float64
			for row, x := range column {
				correlation += x * residuals[row]
				norm += x * x
			}
			if norm == 0 {
				continue
			}
			step := max(correlation/norm, -nanoseconds[cost])
			nanoseconds[cost] += step
			for row, x := range column {
				residuals[row] -= step * x
			}
		}
	}
	costOf := func(cost control.Cost, count float64) time.Duration {
		return time.Duration(nanoseconds[cost]*count + 0.5)
	}
	return trial.Costs{
		Batch: costOf(control.CostBatch, 1), Frame: costOf(control.CostFrame, 1),
		Message: costOf(control.CostMessage, 1), Entry: costOf(control.CostEntry, 1),
		Kilobyte: costOf(control.CostByte, 1000), Command: costOf(control.CostCommand, 1),
		Operation: costOf(control.CostOperation, 1), Sync: costOf(control.CostSync, 1),
	}
}

// fitPauses describes the pauses seen in observedTime. Too few to estimate a rate from
// count as none.
func fitPauses(pauses []time.Duration, observedTime time.Duration) trial.Pauses {
	const minPauseCount = 3
	runningTime := observedTime
	for _, pause := range pauses {
		runningTime -= pause
	}
	if len(pauses) < minPauseCount || runningTime <= 0 {
		return trial.Pauses{}
	}
	every := runningTime / time.Duration(len(pauses))
	return trial.Pauses{Every: every.Round(time.Microsecond), For: newDistribution(pauses)}
}

// fitDiskBandwidth attributes to their bytes the time by which large syncs exceed
// smallSync. It returns 0, for unlimited, if they do not.
func (c *Calibrator) fitDiskBandwidth(smallSync time.Duration) int64 {
	large, _ := c.mergeResults(bandwidthProbe)
	var operations, syncs float64
	for _, work := range large.work {
		operations += float64(work.Counts[control.CostOperation])
		syncs += float64(work.Counts[control.CostSync])
	}
	transferTime := newDistribution(large.syncTimes).Median() - smallSync
	if transferTime <= 0 {
		return 0
	}
	serverCount := float64(bandwidthProbe.serverCount)
	bytesPerSync := operations * serverCount * float64(bandwidthProbe.valueBytes) / syncs
	if c.isShared {
		// The servers write at once, so a sync also waits for half of the others' bytes.
		bytesPerSync *= (serverCount + 1) / 2
	}
	const megabyte = 1_000_000
	return max(int64(bytesPerSync/transferTime.Seconds()/megabyte), 1) * megabyte
}

// fitJitter turns round-trip latencies into a one-way distribution. It attributes each
// latency's excess over the 10th percentile to one of the two directions.
func fitJitter(latencies []time.Duration) distribution.Duration {
	base := distribution.FromSamples(latencies).At(distribution.P10)
	oneWay := make([]time.Duration, 2*len(latencies))
	for i, latency := range latencies {
		oneWay[i] = max(latency-base, 0)
	}
	return newDistribution(oneWay)
}

// fitRTT returns the part of rttProbe's median latency that the rest of p does not explain.
func (c *Calibrator) fitRTT(ctx context.Context, p trial.Profile) (time.Duration, error) {
	const roundTrips, operationCount = 2, 1000
	spec := c.newProbeSpec(rttProbe)
	spec.CPU, spec.Machine = p.CPU, trial.Machine{Cores: p.Cores, Shared: c.isShared}
	spec.Network.Jitter, spec.Clients.Operations = p.Jitter, operationCount
	probeCluster, err := cluster.New(spec, newProbeProtocol(), nil)
	if err != nil {
		return 0, err
	}
	outcome, err := sim.Run(ctx, probeCluster, sim.Options{})
	if err != nil {
		return 0, fmt.Errorf("simulate the RTT probe: %w", err)
	}
	var simulated []time.Duration
	for _, op := range outcome.History.Ops {
		simulated = append(simulated, op.Return-op.Call)
	}
	measured, _ := c.mergeResults(rttProbe)
	unexplained := newDistribution(measured.latencies).Median() - newDistribution(simulated).Median()
	return max(unexplained, 0) / roundTrips, nil
}
