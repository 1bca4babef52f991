package experiment_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/workloads"
)

func listRates(e *experiment.Experiment) (rates []float64) {
	for _, job := range e.Jobs {
		rates = append(rates, job.Spec.Clients.Rate)
	}
	return rates
}

func TestFaultsWithoutClientsGetAnOpenLoop(t *testing.T) {
	const crash = "faults: [{at: 1s, crash: n1}]"
	for keys, expected := range map[string][]float64{
		"seed: 1":                       {0},
		"faults: []":                    {0},
		crash:                           {1000},
		crash + ", clients: {count: 4}": {0},
		crash + ", sweep: {clients.count: [1, 2]}":                                  {0, 0},
		"cases: [{name: healthy}, {name: crash, " + crash + "}]":                    {1000, 1000},
		"cases: [{name: closed, clients: {count: 1}}, {name: open, " + crash + "}]": {0, 1000},
		// The first release stored every experiment with these keys.
		crash + ", clients: {count: 16, per_host: 1, operations: 0}": {0},
	} {
		e := mustParse(t, "{protocols: [raft], repeats: 1, "+keys+"}")
		for _, e := range []*experiment.Experiment{e, mustParse(t, e.ResolvedYAML)} {
			if rates := listRates(e); !slices.Equal(rates, expected) {
				t.Errorf("%s: rates %v, expected %v", keys, rates, expected)
			}
		}
	}
}

func TestPhasesAndSitesCanBeSwept(t *testing.T) {
	e := mustParse(t, `{protocols: [raft], repeats: 1, network: {matrix: five-regions}, clients: {rate: 10},
		per_site: [{site: us-west-2, workload.reads: 1}], phases: [{at: 1s, clients.rate: 20}],
		sweep: {phases.0.clients.rate: [30, 40], per_site.0.workload.reads: [0.5]}}`)
	for i, job := range e.Jobs {
		phase := job.Spec.Clients.Phases[0]
		if phase.Rate != float64(30+10*i) || phase.SiteLoads[0].Workload.Reads != 0.5 {
			t.Errorf("point %d has the phase %+v", i, phase)
		}
	}
}

func TestPhaseKeepsEarlierKeys(t *testing.T) {
	spec := mustParse(t, "{workload: {ycsb: a}, phases: [{at: 1s, workload.skew: 2}, {at: 2s, workload: {reads: 1}}]}").Jobs[0].Spec
	expected, _ := workloads.YCSB("a")
	expected.Skew, expected.Reads = 2, 1
	if actual := spec.Clients.Phases[1].Workload; actual != expected {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
}

func TestEncodedSpecKeepsItsLoad(t *testing.T) {
	trace := writeFile(t, t.TempDir(), "trace.csv", "time,op,key\n0,get,a\n1,put,a")
	for _, keys := range []string{
		"workload: {ycsb: e}, clients: {rate: 5}, phases: [{at: 1s, clients.rate: 0}, {at: 2s, workload.ycsb: d}]",
		"workload: {locality: 0%, skew: 1}, clients: {think_time: {p50: 1ms}}, per_site: [{site: us-west-2, clients.think_time: 0s}], " +
			"phases: [{at: 1s, workload.key_offset: 0.5}, {at: 2s, workload.key_offset: 0, per_site: []}]",
		"clients: {rate: 5}, per_site: [{site: [us-west-2, eu-west-1], clients.rate: 5}]",
		fmt.Sprintf("workload: {trace: %q, trace_speed: 2, value_size: 7}", trace),
	} {
		spec := mustParse(t, "{protocols: [raft], network: {matrix: five-regions}, "+keys+"}").Jobs[0].Spec
		describe := func(s trial.Spec) *workloads.Run { return s.DescribeLoad() }
		text := experiment.EncodeSpec("copy", spec)
		if actual := describe(mustParse(t, text).Jobs[0].Spec); !reflect.DeepEqual(actual, describe(spec)) {
			t.Errorf("%s\nhas the load %+v, expected %+v", text, actual, describe(spec))
		}
	}
}

func TestWorkloadAndFaultErrors(t *testing.T) {
	trace := writeFile(t, t.TempDir(), "trace.csv", "time,op,key\n1,get,a\n0,put,a")
	const sites = "network: {matrix: five-regions}\n"
	for text, expected := range map[string]string{
		"phases:\n- {at: 2s}\n- {at: 1s}":                               "experiment:3: phases.at: 1s is not after the previous phase at 2s",
		"phases:\n- {at: 10s}":                                          "experiment:2: phases.at: 10s is not before the run's end at 10s",
		"phases: [{workload.reads: 1}]":                                 "needs `at:`",
		"phases: [5s]":                                                  "expected keys",
		"phases: [{at: 1s, workload.raeds: 1}]":                         `did you mean "reads"?`,
		"phases: [{at: 1s, network.rtt: 1ms}]":                          "network.rtt is fixed for the whole run",
		"phases: [{at: 1s, clients.rate: 5}]":                           "cannot change in a closed loop",
		"phases: [{at: 1s, workload.bank: {}}]":                         "cannot switch between transactions",
		"workload: {reads: 1}\nphases:\n- {at: 1s, workload.cas: 1}":    "experiment:3: workload: reads, increments, cas, scans and inserts add up to 200%",
		"clients: {rate: 5}\nphases: [{at: 1s, clients.rate: 1e8}]":     "over the limit of 50000000",
		"clients: {rate: 5}\nphases: [{at: 1s, clients.think_time: 0}]": "applies only to a closed loop",
		"clients: {rate: 5, think_time: 1ms}":                           "contradicts clients.think_time",
		"faults: [{crash: n1, every: 1s}]":                              "needs a `for:` below 1s",
		"faults: [{crash: n1, for: 1us, every: 1ms}]":                   "10000 repetitions are over the limit",
		"faults: [{crash: n1, until: 1s}]":                              "ends the repetitions of `every:`",
		"faults: [{clock: n1}]":                                         "clock needs `rate:` or, for a step, `by:`",
		"faults: [{slow_link: n1, by: 1ms}]":                            "needs two ends",
		"workload: {locality: 1}":                                       "needs clients at two sites or more",
		"workload: {value_size: {p50: 10, p99: 5}}":                     "p99 (5) must be at least p50 (10)",
		"workload: {source: mine}":                                      "has not called workloads.Register",
		"workload: {trace_speed: 2}":                                    "has no effect without workload.trace",
		"workload: {trace: missing.csv}":                                "no such file",
		"workload: {trace: x, reads: 1}":                                "contradicts workload.reads",
		fmt.Sprintf("workload: {trace: %q}", trace):                     "trace.csv:3: time goes backwards",
		sites + "per_site: [{site: sa-east-1}]":                         "no client is at sa-east-1",
		sites + "per_site: [{site: us-east-1, clients.rate: 5}]":        "the clients at us-west-2 have no rate",
	} {
		_, err := experiment.Parse(text, cli.Builtin())
		requireError(t, err, expected)
	}
}

func TestChangedValueSizeWarnsAboutReads(t *testing.T) {
	for reads, expected := range map[string]bool{"0%": false, "50%": true} {
		e := mustParse(t, "phases: [{at: 1s, workload.value_size: 1kB}]", "workload.reads="+reads)
		if actual := strings.Contains(fmt.Sprint(e.Notes), "the initial workload's 100 bytes"); actual != expected {
			t.Errorf("with %s reads, the notes are %q", reads, e.Notes)
		}
	}
}
