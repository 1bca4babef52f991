// Package abd adds the multi-writer atomic register of Attiya, Bar-Noy and Dolev (1995; Lynch and
// Shvartsman, 1997) to quorumlab, using only its public API. It has no leader and no log. A client
// reads a key's latest version from a majority, and then stores a version at a majority.
package abd

import (
	"cmp"
	"maps"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leaderless"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Protocol describes ABD.
func Protocol() protocols.Protocol {
	return protocols.Protocol{
		Name: "abd", Summary: "multi-writer ABD registers",
		Messages: []wire.Kind{
			wire.KindOf[Query](), wire.KindOf[QueryReply](), wire.KindOf[Store](), wire.KindOf[Ack](),
		},
		Configure: func(*protocols.Options) func(protocols.Config) (protocols.Deployment, error) { return deploy },
	}
}

func deploy(cfg protocols.Config) (protocols.Deployment, error) {
	d := leaderless.Deploy(cfg, func(env protocols.Env, boot protocols.Boot) protocols.Node {
		r := &replica{env: env, store: cfg.NewState(), versions: map[protocols.Key]Version{}}
		for _, record := range boot.Records {
			r.apply(record.(*Store).Version)
		}
		return r
	})
	d.NewClient = func(env protocols.Env, _ protocols.ClientID, done protocols.CompletionFunc) protocols.Client {
		env.SetTimer(retryTimer, cfg.ClientTimeout)
		return &client{env: env, config: &cfg, done: done, calls: map[protocols.OperationID]*call{}}
	}
	// Without consensus there is no read-modify-write, and no atomic read of several keys.
	d.Promise.Operations = []protocols.Op{protocols.Get, protocols.Put, protocols.Insert}
	d.Promise.PartialReplicas = true
	return d, leaderless.RequireOrderedReads(cfg.Settings)
}

// compareVersions orders the writes to a key. Their IDs break ties between concurrent writers.
func compareVersions(a, b Version) int {
	return cmp.Or(cmp.Compare(a.Counter, b.Counter), cmp.Compare(a.Write.ID, b.Write.ID))
}

// replica keeps the latest version that it has seen of each key.
type replica struct {
	env      protocols.Env
	store    protocols.StateMachine
	versions map[protocols.Key]Version
}

// apply installs v if it is newer than the key's version, so a duplicate has no effect.
func (r *replica) apply(v Version) bool {
	isNewer := compareVersions(v, r.versions[v.Write.Key]) > 0
	if isNewer {
		r.versions[v.Write.Key] = v
		r.store.Apply(&v.Write)
	}
	return isNewer
}

// Receive replies only once the key's version is durable, since the client counts on it.
func (r *replica) Receive(from protocols.Addr, m protocols.Message) {
	r.env.Executed(1)
	switch m := m.(type) {
	case *Query:
		reply := &QueryReply{ID: m.ID, Version: r.versions[m.Key]}
		if !m.IsRead {
			reply.Version.Write.PaddingBytes = 0 // a writer needs the counter, not the value
		}
		r.env.SendDurable(from, reply)
	case *Store:
		if r.apply(m.Version) {
			r.env.Persist(m)
		}
		r.env.SendDurable(from, &Ack{m.ID})
	}
}

func (r *replica) Timeout(protocols.TimerID) {}

// Flush compacts the records to one for each key.
func (r *replica) Flush() {
	if parts.ShouldCheckpoint(r.env.StorageSize()) {
		var records []protocols.Record
		for _, key := range slices.Sorted(maps.Keys(r.versions)) {
			records = append(records, &Store{Version: r.versions[key]})
		}
		r.env.Checkpoint(records)
	}
}
