package fuzz_test

import (
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/fuzz"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leaderless"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/session"
)

// restartBug is what a server does wrong after it restarts.
type restartBug int

const (
	noBug restartBug = iota
	readsInitialValues
	failsAssertion
	ignoresRequests
)

// server is a single replica that persists each request before it replies.
type server struct {
	env   protocols.Env
	state *session.StateMachine
	bug   restartBug
	// unsynced holds the clients of the requests that wait for the disk.
	unsynced []protocols.Addr
}

func (s *server) Receive(from protocols.Addr, m protocols.Message) {
	request, ok := m.(*service.Request)
	if !ok || s.bug == ignoresRequests {
		return
	}
	protocols.Assert(s.bug != failsAssertion, "the server has not restarted")
	if from != s.env.Self() {
		s.unsynced = append(s.unsynced, from)
		s.env.Persist(request)
		s.env.SendDurable(s.env.Self(), request)
		return
	}
	result, ok := s.state.Execute(&request.Command, request.FirstIncomplete())
	if s.bug == readsInitialValues {
		result = protocols.Result{}
	}
	if ok {
		s.env.Send(s.unsynced[0], &service.Reply{ID: request.ID, Result: result})
	}
	s.unsynced = s.unsynced[1:]
}

func (*server) Timeout(protocols.TimerID) {}
func (*server) Flush()                    {}

func newProtocol(bug restartBug) protocols.Protocol {
	deploy := func(cfg protocols.Config) (protocols.Deployment, error) {
		d := leaderless.Deploy(cfg, func(env protocols.Env, boot protocols.Boot) protocols.Node {
			s := &server{env: env, state: session.New(env, cfg.NewState())}
			for _, record := range boot.Records {
				request := record.(*service.Request)
				s.state.Execute(&request.Command, request.FirstIncomplete())
			}
			if !boot.Bootstrap {
				s.bug = bug
			}
			return s
		})
		d.Promise.Operations = []protocols.Op{protocols.Get, protocols.Put}
		return d, nil
	}
	return protocols.Protocol{
		Name: "single", Messages: leaderless.Kinds(),
		Configure: func(*protocols.Options) func(protocols.Config) (protocols.Deployment, error) { return deploy },
	}
}

var campaign = fuzz.Campaign{First: 1, Runs: 30, Replicas: 1, Jobs: 2}

func TestCorrectProtocolPasses(t *testing.T) {
	summary, err := fuzz.RunCampaign(t.Context(), newProtocol(noBug), campaign)
	if err != nil || summary.Failure != nil || summary.Schedules != campaign.Runs || summary.Operations == 0 {
		t.Errorf("got %+v and error %v, expected %d passing schedules", summary, err, campaign.Runs)
	}
}

func TestFindShrinkSaveAndReplay(t *testing.T) {
	for bug, property := range map[restartBug]fuzz.Property{
		readsInitialValues: fuzz.Consistency, failsAssertion: fuzz.Invariant, ignoresRequests: fuzz.Liveness,
	} {
		t.Run(string(property), func(t *testing.T) {
			p := newProtocol(bug)
			summary, err := fuzz.RunCampaign(t.Context(), p, campaign)
			if err != nil || summary.Failure == nil || summary.Failure.Property != property {
				t.Fatalf("got %+v and error %v, expected a failure of %s", summary.Failure, err, property)
			}

			original, shrunk := summary.Failure, fuzz.Shrink(t.Context(), p, summary.Failure)
			faults := shrunk.Spec.Faults
			if len(faults) != 1 || faults[0].Kind != fault.Crash || shrunk.Spec.Duration >= original.Spec.Duration {
				t.Errorf("shrank %v with %d faults to %v with %+v, expected a shorter run with one crash",
					original.Spec.Duration, len(original.Spec.Faults), shrunk.Spec.Duration, faults)
			}

			e, err := experiment.Parse(experiment.EncodeSpec("failure", shrunk.Spec), []protocols.Protocol{p})
			if err != nil {
				t.Fatal(err)
			}
			runs, err := harness.Run(t.Context(), e.Jobs, harness.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if r := runs[0]; r.Verdict != check.Violation || r.Reason != shrunk.String() {
				t.Errorf("the replay gave %s: %q, expected a violation: %q", r.Verdict, r.Reason, shrunk.String())
			}

			transcript, err := fuzz.RecordTranscript(t.Context(), p, shrunk, 10_000)
			if err != nil || !strings.Contains(transcript, "== crash n1") ||
				!strings.Contains(transcript, shrunk.Reason) {
				t.Errorf("got error %v and a transcript without the crash or the reason:\n%s", err, transcript)
			}
		})
	}
}
