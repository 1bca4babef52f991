// Package builtin lists the protocols that come with quorumlab. It is separate from package cli so
// that cmd/planted can link them without the reports and the live runtime.
package builtin

import (
	"github.com/quorumlab/quorumlab/curp"
	"github.com/quorumlab/quorumlab/multipaxos"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/epaxos"
	"github.com/quorumlab/quorumlab/protocols/etcdconfig"
	"github.com/quorumlab/quorumlab/protocols/mencius"
	"github.com/quorumlab/quorumlab/protocols/primarybackup"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/swiftpaxos"
	"github.com/quorumlab/quorumlab/protocols/unreplicated"
	"github.com/quorumlab/quorumlab/raft"
	"github.com/quorumlab/quorumlab/raft/ratis"
	"github.com/quorumlab/quorumlab/twophase"
)

// Protocols returns the built-in protocols, in the order in which commands list them.
func Protocols() []protocols.Protocol {
	return []protocols.Protocol{
		service.Over(etcdconfig.Configurable(ratis.Configurable(raft.Log()))),
		service.Over(multipaxos.Log()),
		curp.Over("curp", raft.Log()),
		service.Over(twophase.Log()),
		curp.Over("curp-multipaxos", multipaxos.Log()),
		curp.OverPrimaryBackup("curp-primarybackup", primarybackup.Witnessed(raft.Log())),
		service.Over(primarybackup.Log(raft.Log())),
		service.Over(primarybackup.Async(raft.Log())),
		service.Over(unreplicated.Log()),
		twophase.Transactions(raft.Log(), multipaxos.Log(), unreplicated.Log()),
		mencius.Protocol(),
		epaxos.Protocol(),
		swiftpaxos.Protocol(),
	}
}
