package protocols

// VoteReporter is a Log whose epoch and vote must survive a crash. The audit then checks, at each
// SendDurable, that a replica opened from the records so far would report the same. Losing one
// seldom loses data, so random faults alone would rarely expose it.
//
// The audit does not look through Unwrap, since a wrapper may buffer the writes.
type VoteReporter interface {
	// CurrentVote returns the replica's epoch and its vote in that epoch.
	CurrentVote() Vote
}

// Vote is an epoch with, if HasVoted, the candidate that a replica has voted for in it.
type Vote struct {
	Epoch     Epoch
	HasVoted  bool
	Candidate Host
}
