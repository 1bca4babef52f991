// Package service turns any replicated log into a protocol: a server that runs
// each command exactly once, and a client that follows the leader. Its pieces
// are exported for services of other shapes, such as CURP.
package service

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/session"
)

// Over returns the protocol that serves the store from a log.
func Over(log protocols.LogType) protocols.Protocol {
	return protocols.Protocol{
		Name: log.Name, Summary: log.Summary, Messages: slices.Concat(Kinds(), log.Messages),
		Metrics: LogMetrics(log),
		Configure: func(o *protocols.Options) func(protocols.Config) (protocols.Deployment, error) {
			var expiry time.Duration
			o.Duration(&expiry, "session_expiry", 0,
				"how long an idle client's results are kept for its retries; 0s: for ever").Fuzz("300ms")
			plan := log.Configure(o)
			return func(cfg protocols.Config) (protocols.Deployment, error) {
				p, err := plan(cfg)
				if err != nil {
					return protocols.Deployment{}, err
				}
				group := p.Group(cfg.Group)
				newNode := func(env protocols.Env, boot protocols.Boot) protocols.Node {
					s := &server{env: env, settings: &cfg.Settings, expiry: expiry}
					s.StateMachine = session.New(env, cfg.NewState())
					s.admission = NewAdmissionController(env, s.settings)
					s.log = cfg.Audited(p.Open)(env, group, s, boot)
					s.reads = NewReadQueue[struct{}](env, s.log, s.settings)
					return s
				}
				d := p.Deploy(cfg.Group, protocols.NodeSpec{New: newNode})
				d.NewClient = func(
					env protocols.Env, id protocols.ClientID, done protocols.CompletionFunc,
				) protocols.Client {
					return newClient(env, id, group, &cfg.Settings, done)
				}
				return d, nil
			}
		},
	}
}

// LogMetrics lists the metrics of a log and of the shared parts that it is built from.
func LogMetrics(log protocols.LogType) []protocols.Metric {
	return append([]protocols.Metric{"snapshots_sent"}, log.Metrics...)
}

const expiryTimer = protocols.ServiceTimers

// server is the App above one replica of the log.
type server struct {
	*session.StateMachine
	env       protocols.Env
	settings  *protocols.Settings
	log       protocols.Log
	admission AdmissionController
	reads     ReadQueue[struct{}]
	expiry    time.Duration
	// recentActive marks the clients with a commit since expiryTimer last fired.
	recentActive []bool
}

func (s *server) Receive(from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *Request:
		s.handleRequest(from, m)
	case *FindLeader:
		s.admission.HandleFindLeader(from, m)
		if s.settings.ReadMode == protocols.ReadFollower && s.reads.reader != nil {
			if _, serves := s.reads.reader.Read(); serves {
				s.env.Send(from, &FollowerAvailable{m.SentAt})
			}
		}
	default:
		ForwardToLog(s.log, from, m)
	}
}

// ForwardToLog gives a log a message of its own or an operator's request.
func ForwardToLog(log protocols.Log, from protocols.Addr, m protocols.Message) {
	switch m := m.(type) {
	case *protocols.Transfer:
		if t, ok := protocols.As[protocols.Transferrer](log); ok {
			t.Transfer(m.To)
		}
	case *protocols.Reconfigure:
		if r, ok := protocols.As[protocols.Reconfigurer](log); ok {
			r.Reconfigure(m.Members)
		}
	default:
		log.Receive(from, m)
	}
}

func (s *server) handleRequest(from protocols.Addr, r *Request) {
	if s.reads.Accepts(r) {
		if rejection := s.reads.Add(from, r, struct{}{}); rejection != nil {
			s.env.Send(from, rejection)
		}
		return
	}
	if s.admission.Epoch == 0 {
		s.env.Send(from, &NotLeader{})
		return
	}
	s.admission.RegisterClient(from, r)
	if result, status := s.Lookup(r.ID); status != session.NotExecuted && r.Writes() {
		s.sendResult(r.ID, result, status == session.Executed)
	} else if s.admission.Admit(r) {
		protocols.Assert(s.log.Propose(r), "a leader's log takes proposals")
	}
}

func (s *server) sendResult(op protocols.OperationID, result protocols.Result, hasResult bool) {
	if hasResult {
		s.admission.SendReply(op, result)
	} else {
		s.admission.SendToClient(op, &SessionExpired{op})
	}
}

func (s *server) Timeout(id protocols.TimerID) {
	if id != expiryTimer {
		s.log.Timeout(id)
		return
	}
	// Expiry goes through the log, so that all replicas reject the same retries.
	for c := range s.Clients() {
		if !*parts.GrowAndGet(&s.recentActive, c) {
			s.log.Propose(&ExpireSession{c})
		}
	}
	clear(s.recentActive)
	s.env.SetTimer(expiryTimer, s.expiry)
}

func (s *server) Flush() { s.log.Flush() }

func (s *server) Lead(e protocols.Epoch) {
	s.reads.Reset()
	s.admission.Open(e, nil)
	if s.expiry > 0 {
		s.env.SetTimer(expiryTimer, s.expiry)
	}
}

func (s *server) StepDown() {
	s.reads.Reset()
	s.admission.Close()
	s.env.StopTimer(expiryTimer)
}

func (s *server) Commit(i protocols.Index, e protocols.Entry) {
	switch e := e.(type) {
	case *Request:
		result, hasResult := s.Execute(&e.Command, e.FirstIncomplete())
		if s.admission.Epoch != 0 {
			s.admission.Release(e)
			s.sendResult(e.ID, result, hasResult)
		}
		if s.expiry > 0 {
			*parts.GrowAndGet(&s.recentActive, e.ID.Client()) = true
		}
	case *ExpireSession:
		s.Expire(e.Client)
	}
	s.Applied(i)
}

func (s *server) ReadsReady(t protocols.ReadSequence) {
	s.reads.Release(t, func(from protocols.Addr, r *Request, _ struct{}) {
		s.env.Send(from, s.admission.replies.New(Reply{r.ID, s.Evaluate(&r.Command)}))
	})
}

func (s *server) Snapshot() protocols.Blob { return s.StateMachine.Snapshot(nil) }
