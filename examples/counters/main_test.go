package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/live"
)

func TestMain(m *testing.M) {
	live.Intercept(cli.Builtin()...)
	os.Exit(m.Run())
}

// Both protocols get the same requests, simulated and live.
func Example() {
	e, err := experiment.Load("counters.yaml", cli.Builtin(), "sweep.runtime=[sim, live]")
	if err != nil {
		log.Fatal(err)
	}
	runs, err := harness.Run(context.Background(), e.Jobs, harness.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range runs {
		fmt.Println(r.Label, r.Runtime, r.Verdict, r.WorkloadDigest == runs[0].WorkloadDigest)
	}
	// Output:
	// raft sim ok true
	// curp sim ok true
	// raft live ok true
	// curp live ok true
}
