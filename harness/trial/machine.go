package trial

import (
	"cmp"
	"time"

	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// Machine describes the hardware of the simulated hosts. The zero Machine gives
// each host one core of its own.
type Machine struct {
	// Cores is the number of cores of each host or, if Shared, of all hosts together.
	Cores int
	// Shared puts all hosts on one machine's cores and disk, as in a live run on loopback.
	Shared bool
	// BatchFrames is the maximum number of frames that a host receives in one batch,
	// in both runtimes. Read it through MaxBatchFrames.
	BatchFrames int
	// FrameBytes is the size at which a batch starts another frame for the same host, in
	// both runtimes, so that the receiver can process one frame while the sender sends
	// the next. Read it through MaxFrameBytes.
	FrameBytes int
	Pauses     Pauses
}

// MaxBatchFrames returns m.BatchFrames, or the default if that is zero.
func (m Machine) MaxBatchFrames() int { return cmp.Or(m.BatchFrames, BatchFrames) }

// MaxFrameBytes returns m.FrameBytes, or the default if that is zero.
func (m Machine) MaxFrameBytes() int { return cmp.Or(m.FrameBytes, FrameBytes) }

// ThreadsPerHost returns how many threads each of hostCount hosts runs when they
// share coreCount cores. More threads than cores would only add context switches.
func ThreadsPerHost(coreCount, hostCount int) int {
	const maxThreads = 4
	return min(max(coreCount/hostCount, 1), maxThreads)
}

// Pauses describes stop-the-world pauses of a machine: of each host independently
// or, with Machine.Shared, of all at once.
type Pauses struct {
	// Every is the mean of the exponentially distributed time from the end of one
	// pause to the start of the next. Zero disables pauses.
	Every time.Duration
	// For is the length of a pause.
	For distribution.Duration
}

// Disk describes every server's disk.
type Disk struct {
	// Durable is false if no protocol waits for the disk.
	Durable bool
	// Fsync is the simulated wall time of one sync, without its bytes' transfer time.
	Fsync distribution.Duration
	// Bandwidth is in bytes per second; zero is unlimited.
	Bandwidth int64
}

// Costs is the simulated CPU time of a host's work. The zero Costs is a free CPU.
type Costs struct {
	// Batch is charged each time a host wakes to handle its queued inputs.
	Batch time.Duration
	// Frame is charged to send, and to receive, the messages that one batch
	// has for one other host.
	Frame time.Duration
	// Message is charged for each message sent, received or persisted.
	Message time.Duration
	// Entry is charged for each message nested in one of those, such as a log entry.
	Entry time.Duration
	// Kilobyte is charged, pro rata, for 1,000 bytes sent, received or persisted.
	Kilobyte time.Duration
	// Command is charged for each key that a command touches.
	Command time.Duration
	// Operation is charged to a client's host for each operation that it submits.
	Operation time.Duration
	// Sync is the CPU time of one write and fsync. It is part of Disk.Fsync.
	Sync time.Duration
}

// Scaled returns the costs multiplied by a factor.
func (c Costs) Scaled(factor float64) Costs {
	for _, cost := range []*time.Duration{
		&c.Batch, &c.Frame, &c.Message, &c.Entry, &c.Kilobyte, &c.Command, &c.Operation, &c.Sync,
	} {
		*cost = time.Duration(float64(*cost) * factor)
	}
	return c
}

// Profile holds the model parameters that calibration measures on one machine.
type Profile struct {
	// Hardware names the processor, kernel and file system.
	Hardware string
	CPU      Costs
	// Cores and Pauses are as in Machine.
	Cores  int
	Pauses Pauses
	// Fsync and DiskBandwidth are as in Disk.
	Fsync         distribution.Duration
	DiskBandwidth int64
	// RTT and Jitter are the part of an echo's latency that CPU does not explain.
	RTT    time.Duration
	Jitter distribution.Duration
}
