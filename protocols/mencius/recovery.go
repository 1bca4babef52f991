package mencius

import (
	"math"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// replay restores the state from the records on disk: the "short term failure" of §4.5.
func (r *replica) replay(records []protocols.Record) {
	for _, record := range records {
		switch m := record.(type) {
		case *parts.Snapshot:
			r.restore(m)
		case *Suggested:
			r.sequences[m.Range.Coordinator].addSuggested(m.Range)
		case *Chosen:
			r.sequences[m.Coordinator].markChosen(m.Through)
		case *Learn:
			// The replica's own skips take effect earlier here than they did before the crash.
			if s := &r.sequences[m.Range.Coordinator]; m.Range.Through > s.learned {
				s.addLearned(m.Range)
			}
		case *Promised:
			s := &r.sequences[m.Coordinator]
			s.promised, s.promisedThrough = m.Ballot, m.Through
		case *Propose:
			s := &r.sequences[m.Range.Coordinator]
			s.accepted = append(s.accepted, *m)
		}
	}
	for q := range r.sequences {
		r.observeValues(&r.sequences[q])
	}
}

// tickRejoin runs once per heartbeat. A replica that was revoked suggests beyond the
// revoked range, and from then on all others wait for its skips. So it first executes
// what its peers had learned a heartbeat ago; the paper does not say when it resumes.
func (r *replica) tickRejoin() {
	if !r.hasLiveQuorum() {
		r.rejoining, r.rejoinTarget = true, math.MaxUint64
		return
	}
	r.rejoining = r.rejoining && r.executed < r.rejoinTarget
	r.rejoinTarget = 0
	for _, peer := range r.config.Group.Members {
		if !r.detector.Suspects(peer) {
			learned := r.prefixEnd(func(s *sequence) Turn { return r.peerLearned[peer][s.coordinator] })
			r.rejoinTarget = max(r.rejoinTarget, learned)
		}
	}
}

// fetchIfStalled runs once per heartbeat. If a peer has learned more of s, and s has
// made no progress, the coordinator's messages are not enough: it asks that peer.
func (r *replica) fetchIfStalled(s *sequence) {
	const ticksPerFetch = 2
	if s.learned != s.fetchMark {
		s.fetchMark, s.fetchTicks = s.learned, 0
	}
	if peer, found := r.findPeerAhead(s); found {
		s.fetchTicks++
		if s.fetchTicks%ticksPerFetch == 0 {
			r.send(peer, &Fetch{s.coordinator, s.learned})
		}
	}
}

// findPeerAhead returns a live peer that has learned more of s. It searches in the
// same order for all sequences, so that one peer sends one snapshot.
func (r *replica) findPeerAhead(s *sequence) (protocols.Host, bool) {
	n := protocols.Host(len(r.sequences))
	for offset := range n - 1 {
		peer := (r.self + 1 + offset) % n
		if !r.detector.Suspects(peer) && r.peerLearned[peer][s.coordinator] > s.learned {
			return peer, true
		}
	}
	return 0, false
}

// sendLearned sends the outcome of the turns of s after the given one, or a snapshot
// if they are compacted: the "long term failure" of §4.5.
func (r *replica) sendLearned(to protocols.Host, s *sequence, after Turn) {
	// The receiver fetches one message at a time, so this bounds the bytes in flight.
	const maxLearnBytes = 128 << 10
	switch {
	case after < s.base:
		r.snapshots.Send(protocols.Addr{Host: to}, 0, s.instanceOf(s.base))
	case after < s.learned:
		turns, _ := s.rangeOf(after, s.learned, min(r.config.BatchBytes, maxLearnBytes))
		r.send(to, &Learn{Range: turns, More: turns.Through < s.learned})
	}
}

func (r *replica) onLearn(from protocols.Host, m *Learn) {
	madeProgress := r.learn(m.Range)
	if madeProgress && m.More {
		r.send(from, &Fetch{m.Range.Coordinator, r.sequences[m.Range.Coordinator].learned})
	}
}

// takeSnapshot returns the state after the executed prefix. It may include requests
// executed out of order, which the session table keeps from executing again.
func (r *replica) takeSnapshot() *parts.Snapshot {
	return &parts.Snapshot{Index: r.executed, State: r.state.Snapshot(nil)}
}

func (r *replica) onChunk(from protocols.Addr, m *parts.Chunk) {
	if snapshot := r.snapshots.Receive(from, m, r.executed); snapshot != nil {
		r.restore(snapshot)
		r.resolveProposals()
		r.env.Checkpoint(r.checkpointRecords(snapshot))
	}
}

func (r *replica) restore(snapshot *parts.Snapshot) {
	// The snapshot lacks this replica's early executions, and gives no results.
	// Suggesting the unanswered requests again yields their replies.
	for _, v := range r.own.values {
		if v.proposal != nil {
			r.requeue(v.proposal)
			v.proposal = nil
		}
	}
	r.executed, r.indexed = snapshot.Index, 0
	for q := range r.sequences {
		s := &r.sequences[q]
		s.compact(s.lastTurnUpTo(snapshot.Index))
	}
	r.state.Restore(snapshot.State)
}

// checkpointRecords returns all persistent state, with snapshot in place of the executed prefix.
func (r *replica) checkpointRecords(snapshot *parts.Snapshot) []protocols.Record {
	records := []protocols.Record{snapshot}
	for q := range r.sequences {
		s := &r.sequences[q]
		turns, _ := s.rangeOf(s.lastTurnUpTo(snapshot.Index), s.received, math.MaxInt)
		records = append(records, &Suggested{turns}, &Chosen{s.coordinator, s.learned},
			&Promised{s.coordinator, s.promised, s.promisedThrough})
		for _, p := range s.accepted {
			records = append(records, &p)
		}
	}
	for _, m := range r.unsynced {
		records = append(records, m)
	}
	return records
}

// compact saves a snapshot when one is due, and drops executed values from memory.
func (r *replica) compact() {
	// As in the leader-based logs, recent requests stay for a replica that restarts, and
	// older ones, up to a limit, for a live replica that is catching up.
	const retainedRequests, maxRetainedRequests = 1 << 15, 1 << 21
	isDue := r.snapshots.Due(r.executedRequestCount)
	if isDue {
		r.snapshots.Save(r.executedRequestCount, r.checkpointRecords(r.takeSnapshot()))
	}
	for q := range r.sequences {
		s := &r.sequences[q]
		if !isDue && s.requestCount < retainedRequests {
			continue
		}
		through := s.lastTurnUpTo(r.executed)
		for _, peer := range r.config.Group.Members {
			if peer != r.self && !r.detector.Suspects(peer) && s.requestCount < maxRetainedRequests {
				through = min(through, r.peerLearned[peer][q])
			}
		}
		s.compact(through)
	}
}
