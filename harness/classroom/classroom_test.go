package classroom

import (
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/agreement"
)

// promiseIgnoringProposer is a proposer that ignores what the acceptors have accepted.
type promiseIgnoringProposer struct{ protocols.Node }

func (d promiseIgnoringProposer) Receive(from protocols.Addr, m protocols.Message) {
	if promise, ok := m.(*agreement.Promise); ok {
		m = &agreement.Promise{To: promise.To}
	}
	d.Node.Receive(from, m)
}

func TestDelayedMessagesExposeProposerIgnoringPromises(t *testing.T) {
	for seed := range uint64(1000) {
		trial := Paxos(Size{Nodes: 5, Faulty: 1}, seed, 5, agreement.BackOff).WithDelayedMessages()
		correct := trial.node
		trial.node = func(p agreement.Process) protocols.Node { return promiseIgnoringProposer{correct(p)} }
		if r, err := trial.Run(t.Context()); err != nil {
			t.Fatal(err)
		} else if strings.HasPrefix(r.Violation, "agreement") {
			t.Log("found at seed", seed)
			return
		}
	}
	t.Error("agreement held in every trial")
}
