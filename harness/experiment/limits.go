package experiment

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// The limits of an experiment.
const (
	MaxReplicas  = 31
	MaxClients   = 100_000
	MaxRuns      = 100_000
	MaxProcesses = 128
	MaxFaults    = 1000
	MaxPhases    = 1000
	maxRate      = 1e8
)

// maxClosedLoopRate bounds a simulated closed loop by its shortest round trip and by the
// leader's CPU. It is +Inf if an operation can take no time.
func (s *setup) maxClosedLoopRate(waitsForDisk bool) float64 {
	minLatency := maxRTT
	for _, client := range s.Clients.Sites {
		for _, replica := range s.Replicas {
			minLatency = min(minLatency, s.Network.RTT[client][replica]+s.Network.Jitter.Median()+2*s.CPU.Batch)
		}
	}
	minThinkTime := maxDuration
	for _, period := range slices.Concat(s.DescribeLoad().Sites...) {
		minThinkTime = min(minThinkTime, time.Duration(period.ThinkTime.Mean()))
		waitsForDisk = waitsForDisk && period.Spec.UpdateFraction() == 1
	}
	minLatency += minThinkTime
	if waitsForDisk {
		minLatency += s.Disk.Fsync.Median()
	}
	cpuTime := 2*s.CPU.Message + s.CPU.Command
	if s.Clients.PerHost == 1 {
		cpuTime = max(cpuTime, 2*s.CPU.Frame/time.Duration(s.Machine.Cores))
	}
	return min(float64(s.Clients.Count)/minLatency.Seconds(), 1/cpuTime.Seconds())
}

// checkOperationCount refuses a run that would never end, or whose history would not fit in memory.
func (s *setup) checkOperationCount(c *cluster.Cluster, p protocols.Protocol) error {
	count, path := s.ExpectedArrivals(0, s.Warmup+s.Duration), "clients.rate"
	isClosedLoop := s.Clients.Mode == trial.ClosedLoop
	if isClosedLoop && s.runtime == trial.Sim {
		count, path = s.maxClosedLoopRate(s.Disk.Durable)*(s.Warmup+s.Duration).Seconds(), "duration"
		if math.IsInf(s.maxClosedLoopRate(false), 0) && skipsFsync(c.Spec, p) {
			count = math.Inf(1)
		}
	}
	if s.Clients.Operations > 0 {
		count = min(count, float64(s.Clients.Count)*float64(s.Clients.Operations))
	}
	origin := cmp.Or(s.tree.get(path), s.tree)
	if math.IsInf(count, 0) {
		return origin.errorf("clients",
			"a closed loop on a network and CPU that take no time never ends; set network.rtt or clients.rate")
	}
	// The rows of scans and transactions use memory too, counted here in operations.
	w := s.Workload
	count *= 1 + w.Scans*float64(w.ScanLength)/8 + float64(w.Transactions.Size)/2 + auditRows(s)/4
	if w.Transactions.Size > 0 && isClosedLoop {
		count /= 3 // a transaction takes at least that many round trips
	}
	if count > trial.MaxOperations {
		return origin.errorf(path, "one run could reach %.0f operations, over the limit of %d; "+
			"lower the duration, rate or clients", count, trial.MaxOperations)
	}
	return nil
}

// auditRows returns the mean number of rows that the bank's audits add to an operation.
func auditRows(s *setup) float64 {
	if !s.Workload.Transactions.Bank {
		return 0
	}
	return s.Workload.Reads * float64(s.Workload.Keys)
}

// skipsFsync reports whether an operation can complete without waiting for the disk. That depends
// on the protocol and its options, so a few operations are simulated.
func skipsFsync(spec trial.Spec, p protocols.Protocol) bool {
	spec.Faults, spec.Clients.Count, spec.Clients.Operations = nil, len(spec.Clients.Sites), 8
	spec.Warmup, spec.Duration = 0, time.Second
	c, err := cluster.New(spec, p, nil)
	if err != nil {
		return false
	}
	// An error recurs in the run itself, and is reported there.
	outcome, err := sim.Run(context.Background(), c, sim.Options{DisableTracing: true})
	return err == nil && slices.ContainsFunc(outcome.History.Ops, func(op history.Op) bool {
		return op.Finished() && op.Return-op.Call < spec.Disk.Fsync.At(distribution.Min)
	})
}

func (s *setup) checkProcessCount(c *cluster.Cluster, v variant) error {
	if s.runtime == trial.Sim || len(c.Hosts) <= MaxProcesses {
		return nil
	}
	origin := cmp.Or(s.tree.get("clients.per_host"), v.origin)
	return origin.errorf("clients.per_host", "a live run would need %d processes, over the limit of %d; "+
		"raise it, or set it to 0 for one process a site", len(c.Hosts), MaxProcesses)
}
