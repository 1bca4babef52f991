package parts

import (
	"math/bits"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Member is a replica's identity.
type Member = protocols.Member

// Voters is a set of members.
type Voters []Member

// InitialVoters returns the members that the hosts are at bootstrap.
func InitialVoters(hosts []protocols.Host) Voters {
	v := make(Voters, len(hosts))
	for i, h := range hosts {
		v[i].Host = h
	}
	return v
}

// Fields describes the set to the codec.
func (v *Voters) Fields(c *wire.Codec) { c.Structs((*[]Member)(v)) }

// Has reports whether m is in the set.
func (v Voters) Has(m Member) bool { return slices.Contains(v, m) }

// HasHost reports whether any member runs on the host.
func (v Voters) HasHost(h protocols.Host) bool {
	return slices.ContainsFunc(v, func(m Member) bool { return m.Host == h })
}

// Hosts returns the members' hosts.
func (v Voters) Hosts() []protocols.Host {
	hosts := make([]protocols.Host, len(v))
	for i, m := range v {
		hosts[i] = m.Host
	}
	return hosts
}

// Majority returns the size of the smallest majority.
func (v Voters) Majority() int { return len(v)/2 + 1 }

// CountIn counts the members that are also in others.
func (v Voters) CountIn(others Voters) (n int) {
	for _, m := range v {
		if others.Has(m) {
			n++
		}
	}
	return n
}

// QuorumValue returns the highest value that at least quorum voters have reached.
func (v Voters) QuorumValue[T ~uint64](quorum int, reached func(Member) T) T {
	values := make([]T, 0, 16)
	for _, m := range v {
		values = append(values, reached(m))
	}
	slices.Sort(values)
	return values[len(values)-quorum]
}

// HostSet is a set of server hosts.
type HostSet uint64

// Add puts a host in the set.
func (s *HostSet) Add(h protocols.Host) { *s |= 1 << h }

// Has reports whether the host is in the set.
func (s HostSet) Has(h protocols.Host) bool { return s>>h&1 == 1 }

// Len returns the size of the set.
func (s HostSet) Len() int { return bits.OnesCount64(uint64(s)) }
