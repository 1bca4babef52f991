package experiment_test

import (
	"strings"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

func loadWithProfile(t *testing.T, profile string, overrides ...string) trial.Spec {
	t.Helper()
	dir := t.TempDir()
	writeFile(t, dir, "machine.yaml", profile)
	path := writeFile(t, dir, "test.yaml", "{protocols: [raft], cpu: machine.yaml}")
	e, err := experiment.Load(path, cli.Builtin(), overrides...)
	if err != nil {
		t.Fatal(err)
	}
	return e.Jobs[0].Spec
}

func TestProfileRoundTrip(t *testing.T) {
	table := distribution.FromSamples([]time.Duration{100_000, 250_000, 3_000_000})
	expected := trial.Profile{
		CPU: trial.Costs{
			Batch: 1001, Frame: 1002, Message: 3, Entry: 4, Kilobyte: 5, Command: 6, Operation: 7, Sync: 8,
		},
		Cores: 6, Pauses: trial.Pauses{Every: time.Second, For: table},
		Fsync: table, DiskBandwidth: 500e6, RTT: 70 * time.Microsecond, Jitter: table,
	}
	named := expected
	named.Hardware = `CPU: "x" #1`
	text := experiment.FormatProfile(named)
	for _, variant := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		s := loadWithProfile(t, variant)
		actual := trial.Profile{
			CPU: s.CPU, Cores: s.Machine.Cores, Pauses: s.Machine.Pauses, Fsync: s.Disk.Fsync,
			DiskBandwidth: s.Disk.Bandwidth, RTT: s.Network.RTT[0][0], Jitter: s.Network.Jitter,
		}
		if actual != expected {
			t.Errorf("%s\nloaded as %+v, expected %+v", variant, actual, expected)
		}
	}
	s := loadWithProfile(t, text, "machine.pauses=none", "disk.fsync=1ms")
	if s.Machine.Pauses != (trial.Pauses{}) || s.Disk.Fsync != distribution.Constant(time.Millisecond) {
		t.Errorf("the profile replaced the experiment's keys: %+v, %+v", s.Machine, s.Disk)
	}
	s = loadWithProfile(t, text, "runtime=live")
	if s.Network.RTT[0][0] != 0 || !s.Network.Jitter.IsZero() {
		t.Errorf("a live run would inject the measured delays: %+v", s.Network)
	}
}

func TestAbsentCosts(t *testing.T) {
	const basicCosts = "{batch: 1ns, frame: 2ns, message: 3ns, kilobyte: 4ns, command: 5ns}"
	expected := trial.Costs{Batch: 1, Frame: 2, Message: 3, Kilobyte: 4, Command: 5}
	if actual := loadWithProfile(t, basicCosts).CPU; actual != expected {
		t.Errorf("%s loaded as %+v, expected %+v", basicCosts, actual, expected)
	}
	expected = mustParse(t, "{protocols: [raft]}").Jobs[0].Spec.CPU
	expected.Frame = 2
	if actual := mustParse(t, "{protocols: [raft], cpu: {frame: 2ns}}").Jobs[0].Spec.CPU; actual != expected {
		t.Errorf("one cost loaded as %+v, expected %+v", actual, expected)
	}
}

func TestInvalidMachineKeys(t *testing.T) {
	for keys, expected := range map[string]string{
		"machine: {cores: 0}":                          "machine.cores",
		"machine: {pauses: {every: 1s}}":               "both every and for",
		"machine: {pauses: 5ms}":                       "both every and for",
		"machine: {pauses: {every: 1ns, for: 1ms}}":    "machine.pauses.every",
		"machine: {pauses: {every: 1s, fro: 1ms}}":     "no such key",
		"disk: {fsync: {p50: 2ms, p99: 1ms}}":          "p99 (1ms) must be at least p50 (2ms)",
		"network: {jitter: {p50: 50us, median: 10us}}": "no such key",
	} {
		_, err := experiment.Parse("{protocols: [raft], "+keys+"}", cli.Builtin())
		requireError(t, err, expected)
	}
}
