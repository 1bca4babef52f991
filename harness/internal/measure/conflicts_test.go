package measure

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols"
)

func TestConflictCountMatchesPairwiseDefinition(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		const from = 1000
		h := &history.History{Ops: make([]history.Op, r.IntN(1500))}
		for i := range h.Ops {
			call := time.Duration(r.IntN(5000))
			h.Ops[i] = history.Op{
				ScheduledAt: call, Call: call, Return: call + time.Duration(r.IntN(200)),
				Key: protocols.Key(r.IntN(1 << r.IntN(14))), Kind: []protocols.Op{protocols.Get, protocols.Put}[r.IntN(2)],
			}
			if r.IntN(20) == 0 {
				h.Ops[i].Call, h.Ops[i].Return = []time.Duration{call, history.Never}[r.IntN(2)], history.Never
			}
		}
		var expected int64
		for i, op := range h.Ops {
			for j, other := range h.Ops {
				isEarlier := other.Call < op.Call || other.Call == op.Call && j < i
				if op.ScheduledAt >= from && isEarlier && op.Call < other.Return &&
					op.Key == other.Key && (op.Writes() || other.Writes()) {
					expected++
					break
				}
			}
		}
		if actual := countConflicts(h, from); actual != expected {
			t.Errorf("seed %d: %d conflicts, expected %d", seed, actual, expected)
		}
	}
}
