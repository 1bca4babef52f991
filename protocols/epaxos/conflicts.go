package epaxos

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
)

// access is one instance's read or write of a key. Accesses sort by owner, then reads before
// writes, then by Seq.
type access uint64

const (
	seqBits         = 57
	writeBit access = 1 << seqBits
)

func newAccess(id ID, isWrite bool) access {
	a := access(id.Owner)<<(seqBits+1) | access(id.Seq)
	if isWrite {
		a |= writeBit
	}
	return a
}

func (a access) getID() ID     { return ID{protocols.Host(a >> (seqBits + 1)), Seq(a & (writeBit - 1))} }
func (a access) isWrite() bool { return a&writeBit != 0 }

// conflictIndex holds the sorted accesses to each key. Two commands conflict if they share a key
// and one of them writes it.
type conflictIndex map[protocols.Key][]access

func (x conflictIndex) insert(id ID, commands []service.Request) {
	var slab []access // most keys have one access, so their lists share an allocation
	for i := range commands {
		a := newAccess(id, commands[i].Writes())
		for key, end := commands[i].Keys(); key < end; key++ {
			list := x[key]
			position, found := slices.BinarySearch(list, a)
			if found {
				continue
			}
			if list == nil {
				if len(slab) == 0 {
					slab = make([]access, len(commands)-i)
				}
				list, slab = slab[:0:1], slab[1:]
			}
			x[key] = slices.Insert(list, position, a)
		}
	}
}

// removeThrough removes the accesses of the instances in floor from the keys of one of them.
func (x conflictIndex) removeThrough(floor Deps, id ID, commands []service.Request) {
	for i := range commands {
		for key, end := commands[i].Keys(); key < end; key++ {
			list := x[key]
			// The search keeps a hot key's list from being filtered once for each instance.
			if _, found := slices.BinarySearch(list, newAccess(id, commands[i].Writes())); !found {
				continue
			}
			list = slices.DeleteFunc(list, func(a access) bool { return floor.Contains(a.getID()) })
			if len(list) == 0 {
				delete(x, key)
			} else {
				x[key] = list
			}
		}
	}
}

// addConflicts adds to deps every instance that conflicts with commands.
func (x conflictIndex) addConflicts(deps Deps, commands []service.Request) {
	for i := range commands {
		for key, end := commands[i].Keys(); key < end; key++ {
			// Only each owner's last read and last write matter.
			for list := x[key]; len(list) > 0; {
				last := list[len(list)-1]
				id := last.getID()
				if last.isWrite() || commands[i].Writes() {
					deps[id.Owner] = max(deps[id.Owner], id.Seq)
				}
				runStart, _ := slices.BinarySearch(list, last-access(id.Seq))
				list = list[:runStart]
			}
		}
	}
}

// conflictsWith reports whether any instance conflicts with commands.
func (x conflictIndex) conflictsWith(commands []service.Request) bool {
	for i := range commands {
		for key, end := commands[i].Keys(); key < end; key++ {
			if list := x[key]; len(list) > 0 && (commands[i].Writes() || slices.ContainsFunc(list, access.isWrite)) {
				return true
			}
		}
	}
	return false
}

// selectAccesses returns from list the reads or the writes of owner with after < Seq ≤ through.
func selectAccesses(list []access, owner protocols.Host, isWrite bool, after, through Seq) []access {
	start, _ := slices.BinarySearch(list, newAccess(ID{owner, after + 1}, isWrite))
	length, _ := slices.BinarySearch(list[start:], newAccess(ID{owner, through + 1}, isWrite))
	return list[start : start+length]
}
