package check_test

import (
	"cmp"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/workloads"
)

func TestScansAreAtomic(t *testing.T) {
	const puts = "c1.1,put,0,1,0,0,0,0,100,,\nc2.1,put,1,1,0,0,0,0,100,,\n"
	const first = "c3.1,scan,0,0,0,2,10,10,90,c1.1=1 initial=0,\n"
	requireVerdicts(t, map[string][2]string{
		"one order":       {puts + first + "c4.1,scan,0,0,0,2,10,10,90,c1.1=1 c2.1=1,", ""},
		"opposite orders": {puts + first + "c4.1,scan,0,0,0,2,10,10,90,initial=0 c2.1=1,", "not atomic"},
	})
}

// generateScans returns a correct history of scans and updates, with spread as its concurrency.
func generateScans(r *protocols.Rand, opCount, keyCount, spread int) *history.History {
	h := &history.History{Rows: map[protocols.OperationID][]protocols.Value{}}
	store := workloads.NewStore(workloads.Default())
	kinds := []protocols.Op{
		protocols.Scan, protocols.Scan, protocols.Scan, protocols.Put, protocols.Put, protocols.Put,
		protocols.Get, protocols.Increment,
	}
	// IDs are shuffled, since the search breaks ties by them.
	for at, seq := range r.Perm(opCount) {
		op := history.Op{
			ID: protocols.NewOperationID(0, protocols.Seq(seq+1)), Kind: kinds[r.IntN(len(kinds))], Number: 1,
			Key:  protocols.Key(r.IntN(keyCount)),
			Call: time.Duration(at - r.IntN(spread)), Return: time.Duration(at + r.IntN(spread)),
		}
		if op.Kind == protocols.Scan {
			op.Count = uint32(2 + r.IntN(min(keyCount-1, 10)))
			op.Key = protocols.Key(r.IntN(keyCount - int(op.Count) + 1))
		} else if op.Kind == protocols.Put && r.IntN(20) == 0 {
			op.Return = history.Never
		}
		command := op.Command()
		result := store.Apply(&command)
		op.Observed, h.Rows[op.ID] = result.Observed, result.Rows
		h.Ops = append(h.Ops, op)
	}
	slices.SortFunc(h.Ops, func(a, b history.Op) int { return cmp.Compare(a.ID, b.ID) })
	return h
}

// corruptScan replaces one row of a scan with another version of its key.
func corruptScan(r *protocols.Rand, h *history.History) {
	for range 20 {
		scan, put := h.Ops[r.IntN(len(h.Ops))], h.Ops[r.IntN(len(h.Ops))]
		if row := put.Key - scan.Key; put.Kind == protocols.Put && row < protocols.Key(scan.Count) {
			h.Rows[scan.ID][row] = protocols.Value{WriteID: put.ID, Number: 1}
			return
		}
	}
}

func porcupineAcceptsScans(h *history.History) bool {
	type state [3]protocols.Value
	var operations []porcupine.Operation
	for _, op := range h.Ops {
		returned := min(int64(op.Return), math.MaxInt32)
		operations = append(operations, porcupine.Operation{Input: op, Call: int64(op.Call), Return: returned})
	}
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return state{} },
		Step: func(before, input, _ any) (bool, any) {
			op, values := input.(history.Op), before.(state)
			old := values[op.Key]
			switch op.Kind {
			case protocols.Scan:
				return slices.Equal(values[op.Key:][:op.Count], h.Rows[op.ID]), values
			case protocols.Put:
				values[op.Key] = protocols.Value{WriteID: op.ID, Number: 1}
			case protocols.Increment:
				values[op.Key] = protocols.Value{WriteID: op.ID, Number: old.Number + 1}
			}
			return op.Kind == protocols.Put || op.Observed == old, values
		},
	}, operations)
}

func TestScansAgreeWithPorcupine(t *testing.T) {
	const historyCount = 10_000
	notAtomic := 0
	for seed := range uint64(historyCount) {
		r := protocols.NewRand(seed, "scans", 0)
		h := generateScans(r, 6+r.IntN(12), 2+r.IntN(2), 2+r.IntN(12))
		for range r.IntN(4) {
			corruptScan(r, h)
		}
		result := check.Linearizable(h)
		if accepted := porcupineAcceptsScans(h); result.Verdict == check.Unknown || accepted != (result.Verdict == check.OK) {
			t.Fatalf("seed %d: porcupine accepts: %t, but got %s: %v", seed, accepted, result.Verdict, result)
		}
		if len(result.Reason) > 5 && result.Reason[:5] == "scans" {
			notAtomic++
		}
	}
	if notAtomic < historyCount/50 {
		t.Errorf("only %d histories were linearizable on each key but not atomic", notAtomic)
	}
}

func TestScansUnderContention(t *testing.T) {
	for _, keyCount := range []int{4, 100} {
		h := generateScans(protocols.NewRand(1, "scans", 0), 10_000, keyCount, 64)
		if result := check.Linearizable(h); result.Verdict != check.OK {
			t.Errorf("%d keys: got %s: %v", keyCount, result.Verdict, result)
		}
	}
}
