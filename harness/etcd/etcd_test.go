//go:build linux

package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/etcd"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/live"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

var offered = []protocols.Protocol{etcd.Protocol()}

func TestMain(m *testing.M) {
	live.Intercept(offered...)
	if keys := os.Getenv("COORDINATOR_KEYS"); keys != "" {
		_, err := run(context.Background(), keys, os.Getenv("COORDINATOR_DATA"))
		fmt.Println(err)
		return
	}
	os.Exit(m.Run())
}

// The assertions are on counts and verdicts, not on times, so that a busy machine passes.
func parse(keys string) (*experiment.Experiment, error) {
	return experiment.Parse(`{protocols: [etcd], runtime: live, repeats: 1, warmup: 200ms, duration: 2s,
		drain: 30s, timing: {election_min: 500ms, heartbeat: 50ms}, clients: {count: 6, rate: 100},
		workload: {keys: 40, reads: 40%, increments: 10%, cas: 20%, scans: 10%, inserts: 2%, scan_length: 3},
		studies: [{`+keys+`}]}`, offered)
}

func run(ctx context.Context, keys, dataDir string) (*results.Run, error) {
	e, err := parse(keys)
	if err != nil {
		return nil, err
	}
	runs, err := harness.Run(ctx, e.Jobs, harness.Options{DataDir: dataDir})
	if err != nil {
		return nil, err
	}
	return runs[0], nil
}

func requireEtcd(t *testing.T) {
	if _, err := exec.LookPath("etcd"); err != nil {
		t.Skip("etcd is not on PATH; `go build ./etcd` in examples/peers builds it")
	}
}

func requireVerdict(t *testing.T, keys string, expected results.Verdict) *results.Run {
	t.Helper()
	requireEtcd(t)
	r, err := run(t.Context(), keys, "")
	if err != nil {
		t.Fatal(err)
	}
	if r.Verdict != expected || r.Values[results.Completed] < 50 {
		t.Fatalf("verdict %s with %g completed operations, expected %s with at least 50: %s",
			r.Verdict, r.Values[results.Completed], expected, r.Reason)
	}
	return r
}

func writeScript(t *testing.T, name, body string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryOperationWithDelay(t *testing.T) {
	r := requireVerdict(t, "network: {rtt: 20ms}, cluster: {leader: n2}", results.VerdictOK)
	// A write or a linearizable read takes one round trip to the leader and one to a follower.
	if fastest := r.Latency.Quantile(0.01); fastest < 39.9 {
		t.Errorf("the fastest operations took %g ms, expected at least two RTTs of 20 ms", fastest)
	}
	for _, column := range []results.Column{results.RTTs, results.Messages, results.Fsyncs, results.FastPath} {
		if value, ok := r.Values[column]; ok {
			t.Errorf("%s is %g, expected it to be empty", column, value)
		}
	}
	if r.Values[results.LeaderCPU] <= 0 || !strings.HasPrefix(r.Environment["Server on this machine"], "etcd 3.") {
		t.Errorf("leader_cpu %g and environment %v, expected CPU time and a version",
			r.Values[results.LeaderCPU], r.Environment)
	}
}

func TestLeaderFaults(t *testing.T) {
	for name, faults := range map[string]string{
		"kill":        "{at: 500ms, crash: leader}",
		"restart":     "{at: 500ms, crash: all, for: 100ms}",
		"pause":       "{at: 500ms, pause: leader}",
		"isolation":   "{at: 500ms, isolate: leader}",
		"one-way cut": "{at: 500ms, cut: [[n1], [n2, n3]], one_way: true}",
		"transfer":    "{at: 500ms, transfer: n3}",
	} {
		t.Run(name, func(t *testing.T) {
			r := requireVerdict(t, "faults: ["+faults+"]", results.VerdictOK)
			if _, ok := r.Values[results.Failover]; !ok || r.Status == results.Blocked {
				t.Errorf("status %s and values %v, expected a new leader that serves", r.Status, r.Values)
			}
		})
	}
}

// Each run ends with a crash that leaves a quorum only if the change was completed.
func TestMembershipChangeAndWipe(t *testing.T) {
	for name, faults := range map[string]string{
		"members": "{at: 100ms, members: [n2, n3, n4]}, {at: 9s, crash: [n1, n2]}",
		"wipe":    "{at: 100ms, wipe: n2}, {at: 9s, crash: n3}",
	} {
		t.Run(name, func(t *testing.T) {
			r := requireVerdict(t, "duration: 10s, clients: {rate: 40}, faults: ["+faults+"]", results.VerdictOK)
			if r.Status == results.Blocked {
				t.Errorf("status %s, expected a quorum with the new member", r.Status)
			}
		})
	}
}

func TestLocalReadAtIsolatedMemberIsStale(t *testing.T) {
	r := requireVerdict(t, "read_mode: local, workload: {keys: 3, increments: 0%, cas: 0%, scans: 0%}, "+
		"faults: [{at: 100ms, isolate: n2}]", results.VerdictViolation)
	if !strings.Contains(r.Reason, "stale read") || r.HasUnexpectedViolation() {
		t.Errorf("reason %q, expected a stale read that the read mode permits", r.Reason)
	}
}

// The stand-in for ssh runs the agent on this machine, so the members use mutual TLS on loopback.
func TestMutualTLS(t *testing.T) {
	ssh := writeScript(t, "ssh", `for last; do :; done; SSH_CONNECTION="127.0.0.1 1 127.0.0.1 22" exec sh -c "$last"`)
	t.Setenv("PATH", filepath.Dir(ssh)+":"+os.Getenv("PATH"))
	arguments := filepath.Join(t.TempDir(), "arguments")
	binary := writeScript(t, "logged-etcd", `echo "$@" >>`+arguments+`; exec etcd "$@"`)
	for _, faults := range []string{"crash", "isolate"} {
		r := requireVerdict(t, fmt.Sprintf("protocols: [{use: etcd, binary: %s}], hosts: {servers: [a], clients: [a]}, "+
			"faults: [{at: 500ms, %s: leader}]", binary, faults), results.VerdictOK)
		if _, ok := r.Values[results.Failover]; !ok {
			t.Errorf("%s: no failover in %v", faults, r.Values)
		}
	}
	logged, _ := os.ReadFile(arguments)
	if text := string(logged); strings.Contains(text, "http://") || strings.Count(text, "client-cert-auth=true") != 12 {
		t.Errorf("arguments:\n%s\nexpected only https, with certificates required of peers and clients", text)
	}
}

func TestRefusals(t *testing.T) {
	for keys, expected := range map[string]string{
		"runtime: sim":                              "add --runtime live",
		"timing: {heartbeat: 200ms}":                "from 5 heartbeats",
		"timing: {election_min: 60s}":               "up to 50s",
		"timing: {election_max: 600ms}":             "expected 1s, got 600ms",
		"read_mode: lease":                          "no lease reads",
		"faults: [{at: 1s, slow_disk: n1, by: 1s}]": `"slow_disk" cannot be injected`,
	} {
		if _, err := parse(keys); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error %v, expected %q", keys, err, expected)
		}
	}
}

func TestStartFailures(t *testing.T) {
	const version = `[ "$1" = --version ] && { echo "etcd Version: 3.7.0"; exit; }; `
	for binary, expected := range map[string]string{
		"/absent/etcd": "install etcd on PATH",
		writeScript(t, "old", "echo etcd Version: 3.3.25"):                  "must be etcd 3.4",
		writeScript(t, "failing", version+"echo no space left >&2; exit 1"): "the end of its log:\nno space left",
	} {
		_, err := run(t.Context(), "protocols: [{use: etcd, binary: "+binary+"}]", "")
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error %v, expected %q", binary, err, expected)
		}
	}
}

func TestKilledCoordinatorLeavesNothing(t *testing.T) {
	dataDir, pidFile := t.TempDir(), filepath.Join(t.TempDir(), "pids")
	binary := writeScript(t, "idle", `[ "$1" = --version ] && { echo "etcd Version: 3.7.0"; exit; }; `+
		"echo $$ >>"+pidFile+"; exec sleep 120")
	coordinator := exec.CommandContext(t.Context(), os.Args[0])
	coordinator.Env = append(os.Environ(),
		"COORDINATOR_KEYS=protocols: [{use: etcd, binary: "+binary+"}]", "COORDINATOR_DATA="+dataDir)
	if err := coordinator.Start(); err != nil {
		t.Fatal(err)
	}
	var pids []string
	waitUntil(t, "three members have started", func() bool {
		content, _ := os.ReadFile(pidFile)
		pids = strings.Fields(string(content))
		return len(pids) == 3
	})
	_ = coordinator.Process.Kill()
	_ = coordinator.Wait()
	for _, text := range pids {
		waitUntil(t, "process "+text+" has exited", func() bool {
			pid, _ := strconv.Atoi(text)
			stat, _ := os.ReadFile("/proc/" + text + "/stat")
			return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) || strings.Contains(string(stat), ") Z ")
		})
	}
	waitUntil(t, "the data directory is empty", func() bool {
		entries, _ := os.ReadDir(dataDir)
		return len(entries) == 0
	})
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", description)
		}
	}
}
