package transport

import (
	"context"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"

	"github.com/quorumlab/quorumlab/protocols"
)

// Sender sends frames to one peer, and reconnects when the stream breaks. Frames
// that it cannot deliver are lost, as on a network.
type Sender struct {
	cancel context.CancelFunc
	wake   chan struct{}
	// Connected delivers the outcome of the first attempt to connect.
	Connected <-chan error

	mu          sync.Mutex
	queue       []*[]byte
	queuedBytes int
}

// Dial starts a Sender from a host to the peer at an address.
func Dial(address string, c Credentials, from protocols.Host) *Sender {
	ctx, cancel := context.WithCancel(context.Background())
	ctx = metadata.AppendToOutgoingContext(ctx, secretKey, c.Secret, hostKey, strconv.Itoa(int(from)))
	connected := make(chan error, 1)
	s := &Sender{cancel: cancel, wake: make(chan struct{}, 1), Connected: connected}
	go func() {
		var first sync.Once
		report := func(err error) { first.Do(func() { connected <- err }) }
		for backoff := 5 * time.Millisecond; ctx.Err() == nil; backoff = min(2*backoff, time.Second) {
			report(s.runStream(ctx, address, c, func() { report(nil) }))
			s.dequeue(nil)
			time.Sleep(backoff)
		}
	}()
	return s
}

func (s *Sender) runStream(ctx context.Context, address string, c Credentials, connected func()) error {
	security, err := c.transportCredentials()
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(security),
		grpc.WithNoProxy(), grpc.WithDisableRetry(), grpc.WithWriteBufferSize(bufferBytes),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes))
	if err != nil {
		return err
	}
	defer conn.Close()
	stream, err := conn.NewStream(ctx, &streamDescriptor, method, grpc.ForceCodecV2(rawCodec{}))
	if err != nil {
		return err
	}
	if header, _ := stream.Header(); len(header.Get(hostKey)) == 0 {
		return stream.RecvMsg(new(Frame)) // returns the status of the rejection
	}
	connected()
	// The peer sends nothing, but gRPC ends the stream's context only once a call has failed.
	go func() { _ = stream.RecvMsg(new(Frame)) }()
	var batch []*[]byte
	for {
		select {
		case <-s.wake:
		case <-stream.Context().Done():
			return context.Cause(stream.Context())
		}
		batch = s.dequeue(batch[:0])
		for _, f := range batch {
			if err := stream.SendMsg(mem.NewBuffer(f, pool)); err != nil {
				return err
			}
		}
	}
}

func (s *Sender) dequeue(empty []*[]byte) (queue []*[]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue, s.queue, s.queuedBytes = s.queue, empty, 0
	return queue
}

// Send takes ownership of a frame from NewFrame. It never blocks.
func (s *Sender) Send(f *[]byte) {
	s.mu.Lock()
	if s.queuedBytes < maxQueuedBytes {
		s.queue, s.queuedBytes = append(s.queue, f), s.queuedBytes+cap(*f)
	}
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Close closes the stream.
func (s *Sender) Close() { s.cancel() }
