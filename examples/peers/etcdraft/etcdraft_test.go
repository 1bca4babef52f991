package etcdraft_test

import (
	"math"
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/examples/peers/etcdraft"
	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/conformance"
	"github.com/quorumlab/quorumlab/harness/experiment"
)

func TestConformance(t *testing.T) { conformance.Run(t, etcdraft.Protocol()) }

func TestWANLatencyMatchesRaft(t *testing.T) {
	e, err := experiment.Parse("{protocols: [raft, etcd-raft], repeats: 1, duration: 30s, cluster: {replicas: 5}, "+
		"network: {matrix: five-regions, jitter: 1ms}, clients: {count: 20, rate: 500}}",
		append(cli.Builtin(), etcdraft.Protocol()))
	if err != nil {
		t.Fatal(err)
	}
	runs, err := harness.Run(t.Context(), e.Jobs, harness.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for i, site := range runs[0].Sites {
		for _, q := range []float64{0.5, 0.99} {
			ours, theirs := site.Latency.Quantile(q), runs[1].Sites[i].Latency.Quantile(q)
			if !(math.Abs(theirs/ours-1) <= 0.05) {
				t.Errorf("%s, quantile %g: %.2f ms, expected %.2f ms within 5%%", site.Name, q, theirs, ours)
			}
		}
	}
}
