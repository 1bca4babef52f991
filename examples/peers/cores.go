package main

import (
	"time"

	etcd "go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/quorumlab/quorumlab/examples/peers/etcdraft"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/raft"
)

// Both loops run three replicas in one goroutine, with no codec, network or disk.
// The leader gets some proposals, and messages move until they are committed.
// Logs are compacted every compactEvery entries.
const compactEvery = 1 << 16

// repeatFor calls step for the duration d, and returns the elapsed seconds.
func repeatFor(d time.Duration, step func()) float64 {
	start := time.Now()
	for time.Since(start) < d {
		for range 64 {
			step()
		}
	}
	return time.Since(start).Seconds()
}

// runEtcdCores returns commits and messages per second. With these inputs
// the library has no errors to return.
func runEtcdCores(outstanding int, d time.Duration) (commits, messages float64) {
	var nodes []*etcd.RawNode
	var storages []*etcd.MemoryStorage
	for id := range uint64(3) {
		s := etcd.NewMemoryStorage()
		_ = s.ApplySnapshot(&pb.Snapshot{Metadata: &pb.SnapshotMetadata{
			Index: new(uint64(1)), Term: new(uint64(1)), ConfState: &pb.ConfState{Voters: []uint64{1, 2, 3}},
		}})
		node, _ := etcd.NewRawNode(&etcd.Config{
			ID: id + 1, ElectionTick: 10, HeartbeatTick: 1, Storage: s,
			MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 256, Logger: etcdraft.Quiet,
		})
		nodes, storages = append(nodes, node), append(storages, s)
	}
	deliverAll := func() {
		for hasMessages := true; hasMessages; {
			hasMessages = false
			for i, node := range nodes {
				if !node.HasReady() {
					continue
				}
				ready := node.Ready()
				_ = storages[i].Append(ready.Entries)
				for _, m := range ready.Messages {
					_ = nodes[m.GetTo()-1].Step(m)
				}
				hasMessages, messages = true, messages+float64(len(ready.Messages))
				if i == 0 {
					commits += float64(len(ready.CommittedEntries))
				}
				node.Advance(ready)
				first, _ := storages[i].FirstIndex()
				if len(ready.CommittedEntries) > 0 && ready.CommittedEntries[0].GetIndex() > first+compactEvery {
					_ = storages[i].Compact(ready.CommittedEntries[0].GetIndex() - 1)
				}
			}
		}
	}
	_ = nodes[0].Campaign()
	deliverAll()
	value := make([]byte, 16)
	seconds := repeatFor(d, func() {
		entries := make([]*pb.Entry, outstanding)
		for i := range entries {
			entries[i] = &pb.Entry{Data: value}
		}
		_ = nodes[0].Step(&pb.Message{Type: pb.MsgProp.Enum(), From: new(uint64(1)), Entries: entries})
		deliverAll()
	})
	return commits / seconds, messages / seconds
}

// core is the App above one of our replicas, and the host.Runtime beneath it.
type core struct {
	protocols.Log
	host    *host.Host
	inboxes *[3][]host.Envelope
	commits float64
}

func (c *core) Now() protocols.Time { return 0 }
func (c *core) Transmit(e host.Envelope) {
	c.inboxes[e.To.Host] = append(c.inboxes[e.To.Host], e)
}
func (c *core) Append(protocols.Port, protocols.Record) int    { return 0 }
func (c *core) Replace(protocols.Port, []protocols.Record) int { return 0 }
func (c *core) StartCheckpoint(port protocols.Port, _ []protocols.Record) {
	c.host.CheckpointDone(port)
}
func (c *core) Executed(int)                            {}
func (c *core) Report(host.Report)                      {}
func (c *core) Lead(protocols.Epoch)                    {}
func (c *core) StepDown()                               {}
func (c *core) Commit(protocols.Index, protocols.Entry) { c.commits++ }
func (c *core) ReadsReady(protocols.ReadSequence)       {}
func (c *core) Snapshot() protocols.Blob                { return protocols.Blob{} }
func (c *core) Restore(protocols.Blob)                  {}

// runRaftCores returns commits a second.
func runRaftCores(outstanding int, d time.Duration) (float64, error) {
	cfg := protocols.Config{Group: protocols.Group{Members: []protocols.Host{0, 1, 2}}}
	_, defaults, err := service.Over(raft.Log()).Deploy(cfg, nil)
	if err != nil {
		return 0, err
	}
	cfg.Settings = defaults.Settings()
	cfg.SnapshotInterval = compactEvery
	plan, err := raft.Log().Configure(&protocols.Options{})(cfg)
	if err != nil {
		return 0, err
	}
	var cores [3]core
	var inboxes [3][]host.Envelope
	for h := range cores {
		c := &cores[h]
		c.inboxes = &inboxes
		newNode := func(env protocols.Env, boot protocols.Boot) protocols.Node {
			c.Log = plan.Open(env, cfg.Group, c, boot)
			return c.Log
		}
		c.host = host.Start(host.Config{ID: protocols.Host(h), Nodes: []protocols.NodeSpec{{New: newNode}}}, c, nil, 0)
		c.host.FireExpiredTimers(0)
	}
	deliverAll := func() {
		for len(inboxes[0])+len(inboxes[1])+len(inboxes[2]) > 0 {
			for h := range cores {
				for i := 0; i < len(inboxes[h]); i++ {
					cores[h].host.Deliver(&inboxes[h][i], 0)
				}
				inboxes[h] = inboxes[h][:0]
				cores[h].host.Flush()
			}
		}
	}
	deliverAll()
	value := &protocols.Blob{Data: make([]byte, 16)}
	seconds := repeatFor(d, func() {
		for range outstanding {
			cores[0].Propose(value)
		}
		cores[0].Flush()
		deliverAll()
	})
	return cores[0].commits / seconds, nil
}
