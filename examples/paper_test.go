package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/examples/chain"
	"github.com/quorumlab/quorumlab/harness/experiment"
)

func TestPaperSkipsTheStudiesThatChainDoesNotSupport(t *testing.T) {
	e, err := experiment.Load("paper", append(cli.Builtin(), chain.Protocol()), "protocols=[raft, chain]", "repeats=1")
	if err != nil {
		t.Fatal(err)
	}
	hasChainJob := slices.ContainsFunc(e.Jobs, func(job experiment.Job) bool { return job.Label == "chain" })
	if notes := strings.Join(e.Notes, "\n"); !hasChainJob || !strings.Contains(notes, "skips chain") {
		t.Errorf("chain has jobs: %v; notes:\n%s\nexpected jobs, and a note on a skipped study", hasChainJob, notes)
	}
}
