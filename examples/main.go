// Command examples is quorumlab with one more protocol, chain replication.
package main

import (
	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/examples/chain"
)

func main() { cli.Main(append(cli.Builtin(), chain.Protocol())...) }
