package abd_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/examples/abd"
	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/conformance"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

var offered = []protocols.Protocol{abd.Protocol()}

func TestConformance(t *testing.T) { conformance.Run(t, abd.Protocol()) }

func TestUnsupportedOperationIsRefused(t *testing.T) {
	_, err := experiment.Parse("{protocols: [abd], workload: {cas: 10%}}", offered)
	if expected := "10% of the workload is cas"; err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("got error %v, expected %q", err, expected)
	}
}

// A write takes two round trips, and a read that meets no write takes one.
func Example() {
	const text = "{protocols: [abd], repeats: 1, duration: 1s, clients: {count: 1}, " +
		"sweep: {workload.reads: [0%, 100%]}}"
	e, err := experiment.Parse(text, offered)
	if err != nil {
		log.Fatal(err)
	}
	runs, err := harness.Run(context.Background(), e.Jobs, harness.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range runs {
		fmt.Println(r.Point, r.Values[results.RTTs], r.Verdict)
	}
	// Output:
	// workload.reads 0% 2 ok
	// workload.reads 100% 1 ok
}
