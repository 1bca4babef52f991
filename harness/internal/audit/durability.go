package audit

import (
	"slices"

	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/protocols"
)

// durabilityEnv is the Env of an audited log. For a protocols.VoteReporter, it checks that a
// restart would recover the vote that each SendDurable depends on.
type durabilityEnv struct {
	protocols.Env
	replica *logReplica
	group   protocols.Group
	open    protocols.OpenLog
	// boot is what a restart would find once all writes were durable.
	boot protocols.Boot
	// checked is the last vote that was found in boot.Records.
	checked protocols.Vote
}

func (e *durabilityEnv) Persist(r protocols.Record) {
	e.boot.Records = append(e.boot.Records, r)
	e.Env.Persist(r)
}

func (e *durabilityEnv) Checkpoint(records []protocols.Record) {
	e.boot.Records = slices.Clone(records)
	e.Env.Checkpoint(records)
}

func (e *durabilityEnv) StartCheckpoint(records []protocols.Record) {
	e.boot.Records = slices.Clone(records)
	e.Env.StartCheckpoint(records)
}

func (e *durabilityEnv) SendDurable(to protocols.Addr, m protocols.Message) {
	if log, ok := e.replica.Log.(protocols.VoteReporter); ok && log.CurrentVote() != e.checked {
		e.checked = log.CurrentVote()
		if recovered := e.recoverVote(); recovered != e.checked {
			e.replica.failf("SendDurable with the vote %+v, but a restart would recover %+v", e.checked, recovered)
		}
	}
	e.Env.SendDurable(to, m)
}

// recoverVote opens a second replica from the records, on a host that is connected to nothing.
func (e *durabilityEnv) recoverVote() protocols.Vote {
	var log protocols.Log
	node := protocols.NodeSpec{New: func(env protocols.Env, _ protocols.Boot) protocols.Node {
		log = e.open(env, e.group, nullApp{}, e.boot)
		return log
	}}
	host.Start(host.Config{ID: e.replica.host, Nodes: []protocols.NodeSpec{node}}, nullRuntime{}, nil, 0)
	return log.(protocols.VoteReporter).CurrentVote()
}

type nullRuntime struct{}

func (nullRuntime) Now() protocols.Time                                { return 0 }
func (nullRuntime) Transmit(host.Envelope)                             {}
func (nullRuntime) Append(protocols.Port, protocols.Record) int        { return 0 }
func (nullRuntime) Replace(protocols.Port, []protocols.Record) int     { return 0 }
func (nullRuntime) StartCheckpoint(protocols.Port, []protocols.Record) {}
func (nullRuntime) Executed(int)                                       {}
func (nullRuntime) Report(host.Report)                                 {}

type nullApp struct{}

func (nullApp) Lead(protocols.Epoch)                    {}
func (nullApp) StepDown()                               {}
func (nullApp) Commit(protocols.Index, protocols.Entry) {}
func (nullApp) ReadsReady(protocols.ReadSequence)       {}
func (nullApp) Snapshot() protocols.Blob                { return protocols.Blob{} }
func (nullApp) Restore(protocols.Blob)                  {}
