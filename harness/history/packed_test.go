package history_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols"
)

func TestPackingKeepsEveryFieldInAnyOrder(t *testing.T) {
	r, counts := rand.New(rand.NewPCG(1, 2)), []int{9000, 0, 1, 20000}
	moment := func() time.Duration {
		return []time.Duration{0, time.Duration(r.Int64N(1e12)), history.Never}[r.IntN(3)]
	}
	var ops []history.Op
	for c, n := range counts {
		for seq := range protocols.Seq(n) {
			ops = append(ops, history.Op{
				ScheduledAt: time.Duration(r.Int64N(1e12)), Call: moment(), Return: moment(), Key: protocols.Key(r.Uint64()), ID: protocols.NewOperationID(protocols.ClientID(c), seq+1),
				Observed: protocols.Value{WriteID: protocols.OperationID(r.Uint64()), Number: int64(r.Uint64())},
				Number:   int8(r.Int()), Expect: int8(r.Int()), Kind: protocols.Op(r.IntN(7)), Path: protocols.CompletionPath(r.IntN(6)), Count: r.Uint32(),
			})
		}
	}
	var halves [2]history.Packed
	for _, i := range r.Perm(len(ops)) {
		halves[i%2].Add(&ops[i])
	}
	joined := history.Packed{Chunks: slices.Concat(halves[1].Chunks, halves[0].Chunks)}
	if len(joined.Chunks) < 4 || !slices.Equal(joined.Unpack(counts), ops) {
		t.Errorf("the operations changed in %d chunks", len(joined.Chunks))
	}
}
