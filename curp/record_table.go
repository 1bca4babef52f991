package curp

import (
	"iter"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// recordNumber numbers a witness's records in order of arrival, from 1.
type recordNumber uint64

// recordTable holds a witness's records, at most one for each key. With a slot limit it is the
// paper's set-associative cache (§4.2).
type recordTable struct {
	// arrivals has a zero value for a removed record, but never as its first element.
	arrivals parts.Window[recordNumber, arrival]
	byKey    keyIndex[recordNumber]
	// setOccupancy counts the records of each set. It is empty if there is no limit.
	setOccupancy []int
	ways         int
}

// arrival repeats its record's ID, so that collecting the record does not load it.
type arrival struct {
	record *Record
	id     protocols.OperationID
}

func newRecordTable(slots, ways int) recordTable {
	t := recordTable{setOccupancy: make([]int, slots/ways), ways: ways}
	t.arrivals.Advance(1)
	return t
}

func (t *recordTable) len() int { return t.byKey.count }

// get returns the record for key, or nil.
func (t *recordTable) get(key protocols.Key) *Record {
	if number := t.byKey.get(key); number != 0 {
		return t.arrivals.Get(number).record
	}
	return nil
}

// hasRoom reports whether key's set has a free slot.
func (t *recordTable) hasRoom(key protocols.Key) bool {
	return len(t.setOccupancy) == 0 || *t.occupancy(key) < t.ways
}

func (t *recordTable) occupancy(key protocols.Key) *int {
	return &t.setOccupancy[protocols.HashCombine(0, uint64(key))%uint64(len(t.setOccupancy))]
}

// insert adds a record whose key has none.
func (t *recordTable) insert(r *Record) {
	number := t.arrivals.End()
	*t.arrivals.Put(number) = arrival{r, r.Request.ID}
	t.byKey.swap(r.Request.Key, number)
	if len(t.setOccupancy) > 0 {
		*t.occupancy(r.Request.Key)++
	}
}

// remove deletes the record for key if it is that of operation id.
func (t *recordTable) remove(key protocols.Key, id protocols.OperationID) {
	number := t.byKey.get(key)
	if number == 0 || t.arrivals.Get(number).id != id {
		return
	}
	*t.arrivals.Get(number) = arrival{}
	t.byKey.remove(key, number)
	if len(t.setOccupancy) > 0 {
		*t.occupancy(key)--
	}
	first := t.arrivals.First()
	for first < t.arrivals.End() && t.arrivals.Get(first).record == nil {
		first++
	}
	t.arrivals.Advance(first)
}

// removeBefore deletes the records numbered below end.
func (t *recordTable) removeBefore(end recordNumber) {
	for r := range t.before(end) {
		t.remove(r.Request.Key, r.Request.ID)
	}
}

// before yields the records numbered below end, oldest first. The caller may remove them.
func (t *recordTable) before(end recordNumber) iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for number, a := range t.arrivals.All() {
			if number >= end || a.record != nil && !yield(a.record) {
				return
			}
		}
	}
}

// all yields every record, oldest first. The caller may remove them.
func (t *recordTable) all() iter.Seq[*Record] { return t.before(t.arrivals.End()) }
