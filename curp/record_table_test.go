package curp

import (
	"slices"
	"testing"

	"github.com/quorumlab/quorumlab/protocols"
)

func TestKeyIndexMatchesAMap(t *testing.T) {
	for seed := range uint64(20) {
		r, keyCount := protocols.NewRand(seed, "key index", 0), 4<<(seed%8)
		index, model := keyIndex[uint64]{}, map[protocols.Key]uint64{}
		for step := range 5000 {
			key, value := protocols.Key(r.IntN(keyCount))<<(seed%3*20), 1+uint64(r.IntN(2))
			if r.IntN(3) == 0 {
				if previous := index.swap(key, value); previous != model[key] {
					t.Fatalf("seed %d, step %d: swap(%d) = %d, expected %d", seed, step, key, previous, model[key])
				}
				model[key] = value
			} else {
				index.remove(key, value)
				if model[key] == value {
					delete(model, key)
				}
			}
			if index.get(key) != model[key] || index.count != len(model) {
				t.Fatalf("seed %d, step %d: get(%d) = %d of %d keys, expected %d of %d",
					seed, step, key, index.get(key), index.count, model[key], len(model))
			}
		}
	}
}

func newRecord(key protocols.Key, id protocols.OperationID) *Record {
	r := &Record{}
	r.Request.Key, r.Request.ID = key, id
	return r
}

func TestRecordTableRemovesOnlyTheNamedUpdate(t *testing.T) {
	table := newRecordTable(0, 1)
	records := []*Record{newRecord(7, 1), newRecord(8, 2), newRecord(9, 3)}
	for _, r := range records {
		table.insert(r)
	}
	table.remove(7, 99)
	table.remove(8, 2)
	if got := slices.Collect(table.all()); !slices.Equal(got, []*Record{records[0], records[2]}) {
		t.Fatalf("records are %v, expected those of keys 7 and 9", got)
	}
	table.remove(7, 1)
	if first := table.arrivals.First(); first != 3 || table.len() != 1 {
		t.Fatalf("the oldest of %d records is number %d, expected 1 record with number 3", table.len(), first)
	}
}

func TestRecordTableLimitsASet(t *testing.T) {
	table := newRecordTable(2, 2)
	table.insert(newRecord(1, 1))
	table.insert(newRecord(2, 2))
	if table.hasRoom(3) {
		t.Fatal("a set of 2 ways has room for a third record")
	}
	table.removeBefore(2)
	if !table.hasRoom(3) || table.get(1) != nil || table.get(2) == nil {
		t.Fatalf("after removing the first record: hasRoom = %t, records = %v",
			table.hasRoom(3), slices.Collect(table.all()))
	}
}
