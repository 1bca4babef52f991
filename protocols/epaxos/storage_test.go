package epaxos

import (
	"testing"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/workloads"
)

// replayEnv implements the methods of protocols.Env that a replay calls.
type replayEnv struct{ protocols.Env }

func (replayEnv) Self() protocols.Addr                       { return protocols.Addr{} }
func (replayEnv) Now() protocols.Time                        { return 0 }
func (replayEnv) SetTimer(protocols.TimerID, protocols.Time) {}
func (replayEnv) Applied(protocols.Index, func() uint64)     {}
func (replayEnv) Executed(int)                               {}

// A recovery can commit an instance with no edge to a conflicting one that is already collected.
// Only the order of the records then orders the two.
func TestReplayExecutesReadyInstancesBeforeNextCommit(t *testing.T) {
	var lastSeq protocols.Seq
	newRecord := func(id ID, phase Phase, deps Deps, keys ...protocols.Key) *InstanceState {
		record := &InstanceState{ID: id, Vote: Vote{Phase: phase, Value: Value{Deps: deps}}}
		for _, key := range keys {
			lastSeq++
			command := protocols.Command{Op: protocols.Put, Key: key, ID: protocols.NewOperationID(0, lastSeq)}
			record.Vote.Value.Commands = append(record.Vote.Value.Commands, service.Request{Command: command})
		}
		return record
	}
	// The fourth record wakes two searches. The older cancels the younger, whose root is n2.1.
	records := []protocols.Record{
		newRecord(ID{0, 1}, Committed, Deps{0, 0, 1, 1, 0}, 1),
		newRecord(ID{1, 1}, Committed, Deps{0, 0, 1, 0, 0}, 2, 3),
		newRecord(ID{2, 1}, Committed, Deps{0, 0, 0, 1, 0}, 1, 2),
		newRecord(ID{3, 1}, PreAccepted, Deps{0, 0, 0, 0, 0}, 4),
		newRecord(ID{4, 1}, Committed, Deps{0, 0, 0, 0, 0}, 3),
	}
	c := &config{quorums: newQuorums(5)}
	c.PeersNearReplica = func(protocols.Host) []protocols.Host { return nil }
	c.NewState = func() protocols.StateMachine { return workloads.NewStore(workloads.Spec{Keys: 5}) }

	r := newReplica(replayEnv{}, c, protocols.Boot{Records: records})

	actual := r.state.Evaluate(&protocols.Command{Op: protocols.Get, Key: 3}).Observed.WriteID
	if expected := protocols.NewOperationID(0, lastSeq); actual != expected {
		t.Errorf("last write of key 3 is %v, expected %v from the last record", actual, expected)
	}
}
