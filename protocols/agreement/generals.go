package agreement

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// The generals' two orders. A missing one counts as Retreat.
const (
	Retreat Value = iota
	Attack
)

// Order is a value with the generals that it has passed through, a byte each, the
// commander first. With signatures, each of those has signed it.
type Order struct {
	Value Value
	Path  []byte
}

// Fields describes the message to the codec.
func (m *Order) Fields(c *wire.Codec) {
	c.Uint(&m.Value)
	c.Bytes(&m.Path)
}

// Behavior is what a general does to the orders that it should send.
type Behavior string

// The behaviours.
const (
	Loyal       Behavior = ""
	Lies        Behavior = "lies"
	Equivocates Behavior = "equivocates"
	Silent      Behavior = "stays silent"
)

// GeneralsConfig holds the parameters that all generals share.
type GeneralsConfig struct {
	// Signed chooses the algorithm SM over OM, both from Lamport, Shostak and
	// Pease, "The Byzantine Generals Problem" (1982).
	Signed bool
	Rounds int
	// Commanders is how many generals, from the first, command an instance. With
	// all of them, the decisions together are interactive consistency.
	Commanders int
	// Behaviors holds each general's behaviour. Only traitors read those of others.
	Behaviors []Behavior
}

type general struct {
	Process
	GeneralsConfig
	round int
	// received holds the value that arrived by each path, and toRelay the new signed orders.
	received map[string]Value
	toRelay  []*Order
	// signed holds, for each commander, which of the two orders carried its signature.
	signed [][2]bool
}

// NewGeneral returns one general.
func NewGeneral(p Process, a GeneralsConfig) protocols.Node {
	return &general{Process: p, GeneralsConfig: a, received: map[string]Value{}, signed: make([][2]bool, a.Commanders)}
}

func (g *general) Receive(_ protocols.Addr, m protocols.Message) {
	order := m.(*Order)
	if !g.Signed {
		g.received[string(order.Path)] = order.Value
	} else if seen := &g.signed[order.Path[0]][order.Value]; !*seen {
		*seen, g.toRelay = true, append(g.toRelay, order)
	}
}

// Timeout ends a round. In the next, each general relays what it received.
func (g *general) Timeout(protocols.TimerID) {
	if g.round == g.Rounds {
		for commander := range protocols.Host(g.Commanders) {
			g.Decide(commander, g.choose(commander), g.round)
		}
		return
	}
	if g.round == 0 && int(g.id()) < g.Commanders {
		g.relay(g.Input, nil)
	}
	for _, order := range g.toRelay {
		g.relay(order.Value, order.Path)
	}
	for commander := 0; commander < g.Commanders && g.round > 0 && !g.Signed; commander++ {
		g.relayOral([]byte{byte(commander)})
	}
	g.round, g.toRelay = g.round+1, nil
	g.SetTimer(startTimer, g.Round)
}

// forEachExtension calls visit with each extension of path by a general other than this one.
func (g *general) forEachExtension(path []byte, visit func([]byte)) {
	for next := range byte(g.NodeCount) {
		if next != byte(g.id()) && !slices.Contains(path, next) {
			visit(append(slices.Clip(path), next))
		}
	}
}

// relayOral relays the value received, or Retreat, for every path of the last round.
func (g *general) relayOral(path []byte) {
	if path[0] == byte(g.id()) {
		return
	} else if len(path) == g.round {
		g.relay(g.received[string(path)], path)
	} else {
		g.forEachExtension(path, g.relayOral)
	}
}

func (g *general) relay(v Value, path []byte) {
	// Traitors can sign for each other, but nobody can change what a loyal general signed.
	forgeable := !g.Signed || !slices.ContainsFunc(path, func(h byte) bool { return g.Behaviors[h] == Loyal })
	behavior, path := g.Behaviors[g.id()], append(slices.Clip(path), byte(g.id()))
	g.forEachExtension(path, func(longer []byte) {
		sentValue := v
		if behavior == Lies || behavior == Equivocates && g.Rand().IntN(2) == 0 {
			sentValue = 1 - v
		}
		if behavior != Silent && (sentValue == v || forgeable) {
			g.Send(protocols.Addr{Host: protocols.Host(longer[len(path)])}, &Order{sentValue, path})
		}
	})
}

func (g *general) choose(commander protocols.Host) Value {
	switch {
	case commander == g.id():
		return g.Input
	case !g.Signed:
		return g.majority([]byte{byte(commander)})
	case g.signed[commander] == [2]bool{Attack: true}:
		return Attack
	}
	return Retreat // none, or both: the commander is a traitor, and every loyal general knows
}

// majority is OM's recursion: over the value received by path and those that others relayed.
func (g *general) majority(path []byte) Value {
	attacks, voteCount := int(g.received[string(path)]), 1
	if len(path) < g.Rounds {
		g.forEachExtension(path, func(longer []byte) {
			attacks += int(g.majority(longer))
			voteCount++
		})
	}
	if 2*attacks > voteCount {
		return Attack
	}
	return Retreat
}
