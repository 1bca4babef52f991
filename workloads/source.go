package workloads

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// Source supplies the requests of a run's clients. The built-in generator and the trace reader
// are Sources, and a program adds its own with Register.
//
// Each process of a run that has clients opens one Source, and calls it from one goroutine. So
// that every protocol gets the same work, a client's requests must depend only on the Run and on
// that client's earlier requests, and not on the order of the calls for different clients.
type Source interface {
	// Next fills in a client's next request, or returns io.EOF if it has no more. Any other error
	// fails the run. On entry, request is zero but for At, which is the next Poisson arrival in
	// an open loop and the current time in a closed loop. Next may change At to any time that is
	// not before the client's previous request.
	Next(client protocols.ClientID, request *Request) error
}

// Request is one operation that a client submits.
type Request struct {
	// At is when the operation is due, from the start of the warm-up.
	At  time.Duration
	Key protocols.Key
	// ValueSize is the bytes that an update carries.
	ValueSize int
	// Steps are the accesses of a Transaction, each of a different key. They must not be modified
	// afterwards.
	Steps []protocols.Access
	// Count is the length of a Scan.
	Count uint32
	Op    protocols.Op
	// Number and Expect are the arguments of protocols.Command, at the width that a history has.
	Number, Expect int8
}

// Command returns the command that submits the request.
func (r *Request) Command(id protocols.OperationID) protocols.Command {
	c := protocols.Command{Op: r.Op, Count: r.Count, Key: r.Key, ID: id, Number: int64(r.Number), Expect: int64(r.Expect)}
	if c.Writes() {
		c.PaddingBytes = max(r.ValueSize-writeIDBytes, 0)
	}
	return c
}

// Validate checks a request against the limits of a workload.
func (r *Request) Validate() error {
	switch {
	case r.Op > protocols.Transaction:
		return fmt.Errorf("%v is not an operation", r.Op)
	case r.ValueSize < 0 || r.ValueSize > MaxValueSize:
		return fmt.Errorf("ValueSize must be between 0 and %d, got %d", MaxValueSize, r.ValueSize)
	case (r.Op == protocols.Scan) != (r.Count > 0) || r.Count > MaxScanLength:
		return fmt.Errorf("a scan needs a Count between 1 and %d, and other operations 0; got %v with %d",
			MaxScanLength, r.Op, r.Count)
	case (r.Op == protocols.Transaction) != (len(r.Steps) > 0):
		return fmt.Errorf("a transaction, and nothing else, needs Steps; got %v with %d", r.Op, len(r.Steps))
	}
	return nil
}

// OpenSource opens a Source for one process of a run.
type OpenSource func(run *Run) (Source, error)

var sources = map[string]OpenSource{}

// Register makes a Source available to experiments as `workload: {source: NAME}`. Call it from
// an init function, or from main before cli.Main, so that the processes of a live run have it too.
func Register(name string, open OpenSource) { sources[name] = open }

// SourceNames lists the registered sources.
func SourceNames() []string { return slices.Sorted(maps.Keys(sources)) }

// OpenRegistered opens the Source that is registered under name.
func OpenRegistered(name string, run *Run) (Source, error) {
	open, ok := sources[name]
	if !ok {
		return nil, fmt.Errorf("this program registers no workload source called %q", name)
	}
	return open(run)
}
