package trace

import (
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

const leader, follower, remoteFollower, client protocols.Host = 0, 1, 2, 3

// testLog builds a log whose events take no time.
type testLog struct{ Log }

func newTestLog() *testLog {
	return &testLog{Log{Topology: Topology{Sites: []int{0, 0, 1, 0}, Replicas: 3}}}
}

func (l *testLog) add(host protocols.Host, cause ID, sent, arrived time.Duration) ID {
	return l.Add(Event{Cause: cause, Host: host, Sent: sent, Arrived: arrived, Start: arrived, End: arrived})
}

// requireBreakdown walks from the last event to the first.
func (l *testLog) requireBreakdown(t *testing.T, expected LatencyBreakdown) {
	t.Helper()
	actual, ok := l.Walk(Span{Invoked: 1, Completed: l.Last(), Return: l.At(l.Last()).End}, nil)
	if !ok || actual != expected {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
}

func TestWalkThroughAFollower(t *testing.T) {
	l := newTestLog()
	request := l.add(leader, l.add(client, 0, 0, 0), 0, 10)
	replicated := l.add(remoteFollower, request, 10, 40)
	l.add(leader, request, 45, 45)
	l.add(client, l.add(leader, replicated, 47, 77), 77, 87)
	l.requireBreakdown(t, LatencyBreakdown{Hops: 4, WANHops: 2, Wire: 80, Disk: 7})
}

func TestJoinCountsTheBranchWithMoreHops(t *testing.T) {
	for name, c := range map[string]struct {
		peer                    protocols.Host
		replicas, hops, wanHops int
	}{
		"local follower":           {follower, 3, 4, 0},
		"remote follower":          {remoteFollower, 3, 4, 2},
		"asynchronous replication": {follower, 0, 2, 0},
		"round trip to a client":   {client, 3, 2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			l := newTestLog()
			l.Topology.Replicas = c.replicas
			request := l.add(leader, l.add(client, 0, 0, 0), 0, 10)
			l.add(leader, l.add(c.peer, request, 10, 20), 21, 31)
			l.add(client, l.add(leader, request, 100, 100), 100, 110)
			l.requireBreakdown(t, LatencyBreakdown{Hops: c.hops, WANHops: c.wanHops, Wire: 20, Disk: 90})
		})
	}
}

func TestBlockedOperationExcludesOtherHops(t *testing.T) {
	for name, getCause := range map[string]func(request, wakeUp ID) ID{
		"lock":     func(request, _ ID) ID { return request | Resumed },
		"election": func(_, wakeUp ID) ID { return wakeUp | Unrelated },
	} {
		t.Run(name, func(t *testing.T) {
			l := newTestLog()
			request := l.add(leader, l.add(client, 0, 0, 0), 0, 10)
			other := l.add(follower, l.add(leader, 0, 20, 20), 20, 30)
			l.add(client, getCause(request, l.add(leader, other, 30, 40)), 40, 50)
			l.requireBreakdown(t, LatencyBreakdown{Hops: 2, Wire: 20, Waiting: 30})
		})
	}
}

func TestWalkNeedsTheInvocation(t *testing.T) {
	l := newTestLog()
	request := l.add(leader, l.add(client, 0, 0, 0), 0, 10)
	l.add(client, request, 10, 20)
	l.TruncateBefore(request)
	if b, ok := l.Walk(Span{Invoked: 1, Completed: l.Last()}, nil); ok {
		t.Errorf("got %+v from a truncated log", b)
	}
}
