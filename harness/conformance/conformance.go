// Package conformance tests any protocol with one call:
//
//	func TestConformance(t *testing.T) { conformance.Run(t, myProtocol) }
//
// It also plays scripted transcripts, in which a test delivers each message explicitly.
package conformance

import (
	"flag"
	"fmt"
	"testing"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/fuzz"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/protocols"
)

var seeds = flag.Int("seeds", 75, "random fault schedules for each size of cluster")

// Run checks that a protocol is deterministic, that its messages survive the codec,
// that it keeps its promise under random faults at 1, 3, 4 and 5 replicas, and that
// it survives the failures of real systems that apply to it.
func Run(t *testing.T, p protocols.Protocol) {
	t.Helper()
	t.Run("deterministic", func(t *testing.T) { testDeterminism(t, p) })
	for _, replicas := range []int{1, 3, 4, 5} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			RunCampaign(t, p, fuzz.Campaign{First: uint64(replicas) << 32, Runs: *seeds, Replicas: replicas})
		})
	}
	for _, f := range failures {
		t.Run(f.report, func(t *testing.T) { f.run(t, p) })
	}
}

// RunCampaign fails the test if a campaign finds a failure, and prints the shrunk schedule.
func RunCampaign(t *testing.T, p protocols.Protocol, c fuzz.Campaign) {
	t.Helper()
	summary, err := fuzz.RunCampaign(t.Context(), p, c)
	switch {
	case err != nil:
		t.Fatal(err)
	case summary.Failure != nil:
		f := fuzz.Shrink(t.Context(), p, summary.Failure)
		t.Fatalf("seed %d: %v\nThis experiment replays it:\n%s",
			summary.Failure.Spec.Seed, f.Result, experiment.EncodeSpec("failure", f.Spec))
	case summary.Operations == 0:
		t.Fatal("no schedule ran an operation")
	}
}

func testDeterminism(t *testing.T, p protocols.Protocol) {
	const seedCount = 5
	for seed := range uint64(seedCount) {
		spec, err := fuzz.GenerateSpec(p, seed, 0)
		if err != nil {
			t.Fatal(err)
		}
		var digests []uint64
		for _, throughCodec := range []bool{false, false, true} {
			c, err := cluster.New(spec, p, nil)
			if err != nil {
				t.Fatal(err)
			}
			o, err := sim.Run(t.Context(), c, sim.Options{ThroughCodec: throughCodec})
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if len(o.Violations) > 0 {
				t.Fatalf("seed %d: %v", seed, o.Violations)
			}
			digests = append(digests, o.History.Digest())
		}
		if digests[1] != digests[0] {
			t.Errorf("seed %d gave the digests %x and %x; the protocol may depend on map order or global state",
				seed, digests[0], digests[1])
		} else if digests[2] != digests[0] {
			t.Errorf("seed %d gave the digest %x, but %x through the codec; a Fields method may omit a field, "+
				"or a message may change after it is sent", seed, digests[0], digests[2])
		}
	}
}
