package curp

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// recovery gathers the records of the fenced witnesses.
type recovery struct {
	fenced  parts.HostSet
	holders map[protocols.OperationID]int
	replay  []service.Request
	// fenceInterval doubles with each resend, since every reply carries all records.
	fenceInterval time.Duration
}

// Lead starts recovery. The log has applied all that it inherited, but updates of
// the last epoch that was opened may have completed without reaching it. Those of
// any other epoch must not be replayed: a later one has served without them.
func (s *server) Lead(e protocols.Epoch) {
	s.leaderState = leaderState{
		epoch: Epoch(e) << versionBits, recovery: &recovery{holders: map[protocols.OperationID]int{}},
		commitRequested: map[protocols.OperationID]struct{}{}, blockedReads: map[proposalIndex][]blockedRead{},
	}
	s.proposals.Advance(1)
	if len(s.opened.Witnesses) == 0 {
		s.proposeRecovery(nil)
	} else {
		s.sendFence()
	}
}

func (s *server) StepDown() {
	s.leaderState = leaderState{}
	s.admission.Close()
	s.reads.Reset()
	s.env.StopTimer(fenceTimer)
	s.env.StopTimer(gcTimer)
}

func (s *server) sendFence() {
	for _, w := range s.opened.Witnesses {
		if !s.recovery.fenced.Has(w.Host) {
			s.env.Send(witnessAddr(w.Host), &Fence{Epoch: s.epoch, RecordsEpoch: s.opened.Epoch})
		}
	}
	rec := s.recovery
	rec.fenceInterval = min(max(2*rec.fenceInterval, s.config.Heartbeat), 4*s.config.ElectionMax)
	s.env.SetTimer(fenceTimer, rec.fenceInterval)
}

func (s *server) onFenceReply(from protocols.Host, m *FenceReply) {
	rec := s.recovery
	isWitness := s.opened.Witnesses.Has(parts.Member{Host: from, Incarnation: m.Incarnation})
	if rec == nil || m.Epoch != s.epoch || rec.fenced.Has(from) || !isWitness {
		return
	}
	q := s.config.quorums(len(s.opened.Witnesses))
	for _, r := range m.Requests {
		rec.holders[r.ID]++
		if rec.holders[r.ID] == q.replay {
			rec.replay = append(rec.replay, r)
		}
	}
	rec.fenced.Add(from)
	if rec.fenced.Len() == q.read {
		s.proposeRecovery(rec.replay)
	}
}

// proposeRecovery puts the whole replay in one entry, so that a crash cannot
// leave half of it behind with the records already dropped.
func (s *server) proposeRecovery(replay []service.Request) {
	s.recovery = nil
	s.env.StopTimer(fenceTimer)
	entry := &Recovery{s.epoch, s.targetWitnesses(), replay}
	protocols.Assert(s.log.Propose(entry), "the log of a serving leader accepts proposals")
}

// targetWitnesses returns who should be the witnesses now.
func (s *server) targetWitnesses() parts.Voters {
	switch {
	case s.managed != nil:
		return s.managed.Witnesses()
	case s.members != nil:
		return s.members.Members()
	}
	return parts.InitialVoters(s.config.Group.Members)
}

// reconfigureWitnesses opens a new epoch when the witnesses should change. There is
// nothing to replay: speculation stops here, so the entry commits only after
// every update that the old witnesses accepted.
func (s *server) reconfigureWitnesses() {
	isOpen := s.epoch != 0 && s.openEpoch() == s.epoch
	if isOpen && s.members != nil && !slices.Equal(s.targetWitnesses(), s.opened.Witnesses) {
		s.epoch++
		protocols.Assert(s.epoch&(1<<versionBits-1) != 0, "a leader changes its witnesses fewer than 65,536 times")
		s.proposeRecovery(nil)
	}
}

// applyRecovery applies a Recovery. The replay is unordered, so the acknowledgements that its
// requests carry are ignored: one could expire another request that has yet to execute.
func (s *server) applyRecovery(e *Recovery) {
	for i := range e.Replay {
		s.Execute(&e.Replay[i].Command, 0)
	}
	if s.witness != nil {
		s.witness.advanceEpoch(e.Epoch)
		for i := range e.Replay {
			s.witness.collect(updateIDOf(&e.Replay[i])) // its client may retry it in this epoch
		}
	}
	s.opened = Recovery{Epoch: e.Epoch, Witnesses: e.Witnesses}
	if e.Epoch == s.epoch {
		s.admission.Open(protocols.Epoch(e.Epoch), e.Witnesses)
		s.sendGarbageCollect(0)
	}
}

func (s *server) Snapshot() protocols.Blob {
	return s.StateMachine.Snapshot(wire.Marshal(nil, &s.opened))
}

func (s *server) Restore(b protocols.Blob) {
	s.opened = Recovery{}
	rest, err := wire.Unmarshal(b.Data, &s.opened)
	if err != nil {
		protocols.Failf("decode the epoch in a snapshot (%d bytes): %v", len(b.Data), err)
	}
	b.Data = rest
	s.StateMachine.Restore(b)
	s.collectExecuted()
}
