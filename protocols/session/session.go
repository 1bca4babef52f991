// Package session provides exactly-once execution: a store together with the
// completion records of RIFL (Lee et al., 2015). It needs no leader and no log.
package session

import (
	"fmt"
	"iter"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// StateMachine is the replicated state: the store and the session table. For each
// client the table holds the first incomplete sequence number, below which no
// command may execute, and a completion record for each executed command above it.
// The highest executed number would not suffice: commands arrive out of order.
type StateMachine struct {
	observer protocols.Observer
	store    protocols.StateMachine
	digest   func() uint64 // store.Digest, bound once
	sessions []clientSession
}

type clientSession = parts.Window[protocols.Seq, completionRecord]

type completionRecord struct {
	executed bool
	observed protocols.Value
}

// Status is the execution status of a command.
type Status uint8

// The statuses.
const (
	// NotExecuted commands may execute.
	NotExecuted Status = iota
	// Executed commands have a completion record.
	Executed
	// Expired commands are below their client's first incomplete sequence number.
	// They have no completion record, and must not execute.
	Expired
)

// New returns a state machine with an empty session table.
func New(observer protocols.Observer, store protocols.StateMachine) *StateMachine {
	return &StateMachine{observer: observer, store: store, digest: store.Digest}
}

// Lookup returns the status of an update, and its result if it is Executed.
func (m *StateMachine) Lookup(id protocols.OperationID) (protocols.Result, Status) {
	session := parts.GrowAndGet(&m.sessions, id.Client())
	if id.Seq() < session.First() {
		return protocols.Result{}, Expired
	}
	if record := session.Get(id.Seq()); record != nil && record.executed {
		return protocols.Result{Observed: record.observed}, Executed
	}
	return protocols.Result{}, NotExecuted
}

// Execute executes c unless it is a duplicate, and expires its client's commands
// below firstIncomplete. It returns c's result, or false if c is Expired. A
// duplicate read executes again. All replicas must call it in the same order.
func (m *StateMachine) Execute(
	c *protocols.Command, firstIncomplete protocols.Seq,
) (protocols.Result, bool) {
	parts.GrowAndGet(&m.sessions, c.ID.Client()).Advance(firstIncomplete)
	if !c.Writes() {
		return m.Evaluate(c), true
	}
	if result, status := m.Lookup(c.ID); status != NotExecuted {
		return result, status == Executed
	}
	m.observer.Executed(1)
	result := m.store.Apply(c)
	*m.sessions[c.ID.Client()].Put(c.ID.Seq()) = completionRecord{true, result.Observed}
	return result, true
}

// ExecuteUnordered is Execute for protocols whose replicas execute one client's
// commuting commands in different orders. A command that its client has completed
// may not have executed here yet, so only commands that have executed here expire.
// Every replica must pass reads to it or to MarkExecuted, or later records stay.
func (m *StateMachine) ExecuteUnordered(
	c *protocols.Command, firstIncomplete protocols.Seq,
) (protocols.Result, bool) {
	result, ok := m.Execute(c, 0)
	m.MarkExecuted(c.ID, firstIncomplete)
	return result, ok
}

// MarkExecuted is ExecuteUnordered for a read whose result this replica does not need.
func (m *StateMachine) MarkExecuted(id protocols.OperationID, firstIncomplete protocols.Seq) {
	session := parts.GrowAndGet(&m.sessions, id.Client())
	if record := session.Put(id.Seq()); record != nil {
		record.executed = true
	}
	session.Advance(1) // sequence numbers start at 1
	for seq := session.First(); seq < firstIncomplete && session.Get(seq).executed; seq++ {
		session.Advance(seq + 1)
	}
}

// Evaluate returns the result that c would have, and changes nothing.
func (m *StateMachine) Evaluate(c *protocols.Command) protocols.Result {
	first, end := c.Keys()
	m.observer.Executed(int(end - first))
	return m.store.Evaluate(c)
}

// Clients yields the clients that have completion records.
func (m *StateMachine) Clients() iter.Seq[protocols.ClientID] {
	return func(yield func(protocols.ClientID) bool) {
		for c := range m.sessions {
			if s := &m.sessions[c]; s.First() < s.End() && !yield(protocols.ClientID(c)) {
				return
			}
		}
	}
}

// Expire expires all of client c's commands up to the last executed one.
func (m *StateMachine) Expire(c protocols.ClientID) {
	session := parts.GrowAndGet(&m.sessions, c)
	session.Advance(session.End())
}

// Applied reports the store's digest at index i to the harness.
func (m *StateMachine) Applied(i protocols.Index) { m.observer.Applied(i, m.digest) }

// tableSnapshot is the encoding of the session table.
type tableSnapshot struct {
	firstIncomplete []protocols.OperationID
	results         []savedResult
}

type savedResult struct {
	id     protocols.OperationID
	result protocols.Result
}

func (s *tableSnapshot) Fields(c *wire.Codec) {
	c.Slice(&s.firstIncomplete, (*wire.Codec).Uint)
	c.Slice(&s.results, func(c *wire.Codec, r *savedResult) {
		c.Fixed(&r.id)
		r.result.Fields(c)
	})
}

// Snapshot returns prefix, followed by the session table and the store.
func (m *StateMachine) Snapshot(prefix []byte) protocols.Blob {
	var table tableSnapshot
	for c := range m.sessions {
		session, client := &m.sessions[c], protocols.ClientID(c)
		if session.End() > 0 {
			first := protocols.NewOperationID(client, session.First())
			table.firstIncomplete = append(table.firstIncomplete, first)
		}
		for seq, record := range session.All() {
			if record.executed {
				id, result := protocols.NewOperationID(client, seq), protocols.Result{
					Observed: record.observed,
				}
				table.results = append(table.results, savedResult{id, result})
			}
		}
	}
	return m.store.Snapshot().WithPrefix(wire.Marshal(prefix, &table))
}

// Restore replaces the state with a snapshot whose prefix has been removed.
func (m *StateMachine) Restore(b protocols.Blob) {
	var table tableSnapshot
	rest, err := wire.Unmarshal(b.Data, &table)
	if err != nil {
		panic(fmt.Sprintf("decode the session snapshot (%d bytes): %v", len(b.Data), err))
	}
	m.sessions = nil
	for _, first := range table.firstIncomplete {
		parts.GrowAndGet(&m.sessions, first.Client()).Advance(first.Seq())
	}
	for _, r := range table.results {
		*m.sessions[r.id.Client()].Put(r.id.Seq()) = completionRecord{true, r.result.Observed}
	}
	b.Data = rest
	m.store.Restore(b)
}
