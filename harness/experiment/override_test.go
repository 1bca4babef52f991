package experiment_test

import (
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness/experiment"
)

func TestStoredExperimentKeepsOverridesOfCases(t *testing.T) {
	const file = "{protocols: [raft], cases: [{name: a, repeats: 3, network.rtt: 9ms}, {name: b, network: {rtt: 7ms}}]}"
	e, err := experiment.Parse(file, cli.Builtin(), "repeats=1", "network.rtt=2ms")
	if err != nil {
		t.Fatal(err)
	}
	stored, err := experiment.Parse(e.ResolvedYAML, cli.Builtin())
	if err != nil || len(stored.Jobs) != 2 {
		t.Fatalf("expected 2 runs from\n%s\nerror: %v", e.ResolvedYAML, err)
	}
	for _, job := range stored.Jobs {
		if rtt := job.Spec.Network.RTT[0][0]; rtt != 2*time.Millisecond {
			t.Errorf("%v: got an RTT of %v, expected 2ms", job.Point, rtt)
		}
	}
}
