// Package history records the clients' requests and responses. Latencies and
// the linearizability verdict both come from this record alone.
package history

import (
	"fmt"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// Never is the time of a call or a return that did not happen.
const Never = time.Duration(math.MaxInt64)

// Op is one operation. Its times count from the start of the warm-up.
type Op struct {
	// ScheduledAt is its arrival time in the workload, from which latency counts.
	ScheduledAt time.Duration
	// Call is when the client submitted it, or Never.
	Call time.Duration
	// Return is when the client had the answer, or Never. An operation with no
	// answer may take effect at any time after Call, or not at all.
	Return time.Duration
	Key    protocols.Key
	// ID identifies the operation, its client and the value that it wrote.
	ID protocols.OperationID
	// Observed is what a Get, Increment or CompareAndSwap read.
	Observed protocols.Value
	// Number and Expect are the command's arguments, which workloads keep small.
	Number, Expect int8
	Kind           protocols.Op
	Path           protocols.CompletionPath
	// Count is the length of a Scan.
	Count uint32
}

// Finished reports whether the operation was answered.
func (o *Op) Finished() bool { return o.Return != Never }

// Command returns the command that was submitted, without its padding.
func (o *Op) Command() protocols.Command {
	return protocols.Command{
		Op: o.Kind, Count: o.Count, Key: o.Key, ID: o.ID,
		Number: int64(o.Number), Expect: int64(o.Expect),
	}
}

// History is every operation of a run, the warm-up included.
type History struct {
	// Ops is in order of client, and then of sequence number.
	Ops []Op
	// Rows holds what each finished Scan returned.
	Rows map[protocols.OperationID][]protocols.Value
	// Steps holds the steps of each Transaction. Rows has what it observed at each step.
	Steps map[protocols.OperationID][]protocols.Access
	// ClockUncertainty is added to every return before it is compared with a call. It is the
	// most by which two clients' clocks differ, plus TieBreak if messages take time.
	ClockUncertainty time.Duration
	// Label, if not nil, fills the site and path columns of WriteCSV.
	Label Labeler
}

// TieBreak puts a return before a call in the same nanosecond. A closed loop always
// calls at that moment, and its reads must see its own writes.
const TieBreak = -time.Nanosecond

// Writes reports whether the operation may change its key.
func (o *Op) Writes() bool { return o.Kind != protocols.Get && o.Kind != protocols.Scan }

// Describe formats an operation's request and response.
func (h *History) Describe(o *Op) string {
	request := o.Command().String()
	switch {
	case o.Kind == protocols.Transaction:
		return h.describeSteps(o)
	case !o.Finished() || o.Kind == protocols.Put || o.Kind == protocols.Insert:
		return request
	case o.Kind == protocols.Scan:
		return fmt.Sprintf("%s saw %v", request, h.Rows[o.ID])
	}
	return fmt.Sprintf("%s saw %d, written by %v", request, o.Observed.Number, o.Observed.WriteID)
}

func (h *History) describeSteps(o *Op) string {
	const maxSteps = 8
	steps, rows := h.Steps[o.ID], h.Rows[o.ID]
	var items []string
	for i, step := range steps[:min(len(steps), maxSteps)] {
		item := fmt.Sprintf("read k%d", step.Key)
		if step.Written {
			item = fmt.Sprintf("k%d+=%d", step.Key, step.Add)
		}
		if i < len(rows) {
			item += fmt.Sprintf(" saw %d from %v", rows[i].Number, rows[i].WriteID)
		}
		items = append(items, item)
	}
	if more := len(steps) - maxSteps; more > 0 {
		items = append(items, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("%v [%s]", o.ID, strings.Join(items, ", "))
}

// Digest summarises all requests and responses, with their times.
func (h *History) Digest() (d uint64) {
	for i := range h.Ops {
		o := &h.Ops[i]
		times := uint64(o.Call) + uint64(o.Return)<<20
		observed := uint64(o.Observed.WriteID) + uint64(o.Observed.Number)<<48
		d = protocols.HashCombine(d, o.hashRequest()^protocols.HashCombine(times, observed))
		if o.Kind == protocols.Scan || o.Kind == protocols.Transaction {
			for _, row := range h.Rows[o.ID] {
				d = protocols.HashCombine(d, uint64(row.WriteID))
			}
		}
	}
	return d
}

// WorkloadDigest summarises the requests and their arrival times.
func (h *History) WorkloadDigest() (d uint64) {
	for i := range h.Ops {
		d = protocols.HashCombine(d, h.Ops[i].hashRequest())
		if h.Ops[i].Kind == protocols.Transaction {
			for _, step := range h.Steps[h.Ops[i].ID] {
				d = protocols.HashCombine(d, uint64(step.Key)^uint64(step.Add)<<48)
			}
		}
	}
	return d
}

func (o *Op) hashRequest() uint64 {
	arguments := uint64(o.Kind) | uint64(uint8(o.Number))<<8 | uint64(uint8(o.Expect))<<16 | uint64(o.Count)<<24
	arrival := protocols.HashCombine(uint64(o.ScheduledAt), uint64(o.Key))
	return protocols.HashCombine(arrival, protocols.HashCombine(uint64(o.ID), arguments))
}

// Keys yields the keys that an operation reads or writes.
func (h *History) Keys(o *Op) iter.Seq[protocols.Access] {
	return func(yield func(protocols.Access) bool) {
		if o.Kind == protocols.Transaction {
			for _, a := range h.Steps[o.ID] {
				if !yield(a) {
					return
				}
			}
			return
		}
		for k := range protocols.Key(max(o.Count, 1)) {
			if !yield(protocols.Access{Key: o.Key + k, Written: o.Writes()}) {
				return
			}
		}
	}
}
