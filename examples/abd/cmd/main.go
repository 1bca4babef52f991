// Command cmd is quorumlab with one more protocol, ABD.
package main

import (
	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/examples/abd"
)

func main() { cli.Main(append(cli.Builtin(), abd.Protocol())...) }
