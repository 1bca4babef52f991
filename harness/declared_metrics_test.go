package harness_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/raft"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report"
)

// parityProtocol is Raft with a counter and a slow-path reason that the harness has never seen.
func parityProtocol() protocols.Protocol {
	p := service.Over(raft.Log())
	configure := p.Configure
	p.Name, p.Metrics, p.SlowPaths = "parity", []protocols.Metric{"odd_replies"}, protocols.SlowPaths{"odd_sequence"}
	p.Configure = func(o *protocols.Options) func(protocols.Config) (protocols.Deployment, error) {
		deploy := configure(o)
		return func(cfg protocols.Config) (protocols.Deployment, error) {
			d, err := deploy(cfg)
			newClient := d.NewClient
			d.NewClient = func(env protocols.Env, id protocols.ClientID, done protocols.CompletionFunc) protocols.Client {
				return newClient(env, id, func(op protocols.OperationID, r *protocols.Result, _ protocols.CompletionPath) {
					odd := op.Seq() % 2
					env.Count("odd_replies", int64(odd))
					done(op, r, protocols.PathFast+protocols.CompletionPath(odd))
				})
			}
			return d, err
		}
	}
	return p
}

func TestDeclaredMetricsReachCharts(t *testing.T) {
	e, err := experiment.Parse("{protocols: [parity, curp], repeats: 1, warmup: 0s, duration: 50ms, clients: {count: 2}, "+
		"charts: [{y: odd_replies}, {y: slow_odd_sequence}, {kind: paths}]}", append(cli.Builtin(), parityProtocol()))
	if err != nil {
		t.Fatal(err)
	}
	directory := t.TempDir()
	set, err := harness.Store(t.Context(), directory, e, harness.Manifest(e, 1, 1), harness.Options{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	values := set.Finished[0].Values
	if set.Finished[0].Label != "parity" {
		values = set.Finished[1].Values
	}
	if share := values[results.SlowPath("odd_sequence")]; share < 0.45 || share > 0.55 || values["odd_replies"] == 0 {
		t.Errorf("slow_odd_sequence = %g, odd_replies = %g; expected about 0.5 and above 0", share, values["odd_replies"])
	}
	if err := report.Write(directory, set); err != nil {
		t.Fatal(err)
	}
	for pattern, expected := range map[string]string{"*paths*.svg": "odd sequence", "*odd_replies*.svg": "odd replies", "*slow_odd*.svg": "odd sequence"} {
		paths, _ := filepath.Glob(filepath.Join(directory, "figures", pattern))
		if len(paths) != 1 {
			t.Fatalf("%d figures match %s, expected 1", len(paths), pattern)
		}
		if svg, err := os.ReadFile(paths[0]); err != nil || !strings.Contains(strings.ToLower(string(svg)), expected) {
			t.Errorf("%s lacks the label %q (read error: %v)", paths[0], expected, err)
		}
	}
}

func TestChartColumnsMustBeDeclared(t *testing.T) {
	for column, valid := range map[string]bool{
		"snapshots_sent": true, "witness_records": true, "in_doubt": true, "view_changes": true, "slow_witness_full": true,
		"nonsense_records": false, "beyond_doubt": false, "slow_nonsense": false,
	} {
		_, err := experiment.Parse("{protocols: [raft], charts: [{y: "+column+"}]}", cli.Builtin())
		if (err == nil) != valid {
			t.Errorf("y: %s gave the error %v, expected valid = %t", column, err, valid)
		}
	}
}
