package curp

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/session"
)

// Garbage collection rides on the log. A replica tells its own witness of each update that it
// applies, so the commit index in the log's next message collects a follower's records. The leader
// sends GarbageCollect only when it goes idle, or to a witness that the log's messages do not reach.
// With gc_delay, all collection is explicit.

// observedEnv is the log's Env. It notes what the log does, so that the witness's work can share
// the log's messages and fsyncs.
type observedEnv struct {
	protocols.Env
	sentTo    parts.HostSet
	persisted bool
}

func (e *observedEnv) Send(to protocols.Addr, m protocols.Message) {
	e.sentTo.Add(to.Host)
	e.Env.Send(to, m)
}

func (e *observedEnv) Persist(r protocols.Record) {
	e.persisted = true
	e.Env.Persist(r)
}

// collectsLocally reports whether applying an update removes its record from this host's witness.
func (s *server) collectsLocally() bool { return s.witness != nil && s.config.gcDelay == 0 }

// Attach connects the witness on this host, which starts after the server.
func (s *server) Attach(colocated protocols.Node) {
	s.witness = colocated.(*witness)
	s.witness.colocated = true
	s.collectExecuted()
}

// collectExecuted removes the local witness's records of updates that reached the state machine
// through a snapshot, or before the witness started.
func (s *server) collectExecuted() {
	if s.witness == nil {
		return
	}
	for r := range s.witness.records.all() {
		if _, status := s.Lookup(r.Request.ID); status != session.NotExecuted {
			s.witness.collect(updateIDOf(&r.Request))
		}
	}
}

// flushGarbage announces the updates that the batch has committed. informed holds the hosts to
// which the log has just sent its commit index.
func (s *server) flushGarbage(informed parts.HostSet) {
	switch {
	case len(s.garbage) == 0 || s.gcTimerSet:
	case s.config.gcDelay > 0:
		s.gcTimerSet = true
		s.env.SetTimer(gcTimer, s.config.gcDelay)
	case informed == 0 && s.applied < s.proposed:
		// The leader is busy, so an append is likely before the last pending request commits.
	default:
		informed.Add(s.env.Self().Host)
		s.sendGarbageCollect(informed)
	}
}

// sendGarbageCollect sends s.garbage to every witness but those beside an informed replica.
func (s *server) sendGarbageCollect(informed parts.HostSet) {
	var m *GarbageCollect
	for _, w := range s.opened.Witnesses {
		if informed.Has(w.Host) && (s.members == nil || slices.Contains(s.members.Members(), w)) {
			continue
		}
		if m == nil {
			m = &GarbageCollect{Epoch: s.opened.Epoch, Updates: slices.Clone(s.garbage)}
		}
		s.env.Send(witnessAddr(w.Host), m)
	}
	s.garbage, s.gcTimerSet = s.garbage[:0], false
}

// onStaleRecords resolves records that would otherwise block their keys for ever. Those that are
// committed missed their collection. The rest never reached this leader, because their client
// failed, so it fetches and logs them, unless a pending update blocks the key anyway.
func (s *server) onStaleRecords(from protocols.Addr, m *StaleRecords) {
	committed, missing := &GarbageCollect{Epoch: s.opened.Epoch}, &FetchRecords{}
	for _, u := range m.Updates {
		if _, status := s.Lookup(u.ID); status != session.NotExecuted {
			committed.Updates = append(committed.Updates, u)
		} else if s.lastWrite.get(u.Key) <= s.applied {
			missing.Updates = append(missing.Updates, u)
		}
	}
	s.env.Send(from, committed)
	if len(missing.Updates) > 0 {
		s.env.Send(from, missing)
	}
}

// onFetchedRecord logs an update that a witness returned for FetchRecords.
func (s *server) onFetchedRecord(m *Record) {
	r := &m.Request
	if _, status := s.Lookup(r.ID); status == session.NotExecuted && s.admission.Admit(r) {
		s.propose(r)
	}
}
