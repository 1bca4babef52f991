package protocols

import (
	"fmt"

	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Key names a record of the store.
type Key uint64

// ClientID numbers the clients from 0.
type ClientID uint32

// Seq numbers one client's operations from 1.
type Seq uint64

// OperationID identifies an operation, and so the value that it wrote. Because no
// two writes store the same value, a history can be checked in O(n log n).
// The zero OperationID is every key's initial value.
type OperationID uint64

const seqBits = 40

// NewOperationID returns the ID of a client's operation.
func NewOperationID(c ClientID, s Seq) OperationID { return OperationID(c)<<seqBits | OperationID(s) }

// Client returns the client that issued the operation.
func (s OperationID) Client() ClientID { return ClientID(s >> seqBits) }

// Seq returns the operation's number at its client.
func (s OperationID) Seq() Seq { return Seq(s & (1<<seqBits - 1)) }

// String gives c2.7 for the seventh operation of the second client.
func (s OperationID) String() string {
	if s == 0 {
		return "initial"
	}
	return fmt.Sprintf("c%d.%d", s.Client()+1, s.Seq())
}

// Value is the content of a key: a number, and the operation that stored it.
type Value struct {
	WriteID OperationID
	Number  int64
}

// Fields describes the value to the codec.
func (v *Value) Fields(c *wire.Codec) {
	c.Fixed(&v.WriteID)
	c.Int(&v.Number)
}

// Op is the kind of a command.
type Op uint8

// The operations of the store.
const (
	// Get returns the key's value.
	Get Op = iota
	// Put stores Number and returns nothing.
	Put
	// Insert is a Put of a key that no one has written.
	Insert
	// Increment adds Number and returns the value that it replaced.
	Increment
	// CompareAndSwap stores Number if the key holds Expect, and returns the
	// value that it found.
	CompareAndSwap
	// Scan returns the values of Count consecutive keys.
	Scan
	// Transaction runs several accesses atomically, and returns the value that each found.
	Transaction
)

// String returns the operation's name.
func (o Op) String() string {
	if o > Transaction {
		return fmt.Sprintf("op%d", uint8(o))
	}
	return [...]string{"get", "put", "insert", "increment", "cas", "scan", "transaction"}[o]
}

// Access is one key that an operation touches.
type Access struct {
	Key Key
	// Written says that the operation changes it. A transaction does so by adding Add.
	Written bool
	Add     int64
}

// Fields describes the access to the codec.
func (a *Access) Fields(c *wire.Codec) {
	c.Fixed(&a.Key)
	c.Bool(&a.Written)
	c.Int(&a.Add)
}

// Shard returns which of n shards holds the key.
func (k Key) Shard(n int) int { return int(k % Key(n)) }

// Command is one operation on the store.
type Command struct {
	Op Op
	// Count is the length of a Scan.
	Count uint32
	Key   Key
	// ID identifies the operation; a write stores it with its number.
	ID     OperationID
	Number int64
	Expect int64
	// PaddingBytes brings a written value, with its WriteID, up to the value size.
	PaddingBytes int
}

// Writes reports whether the command may change its key. A compare-and-swap
// counts even if it fails.
func (c *Command) Writes() bool { return c.Op != Get && c.Op != Scan }

// Keys returns the range of keys that the command reads or writes, without end.
func (c *Command) Keys() (first, end Key) {
	if c.Op == Scan {
		return c.Key, c.Key + Key(c.Count)
	}
	return c.Key, c.Key + 1
}

// Fields describes the command to the codec.
func (c *Command) Fields(w *wire.Codec) {
	w.Uint(&c.Op)
	w.Fixed(&c.Key)
	w.Fixed(&c.ID)
	switch c.Op {
	case Get:
	case Scan:
		w.Uint(&c.Count)
	case CompareAndSwap:
		w.Int(&c.Expect)
		fallthrough
	default:
		w.Int(&c.Number)
		w.Padding(&c.PaddingBytes)
	}
}

// String prints the command as "c1.3 put k7=2".
func (c Command) String() string {
	head := fmt.Sprintf("%v %v k%d", c.ID, c.Op, c.Key)
	switch c.Op {
	case Get:
		return head
	case Scan:
		return fmt.Sprintf("%s+%d", head, c.Count)
	case CompareAndSwap:
		return fmt.Sprintf("%s %d->%d", head, c.Expect, c.Number)
	case Increment:
		return fmt.Sprintf("%s+=%d", head, c.Number)
	default:
		return fmt.Sprintf("%s=%d", head, c.Number)
	}
}

// Result is the answer to a command. It never holds a global revision, which
// would make all commands conflict.
type Result struct {
	// Observed is the value that a Get, Increment or CompareAndSwap found.
	Observed Value
	// Rows are the values that a Scan or a Transaction found.
	Rows []Value
	// PaddingBytes is the bulk of the records that were read.
	PaddingBytes int
}

// Fields describes the result to the codec.
func (r *Result) Fields(c *wire.Codec) {
	r.Observed.Fields(c)
	c.Structs(&r.Rows)
	c.Padding(&r.PaddingBytes)
}

// StateMachine is the deterministic store that a service replicates.
type StateMachine interface {
	// Apply runs a command.
	Apply(c *Command) Result
	// Evaluate returns what Apply would, and changes nothing.
	Evaluate(c *Command) Result
	// Digest summarises the state in constant time. Equal states have equal digests.
	Digest() uint64
	// Snapshot returns the state, which later commands do not change. It should be a
	// lazy blob, so that the call is fast. Equal states may give different bytes.
	Snapshot() Blob
	// Restore replaces the state with a snapshot.
	Restore(b Blob)
}

// CompletionPath says how an operation was completed.
type CompletionPath uint8

// The completion paths.
const (
	// PathDefault is the only path of a protocol with no fast path.
	PathDefault CompletionPath = iota
	// PathFast is the protocol's fast path.
	PathFast
	// FirstSlowPath+i means that the operation left the fast path for the reason
	// Protocol.SlowPaths[i].
	FirstSlowPath
)

// SlowPaths names a protocol's reasons for leaving its fast path, in snake_case.
// The fraction of operations with reason NAME is the results column slow_NAME.
type SlowPaths []string

// PathName returns the name of a completion path.
func (s SlowPaths) PathName(p CompletionPath) string {
	if p < FirstSlowPath {
		return [...]string{PathDefault: "ordinary", PathFast: "fast"}[p]
	}
	return s[p-FirstSlowPath]
}

// Client is the client side of a protocol. It retries a command until it is
// answered, and may have many outstanding.
type Client interface {
	Node
	// Submit starts a command. The Seq of successive IDs rises by one.
	Submit(c Command)
}

// Transactor is the Client of a protocol that promises transactions.
type Transactor interface {
	// Transact is Submit for a Transaction. No key is in two of its steps.
	Transact(c Command, steps []Access)
}

// CompletionFunc receives the answer to a submitted command, once. It may call Submit.
// The result is nil if the outcome can no longer be learnt.
type CompletionFunc func(s OperationID, r *Result, p CompletionPath)
