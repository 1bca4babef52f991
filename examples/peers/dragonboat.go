package main

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/lni/dragonboat/v4"
	"github.com/lni/dragonboat/v4/client"
	"github.com/lni/dragonboat/v4/config"
	"github.com/lni/dragonboat/v4/logger"
	"github.com/lni/dragonboat/v4/plugin/tan"
	"github.com/lni/dragonboat/v4/statemachine"
)

const dragonboatShard = 1

// dragonboatReplica is one shard of dragonboat on the library's TCP transport.
type dragonboatReplica struct {
	host    *dragonboat.NodeHost
	id      uint64
	session *client.Session
}

// startDragonboat uses the library's default log store, Pebble.
func startDragonboat(c externalConfig) (externalReplica, error) {
	return startDragonboatOn(c, nil)
}

func startDragonboatOnTan(c externalConfig) (externalReplica, error) {
	return startDragonboatOn(c, tan.Factory)
}

func startDragonboatOn(c externalConfig, log config.LogDBFactory) (externalReplica, error) {
	for _, name := range []string{
		"config", "dragonboat", "logdb", "pebblekv", "raft", "raftpb", "rsm", "settings", "tan", "transport",
	} {
		logger.GetLogger(name).SetLevel(logger.CRITICAL)
	}
	host, err := dragonboat.NewNodeHost(config.NodeHostConfig{
		NodeHostDir: c.Directory, RaftAddress: c.Addresses[c.Index], RTTMillisecond: 50,
		Expert: config.ExpertConfig{LogDBFactory: log},
	})
	if err != nil {
		return nil, err
	}
	members := map[uint64]dragonboat.Target{}
	for i, address := range c.Addresses {
		members[uint64(i+1)] = address
	}
	r := &dragonboatReplica{host: host, id: uint64(c.Index + 1)}
	r.session = host.GetNoOPSession(dragonboatShard)
	newStateMachine := func(_, _ uint64) statemachine.IStateMachine {
		return dragonboatStateMachine{keyValueStore{}}
	}
	// SnapshotEntries is 0, so that the library takes no snapshot while it is measured.
	return r, host.StartReplica(members, false, newStateMachine, config.Config{
		ShardID: dragonboatShard, ReplicaID: r.id, ElectionRTT: 20, HeartbeatRTT: 1, CheckQuorum: true,
	})
}

func (r *dragonboatReplica) WaitForLeadership() {
	for range time.Tick(10 * time.Millisecond) {
		leader, _, known, err := r.host.GetLeaderID(dragonboatShard)
		if err == nil && known && leader == r.id {
			return
		}
	}
}

// Write uses Propose, which unlike SyncPropose needs no context and timer for each call.
func (r *dragonboatReplica) Write(command []byte) error {
	request, err := r.host.Propose(r.session, command, 10*time.Second)
	for errors.Is(err, dragonboat.ErrSystemBusy) { // the queue holds 2,048 proposals
		time.Sleep(time.Millisecond)
		request, err = r.host.Propose(r.session, command, 10*time.Second)
	}
	if err != nil {
		return err
	}
	defer request.Release()
	if result := <-request.AppliedC(); !result.Completed() {
		return fmt.Errorf("a proposal did not complete: %+v", result)
	}
	return nil
}

type dragonboatStateMachine struct{ store keyValueStore }

func (m dragonboatStateMachine) Update(entry statemachine.Entry) (statemachine.Result, error) {
	m.store.put(entry.Cmd)
	return statemachine.Result{}, nil
}

func (m dragonboatStateMachine) Lookup(any) (any, error) { return nil, errors.ErrUnsupported }

func (m dragonboatStateMachine) SaveSnapshot(
	w io.Writer, _ statemachine.ISnapshotFileCollection, _ <-chan struct{},
) error {
	return gob.NewEncoder(w).Encode(m.store)
}

func (m dragonboatStateMachine) RecoverFromSnapshot(
	r io.Reader, _ []statemachine.SnapshotFile, _ <-chan struct{},
) error {
	clear(m.store)
	return gob.NewDecoder(r).Decode(&m.store)
}

func (m dragonboatStateMachine) Close() error { return nil }
