package check_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/workloads"
)

// parseRows parses rows of a saved history.
func parseRows(t *testing.T, rows string) *history.History {
	t.Helper()
	h, err := history.Read(strings.NewReader("id,op,key,number,expect,count,due_ns,call_ns,return_ns,seen,steps\n" + rows))
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// requireVerdicts checks each history for a violation whose reason has some words, or for none.
func requireVerdicts(t *testing.T, cases map[string][2]string) {
	t.Helper()
	for name, c := range cases {
		r := check.History(parseRows(t, c[0]))
		if expected := c[1]; (r.Verdict == check.OK) != (expected == "") || !strings.Contains(r.Reason, expected) || expected != "" && len(r.Evidence) == 0 {
			t.Errorf("%s: got %s: %v", name, r.Verdict, r)
		}
	}
}

func TestSingleKeyHistories(t *testing.T) {
	const first, second = "c1.1,put,0,1,0,0,0,0,10,,\n", "c1.2,put,0,2,0,0,20,20,30,,\n"
	requireVerdicts(t, map[string][2]string{
		"a read during a write":            {first + second + "c2.1,get,0,0,0,0,25,25,40,c1.1=1,", ""},
		"a late write with no answer":      {"c1.1,put,0,1,0,0,0,0,,,\nc2.1,get,0,0,0,0,5,5,6,initial=0,\nc2.2,get,0,0,0,0,90,90,91,c1.1=1,", ""},
		"a stale read":                     {first + second + "c2.1,get,0,0,0,0,35,35,40,c1.1=1,", "stale read"},
		"a lost write":                     {first + "c2.1,get,0,0,0,0,35,35,40,initial=0,", "lost write"},
		"a read from the future":           {first + second + "c2.1,get,0,0,0,0,11,11,12,c1.2=2,", "returned before"},
		"a value from nowhere":             {first + "c2.1,get,1,0,0,0,11,11,12,c1.1=1,", "nobody wrote"},
		"a lost update":                    {"c1.1,increment,0,1,0,0,0,0,10,initial=0,\nc2.1,increment,0,1,0,0,0,0,10,initial=0,", "one update is lost"},
		"an increment that ran twice":      {"c1.1,increment,0,1,0,0,0,0,10,initial=0,\nc2.1,get,0,0,0,0,11,11,12,c1.1=2,", "runs twice"},
		"a failed swap that wrote":         {"c1.1,cas,0,1,3,0,0,0,10,initial=0,\nc2.1,get,0,0,0,0,11,11,12,c1.1=1,", "failed"},
		"a stale row in a scan":            {first + "c2.1,scan,0,0,0,2,35,35,40,initial=0 initial=0,", "stale read"},
		"a scan of a new k1 and an old k0": {first + "c1.2,put,1,1,0,0,20,20,30,,\nc2.1,scan,0,0,0,2,0,0,40,initial=0 c1.2=1,", "stale read"},
		"new, then old": {
			first + "c1.2,put,0,2,0,0,20,20,99,,\nc2.1,get,0,0,0,0,30,30,31,c1.2=2,\nc3.1,get,0,0,0,0,40,40,41,c1.1=1,", "stale read",
		},
	})
}

func TestClockUncertaintyNeverGivesAFalseViolation(t *testing.T) {
	h := parseRows(t, "c1.1,put,0,1,0,0,0,0,10,,\nc2.1,get,0,0,0,0,15,15,20,initial=0,")
	for uncertainty, expected := range map[time.Duration]check.Verdict{4: check.Violation, 5: check.OK} {
		if h.ClockUncertainty = uncertainty; check.History(h).Verdict != expected {
			t.Errorf("within %v: expected %s", uncertainty, expected)
		}
	}
}

// generateHistory returns a correct history of one key, in which some operations have no answer.
func generateHistory(r *protocols.Rand, n, clients, spread int, timeouts float64) *history.History {
	h, store := &history.History{}, workloads.NewStore(workloads.Default())
	seqs := make([]protocols.Seq, clients)
	for at := range n {
		c := r.IntN(clients)
		seqs[c]++
		op := history.Op{
			ID: protocols.NewOperationID(protocols.ClientID(c), seqs[c]), Number: int8(r.IntN(3)), Expect: int8(r.IntN(3)),
			Kind: []protocols.Op{protocols.Get, protocols.Put, protocols.Increment, protocols.CompareAndSwap}[r.IntN(4)],
			Call: time.Duration(at - r.IntN(spread)), Return: time.Duration(at + r.IntN(spread)),
		}
		if r.Float64() < timeouts {
			op.Return = history.Never
		}
		if command := op.Command(); op.Finished() || r.IntN(2) == 0 {
			op.Observed = store.Apply(&command).Observed
		}
		h.Ops = append(h.Ops, op)
	}
	slices.SortFunc(h.Ops, func(a, b history.Op) int { return cmp.Compare(a.ID, b.ID) })
	return h
}

func corruptHistory(r *protocols.Rand, h *history.History) {
	op, other := &h.Ops[r.IntN(len(h.Ops))], h.Ops[r.IntN(len(h.Ops))]
	switch shift := time.Duration(r.IntN(9) - 4); {
	case r.IntN(3) == 0:
		op.Observed = other.Observed
	case r.IntN(2) == 0:
		op.Observed = protocols.Value{WriteID: other.ID, Number: int64(other.Number) + r.Int64N(2)}
	case op.Finished():
		op.Call, op.Return = op.Call+shift, op.Call+shift
	}
}

func porcupineAccepts(h *history.History) bool {
	var operations []porcupine.Operation
	for _, op := range h.Ops {
		operations = append(operations, porcupine.Operation{Input: op, Call: int64(op.Call), Return: min(int64(op.Return), math.MaxInt32)})
	}
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return protocols.Value{} },
		Step: func(state, input, _ any) (bool, any) {
			op, old := input.(history.Op), state.(protocols.Value)
			next := protocols.Value{WriteID: op.ID, Number: int64(op.Number)}
			if op.Kind == protocols.Increment {
				next.Number += old.Number
			} else if op.Kind == protocols.Get || op.Kind == protocols.CompareAndSwap && old.Number != int64(op.Expect) {
				next = old
			}
			return op.Kind == protocols.Put || !op.Finished() || op.Observed == old, next
		},
	}, operations)
}

func TestAgreesWithPorcupine(t *testing.T) {
	const histories = 100_000
	violation := 0
	for seed := range uint64(histories) {
		r := protocols.NewRand(seed, "histories", 0)
		h := generateHistory(r, 2+r.IntN(9), 3, 1+r.IntN(4), float64(r.IntN(3))*0.2)
		for range r.IntN(3) {
			corruptHistory(r, h)
		}
		expected := check.OK
		if !porcupineAccepts(h) {
			expected, violation = check.Violation, violation+1
		}
		if got := check.Linearizable(h); got.Verdict != expected {
			t.Fatalf("seed %d: porcupine says %s, and we %s: %v\n%+v", seed, expected, got.Verdict, got, h.Ops)
		}
	}
	if violation < histories/5 || violation > histories*4/5 {
		t.Errorf("%d of the histories were broken, which tests only one side", violation)
	}
}

func BenchmarkAMillionOperationsOnOneKey(b *testing.B) {
	h := generateHistory(protocols.NewRand(1, "histories", 0), 1_000_000, 256, 256, 0)
	for b.Loop() {
		if r := check.Linearizable(h); r.Verdict != check.OK {
			b.Fatal(r)
		}
	}
}

func TestReadSpreadsheetExport(t *testing.T) {
	expected := parseRows(t, "c1.1,put,0,1,0,0,0,0,10,,\nc2.1,get,0,0,0,0,35,35,40,c1.1=1,")
	const export = "Run 7;;\nOp;ID;key;number;expect;count;due_ns;call_ns;return_ns;seen;steps;Remarks\n" +
		"put;c1.1;0;1;0;0;0;0;10;;;checked\n;;;\nGET;c2.1;0;0;0;0;35;35;40;c1.1=1;;\n"
	for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
		got, err := history.Read(strings.NewReader(strings.ReplaceAll(export, "\n", lineEnd)))
		if err != nil || !slices.Equal(got.Ops, expected.Ops) {
			t.Errorf("%q: got %v: %v", lineEnd, got, err)
		}
	}
}

// The search must not try long combinations of lost increments before short ones.
func TestManyLostIncrements(t *testing.T) {
	rows := "c1.1,put,0,5,0,0,0,0,10,,\n" +
		"c2.1,increment,0,1,0,0,20,20,,,\nc3.1,get,0,0,0,0,30,30,40,c2.1=9,\n" +
		"c4.1,increment,0,3,0,0,1,1,,,\n"
	for i := range 40 {
		rows += fmt.Sprintf("c%d.1,increment,0,%d,0,0,15,15,,,\n", 5+i, 10+i%8)
	}
	if result := check.Linearizable(parseRows(t, rows)); result.Verdict != check.OK {
		t.Errorf("got %s: %v", result.Verdict, result)
	}
}
