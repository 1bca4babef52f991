package experiment_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/results"
)

func mustParse(t *testing.T, text string, overrides ...string) *experiment.Experiment {
	t.Helper()
	e, err := experiment.Parse(text, cli.Builtin(), overrides...)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func requireError(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("got error %v, expected %q", err, expected)
	}
}

func TestZeroTimeClosedLoopIsRefused(t *testing.T) {
	const base = "{protocols: [raft], repeats: 1, cpu: free, network: {rtt: 0}, duration: 1s}"
	for _, override := range []string{"options.log_storage=memory", "disk.durable=false", "disk.fsync=0", "workload.reads=1"} {
		_, err := experiment.Parse(base, cli.Builtin(), override)
		requireError(t, err, "a closed loop on a network and CPU that take no time never ends")
	}
	mustParse(t, base) // each update waits for an fsync
	mustParse(t, base, "options.log_storage=memory", "clients.rate=100")
}

func TestStudiesSkipUnsupportedProtocols(t *testing.T) {
	const text = `{repeats: 1, protocols: [raft, twophase], studies: [
		{name: plain}, {name: transfer, faults: [{at: 1s, transfer: n2}]}, {name: bank, workload: {bank: {}}}]}`
	e := mustParse(t, text)
	for _, e := range []*experiment.Experiment{e, mustParse(t, e.ResolvedYAML)} {
		var jobs []string
		for _, job := range e.Jobs {
			jobs = append(jobs, fmt.Sprint(job.Number, " ", job.Study, " ", job.Label))
		}
		if expected := []string{"0 plain raft", "1 plain twophase", "2 transfer raft"}; !slices.Equal(jobs, expected) {
			t.Errorf("got jobs %q, expected %q", jobs, expected)
		}
		if len(e.Studies) != 2 || len(e.Studies[1].Protocols) != 1 {
			t.Errorf("got studies %+v, expected plain, and transfer with raft alone", e.Studies)
		}
		for _, expected := range []string{"study transfer skips twophase: ", "study bank skips raft: "} {
			if !strings.Contains(strings.Join(e.Notes, "\n"), expected) {
				t.Errorf("notes %q lack %q", e.Notes, expected)
			}
		}
	}
	if _, err := experiment.Load("paper", cli.Builtin(), "protocols=[raft, twophase]", "repeats=1"); err != nil {
		t.Error(err)
	}
}

func TestMistakesInStudiesAreNotSkipped(t *testing.T) {
	for study, expected := range map[string]string{
		"{faults: [{at: 1s, crash: n9}]}":            `no host is called "n9"`,
		"{options: {pre_vot: false}}":                `did you mean "pre_vote"?`,
		"{protocols: [{use: raft, pre_vot: false}]}": `did you mean "pre_vote"?`,
		"{workload: {bank: {}}}":                     "no study is supported",
	} {
		_, err := experiment.Parse("{protocols: [raft], studies: ["+study+", "+study+"]}", cli.Builtin())
		requireError(t, err, expected)
	}
}

func TestCaptionListsOnlyCommonValues(t *testing.T) {
	e := mustParse(t, "{protocols: [raft], network: {jitter: 1ms}, cpu: free, sweep: {workload.reads: [0, 1]}, "+
		"disk: {fsync: {p50: 200us, p99: 2ms}}}")
	const expected = "3 replicas; RTT 1ms; jitter 1ms; fsync 200µs (p99 2ms); free CPU; 16 clients; closed loop; " +
		"uniform over 100,000 keys; 100-byte values; 3 × 10s"
	if caption := e.Studies[0].Setup; caption != expected {
		t.Errorf("got caption %q, expected %q", caption, expected)
	}
}

func TestLoadCharts(t *testing.T) {
	stored := []results.Study{{Name: "a", Axes: []string{"seed"}}, {Name: "b", Charts: []results.Chart{{Y: results.P50}}}}
	load := func(text string) ([]results.Study, error) {
		return experiment.LoadCharts(writeFile(t, t.TempDir(), "charts.yaml", text), stored, cli.Builtin())
	}
	studies, err := load("studies: [{name: a, charts: [{y: p99_ms, x: seed}]}]")
	if err != nil || studies[0].Charts[0].Y != results.P99 || !reflect.DeepEqual(studies[1], stored[1]) {
		t.Errorf("got %+v, %v; expected a new chart for study a alone", studies, err)
	}
	_, err = load("\ncharts: [{x: seed}]")
	requireError(t, err, `charts.yaml:2: charts.x: "seed" is neither a swept key nor a column`)
	_, err = load("seed: 1")
	requireError(t, err, "none is given for the stored studies (a, b)")
}
