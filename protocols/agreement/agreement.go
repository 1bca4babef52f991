// Package agreement implements the textbook algorithms for agreement on a single value:
// Basic Paxos, FloodSet and the Byzantine generals. They run in the simulator.
package agreement

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Value is what processes agree on.
type Value uint32

// Process is the environment and the parameters that all the algorithms share.
type Process struct {
	protocols.Env
	// NodeCount is the number of processes, which run on hosts 0 to NodeCount-1.
	NodeCount int
	Input     Value
	// Round is the length of a synchronous round. It exceeds every message delay.
	Round time.Duration
	// Decide reports this process's decision in an instance, and the round that it took.
	Decide func(instance protocols.Host, v Value, round int)
}

// startTimer first fires at the same time at every process. Start sets it.
const startTimer = protocols.LogTimers

// Start makes the process begin after a delay.
func (p Process) Start(after time.Duration) { p.SetTimer(startTimer, after) }

// Flush does nothing: these algorithms do not batch.
func (Process) Flush() {}

func (p Process) id() protocols.Host { return p.Self().Host }

func (p Process) broadcast(m protocols.Message) {
	for h := range protocols.Host(p.NodeCount) {
		p.Send(protocols.Addr{Host: h}, m)
	}
}

// Kinds lists the messages of all the algorithms.
func Kinds() []wire.Kind {
	return []wire.Kind{
		wire.KindOf[Prepare](), wire.KindOf[Promise](), wire.KindOf[Accept](),
		wire.KindOf[Accepted](), wire.KindOf[Reject](), wire.KindOf[Values](), wire.KindOf[Order](),
	}
}
