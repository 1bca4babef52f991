package check

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
)

// Limits bound a search.
type Limits struct {
	Time time.Duration
	// Memory is in bytes.
	Memory int
}

// shrinkTimeout bounds the time spent on a counterexample once the verdict is known.
const shrinkTimeout = 3 * time.Second

// Check searches for a linearization of each key with porcupine. It returns a *units.LineError,
// and no verdict, if the history fits no model or only needs another initial value.
func (j *Jepsen) Check(ctx context.Context, limits Limits) (Result, error) {
	timeout := fmt.Errorf("the search passed its time limit of %v", limits.Time)
	ctx, stop := context.WithTimeoutCause(ctx, limits.Time, timeout)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go watchMemory(ctx, limits.Memory, cancel)

	// Short keys go first, so that a hard one does not hide a violation in an easy one.
	keys := slices.SortedStableFunc(slices.Values(j.keys), func(a, b []*jepsenOp) int { return len(a) - len(b) })
	var initialValueError error
	for _, ops := range keys {
		if isNotLinearizable(ctx, j.initial, ops) {
			if err := j.checkShape(); err != nil {
				return Result{}, err
			}
			initial := register{j.initial.value, !j.hasInitial}
			if j.hasInitial || isNotLinearizable(ctx, initial, ops) {
				ctx, stop := context.WithTimeout(ctx, shrinkTimeout)
				defer stop()
				return newViolation(shrinkHistory(ctx, initial, ops)), nil
			}
			initialValueError = cmp.Or(initialValueError, newInitialValueError(ops))
		}
		if ctx.Err() != nil {
			return Result{Verdict: Unknown, Reason: context.Cause(ctx).Error()}, nil
		}
	}
	if initialValueError != nil {
		return Result{}, initialValueError
	}
	return Result{Verdict: OK}, nil
}

func watchMemory(ctx context.Context, limit int, cancel context.CancelCauseFunc) {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	for ticks := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-ticks {
		metrics.Read(sample)
		if sample[0].Value.Uint64() > before+uint64(limit) {
			cancel(fmt.Errorf("the search passed its memory limit of %d bytes", limit))
		}
	}
}

// truncateHistory returns the history as it stood at a position.
func truncateHistory(ops []*jepsenOp, end int) (prefix []*jepsenOp) {
	for _, o := range ops {
		if o.ret != 0 && o.ret <= end {
			prefix = append(prefix, o)
		} else if o.call <= end && !o.reads() {
			open := *o
			open.ret = 0
			prefix = append(prefix, &open)
		}
	}
	return prefix
}

// shrinkHistory minimises a history that is not linearizable, by steps that preserve
// linearizability: truncating it, removing a read, and removing a write that no
// remaining operation can have observed.
func shrinkHistory(ctx context.Context, initial register, ops []*jepsenOp) []*jepsenOp {
	lo, hi := 0, 0
	for _, o := range ops {
		hi = max(hi, o.ret)
	}
	for lo+1 < hi && ctx.Err() == nil {
		if mid := (lo + hi) / 2; isNotLinearizable(ctx, initial, truncateHistory(ops, mid)) {
			hi = mid
		} else {
			lo = mid
		}
	}
	ops = truncateHistory(ops, hi)
	for size := len(ops); size > 0; size /= 2 {
		for end := len(ops); end > 0 && ctx.Err() == nil; end -= size {
			from := max(end-size, 0)
			kept := slices.DeleteFunc(slices.Clone(ops[from:end]), func(o *jepsenOp) bool {
				return ctx.Err() == nil && (o.reads() || isUnobserved(o, ops))
			})
			fewer := slices.Concat(ops[:from], kept, ops[end:])
			if len(fewer) < len(ops) && isNotLinearizable(ctx, initial, fewer) {
				ops = fewer
			}
		}
	}
	return ops
}

// isUnobserved reports whether no read or cas can depend on a write. Under appends that
// needs a put which replaced it before any of those began.
func isUnobserved(w *jepsenOp, ops []*jepsenOp) bool {
	firstObserver, appends, matched := math.MaxInt, false, false
	for _, o := range ops {
		appends = appends || o.f == "append"
		if o != w && (o.reads() || o.f == "cas") {
			firstObserver = min(firstObserver, o.call)
			matched = matched || o.reads() && o.value == w.value || o.f == "cas" && o.expect == w.value
		}
	}
	return !appends && !matched || w.ret != 0 && slices.ContainsFunc(ops, func(o *jepsenOp) bool {
		return (o.f == "put" || o.f == "write") && o.call > w.ret && o.ret != 0 && o.ret < firstObserver
	})
}

func newViolation(ops []*jepsenOp) Result {
	r := Result{Verdict: Violation, Reason: "no order of these operations explains what they saw"}
	if key := ops[0].key; key != nilEDN {
		r.Reason += " at key " + key
	}
	for _, o := range ops {
		e := Evidence{
			Process: "process " + o.process, Text: o.f + " " + o.value,
			Call: time.Duration(o.call), Return: time.Duration(o.ret),
			When: fmt.Sprintf("lines %d to %d", o.lines[0], o.lines[1]),
		}
		if o.f == "cas" {
			e.Text = fmt.Sprintf("cas %s to %s", o.expect, o.value)
		}
		if o.ret == 0 {
			e.Return, e.When = history.Never, fmt.Sprintf("from line %d, not answered by then", o.lines[0])
		}
		r.Evidence = append(r.Evidence, e)
	}
	return r
}
