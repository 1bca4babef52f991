package primarybackup

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
)

// The timers of a replica, besides those of its parts.
const (
	managerHeartbeatTimer = parts.FirstFreeTimer + iota
	leaseWaitTimer
)

// heartbeater sends a host's heartbeats to the manager. On a host with no replica it
// is a node by itself.
type heartbeater struct {
	env         protocols.Env
	config      *config
	incarnation uint32
	bootID      uint64
}

func newHeartbeater(env protocols.Env, boot protocols.Boot, c *config) *heartbeater {
	env.SetTimer(managerHeartbeatTimer, 0)
	return &heartbeater{env: env, config: c, incarnation: boot.Incarnation, bootID: env.Rand().Uint64() | 1}
}

func (b *heartbeater) sendHeartbeat(m *ManagerHeartbeat) {
	m.Incarnation, m.BootID, m.SentAt = b.incarnation, b.bootID, b.env.Now()
	for _, h := range b.config.managers.Members {
		b.env.Send(b.config.managers.AddrOf(h), m)
	}
	b.env.SetTimer(managerHeartbeatTimer, b.config.Heartbeat)
}

func (b *heartbeater) Timeout(protocols.TimerID)                 { b.sendHeartbeat(&ManagerHeartbeat{}) }
func (b *heartbeater) Receive(protocols.Addr, protocols.Message) {}
func (b *heartbeater) Flush()                                    {}
