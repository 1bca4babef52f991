package transport

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

type inbox chan string

func (b inbox) Fail(err error) { b <- err.Error() }

func (b inbox) Receive(from protocols.Host, f Frame) {
	b <- fmt.Sprintf("%v: %.16s", from, f.ReadOnlyData())
	f.Free()
}

func (b inbox) next(t *testing.T) string {
	t.Helper()
	select {
	case text := <-b:
		return text
	case <-time.After(time.Minute):
		return "nothing"
	}
}

func newCredentials(t *testing.T, encrypted bool) Credentials {
	t.Helper()
	c, err := NewCredentials(encrypted)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func listen(t *testing.T, c Credentials) (address string, b inbox) {
	t.Helper()
	b = make(inbox, 16)
	s, err := Listen("127.0.0.1:0", c, 3, b)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return fmt.Sprint("127.0.0.1:", s.Port()), b
}

func dial(t *testing.T, address string, c Credentials, from protocols.Host) *Sender {
	l := Dial(address, c, from)
	t.Cleanup(l.Close)
	return l
}

func TestAuthentication(t *testing.T) {
	for _, encrypted := range []bool{false, true} {
		ours := newCredentials(t, encrypted)
		address, b := listen(t, ours)
		wrongSecret, otherCertificate := ours, newCredentials(t, true)
		wrongSecret.Secret, otherCertificate.Secret = "guess", ours.Secret
		unauthorized := map[string]*Sender{
			"a wrong secret":      dial(t, address, wrongSecret, 1),
			"another certificate": dial(t, address, otherCertificate, 1),
			"an unknown host":     dial(t, address, ours, 3),
		}
		if encrypted {
			wrongKey := ours
			wrongKey.Key = otherCertificate.Key
			unauthorized["no certificate"] = dial(t, address, Credentials{Secret: ours.Secret}, 1)
			unauthorized["the certificate without its key"] = dial(t, address, wrongKey, 1)
		}
		for name, l := range unauthorized {
			if err := <-l.Connected; err == nil {
				t.Errorf("%s was accepted (encrypted: %v)", name, encrypted)
			}
		}
		l, frame := dial(t, address, ours, 1), []byte("hello")
		if err := <-l.Connected; err != nil {
			t.Fatal(err)
		}
		l.Send(&frame)
		if b.next(t) != "n2: hello" {
			t.Error("the frame of an authenticated host was not received")
		}
	}
}

func TestOversizedFrame(t *testing.T) {
	c := newCredentials(t, false)
	address, b := listen(t, c)
	l, frame := dial(t, address, c, 1), make([]byte, MaxFrameBytes+1)
	if err := <-l.Connected; err != nil {
		t.Fatal(err)
	}
	l.Send(&frame)
	if !strings.Contains(b.next(t), "a frame from n2 exceeds") {
		t.Error("an oversized frame gave no error")
	}
}

func TestPortInUse(t *testing.T) {
	address, b := listen(t, Credentials{})
	if _, err := Listen(address, Credentials{}, 1, b); err == nil || !strings.Contains(err.Error(), address) {
		t.Errorf("got %v", err)
	}
}

func TestSendQueueIsBounded(t *testing.T) {
	l, frame := &Sender{}, make([]byte, 1<<20)
	for range 1000 {
		l.Send(&frame)
	}
	if len(l.queue) != maxQueuedBytes>>20 {
		t.Errorf("%d frames of 1 MiB are queued", len(l.queue))
	}
}

func TestIdleSenderReconnects(t *testing.T) {
	c, b := newCredentials(t, false), make(inbox, 16)
	s, err := Listen("127.0.0.1:0", c, 3, b)
	if err != nil {
		t.Fatal(err)
	}
	address := fmt.Sprint("127.0.0.1:", s.Port())
	if err := <-dial(t, address, c, 1).Connected; err != nil {
		t.Fatal(err)
	}
	s.Close()
	again, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address)))
	if err != nil {
		t.Fatal(err)
	}
	if err := again.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	conn, err := again.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(conn.Close(), again.Close()); err != nil {
		t.Fatal(err)
	}
}
