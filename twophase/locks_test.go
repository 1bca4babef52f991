package twophase

import (
	"slices"
	"testing"

	"github.com/quorumlab/quorumlab/protocols"
)

// lockFixture drives a lock table as a participant does. Branches are named by their timestamps.
type lockFixture struct {
	lockTable
	running, wounded []protocols.Time
}

func newLockFixture() *lockFixture {
	return &lockFixture{lockTable: lockTable{byKey: map[protocols.Key]*lock{}}}
}

func (f *lockFixture) start(timestamp protocols.Time, steps ...protocols.Access) *branch {
	b := &branch{Execute: &Execute{Timestamp: timestamp, Steps: steps}}
	f.request(b)
	f.grant()
	return b
}

func (f *lockFixture) end(b *branch) {
	f.release(b)
	f.running = slices.DeleteFunc(f.running, func(t protocols.Time) bool { return t == b.Timestamp })
}

func (f *lockFixture) grant() {
	wound := func(b *branch) {
		f.wounded = append(f.wounded, b.Timestamp)
		f.end(b)
	}
	f.grantWaiters(wound, func(b *branch) {
		if b.lockCount < len(b.Steps) {
			f.request(b)
		} else {
			f.running = append(f.running, b.Timestamp)
		}
	})
}

func (f *lockFixture) expect(t *testing.T, running, wounded []protocols.Time) {
	t.Helper()
	f.grant()
	if !slices.Equal(f.running, running) || !slices.Equal(f.wounded, wounded) {
		t.Fatalf("running %d, wounded %d; expected %d and %d", f.running, f.wounded, running, wounded)
	}
}

var read, write = protocols.Access{Key: 7}, protocols.Access{Key: 7, Written: true}

type timestamps = []protocols.Time

func TestReadersShareAndDoNotOvertakeAWriter(t *testing.T) {
	f := newLockFixture()
	first, second, writer := f.start(1, read), f.start(2, read), f.start(3, write)
	f.start(4, read)
	f.expect(t, timestamps{1, 2}, nil)
	f.end(first)
	f.expect(t, timestamps{2}, nil)
	f.end(second)
	f.expect(t, timestamps{3}, nil)
	f.end(writer)
	f.expect(t, timestamps{4}, nil)
}

func TestOlderWaiterWoundsYoungerHolders(t *testing.T) {
	f := newLockFixture()
	f.start(5, read)
	f.start(6, read)
	f.start(1, write)
	f.expect(t, timestamps{1}, timestamps{5, 6})
}

func TestPreparedHolderIsNotWounded(t *testing.T) {
	f := newLockFixture()
	holder := f.start(5, write)
	holder.prepareRequest = &CanCommit{}
	f.start(2, write)
	f.start(1, write)
	f.expect(t, timestamps{5}, nil)
	f.end(holder)
	f.expect(t, timestamps{1}, nil)
}

func TestRandomBranchesNeitherConflictNorDeadlock(t *testing.T) {
	for seed := range uint64(200) {
		f, r := newLockFixture(), protocols.NewRand(seed, "locks", 0)
		branches := map[protocols.Time]*branch{}
		for _, timestamp := range r.Perm(8) {
			var steps []protocols.Access
			for _, key := range r.Perm(4)[:1+r.IntN(3)] {
				steps = append(steps, protocols.Access{Key: protocols.Key(key), Written: r.IntN(2) == 0})
			}
			branches[protocols.Time(timestamp)] = f.start(protocols.Time(timestamp), steps...)
		}
		completed := 0
		for ; len(f.running) > 0; completed++ {
			written := map[protocols.Key]bool{}
			for _, timestamp := range f.running {
				for _, step := range branches[timestamp].Steps {
					if exclusive, held := written[step.Key]; held && (exclusive || step.Written) {
						t.Fatalf("seed %d: branches %d conflict on key %d", seed, f.running, step.Key)
					}
					written[step.Key] = step.Written
				}
			}
			f.end(branches[f.running[0]])
			f.grant()
		}
		if completed+len(f.wounded) != len(branches) || len(f.byKey) > 0 || slices.Contains(f.wounded, 0) {
			t.Fatalf("seed %d: %d of %d completed, wounded %d, %d locks left",
				seed, completed, len(branches), f.wounded, len(f.byKey))
		}
	}
}
