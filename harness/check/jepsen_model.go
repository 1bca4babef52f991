package check

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/quorumlab/quorumlab/protocols/units"
)

// register is the state of one key. If unknown is set, it holds an initial value that
// nothing has observed yet, followed by value.
type register struct {
	value   string
	unknown bool
}

func (r register) canHold(value string) bool {
	if !r.unknown {
		return value == r.value
	}
	return r.value == nilEDN || strings.HasSuffix(value, r.value[1:])
}

// step applies an operation, and reports whether its response is legal.
func (r register) step(o *jepsenOp) (legal bool, next register) {
	switch {
	case o.reads():
		return r.canHold(o.value), register{value: o.value}
	case o.f == "append":
		return true, register{concatEDN(r.value, o.value), r.unknown}
	case o.f == "cas" && !r.canHold(o.expect):
		return o.ret == 0, r
	}
	return true, register{value: o.value}
}

// isNotLinearizable reports whether one key's operations certainly have no linearization.
func isNotLinearizable(ctx context.Context, initial register, ops []*jepsenOp) bool {
	model := porcupine.Model{
		Init: func() any { return initial },
		Step: func(state, input, _ any) (bool, any) {
			if ctx.Err() != nil { // with every step refused, the search unwinds at once
				return false, state
			}
			return state.(register).step(input.(*jepsenOp))
		},
	}
	operations := make([]porcupine.Operation, len(ops))
	for i, o := range ops {
		operations[i] = porcupine.Operation{Input: o, Call: int64(o.call), Return: int64(o.ret)}
		if o.ret == 0 {
			operations[i].Return = math.MaxInt64
		}
	}
	return !porcupine.CheckOperations(model, operations) && ctx.Err() == nil
}

// checkShape returns an error if the values show that the history is of another data type
// than a register, so that failing the register model says nothing of the system.
func (j *Jepsen) checkShape() error {
	const models = "; the models are registers (:read, :write, :cas) and strings or lists (:get, :put, :append)"
	all := slices.Concat(j.keys...)
	written := map[byte]bool{}
	for _, o := range all {
		if !o.reads() {
			written[o.value[0]] = true
		}
	}
	changesUnwritten := len(written) == 0 && slices.ContainsFunc(j.keys, hasDistinctValues)
	collections := map[byte]string{'{': "a map or set, as in a bank or set test", '[': "a list, as in a set test"}
	for _, o := range all {
		var err error
		switch collection := collections[o.value[0]]; {
		case o.echoed != "" && o.reads():
			err = fmt.Errorf("a :%s is invoked with %s, as in a versioned or multi-key register", o.f, o.echoed)
		case o.echoed != "":
			err = fmt.Errorf("a :%s of %s completes as %s, as in a versioned register", o.f, o.value, o.echoed)
		case collection != "" && !written[o.value[0]] && o.value != j.initial.value:
			err = fmt.Errorf("a :%s returns %s, and nothing writes such a value: %.60s", o.f, collection, o.value)
		case changesUnwritten:
			err = errors.New("nothing is written, yet the reads differ, as with a clock or a counter")
		default:
			continue
		}
		return &units.LineError{Line: o.lines[0], Err: fmt.Errorf("%w%s", err, models)}
	}
	return nil
}

func hasDistinctValues(ops []*jepsenOp) bool {
	return slices.ContainsFunc(ops, func(o *jepsenOp) bool { return o.value != ops[0].value })
}

// newInitialValueError describes a history that is linearizable only from another initial value.
func newInitialValueError(ops []*jepsenOp) error {
	example, line := "VALUE", ops[0].lines[0]
	for _, o := range ops {
		observed := o.expect
		if o.reads() {
			observed = o.value
		}
		explained := func(w *jepsenOp) bool {
			return w.f == "append" || !w.reads() && w.value == observed && w.call < o.ret
		}
		if o.ret != 0 && observed != "" && observed != nilEDN && !slices.ContainsFunc(ops, explained) {
			example, line = observed, o.lines[0]
			break
		}
	}
	return &units.LineError{Line: line, Err: fmt.Errorf("the history is linearizable only if a register does not "+
		"start as nil; add --initial %.60s, or --initial nil to have this reported as a fault of the system", example)}
}
