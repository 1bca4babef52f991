package check

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
)

// dependency is the reason that one transaction must precede another.
type dependency uint8

const (
	writeRead dependency = iota
	readWrite
	writeWrite
	realTime
)

type edge struct {
	from, to opIndex
	kind     dependency
	key      protocols.Key
}

// graph is a directed graph. Its first nodes are the transactions.
type graph struct {
	nodeCount int
	edges     []edge
}

func (g *graph) addEdge(e edge) { g.edges = append(g.edges, e) }

func (g *graph) addNode() opIndex {
	g.nodeCount++
	return opIndex(g.nodeCount - 1)
}

// findCycle returns the edges of a cycle with few transactions, or nil if there is none.
func (g *graph) findCycle() []edge {
	// The edges out of node n are those that out lists from start[n] to start[n+1].
	start, out := make([]int32, g.nodeCount+2), make([]int32, len(g.edges))
	incoming := make([]int32, g.nodeCount)
	for _, e := range g.edges {
		start[e.from+2]++
		incoming[e.to]++
	}
	for n := 2; n < len(start); n++ {
		start[n] += start[n-1]
	}
	for i, e := range g.edges {
		out[start[e.from+1]] = int32(i)
		start[e.from+1]++
	}
	leaving := func(n opIndex) []int32 { return out[start[n]:start[n+1]] }

	// Nodes that nothing precedes are removed until none is left (Kahn, 1962).
	var free []opIndex
	for n, count := range incoming {
		if count == 0 {
			free = append(free, opIndex(n))
		}
	}
	for i := 0; i < len(free); i++ {
		for _, e := range leaving(free[i]) {
			to := g.edges[e].to
			incoming[to]--
			if incoming[to] == 0 {
				free = append(free, to)
			}
		}
	}
	if len(free) == g.nodeCount {
		return nil
	}
	// Each remaining node has a predecessor, so walking back reaches a cycle.
	before, on := make([]opIndex, g.nodeCount), opIndex(0)
	for _, e := range g.edges {
		if incoming[e.from] > 0 {
			before[e.to], on = e.from, e.to
		}
	}
	for range g.nodeCount {
		on = before[on]
	}
	return g.findShortestCycle(on, leaving)
}

// findShortestCycle returns the cycle through a node that passes the fewest transactions.
// A step along the chain of returns is free.
func (g *graph) findShortestCycle(through opIndex, leaving func(opIndex) []int32) (cycle []edge) {
	via := make([]*edge, g.nodeCount)
	for level := []opIndex{through}; via[through] == nil; {
		var next []opIndex
		for i := 0; i < len(level); i++ {
			for _, index := range leaving(level[i]) {
				e := &g.edges[index]
				if via[e.to] != nil {
					continue
				}
				via[e.to] = e
				if e.kind == realTime && e.to > e.from {
					level = append(level, e.to)
				} else {
					next = append(next, e.to)
				}
			}
		}
		level = next
	}
	for at := through; len(cycle) == 0 || at != through; at = via[at].from {
		cycle = append(cycle, *via[at])
	}
	slices.Reverse(cycle)
	return cycle
}
