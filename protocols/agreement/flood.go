package agreement

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Values carries the values that the sender has learnt since its last broadcast.
type Values struct{ New []Value }

// Fields describes the message to the codec.
func (m *Values) Fields(c *wire.Codec) { c.Slice(&m.New, (*wire.Codec).Uint) }

// flood is consensus in a synchronous system with crashes. Of f+1 rounds one has
// no crash, and after that round all the survivors know the same values.
type flood struct {
	Process
	rounds, round int
	known         []Value
	sent          int // known[:sent] have been broadcast
	message       *Values
	next          protocols.Host
}

const sendTimer = startTimer + 1

// NewFlood returns a process that floods for some rounds and decides the minimum value.
func NewFlood(p Process, rounds int) protocols.Node {
	return &flood{Process: p, rounds: rounds, known: []Value{p.Input}}
}

func (f *flood) Timeout(id protocols.TimerID) {
	if id == startTimer && f.round == f.rounds {
		f.Decide(0, slices.Min(f.known), f.round) // includes the last round's messages
		return
	}
	if id == startTimer {
		f.round, f.next = f.round+1, 0
		f.message, f.sent = &Values{slices.Clone(f.known[f.sent:])}, len(f.known)
		f.SetTimer(startTimer, f.Round)
	}
	// A broadcast's sends are spread over half of the round, so a crash can interrupt it.
	if len(f.message.New) > 0 && int(f.next) < f.NodeCount {
		if f.next != f.id() {
			f.Send(protocols.Addr{Host: f.next}, f.message)
		}
		f.next++
		f.SetTimer(sendTimer, f.Round/2/time.Duration(f.NodeCount))
	}
}

func (f *flood) Receive(_ protocols.Addr, m protocols.Message) {
	for _, v := range m.(*Values).New {
		if !slices.Contains(f.known, v) {
			f.known = append(f.known, v)
		}
	}
}
