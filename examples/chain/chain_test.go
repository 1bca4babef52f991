package chain_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/quorumlab/quorumlab/examples/chain"
	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/conformance"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/live"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

// A live run starts this same program again as its nodes.
func TestMain(m *testing.M) {
	live.Intercept(chain.Protocol())
	os.Exit(m.Run())
}

func TestConformance(t *testing.T) { conformance.Run(t, chain.Protocol()) }

func run(text string) []*results.Run {
	e, err := experiment.Parse(text, []protocols.Protocol{chain.Protocol()})
	if err != nil {
		log.Fatal(err)
	}
	runs, err := harness.Run(context.Background(), e.Jobs, harness.Options{})
	if err != nil {
		log.Fatal(err)
	}
	return runs
}

// Each replica adds one hop, which is half a round trip.
func Example() {
	for _, r := range run("{protocols: [chain], repeats: 1, duration: 1s, clients: {count: 1}, sweep: {cluster.replicas: [3, 5]}}") {
		fmt.Println(r.Point, r.Values[results.RTTs], r.Verdict)
	}
	// Output:
	// cluster.replicas 3 2.5 ok
	// cluster.replicas 5 3.5 ok
}

func Example_live() {
	r := run("{protocols: [chain], runtime: live, repeats: 1, warmup: 0s, duration: 1s, drain: 1m, clients: {rate: 500}, faults: [{at: 300ms, crash: n2, for: 200ms}]}")[0]
	fmt.Println(r.Verdict, r.Values[results.Unfinished])
	// Output: ok 0
}
