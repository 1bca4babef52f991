package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report"
)

type reportFlags struct {
	out, charts   string
	force, tables bool
	protocols     []protocols.Protocol
	stderr        io.Writer
}

func (a *app) newReportCommand() *cobra.Command {
	f := reportFlags{protocols: a.protocols}
	cmd := &cobra.Command{
		Use:   "report DIR...",
		Short: "Draw the report again from stored results; merge shards, or compare directories",
		Long: "With one directory, draw its report again. With the shards of one experiment, merge them.\n" +
			"With other directories, draw them together, with each one's paired differences from the first.",
		Example: "  quorumlab report out/default\n" +
			"  quorumlab report out/default --charts figures.yaml\n" +
			"  quorumlab report out/sim out/live --out out/both\n" +
			"  quorumlab report shards/* --out merged",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			w := cmd.OutOrStdout()
			f.stderr = cmd.ErrOrStderr()
			isOutput := func(path string) bool { return isSameFile(f.out, path) }
			if len(paths) == 1 && (f.out == "" || isOutput(paths[0])) {
				return f.redraw(w, paths[0])
			}
			if slices.ContainsFunc(paths, isOutput) {
				return inputError(fmt.Errorf("%s is one of the directories to read; choose another --out", f.out))
			}
			var sets []*results.Set
			for _, path := range paths {
				set, err := f.open(path)
				if err != nil {
					return err
				}
				sets = append(sets, set)
			}
			if slices.ContainsFunc(sets, func(s *results.Set) bool { return s.Shards > 1 }) {
				merged, err := results.Merge(sets, paths)
				if err != nil {
					return inputError(err)
				}
				return f.copy(w, merged, paths)
			}
			if len(sets) == 1 {
				return f.copy(w, sets[0], paths)
			}
			return f.compare(w, sets, paths)
		},
	}
	cmd.Flags().StringVarP(&f.out, "out", "o", "",
		"the output directory (default: a single DIR itself, or else one under out)")
	cmd.Flags().BoolVar(&f.force, "force", false, "replace the results in the output directory")
	cmd.Flags().StringVar(&f.charts, "charts", "", "draw the charts of this experiment `FILE` from the stored runs")
	cmd.Flags().BoolVar(&f.tables, "tables", false, tablesHelp)
	return cmd
}

const tablesHelp = "print every study's table, however long"

// open reads the results at path, with the charts of --charts in place of their own.
func (f *reportFlags) open(path string) (*results.Set, error) {
	set, err := results.Open(path)
	if err == nil && f.charts != "" {
		set.Studies, err = experiment.LoadCharts(f.charts, set.Studies, f.protocols)
	}
	if err != nil {
		return nil, inputError(err)
	}
	return set, nil
}

// newReport refuses a chart of --charts that the runs cannot give.
func (f *reportFlags) newReport(set *results.Set) (*report.Report, error) {
	r := report.New(set)
	if err := r.CheckCharts(); err != nil && f.charts != "" {
		return nil, inputError(fmt.Errorf("%s: %w", f.charts, err))
	}
	return r, nil
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (f *reportFlags) redraw(w io.Writer, path string) error {
	if _, err := results.ReadManifest(path); err != nil {
		return inputError(err)
	}
	dir, err := results.OpenDirectory(path, results.ResultsOutput)
	if err != nil {
		return err
	}
	defer dir.Close()
	set, err := f.open(path)
	if err != nil {
		return err
	}
	r, err := f.newReport(set)
	if err != nil {
		return err
	}
	if err := writeReport(w, f.stderr, dir, r, f.tables); err != nil {
		return err
	}
	return reportVerdicts(w, set.Finished)
}

// openOutput locks a directory that can take files and, unless --force is given,
// holds no stored runs. A comparison has none, and can always be drawn again.
func (f *reportFlags) openOutput(
	name string, files *results.Files, sources []string,
) (*results.Directory, error) {
	return openOutput(f.out, name, results.ResultsOutput, func(dir *results.Directory) error {
		if slices.ContainsFunc(sources, func(path string) bool { return isSameFile(path, dir.Path()) }) {
			return dir.Conflictf("is one of the directories to read")
		}
		if err := dir.CheckFiles(files); err != nil {
			return err
		}
		if err := dir.CheckWritable(results.ReservedNames()...); err != nil {
			return err
		}
		holdsTables := dir.Contains("runs.csv") && !dir.Contains("comparison.csv")
		if (dir.Contains(results.ManifestFile) || holdsTables) && !f.force {
			return dir.Conflictf("holds results; choose another --out, or add --force to replace them")
		}
		return nil
	})
}

// copy stores set, which was read from sources, in the output directory with its report.
func (f *reportFlags) copy(w io.Writer, set *results.Set, sources []string) error {
	files, err := results.ReadExperimentFiles(sources[0])
	if err != nil {
		return inputError(err)
	}
	r, err := f.newReport(set)
	if err != nil {
		return err
	}
	if err := r.Render(files); err != nil {
		return err
	}
	dir, err := f.openOutput(report.FileName(set.Name)+"-merged", files, sources)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := set.CopyTo(dir, files, sources); err != nil {
		return err
	}
	if err := printReport(w, f.stderr, dir, r, f.tables); err != nil {
		return err
	}
	return reportVerdicts(w, set.Finished)
}

func (f *reportFlags) compare(w io.Writer, sets []*results.Set, sources []string) error {
	var files results.Files
	table, err := report.Compare(&files, sets, results.DistinctNames(sets, sources))
	if err != nil {
		return err
	}
	dir, err := f.openOutput(report.FileName(sets[0].Name)+"-compared", &files, sources)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := errors.Join(dir.Replace(&files), table.Print(w)); err != nil {
		return err
	}
	fmt.Fprintln(w, "Report:", dir.Path(results.ReportFile))
	return nil
}

// writeReport writes the report of the runs that dir holds, and prints its summary.
func writeReport(stdout, stderr io.Writer, dir *results.Directory, r *report.Report, allTables bool) error {
	var files results.Files
	if err := r.Render(&files); err != nil {
		return err
	}
	if err := dir.Write(&files); err != nil {
		return err
	}
	return printReport(stdout, stderr, dir, r, allTables)
}

func printReport(stdout, stderr io.Writer, dir *results.Directory, r *report.Report, allTables bool) error {
	for _, warning := range r.Warnings {
		fmt.Fprintln(stderr, "note:", warning)
	}
	err := r.Print(stdout, allTables)
	fmt.Fprintln(stdout, "Report:", dir.Path(results.ReportFile))
	return err
}
