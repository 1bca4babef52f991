package fuzz

import (
	"context"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/internal/sim"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// maxShrinkAttempts bounds the schedules that Shrink runs.
const maxShrinkAttempts = 4000

// Shrink returns a smaller schedule with the same kind of failure: fewer faults, options,
// clients and operations. A reduction shifts the timing of all later events, so each is run under
// several seeds.
func Shrink(ctx context.Context, p protocols.Protocol, f *Failure) *Failure {
	attempts := 0
	reproduces := func(s trial.Spec, seeds uint64) bool {
		for range seeds {
			attempts++
			if attempts > maxShrinkAttempts || ctx.Err() != nil {
				return false
			}
			// An error means that the change is invalid, such as a fault on a removed client.
			next, _, err := RunSchedule(ctx, p, s, sim.Options{})
			if err != nil {
				return false
			}
			if next != nil && next.Verdict == f.Verdict && (next.Property == Liveness) == (f.Property == Liveness) {
				f = next
				return true
			}
			s.Seed++
		}
		return false
	}
	for _, seeds := range []uint64{1, 12} {
		for smaller := true; smaller; {
			smaller = false
			for i := 0; i < len(listReductions(f.Spec)); i++ {
				if reproduces(listReductions(f.Spec)[i], seeds) {
					smaller, i = true, i-1
				}
			}
		}
	}
	return f
}

// listReductions lists the schedules that are one step smaller.
func listReductions(s trial.Spec) (smaller []trial.Spec) {
	add := func(applies bool, change func(*trial.Spec)) {
		if applies {
			next := s
			change(&next)
			smaller = append(smaller, next)
		}
	}
	for i := range slices.Backward(s.Faults) {
		add(true, func(s *trial.Spec) { s.Faults = slices.Delete(slices.Clone(s.Faults), i, i+1) })
	}
	for i := range s.Choices {
		add(true, func(s *trial.Spec) { s.Choices = slices.Delete(slices.Clone(s.Choices), i, i+1) })
	}
	first, last := s.Duration, time.Duration(0)
	for _, f := range s.Faults {
		first, last = min(first, f.At), max(last, f.At)
	}
	add(len(s.Faults) > 0 && first > 20*ms, func(s *trial.Spec) {
		cut := (first / 2).Truncate(ms)
		s.Faults, s.Duration = slices.Clone(s.Faults), s.Duration-cut
		for i := range s.Faults {
			s.Faults[i].At -= cut
		}
	})
	add(s.Duration > last+20*ms, func(s *trial.Spec) { s.Duration = (last + (s.Duration-last)/2).Truncate(ms) })
	add(s.Clients.Count > 1, func(s *trial.Spec) { s.Clients.Count-- })
	add(s.Clients.Rate >= 2, func(s *trial.Spec) { s.Clients.Rate = float64(int(s.Clients.Rate / 2)) })
	add(s.Clients.Operations > 1, func(s *trial.Spec) { s.Clients.Operations = s.Clients.Operations * 3 / 4 })
	add(s.Workload.Keys > 1 && s.Workload.Transactions.Size == 0, func(s *trial.Spec) { s.Workload.Keys /= 2 })
	add(!s.Network.Jitter.IsZero(), func(s *trial.Spec) { s.Network.Jitter = distribution.Duration{} })
	return smaller
}
