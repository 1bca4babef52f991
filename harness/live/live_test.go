//go:build linux || darwin

package live_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/live"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/raft"
)

// runRole makes the test binary run the experiment in its second argument, and print
// why the run is limited.
const runRole = "run-experiment"

var offered = []protocols.Protocol{service.Over(raft.Log())}

func TestMain(m *testing.M) {
	live.Intercept(offered...)
	if len(os.Args) == 3 && os.Args[1] == runRole {
		outcome, err := runExperiment(context.Background(), os.Args[2], "")
		if err != nil {
			panic(err)
		}
		fmt.Print(outcome.BottleneckWarning)
		return
	}
	os.Exit(m.Run())
}

func runExperiment(ctx context.Context, keys, dataDir string) (*trial.Outcome, error) {
	const common = "runtime: live, protocols: [raft], repeats: 1, warmup: 0s, clients: {count: 2, rate: 100}, "
	e, err := experiment.Parse("{"+common+keys+"}", offered)
	if err != nil {
		return nil, err
	}
	c, err := cluster.New(e.Jobs[0].Spec, e.Jobs[0].Protocol, nil)
	if err != nil {
		return nil, err
	}
	return live.Run(ctx, c, live.Options{DataDir: dataDir})
}

func waitForMatches(t *testing.T, pattern string, expectedCount int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		matches, _ := filepath.Glob(pattern)
		if len(matches) == expectedCount {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s matches %v, expected %d paths", pattern, matches, expectedCount)
		}
	}
}

func TestStoppedCoordinatorMarksTheRunAsLimited(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(os.Args[0], runRole, "duration: 1s, faults: [{at: 300ms, crash: leader, for: 200ms}]")
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		// The crash and the restart are 200 ms apart, so at least one falls in a stop.
		for i := 0; i < 200 && cmd.Process.Signal(syscall.SIGSTOP) == nil; i++ {
			time.Sleep(400 * time.Millisecond)
			_ = cmd.Process.Signal(syscall.SIGCONT) // it fails once the process has exited
			time.Sleep(50 * time.Millisecond)
		}
	}()
	if err := cmd.Wait(); err != nil || !strings.Contains(output.String(), "after its scheduled time") {
		t.Errorf("got error %v and output %q, expected a late fault", err, output.String())
	}
}

func TestKilledAgentLeavesNoDataDirectory(t *testing.T) {
	dataDir, runErr := t.TempDir(), make(chan error, 1)
	go func() {
		_, err := runExperiment(t.Context(), "duration: 1m", dataDir)
		runErr <- err
	}()
	waitForMatches(t, filepath.Join(dataDir, "*", "n?-disk0"), 3)
	// The agent is this process's only child, since no other test runs meanwhile.
	children, err := exec.Command("pgrep", "-P", strconv.Itoa(os.Getpid())).Output()
	if err != nil {
		t.Fatal(err)
	}
	agentID, err := strconv.Atoi(strings.TrimSpace(string(children)))
	if err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(agentID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if err := <-runErr; err == nil || !strings.Contains(err.Error(), "lost the agent") {
		t.Errorf("got error %v, expected a lost agent", err)
	}
	waitForMatches(t, filepath.Join(dataDir, "*"), 0)
}
