package check_test

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/workloads"
)

func TestHandMadeTransactions(t *testing.T) {
	const transfer = "c1.1,transaction,0,0,0,0,0,0,10,initial=0 initial=0,k0+=5 k1+=-5\n"
	const unanswered = "c1.1,transaction,0,0,0,0,0,0,,,k0+=5 k1+=-5\n"
	requireVerdicts(t, map[string][2]string{
		"an audit during a transfer": {transfer + "c2.1,transaction,0,0,0,0,5,5,20,initial=0 initial=0,k0 k1", ""},
		"an unanswered transfer":     {unanswered + "c2.1,transaction,0,0,0,0,5,5,20,c1.1=5 c1.1=-5,k0 k1", ""},
		"write skew": {
			"c1.1,transaction,0,0,0,0,0,0,10,initial=0 initial=0,k0 k1+=1\nc2.1,transaction,0,0,0,0,0,0,10,initial=0 initial=0,k0+=1 k1",
			"c1.1 read k0 before c2.1 wrote it",
		},
		"a lost update":                         {transfer + "c2.1,transaction,0,0,0,0,0,0,10,initial=0,k0+=1", "one update is lost"},
		"a fractured read":                      {transfer + "c2.1,transaction,0,0,0,0,5,5,20,c1.1=5 initial=0,k0 k1", "c1.1 wrote the k0 that c2.1 saw"},
		"half of an unanswered transfer":        {unanswered + "c2.1,transaction,0,0,0,0,5,5,20,c1.1=5 initial=0,k0 k1", "c2.1 read k1 before c1.1 wrote it"},
		"serializable, but not strictly":        {transfer + "c2.1,transaction,0,0,0,0,11,11,20,initial=0,k0", "c1.1 returned before c2.1 was called"},
		"a transfer that ran twice":             {transfer + "c2.1,transaction,0,0,0,0,11,11,20,c1.1=10,k0", "nobody wrote"},
		"an unanswered transfer that ran twice": {unanswered + "c2.1,transaction,0,0,0,0,5,5,20,c1.1=10 c1.1=-10,k0 k1", "no value that it could have replaced"},
		"an unanswered write with two values": {
			unanswered + "c2.1,transaction,0,0,0,0,5,5,6,c1.1=5,k0\nc2.2,transaction,0,0,0,0,7,7,8,c1.1=9,k0", "where the write stored",
		},
		"two unanswered writes, back and forth": {
			unanswered + "c3.1,transaction,0,0,0,0,0,0,,,k0+=3\nc2.1,transaction,0,0,0,0,5,5,6,c1.1=5,k0\n" +
				"c2.2,transaction,0,0,0,0,7,7,8,c3.1=8,k0\nc2.3,transaction,0,0,0,0,9,9,10,c1.1=5,k0", "stale read",
		},
		"money made by an unanswered half": {unanswered + "c2.1,transaction,0,0,0,0,5,5,20,c1.1=10 c1.1=-5,k0 k1", "money is not conserved"},
	})
}

// serial returns a correct history of transactions.
func serial(seed uint64, n, keys, spread int) *history.History {
	const clients = 8
	spec := workloads.Default()
	spec.Keys, spec.Reads, spec.Transactions = keys, 0.5, workloads.Transactions{Size: min(keys, 4)}
	h := &history.History{Rows: map[protocols.OperationID][]protocols.Value{}, Steps: map[protocols.OperationID][]protocols.Access{}}
	r, w, store := protocols.NewRand(seed, "histories", 0), workloads.New(spec, seed, clients), workloads.NewStore(spec)
	var streams []workloads.Stream
	for id := range protocols.ClientID(clients) {
		streams = append(streams, w.Client(id))
	}
	for at := range n {
		stream := &streams[r.IntN(clients)]
		stamp := stream.Next().ID
		h.Steps[stamp] = stream.Steps()
		for _, step := range h.Steps[stamp] {
			c := protocols.Command{Key: step.Key, ID: stamp, Number: step.Add}
			if step.Written {
				c.Op = protocols.Increment
			}
			h.Rows[stamp] = append(h.Rows[stamp], store.Apply(&c).Observed)
		}
		h.Ops = append(h.Ops, history.Op{ID: stamp, Kind: protocols.Transaction, Call: time.Duration(at - r.IntN(spread)), Return: time.Duration(at + r.IntN(spread))})
	}
	slices.SortFunc(h.Ops, func(a, b history.Op) int { return cmp.Compare(a.ID, b.ID) })
	return h
}

// orderExists tries every order that real time allows.
func orderExists(h *history.History, left []history.Op, state map[protocols.Key]protocols.Value) bool {
	for i, op := range left {
		next, fits := map[protocols.Key]protocols.Value{}, !slices.ContainsFunc(left, func(o history.Op) bool { return o.Return < op.Call })
		maps.Copy(next, state)
		for s, step := range h.Steps[op.ID] {
			if fits = fits && h.Rows[op.ID][s] == state[step.Key]; step.Written {
				next[step.Key] = protocols.Value{WriteID: op.ID, Number: state[step.Key].Number + step.Add}
			}
		}
		if fits && orderExists(h, slices.Delete(slices.Clone(left), i, i+1), next) {
			return true
		}
	}
	return len(left) == 0
}

func TestAgreesWithTryingEveryOrder(t *testing.T) {
	const histories = 10_000
	violation := 0
	for seed := range uint64(histories) {
		r := protocols.NewRand(seed, "faults", 0)
		h := serial(seed, 2+r.IntN(5), 2+r.IntN(7), 1+r.IntN(5))
		op, other := &h.Ops[r.IntN(len(h.Ops))], h.Ops[r.IntN(len(h.Ops))]
		if rows, others := h.Rows[op.ID], h.Rows[other.ID]; r.IntN(2) == 0 {
			rows[r.IntN(len(rows))] = others[r.IntN(len(others))]
		} else {
			op.Call, op.Return = other.Return+1, other.Return+1
		}
		expected := check.OK
		if !orderExists(h, h.Ops, nil) {
			expected, violation = check.Violation, violation+1
		}
		if got := check.History(h); got.Verdict != expected {
			t.Fatalf("seed %d: expected %s, got %s: %v", seed, expected, got.Verdict, got)
		}
	}
	if violation < histories/5 || violation > histories*4/5 {
		t.Errorf("%d of the histories were broken, which tests only one side", violation)
	}
}

func TestMissingAnswersNeverGiveAFalseViolation(t *testing.T) {
	for seed := range uint64(2000) {
		h, r := serial(seed, 30, 6, 4), protocols.NewRand(seed, "faults", 0)
		for i := range h.Ops {
			if r.IntN(4) == 0 {
				h.Ops[i].Return = history.Never
				delete(h.Rows, h.Ops[i].ID)
			}
		}
		if got := check.History(h); got.Verdict != check.OK {
			t.Fatalf("seed %d: %v", seed, got)
		}
	}
}

func BenchmarkAHundredThousandTransactions(b *testing.B) {
	h := serial(1, 100_000, 1000, 64)
	for b.Loop() {
		if r := check.History(h); r.Verdict != check.OK {
			b.Fatal(r)
		}
	}
}
