package node

import (
	"sync"
	"time"

	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
	"github.com/quorumlab/quorumlab/harness/live/internal/transport"
	"github.com/quorumlab/quorumlab/harness/live/internal/wal"
	"github.com/quorumlab/quorumlab/protocols"
)

// maxQueuedBytes limits the unhandled frames of each priority. Beyond it their streams
// are not read, which applies backpressure to the senders.
const maxQueuedBytes = 32 << 20

// Frames from servers are handled first, so that client load cannot delay heartbeats.
const (
	serverPriority = iota
	clientPriority
	priorityCount
)

// input is everything that arrived since the event loop last dequeued.
type input struct {
	frames      []arrival
	configs     []*control.NodeConfig
	synced      *syncJob
	checkpoints []wal.Checkpoint
	err         error
}

type arrival struct {
	from  protocols.Host
	frame transport.Frame
	at    time.Duration
}

// inbox is the queue from the other goroutines to the event loop.
type inbox struct {
	serverCount int
	clockOffset time.Duration
	wakeups     chan struct{}

	mu             sync.Mutex
	spaceAvailable sync.Cond
	input          input
	queuedBytes    [priorityCount]int
}

func newInbox(serverCount int, clockOffset time.Duration) *inbox {
	b := &inbox{serverCount: serverCount, clockOffset: clockOffset, wakeups: make(chan struct{}, 1)}
	b.spaceAvailable.L = &b.mu
	return b
}

func (b *inbox) wake() {
	select {
	case b.wakeups <- struct{}{}:
	default:
	}
}

func (b *inbox) enqueue(update func(*input)) {
	b.mu.Lock()
	update(&b.input)
	b.mu.Unlock()
	b.wake()
}

func (b *inbox) priorityOf(from protocols.Host) int {
	if int(from) < b.serverCount {
		return serverPriority
	}
	return clientPriority
}

// Receive queues a frame. It blocks while the queue is full.
func (b *inbox) Receive(from protocols.Host, f transport.Frame) {
	at, queuedBytes := platform.Now()+b.clockOffset, &b.queuedBytes[b.priorityOf(from)]
	b.enqueue(func(in *input) {
		for *queuedBytes > maxQueuedBytes {
			b.spaceAvailable.Wait()
		}
		*queuedBytes += f.Len()
		in.frames = append(in.frames, arrival{from, f, at})
	})
}

// Fail stops the node.
func (b *inbox) Fail(err error) { b.enqueue(func(in *input) { in.err = err }) }

// dequeue replaces *in with the queued input. If wait is set, it first waits for wake.
func (b *inbox) dequeue(in *input, wait bool) {
	if wait {
		<-b.wakeups
	}
	b.mu.Lock()
	*in, b.input = b.input, input{frames: in.frames[:0]}
	b.mu.Unlock()
}

// free releases a frame that has been handled or discarded.
func (b *inbox) free(a arrival) {
	b.mu.Lock()
	b.queuedBytes[b.priorityOf(a.from)] -= a.frame.Len()
	b.mu.Unlock()
	b.spaceAvailable.Broadcast()
	a.frame.Free()
}

// waitForFailure discards all input until the node is stopped.
func (b *inbox) waitForFailure() error {
	var in input
	for in.err == nil {
		b.dequeue(&in, true)
	}
	return in.err
}
