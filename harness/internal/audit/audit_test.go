package audit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leaderless"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/raft"
	"github.com/quorumlab/quorumlab/workloads"
)

func parseSpec(t *testing.T, p protocols.Protocol, faults string) trial.Spec {
	t.Helper()
	text := "{warmup: 0s, duration: 200ms, drain: 2s, clients: {count: 3, rate: 200}, faults: [" + faults + "]}"
	e, err := experiment.Parse(text, []protocols.Protocol{p}, "protocols="+p.Name)
	if err != nil {
		t.Fatal(err)
	}
	return e.Jobs[0].Spec
}

func newTestAuditor(t *testing.T) *auditor {
	t.Helper()
	p := service.Over(raft.Log())
	a, _, err := newAuditor(parseSpec(t, p, ""), p)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// requireViolation requires that violation contains expected, or that both are empty.
func requireViolation(t *testing.T, violation, expected string) {
	t.Helper()
	if !strings.Contains(violation, expected) || expected == "" && violation != "" {
		t.Errorf("got the violation %q, expected %q", violation, expected)
	}
}

func recoverViolation(run func()) (violation string) {
	defer func() {
		if r := recover(); r != nil {
			violation = fmt.Sprint(r)
		}
	}()
	run()
	return ""
}

// scriptedLog is a Log whose calls to its App a test makes.
type scriptedLog struct {
	protocols.Node
	app     protocols.App
	audited protocols.Log
	rejects bool
}

func (l *scriptedLog) Propose(protocols.Entry) bool { return !l.rejects }
func (l *scriptedLog) propose(entry int)            { l.audited.Propose(newEntry(entry)) }

func (l *scriptedLog) commit(index protocols.Index, entry int) { l.app.Commit(index, newEntry(entry)) }

// leadAndCommit leads epoch 1, and commits the entries 1 to count at the same indexes.
func (l *scriptedLog) leadAndCommit(count int) {
	l.app.Lead(1)
	for entry := 1; entry <= count; entry++ {
		l.propose(entry)
		l.commit(protocols.Index(entry), entry)
	}
}

func newEntry(number int) protocols.Entry { return &service.Busy{ID: protocols.OperationID(number)} }

func openScriptedLog(a *auditor, id protocols.Host) *scriptedLog {
	l := &scriptedLog{}
	open := a.Log(func(_ protocols.Env, _ protocols.Group, app protocols.App, _ protocols.Boot) protocols.Log {
		l.app = app
		return l
	})
	node := protocols.NodeSpec{New: func(env protocols.Env, boot protocols.Boot) protocols.Node {
		l.audited = open(env, protocols.Group{}, nullApp{}, boot)
		return l.audited
	}}
	host.Start(host.Config{ID: id, Nodes: []protocols.NodeSpec{node}}, nil, nil, 0)
	return l
}

func TestLogContract(t *testing.T) {
	for expected, script := range map[string]func(a, b *scriptedLog){
		"": func(a, b *scriptedLog) {
			a.leadAndCommit(2)
			a.app.StepDown()
			b.app.Restore(a.app.Snapshot())
			b.app.Lead(2)
			b.propose(3)
			b.commit(4, 3)
			a.commit(4, 3)
		},
		"Propose returned true":     func(a, _ *scriptedLog) { a.propose(1) },
		"Propose returned false":    func(a, _ *scriptedLog) { a.rejects = true; a.leadAndCommit(1) },
		"epochs start at 1":         func(a, _ *scriptedLog) { a.app.Lead(0) },
		"Lead(2) without StepDown":  func(a, _ *scriptedLog) { a.app.Lead(1); a.app.Lead(2) },
		"n1 has already led":        func(a, b *scriptedLog) { a.app.Lead(1); b.app.Lead(1) },
		"but index 1 is committed":  func(a, b *scriptedLog) { a.leadAndCommit(1); b.app.Lead(2) },
		"StepDown without Lead":     func(a, _ *scriptedLog) { a.app.StepDown() },
		"indexes must increase":     func(a, _ *scriptedLog) { a.leadAndCommit(1); a.commit(1, 1) },
		"another replica committed": func(a, b *scriptedLog) { a.leadAndCommit(1); b.commit(1, 2) },
		"skips the entry at 1":      func(a, b *scriptedLog) { a.leadAndCommit(1); a.propose(2); b.commit(2, 2) },
		"not the next proposal":     func(a, _ *scriptedLog) { a.app.Lead(1); a.propose(1); a.commit(1, 2) },
		"the next proposal of epoch 2": func(a, b *scriptedLog) {
			a.app.Lead(1)
			a.propose(1)
			b.app.Lead(2)
			a.commit(1, 1)
		},
		"that no replica has taken": func(a, _ *scriptedLog) { a.app.Restore(protocols.Blob{Data: []byte{1}}) },
	} {
		auditor := newTestAuditor(t)
		a, b := openScriptedLog(auditor, 0), openScriptedLog(auditor, 1)
		requireViolation(t, recoverViolation(func() { script(a, b) }), expected)
	}
}

func TestOrderOfWrites(t *testing.T) {
	for _, test := range []struct {
		op protocols.Op
		// orders holds the operations that each replica applies to one key.
		orders   [][]protocols.OperationID
		expected string
	}{
		{protocols.Increment, [][]protocols.OperationID{{1, 2, 3}, {1, 2}, {1, 2, 3, 4}}, ""},
		{protocols.Put, [][]protocols.OperationID{{1, 2, 3}, {1, 3}, {2, 4}}, ""},
		{protocols.Put, [][]protocols.OperationID{{1, 1}}, "applied twice"},
		{protocols.Put, [][]protocols.OperationID{{1, 2, 1}}, "applied twice"},
		{protocols.Put, [][]protocols.OperationID{{1, 2, 3}, {3, 1}}, "was applied before it"},
		{protocols.Put, [][]protocols.OperationID{{1, 2}, {2, 3}, {3, 1}}, "was applied before it"},
		{protocols.Increment, [][]protocols.OperationID{{1, 2, 3}, {1, 3}}, "but first read that of c1.2"},
	} {
		a := newTestAuditor(t)
		requireViolation(t, recoverViolation(func() {
			for replica, order := range test.orders {
				a.starting = &replicaID{host: protocols.Host(replica)}
				s := a.State(workloads.NewStore(workloads.Default()))
				for _, id := range order {
					s.Apply(&protocols.Command{Op: test.op, ID: id})
				}
			}
		}), test.expected)
	}
}

// faultyApp drops a log's commits, and faultyLog reports the initial members for ever.
type (
	faultyApp struct{ protocols.App }
	faultyLog struct {
		protocols.Log
		members []protocols.Member
	}
)

func (faultyApp) Commit(protocols.Index, protocols.Entry) {}
func (l faultyLog) Members() []protocols.Member           { return l.members }
func (l faultyLog) Unwrap() protocols.Log                 { return l.Log }

// wrapRaft returns Raft under the standard service, with wrap around each replica's OpenLog.
func wrapRaft(wrap func(protocols.OpenLog) protocols.OpenLog) protocols.Protocol {
	log := raft.Log()
	configure := log.Configure
	log.Configure = func(o *protocols.Options) func(protocols.Config) (protocols.LogPlan, error) {
		newPlan := configure(o)
		return func(cfg protocols.Config) (protocols.LogPlan, error) {
			plan, err := newPlan(cfg)
			plan.Open = wrap(plan.Open)
			return plan, err
		}
	}
	return service.Over(log)
}

func dropCommitsFrom(firstHost protocols.Host) protocols.Protocol {
	return wrapRaft(func(open protocols.OpenLog) protocols.OpenLog {
		return func(env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot) protocols.Log {
			if env.Self().Host >= firstHost {
				app = faultyApp{app}
			}
			return open(env, g, app, boot)
		}
	})
}

func freezeMembers(open protocols.OpenLog) protocols.OpenLog {
	return func(env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot) protocols.Log {
		return faultyLog{open(env, g, app, boot), []protocols.Member{{Host: 0}, {Host: 1}, {Host: 2}}}
	}
}

// forgetfulEnv drops the records of a term without a vote, as when it is learned from a heartbeat.
type forgetfulEnv struct{ protocols.Env }

func (e forgetfulEnv) Persist(r protocols.Record) {
	if state, ok := r.(*raft.HardState); !ok || state.Voted {
		e.Env.Persist(r)
	}
}

func forgetTerms(open protocols.OpenLog) protocols.OpenLog {
	return func(env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot) protocols.Log {
		return open(forgetfulEnv{env}, g, app, boot)
	}
}

// localReplica executes requests on its own store, and replicates nothing.
type localReplica struct {
	env   protocols.Env
	store protocols.StateMachine
	// reportsDigest makes it report each state as that of index 1.
	reportsDigest bool
}

func (r localReplica) Receive(from protocols.Addr, m protocols.Message) {
	if request, ok := m.(*service.Request); ok {
		r.env.Send(from, &service.Reply{ID: request.ID, Result: r.store.Apply(&request.Command)})
		if r.reportsDigest {
			r.env.Applied(1, r.store.Digest)
		}
	}
}

func (localReplica) Timeout(protocols.TimerID) {}
func (localReplica) Flush()                    {}

func newLocalProtocol(promise protocols.Promise, reportsDigest bool) protocols.Protocol {
	deploy := func(cfg protocols.Config) (protocols.Deployment, error) {
		d := leaderless.Deploy(cfg, func(env protocols.Env, _ protocols.Boot) protocols.Node {
			return localReplica{env, cfg.NewState(), reportsDigest}
		})
		d.Promise = promise
		return d, nil
	}
	return protocols.Protocol{
		Name: "local", Messages: leaderless.Kinds(),
		Configure: func(*protocols.Options) func(protocols.Config) (protocols.Deployment, error) { return deploy },
	}
}

func TestRefusedMembershipIsNoViolation(t *testing.T) {
	p := service.Over(raft.Log())
	e, err := experiment.Parse(`{protocols: [{use: raft, minority_add: true}], duration: 200ms, clients: {rate: 100},
  faults: [{at: 100ms, members: [n2, n4, n5]}]}`, []protocols.Protocol{p})
	if err != nil {
		t.Fatal(err)
	}
	if notes := strings.Join(e.Notes, "; "); !strings.Contains(notes, "to [n2 n4 n5] is refused by raft") {
		t.Errorf("got the notes %q, expected the refusal", notes)
	}
	_, outcome, err := Run(t.Context(), e.Jobs[0].Spec, p, sim.Options{})
	if err != nil {
		t.Fatal(err)
	}
	requireViolation(t, strings.Join(outcome.Violations, "; "), "")
}

func TestRun(t *testing.T) {
	for _, test := range []struct {
		protocol         protocols.Protocol
		faults, expected string
		isLiveness       bool
	}{
		{service.Over(raft.Log()), "{at: 50ms, crash: n3}", "", false},
		{wrapRaft(forgetTerms), "{at: 0s, isolate: n3, for: 100ms}, {at: 10ms, transfer: n2}", "would recover", false},
		{dropCommitsFrom(0), "", "no progress", true},
		{dropCommitsFrom(2), "", "n3 has applied index 0", true},
		{wrapRaft(freezeMembers), "{at: 50ms, members: [n1, n2]}", "the members are [n1 n2 n3]", true},
		{wrapRaft(freezeMembers), "{at: 50ms, wipe: n2}", "n2 has not rejoined", true},
		{newLocalProtocol(protocols.Promise{}, false), "{at: 50ms, crash: leader}", "stores of n2 and n3 differ", true},
		{newLocalProtocol(protocols.Promise{}, true), "", "different states at index 1", false},
		{newLocalProtocol(protocols.Promise{PartialReplicas: true}, false), "", "", false},
	} {
		_, outcome, err := Run(t.Context(), parseSpec(t, test.protocol, test.faults), test.protocol, sim.Options{})
		if err != nil {
			t.Fatal(err)
		}
		requireViolation(t, strings.Join(outcome.Violations, "; "), test.expected)
		if outcome.LivenessViolated != test.isLiveness {
			t.Errorf("%q: LivenessViolated is %t, expected %t",
				test.expected, outcome.LivenessViolated, test.isLiveness)
		}
	}
}
