package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorumlab/quorumlab/harness/etcd"
	"github.com/quorumlab/quorumlab/harness/validation"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report"
)

type validateFlags struct {
	out, protocols string
	force          bool
	options        validation.Options
}

func (a *app) newValidateCommand() *cobra.Command {
	f := validateFlags{options: validation.Options{Offered: a.protocols}}
	cmd := &cobra.Command{
		Use:   "validate [FILE]",
		Short: "Measure how well the simulator predicts live runs on this machine",
		Long: "Calibrate, run each scenario live and simulated, and write validation.csv and a report.\n" +
			"Given an experiment with `hosts:`, use those machines. Keep the machines otherwise idle.",
		Example: "  quorumlab validate\n" +
			"  quorumlab validate --protocols raft,curp --scenarios load --set duration=2s\n" +
			"  quorumlab validate cluster.yaml",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkProbeDuration(f.options.ProbeDuration); err != nil {
				return err
			}
			remote, inputs, err := a.loadHosts(args)
			if err != nil {
				return err
			}
			f.options.Live.Remote = remote
			if cmd.Flags().Changed("protocols") {
				f.options.Overrides = append(f.options.Overrides, "protocols=["+f.protocols+"]")
				f.options.SimulatedOverrides = []string{"protocols=[" + replaceWithTwins(f.protocols) + "]"}
			}
			return f.validate(cmd, inputs)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.out, "out", "o", "", "the output directory (default: under "+defaultOutputRoot+")")
	flags.BoolVar(&f.force, "force", false, "replace earlier results in the output directory")
	flags.StringVar(&f.protocols, "protocols", "raft,multipaxos,curp,twophase", "protocols, separated by commas")
	flags.StringSliceVar(&f.options.Studies, "scenarios", nil, "any of load, wan and leader-crash (default: all)")
	flags.StringArrayVar(&f.options.Overrides, "set", nil, "set KEY=VALUE in every scenario; repeatable")
	flags.DurationVar(&f.options.ProbeDuration, "each", 400*time.Millisecond,
		"how long each probe measures in each repeat")
	flags.StringVar(&f.options.Live.DataDir, "data-dir", "", "where live servers keep their logs")
	return cmd
}

// replaceWithTwins replaces etcd in a comma-separated list with the Raft that models it.
func replaceWithTwins(list string) string {
	names := strings.Split(list, ",")
	for i, name := range names {
		if strings.EqualFold(strings.TrimSpace(name), "etcd") {
			names[i] = etcd.Twin()
		}
	}
	return strings.Join(names, ",")
}

func (f *validateFlags) validate(cmd *cobra.Command, inputs []string) error {
	v, err := validation.New(f.options)
	if err != nil {
		return inputError(err)
	}
	dir, err := openOutput(f.out, "validation", results.ResultsOutput, func(dir *results.Directory) error {
		if err := dir.CheckWritable(append(results.ReservedNames(), report.ValidationFile)...); err != nil {
			return err
		}
		if slices.ContainsFunc([]string{results.ManifestFile, results.ReportFile}, dir.Contains) && !f.force {
			return dir.Conflictf("holds results; choose another --out, or add --force to replace them")
		}
		return nil
	}, inputs...)
	if err != nil {
		return err
	}
	defer dir.Close()

	bar := newProgress(cmd.ErrOrStderr(), "probes and runs", v.StepCount())
	result, err := v.Run(cmd.Context(), bar.step)
	bar.finish()
	if err != nil {
		return err
	}
	var files results.Files
	files.Add(results.ExperimentFile, []byte(result.Experiment.ResolvedYAML))
	for _, input := range result.Experiment.Inputs {
		files.Add(input.Name, []byte(input.Content))
	}
	table, conclusions, err := report.CompareRuntimes(&files, result.Measured, result.Simulated)
	if err != nil {
		return err
	}
	w := cmd.OutOrStdout()
	if err := errors.Join(dir.Replace(&files), table.Print(w)); err != nil {
		return err
	}
	fmt.Fprintln(w)
	for _, conclusion := range conclusions {
		fmt.Fprintln(w, conclusion)
	}
	fmt.Fprintln(w, "Report:", dir.Path(results.ReportFile))
	return reportVerdicts(w, slices.Concat(result.Measured.Finished, result.Simulated.Finished))
}
