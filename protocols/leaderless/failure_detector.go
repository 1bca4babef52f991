package leaderless

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// FailureDetector suspects a replica from which nothing has arrived for Settings.ElectionMin,
// the shortest time in which a leader-based protocol would. The protocol must send every replica
// a message at least once in each Settings.Heartbeat.
type FailureDetector struct {
	env     protocols.Env
	timeout time.Duration
	// lastContact is indexed by host. Members are numbered from 0.
	lastContact []protocols.Time
}

// NewFailureDetector returns a detector that suspects no member of cfg.Group until its timeout
// has passed.
func NewFailureDetector(env protocols.Env, cfg *protocols.Config) *FailureDetector {
	d := &FailureDetector{env: env, timeout: cfg.ElectionMin}
	for range cfg.Group.Members {
		d.lastContact = append(d.lastContact, env.Now())
	}
	return d
}

// RecordContact records a message from host. It ignores hosts that are not members.
func (d *FailureDetector) RecordContact(host protocols.Host) {
	if int(host) < len(d.lastContact) {
		d.lastContact[host] = d.env.Now()
	}
}

// Suspects reports whether member has timed out. A replica never suspects itself.
func (d *FailureDetector) Suspects(member protocols.Host) bool {
	return member != d.env.Self().Host && d.env.Now()-d.lastContact[member] >= d.timeout
}

// CountLive returns the number of members that are not suspected, including this replica.
func (d *FailureDetector) CountLive() int {
	count := 0
	for member := range protocols.Host(len(d.lastContact)) {
		if !d.Suspects(member) {
			count++
		}
	}
	return count
}

// FirstLive returns the first member that is not suspected, in ring order from start. Replicas
// that suspect the same members agree on it, so it can choose who recovers start's commands.
func (d *FailureDetector) FirstLive(start protocols.Host) protocols.Host {
	for d.Suspects(start) {
		start = (start + 1) % protocols.Host(len(d.lastContact))
	}
	return start
}
