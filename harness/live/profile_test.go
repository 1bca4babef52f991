package live

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

func TestFitCostsRecoversKnownCosts(t *testing.T) {
	nanoseconds := [control.CostCount]float64{20_000, 8000, 100, 0, 0.4, 500, 600, 90_000}
	expected := trial.Costs{
		Batch: 20_000, Frame: 8000, Message: 100, Kilobyte: 400, Command: 500, Operation: 600, Sync: 90_000,
	}
	rng := rand.New(rand.NewPCG(1, 2))
	processes := make([]control.Work, 40)
	for i := range processes {
		for cost, each := range nanoseconds {
			count := rng.Int64N(int64(1e9 / math.Max(each, 0.4)))
			processes[i].Counts[cost] = count
			processes[i].CPUTime += time.Duration(float64(count) * each)
		}
	}
	if got := fitCosts(append(processes, control.Work{})); got != expected {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}

func TestFitCostsIsNeverNegative(t *testing.T) {
	// The exact solution is Batch 200 and Frame -100.
	got := fitCosts([]control.Work{
		{CPUTime: 200, Counts: control.EventCounts{control.CostBatch: 1}},
		{CPUTime: 100, Counts: control.EventCounts{control.CostBatch: 1, control.CostFrame: 1}},
	})
	if expected := (trial.Costs{Batch: 120}); got != expected {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}

func TestFitPauses(t *testing.T) {
	const pause = 10 * time.Millisecond
	got := fitPauses([]time.Duration{pause, pause, pause, pause}, 400*time.Millisecond)
	if got.Every != 90*time.Millisecond || got.For.Median() != pause {
		t.Errorf("got %+v, expected %v after every 90ms", got, pause)
	}
	if got := fitPauses([]time.Duration{pause}, time.Second); got.Every != 0 {
		t.Errorf("one pause gave %+v, expected none", got)
	}
}

func TestFitJitterHalvesTheTailProbability(t *testing.T) {
	latencies := make([]time.Duration, 1000)
	for i := range latencies {
		latencies[i] = 100 * time.Microsecond
		if i < 150 {
			latencies[i] += time.Millisecond
		}
	}
	// 15% of round trips are slow, so 7.5% of one-way trips are.
	jitter := fitJitter(latencies)
	if jitter.At(distribution.P90) != 0 || jitter.At(distribution.P99) != time.Millisecond {
		t.Errorf("got %v, expected p90 0s and p99 1ms", jitter)
	}
}
