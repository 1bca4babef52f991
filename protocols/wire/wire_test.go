package wire_test

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/multipaxos"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
	"github.com/quorumlab/quorumlab/raft"
)

func listAllKinds() (kinds []wire.Kind) {
	for _, p := range cli.Builtin() {
		kinds = append(kinds, p.Kinds()...)
	}
	return kinds
}

func newSampleMessage() *raft.AppendEntries {
	put := &service.Request{
		Op: protocols.CompareAndSwap, Key: 7, ID: 9, Number: -3, Expect: 1 << 50, PaddingBytes: 300,
		OutstandingCount: 2,
	}
	return &raft.AppendEntries{
		Term: 1 << 40, PrevLogIndex: 128, Entries: []raft.Entry{{Term: 1}, {Term: 2, Data: put}},
	}
}

func TestRoundTripAndTruncatedInput(t *testing.T) {
	c := wire.NewCodec(listAllKinds())
	encoded := c.Append(nil, newSampleMessage())
	m, rest, err := c.Decode(encoded)
	if err != nil || len(rest) > 0 || !reflect.DeepEqual(m, newSampleMessage()) || c.Size(m) != len(encoded) {
		t.Fatalf("got %v with %d bytes left: %v", m, len(rest), err)
	}
	for n := range encoded {
		if _, _, err := c.Decode(encoded[:n]); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%d of %d bytes: %v", n, len(encoded), err)
		}
	}
}

func TestWriteMatchesAppend(t *testing.T) {
	c := wire.NewCodec(listAllKinds())
	m := &parts.Snapshot{Meta: newSampleMessage(), State: protocols.Blob{Data: []byte("state"), PaddingBytes: 200_000}}
	var written bytes.Buffer
	if err := c.Write(&written, m); err != nil || !bytes.Equal(written.Bytes(), c.Append(nil, m)) {
		t.Errorf("Write gave %d bytes and error %v, expected the %d of Append", written.Len(), err, c.Size(m))
	}
}

func TestNestingIsBounded(t *testing.T) {
	var m wire.Message
	for range wire.MaxDepth + 1 {
		m = &parts.Snapshot{Meta: m}
	}
	c := wire.NewCodec(listAllKinds())
	if _, _, err := c.Decode(c.Append(nil, m)); !errors.Is(err, wire.ErrMalformed) {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	c := wire.NewCodec(listAllKinds())
	f.Add(c.Append(nil, newSampleMessage()))
	for tag := range byte(80) {
		f.Add(append([]byte{tag}, bytes.Repeat([]byte{1}, 64)...))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, _, err := c.Decode(data)
		if err != nil {
			return
		}
		encoded := c.Append(nil, m)
		again, rest, err := c.Decode(encoded)
		if err != nil || len(rest) > 0 || c.Size(m) != len(encoded) || !reflect.DeepEqual(again, m) {
			t.Errorf("%s came back as %v: %v", wire.Format(m), again, err)
		}
	})
}

func TestCurrentNameMigratesReleasedNames(t *testing.T) {
	kinds := append(service.Kinds(), multipaxos.Log().Messages...)
	for name, expected := range map[string]string{
		"Locate": "FindLeader", "Forgotten": "SessionExpired", "Nearby": "FollowerAvailable",
		"Expire": "ExpireSession", "Canvass": "PreVote", "Support": "PreVoteReply",
		"Learnt": "LearnerState", "Tail": "AcceptedSuffix", "TakeOver": "TimeoutNow",
		"Prepare": "Prepare", "Unknown": "Unknown", "": "",
	} {
		if actual := wire.CurrentName(kinds, name); actual != expected {
			t.Errorf("CurrentName(%q) = %q, expected %q", name, actual, expected)
		}
	}
}
