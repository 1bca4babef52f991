package leader

import "github.com/quorumlab/quorumlab/protocols"

// LeadershipTransfer tracks a transfer to To. The leader accepts proposals until
// To.Match reaches the commit index at the start of the transfer.
type LeadershipTransfer struct {
	// To is the successor, or nil if no transfer is in progress.
	To *Progress
	// Deadline is when the transfer is aborted.
	Deadline protocols.Time
	// StoppedServing is true once the leader has stopped serving. It never serves
	// again in this epoch: the successor may be elected at any time, despite the lease.
	StoppedServing bool

	targetIndex    protocols.Index
	sentTimeoutNow bool
}

// TransferAction is what a leader must do next for its transfer.
type TransferAction uint8

// The transfer actions.
const (
	// NoAction requires nothing.
	NoAction TransferAction = iota
	// SendTimeoutNow asks the successor, whose log is now complete, to campaign.
	SendTimeoutNow
	// Recampaign starts a new epoch: the leader stopped serving, and Deadline passed.
	Recampaign
)

// Step advances the transfer at leader r, whose log ends at last.
func (t *LeadershipTransfer) Step(r *Replica, last protocols.Index) TransferAction {
	if t.To == nil {
		return NoAction
	}
	if r.Env.Now() >= t.Deadline {
		if t.StoppedServing {
			return Recampaign
		}
		*t = LeadershipTransfer{}
		return NoAction
	}
	if t.targetIndex == 0 {
		t.targetIndex = r.protocol.CommitIndex()
	}
	if !t.StoppedServing && t.To.Match >= t.targetIndex && t.To.IsResponsive() {
		t.StoppedServing = true
		r.StopServing()
	}
	if t.StoppedServing && !t.sentTimeoutNow && t.To.Match == last {
		t.sentTimeoutNow = true
		return SendTimeoutNow
	}
	return NoAction
}

// NewTransfer returns a transfer to host to, which times out after ElectionMax.
func (r *Replica) NewTransfer(to protocols.Host) LeadershipTransfer {
	return LeadershipTransfer{To: r.Progress.ByHost(to), Deadline: r.Env.Now() + r.Settings.ElectionMax}
}
