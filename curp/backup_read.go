package curp

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Reads from a backup (appendix A.1 of the paper). An update that has completed is
// on every witness until it is on every backup. So a client asks any witness first,
// and any backup second. Asked together, both could miss it as it moves.

// Lookup asks a witness whether it holds an update to the keys of a read.
type Lookup struct {
	Epoch Epoch
	Read  protocols.Command
}

// Fields describes the message to the codec.
func (m *Lookup) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	m.Read.Fields(c)
}

// LookupReply answers Lookup. Its Path is pathFast if the witness holds none.
type LookupReply RecordReply

// Fields describes the message to the codec.
func (m *LookupReply) Fields(c *wire.Codec) { (*RecordReply)(m).Fields(c) }

// BackupRead asks a backup for a read that a witness of the epoch has cleared.
type BackupRead Lookup

// Fields describes the message to the codec.
func (m *BackupRead) Fields(c *wire.Codec) { (*Lookup)(m).Fields(c) }

// BackupReadRejected sends a read on to the master.
type BackupReadRejected struct {
	ID   protocols.OperationID
	Path Path
}

// Fields describes the message to the codec.
func (m *BackupReadRejected) Fields(c *wire.Codec) {
	c.Fixed(&m.ID)
	c.Uint(&m.Path)
}

// readStage is the node that a read was last sent to.
type readStage uint8

const (
	unsent readStage = iota
	atWitness
	atBackup
	atMaster
)

// backupReadTargets is a client's choice of a backup and a witness: the first of each to answer.
type backupReadTargets struct {
	backup  service.NearestReplica
	witness protocols.Addr
	// witnessEpoch is the epoch whose witness that is.
	witnessEpoch Epoch
}

// sendLookup starts a read, and reports whether it did. A retry goes to the master.
func (c *client) sendLookup(call *call) bool {
	p := &call.State
	backup, ok := c.backup.Choose(call.Request, p.stage != unsent)
	if !ok || backup == c.LeaderAddr || len(c.Leader.Members) == 0 {
		if p.stage == atWitness {
			c.witnessEpoch = 0
		}
		p.stage = atMaster
		return false
	}
	p.stage = atWitness
	for _, w := range c.Leader.Members {
		if to := witnessAddr(w.Host); c.witnessEpoch != p.epoch || to == c.witness {
			c.env.Send(to, &Lookup{p.epoch, call.Request.Command})
		}
	}
	return true
}

func (w *witness) lookUp(m *Lookup) Path {
	if path := w.probe(m.Epoch); path != pathFast {
		return path
	}
	for key, end := m.Read.Keys(); key < end; key++ {
		if w.records.get(key) != nil {
			return pathKeyConflict
		}
	}
	return pathFast
}

func (c *client) onLookupReply(from protocols.Addr, m *LookupReply) {
	call := c.Call(m.ID)
	if call == nil || call.State.stage != atWitness || !c.isCurrentWitness(call, from.Host, (*RecordReply)(m)) {
		return
	}
	c.witness, c.witnessEpoch = from, m.Epoch
	if backup, ok := c.backup.Choose(call.Request, false); ok && m.Path == pathFast {
		call.State.stage = atBackup
		c.env.Send(backup, &BackupRead{m.Epoch, call.Request.Command})
	} else {
		c.fallBackToMaster(m.ID, m.Path)
	}
}

func (c *client) fallBackToMaster(op protocols.OperationID, reason Path) {
	if call := c.Call(op); call != nil && call.State.stage != atMaster {
		call.State.stage = atMaster
		call.State.recordSlowPath(reason)
		c.send(call)
	}
}

func (s *server) onBackupRead(from protocols.Addr, m *BackupRead) {
	if path := s.checkBackupRead(m); path != pathFast {
		s.env.Send(from, &BackupReadRejected{m.Read.ID, path})
	} else {
		s.env.Send(from, s.replies.New(LeaderReply{
			Epoch: m.Epoch, Committed: true, Path: path,
			Reply: service.Reply{ID: m.Read.ID, Result: s.Evaluate(&m.Read)},
		}))
	}
}

// checkBackupRead says why a backup cannot answer, or pathFast if it can. While it has an
// unapplied update, the new value may be lost and the old one may be stale. Its
// epoch check covers the witness too: a later epoch's Recovery would have passed here.
func (s *server) checkBackupRead(m *BackupRead) Path {
	unapplied, leased := s.managed.Unapplied()
	if !leased || m.Epoch != s.opened.Epoch {
		return pathStaleEpoch
	}
	first, end := m.Read.Keys()
	for e := range unapplied {
		switch e := e.(type) {
		case *Recovery:
			return pathStaleEpoch
		case *service.Request:
			if e.Writes() && first <= e.Key && e.Key < end {
				return pathKeyConflict
			}
		}
	}
	return pathFast
}
