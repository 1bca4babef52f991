// Command quorumlab compares replication protocols in a deterministic
// simulator and on real processes.
package main

import "github.com/quorumlab/quorumlab/cmd/cli"

func main() { cli.Main(cli.Builtin()...) }
