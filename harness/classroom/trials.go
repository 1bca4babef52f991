package classroom

import (
	"fmt"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/agreement"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Size is the number of processes, of faulty ones, and of rounds of a synchronous algorithm.
type Size struct{ Nodes, Faulty, Rounds int }

func newTrial(s Size, seed uint64) (*Trial, *protocols.Rand) {
	t := &Trial{
		Seed: seed, Inputs: make([]agreement.Value, s.Nodes), Faults: make([]string, s.Nodes), Instances: 1,
		round: 4 * minDelay, jitter: minDelay / 2, label: wire.Name,
		formatValue: func(v agreement.Value) string { return fmt.Sprint(v) },
	}
	t.timeout = time.Duration(s.Rounds+1) * t.round
	r := protocols.NewRand(seed, "classroom", 0)
	for h, v := range r.Perm(s.Nodes) {
		t.Inputs[h] = agreement.Value(v + 1)
	}
	t.valid = func(_ protocols.Host, v agreement.Value) bool { return slices.Contains(t.Inputs, v) }
	return t, r
}

func (t *Trial) crash(h int, at time.Duration) {
	t.Faults[h] = "crashes"
	targets := [][]fault.Target{{fault.Target(protocols.Host(h).String())}}
	t.schedule = append(t.schedule, fault.Fault{Kind: fault.Crash, At: at, Targets: targets})
}

// LivelockTimeout ends a trial whose proposers have no back-off, for which Paxos does not
// guarantee termination.
const LivelockTimeout = 200 * time.Millisecond

// Paxos generates a trial in which the first processes propose. One proposer is always correct.
func Paxos(s Size, seed uint64, proposers int, policy agreement.Policy) *Trial {
	t, r := newTrial(s, seed)
	t.round, t.jitter, t.timeout = 2*minDelay, minDelay, time.Minute
	t.mayLivelock = policy == agreement.NoBackOff && proposers > 1
	if t.mayLivelock {
		t.timeout = LivelockTimeout
	}
	correctProposer := r.IntN(proposers)
	for _, h := range slices.DeleteFunc(r.Perm(s.Nodes), func(h int) bool { return h == correctProposer })[:s.Faulty] {
		t.crash(h, protocols.UniformDuration(r, 0, 8*t.round))
	}
	t.valid = func(_ protocols.Host, v agreement.Value) bool { return slices.Contains(t.Inputs[:proposers], v) }
	t.node = func(p agreement.Process) protocols.Node {
		return agreement.NewPaxos(p, int(p.Self().Host) < proposers, policy)
	}
	return t
}

// WithDelayedMessages delays half of a trial's messages by up to ten rounds. A proposer can
// then miss that a value has been chosen, which tests the safety of Paxos.
func (t *Trial) WithDelayedMessages() *Trial {
	t.schedule = append(t.schedule, fault.Fault{
		Kind: fault.Reorder, For: LivelockTimeout, Probability: 0.5, By: 10 * t.round,
		Targets: [][]fault.Target{{fault.All}},
	})
	return t
}

// Flood generates a trial whose crashes fall within broadcasts. In half of the trials they
// are the worst for the algorithm: one a round, each of the only process that knows
// the least value, just after it has sent to the next.
func Flood(s Size, seed uint64) *Trial {
	t, r := newTrial(s, seed)
	step := t.round / 2 / time.Duration(s.Nodes)
	if r.IntN(2) == 0 {
		for _, h := range r.Perm(s.Nodes)[:s.Faulty] {
			t.crash(h, time.Duration(r.IntN(s.Rounds))*t.round+protocols.UniformDuration(r, 0, t.round/2))
		}
	} else {
		slices.Sort(t.Inputs)
		for h := range s.Faulty {
			t.crash(h, time.Duration(h)*t.round+time.Duration(h+1)*step+step/2)
		}
	}
	t.label = func(m protocols.Message) string {
		if slices.Contains(m.(*agreement.Values).New, 1) {
			return "carries 1, the least value"
		}
		return "other values"
	}
	t.node = func(p agreement.Process) protocols.Node { return agreement.NewFlood(p, s.Rounds) }
	return t
}

// Generals generates the traitors and what they do. With interactive, every general commands an instance.
func Generals(s Size, seed uint64, signed, interactive bool) *Trial {
	t, r := newTrial(s, seed)
	if interactive {
		t.Instances = s.Nodes
	}
	config := agreement.GeneralsConfig{
		Signed: signed, Rounds: s.Rounds, Commanders: t.Instances,
		Behaviors: make([]agreement.Behavior, s.Nodes),
	}
	behaviors := []agreement.Behavior{agreement.Lies, agreement.Equivocates, agreement.Silent}
	for i, h := range r.Perm(s.Nodes) {
		t.Inputs[h] = agreement.Value(r.IntN(2))
		if i < s.Faulty {
			config.Behaviors[h] = behaviors[r.IntN(3)]
			t.Faults[h] = string(config.Behaviors[h])
		}
	}
	t.valid = func(commander protocols.Host, v agreement.Value) bool {
		return t.Faults[commander] != "" || v == t.Inputs[commander]
	}
	t.formatValue = func(v agreement.Value) string {
		return [...]string{agreement.Retreat: "retreat", agreement.Attack: "attack"}[v]
	}
	t.label = func(m protocols.Message) string { return t.formatValue(m.(*agreement.Order).Value) }
	t.node = func(p agreement.Process) protocols.Node { return agreement.NewGeneral(p, config) }
	return t
}

// OralMessageCount returns the message count of one instance of OM, which is O(n^rounds).
func OralMessageCount(s Size) (total float64) {
	for round, messages := 1, 1.0; round <= s.Rounds; round++ {
		messages *= float64(max(s.Nodes-round, 0))
		total += messages
	}
	return total
}
