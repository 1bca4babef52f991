// Package leaderless holds what protocols without a leader share: the deployment, a client that
// uses its nearest available replica, and a failure detector.
//
// A replica handles *service.Request, and answers with *PathReply, *service.Reply or *service.Busy.
// It answers *Probe with *ProbeReply. While it cannot reach a quorum it must send neither
// *service.Busy nor *ProbeReply, because a client fails over only from a silent replica.
package leaderless

import (
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Deploy returns a leaderless deployment that runs one node from newReplica on each member of
// cfg.Group, with this package's client. The caller may set the Promise or replace NewClient.
func Deploy(cfg protocols.Config, newReplica func(protocols.Env, protocols.Boot) protocols.Node) protocols.Deployment {
	var d protocols.Deployment
	for _, host := range cfg.Group.Members {
		d.Servers = append(d.Servers, protocols.Server{
			Roles:         []protocols.Role{protocols.Replica},
			ColocatedWith: host,
			Nodes:         []protocols.NodeSpec{{New: newReplica}},
		})
	}
	d.NewClient = func(env protocols.Env, id protocols.ClientID, done protocols.CompletionFunc) protocols.Client {
		return &client{env: env, settings: &cfg.Settings, done: done, replicas: cfg.ReplicasNearClient(id)}
	}
	return d
}

// RequireOrderedReads refuses the read modes that need a leader, for a protocol that orders
// reads as it does writes.
func RequireOrderedReads(s protocols.Settings) error {
	if !slices.Contains([]protocols.ReadMode{protocols.ReadIndex, protocols.ReadLog}, s.ReadMode) {
		return protocols.Refuse("read_mode",
			"%q needs a leader; use log or index, which both order reads like writes here", s.ReadMode)
	}
	return nil
}

// PathReply is a service.Reply from a protocol that has a fast path.
type PathReply struct {
	ID     protocols.OperationID
	Result protocols.Result
	Path   protocols.CompletionPath
}

// Fields describes the message to the codec.
func (m *PathReply) Fields(c *wire.Codec) {
	c.Fixed(&m.ID)
	m.Result.Fields(c)
	c.Uint(&m.Path)
}

// Probe asks a replica whether it can serve requests.
type Probe struct{}

// Fields describes the message to the codec.
func (*Probe) Fields(*wire.Codec) {}

// ProbeReply says that the sender can serve requests.
type ProbeReply struct{}

// Fields describes the message to the codec.
func (*ProbeReply) Fields(*wire.Codec) {}

// Kinds lists the messages between the client and a replica.
func Kinds() []wire.Kind {
	return []wire.Kind{
		wire.KindOf[service.Request](), wire.KindOf[service.Reply](), wire.KindOf[service.Busy](),
		wire.KindOf[PathReply](), wire.KindOf[Probe](), wire.KindOf[ProbeReply](),
	}
}
