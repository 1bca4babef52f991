// Package cluster configures a run's protocol and places its servers and clients
// on hosts. Both runtimes start from the result.
package cluster

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/external"
	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/protocols/wire"
	"github.com/quorumlab/quorumlab/workloads"
)

// Cluster is a Spec with its nodes placed on hosts. Every process of a live run derives the
// same Cluster from the same Spec.
type Cluster struct {
	trial.Spec
	protocols.Deployment
	// Options holds the value of every option, and any notes on them.
	Options *protocols.Options
	// Kinds lists the run's message types, for its codec.
	Kinds []wire.Kind
	// SlowPaths names the completion paths of the run's operations.
	SlowPaths protocols.SlowPaths
	// MeanDurations are the columns that the protocol derives from its counters.
	MeanDurations []protocols.MeanDuration
	// Hosts holds the servers and then the clients' hosts, in Host order.
	Hosts []Host
	// HasRestarts is true if some fault makes a server read its disk.
	HasRestarts bool
}

// Host is one machine of a Cluster.
type Host struct {
	Name string
	Site trial.Site
	// Clients holds the clients on a client's host, in Port order.
	Clients []protocols.ClientID
}

// FaultError reports that Spec.Faults[Index] cannot be injected.
type FaultError struct {
	Index int
	Err   error
}

func (e *FaultError) Error() string { return fmt.Sprintf("fault %d: %v", e.Index+1, e.Err) }
func (e *FaultError) Unwrap() error { return e.Err }

// Auditor wraps the logs and stores of a run, to check them.
type Auditor interface {
	Log(protocols.OpenLog) protocols.OpenLog
	State(protocols.StateMachine) protocols.StateMachine
}

// New configures the protocol and places its servers and the clients. It runs
// nothing. An error that concerns one line of the experiment wraps a
// *protocols.OptionError or a *FaultError. audit may be nil.
func New(spec trial.Spec, p protocols.Protocol, audit Auditor) (*Cluster, error) {
	group := protocols.Group{Leader: spec.Leader}
	sites := slices.Concat(spec.Replicas, spec.Spares)
	for h := range protocols.Host(len(sites)) {
		if int(h) < len(spec.Replicas) {
			group.Members = append(group.Members, h)
		} else {
			group.Spares = append(group.Spares, h)
		}
	}
	newStore := func() protocols.StateMachine { return workloads.NewStore(spec.Workload) }
	config := protocols.Config{Group: group, NewState: newStore}
	setDistances(&config, spec)
	if audit != nil {
		config.Audit = audit.Log
		config.NewState = func() protocols.StateMachine { return audit.State(newStore()) }
	}
	deployment, options, err := p.Deploy(config, spec.Choices)
	if err != nil {
		return nil, err
	}
	for h := protocols.Host(len(deployment.Servers)); int(h) < len(sites); h++ {
		idle := protocols.Server{Roles: []protocols.Role{protocols.Spare}, ColocatedWith: h}
		deployment.Servers = append(deployment.Servers, idle)
	}
	for _, period := range slices.Concat(spec.DescribeLoad().Sites...) {
		if err := checkOperations(period.Spec, p.Name, deployment.Promise); err != nil {
			return nil, err
		}
	}
	spec.Faults = slices.Clone(spec.Faults)
	for i := range spec.Faults {
		spec.Faults[i].When.Message = wire.CurrentName(p.Kinds(), spec.Faults[i].When.Message)
		if f := &spec.Faults[i]; f.Spread > 0 {
			f.At += protocols.UniformDuration(protocols.NewRand(spec.Seed, "faults", uint64(i)), 0, f.Spread)
			f.Spread = 0
		}
	}
	switch transactional := spec.Workload.Transactions.Size > 0; {
	case spec.Clients.Mode == trial.ClosedLoop && spec.Clients.Rate > 0:
		return nil, fmt.Errorf("a rate of %g ops/s needs Clients.Mode = trial.OpenLoop", spec.Clients.Rate)
	case len(deployment.Servers) > protocols.MaxServers:
		return nil, fmt.Errorf("%s would need %d servers, over the limit of %d",
			p.Name, len(deployment.Servers), protocols.MaxServers)
	case transactional && !deployment.Promise.Transactions:
		return nil, fmt.Errorf("%s runs single commands, not transactions; write {use: transactions, over: raft}",
			p.Name)
	case !transactional && deployment.Promise.Transactions:
		spec.Workload.Transactions.Size = 1
		options.Notes = append(options.Notes, p.Name+" runs each operation as a transaction of one key; "+
			"set workload.transactions or workload.bank for more")
	}
	spec.Workload.Transactions.Shards = deployment.Shards
	c := &Cluster{
		Spec: spec, Deployment: deployment, Options: options,
		Kinds: p.Kinds(), SlowPaths: p.SlowPaths, MeanDurations: p.MeanDurations,
	}
	for h, server := range c.Servers {
		c.Hosts = append(c.Hosts, Host{Name: protocols.Host(h).String(), Site: sites[server.ColocatedWith]})
	}
	if c.External != nil && len(spec.Faults) > 0 {
		options.Notes = append(options.Notes, p.Name+" has no client sessions, so a write with an unknown "+
			"outcome is never resent: it counts as unfinished, with a latency up to the end of the run")
	}
	c.placeClients()
	hostInfos := c.DescribeHosts()
	for i, f := range spec.Faults {
		c.HasRestarts = c.HasRestarts || f.Kind == fault.Wipe || f.Kind == fault.Crash && f.For > 0
		if err := c.checkFault(f, hostInfos); err != nil {
			return nil, &FaultError{Index: i, Err: err}
		}
	}
	c.noteRefusedMemberships(group.Members)
	return c, nil
}

// noteRefusedMemberships adds a note for each `members` fault that the protocol will refuse,
// assuming that the changes before it complete.
func (c *Cluster) noteRefusedMemberships(members []protocols.Host) {
	byTime := func(a, b fault.Fault) int { return cmp.Compare(a.At, b.At) }
	for _, f := range slices.SortedStableFunc(slices.Values(c.Faults), byTime) {
		if f.Kind != fault.Members || c.Promise.RefusesMembership == nil {
			continue
		}
		var target []protocols.Host
		for h := range protocols.Host(len(c.Servers)) {
			isNamed := func(t fault.Target) bool { return strings.EqualFold(string(t), c.Hosts[h].Name) }
			if slices.ContainsFunc(f.Targets[0], isNamed) {
				target = append(target, h)
			}
		}
		if err := c.Promise.RefusesMembership(members, target); err != nil {
			c.Options.Notes = append(c.Options.Notes,
				fmt.Sprintf("the change of members from %v to %v is refused by %s: %v", members, target, c.Protocol, err))
		} else {
			members = target
		}
	}
}

// checkOperations refuses a workload with an operation that the protocol does not support.
func checkOperations(w workloads.Spec, protocol string, promise protocols.Promise) error {
	const rounding = 1e-9
	for op, fraction := range [...]float64{
		protocols.Get:            w.Reads,
		protocols.Put:            1 - w.Reads - w.Inserts - w.Increments - w.CAS - w.Scans,
		protocols.Insert:         w.Inserts,
		protocols.Increment:      w.Increments,
		protocols.CompareAndSwap: w.CAS,
		protocols.Scan:           w.Scans,
	} {
		if fraction > rounding && !promise.Supports(protocols.Op(op)) {
			return fmt.Errorf("protocol %q supports only the operations %v, but %.3g%% of the workload is %v",
				protocol, promise.Operations, 100*fraction, protocols.Op(op))
		}
	}
	return nil
}

func (c *Cluster) placeClients() {
	lastHost := make(map[trial.Site]int)
	for id := range protocols.ClientID(c.Clients.Count) {
		site := c.Clients.SiteOf(id)
		h, ok := lastHost[site]
		if !ok || len(c.Hosts[h].Clients) == c.Clients.PerHost {
			h = len(c.Hosts)
			lastHost[site] = h
			c.Hosts = append(c.Hosts, Host{Name: fmt.Sprintf("c%d", h-len(c.Servers)+1), Site: site})
		}
		c.Hosts[h].Clients = append(c.Hosts[h].Clients, id)
	}
}

func (c *Cluster) checkFault(f fault.Fault, hostInfos []fault.HostInfo) error {
	if f.Kind == fault.Transfer && !c.Promise.SupportsLeaderTransfer ||
		f.Kind == fault.Members && !c.Promise.SupportsReconfiguration ||
		f.Kind == fault.Wipe && !c.Promise.SupportsDiskLoss {
		return fmt.Errorf("protocol %q does not support fault type %q", c.Protocol, f.Kind)
	}
	if c.External != nil && !external.CanInject(f.Kind) {
		return fmt.Errorf("fault type %q cannot be injected into %s, which is an external program", f.Kind, c.Protocol)
	}
	if name := f.When.Message; name != "" {
		var names []string
		for _, k := range c.Kinds {
			names = append(names, k.Name())
		}
		if !slices.Contains(names, name) {
			return fmt.Errorf("%s has no message called %q; %s", c.Protocol, name, units.Suggest(name, names))
		}
	}
	for _, targets := range f.Targets {
		for _, t := range targets {
			if err := t.Validate(hostInfos); err != nil {
				return err
			}
			isTargetReplica := func(m fault.HostInfo) bool {
				return strings.EqualFold(m.Name, string(t)) &&
					(slices.Contains(m.Roles, protocols.Replica) || slices.Contains(m.Roles, protocols.Spare))
			}
			if f.Kind == fault.Members && !slices.ContainsFunc(hostInfos, isTargetReplica) {
				return fmt.Errorf("%s is not a replica; name the members as in [n1, n2, n6]", t)
			}
		}
	}
	return nil
}

// NodeName returns the name of a node's host, followed by the port unless that is 0.
func (c *Cluster) NodeName(a protocols.Addr) string {
	if a.Port == 0 {
		return c.Hosts[a.Host].Name
	}
	return fmt.Sprintf("%s:%d", c.Hosts[a.Host].Name, a.Port)
}

// DescribeFault formats an injected fault, such as "crash n1".
func (c *Cluster) DescribeFault(f *fault.InjectedFault) string {
	var groups []string
	for _, hosts := range f.Hosts {
		var names []string
		for _, h := range hosts {
			names = append(names, c.Hosts[h].Name)
		}
		groups = append(groups, cmp.Or(strings.Join(names, ","), "nobody"))
	}
	return string(f.Kind) + " " + strings.Join(groups, " | ")
}

// StartTimeout returns how long a healthy cluster may take to get its first leader.
func (c *Cluster) StartTimeout() time.Duration {
	return 100 * (c.Options.Settings().ElectionMax + c.LongestRTT() + c.Disk.Fsync.Median())
}

// ClientStartupDelay returns how long the clients get to find the leader before the load starts.
func (c *Cluster) ClientStartupDelay() time.Duration {
	if c.External != nil {
		// A client may still be in its reconnect back-off, with three handshakes ahead.
		return 2*c.Options.Settings().Heartbeat + 5*c.LongestRTT() + 100*time.Millisecond
	}
	discovery := 2 * (c.CPU.Frame + c.CPU.Message) * time.Duration(c.Clients.Count+len(c.Servers))
	return 2*c.LongestRTT() + 2*discovery + time.Millisecond
}

// DescribeHosts describes the hosts for a fault schedule.
func (c *Cluster) DescribeHosts() []fault.HostInfo {
	hostInfos := make([]fault.HostInfo, len(c.Hosts))
	for h, host := range c.Hosts {
		hostInfos[h] = fault.HostInfo{Name: host.Name, Site: c.Network.Sites[host.Site]}
		if h < len(c.Servers) {
			hostInfos[h].Roles = c.Servers[h].Roles
		}
	}
	return hostInfos
}

// ExpectedViolationReason returns why this run may violate linearizability
// without violating the protocol's Promise, or "" if it may not.
func (c *Cluster) ExpectedViolationReason() string {
	if c.Promise.NonLinearizableReason != "" {
		return c.Promise.NonLinearizableReason
	}
	const rounding = 1e-9
	for _, f := range c.Faults {
		switch drift := c.Promise.MaxDrift; {
		case f.Kind == fault.Crash && f.For > 0 && !c.Disk.Durable:
			return "a replica restarts although disk.durable is false"
		case f.Kind == fault.Clock && drift > 0 && f.By != 0:
			return fmt.Sprintf("a clock steps by %v, and leases allow only for drift", f.By)
		case f.Kind == fault.Clock && drift > 0 && f.Factor != 0 && math.Abs(f.Factor-1) > drift+rounding:
			return fmt.Sprintf("a clock runs at rate %g, outside the leases' max_drift of %g", f.Factor, drift)
		}
	}
	return ""
}

// NoLeaderError returns the error of a run that elected no leader within
// StartTimeout. It wraps trial.ErrNoLeader.
func (c *Cluster) NoLeaderError() error {
	return fmt.Errorf(
		"%w within %v: election_min (%v) must exceed the longest RTT (%v) plus disk.fsync (%v)",
		trial.ErrNoLeader, c.StartTimeout(), c.Options.Settings().ElectionMin, c.LongestRTT(), c.Disk.Fsync.Median())
}
