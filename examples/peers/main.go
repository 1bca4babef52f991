// Command peers is quorumlab with etcd-raft among its protocols. `peers bench`
// measures our protocols and other implementations in turn, and prints the ratios.
package main

import (
	"log"
	"os"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/examples/peers/etcdraft"
	"github.com/quorumlab/quorumlab/protocols"
)

func listProtocols() []protocols.Protocol { return append(cli.Builtin(), etcdraft.Protocol()) }

func main() {
	var err error
	switch append(os.Args, "")[1] {
	case "bench":
		err = runBenchmarks(os.Args[2:])
	case externalRole:
		err = serveExternal()
	default:
		cli.Main(listProtocols()...)
	}
	if err != nil {
		log.Fatal(err)
	}
}
