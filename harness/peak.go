package harness

import (
	"context"
	"fmt"
	"math"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/results"
)

const (
	// maxRateStep is the largest factor between two successive rates of a search.
	maxRateStep = 3
	// A search starts with enough operations for a p99, and gives up below minSearchOperations.
	initialSearchOperations = 1000
	minSearchOperations     = 10
	// probeDivisor is how many times shorter the measured period of a probe is.
	probeDivisor = 8
)

// findPeakRate searches, to within results.PeakResolution, for the highest open-loop rate whose
// p99 is at most job.PeakP99, and returns the run at that rate. If there is none, it returns the
// run at the lowest rate, marked as overloaded. An unexpected violation ends the search.
//
// Where it saves time, a search with short runs chooses the rate to start from. Only runs of the
// full length decide the result.
func findPeakRate(ctx context.Context, job experiment.Job, o Options) (*execution, error) {
	spec := job.Spec
	rate, step := math.Ceil(initialSearchOperations/spec.Duration.Seconds()), float64(maxRateStep)
	if rate > getMaxRate(spec) {
		return nil, fmt.Errorf("clients.peak_p99: warmup (%v) plus duration (%v) at %g ops/s "+
			"exceeds the limit of %d operations", spec.Warmup, spec.Duration, rate, trial.MaxOperations)
	}
	probe := job
	probe.Spec.Duration, probe.Timeline = spec.Duration/probeDivisor, false
	isCheap := 3*(spec.Warmup+probe.Spec.Duration) <= spec.Warmup+spec.Duration
	if isCheap && probe.Spec.Duration >= job.PeakP99 && len(spec.Faults) == 0 {
		const probeResolution = 1.1
		e, err := searchRate(ctx, probe, o, rate, step, probeResolution)
		if err != nil || endsSearch(e) {
			return e, err
		}
		// A short run may pass above the capacity, but its throughput cannot exceed that.
		if throughput := e.Values[results.Throughput]; e.Status != results.Overloaded && throughput > 0 {
			rate, step = min(throughput, getMaxRate(spec)), results.PeakResolution
		}
	}
	return searchRate(ctx, job, o, rate, step, results.PeakResolution)
}

func getMaxRate(spec trial.Spec) float64 {
	return trial.MaxOperations / (spec.Warmup + spec.Duration).Seconds()
}

func endsSearch(e *execution) bool {
	return e.Verdict != results.VerdictOK && e.ExpectedViolationReason == ""
}

// searchRate moves from rate by a factor of step, which it squares each time, until one rate has
// passed and one has failed. It then bisects until they are within a factor of resolution.
func searchRate(
	ctx context.Context, job experiment.Job, o Options, rate, step, resolution float64,
) (*execution, error) {
	const roundingError = 1e-9
	var best *execution
	passingRate, failingRate := 0.0, math.Inf(1)
	for failingRate > passingRate*(resolution+roundingError) && rate <= getMaxRate(job.Spec) {
		job.Spec.Clients.Rate = rate
		e, err := execute(ctx, job, o)
		if err != nil {
			return nil, err
		}
		e.Rate = rate
		if endsSearch(e) {
			return e, nil
		}
		keptUp := e.Status != results.Overloaded && e.Status != results.Blocked
		if keptUp && e.Values[results.P99] <= results.Milliseconds(job.PeakP99) {
			best, passingRate = e, rate
		} else {
			failingRate = rate
		}
		switch {
		case best != nil && failingRate < math.Inf(1):
			rate = math.Sqrt(passingRate * failingRate)
		case best != nil:
			rate *= step
		case rate/step*job.Spec.Duration.Seconds() < minSearchOperations:
			e.Status = results.Overloaded
			return e, nil
		default:
			rate /= step
		}
		step = min(step*step, maxRateStep)
	}
	return best, nil
}
