package twophase

import (
	"cmp"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
)

// branch is a sub-transaction at its participant's leader.
type branch struct {
	*Execute
	client protocols.Addr
	// trigger is the arrival of the Execute, so that a lock wait adds no round trips to it.
	trigger protocols.Trigger
	// lockCount is how many of its steps have their locks, which are taken in order.
	lockCount int
	// lastHeard is the time of the last message from its client, or of the last inquiry.
	lastHeard, lockedAt protocols.Time
	reply               *ExecuteReply
	// prepareRequest is set once it has begun to prepare. From then on, only a decision ends it.
	prepareRequest *CanCommit
	resolving      bool
}

func compareAge(a, b *branch) int {
	return cmp.Or(cmp.Compare(a.Timestamp, b.Timestamp), compareIDs(a.ID, b.ID))
}

type lock struct {
	holders   []*branch
	exclusive bool
	waiting   []*branch // oldest first
}

// lockTable is strict two-phase locking with wound-wait (Rosenkrantz, Stearns and
// Lewis, 1978). A branch waits only for older ones and for prepared ones, which
// wait for no lock, so there is no deadlock.
type lockTable struct {
	byKey map[protocols.Key]*lock
	// changed holds the keys whose first waiter may be grantable.
	changed []protocols.Key
}

func (t *lockTable) getOrCreate(k protocols.Key) *lock {
	if t.byKey[k] == nil {
		t.byKey[k] = &lock{}
	}
	return t.byKey[k]
}

// request queues a branch for the lock of its next step.
func (t *lockTable) request(b *branch) {
	key := b.Steps[b.lockCount].Key
	l := t.getOrCreate(key)
	index, _ := slices.BinarySearchFunc(l.waiting, b, compareAge)
	l.waiting, t.changed = slices.Insert(l.waiting, index, b), append(t.changed, key)
}

// acquire gives a branch the lock of its next step.
func (t *lockTable) acquire(b *branch) {
	step := b.Steps[b.lockCount]
	l := t.getOrCreate(step.Key)
	l.holders, l.exclusive, b.lockCount = append(l.holders, b), step.Written, b.lockCount+1
}

// release drops the locks that a branch holds and the one that it waits for.
func (t *lockTable) release(b *branch) {
	same := func(other *branch) bool { return other == b }
	for _, step := range b.Steps[:min(b.lockCount+1, len(b.Steps))] {
		l := t.getOrCreate(step.Key)
		l.holders, l.waiting = slices.DeleteFunc(l.holders, same), slices.DeleteFunc(l.waiting, same)
		t.changed = append(t.changed, step.Key)
	}
}

// grantWaiters grants every lock that it can. It calls wound, which must release the branch, for a
// younger holder that blocks an older waiter, and granted after each grant.
func (t *lockTable) grantWaiters(wound, granted func(*branch)) {
	for i := 0; i < len(t.changed); i++ {
		key := t.changed[i]
		l := t.getOrCreate(key)
		for len(l.waiting) > 0 {
			b := l.waiting[0]
			if len(l.holders) == 0 || !l.exclusive && !b.Steps[b.lockCount].Written {
				l.waiting = l.waiting[1:]
				t.acquire(b)
				granted(b)
				continue
			}
			younger := slices.IndexFunc(l.holders, func(h *branch) bool {
				return h.prepareRequest == nil && compareAge(b, h) < 0
			})
			if younger < 0 {
				break
			}
			wound(l.holders[younger])
		}
		if len(l.holders) == 0 {
			delete(t.byKey, key)
		}
	}
	t.changed = t.changed[:0]
}
