package trial

import (
	"errors"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/protocols"
)

// Outcome is what a runtime observed. Unless said otherwise, its times count
// from the start of the warm-up.
type Outcome struct {
	History history.History
	// End is when the run stopped. An unfinished operation has waited until then.
	End time.Duration
	// HasPendingOperations is true if clients were still waiting at End.
	HasPendingOperations bool
	// Breakdowns splits the latency of a uniform sample of the finished operations
	// scheduled in the measured period.
	Breakdowns []trace.LatencyBreakdown
	// Usage holds each host's work in the measured period, in Host order.
	Usage  []Usage
	Faults []fault.InjectedFault
	Observed
	// BottleneckWarning, if not empty, says why the load generator or the machine, and
	// not the protocol, may have set a live run's figures.
	BottleneckWarning string
	// GeneratorLag is the mean delay from scheduled time to call in a live run.
	GeneratorLag time.Duration
	// Environment describes a live run's machines, such as its file system.
	Environment map[string]string
}

// Usage is one host's work.
type Usage struct {
	// Messages and Bytes count what it sent to other hosts.
	Messages, Bytes int64
	Fsyncs          int64
	// CPUTime is summed over its cores.
	CPUTime time.Duration
	// PeakMemoryBytes is a live process's peak resident size in bytes.
	PeakMemoryBytes int64
}

// GaugeBuckets is the number of intervals for which a run keeps a gauge's peak.
const GaugeBuckets = 100

// ErrNoLeader reports that a cluster with no faults elected no leader in time.
var ErrNoLeader = errors.New("no leader elected")

// Observed is what the nodes reported.
type Observed struct {
	// Leaders lists each time that a node began to lead group 0. The first
	// leader's time is negative: it leads before the load starts.
	Leaders []LeaderChange
	// Elections holds the times at which a node of group 0 won an election, once the load had begun.
	Elections []time.Duration
	// Counters holds the totals over the measured period.
	Counters map[protocols.Metric]int64
	// Gauges holds, for each of GaugeBuckets equal parts of the measured
	// period, the highest level that any node had.
	Gauges map[protocols.Metric][]int64
	// Violations lists the invariants that failed: a protocol's assertion, or
	// replicas with different states at one index.
	Violations []string
	// LivenessViolated is set if the first violation is a lack of progress or convergence.
	LivenessViolated bool
}

// LeaderChange records that a host began to lead.
type LeaderChange struct {
	At    time.Duration
	Host  protocols.Host
	Epoch protocols.Epoch
}
