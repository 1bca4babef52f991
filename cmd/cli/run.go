package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report"
)

// shorthands are the flags that abbreviate --set of a common key.
var shorthands = []struct {
	flag, key, help string
	isList          bool
}{
	{"protocols", "protocols", "protocols to compare, separated by commas", true},
	{"runtime", "runtime", "sim or live", false},
	{"seed", "seed", "the first repeat's seed", false},
	{"repeats", "repeats", "runs of each protocol at each point", false},
	{"duration", "duration", "the measured period, such as 10s", false},
	{"warmup", "warmup", "load before the measured period", false},
	{"replicas", "cluster.replicas", "a number, or sites separated by commas", true},
	{"clients", "clients.count", "the number of clients", false},
	{"rate", "clients.rate", "open-loop arrivals per second", false},
	{"conflict", "workload.conflict", "the fraction of operations on one hot key", false},
}

// shard is the value of --shard. index starts at 1.
type shard struct{ index, count int }

func (s *shard) String() string { return fmt.Sprintf("%d/%d", s.index, s.count) }
func (s *shard) Type() string   { return "I/N" }

func (s *shard) Set(text string) error {
	indexText, countText, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(indexText)
	count, countErr := strconv.Atoi(countText)
	if indexErr != nil || countErr != nil || index < 1 || index > count || count > experiment.MaxRuns {
		return errors.New("write I/N with I from 1 to N, such as 2/8")
	}
	*s = shard{index, count}
	return nil
}

type runFlags struct {
	out     string
	sets    []string
	shard   shard
	tables  bool
	options harness.StoreOptions
}

func (a *app) newRunCommand() *cobra.Command {
	f := runFlags{shard: shard{1, 1}}
	cmd := &cobra.Command{
		Use:   "run [FILE or NAME]",
		Short: "Run an experiment file or a built-in one; with neither, the default comparison",
		Long: "Run an experiment, print its summary and write an output directory with report.html.\n" +
			"Ctrl-C keeps the finished runs, and the same command resumes. Without --out, simulated\n" +
			"runs that have not changed are reused from the experiment's earlier directories.",
		Example: "  quorumlab run\n" +
			"  quorumlab run --protocols raft,curp --replicas 5\n" +
			"  quorumlab run my.yaml --set workload.conflict=5% --set 'sweep.network.rtt=[1ms, 10ms]'\n" +
			"  quorumlab run my.yaml --out second --reuse first\n" +
			"  quorumlab run my.yaml --runtime live",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.options.Jobs < 0 {
				return inputError(fmt.Errorf("--jobs must be 1 or more, got %d", f.options.Jobs))
			}
			sets := append(expandShorthands(cmd), f.sets...)
			e, err := experiment.Load(append(args, experiment.Default)[0], a.protocols, sets...)
			if err != nil {
				return inputError(err)
			}
			return f.run(cmd.Context(), e, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.out, "out", "o", "", "the output directory (default out/NAME)")
	flags.StringArrayVar(&f.sets, "set", nil, "set any key of the experiment, as `KEY=VALUE`; repeatable")
	for _, s := range shorthands {
		flags.String(s.flag, "", s.help)
	}
	flags.IntVarP(&f.options.Jobs, "jobs", "j", 0, "concurrent simulations (default: one for each core)")
	flags.Var(&f.shard, "shard", "run only the Ith of N shards; quorumlab report merges them")
	flags.StringArrayVar(&f.options.Reuse, "reuse", nil,
		"take the runs with the same specification, seed and build from `DIR`; repeatable")
	flags.BoolVar(&f.options.Replace, "force", false,
		"replace the results in the output directory, and run everything again")
	flags.BoolVar(&f.options.KeepHistory, "keep-history", false,
		"save every run's history, and not only those that fail the check")
	flags.BoolVar(&f.tables, "tables", false, tablesHelp)
	flags.StringVar(&f.options.DataDir, "data-dir", "",
		"where live servers keep their logs (default: a directory on a real disk)")
	return cmd
}

func expandShorthands(cmd *cobra.Command) (sets []string) {
	for _, s := range shorthands {
		flag := cmd.Flag(s.flag)
		if !flag.Changed {
			continue
		}
		value := flag.Value.String()
		if s.isList && strings.Contains(value, ",") {
			value = "[" + strings.Trim(value, "[]") + "]"
		}
		sets = append(sets, s.key+"="+value)
	}
	return sets
}

// openOutput locks the output directory and, without --out, selects automatic reuse.
func (f *runFlags) openOutput(e *experiment.Experiment, m results.Manifest) (*results.Directory, error) {
	if f.out != "" {
		return harness.OpenOutput(f.out, e, m, f.options.Replace)
	}
	base := filepath.Join(defaultOutputRoot, report.FileName(m.Name))
	if !f.options.Replace {
		f.options.ReuseSimulated = harness.FindOutputs(base)
	}
	if m.Shards > 1 {
		base += fmt.Sprintf("-shard%d", m.Shard)
	}
	return harness.OpenDefaultOutput(base, e, m, f.options.Replace)
}

func (f *runFlags) run(ctx context.Context, e *experiment.Experiment, stdout, stderr io.Writer) error {
	manifest := harness.Manifest(e, f.shard.index, f.shard.count)
	for _, path := range f.options.Reuse {
		earlier, err := results.ReadManifest(path)
		if err != nil {
			return inputError(fmt.Errorf("--reuse: %w", err))
		}
		if earlier.Build != manifest.Build {
			fmt.Fprintf(stderr, "note: %s is from another build, so none of its runs is reused\n", path)
		}
	}
	dir, err := f.openOutput(e, manifest)
	if err != nil {
		return err
	}
	defer dir.Close()
	for _, note := range e.Notes {
		fmt.Fprintln(stderr, "note:", note)
	}
	var bar progress
	f.options.Started = func(plan harness.Plan) {
		printPlan(stderr, dir.Path(), plan)
		bar = newProgress(stderr, e.Name, plan.Pending+plan.Replayed)
	}
	f.options.Finished = func(*results.Run) error {
		bar.step()
		return nil
	}
	set, err := harness.StoreRuns(ctx, dir, e, manifest, f.options)
	bar.finish()
	if set == nil {
		return err
	}
	if len(set.Finished) > 0 || err == nil {
		err = errors.Join(err, writeReport(stdout, stderr, dir, report.New(set), f.tables))
	}
	if err != nil {
		return fmt.Errorf("%w\n%s keeps the %d finished runs; the same command resumes",
			err, dir.Path(), len(set.Finished))
	}
	return reportVerdicts(stdout, set.Finished)
}

func printPlan(w io.Writer, dir string, plan harness.Plan) {
	if plan.Resumed > 0 {
		fmt.Fprintf(w, "%s has %d of the runs already, so %d remain. --force runs them all again.\n",
			dir, plan.Resumed, plan.Pending)
	}
	if plan.Reused > 0 {
		fmt.Fprintf(w, "Reusing %d runs from earlier output, so %d remain.\n", plan.Reused, plan.Pending)
	}
	if plan.Replayed > 0 {
		fmt.Fprintf(w, "Replaying %d runs for their histories.\n", plan.Replayed)
	}
	if plan.Unrepeatable > 0 {
		fmt.Fprintf(w, "note: %d finished live runs have no history, and cannot be replayed; "+
			"--force measures them again\n", plan.Unrepeatable)
	}
}

// reportVerdicts prints the expected violations and the reasons of blocked runs, and
// returns the error that sets the exit code.
func reportVerdicts(w io.Writer, runs []*results.Run) (worst error) {
	for _, g := range results.GroupRuns(runs) {
		for _, r := range g.Runs {
			if r.Status == results.Blocked && r.StatusReason != "" {
				fmt.Fprintf(w, "Blocked in %s: %s\n", describeRun(r), r.StatusReason)
				break
			}
		}
		switch r := g.WorstRun(); {
		case r.HasUnexpectedViolation() && exitCode(worst) != exitViolation:
			worst = violationError(fmt.Errorf("violation in %s: %s", describeRun(r), r.Reason))
		case r.Verdict == results.VerdictUnknown && worst == nil:
			worst = fmt.Errorf("the check of %s reached its limit: %s", describeRun(r), r.Reason)
		case r.ExpectedViolationReason != "":
			fmt.Fprintf(w, "Expected violation in %s, since %s: %s\n", describeRun(r),
				r.ExpectedViolationReason, r.Reason)
		}
	}
	return worst
}

func describeRun(r *results.Run) string {
	details := fmt.Sprintf("%s, seed %d, %v", r.Label, r.Seed, r.Point)
	return fmt.Sprintf("run %d (%s)", r.Number, strings.TrimSuffix(details, ", "))
}
