package session

import (
	"slices"
	"testing"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/workloads"
)

type nopObserver struct{ protocols.Observer }

func (nopObserver) Executed(int) {}

func newStateMachine() *StateMachine {
	return New(nopObserver{}, workloads.NewStore(workloads.Spec{}))
}

func newIncrement(seq protocols.Seq) *protocols.Command {
	return &protocols.Command{Op: protocols.Increment, ID: protocols.NewOperationID(2, seq), Number: 1}
}

func getCounter(m *StateMachine) int64 {
	return m.Evaluate(&protocols.Command{Op: protocols.Get}).Observed.Number
}

func TestExecuteExactlyOnce(t *testing.T) {
	m := newStateMachine()
	for i, step := range []struct {
		seq, firstIncomplete protocols.Seq
		observed             int64
		ok                   bool
	}{
		{2, 1, 0, true},
		{1, 1, 1, true},  // out of order
		{2, 1, 0, true},  // a duplicate gets the saved result
		{3, 2, 2, true},  // expires 1
		{1, 1, 0, false}, // a late duplicate
		{2, 2, 0, true},
	} {
		result, ok := m.Execute(newIncrement(step.seq), step.firstIncomplete)
		if result.Observed.Number != step.observed || ok != step.ok {
			t.Errorf("step %d: Execute = %d, %t, expected %d, %t",
				i, result.Observed.Number, ok, step.observed, step.ok)
		}
		restored := newStateMachine()
		restored.Restore(m.Snapshot(nil))
		m = restored
	}
	if counter := getCounter(m); counter != 3 {
		t.Errorf("counter = %d, expected 3", counter)
	}
}

func TestExpireRejectsRetries(t *testing.T) {
	m := newStateMachine()
	m.Execute(newIncrement(1), 1)
	if clients := slices.Collect(m.Clients()); !slices.Equal(clients, []protocols.ClientID{2}) {
		t.Fatalf("Clients = %v, expected [2]", clients)
	}
	m.Expire(2)
	if _, ok := m.Execute(newIncrement(1), 1); ok || getCounter(m) != 1 {
		t.Errorf("retry after Expire: ok = %t and counter = %d, expected false and 1", ok, getCounter(m))
	}
}

func TestExecuteUnorderedInAnyOrder(t *testing.T) {
	const commandCount = 30
	for seed := range uint64(50) {
		m, writeCount := newStateMachine(), int64(0)
		// Each command occurs twice, and claims that all earlier ones are complete.
		for _, n := range protocols.NewRand(seed, "test", 0).Perm(2 * commandCount) {
			seq := protocols.Seq(n/2 + 1)
			c := newIncrement(seq)
			if seq%3 == 0 {
				c.Op = protocols.Get
			} else if n%2 == 0 {
				writeCount++
			}
			m.ExecuteUnordered(c, seq)
		}
		if counter := getCounter(m); counter != writeCount {
			t.Fatalf("seed %d: counter = %d, expected %d", seed, counter, writeCount)
		}
		m.ExecuteUnordered(newIncrement(commandCount+1), commandCount+1)
		if first := m.sessions[2].First(); first != commandCount+1 {
			t.Fatalf("seed %d: first record is %d, expected %d", seed, first, commandCount+1)
		}
	}
}
