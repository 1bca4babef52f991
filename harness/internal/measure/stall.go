package measure

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
)

// findLongestStall returns the longest interval of [from, to) in which no operation returned,
// and the longest in which none returned while one was pending. returnCount is an upper
// bound on the returns in that period.
func findLongestStall(
	ops []history.Op, from, to time.Duration, returnCount int64, writesOnly bool,
) (gap, outage time.Duration) {
	// With more buckets than returns some bucket is empty, so the longest gap is never within one.
	// An outage that is shorter than a bucket may be. The cap on the buckets bounds the
	// memory, and hides only a gap shorter than four millionths of the period.
	const maxBuckets = 1 << 18
	type bucket struct{ first, last, oldestArrival time.Duration }
	width := max((to-from)/time.Duration(min(returnCount+1, maxBuckets)), 1)
	count := int((to-from)/width) + 2
	buckets := slices.Repeat([]bucket{{history.Never, 0, history.Never}}, count)
	buckets[count-1] = bucket{to, to, history.Never}
	for i := range ops {
		op := &ops[i]
		if op.Return < from || writesOnly && !op.Writes() {
			continue
		}
		b, at := &buckets[count-1], min(op.Return, to)
		if at < to {
			b = &buckets[(at-from)/width]
		}
		*b = bucket{min(b.first, at), max(b.last, at), min(b.oldestArrival, op.ScheduledAt)}
	}
	next, oldestPending := to, history.Never
	measureGapAfter := func(last time.Duration) {
		gap, outage = max(gap, next-last), max(outage, next-max(last, oldestPending))
	}
	for _, b := range slices.Backward(buckets) {
		if b.first != history.Never {
			measureGapAfter(b.last)
			next, oldestPending = b.first, min(oldestPending, b.oldestArrival)
		}
	}
	measureGapAfter(from)
	return gap, outage
}
