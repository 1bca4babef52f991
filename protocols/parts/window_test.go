package parts

import (
	"slices"
	"testing"

	"github.com/quorumlab/quorumlab/protocols"
)

func TestWindowMatchesMap(t *testing.T) {
	rand := protocols.NewRand(1, "test", 0)
	var w Window[uint64, int]
	model, first, end := map[uint64]int{}, uint64(0), uint64(0)
	for step := 1; step <= 5000; step++ {
		n := first - min(first, 3) + rand.Uint64N(40)
		if rand.IntN(8) == 0 {
			w.Advance(n)
			first, end = max(first, n), max(end, n)
		} else if slot := w.Put(n); (slot == nil) != (n < first) {
			t.Fatalf("step %d: Put(%d) = %v with First %d", step, n, slot, first)
		} else if slot != nil {
			*slot, model[n], end = step, step, max(end, n+1)
		}
		if w.First() != first || w.End() != end || w.Get(end) != nil {
			t.Fatalf("step %d: window is [%d, %d), expected [%d, %d)", step, w.First(), w.End(), first, end)
		}
		count := uint64(0)
		for n, value := range w.All() {
			count++
			if *value != model[n] {
				t.Fatalf("step %d: value at %d is %d, expected %d", step, n, *value, model[n])
			}
		}
		if count != end-first {
			t.Fatalf("step %d: All yielded %d values, expected %d", step, count, end-first)
		}
	}
}

func TestEntriesNeverModifyReturnedSlices(t *testing.T) {
	var log Entries[int]
	log.Append(1, 2, 3, 4)
	sent := log.Range(2, 4)
	log.Truncate(2)
	log.Append(30, 40)
	log.Compact(1)
	if expected := []int{2, 3, 4}; !slices.Equal(sent, expected) {
		t.Errorf("range taken before Truncate is %v, expected %v", sent, expected)
	}
	actual, expected := log.Range(log.Base()+1, log.Last()), []int{2, 30, 40}
	if !slices.Equal(actual, expected) {
		t.Errorf("log is %v, expected %v", actual, expected)
	}
	log.Compact(10)
	if log.Base() != 10 || log.Last() != 10 {
		t.Errorf("after Compact(10), Base = %d and Last = %d, expected 10", log.Base(), log.Last())
	}
}
