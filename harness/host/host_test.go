package host

import (
	"slices"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

type testMessage struct{ ID uint64 }

func (m *testMessage) Fields(c *wire.Codec) { c.Uint(&m.ID) }

// recordingRuntime records the IDs of the transmitted messages. The embedded
// interface is nil: a test that reaches another method panics.
type recordingRuntime struct {
	Runtime
	now         protocols.Time
	transmitted []uint64
}

func (r *recordingRuntime) Now() protocols.Time                                { return r.now }
func (r *recordingRuntime) Append(protocols.Port, protocols.Record) int        { return 1 }
func (r *recordingRuntime) Replace(protocols.Port, []protocols.Record) int     { return 1 }
func (r *recordingRuntime) StartCheckpoint(protocols.Port, []protocols.Record) {}

func (r *recordingRuntime) Transmit(e Envelope) {
	r.transmitted = append(r.transmitted, e.Message.(*testMessage).ID)
}

type timerNode struct {
	protocols.Node
	onTimeout func(protocols.TimerID)
}

func (n *timerNode) Timeout(id protocols.TimerID) { n.onTimeout(id) }

// testHost is a host with two nodes, whose environments the test calls directly.
type testHost struct {
	*Host
	t       *testing.T
	runtime recordingRuntime
	node    timerNode
	envs    []protocols.Env
}

func startTestHost(t *testing.T, durable bool) *testHost {
	h := &testHost{t: t}
	spec := protocols.NodeSpec{New: func(env protocols.Env, _ protocols.Boot) protocols.Node {
		h.envs = append(h.envs, env)
		return &h.node
	}}
	h.Host = Start(Config{Nodes: []protocols.NodeSpec{spec, spec}, Durable: durable}, &h.runtime, nil, 0)
	return h
}

func (h *testHost) persist(port int) { h.envs[port].Persist(&testMessage{}) }

func (h *testHost) sendDurable(port int, id uint64) {
	h.envs[port].SendDurable(protocols.Addr{Host: 1}, &testMessage{id})
}

func (h *testHost) requireTransmitted(expected ...uint64) {
	h.t.Helper()
	if !slices.Equal(h.runtime.transmitted, expected) {
		h.t.Fatalf("transmitted %v, expected %v", h.runtime.transmitted, expected)
	}
}

func (h *testHost) requirePendingSync(expected bool) WriteSequence {
	h.t.Helper()
	sequence, pending := h.PendingSync()
	if pending != expected {
		h.t.Fatalf("PendingSync = %v, expected %v", pending, expected)
	}
	return sequence
}

func TestOneSyncReleasesCoveredMessagesInOrder(t *testing.T) {
	h := startTestHost(t, true)
	for id := range uint64(3) {
		h.persist(int(id % 2))
		h.sendDurable(int(id%2), id)
	}
	h.requireTransmitted()
	h.CompleteSync(h.requirePendingSync(true))
	h.requireTransmitted(0, 1, 2)
	h.requirePendingSync(false)
	h.sendDurable(0, 3)
	h.requireTransmitted(0, 1, 2, 3)
}

func TestWriteDuringSyncWaitsForNextSync(t *testing.T) {
	h := startTestHost(t, true)
	h.persist(0)
	h.sendDurable(0, 1)
	first := h.requirePendingSync(true)
	h.persist(0)
	h.sendDurable(0, 2)
	h.CompleteSync(first)
	h.requireTransmitted(1)
	h.CompleteSync(h.requirePendingSync(true))
	h.requireTransmitted(1, 2)
}

func TestSendDurableWaitsOnlyForOwnWrites(t *testing.T) {
	h := startTestHost(t, true)
	h.persist(0)
	h.sendDurable(1, 1)
	h.envs[0].Send(protocols.Addr{Host: 1}, &testMessage{2})
	h.requireTransmitted(1, 2)
	h.requirePendingSync(false)
}

func TestCheckpointCountsAsWrite(t *testing.T) {
	h := startTestHost(t, true)
	h.envs[0].Checkpoint([]protocols.Record{&testMessage{}})
	h.sendDurable(0, 1)
	h.requireTransmitted()
	h.CompleteSync(h.requirePendingSync(true))
	h.requireTransmitted(1)
}

func TestNonDurableHostHoldsNothing(t *testing.T) {
	h := startTestHost(t, false)
	h.persist(0)
	h.sendDurable(0, 1)
	h.requireTransmitted(1)
	h.requirePendingSync(false)
}

func TestTimersFireByDeadlineThenByOrderOfSetting(t *testing.T) {
	h := startTestHost(t, true)
	env := h.envs[0]
	var fired []protocols.TimerID
	h.node.onTimeout = func(id protocols.TimerID) {
		fired = append(fired, id)
		env.SetTimer(id, 0) // must wait for the next batch
	}
	for id, delay := range []time.Duration{1, 5, 3, 2, 9} {
		env.SetTimer(protocols.TimerID(id), delay)
	}
	env.SetTimer(0, 5)
	env.StopTimer(3)
	h.runtime.now = 5
	h.FireExpiredTimers(0)
	if expected := []protocols.TimerID{2, 1, 0}; !slices.Equal(fired, expected) {
		t.Errorf("fired timers %v, expected %v", fired, expected)
	}
}
