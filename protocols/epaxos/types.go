package epaxos

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Seq numbers one owner's instances from 1.
type Seq uint64

// Ballot orders the coordinators of one instance. Ballot 0 is the owner's, and ballot b > 0
// belongs to replica b mod n.
type Ballot uint64

// ID identifies an instance.
type ID struct {
	Owner protocols.Host
	Seq   Seq
}

// Fields describes the ID to the codec.
func (id *ID) Fields(c *wire.Codec) {
	c.Uint(&id.Owner)
	c.Uint(&id.Seq)
}

// String gives n2.7 for the seventh instance of the second replica.
func (id ID) String() string { return fmt.Sprintf("%v.%d", id.Owner, id.Seq) }

// Deps is a set of instances, with one entry for each owner. An entry stands for all of that
// owner's instances up to it. It cannot stand for only the last: if that one became a no-op,
// nothing would order the earlier ones. Nil is the empty set.
type Deps []Seq

// Fields describes the set to the codec.
func (d *Deps) Fields(c *wire.Codec) { c.Slice((*[]Seq)(d), (*wire.Codec).Uint) }

// Contains reports whether id is in the set.
func (d Deps) Contains(id ID) bool { return d != nil && id.Seq <= d[id.Owner] }

// add makes d, which must not have been sent, the union of d and other.
func (d Deps) add(other Deps) {
	for owner, seq := range other {
		d[owner] = max(d[owner], seq)
	}
}

// String lists the last instance of each owner.
func (d Deps) String() string {
	var ids []string
	for owner, seq := range d {
		if seq > 0 {
			ids = append(ids, ID{protocols.Host(owner), seq}.String())
		}
	}
	return "{" + strings.Join(ids, " ") + "}"
}

// Phase is how far an instance has come at one replica.
type Phase uint8

// The phases.
const (
	Initial Phase = iota
	PreAccepted
	Accepted
	Committed
)

// String returns the paper's name for the phase.
func (p Phase) String() string {
	return [...]string{"initial", "preaccepted", "accepted", "committed"}[p]
}

// Value is what the replicas agree on for an instance: the paper's cmd and dep.
type Value struct {
	// Noop is the paper's Nop, which has no commands and no dependencies.
	Noop bool
	// Commands may be omitted from a message whose receiver has been sent them.
	Commands []service.Request
	Deps     Deps
}

// Fields describes the value to the codec.
func (v *Value) Fields(c *wire.Codec) {
	c.Bool(&v.Noop)
	c.Structs(&v.Commands)
	v.Deps.Fields(c)
}

// hostSet is a set of replicas. protocols.MaxServers is 64.
type hostSet uint64

func (s hostSet) contains(h protocols.Host) bool { return s&(1<<h) != 0 }
func (s hostSet) with(h protocols.Host) hostSet  { return s | 1<<h }
func (s hostSet) size() int                      { return bits.OnesCount64(uint64(s)) }
