// Package fault describes fault schedules and computes their effect on hosts
// and links. Both runtimes apply the same Conditions.
package fault

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// Kind is a kind of fault, named as in experiment files.
type Kind string

// Faults of hosts.
const (
	// Crash stops a host, which restarts from its disk when the fault ends.
	Crash Kind = "crash"
	// Wipe is a crash that also loses the disk. Without For, the host restarts at once.
	Wipe Kind = "wipe"
	// Pause freezes a host. Its clock runs on and its messages queue up.
	Pause Kind = "pause"
	// SlowDisk adds By to every fsync.
	SlowDisk Kind = "slow_disk"
	// SlowCPU multiplies the time of all work by Factor.
	SlowCPU Kind = "slow_cpu"
	// Clock makes a host's clock run at Factor times the true rate, unless Factor is zero, and
	// steps it by By, which may be negative. The step is undone when the fault ends.
	Clock Kind = "clock"
)

// Faults of links.
const (
	// Isolate cuts hosts off from all other servers. Clients still reach them.
	Isolate Kind = "isolate"
	// Partition cuts the links between its groups. Unlisted hosts reach all.
	Partition Kind = "partition"
	// Cut cuts the links between two groups, or only from the first with OneWay.
	Cut Kind = "cut"
	// Slow adds By to every message to and from the hosts.
	Slow Kind = "slow"
	// SlowLink adds By to every message between two groups, or only from the first with OneWay.
	SlowLink Kind = "slow_link"
	// Loss loses each packet to or from the hosts with Probability. As under TCP,
	// the link stalls until they are sent again.
	Loss Kind = "loss"
	// Drop discards each message to or from the hosts with Probability.
	Drop Kind = "drop"
	// Duplicate delivers each of them twice with Probability, the copy up to By later.
	Duplicate Kind = "duplicate"
	// Reorder delays each of them with Probability by up to By, while others overtake.
	Reorder Kind = "reorder"
)

// Requests of the operator, which have no duration.
const (
	// Transfer asks the leader to transfer leadership to the target.
	Transfer Kind = "transfer"
	// Members asks for the targets to become the voting members.
	Members Kind = "members"
)

// Kinds lists every kind.
func Kinds() []Kind {
	return []Kind{
		Crash, Wipe, Pause, SlowDisk, SlowCPU, Clock,
		Isolate, Partition, Cut, Slow, SlowLink, Loss, Drop, Duplicate, Reorder,
		Transfer, Members,
	}
}

// Target names hosts: a server (n3), a client's host (c2), a site, or one of
// the constants below. A site is meant only if nothing else has its name. It is
// resolved when the fault fires.
type Target string

// Targets that depend on the protocol or the time.
const (
	// Leader is the current leader, or the last one while there is none.
	Leader Target = "leader"
	// Follower is the first running member that does not lead. Named again in
	// one fault, it is the next such member.
	Follower Target = "follower"
	// Backup is Follower under its primary-backup name.
	Backup Target = "backup"
	// Witness is chosen like Follower among the hosts with a witness. Under a
	// protocol with none it is a follower, so every protocol gets one fault.
	Witness Target = "witness"
	// Manager is the configuration manager's leader, or no host if there is none.
	Manager Target = "manager"
	// Participant is the first shard's leader, or no host if there are no shards.
	Participant Target = "participant"
	// All is every server.
	All Target = "all"
	// Any is the server that fires the fault's trigger.
	Any Target = "any"
	// Clients is every client's host.
	Clients Target = "clients"
)

// TriggerEvent is something that a host does, which a fault can wait for.
type TriggerEvent string

// The trigger events.
const (
	Sends       TriggerEvent = "sends"
	Receives    TriggerEvent = "receives"
	Persists    TriggerEvent = "persists"
	Checkpoints TriggerEvent = "checkpoints"
	Wins        TriggerEvent = "wins"
	Leads       TriggerEvent = "leads"
)

// Trigger delays a fault until one of its targets does something. The fault
// fires as that batch of work ends, before its writes are synced. The zero
// Trigger does not wait. Only the simulator supports triggers.
type Trigger struct {
	Event TriggerEvent
	// Message, if set, is the type name of the message or record to wait for.
	Message string
	// After delays the fault by this much more.
	After time.Duration
}

// Fault is one line of a schedule.
type Fault struct {
	Kind Kind
	// At counts from the end of the warm-up. For is zero if the fault lasts.
	At, For time.Duration
	// Every, unless zero, repeats the fault this long after each start, at times before Until.
	Every, Until time.Duration
	// Spread delays At by up to this much, at random for each seed.
	Spread time.Duration
	When   Trigger
	// Targets has one group, but two for Cut and SlowLink, and two or more for Partition.
	Targets     [][]Target
	OneWay      bool
	By          time.Duration
	Probability float64
	Factor      float64
}

// CountOccurrences returns how often the fault starts, at most.
func (f *Fault) CountOccurrences() int {
	if f.Every == 0 || f.Until <= f.At {
		return 1
	}
	return int((f.Until-f.At-1)/f.Every) + 1
}

// InjectedFault is a fault as it happened.
type InjectedFault struct {
	Fault
	// Hosts holds the resolved Targets.
	Hosts [][]protocols.Host
	// Start and End count from the end of the warm-up. End is Forever for a
	// fault that lasts.
	Start, End time.Duration
}

// Forever is the End of a fault that lasts.
const Forever = time.Duration(1 << 62)

// Request returns the operator's message for a Transfer or Members, or else nil.
func (f *InjectedFault) Request() protocols.Message {
	switch {
	case f.Kind == Members:
		return &protocols.Reconfigure{Members: f.Hosts[0]}
	case f.Kind == Transfer && len(f.Hosts[0]) > 0:
		return &protocols.Transfer{To: f.Hosts[0][0]}
	}
	return nil
}
