package load

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/workloads"
)

const noTimer time.Duration = -1

// maxRequests stops a source that never advances in time. The margin is for Poisson arrivals
// whose mean is just within the limit.
const maxRequests = trial.MaxOperations + trial.MaxOperations/100

// client wraps a protocol's client, and submits its requests when they are due.
type client struct {
	protocols.Client
	driver   *Driver
	env      protocols.Env
	traced   host.Traced
	id       protocols.ClientID
	arrivals workloads.Arrivals
	// thinkTimes is nil if the client never pauses.
	thinkTimes *thinkTimes
	// request is the next one if hasRequest. Otherwise only its At is valid: the time of the
	// previous request or, in a closed loop, the end of the think time.
	request       workloads.Request
	timerDeadline time.Duration
	// open holds the operations that are not yet in the record; the others have a zero ID.
	open                                      parts.Window[protocols.Seq, history.Op]
	operationCount, outstanding               int
	hasRequest, isStopped, atOutstandingLimit bool
}

func newClient(d *Driver, id protocols.ClientID) *client {
	c := &client{driver: d, id: id}
	if d.run.IsOpenLoop {
		c.arrivals = d.run.NewArrivals(id)
		return c
	}
	periods := d.run.Sites[d.run.SiteOf(id)]
	for _, period := range periods {
		if !period.ThinkTime.IsZero() {
			rand := protocols.NewRand(d.run.Seed, "think time", uint64(id))
			c.thinkTimes = &thinkTimes{rand: rand, periods: periods, sampler: periods[0].ThinkTime.Sampler()}
			break
		}
	}
	return c
}

// thinkTimes samples one client's pauses. sampler is that of periods[0], the current period.
type thinkTimes struct {
	rand    *protocols.Rand
	periods []workloads.Period
	sampler distribution.Sampler[time.Duration]
}

func (t *thinkTimes) sample(now time.Duration) time.Duration {
	if i := workloads.PeriodIndex(t.periods, 0, now); i > 0 {
		t.periods, t.sampler = t.periods[i:], t.periods[i].ThinkTime.Sampler()
	}
	return t.sampler.Sample(t.rand)
}

func (c *client) boot(env protocols.Env, _ protocols.Boot) protocols.Node {
	c.abandonOperations()
	c.driver.Outstanding -= c.outstanding
	c.env, c.traced, c.outstanding, c.timerDeadline = env, env.(host.Traced), 0, noTimer
	c.Client = c.driver.cluster.NewClient(env, c.id, c.completeOperation)
	c.submitScheduled()
	return c
}

func (c *client) Timeout(id protocols.TimerID) {
	if id != protocols.HarnessTimer {
		c.Client.Timeout(id)
		return
	}
	c.timerDeadline = noTimer
	c.submitScheduled()
}

// prepareRequest reports whether the client has another request, and sets c.request.At to its
// time. A closed loop asks the source only once that time has come.
func (c *client) prepareRequest(now time.Duration) bool {
	if c.hasRequest || c.isStopped {
		return c.hasRequest
	}
	d := c.driver
	at := max(c.request.At, now)
	if d.run.IsOpenLoop {
		at = c.arrivals.NextAfter(c.request.At)
	} else if at > now && at < d.run.End {
		return true
	}
	isExhausted := d.run.MaxOperations > 0 && c.operationCount == d.run.MaxOperations
	if !isExhausted && d.err == nil {
		err := c.fetchRequest(at)
		c.hasRequest = err == nil && c.request.At < d.run.End
		if err != nil && !errors.Is(err, io.EOF) {
			d.err = fmt.Errorf("workload source: request %d of client %d: %w", c.operationCount+1, c.id, err)
		}
	}
	if !c.hasRequest {
		c.isStopped = true
		d.activeClients--
	}
	return c.hasRequest
}

// fetchRequest gets the next request from the source, and adapts it to the protocol.
func (c *client) fetchRequest(at time.Duration) error {
	r, previous := &c.request, c.request.At
	*r = workloads.Request{At: at}
	if err := c.driver.source.Next(c.id, r); err != nil {
		return err
	}
	if err := r.Validate(); err != nil {
		return err
	}
	c.driver.requestCount++
	promise := &c.driver.cluster.Promise
	switch isTransaction := r.Op == protocols.Transaction; {
	case c.driver.requestCount > maxRequests:
		return fmt.Errorf("the run is over the limit of %d operations; lower duration or the load", trial.MaxOperations)
	case r.At < previous:
		return fmt.Errorf("its time (%v) is before that of the previous request (%v)", r.At, previous)
	case isTransaction && !promise.Transactions || !isTransaction && !promise.Supports(r.Op):
		return fmt.Errorf("protocol %q does not support the operation %v", c.driver.cluster.Protocol, r.Op)
	case promise.Transactions && !isTransaction:
		step := protocols.Access{Key: r.Key}
		if r.Op != protocols.Get && r.Op != protocols.Scan {
			step.Written, step.Add = true, 1
		}
		*r = workloads.Request{At: r.At, Op: protocols.Transaction, ValueSize: r.ValueSize, Steps: []protocols.Access{step}}
	}
	return nil
}

// abandonOperations records the open operations as never completed.
func (c *client) abandonOperations() {
	for _, op := range c.open.All() {
		if op.ID != 0 {
			c.driver.record.Ops.Add(op)
		}
	}
	c.open.Advance(protocols.Seq(c.operationCount + 1))
}

// openOperation consumes c.request, and returns its command.
func (c *client) openOperation(call time.Duration) protocols.Command {
	c.operationCount++
	c.hasRequest = false
	r, id := &c.request, protocols.NewOperationID(c.id, protocols.Seq(c.operationCount))
	if r.Op == protocols.Transaction {
		c.driver.record.Steps[id] = r.Steps
	}
	*c.open.Put(id.Seq()) = history.Op{
		ScheduledAt: r.At, Call: call, Return: history.Never, Key: r.Key, ID: id,
		Number: r.Number, Expect: r.Expect, Kind: r.Op, Count: r.Count,
	}
	return r.Command(id)
}

// submitScheduled submits the requests that are due, and sets the timer for the next one.
func (c *client) submitScheduled() {
	d := c.driver
	now := d.runtime.Elapsed()
	for (d.run.IsOpenLoop || c.outstanding == 0) && c.prepareRequest(now) {
		at := c.request.At
		if at > now {
			c.atOutstandingLimit = false
			c.setTimer(at)
			return
		}
		if c.outstanding == d.maxOutstanding {
			c.atOutstandingLimit = true
			return
		}
		c.submitRequest(now)
	}
}

func (c *client) setTimer(deadline time.Duration) {
	if c.timerDeadline != deadline {
		c.timerDeadline = deadline
		// Submitting takes time, more so for a protocol that sends more, so the clock is read again.
		c.env.SetTimer(protocols.HarnessTimer, deadline-c.driver.runtime.Elapsed())
	}
}

func (c *client) submitRequest(now time.Duration) {
	d, at, steps := c.driver, c.request.At, c.request.Steps
	command := c.openOperation(now)
	if at >= d.cluster.Warmup && d.runtime.IsSampled(command.ID) {
		d.invoked[command.ID] = c.traced.Event()
	}
	if !c.atOutstandingLimit {
		d.GeneratorLag += now - at
	}
	c.outstanding++
	d.Outstanding++
	d.Issued++
	if command.Op == protocols.Transaction {
		c.Client.(protocols.Transactor).Transact(command, steps)
	} else {
		c.Submit(command)
	}
}

func (c *client) completeOperation(id protocols.OperationID, result *protocols.Result, path protocols.CompletionPath) {
	d, op := c.driver, c.open.Get(id.Seq())
	if op == nil || op.ID != id {
		protocols.Failf("the client completed %v, which is not outstanding", id)
		return
	}
	c.outstanding--
	d.Outstanding--
	now := d.runtime.Elapsed()
	if result != nil {
		op.Return, op.Observed, op.Path = now, result.Observed, path
		if op.Kind == protocols.Scan || op.Kind == protocols.Transaction {
			d.record.Rows[id] = result.Rows
		}
	}
	if op.ScheduledAt >= d.cluster.Warmup && d.runtime.IsSampled(id) {
		if result != nil {
			d.runtime.RecordSpan(trace.Span{
				ID: id, Invoked: d.invoked[id], Completed: c.traced.Event(),
				ScheduledAt: op.ScheduledAt, Call: op.Call, Return: op.Return,
			})
		}
		delete(d.invoked, id)
	}
	d.record.Ops.Add(op)
	op.ID = 0
	for first := c.open.First(); first < c.open.End() && c.open.Get(first).ID == 0; first++ {
		c.open.Advance(first + 1)
	}
	if c.thinkTimes != nil {
		c.request.At = now + c.thinkTimes.sample(now)
	}
	c.submitScheduled()
}
