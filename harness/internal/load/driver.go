// Package load drives a protocol's clients with the workload and records their
// history. Both runtimes use it.
package load

import (
	"fmt"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/replay"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/workloads"
)

// Runtime is what a Driver needs of its runtime.
type Runtime interface {
	// Elapsed returns the true time since the warm-up began, negative before.
	Elapsed() time.Duration
	// IsSampled reports whether an operation of the measured period gets a latency breakdown.
	IsSampled(op protocols.OperationID) bool
	// RecordSpan is given each such operation as it completes. Its times are Elapsed.
	RecordSpan(op trace.Span)
}

// Driver is the load of the clients that one goroutine runs.
type Driver struct {
	cluster *cluster.Cluster
	runtime Runtime
	run     *workloads.Run
	source  workloads.Source
	err     error
	// maxOutstanding limits the outstanding operations of one client. An open loop's later
	// arrivals wait, with their latency running, so an overload takes bounded memory.
	maxOutstanding int
	hosts          []protocols.Host
	clients        []*client
	record         Record
	// invoked holds the event in which each sampled operation was submitted.
	invoked map[protocols.OperationID]trace.ID
	// Issued counts the operations submitted, and Outstanding those that have not completed.
	Issued, Outstanding int
	// activeClients counts the clients that have more to submit.
	activeClients int
	requestCount  int
	// GeneratorLag is the total time by which timers made open-loop calls late.
	GeneratorLag time.Duration
}

// NewDriver returns a driver with no clients. Call AddClients and then OpenSource.
func NewDriver(c *cluster.Cluster, r Runtime) *Driver {
	d := &Driver{
		cluster: c, runtime: r, run: c.DescribeLoad(), maxOutstanding: 1,
		invoked: map[protocols.OperationID]trace.ID{},
		record: Record{
			Rows:  map[protocols.OperationID][]protocols.Value{},
			Steps: map[protocols.OperationID][]protocols.Access{},
		},
	}
	if d.run.IsOpenLoop {
		d.maxOutstanding = computeOutstandingLimit(c, d.run)
	}
	return d
}

// computeOutstandingLimit allows several times what a healthy system holds, and bursts.
func computeOutstandingLimit(c *cluster.Cluster, run *workloads.Run) int {
	const burstSize = 8192
	latency := 4 * (c.LongestRTT() + c.Disk.Fsync.Median())
	if c.Workload.Trace.Path != "" || c.Workload.Source != "" {
		// The source may give every request to one client.
		return burstSize + int(c.ExpectedArrivals(0, run.End)*latency.Seconds()/run.End.Seconds())
	}
	var maxRate float64
	for _, period := range slices.Concat(run.Sites...) {
		maxRate = max(maxRate, period.Rate*float64(run.ClientCount))
	}
	return (burstSize+int(maxRate*latency.Seconds()))/run.ClientCount + 16
}

// AddClients adds the clients of a host, and returns their nodes. A client outlives
// its node: after a crash it abandons its outstanding operations and continues.
func (d *Driver) AddClients(h protocols.Host) []protocols.NodeSpec {
	var nodes []protocols.NodeSpec
	d.hosts = append(d.hosts, h)
	for _, id := range d.cluster.Hosts[h].Clients {
		c := newClient(d, id)
		d.clients = append(d.clients, c)
		d.activeClients++
		nodes = append(nodes, protocols.NodeSpec{New: c.boot})
	}
	return nodes
}

// OpenSource opens the workload's source. That can take long, so it precedes the load.
func (d *Driver) OpenSource() (err error) {
	c := d.cluster
	if len(d.clients) < c.Clients.Count {
		d.run.Process, d.run.ProcessCount = int(d.hosts[0])-len(c.Servers), len(c.Hosts)-len(c.Servers)
	}
	switch {
	case c.Workload.Trace.Path != "":
		var ids []protocols.ClientID
		for _, client := range d.clients {
			ids = append(ids, client.id)
		}
		d.source, err = replay.Open(c.Workload, d.run, ids)
	case c.Workload.Source != "":
		d.source, err = workloads.OpenRegistered(c.Workload.Source, d.run)
	default:
		d.source = workloads.NewGenerator(d.run)
	}
	if err != nil {
		return fmt.Errorf("open the workload: %w", err)
	}
	return nil
}

// Err returns the source's first error or invalid request, after which no client submits more.
func (d *Driver) Err() error { return d.err }

// Idle reports whether every operation has been submitted and has completed.
func (d *Driver) Idle() bool { return d.activeClients == 0 && d.Outstanding == 0 }

// OldestInvocation returns the first event that the latency breakdown of an outstanding
// operation needs, or else latest.
func (d *Driver) OldestInvocation(latest trace.ID) trace.ID {
	for op, event := range d.invoked {
		if d.runtime.IsSampled(op) {
			latest = min(latest, event)
		}
	}
	return latest
}

// Record is a History whose operations are still packed.
type Record struct {
	Ops history.Packed
	// Counts holds the number of each client's operations.
	Counts []int
	Rows   map[protocols.OperationID][]protocols.Value
	Steps  map[protocols.OperationID][]protocols.Access
}

// History unpacks the record.
func (r *Record) History() history.History {
	return history.History{Ops: r.Ops.Unpack(r.Counts), Rows: r.Rows, Steps: r.Steps}
}

// Finish ends the load and returns it, with the arrivals that were never submitted.
func (d *Driver) Finish() *Record {
	d.record.Counts = make([]int, d.cluster.Clients.Count)
	for _, c := range d.clients {
		c.abandonOperations()
		for d.run.IsOpenLoop && c.prepareRequest(0) {
			c.openOperation(history.Never)
			c.abandonOperations()
		}
		d.record.Counts[c.id] = c.operationCount
	}
	return &d.record
}
