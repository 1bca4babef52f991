// Package trial defines one run of one protocol: the Spec that a runtime takes
// and the Outcome that it returns, in the simulator and in real processes alike.
package trial

import (
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/workloads"
)

// MaxOperations is the most operations that one run may offer. Each takes
// about 100 bytes until the run has been checked.
const MaxOperations = 50_000_000

// Parameters that both runtimes share.
const (
	// BatchFrames is the default of Machine.BatchFrames.
	BatchFrames = 32
	// BatchMessages ends a batch once the host has received that many messages in it.
	BatchMessages = 1024
	// FrameBytes is the default of Machine.FrameBytes.
	FrameBytes = 24 << 10
	// DigestInterval is the distance in log indexes between comparisons of state digests.
	DigestInterval = 256
)

// Spec is one run with every default filled in. It is plain data.
type Spec struct {
	// Protocol is the descriptor's name, and Choices its options in the order
	// in which they apply.
	Protocol string
	Choices  []protocols.OptionValue
	Seed     uint64
	// The load runs for Warmup and then Duration. Outstanding operations then
	// get up to Drain to finish.
	Warmup, Duration, Drain time.Duration
	// Replicas holds the site of each initial member, and Spares of each host
	// that a later membership names.
	Replicas, Spares []Site
	Leader           protocols.Host
	Network          Network
	Disk             Disk
	CPU              Costs
	Machine          Machine
	Clients          Clients
	Workload         workloads.Spec
	Faults           []fault.Fault
	// Audit enables the checks of package audit.
	Audit bool
}

// Runtime is where a trial runs.
type Runtime string

// The runtimes.
const (
	Sim  Runtime = "sim"
	Live Runtime = "live"
)

// Remote places a live run on other machines. The zero Remote is this one.
type Remote struct {
	// Server hosts are assigned to Servers round-robin, and client hosts to Clients.
	Servers, Clients []RemoteMachine
	// Dir is the parent of the run's files on each machine; empty means /var/tmp.
	Dir string
	// SSHConfig, if set, replaces ~/.ssh/config.
	SSHConfig string
	// Port, unless zero, is the first of the ports that hosts listen on.
	Port int
}

// RemoteMachine is a machine that ssh reaches.
type RemoteMachine struct {
	SSH string
	// Address is its address for the other machines; empty means the one that ssh used.
	Address string
	// Binary is a build of this program for its architecture, if that differs.
	Binary string
}
