// Command counters is quorumlab with a workload source of its own. In this directory:
//
//	go run . run counters.yaml
package main

import (
	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/workloads"
)

// Every process of a live run executes init, so each of them has the source.
func init() { workloads.Register("counters", openCounters) }

func main() { cli.Main(cli.Builtin()...) }

const counterCount = 1000

// counters makes each client increment a random counter and then read it back.
type counters struct{ clients []clientState }

// clientState is separate for each client, so that its requests do not depend on the others' timing.
type clientState struct {
	rand     *protocols.Rand
	key      protocols.Key
	readNext bool
}

func openCounters(run *workloads.Run) (workloads.Source, error) {
	s := &counters{clients: make([]clientState, run.ClientCount)}
	for i := range s.clients {
		s.clients[i].rand = protocols.NewRand(run.Seed, "counters", uint64(i))
	}
	return s, nil
}

// Next leaves request.At as it is, so the experiment's rate and phases decide the timing.
func (s *counters) Next(client protocols.ClientID, request *workloads.Request) error {
	c := &s.clients[client]
	request.Op = protocols.Get
	if !c.readNext {
		c.key = protocols.Key(c.rand.IntN(counterCount))
		request.Op, request.Number, request.ValueSize = protocols.Increment, 1, 8
	}
	request.Key = c.key
	c.readNext = !c.readNext
	return nil
}
