package leader

import (
	"fmt"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// progressState determines what a leader may send to a follower.
type progressState uint8

const (
	// stateReplicate: the follower's log is assumed to match up to Next-1, and
	// entries are pipelined within the window.
	stateReplicate progressState = iota
	// stateProbe: the match point is unknown. The leader sends no entries, and one
	// empty message at Next for each heartbeat or rejection.
	stateProbe
	// stateCatchUp: as stateReplicate, but the follower has a backlog, which is paced.
	// It ends when every entry has been sent.
	stateCatchUp
)

// Progress is a leader's view of one replica, which may be the leader itself.
type Progress struct {
	parts.Member
	// Match is the end of the prefix that the replica is known to have on disk,
	// and Next is the first index not yet sent. Match < Next.
	Match, Next protocols.Index
	// Round is the latest heartbeat round that the replica has acknowledged.
	Round Round
	// RecentActive is true if the replica has replied since TakeRecentActive.
	RecentActive bool
	// Deferred makes Replicate skip the replica, without releasing its entries
	// for compaction. The protocol sets it.
	Deferred bool

	state    progressState
	probeDue bool
	// wasBlocked is true if the last Replicate left entries unsent.
	wasBlocked bool
	flow       parts.FlowControl

	nextAtLastTick, matchAtLastTick, lastIndexAtLastTick protocols.Index
	ticksSinceReply, stalledTicks                        int
}

// RecordAck records that the replica has the log up to index through on disk.
func (p *Progress) RecordAck(through protocols.Index) {
	p.Match = max(p.Match, through)
	if through+1 >= p.Next {
		p.Next = through + 1
		if p.state == stateProbe {
			p.state = stateCatchUp
		}
	}
}

// RecordRejection records that the replica lacks the entry at index prev, and that
// sending should resume at next. Only the first rejection of a pipeline has an effect.
func (p *Progress) RecordRejection(prev, next protocols.Index) {
	stale := prev < p.Match || p.state == stateProbe && prev+1 != p.Next
	if !stale {
		p.becomeProbe(min(next, prev))
	}
}

func (p *Progress) recordHeartbeatReply(m *HeartbeatReply) {
	p.Round = max(p.Round, m.Round)
	// A restarted follower applies nothing until a message verifies its log.
	if m.Behind && p.state != stateProbe && p.Match+1 == p.Next {
		p.probeDue = true
	}
}

func (p *Progress) becomeProbe(next protocols.Index) {
	p.Next, p.Match = next, min(p.Match, next-1)
	p.state, p.probeDue, p.flow = stateProbe, true, parts.FlowControl{}
}

// resetIncarnation forgets everything about a replica whose disk was wiped.
func (p *Progress) resetIncarnation(m parts.Member) {
	next := p.Next
	*p = Progress{Member: m}
	p.becomeProbe(next)
}

// tick runs once per heartbeat. If no outstanding entry has been acknowledged for
// timeoutTicks, it schedules a probe, which detects a lost message.
func (p *Progress) tick(lastIndex protocols.Index, timeoutTicks int) {
	p.ticksSinceReply++
	p.stalledTicks++
	madeProgress := p.Match != p.matchAtLastTick
	wasIdle := p.Match+1 >= p.nextAtLastTick
	if madeProgress || wasIdle {
		p.stalledTicks = 0
	}
	p.probeDue = p.state == stateProbe || p.stalledTicks >= timeoutTicks
	p.nextAtLastTick, p.matchAtLastTick, p.lastIndexAtLastTick = p.Next, p.Match, lastIndex
}

// maxResponsiveTicks is how many heartbeats a responsive replica may leave unanswered.
const maxResponsiveTicks = 3

// IsResponsive reports whether the replica has replied within the last few heartbeats.
func (p *Progress) IsResponsive() bool { return p.ticksSinceReply <= maxResponsiveTicks }

// HasBacklog reports whether a probe, or an entry older than the last heartbeat, is unsent.
func (p *Progress) HasBacklog() bool { return p.probeDue || p.Next <= p.lastIndexAtLastTick }

// takeProbe reports whether a probe is due, and clears the flag.
func (p *Progress) takeProbe() bool {
	due := p.probeDue
	p.probeDue = false
	return due
}

// sendLimit returns the last index, at most last, that the next message may hold,
// and the size at which it must end. The index is below Next if nothing may be sent.
func (p *Progress) sendLimit(last protocols.Index, s *protocols.Settings) (protocols.Index, int) {
	maxBytes := s.WindowBytes
	if p.state == stateCatchUp && s.Pipelining {
		maxBytes = p.flow.PacedBytes(s)
	}
	awaitsAck := !s.Pipelining && p.Next > p.Match+1
	if p.state == stateProbe || awaitsAck || maxBytes == 0 || p.flow.IsFull(s) {
		return 0, 0
	}
	return min(last, p.Match+protocols.Index(s.Window)), maxBytes
}

// updatePacing switches between stateReplicate and stateCatchUp. A follower has a
// backlog if its window is full and entries have committed without it.
func (p *Progress) updatePacing(last, commit protocols.Index, s *protocols.Settings) {
	switch {
	case p.state == stateCatchUp && p.Next > last:
		p.state = stateReplicate
	case p.state == stateReplicate && p.Next <= commit && p.flow.IsFull(s):
		p.state = stateCatchUp
	}
}

// needsRetention reports whether the leader should keep the entries after Match. A
// follower that is catching up may be silent for a while as it installs a snapshot.
func (p *Progress) needsRetention() bool {
	const maxInstallTicks = 20
	return p.IsResponsive() || p.state != stateReplicate && p.ticksSinceReply <= maxInstallTicks
}

// ProgressTracker holds the Progress of every host of a group.
type ProgressTracker []Progress

// NewProgressTracker returns the tracker of a new leader whose log ends at last.
// It probes every replica at last. members gives the expected incarnations.
func NewProgressTracker(
	g protocols.Group, last protocols.Index, members ...parts.Voters,
) ProgressTracker {
	var t ProgressTracker
	for _, h := range g.Hosts() {
		p := Progress{Host: h, Next: last + 1}
		if last > 0 {
			p.becomeProbe(last + 1)
		}
		t = append(t, p)
	}
	t.UpdateIncarnations(slices.Concat(members...))
	return t
}

// UpdateIncarnations makes the tracker ignore incarnations older than those in members.
func (t ProgressTracker) UpdateIncarnations(members parts.Voters) {
	for _, m := range members {
		if p := t.ByHost(m.Host); m.Incarnation > p.Incarnation {
			p.resetIncarnation(m)
		}
	}
}

// ByHost returns the Progress of host h, which must be in the group.
func (t ProgressTracker) ByHost(h protocols.Host) *Progress {
	for i := range t {
		if t[i].Host == h {
			return &t[i]
		}
	}
	panic(fmt.Sprintf("leader: host %v is not among the group's %d hosts", h, len(t)))
}

// RecordReply marks m as active and returns its Progress, or nil if m is a stale
// incarnation. A new incarnation starts with Match 0.
func (t ProgressTracker) RecordReply(m parts.Member) *Progress {
	p := t.ByHost(m.Host)
	if m.Incarnation < p.Incarnation {
		return nil
	}
	if m.Incarnation > p.Incarnation {
		p.resetIncarnation(m)
	}
	p.RecentActive, p.ticksSinceReply = true, 0
	return p
}

// Match returns the Match of m, or 0 if its host has another incarnation.
func (t ProgressTracker) Match(m parts.Member) protocols.Index {
	if p := t.ByHost(m.Host); p.Member == m {
		return p.Match
	}
	return 0
}

// Round returns the Round of m, or 0 if its host has another incarnation.
func (t ProgressTracker) Round(m parts.Member) Round {
	if p := t.ByHost(m.Host); p.Member == m {
		return p.Round
	}
	return 0
}

// TakeRecentActive returns the members that have replied since the last call.
func (t ProgressTracker) TakeRecentActive() (active parts.Voters) {
	for i := range t {
		if p := &t[i]; p.RecentActive {
			active = append(active, p.Member)
			p.RecentActive = false
		}
	}
	return active
}

// NextConfiguration returns the current incarnations of targetHosts, or of the
// hosts of current if targetHosts is nil. It returns false if they equal current,
// or if an added member has not caught up to within o.CatchUpGap of commit.
func (t ProgressTracker) NextConfiguration(
	current parts.Voters, targetHosts []protocols.Host, commit protocols.Index, o *ElectionOptions,
) (parts.Voters, bool) {
	next, addedCount := make(parts.Voters, 0, 16), 0
	for i := range t {
		p := &t[i]
		if targetHosts == nil && !current.HasHost(p.Host) ||
			targetHosts != nil && !slices.Contains(targetHosts, p.Host) {
			continue
		}
		next = append(next, p.Member)
		if current.Has(p.Member) {
			continue
		}
		if p.Match == 0 || p.Match+protocols.Index(o.CatchUpGap) < commit || !p.IsResponsive() {
			return nil, false
		}
		addedCount++
	}
	if addedCount == 0 && len(next) == len(current) {
		return nil, false
	}
	if o.MinorityAdd && addsMajority(len(current), len(next), addedCount) {
		return nil, false
	}
	return slices.Clone(next), true
}

// ChooseSuccessor returns the responsive voter other than self with the highest
// Match, or nil.
func (t ProgressTracker) ChooseSuccessor(self protocols.Host, voters parts.Voters) (best *Progress) {
	for i := range t {
		p := &t[i]
		eligible := p.Host != self && voters.Has(p.Member) && p.IsResponsive()
		if eligible && (best == nil || p.Match > best.Match) {
			best = p
		}
	}
	return best
}
