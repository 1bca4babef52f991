// Package swiftpaxos implements SwiftPaxos (Ryabinin, Gotsman and Sutra, NSDI 2024). Line numbers
// in comments refer to Figures 3 to 5 of that paper.
//
// A client sends its command to all replicas. Each fast-quorum replica proposes the command's
// dependencies, and the leader also executes it optimistically. The client takes the leader's result
// after two message delays if the fast quorum agrees with the leader, and otherwise after three,
// once a majority has accepted the leader's proposal.
//
// The representation differs from the paper's in these ways, none of which delays a client:
//
//   - The leader's FastAcks are numbered and followers accept them in order, so the commands in
//     phase ACCEPT or COMMIT form a log. That order satisfies line 23, and it gives retransmission,
//     flow control and snapshots, which the paper leaves out, the form that they have in Raft.
//   - Followers acknowledge to the leader, which announces the commit index, and not to each other.
//   - A command depends directly on the previous write of its key only. A read has no effect that a
//     later command could depend on.
//
// Read client.go, leader.go, follower.go and recovery.go, in that order.
package swiftpaxos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/leaderless"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// The slow paths, in the order of Protocol.SlowPaths.
const (
	// pathKeyConflict met another uncommitted write of its key.
	pathKeyConflict = protocols.FirstSlowPath + iota
	// pathFastQuorumLate had no conflict, but a slow quorum replied before the fast quorum.
	pathFastQuorumLate
	// pathRetried got its result from the leader, once committed, after a retry.
	pathRetried
)

// Protocol describes SwiftPaxos.
func Protocol() protocols.Protocol {
	return protocols.Protocol{
		Name:      "swiftpaxos",
		Summary:   "SwiftPaxos: two message delays if a fast quorum agrees with the leader, and three if not",
		Messages:  kinds(),
		Metrics:   []protocols.Metric{"snapshots_sent", protocols.Backlog},
		SlowPaths: protocols.SlowPaths{"key_conflict", "fast_quorum_late", "retried"},
		Configure: func(o *protocols.Options) func(protocols.Config) (protocols.Deployment, error) {
			c := &config{}
			option := o.Func("fast_quorum", "nearest",
				"nearest: the leader's nearest majority; a majority such as [n1, n2]; any: any set of over 3/4",
				c.setFastQuorum)
			option.List = true
			option.Fuzz("any")
			return c.deploy
		},
	}
}

// config is what the nodes of one deployment share.
type config struct {
	protocols.Config
	election leader.ElectionOptions
	// voters and memberSet are Group.Members in other forms.
	voters    parts.Voters
	memberSet parts.HostSet
	// anyFastQuorum selects the paper's configuration C1. Under C2 each ballot has one fast quorum,
	// which is preferredQuorum, if that is set, while its members are up.
	anyFastQuorum   bool
	preferredQuorum []string
}

func (c *config) setFastQuorum(text string) error {
	names := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune("[], ", r) })
	c.anyFastQuorum, c.preferredQuorum = slices.Equal(names, []string{"any"}), nil
	if len(names) == 0 {
		return fmt.Errorf("%q names no replica; use nearest, any, or a list such as [n1, n2]", text)
	}
	if !c.anyFastQuorum && !slices.Equal(names, []string{"nearest"}) {
		c.preferredQuorum = names
	}
	return nil
}

func (c *config) isPreferred(h protocols.Host) bool {
	return slices.Contains(c.preferredQuorum, h.String())
}

func (c *config) validateFastQuorum() error {
	if c.preferredQuorum == nil {
		return nil
	}
	members := slices.DeleteFunc(slices.Clone(c.Group.Members), func(h protocols.Host) bool {
		return !c.isPreferred(h)
	})
	if len(members) != len(c.preferredQuorum) || len(members) != c.majority() || !c.isPreferred(c.Group.Leader) {
		return protocols.Refuse("fast_quorum",
			"%v must be nearest, any, or %d different replicas of n1 to n%d that include the leader %v",
			c.preferredQuorum, c.majority(), len(c.Group.Members), c.Group.Leader)
	}
	return nil
}

func (c *config) deploy(cfg protocols.Config) (protocols.Deployment, error) {
	c.Config = cfg
	c.Group.Spares = nil
	c.voters = parts.InitialVoters(c.Group.Members)
	for _, h := range c.Group.Members {
		c.memberSet.Add(h)
	}
	c.election = leader.ElectionOptions{FirstMin: cfg.ElectionMin, FirstMax: cfg.ElectionMax}
	if err := leaderless.RequireOrderedReads(cfg.Settings); err != nil {
		return protocols.Deployment{}, protocols.Refuse("read_mode",
			"swiftpaxos orders reads like writes and has no mode %q; use index or log", cfg.ReadMode)
	}
	d := leaderless.Deploy(cfg, func(env protocols.Env, boot protocols.Boot) protocols.Node {
		return newReplica(env, boot, c)
	})
	d.Groups, d.EstimateLatency = 1, c.estimateLatency
	d.Promise.ToleratesPartialPartitions = true
	d.NewClient = func(env protocols.Env, id protocols.ClientID, done protocols.CompletionFunc) protocols.Client {
		return newClient(env, id, c, done)
	}
	return d, c.validateFastQuorum()
}

func (c *config) majority() int { return len(c.Group.Members)/2 + 1 }

// FastQuorum is a ballot's only fast quorum (C2), or zero if every set of more than three quarters
// of the replicas is one (C1). Either way, two fast quorums share a majority.
type FastQuorum = parts.HostSet

// canVote reports whether h is in some fast quorum.
func canVote(q FastQuorum, h protocols.Host) bool { return q == 0 || q.Has(h) }

// containsFastQuorum reports whether hosts include a whole fast quorum.
func (c *config) containsFastQuorum(hosts parts.HostSet, q FastQuorum) bool {
	if q == 0 {
		return 4*hosts.Len() > 3*len(c.Group.Members)
	}
	return hosts&q == q
}

// chooseFastQuorum returns the fast quorum for a ballot that self leads. It takes responsive
// replicas before suspected ones, preferred ones before others, and then the nearest.
func (c *config) chooseFastQuorum(self protocols.Host, suspected parts.HostSet) (q FastQuorum) {
	if c.anyFastQuorum {
		return 0
	}
	q.Add(self)
	for _, accepts := range []func(protocols.Host) bool{
		func(h protocols.Host) bool { return !suspected.Has(h) && c.isPreferred(h) },
		func(h protocols.Host) bool { return !suspected.Has(h) },
		suspected.Has,
	} {
		for _, h := range c.PeersNearReplica(self) {
			if q.Len() < c.majority() && accepts(h) {
				q.Add(h)
			}
		}
	}
	return q
}

// estimateLatency returns the lesser of the round trip to the fast quorum and the three delays
// through the leader and a slow quorum.
func (c *config) estimateLatency(t protocols.Topology) time.Duration {
	n, toLeader := len(t.ClientRTT), t.ClientRTT[t.Leader]
	majority, fromLeader := n/2+1, t.ReplicaRTT[t.Leader]
	fast, slowAcks := toLeader, make([]time.Duration, 0, 16)
	radius := protocols.QuorumRTT(fromLeader, majority)
	for r, rtt := range t.ClientRTT {
		slowAcks = append(slowAcks, (max(rtt, toLeader+fromLeader[r])+rtt)/2)
		if fromLeader[r] <= radius {
			fast = max(fast, rtt)
		}
	}
	if c.anyFastQuorum {
		fast = protocols.QuorumRTT(t.ClientRTT, 3*n/4+1)
	}
	slowAcks[t.Leader] = 0
	return max(toLeader, min(fast, protocols.QuorumRTT(slowAcks, majority)))
}
