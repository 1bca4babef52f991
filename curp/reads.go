package curp

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
)

// A read at the leader waits for the last update of its keys, which may have completed although it
// is not committed. It also needs proof that no later epoch has opened: from the witnesses, which
// the client probes in parallel, or else from the log's read mode.

// blockedRead is a read that waits for a pending update.
type blockedRead struct {
	client  protocols.Addr
	request *service.Request
	// epoch is the one in which the client probes the witnesses, or zero if the log has confirmed
	// the leadership.
	epoch Epoch
}

func (s *server) onRead(client protocols.Addr, m *Propose) {
	r := &m.Request
	var conflict proposalIndex
	for key, end := r.Keys(); key < end; key++ {
		if last := s.lastWrite.get(key); last > s.applied {
			conflict = max(conflict, last)
		}
	}
	speculative := s.canSpeculate(m.Epoch)
	if speculative {
		s.readAfter(conflict, blockedRead{client, r, m.Epoch})
	}
	s.load.recordRequest()
	if !speculative || m.NeedsCommit {
		s.confirmRead(client, r, conflict)
	}
}

// confirmRead asks the log to confirm the leadership for a read.
func (s *server) confirmRead(client protocols.Addr, r *service.Request, conflict proposalIndex) {
	if rejection := s.reads.Add(client, r, conflict); rejection != nil {
		s.env.Send(client, rejection)
	}
}

func (s *server) ReadsReady(sequence protocols.ReadSequence) {
	s.reads.Release(sequence, func(client protocols.Addr, r *service.Request, conflict proposalIndex) {
		s.readAfter(conflict, blockedRead{client: client, request: r})
	})
}

// readAfter executes a read once the update conflict, unless that is 0, has been applied.
func (s *server) readAfter(conflict proposalIndex, read blockedRead) {
	if conflict > s.applied {
		s.blockedReads[conflict] = append(s.blockedReads[conflict], read)
		return
	}
	confirmed := read.epoch == 0
	if !confirmed && !s.canSpeculate(read.epoch) { // the witness list changed while it waited
		s.confirmRead(read.client, read.request, conflict)
		return
	}
	reply := s.replies.New(LeaderReply{
		Epoch: s.openEpoch(), Committed: confirmed, Path: pathFast,
		Reply: service.Reply{ID: read.request.ID, Result: s.Evaluate(&read.request.Command)},
	})
	if conflict != 0 {
		reply.Path = pathKeyConflict
	} else if confirmed && s.config.probeWitnesses {
		reply.Path = pathWitnessSlow
	}
	if !confirmed && s.isWitness() {
		reply.Witness = s.witness.probe(read.epoch)
	}
	s.env.Send(read.client, reply)
}

// releaseBlockedReads executes the reads that waited for the update that was just applied.
func (s *server) releaseBlockedReads() {
	if len(s.blockedReads) > 0 {
		for _, read := range s.blockedReads[s.applied] {
			s.readAfter(s.applied, read)
		}
		delete(s.blockedReads, s.applied)
	}
}
