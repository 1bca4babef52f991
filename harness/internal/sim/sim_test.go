package sim_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/curp"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/multipaxos"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/raft"
	"github.com/quorumlab/quorumlab/twophase"
)

var rewrite = flag.Bool("rewrite", false, "record the run digests again")

// A change of these digests changes users' published numbers, and belongs in the
// changelog. CI also runs this with GOAMD64=v3, where the compiler fuses multiply-adds.
func TestRunsAreTheSameEverywhere(t *testing.T) {
	e, err := experiment.Parse(`
repeats: 1
warmup: 50ms
duration: 300ms
clients: {rate: 3000}
network: {jitter: 200us, loss: 1%}
workload: {reads: 30%, increments: 10%, cas: 10%, skew: 0.99}
faults: [{at: 50ms, clock: n2, rate: 1.03}, {at: 100ms, crash: leader, for: 100ms}]
cases:
  - {name: defaults}
  - name: all models
    machine: {cores: 2, shared: true, pauses: {every: 20ms, for: {min: 0s, p50: 1ms, max: 5ms}}}
    network: {jitter: {p10: 10us, p99: 1ms}, bandwidth: 10Mbit/s}
    disk: {fsync: {p50: 200us, p99: 2ms}, bandwidth: 100MB/s}
`, []protocols.Protocol{
		service.Over(raft.Log()), service.Over(multipaxos.Log()), curp.Over("curp", raft.Log()), service.Over(twophase.Log()),
	})
	if err != nil {
		t.Fatal(err)
	}
	var actual strings.Builder
	for _, job := range e.Jobs {
		c, err := cluster.New(job.Spec, job.Protocol, nil)
		if err != nil {
			t.Fatal(err)
		}
		o, err := sim.Run(t.Context(), c, sim.Options{})
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&actual, "%s, %v: %016x\n", job.Label, job.Point, o.History.Digest())
	}
	const path = "testdata/digests.txt"
	if *rewrite {
		if err := os.WriteFile(path, []byte(actual.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if expected, err := os.ReadFile(path); err != nil || string(expected) != actual.String() {
		t.Errorf("digests:\n%sexpected (%v):\n%sif the change is intended, pass -rewrite", &actual, err, expected)
	}
}
