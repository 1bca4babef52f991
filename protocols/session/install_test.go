package session_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/session"
	"github.com/quorumlab/quorumlab/workloads"
)

type executionCounter struct {
	protocols.Observer
	keyCount int
}

func (c *executionCounter) Executed(n int) { c.keyCount += n }

func TestEvaluateAndInstallEqualExecute(t *testing.T) {
	var counters [2]executionCounter
	stores := [2]*workloads.Store{workloads.NewStore(workloads.Default()), workloads.NewStore(workloads.Default())}
	plain, speculative := session.New(&counters[0], stores[0]), session.New(&counters[1], stores[1])
	r := protocols.NewRand(1, "install", 0)
	updates := []protocols.Op{protocols.Put, protocols.Insert, protocols.Increment, protocols.CompareAndSwap}
	for seq := protocols.Seq(1); seq < 500; seq++ {
		c := &protocols.Command{
			Op: updates[r.IntN(len(updates))], Key: protocols.Key(r.IntN(3)), ID: protocols.NewOperationID(0, seq),
			Number: r.Int64N(3), Expect: r.Int64N(3),
		}
		expected, _ := plain.Execute(c, seq)
		observed := speculative.Evaluate(c).Observed
		speculative.Install(c, seq, observed)
		speculative.Install(c, seq, protocols.Value{Number: 99}) // a duplicate changes nothing
		got, status := speculative.Lookup(c.ID)
		if status != session.Executed || got.Observed != expected.Observed || stores[0].Digest() != stores[1].Digest() {
			t.Fatalf("%v: status %d, observed %v, digest %x; expected %v and %x",
				c, status, got.Observed, stores[1].Digest(), expected.Observed, stores[0].Digest())
		}
	}
	if counters[0].keyCount != counters[1].keyCount {
		t.Errorf("%d executions, expected %d", counters[1].keyCount, counters[0].keyCount)
	}
}
