package cli

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report"
)

type explainFlags struct {
	out, protocol, study, op string
	run, fault               int
}

func (a *app) newExplainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain DIR",
		Short: "Show one operation's latency breakdown, or the messages around a fault",
		Long:  "Replay a stored simulated run, and draw a space-time diagram with the critical path marked.",
		Example: "  quorumlab explain out/default --protocol curp --op p99\n" +
			"  quorumlab explain out/default --study leader-crash --fault 1",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.explain(cmd, args[0], a.protocols) },
	}
	flags := cmd.Flags()
	flags.IntVar(&f.run, "run", -1, "the run, by the run column of runs.csv (default: the first that matches)")
	flags.StringVar(&f.protocol, "protocol", "", "select a run of this protocol")
	flags.StringVar(&f.study, "study", "", "select a run of this study")
	flags.StringVar(&f.op, "op", "median", "the operation: median, p99 or slowest")
	flags.IntVar(&f.fault, "fault", 0, "show the time around this fault, counted from 1, and not an operation")
	flags.StringVarP(&f.out, "out", "o", "", "the output directory for the diagram (default DIR/figures)")
	cmd.MarkFlagsMutuallyExclusive("op", "fault")
	return cmd
}

func (f *explainFlags) explain(cmd *cobra.Command, source string, offered []protocols.Protocol) error {
	var names []string
	for _, selector := range harness.OperationSelectors() {
		names = append(names, string(selector))
	}
	index, err := units.ParseName(f.op, names)
	if err != nil {
		return inputError(fmt.Errorf("--op: %w", err))
	}
	set, err := results.Open(source)
	if err != nil {
		return inputError(err)
	}
	run, err := f.findRun(set, source)
	if err != nil {
		return inputError(err)
	}
	job, err := harness.LoadJob(source, run, offered)
	if err != nil {
		return inputError(err)
	}
	// The diagrams in DIR/figures belong to the results, and are replaced with them.
	out, kind, subdirectory := f.out, results.StandaloneOutput, ""
	if out == "" || isSameFile(out, filepath.Join(source, "figures")) {
		out, kind, subdirectory = source, results.ResultsOutput, "figures"
	}
	dir, err := results.OpenDirectory(out, kind)
	if err != nil {
		return err
	}
	defer dir.Close()
	var diagram results.Diagram
	subject, axisLabel := names[index], "Time since the operation was due (ms)"
	if f.fault > 0 {
		subject, axisLabel = fmt.Sprint("fault", f.fault), "Time (ms)"
		diagram, err = harness.ExplainFault(cmd.Context(), job, run, f.fault-1)
	} else {
		diagram, err = harness.ExplainOperation(cmd.Context(), job, run, harness.OperationSelectors()[index])
	}
	if build := set.Build; errors.Is(err, harness.ErrOtherBuild) {
		return fmt.Errorf("%w: version %s, built with %s, executable digest %s", err, build.Version, build.Go, build.Digest)
	} else if err != nil {
		return err
	}
	w := cmd.OutOrStdout()
	fmt.Fprintf(w, "Run %d: %s in %s, seed %d. %v\n%s\n%s\n",
		run.Number, run.Label, run.Study, run.Seed, run.Point, diagram.Title, diagram.Summary)
	var files results.Files
	name := path.Join(subdirectory, fmt.Sprintf("explain-run%d-%s", run.Number, subject))
	if _, err := report.DrawSpaceTime(diagram, time.Millisecond, axisLabel).Render(&files, name); err != nil {
		return err
	}
	if err := dir.Write(&files); err != nil {
		return err
	}
	fmt.Fprintf(w, "Diagram: %s.svg, .pdf and .png\n", dir.Path(name))
	return nil
}

// findRun returns the first run in dir that the flags select.
func (f *explainFlags) findRun(set *results.Set, dir string) (*results.Run, error) {
	index := slices.IndexFunc(set.Finished, func(r *results.Run) bool {
		return (f.run < 0 || r.Number == f.run) && (f.protocol == "" || r.Label == f.protocol) &&
			(f.study == "" || r.Study == f.study) && len(r.Faults) >= f.fault
	})
	if index < 0 {
		return nil, fmt.Errorf("no run in %s matches --run, --protocol, --study and --fault; "+
			"its runs.csv lists them", dir)
	}
	return set.Finished[index], nil
}
