package leader

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Replicate sends each follower the entries up to last that its Progress allows,
// or a snapshot if it needs compacted entries. newMessage builds the message for
// the entries from index first; with no entries the message is a probe.
func (r *Replica) Replicate[T any, P interface {
	*T
	wire.Message
}](
	log *parts.Entries[T], last protocols.Index,
	newMessage func(first protocols.Index, entries []T) protocols.Message,
) {
	// Followers at the same index share a message.
	var message protocols.Message
	var messageFirst, messageLast protocols.Index
	var messageBytes int
	now := r.Env.Now()
	for i := range r.Progress {
		p := &r.Progress[i]
		if p.Host == r.Self.Host || p.Deferred || !r.protocol.ShouldReplicateTo(p) {
			continue
		}
		p.flow.RecordAck(uint64(p.Match), now, r.Settings)
		probeDue := p.takeProbe()
		if p.Next <= log.Base() {
			r.sendSnapshot(p, probeDue, log.Base())
			continue
		}
		if probeDue {
			r.Send(p.Host, newMessage(p.Next, nil))
		}
		// Entries that waited for the window were not caused by the acknowledgement that opened it.
		var trigger protocols.Trigger
		if p.wasBlocked {
			trigger = r.Env.Resume(r.Env.Trigger() | protocols.Unrelated)
		}
		for {
			limit, maxBytes := p.sendLimit(last, r.Settings)
			if p.Next > limit {
				break
			}
			if message == nil || messageFirst != p.Next || messageLast != limit {
				entries, bytes := parts.CutBytes[T, P](&r.Batcher, log.Range(p.Next, limit), maxBytes)
				message, messageBytes = newMessage(p.Next, entries), bytes
				messageFirst, messageLast = p.Next, p.Next+protocols.Index(len(entries))-1
			}
			r.Send(p.Host, message)
			p.flow.RecordSend(uint64(messageLast), messageBytes, now)
			p.Next = messageLast + 1
		}
		if p.wasBlocked {
			r.Env.Resume(trigger)
		}
		p.wasBlocked = p.Next <= last
		p.updatePacing(last, r.protocol.CommitIndex(), r.Settings)
	}
}

// sendSnapshot starts or resumes the transfer of a snapshot at minIndex or later.
func (r *Replica) sendSnapshot(p *Progress, probeDue bool, minIndex protocols.Index) {
	if p.state != stateProbe {
		p.becomeProbe(p.Next)
	} else if probeDue && p.IsResponsive() {
		r.Snapshots.Send(r.Group.AddrOf(p.Host), r.protocol.LeaderEpoch(), minIndex)
	}
}

// onChunkReply continues a snapshot transfer, and resumes the log after it.
func (r *Replica) onChunkReply(from protocols.Addr, m *parts.ChunkReply) {
	complete := r.Snapshots.HandleReply(from, m)
	if !complete || !r.IsLeader() {
		return
	}
	if p := r.Progress.ByHost(from.Host); p.Next <= m.Index {
		p.becomeProbe(m.Index + 1)
	}
}

// maxRetainedEntries limits the applied entries that a leader keeps for slow followers.
const maxRetainedEntries = 1 << 21

// CompactionLimit returns the index, at most upTo, through which the log may be
// dropped from memory. A leader keeps what responsive followers still need:
// otherwise one that is receiving a snapshot would need another right after it.
func (r *Replica) CompactionLimit(upTo protocols.Index) protocols.Index {
	limit := upTo
	for i := range r.Progress {
		if p := &r.Progress[i]; p.needsRetention() && r.protocol.ShouldReplicateTo(p) {
			limit = min(limit, p.Match)
		}
	}
	return max(limit, upTo-min(upTo, maxRetainedEntries))
}
