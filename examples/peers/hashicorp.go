package main

import (
	"encoding/gob"
	"errors"
	"io"
	"maps"
	"time"

	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
)

// hashicorpReplica is hashicorp/raft on raft-wal and the library's TCP transport.
type hashicorpReplica struct{ *raft.Raft }

func startHashicorp(c externalConfig) (externalReplica, error) {
	snapshots, err := raft.NewFileSnapshotStore(c.Directory, 1, io.Discard)
	if err != nil {
		return nil, err
	}
	log, err := wal.Open(c.Directory)
	if err != nil {
		return nil, err
	}
	cachedLog, err := raft.NewLogCache(1<<14, log)
	if err != nil {
		return nil, err
	}
	address := c.Addresses[c.Index]
	transport, err := raft.NewTCPTransport(address, nil, replicaCount, 10*time.Second, io.Discard)
	if err != nil {
		return nil, err
	}
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput, config.LogLevel = raft.ServerID(address), io.Discard, "off"
	config.MaxAppendEntries, config.BatchApplyCh = 1024, true // the library's largest batch
	node, err := raft.NewRaft(config, hashicorpFSM{keyValueStore{}}, cachedLog, log, snapshots, transport)
	if err != nil {
		return nil, err
	}
	var members raft.Configuration
	for _, address := range c.Addresses {
		server := raft.Server{ID: raft.ServerID(address), Address: raft.ServerAddress(address)}
		members.Servers = append(members.Servers, server)
	}
	return hashicorpReplica{node}, node.BootstrapCluster(members).Error()
}

func (r hashicorpReplica) WaitForLeadership() {
	for isLeader := range r.LeaderCh() {
		if isLeader {
			return
		}
	}
}

func (r hashicorpReplica) Write(command []byte) error { return r.Apply(command, 0).Error() }

// hashicorpFSM implements raft.FSM, and a clone of it raft.FSMSnapshot.
type hashicorpFSM struct{ store keyValueStore }

func (f hashicorpFSM) Apply(entry *raft.Log) any {
	f.store.put(entry.Data)
	return nil
}

func (f hashicorpFSM) Snapshot() (raft.FSMSnapshot, error) {
	return hashicorpFSM{maps.Clone(f.store)}, nil
}

func (f hashicorpFSM) Restore(r io.ReadCloser) error {
	clear(f.store)
	return gob.NewDecoder(r).Decode(&f.store)
}

func (f hashicorpFSM) Persist(sink raft.SnapshotSink) error {
	return errors.Join(gob.NewEncoder(sink).Encode(f.store), sink.Close())
}

func (f hashicorpFSM) Release() {}
