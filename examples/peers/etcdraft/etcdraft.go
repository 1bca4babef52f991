// Package etcdraft adapts go.etcd.io/raft to quorumlab's Log, in its fastest
// configuration: disk writes are asynchronous, and a batch of commands is one entry.
//
// The library draws election timeouts from the system's randomness, so only a leader
// is ticked, and a follower campaigns on our timer. That keeps runs deterministic, and
// rules out check-quorum. Reads go through the log.
package etcdraft

import (
	"encoding/binary"
	"io"
	"log"
	"math"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leader"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Message is one of the library's messages. With entries, a hard state or a snapshot it
// is also the record.
type Message struct {
	Protobuf []byte
	// State is the App's state if the message has a snapshot. The library's own snapshot
	// data is only the number of applied commands, so State can be encoded in the background.
	State protocols.Blob
}

// Fields describes the message to the codec.
func (m *Message) Fields(c *wire.Codec) {
	c.Bytes(&m.Protobuf)
	m.State.Fields(c)
}

// Protocol describes the library under the standard server and client.
func Protocol() protocols.Protocol {
	return service.Over(protocols.LogType{
		Name: "etcd-raft", Summary: "go.etcd.io/raft, with one entry for each batch",
		Messages:  []wire.Kind{wire.KindOf[Message]()},
		Configure: func(*protocols.Options) func(protocols.Config) (protocols.LogPlan, error) { return newPlan },
	})
}

func newPlan(cfg protocols.Config) (protocols.LogPlan, error) {
	if cfg.ReadMode != protocols.ReadIndex && cfg.ReadMode != protocols.ReadLog {
		return protocols.LogPlan{}, protocols.Refuse("read_mode",
			"this adapter reads through the log; use log or index")
	}
	open := func(env protocols.Env, g protocols.Group, app protocols.App, boot protocols.Boot) protocols.Log {
		return newReplica(parts.NewReplica(env, g, app, boot, &cfg.Settings, nil), boot)
	}
	return protocols.LogPlan{Open: open}, nil
}

// Quiet is a logger for the library that discards its output.
var Quiet = &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)}

type replica struct {
	parts.Replica
	node     *raft.RawNode
	storage  *raft.MemoryStorage
	members  *pb.ConfState
	election leader.ElectionTimeout
	codec    *wire.Codec
	// servingTerm is the last term in which the App was told to lead.
	servingTerm uint64
	// appliedIndex counts the library's entries, and appliedCommands the commands in them.
	appliedIndex    uint64
	appliedCommands protocols.Index
	// batch holds the encoded commands of the next entry.
	batch     []byte
	batchSize protocols.Index
	// states holds, by index, the App's state in the stored snapshot and in those that
	// arrived in the current batch of input.
	states map[uint64]protocols.Blob
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func toNodeID(h protocols.Host) uint64 { return uint64(h) + 1 }

func toHost(id uint64) protocols.Host { return protocols.Host(id - 1) }

func newReplica(base parts.Replica, boot protocols.Boot) *replica {
	r := &replica{
		Replica: base, storage: raft.NewMemoryStorage(), members: &pb.ConfState{},
		codec: wire.NewCodec(service.Kinds()), appliedIndex: 1, states: map[uint64]protocols.Blob{},
	}
	r.election = leader.NewElectionTimeout(r.Env, r.Group, boot, r.Settings,
		&leader.ElectionOptions{FirstMin: r.Settings.ElectionMin, FirstMax: r.Settings.ElectionMax})
	for _, h := range r.Group.Members {
		r.members.Voters = append(r.members.Voters, toNodeID(h))
	}
	initial := &pb.SnapshotMetadata{Index: new(r.appliedIndex), Term: new(uint64(1)), ConfState: r.members}
	must(0, r.storage.ApplySnapshot(&pb.Snapshot{Metadata: initial}))
	must(0, r.storage.SetHardState(&pb.HardState{Term: new(uint64(1)), Commit: new(r.appliedIndex)}))
	for _, record := range boot.Records {
		r.store(r.decode(record.(*Message)))
	}
	maxInflight := 1
	if r.Settings.Pipelining {
		maxInflight = r.Settings.Window
	}
	r.node = must(raft.NewRawNode(&raft.Config{
		ID: toNodeID(r.Self.Host), ElectionTick: 2, HeartbeatTick: 1, Storage: r.storage, Applied: r.appliedIndex,
		AsyncStorageWrites: true, PreVote: true, DisableProposalForwarding: true, Logger: Quiet,
		MaxSizePerMsg: uint64(r.Settings.BatchBytes), MaxCommittedSizePerReady: math.MaxInt32,
		MaxInflightMsgs: maxInflight,
	}))
	r.Env.SetTimer(parts.HeartbeatTimer, r.Settings.Heartbeat)
	return r
}

func (r *replica) encode(m *pb.Message) *Message {
	return &Message{must(proto.Marshal(m)), r.states[m.GetSnapshot().GetMetadata().GetIndex()]}
}

func (r *replica) decode(encoded *Message) *pb.Message {
	m := &pb.Message{}
	must(0, proto.Unmarshal(encoded.Protobuf, m))
	if snapshot := m.GetSnapshot(); !raft.IsEmptySnap(snapshot) {
		r.states[snapshot.GetMetadata().GetIndex()] = encoded.State
	}
	return m
}

// store applies one of the library's writes to its in-memory storage.
func (r *replica) store(m *pb.Message) {
	if snapshot := m.GetSnapshot(); !raft.IsEmptySnap(snapshot) {
		must(0, r.storage.ApplySnapshot(snapshot))
		r.appliedIndex = snapshot.GetMetadata().GetIndex()
		r.appliedCommands = protocols.Index(binary.LittleEndian.Uint64(snapshot.GetData()))
		r.Snapshots.Last = r.appliedCommands
		r.App.Restore(r.states[r.appliedIndex])
	}
	must(0, r.storage.Append(m.GetEntries()))
	if m.GetTerm() > 0 {
		must(0, r.storage.SetHardState(&pb.HardState{Term: m.Term, Vote: m.Vote, Commit: m.Commit}))
	}
}

// CurrentVote lets the audit check that the term and vote are persisted.
func (r *replica) CurrentVote() protocols.Vote {
	status := r.node.BasicStatus()
	vote := protocols.Vote{Epoch: protocols.Epoch(status.GetTerm()), HasVoted: status.GetVote() != raft.None}
	if vote.HasVoted {
		vote.Candidate = toHost(status.GetVote())
	}
	return vote
}

func (r *replica) Propose(e protocols.Entry) bool {
	if r.Serving {
		r.batch, r.batchSize = r.codec.Append(r.batch, e), r.batchSize+1
	}
	return r.Serving
}

func (r *replica) Receive(_ protocols.Addr, encoded protocols.Message) {
	m := r.decode(encoded.(*Message))
	_ = r.node.Step(m) // it fails only for messages that do not apply to this node
	status := r.node.BasicStatus()
	if status.Lead == m.GetFrom() || m.GetType() == pb.MsgVote && status.GetVote() == m.GetFrom() {
		r.election.Reset()
	}
	if status.GetTerm() != r.servingTerm {
		r.batch, r.batchSize = nil, 0
		r.StopServing()
	}
}

func (r *replica) Timeout(timer protocols.TimerID) {
	isLeader := r.node.BasicStatus().RaftState == raft.StateLeader
	switch timer {
	case parts.HeartbeatTimer:
		r.Env.SetTimer(timer, r.Settings.Heartbeat)
		if isLeader {
			r.node.Tick()
		}
	case parts.ElectionTimer:
		if hasExpired := r.election.HandleExpiry(); hasExpired && !isLeader {
			must(0, r.node.Campaign())
		}
	}
}

func (r *replica) Flush() {
	if r.Batcher.Ready(r.batchSize) {
		must(0, r.node.Propose(r.batch))
		r.batch, r.batchSize = make([]byte, 0, len(r.batch)), 0
	}
	for r.node.HasReady() {
		for _, m := range r.node.Ready().Messages {
			r.dispatch(m)
		}
	}
	if r.Snapshots.Due(r.appliedCommands) {
		r.compact()
	}
	if len(r.states) > 1 {
		stored := must(r.storage.Snapshot()).GetMetadata().GetIndex()
		r.states = map[uint64]protocols.Blob{stored: r.states[stored]}
	}
}

func (r *replica) dispatch(m *pb.Message) {
	switch m.GetTo() {
	case raft.LocalAppendThread:
		write := &pb.Message{Term: m.Term, Vote: m.Vote, Commit: m.Commit, Entries: m.Entries, Snapshot: m.Snapshot}
		r.store(write)
		// A write with no responses needs no sync yet, but it must be persisted: the library
		// writes a new term only once, and later responses rely on it.
		r.Env.Persist(r.encode(write))
		for _, response := range m.GetResponses() {
			r.SendDurable(toHost(response.GetTo()), r.encode(response))
		}
	case raft.LocalApplyThread:
		for _, e := range m.GetEntries() {
			r.apply(e)
		}
		for _, response := range m.GetResponses() {
			must(0, r.node.Step(response))
		}
	default:
		r.Send(toHost(m.GetTo()), r.encode(m))
		if m.GetType() == pb.MsgSnap {
			r.node.ReportSnapshot(m.GetTo(), raft.SnapshotFinish)
		}
	}
}

func (r *replica) apply(e *pb.Entry) {
	for data := e.GetData(); len(data) > 0; {
		command, rest, err := r.codec.Decode(data)
		data, r.appliedCommands = must(rest, err), r.appliedCommands+1
		r.App.Commit(r.appliedCommands, command)
	}
	r.appliedIndex = e.GetIndex()
	if len(e.GetData()) > 0 {
		return
	}
	// A leader serves once the empty entry of its own term has been applied.
	if status := r.node.BasicStatus(); status.RaftState == raft.StateLeader && status.GetTerm() == e.GetTerm() {
		r.servingTerm = e.GetTerm()
		r.Serve(protocols.Epoch(r.servingTerm))
	}
}

func (r *replica) compact() {
	const retainedEntries = 64 // for a follower that lags slightly
	data := binary.LittleEndian.AppendUint64(nil, uint64(r.appliedCommands))
	snapshot := must(r.storage.CreateSnapshot(r.appliedIndex, r.members, data))
	r.states[r.appliedIndex] = r.App.Snapshot()
	state, _, _ := r.storage.InitialState()
	write := &pb.Message{Term: state.Term, Vote: state.Vote, Commit: state.Commit, Snapshot: snapshot}
	if last := must(r.storage.LastIndex()); last > r.appliedIndex {
		write.Entries = slices.Clone(must(r.storage.Entries(r.appliedIndex+1, last+1, math.MaxUint64)))
	}
	r.Snapshots.Save(r.appliedCommands, []protocols.Record{r.encode(write)})
	if r.appliedIndex > retainedEntries+must(r.storage.FirstIndex()) {
		must(0, r.storage.Compact(r.appliedIndex-retainedEntries))
	}
}
