package twophase_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/results"
)

func simulate(t *testing.T, keys string) map[results.Column]float64 {
	t.Helper()
	e, err := experiment.Parse("{repeats: 1, warmup: 100ms, duration: 1s, "+keys+"}", variants())
	if err != nil {
		t.Fatal(err)
	}
	runs, err := harness.Run(t.Context(), e.Jobs, harness.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return runs[0].Values
}

func TestLockWaitsAddNoRoundTrips(t *testing.T) {
	values := simulate(t, "protocols: [{use: transactions, over: unreplicated}], clients: {count: 16}, "+
		"workload: {bank: {}, keys: 4, reads: 0%}")
	// An attempt takes at most 3 RTTs, and an aborted one takes 1.
	retries := values[results.AbortRate] / (1 - values[results.AbortRate])
	if rtts := values[results.RTTs]; rtts < 2.9 || rtts > 3.1+retries || values[results.P50] < 10 {
		t.Errorf("%.2f RTTs with %.2f retries and a p50 of %.1f ms; expected 3 RTTs plus the retries, and lock waits",
			rtts, retries, values[results.P50])
	}
}

func TestCoordinatorSyncsOnceForEachBatch(t *testing.T) {
	values := simulate(t, "protocols: [twophase], clients: {count: 1}")
	if fsyncs := values[results.Fsyncs]; fsyncs < 2.95 || fsyncs > 3.05 {
		t.Errorf("%.2f fsyncs for each write, expected one at each of the 3 replicas", fsyncs)
	}
}
