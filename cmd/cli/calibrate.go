package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/live"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/results"
)

type calibrateFlags struct {
	out        string
	force      bool
	calibrator live.Calibrator
}

func (a *app) newCalibrateCommand() *cobra.Command {
	var f calibrateFlags
	cmd := &cobra.Command{
		Use:   "calibrate [FILE]",
		Short: "Measure this machine's CPU costs, disk and pauses, and write a profile for `cpu:`",
		Long: "Measure with echo probes and no protocol, and write a profile for an experiment's `cpu:` key.\n" +
			"Given an experiment with `hosts:`, measure those machines, and also write their RTT matrix.",
		Example: "  quorumlab calibrate\n  quorumlab run my.yaml --set cpu=machine.yaml\n" +
			"  quorumlab calibrate cluster.yaml",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkProbeDuration(f.calibrator.ProbeDuration); err != nil {
				return err
			}
			remote, inputs, err := a.loadHosts(args)
			if err != nil {
				return err
			}
			f.calibrator.Options.Remote = remote
			return f.calibrate(cmd, inputs)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.out, "out", "o", "machine.yaml", "the profile to write")
	flags.BoolVar(&f.force, "force", false, "replace the profile if it exists")
	flags.DurationVar(&f.calibrator.ProbeDuration, "each", time.Second, "how long each probe measures")
	flags.StringVar(&f.calibrator.Options.DataDir, "data-dir", "",
		"the disk to measure (default: where live runs keep their logs)")
	return cmd
}

func checkProbeDuration(each time.Duration) error {
	if each < 50*time.Millisecond || each > 10*time.Second {
		return inputError(fmt.Errorf("--each must be from 50ms to 10s, got %v", each))
	}
	return nil
}

// loadHosts returns the machines of the experiment file in args, if there is one, and
// the paths that were read.
func (a *app) loadHosts(args []string) (remote trial.Remote, inputs []string, err error) {
	if len(args) == 0 {
		return remote, nil, nil
	}
	e, err := experiment.Load(args[0], a.protocols)
	if err != nil {
		return remote, nil, inputError(err)
	}
	return e.Jobs[0].Remote, e.SourcePaths, nil
}

func (f *calibrateFlags) calibrate(cmd *cobra.Command, inputs []string) error {
	names := []string{filepath.Base(f.out)}
	isRemote := len(f.calibrator.Options.Remote.Servers) > 0
	if isRemote {
		names = append(names, strings.TrimSuffix(names[0], filepath.Ext(f.out))+"-rtt.csv")
	}
	dir, err := results.OpenDirectory(filepath.Dir(f.out), results.StandaloneOutput, inputs...)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.CheckWritable(names...); err != nil {
		return err
	}
	if i := slices.IndexFunc(names, dir.Contains); i >= 0 && !f.force {
		return inputError(fmt.Errorf("%s exists; choose another --out, or add --force to replace it",
			dir.Path(names[i])))
	}

	bar := newProgress(cmd.ErrOrStderr(), "probes", live.ProbeCount()+len(names)-1)
	f.calibrator.OnProbe = bar.step
	var matrix trial.Network
	if isRemote {
		matrix, err = f.calibrator.MeasureMatrix(cmd.Context())
	}
	if err == nil {
		err = f.calibrator.Measure(cmd.Context())
	}
	bar.finish()
	if err != nil {
		return err
	}
	profile, err := f.calibrator.FitProfile(cmd.Context())
	if err != nil {
		return err
	}

	contents := []string{experiment.FormatProfile(profile), experiment.FormatMatrix(matrix)}
	var files results.Files
	for i, name := range names {
		files.Add(name, []byte(contents[i]))
	}
	if err := dir.Write(&files); err != nil {
		return err
	}
	for i, key := range []string{"cpu", "network.matrix"}[:len(names)] {
		fmt.Fprintf(cmd.OutOrStdout(), "%sWrote %s. Use it with --set %s=%[2]s\n",
			contents[i], dir.Path(names[i]), key)
	}
	if f.calibrator.IsShared() {
		fmt.Fprintln(cmd.OutOrStdout(),
			"To predict live runs on this one machine, also --set machine.shared=true --set clients.per_host=0")
	}
	return nil
}

// newNodeCommand exists for the help text. A run's own nodes never reach cobra.
func (a *app) newNodeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "node", Short: "Run one host of a live run; `run --runtime live` starts these itself",
		RunE: func(*cobra.Command, []string) error {
			return inputError(errors.New("nodes are started by `quorumlab run FILE --runtime live`"))
		},
	}
}
