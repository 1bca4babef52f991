//go:build linux

package sidecar

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

const testRTT = 40 * time.Millisecond

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listenOnLoopback(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", loopback+":0")
	requireNoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// connectThroughProxy returns both ends of a connection from host 0 to host 1.
func connectThroughProxy(t *testing.T) (s *shaper, caller, callee net.Conn) {
	c := &cluster.Cluster{Hosts: make([]cluster.Host, 2)}
	c.Network, c.Servers = trial.UniformNetwork(testRTT), make([]protocols.Server, 2)
	s, err := newShaper(c)
	requireNoError(t, err)
	front, back := listenOnLoopback(t), listenOnLoopback(t)
	p := &proxy{
		shaper: s, callee: 1,
		dial:           func() (net.Conn, error) { return net.Dial("tcp", back.Addr().String()) },
		identifyCaller: func([]byte) (protocols.Host, bool) { return 0, true },
	}
	go func() { _ = p.serve(front) }()
	caller, err = net.Dial("tcp", front.Addr().String())
	requireNoError(t, err)
	callee, err = back.Accept()
	requireNoError(t, err)
	t.Cleanup(func() { _, _ = caller.Close(), callee.Close() })
	return s, caller, callee
}

func transferByte(t *testing.T, from, to net.Conn) {
	t.Helper()
	_, err := from.Write([]byte{1})
	requireNoError(t, errors.Join(err, to.SetReadDeadline(time.Now().Add(time.Minute))))
	_, err = to.Read(make([]byte, 1))
	requireNoError(t, err)
}

func TestProxyDelaysBothDirections(t *testing.T) {
	_, caller, callee := connectThroughProxy(t)
	start := time.Now()
	transferByte(t, caller, callee)
	transferByte(t, callee, caller)
	if elapsed := time.Since(start); elapsed < testRTT {
		t.Errorf("the round trip took %v, expected at least %v", elapsed, testRTT)
	}
}

func TestOneWayCutStallsAndLosesNothing(t *testing.T) {
	s, caller, callee := connectThroughProxy(t)
	transferByte(t, caller, callee)
	s.setFaults([]fault.InjectedFault{{Kind: fault.Cut, OneWay: true, Hosts: [][]protocols.Host{{0}, {1}}}})
	sent := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	_, err := caller.Write(sent[:1])
	requireNoError(t, err)
	transferByte(t, callee, caller)
	go func() {
		_, _ = caller.Write(sent[1:])
		_ = caller.Close()
	}()
	requireNoError(t, callee.SetReadDeadline(time.Now().Add(3*testRTT)))
	if count, err := callee.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes (%v) across the cut, expected a timeout", count, err)
	}
	s.setFaults(nil)
	requireNoError(t, callee.SetReadDeadline(time.Now().Add(time.Minute)))
	if received, err := io.ReadAll(callee); err != nil || !bytes.Equal(received, sent) {
		t.Errorf("received %d bytes (%v), expected the %d that were sent", len(received), err, len(sent))
	}
}

func TestIdentitiesOfOneRunTrustOnlyEachOther(t *testing.T) {
	newConfig := func(keySeed byte) *tls.Config {
		key := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{keySeed}, ed25519.SeedSize))
		id, err := newIdentity(key, []string{"node1:1"})
		requireNoError(t, err)
		id.config.ServerName = "node1"
		return id.config
	}
	for clientSeed, expected := range map[byte]bool{1: true, 2: false} {
		listener, serverConfig, clientConfig := listenOnLoopback(t), newConfig(1), newConfig(clientSeed)
		clientConfig.RootCAs = serverConfig.RootCAs
		go func() {
			if conn, err := tls.Dial("tcp", listener.Addr().String(), clientConfig); err == nil {
				_ = conn.Close()
			}
		}()
		conn, err := listener.Accept()
		requireNoError(t, err)
		if err := tls.Server(conn, serverConfig).Handshake(); (err == nil) != expected {
			t.Errorf("client with key %d: handshake error %v, expected success: %v", clientSeed, err, expected)
		}
	}
}
