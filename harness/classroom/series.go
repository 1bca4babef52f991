package classroom

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/quorumlab/quorumlab/results"
)

// Series is the results of one case over consecutive seeds.
type Series struct {
	Trials                []Metrics
	Violations, Undecided int
	// MeanTime is in milliseconds. MeanRounds covers only the trials that decided.
	MeanTime                 results.Estimate
	MeanRounds, MeanMessages float64
	// Example is the first trial with a violation, or else the longest that fits a diagram.
	Example *Trial
}

// Metrics summarizes one trial.
type Metrics struct {
	// Violation names the property that failed, and how. It is empty if all held.
	Violation        string
	Rounds, Messages int
	// DecisionTime is the time until the last correct process had decided.
	DecisionTime time.Duration
	// Undecided is set if the trial timed out first.
	Undecided bool
}

// RunSeries runs count trials in parallel, with the seeds from firstSeed.
func RunSeries(
	ctx context.Context, firstSeed uint64, count int, generate func(seed uint64) *Trial,
) (*Series, error) {
	s := &Series{Trials: make([]Metrics, count)}
	group, ctx := errgroup.WithContext(ctx)
	workers := runtime.GOMAXPROCS(0)
	for worker := range workers {
		group.Go(func() error {
			for i := worker; i < count && ctx.Err() == nil; i += workers {
				r, err := generate(firstSeed + uint64(i)).Run(ctx)
				if err != nil {
					return err
				}
				s.Trials[i] = r.Metrics
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var times, rounds []float64
	example, messages := 0, 0
	for i, m := range s.Trials {
		if m.Violation != "" {
			s.Violations++
		} else if m.Undecided {
			s.Undecided++
		}
		if !m.Undecided {
			rounds = append(rounds, float64(m.Rounds))
		}
		times = append(times, results.Milliseconds(m.DecisionTime))
		messages += m.Messages
		best := s.Trials[example]
		if best.Violation == "" && (m.Violation != "" || m.drawableRounds() > best.drawableRounds()) {
			example = i
		}
	}
	s.MeanTime, s.MeanRounds = results.EstimateMean(times), results.EstimateMean(rounds).Value
	s.MeanMessages = float64(messages) / float64(count)
	s.Example = generate(firstSeed + uint64(example))
	return s, nil
}

// drawableRounds returns Rounds if one diagram can show them, and else 0.
func (m Metrics) drawableRounds() int {
	if m.Rounds > 4 {
		return 0
	}
	return m.Rounds
}
