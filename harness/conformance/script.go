package conformance

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/audit"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
	"github.com/quorumlab/quorumlab/workloads"
)

var (
	operationsByName = map[string]protocols.Op{
		"get": protocols.Get, "put": protocols.Put, "increment": protocols.Increment,
	}
	timersByName = map[string]protocols.TimerID{
		"election": parts.ElectionTimer, "heartbeat": parts.HeartbeatTimer, "retry": protocols.ServiceTimers,
	}
)

// Transcripts runs the scripts in a directory, and compares what happens with what
// they record; go test -rewrite updates the recording. The Log contract and
// linearizability are checked throughout. A script has these directives:
//
//	cluster protocols=(A, B) replicas=N spares=N OPTION=VALUE...
//	play     steps, one a line, with the first protocol's transcript below them
//	quietly  the same, showing only leaders and answers
//
// A cluster starts with n1 leading, and with clients c1 to c3; without a leader, c1 uses n1, c2 uses
// n2 and c3 uses n3. The steps are:
//
//	c1 put k1 7, c1 get k1, c1 increment k1 1, c1 transact k0+=5 k1
//	deliver FROM TO [TYPE], drop FROM TO [TYPE]   one hop; * is any host
//	settle [HOST...]                              until no message is in flight, among these hosts or all
//	stand HOST                                    an election timeout passes, and its timer fires
//	fire HOST election|heartbeat|retry|TIMER [PORT], wait DURATION
//	crash HOST, restart HOST, wipe HOST, stall HOST, sync HOST
//	transfer HOST TO, members HOST [MEMBER...]
//	expect HOST leads|follows, expect CLIENT waits|done|fast|NUMBER...
func Transcripts(t *testing.T, dir string, offered ...protocols.Protocol) {
	t.Helper()
	datadriven.Walk(t, dir, func(t *testing.T, path string) {
		var envs []*interactionEnv
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "cluster" {
				envs = newInteractionEnvs(t, d, offered)
				return "ok"
			}
			for _, s := range envs {
				s.out.Reset()
				for line := range strings.Lines(d.Input) {
					if err := s.runStep(strings.Fields(line)); err != nil {
						d.Fatalf(t, "%s: %s: %v\n%s", s.cluster.Protocol, strings.TrimSpace(line), err, &s.out)
					}
				}
			}
			var output strings.Builder
			for line := range strings.Lines(envs[0].out.String()) {
				if d.Cmd != "quietly" || strings.HasPrefix(line, "==") {
					output.WriteString(line)
				}
			}
			return output.String()
		})
	})
}

func newInteractionEnvs(t *testing.T, d *datadriven.TestData, offered []protocols.Protocol) (envs []*interactionEnv) {
	spec := trial.Spec{
		Duration: time.Hour, Replicas: make([]trial.Site, 3), Network: trial.UniformNetwork(0),
		Workload: workloads.Default(),
		Clients:  trial.Clients{Count: 3, Sites: []trial.Site{0}, PerHost: 1},
	}
	spec.Workload.ValueSize = distribution.Constant(0)
	names := []string{offered[0].Name}
	// No timer fires by itself, so by default clients are notified of a new leader.
	spec.Choices = append(spec.Choices, protocols.OptionValue{Name: "notify_clients", Value: "true"})
	for _, arg := range d.CmdArgs {
		switch n, _ := strconv.Atoi(arg.Vals[0]); arg.Key {
		case "protocols":
			names = arg.Vals
		case "replicas":
			spec.Replicas = make([]trial.Site, n)
		case "spares":
			spec.Spares = make([]trial.Site, n)
		default:
			spec.Choices = append(spec.Choices, protocols.OptionValue{Name: arg.Key, Value: arg.Vals[0]})
		}
	}
	for _, spec.Protocol = range names {
		p := offered[slices.IndexFunc(offered, func(p protocols.Protocol) bool { return p.Name == spec.Protocol })]
		c, err := audit.NewCluster(spec, p)
		if err != nil {
			d.Fatalf(t, "%v", err)
		}
		envs = append(envs, newInteractionEnv(c))
	}
	return envs
}

// runStep runs one step. It returns the panic of an invalid step or a violated invariant.
func (s *interactionEnv) runStep(words []string) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	switch verb := words[0]; verb {
	case "deliver":
		if s.deliver(s.matchMessages(words[1:])) == 0 {
			return fmt.Errorf("no message in flight matches %q", words[1:])
		}
	case "drop":
		s.removeMessages(s.matchMessages(words[1:]))
	case "settle":
		among := func(h protocols.Host) bool {
			return len(words) == 1 || slices.Contains(words, s.cluster.Hosts[h].Name)
		}
		s.stabilize(func(e *host.Envelope) bool { return among(e.From.Host) && among(e.To.Host) })
	case "wait":
		s.now += must(time.ParseDuration(words[1]))
	case "expect":
		actual, expected := s.findHost(words[1]).describeState(words[2]), strings.Join(words[2:], " ")
		if actual != expected {
			return fmt.Errorf("got %q, expected %q", actual, expected)
		}
	case "c1", "c2", "c3":
		s.findHost(verb).runClientCommand(words[1], words[2:])
	default:
		s.findHost(words[1]).runHostCommand(verb, words[2:])
	}
	outcome := &trial.Outcome{History: s.history, Observed: s.monitor.Finish()}
	if r := check.Outcome(outcome); r.Verdict != check.OK {
		return fmt.Errorf("%s: %v", r.Verdict, r)
	}
	return nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *interactionEnv) findHost(name string) *testHost {
	i := slices.IndexFunc(s.cluster.Hosts, func(h cluster.Host) bool { return h.Name == name })
	if i < 0 {
		panic(fmt.Sprintf("unknown host %q", name))
	}
	return s.hosts[i]
}

func (s *interactionEnv) matchMessages(words []string) func(*host.Envelope) bool {
	matches := func(pattern string, h protocols.Host) bool {
		return pattern == "*" || s.findHost(pattern).config.ID == h
	}
	return func(e *host.Envelope) bool {
		return matches(words[0], e.From.Host) && matches(words[1], e.To.Host) &&
			(len(words) == 2 || wire.Name(e.Message) == words[2])
	}
}

func (a *testHost) runClientCommand(verb string, args []string) {
	parseKey := func(word string) protocols.Key {
		return protocols.Key(must(strconv.Atoi(strings.TrimPrefix(word, "k"))))
	}
	if verb == "transact" {
		var steps []protocols.Access
		for _, arg := range args {
			name, add, written := strings.Cut(arg, "+=")
			steps = append(steps, protocols.Access{Key: parseKey(name), Written: written})
			if written {
				steps[len(steps)-1].Add = must(strconv.ParseInt(add, 10, 64))
			}
		}
		a.submit(protocols.Command{Op: protocols.Transaction}, steps)
		return
	}
	op, known := operationsByName[verb]
	if !known {
		panic(fmt.Sprintf("unknown operation %q", verb))
	}
	number := must(strconv.ParseInt(append(args, "0")[1], 10, 8))
	a.submit(protocols.Command{Op: op, Key: parseKey(args[0]), Number: number}, nil)
}

func (a *testHost) runHostCommand(verb string, args []string) {
	switch verb {
	case "crash":
		a.crash()
		return
	case "wipe":
		a.crash()
		a.durable, a.config.Incarnation = nil, a.config.Incarnation+1
		a.start()
	case "restart":
		a.start()
	case "stall", "sync":
		a.stalled = verb == "stall"
	case "stand":
		a.now += a.cluster.Options.Settings().ElectionMax
		a.runHostCommand("fire", []string{"election"})
	case "fire":
		id, named := timersByName[args[0]]
		if !named {
			id = protocols.TimerID(must(strconv.Atoi(args[0])))
		}
		port := protocols.Port(must(strconv.Atoi(append(args, "0")[1])))
		if !a.host.FireTimer(port, id, 0) {
			panic(fmt.Sprintf("timer %s is not set on port %d", args[0], port))
		}
	case "transfer":
		a.host.DeliverAdminRequest(&protocols.Transfer{To: a.findHost(args[0]).config.ID}, 0)
	case "members":
		m := &protocols.Reconfigure{}
		for _, name := range args {
			m.Members = append(m.Members, a.findHost(name).config.ID)
		}
		a.host.DeliverAdminRequest(m, 0)
	default:
		panic(fmt.Sprintf("unknown step %q", verb))
	}
	a.flush()
}

// describeState formats a server's role, or a client's last operation in the form of expected.
func (a *testHost) describeState(expected string) string {
	if a.client == nil {
		return map[bool]string{true: "leads", false: "follows"}[a.leading]
	}
	op := a.findOperation(protocols.NewOperationID(a.cluster.Hosts[a.config.ID].Clients[0], a.seq))
	switch _, notNumber := strconv.Atoi(expected); {
	case !op.Finished():
		return "waits"
	case expected == "done":
		return expected
	case notNumber != nil:
		return a.cluster.SlowPaths.PathName(op.Path)
	case op.Kind != protocols.Transaction:
		return fmt.Sprint(op.Observed.Number)
	}
	var numbers []string
	for _, row := range a.history.Rows[op.ID] {
		numbers = append(numbers, fmt.Sprint(row.Number))
	}
	return strings.Join(numbers, " ")
}
