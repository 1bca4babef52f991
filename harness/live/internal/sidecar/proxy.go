package sidecar

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/quorumlab/quorumlab/protocols"
)

const (
	readBufferBytes = 64 << 10
	// windowBytes limits the bytes in flight in one direction, as TCP's window does.
	windowBytes = 32 << 20
	// maxHeaderBytes is how much of the previous reads is kept to identify the caller.
	maxHeaderBytes = 4 << 10
)

// proxy passes the connections to one member through the shaper, in both directions.
type proxy struct {
	shaper *shaper
	callee protocols.Host
	dial   func() (net.Conn, error)
	// identifyCaller is given the latest bytes from the caller until it succeeds. Until then,
	// the connection is not shaped.
	identifyCaller func(request []byte) (protocols.Host, bool)
}

// serve returns the error of Accept.
func (p *proxy) serve(listener net.Listener) error {
	for {
		caller, err := listener.Accept()
		if err != nil {
			return err
		}
		go p.forward(caller)
	}
}

func (p *proxy) forward(callerConn net.Conn) {
	ctx, abort := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() { _ = callerConn.Close() })
	calleeConn, err := p.dial()
	if err != nil {
		abort() // the member is down
		return
	}
	context.AfterFunc(ctx, func() { _ = calleeConn.Close() })

	var caller atomic.Pointer[protocols.Host]
	var header []byte
	go newPipe(ctx, abort, calleeConn).copyFrom(callerConn, func(c chunk) {
		if caller.Load() == nil {
			header = append(header[max(len(header)-maxHeaderBytes, 0):], c.data...)
			host, ok := p.identifyCaller(header)
			if !ok {
				c.pipe.enqueue(c.data)
				return
			}
			caller.Store(&host)
		}
		p.shaper.send(*caller.Load(), p.callee, c)
	})
	newPipe(ctx, abort, callerConn).copyFrom(calleeConn, func(c chunk) {
		if host := caller.Load(); host != nil {
			p.shaper.send(p.callee, *host, c)
		} else {
			c.pipe.enqueue(c.data)
		}
	})
}

// pipe is one direction of a proxied connection.
type pipe struct {
	ctx context.Context
	// abort closes the connection in both directions.
	abort  func()
	window *semaphore.Weighted
	wakeup chan struct{}

	mu      sync.Mutex
	arrived net.Buffers
}

func newPipe(ctx context.Context, abort func(), destination net.Conn) *pipe {
	p := &pipe{ctx: ctx, abort: abort, window: semaphore.NewWeighted(windowBytes), wakeup: make(chan struct{}, 1)}
	go p.writeTo(destination)
	return p
}

// copyFrom passes each read, and then the end of the stream, to route.
func (p *pipe) copyFrom(source net.Conn, route func(chunk)) {
	buffer := make([]byte, readBufferBytes)
	for {
		count, err := source.Read(buffer)
		if count > 0 && p.window.Acquire(p.ctx, int64(count)) == nil {
			route(chunk{pipe: p, data: bytes.Clone(buffer[:count])})
		}
		if err != nil {
			route(chunk{pipe: p})
			return
		}
	}
}

// enqueue never blocks, so that a paused receiver delays no other connection.
func (p *pipe) enqueue(data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.arrived = append(p.arrived, data)
	signal(p.wakeup)
}

// writeTo aborts the connection at the end of the stream. It does not after a failed
// write, since the other direction may still have bytes in flight.
func (p *pipe) writeTo(destination net.Conn) {
	for {
		select {
		case <-p.wakeup:
		case <-p.ctx.Done():
			return
		}
		p.mu.Lock()
		buffers := p.arrived
		p.arrived = nil
		p.mu.Unlock()
		// After an abort for a dropped chunk, later chunks would corrupt the stream.
		if len(buffers) == 0 || p.ctx.Err() != nil {
			continue
		}
		isEnd, byteCount := len(buffers[len(buffers)-1]) == 0, 0
		for _, data := range buffers {
			byteCount += len(data)
		}
		_, _ = buffers.WriteTo(destination)
		p.window.Release(int64(byteCount))
		if isEnd {
			p.abort()
		}
	}
}
