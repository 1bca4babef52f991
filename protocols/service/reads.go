package service

import "github.com/quorumlab/quorumlab/protocols"

// ReadQueue holds reads until the log says that they may be answered. Each
// carries a T of its service.
type ReadQueue[T any] struct {
	reader   protocols.Reader // nil if reads go through the log
	env      protocols.Env
	settings *protocols.Settings
	waiting  []pendingRead[T]
}

type pendingRead[T any] struct {
	sequence protocols.ReadSequence
	from     protocols.Addr
	read     *Request
	queuedAt protocols.Time
	state    T
}

// NewReadQueue returns the queue for a log under the settings' read mode.
func NewReadQueue[T any](env protocols.Env, log protocols.Log, s *protocols.Settings) ReadQueue[T] {
	q := ReadQueue[T]{env: env, settings: s}
	if s.ReadMode != protocols.ReadLog {
		q.reader, _ = protocols.As[protocols.Reader](log)
	}
	return q
}

// Accepts reports whether a request is a read that bypasses the log.
func (q *ReadQueue[T]) Accepts(r *Request) bool { return q.reader != nil && !r.Writes() }

// Add queues a read. It returns the rejection to send if the replica cannot serve it.
func (q *ReadQueue[T]) Add(from protocols.Addr, r *Request, state T) (rejection protocols.Message) {
	// Even a rejected read asks for a round, which releases any whose own was lost.
	sequence, ok := q.reader.Read()
	if !ok {
		return &NotLeader{}
	}
	if len(q.waiting) >= q.settings.AdmitEntries {
		return &Busy{r.ID}
	}
	q.waiting = append(q.waiting, pendingRead[T]{sequence, from, r, q.env.Now(), state})
	return nil
}

// Release passes the reads with a sequence number up to t to answer, unless they have timed out.
func (q *ReadQueue[T]) Release(t protocols.ReadSequence, answer func(protocols.Addr, *Request, T)) {
	n := 0
	for ; n < len(q.waiting) && q.waiting[n].sequence <= t; n++ {
		if w, limit := &q.waiting[n], q.settings.ReadTimeout; limit > 0 && q.env.Now()-w.queuedAt > limit {
			q.env.Send(w.from, &Busy{w.read.ID})
		} else {
			answer(w.from, w.read, w.state)
		}
	}
	q.waiting = q.waiting[:copy(q.waiting, q.waiting[n:])]
}

// Reset fails all pending reads with NotLeader.
func (q *ReadQueue[T]) Reset() {
	for i := range q.waiting {
		q.env.Send(q.waiting[i].from, &NotLeader{})
	}
	q.waiting = nil
}
