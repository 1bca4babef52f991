package experiment_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/fuzz"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

func TestErrorMessages(t *testing.T) {
	for text, expected := range map[string]string{
		"seed: 1\nnetworc: {}":                                               `experiment:2: networc: no such key; did you mean "network"?`,
		"protocols:\n  - raft\n  - multipaxo":                                `experiment:3: protocols: no protocol is called "multipaxo"; did you mean "multipaxos"?`,
		"\nduration: 10":                                                     "experiment:2: duration: 10 has no unit; write 10ms or 10s",
		"faults:\n  - {at: 1s, crash: n7}":                                   `experiment:2: faults: no host is called "n7"; the servers are n1 to n3`,
		"duration: 2s\nfaults:\n  - {at: 3s, crash: n1}":                     "experiment:3: faults.at: 3s is after the run's end at 2s",
		"network: {matrix: five-regions}\nclients: {sites: [us-est-1]}":      `experiment:2: clients.sites: the matrix has no site "us-est-1"; did you mean "us-east-1"?`,
		"network:\n  rtt: 1ms\n  matrix: five-regions":                       "experiment:2: network.rtt: contradicts network.matrix",
		"workload: {conflict: 5%, skew: 1}":                                  "contradicts workload.skew",
		"workload: {reads: 80%, cas: 30%}":                                   "add up to 110%",
		"cluster: {replicas: 1000}":                                          "outside the limits of 1 to 31 replicas",
		"clients: {count: 1000000}":                                          "outside the limits",
		"clients: {rate: 1e7}\nduration: 1h":                                 "over the limit of 50000000",
		"repeats: 90000":                                                     "runs are over the limit",
		"seed: 1\nseed: 2":                                                   "experiment:2:",
		"a: " + strings.Repeat("[", 100):                                     "past the limits",
		"protocols: [{use: raft, pre_vot: false}]":                           `did you mean "pre_vote"?`,
		"protocols: [{use: multipaxos, phase1_quorum: 1, phase2_quorum: 2}]": "need not meet",
		"protocols: [{use: raft, read_mode: lease, check_quorum: false}]":    "a lease is safe only while followers refuse votes",
		"protocols: [{use: transactions, thrifty: true}]":                    "raft has no such option",
		"protocols: [twophase]\nfaults: [{at: 1s, transfer: n2}]":            `protocol "twophase" does not support fault type "transfer"`,
		"protocols: [raft]\nworkload: {bank: {}}":                            "runs single commands, not transactions",
		"faults: [{at: 1s, members: []}]":                                    "names no host",
		"hosts: {servers: [\"-oProxyCommand=x\"], clients: [a]}":             "is not a machine",
		"hosts: {servers: [\"a;b\"], clients: [a]}":                          "is not a machine",
	} {
		if _, err := experiment.Parse(text, cli.Builtin()); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q gave %v, expected %s", text, err, expected)
		}
	}
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestMatricesAsSpreadsheetsSaveThem(t *testing.T) {
	const ms = time.Millisecond
	expected := trial.Network{Sites: []string{"a", "b"}, RTT: [][]time.Duration{{0, 1500 * time.Microsecond}, {1500 * time.Microsecond, 2 * ms}}}
	for _, text := range []string{
		"site,a,b\na,0,1.5\nb,1.5,2\n", "\ufeff,a,b\r\na,0,1.5\r\nb,1.5,2", "RTT in ms;;\n;;\n;a;b\nA;0;1,5\nB;1,5;2\n;;\n",
		"\ta\tb\na\t\t1.5 ms\nb\t\t2\n", "\"site\",\"a\",\"b\"\n\"b\",\"1.5\",\"2\"\n\"a\",\"0\",\"1.5\"\n",
		"\xff\xfe,\x00a\x00,\x00b\x00\n\x00a\x00,\x00,\x001\x00.\x005\x00\n\x00b\x00,\x00,\x002\x00",
	} {
		if got, err := experiment.LoadMatrix(writeFile(t, t.TempDir(), "rtt.csv", text)); err != nil || !reflect.DeepEqual(got, expected) {
			t.Errorf("%q gave %v: %v", text, got, err)
		}
	}
	_, err := experiment.LoadMatrix(writeFile(t, t.TempDir(), "rtt.csv", ",a,b\na,0,x\nb,1,0"))
	requireError(t, err, `rtt.csv:2: a to b: "x" is not an RTT`)
}

func TestMissingRTTMattersOnlyIfUsed(t *testing.T) {
	const text = `{protocols: [raft], network: {matrix: "a,b,1\na,c,1\nb,d,1\na,d,1"}, cluster: {replicas: [a, b, a]}}`
	mustParse(t, text, "clients.sites=[d, a]")
	_, err := experiment.Parse(text, cli.Builtin(), "clients.sites=[c]")
	requireError(t, err, "network.matrix: no RTT between c and b")
}

func TestResolvedYAMLYieldsTheSameJobs(t *testing.T) {
	for _, name := range experiment.BuiltinNames() {
		e, err := experiment.Load(name, cli.Builtin(), "repeats=1")
		if err != nil {
			t.Fatal(err)
		}
		dir := t.TempDir()
		for _, input := range e.Inputs {
			writeFile(t, dir, input.Name, input.Content)
		}
		again, err := experiment.Load(writeFile(t, dir, "experiment.yaml", e.ResolvedYAML), cli.Builtin())
		if err != nil || len(again.Jobs) != len(e.Jobs) {
			t.Fatalf("%s: %v", name, err)
		}
		for i, job := range e.Jobs {
			if got, expected := describeJob(t, again.Jobs[i]), describeJob(t, job); got != expected {
				t.Fatalf("%s:\n got %s\nwant %s", name, got, expected)
			}
		}
	}
}

func describeJob(t *testing.T, job experiment.Job) string {
	c, err := cluster.New(job.Spec, job.Protocol, nil)
	if err != nil {
		t.Fatal(err)
	}
	c.Choices = nil
	for _, o := range c.Options.All() {
		c.Choices = append(c.Choices, protocols.OptionValue{Name: o.Name, Value: o.Value})
	}
	return fmt.Sprintf("%v %+v", job.Key, c.Spec)
}

func TestEncodedSpecReplaysExactly(t *testing.T) {
	digest := func(spec trial.Spec, p protocols.Protocol) uint64 {
		c, err := cluster.New(spec, p, nil)
		if err != nil {
			t.Fatal(err)
		}
		o, err := sim.Run(t.Context(), c, sim.Options{DisableTracing: true})
		if err != nil {
			t.Fatal(err)
		}
		return o.History.Digest()
	}
	for _, p := range cli.Builtin() {
		for seed := range uint64(10) {
			spec, err := fuzz.GenerateSpec(p, seed, 0)
			e, parseErr := experiment.Parse(experiment.EncodeSpec("replay", spec), cli.Builtin())
			if err := errors.Join(err, parseErr); err != nil || digest(e.Jobs[0].Spec, p) != digest(spec, p) {
				t.Errorf("%s with seed %d does not replay: %v", p.Name, seed, err)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	template, _ := experiment.Builtin(experiment.Template)
	f.Add(template)
	f.Add("{a: &x [1, 2], sweep: {seed: *x}, cases: [{name: b, faults: [{at: 5%, cut: [n1, [n2]]}]}]}")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := experiment.Parse(text, cli.Builtin(), "repeats=1"); err != nil && !errors.As(err, new(*experiment.Error)) {
			t.Errorf("the error has no location: %v", err)
		}
	})
}
