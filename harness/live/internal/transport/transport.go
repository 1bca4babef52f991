// Package transport carries frames between the hosts of a live run, on one
// long-lived gRPC stream for each direction of each link.
package transport

import (
	"crypto/subtle"
	"fmt"
	"net"
	"strconv"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/quorumlab/quorumlab/protocols"
)

const (
	// MaxFrameBytes is the size limit of one frame.
	MaxFrameBytes = 256 << 20
	// maxQueuedBytes limits the send queue of one peer. Beyond it frames are
	// dropped, so that a slow or dead peer costs bounded memory and no time.
	maxQueuedBytes = 64 << 20
	// A fixed window turns off gRPC's probing of the bandwidth, and its pings.
	windowBytes = 16 << 20
	bufferBytes = 256 << 10

	method    = "/quorumlab.Transport/Frames"
	secretKey = "quorumlab-secret"
	hostKey   = "quorumlab-host"
)

var streamDescriptor = grpc.StreamDesc{StreamName: "Frames", ClientStreams: true, ServerStreams: true}

// rawCodec passes bytes through. Frames have their own encoding.
type rawCodec struct{}

func (rawCodec) Name() string { return "quorumlab" }

func (rawCodec) Marshal(v any) (mem.BufferSlice, error) { return mem.BufferSlice{v.(mem.Buffer)}, nil }

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	*v.(*mem.Buffer) = data.MaterializeToBuffer(pool)
	return nil
}

// pool holds the frames' buffers. Unlike gRPC's own, it does not clear them.
var pool = &bufferPool{}

type bufferPool struct{ sync.Pool }

func (p *bufferPool) Get(length int) *[]byte {
	if b, ok := p.Pool.Get().(*[]byte); ok && cap(*b) >= length {
		*b = (*b)[:length]
		return b
	}
	b := make([]byte, length, max(length+length/4, 4096))
	return &b
}

func (p *bufferPool) Put(b *[]byte) { p.Pool.Put(b) }

// NewFrame returns an empty frame to fill and send.
func NewFrame() *[]byte { return pool.Get(0) }

// Frame is a received frame. Its receiver must Free it.
type Frame = mem.Buffer

// Receiver takes what a Server receives, from any goroutine.
type Receiver interface {
	// Receive may block, which applies backpressure to the sender.
	Receive(from protocols.Host, f Frame)
	// Fail reports a frame that could not be received from an authentic peer.
	Fail(err error)
}

// Server accepts the peers' streams.
type Server struct {
	grpc     *grpc.Server
	listener net.Listener
}

// Listen accepts streams from hosts that have the credentials and a number below hostCount.
func Listen(address string, c Credentials, hostCount int, r Receiver) (*Server, error) {
	security, err := c.transportCredentials()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, grpc: grpc.NewServer(
		grpc.Creds(security), grpc.ForceServerCodecV2(rawCodec{}), grpc.MaxRecvMsgSize(MaxFrameBytes),
		grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(windowBytes),
		grpc.ReadBufferSize(bufferBytes),
	)}
	stream := streamDescriptor
	stream.Handler = func(_ any, stream grpc.ServerStream) error { return serveStream(stream, c.Secret, hostCount, r) }
	service := grpc.ServiceDesc{ServiceName: "quorumlab.Transport", Streams: []grpc.StreamDesc{stream}}
	s.grpc.RegisterService(&service, nil)
	go func() {
		if err := s.grpc.Serve(listener); err != nil {
			r.Fail(fmt.Errorf("accept connections: %w", err))
		}
	}()
	return s, nil
}

// Port returns the port that the server listens on.
func (s *Server) Port() int { return s.listener.Addr().(*net.TCPAddr).Port }

// Close ends all streams.
func (s *Server) Close() { s.grpc.Stop() }

func serveStream(stream grpc.ServerStream, secret string, hostCount int, r Receiver) error {
	getMetadata := func(key string) string {
		return append(metadata.ValueFromIncomingContext(stream.Context(), key), "")[0]
	}
	from, err := strconv.Atoi(getMetadata(hostKey))
	hasSecret := subtle.ConstantTimeCompare([]byte(getMetadata(secretKey)), []byte(secret)) == 1
	if !hasSecret || err != nil || from < 0 || from >= hostCount {
		return status.Error(codes.Unauthenticated, "not a host of this run")
	}
	if err := stream.SendHeader(metadata.Pairs(hostKey, "accepted")); err != nil {
		return err
	}
	for {
		var f Frame
		if err := stream.RecvMsg(&f); err != nil {
			if status.Code(err) == codes.ResourceExhausted {
				r.Fail(fmt.Errorf("a frame from %v exceeds %d bytes: %w", protocols.Host(from), MaxFrameBytes, err))
			}
			return err
		}
		r.Receive(protocols.Host(from), f)
	}
}
