package cli

import (
	"github.com/quorumlab/quorumlab/cmd/internal/builtin"
	"github.com/quorumlab/quorumlab/protocols"
)

// Builtin returns the protocols that come with quorumlab.
func Builtin() []protocols.Protocol { return builtin.Protocols() }
