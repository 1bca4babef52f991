package fuzz

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
	"github.com/quorumlab/quorumlab/workloads"
)

const (
	ms = time.Millisecond
	// operationCount is the approximate number of operations in a schedule.
	operationCount = 1000
	// quiescencePeriod follows the faults, so that reads observe any write that they lost.
	quiescencePeriod = 500 * ms
	// livenessTimeout limits both the wait for progress and the wait for convergence.
	livenessTimeout = 2 * time.Minute
)

// generator makes the random choices of one schedule.
type generator struct{ *protocols.Rand }

func (d generator) chance(p float64) bool { return d.Float64() < p }

func (d generator) pick[T any](choices ...T) T { return choices[d.IntN(len(choices))] }

func (d generator) uniformMicroseconds(low, high time.Duration) time.Duration {
	return protocols.UniformDuration(d.Rand, low, high).Truncate(time.Microsecond)
}

func (d generator) uniformMilliseconds(low, high time.Duration) time.Duration {
	return protocols.UniformDuration(d.Rand, low, high).Truncate(ms)
}

// logUniformDuration returns up to maximum, with its seven halvings equally likely as the bound.
func (d generator) logUniformDuration(maximum time.Duration) time.Duration {
	return d.uniformMicroseconds(1, max(maximum>>d.IntN(7), 1)) + time.Microsecond
}

// GenerateSpec returns the schedule of a seed. A nonzero replicas fixes the cluster's size.
func GenerateSpec(p protocols.Protocol, seed uint64, replicas int) (trial.Spec, error) {
	d := generator{protocols.NewRand(seed, "fuzz", 0)}
	replicas = cmp.Or(replicas, d.pick(1, 2, 3, 3, 3, 3, 3, 3, 3, 4, 5, 5, 5, 6, 7))
	faultPeriod := d.pick(1000*ms, 2000*ms, 3000*ms)
	s := trial.Spec{
		Protocol: p.Name, Seed: seed, Audit: true,
		Duration: faultPeriod + quiescencePeriod, Drain: livenessTimeout,
		Network:  d.generateNetwork(),
		Disk:     trial.Disk{Durable: true, Fsync: distribution.Constant(d.pick(ms/10, ms, 5*ms, 15*ms))},
		CPU:      d.pick(trial.Costs{}, nominalCosts),
		Workload: d.generateWorkload(),
		Leader:   protocols.Host(d.IntN(replicas)),
	}
	pickSite := func() trial.Site { return trial.Site(d.IntN(len(s.Network.Sites))) }
	for range replicas {
		s.Replicas = append(s.Replicas, pickSite())
	}
	s.Clients = trial.Clients{Count: 2 + d.IntN(7), Sites: []trial.Site{pickSite(), pickSite()}, PerHost: 1}
	s.Clients.Mode, s.Clients.Rate = trial.OpenLoop, float64(operationCount*time.Second/s.Duration)
	if d.chance(0.3) && s.LongestRTT() > 5*ms {
		s.Clients.Mode, s.Clients.Rate = trial.ClosedLoop, 0
		s.Clients.Operations = 2 * operationCount / s.Clients.Count
	}

	putsOnly := s
	putsOnly.Workload = workloads.Default()
	c, err := cluster.New(putsOnly, p, nil)
	if err != nil {
		return s, fmt.Errorf("with %d replicas and default options: %w", replicas, err)
	}
	removeUnsupportedOperations(&s.Workload, c.Promise)
	if c.Promise.Transactions {
		// Transactions on a few keys serialize, and each holds its locks for several round trips.
		roundTrip := s.LongestRTT() + s.Disk.Fsync.Median()
		s.Workload = d.generateTransactionWorkload()
		s.Clients.Rate = min(s.Clients.Rate, math.Ceil(1/roundTrip.Seconds()))
	}
	c = d.generateOptions(&s, p, c)
	if d.chance(0.25) {
		for range d.IntN(4) {
			s.Spares = append(s.Spares, pickSite())
		}
		if c.Promise.SupportsReconfiguration {
			s.Faults = d.generateMembershipChanges(&s, faultPeriod)
		}
	}
	s.Faults = append(s.Faults, newNemesis(d, &s, c, faultPeriod).generateFaults()...)
	return s, nil
}

// generateOptions sets some of the options that have samples, and boolean ones more often. It
// skips a value that the protocol refuses, and returns the cluster with the final options.
func (d generator) generateOptions(s *trial.Spec, p protocols.Protocol, c *cluster.Cluster) *cluster.Cluster {
	probability := d.pick(0, 0.1, 0.25)
	for _, o := range c.Options.All() {
		isBoolean := o.Default == "true" || o.Default == "false"
		selected := len(o.Samples) > 0 && (d.chance(probability) || isBoolean && d.chance(0.2))
		if !selected {
			continue
		}
		s.Choices = append(s.Choices, protocols.OptionValue{Name: o.Name, Value: d.pick(o.Samples...)})
		if next, err := cluster.New(*s, p, nil); err == nil {
			c = next
		} else {
			s.Choices = s.Choices[:len(s.Choices)-1]
		}
	}
	return c
}

// removeUnsupportedOperations replaces with puts the operations that promise does not support.
func removeUnsupportedOperations(w *workloads.Spec, promise protocols.Promise) {
	for op, fraction := range map[protocols.Op]*float64{
		protocols.Get: &w.Reads, protocols.Insert: &w.Inserts, protocols.Increment: &w.Increments,
		protocols.CompareAndSwap: &w.CAS, protocols.Scan: &w.Scans,
	} {
		if !promise.Supports(op) {
			*fraction = 0
		}
	}
}

func (d generator) generateNetwork() trial.Network {
	n := trial.UniformNetwork(d.pick(ms/5, 2*ms, 10*ms, 30*ms))
	if d.chance(0.3) {
		n.Sites = []string{"a", "b", "c"}
		ab, ac, bc := d.logUniformDuration(40*ms), d.logUniformDuration(40*ms), d.logUniformDuration(40*ms)
		n.RTT = [][]time.Duration{{ms / 5, ab, ac}, {ab, ms / 5, bc}, {ac, bc, ms / 5}}
	}
	n.Jitter = distribution.Constant(d.pick(0, ms/10, 2*ms, 10*ms))
	return n
}

// generateWorkload has many conflicts, and many reads that would expose a lost write.
func (d generator) generateWorkload() workloads.Spec {
	w := workloads.Default()
	w.Keys, w.ValueSize, w.ScanLength = d.pick(1, 2, 4, 8, 16, 64), distribution.Constant(d.pick(8, 40)), 3
	w.Reads, w.Increments, w.CAS = d.pick(0.125, 0.25, 0.5), d.pick(0, 0.25), d.pick(0, 0.125)
	w.Scans, w.Inserts = d.pick(0, 0, 0.0625), d.pick(0, 0, 0.0625)
	return w
}

func (d generator) generateTransactionWorkload() workloads.Spec {
	w := workloads.Default()
	w.Keys, w.ValueSize = d.pick(4, 8, 16, 64), distribution.Constant(8)
	w.Transactions = workloads.Transactions{Size: 1 + d.IntN(4), CrossShard: d.pick(0.25, 0.5, 1)}
	w.Reads = 0.5
	if d.chance(0.5) {
		w.Transactions.Bank, w.Transactions.Size, w.Keys, w.Reads = true, 2, d.pick(4, 8), 0.125
	}
	return w
}

// nominalCosts are round CPU costs. They do not follow the default profile, so that
// a new calibration changes no schedule.
var nominalCosts = trial.Costs{Batch: 5000, Frame: 3000, Message: 250, Kilobyte: 500, Command: 500}
