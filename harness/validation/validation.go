// Package validation runs the same scenarios live and in a simulator that is calibrated
// on the same machines, so that the simulator's error can be reported.
package validation

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/live"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

//go:embed scenarios.yaml
var scenarios string

// Options select what is validated, and on which machines.
type Options struct {
	Live live.Options
	// ProbeDuration is the measured period of each probe in each round.
	ProbeDuration time.Duration
	// Offered lists the program's protocols.
	Offered []protocols.Protocol
	// Overrides are KEY=VALUE settings of the scenarios, for both runtimes.
	Overrides []string
	// SimulatedOverrides apply after Overrides, to the simulations only. They replace an
	// external system with its simulated twin, under the same label.
	SimulatedOverrides []string
	// Studies selects scenarios by name. Empty selects all.
	Studies []string
}

// Validation is a plan of probes, live runs and simulations.
type Validation struct {
	options Options
	live    *experiment.Experiment
	// seeds holds the seed of each round.
	seeds []uint64
}

// Result holds the runs of both runtimes.
type Result struct {
	Measured, Simulated *results.Set
	// Experiment is the simulated one. Its inputs include the profile.
	Experiment *experiment.Experiment
}

// New checks the options and plans a validation. Its errors are input errors.
func New(o Options) (v *Validation, err error) {
	v = &Validation{options: o}
	if v.live, err = v.parseScenarios("runtime=live"); err != nil {
		return nil, err
	}
	if _, err := v.parseScenarios(append(slices.Clip(o.SimulatedOverrides), "runtime=sim")...); err != nil {
		return nil, err
	}
	for i := range v.live.Jobs {
		job := &v.live.Jobs[i]
		job.Remote = o.Live.Remote
		if !slices.Contains(v.seeds, job.Seed) {
			v.seeds = append(v.seeds, job.Seed)
		}
	}
	return v, nil
}

func (v *Validation) parseScenarios(overrides ...string) (*experiment.Experiment, error) {
	o := v.options
	e, err := experiment.Parse(scenarios, o.Offered, slices.Concat(o.Overrides, overrides)...)
	if err != nil || len(o.Studies) == 0 {
		return e, err
	}
	var names []string
	for _, study := range e.Studies {
		names = append(names, study.Name)
	}
	for _, name := range o.Studies {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("unknown scenario %q; expected %s", name, strings.Join(names, ", "))
		}
	}
	e.Studies = slices.DeleteFunc(e.Studies, func(s results.Study) bool { return !slices.Contains(o.Studies, s.Name) })
	e.Jobs = slices.DeleteFunc(e.Jobs, func(j experiment.Job) bool { return !slices.Contains(o.Studies, j.Study) })
	return e, nil
}

// StepCount returns how often Run calls onStep.
func (v *Validation) StepCount() int { return len(v.seeds)*live.ProbeCount() + 2*len(v.live.Jobs) }

// Run alternates the probes with the live runs of one seed, so that both see the same
// drift in the machine's speed. It then simulates, with a profile from the probes alone.
func (v *Validation) Run(ctx context.Context, onStep func()) (*Result, error) {
	calibrator := live.Calibrator{Options: v.options.Live, ProbeDuration: v.options.ProbeDuration, OnProbe: onStep}
	runOptions := harness.Options{DataDir: v.options.Live.DataDir, Finished: func(*results.Run) error {
		onStep()
		return nil
	}}
	measured := &results.Set{Manifest: harness.Manifest(v.live, 1, 1)}
	for _, seed := range v.seeds {
		if err := calibrator.Measure(ctx); err != nil {
			return nil, err
		}
		jobs := slices.DeleteFunc(slices.Clone(v.live.Jobs), func(j experiment.Job) bool { return j.Seed != seed })
		runs, err := harness.Run(ctx, jobs, runOptions)
		if err != nil {
			return nil, err
		}
		measured.Finished = append(measured.Finished, runs...)
	}
	slices.SortFunc(measured.Finished, func(a, b *results.Run) int { return a.Number - b.Number })

	e, err := v.parseCalibratedScenarios(ctx, &calibrator)
	if err != nil {
		return nil, err
	}
	simulated := &results.Set{Manifest: harness.Manifest(e, 1, 1)}
	if simulated.Finished, err = harness.Run(ctx, e.Jobs, runOptions); err != nil {
		return nil, err
	}
	return &Result{Measured: measured, Simulated: simulated, Experiment: e}, nil
}

// parseCalibratedScenarios passes the profile through a file, as a user would.
func (v *Validation) parseCalibratedScenarios(
	ctx context.Context, calibrator *live.Calibrator,
) (*experiment.Experiment, error) {
	profile, err := calibrator.FitProfile(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "quorumlab-profile-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "machine.yaml")
	if err := os.WriteFile(path, []byte(experiment.FormatProfile(profile)), 0o600); err != nil {
		return nil, err
	}
	return v.parseScenarios(append(slices.Clip(v.options.SimulatedOverrides), "runtime=sim",
		"cpu="+strconv.Quote(path), "machine.shared="+strconv.FormatBool(calibrator.IsShared()))...)
}
