package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
)

const workloadHelp = `  operations	get, put, increment, compare-and-swap, insert, scan: workload.reads, .increments, .cas, .inserts, .scans
  keys	uniform, zipf, scrambled, latest, hotspot: workload.distribution; or a fraction on one hot key: workload.conflict
  ycsb	the core workloads a to f, or a YCSB file: workload.ycsb
  transactions	bank transfers with audits: workload.bank; reads and writes: workload.transactions
`

func (a *app) newListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Args: cobra.NoArgs,
		Short: "List the protocols with their options, the workloads and the built-in experiments",
		RunE: func(cmd *cobra.Command, _ []string) error {
			w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(w, "Protocols")
			for _, p := range a.protocols {
				fmt.Fprintf(w, "  %s\t%s\n", p.Name, p.Summary)
			}
			fmt.Fprintln(w, "\nOptions of every protocol, for `options:` or a variant")
			a.listOptions(w, true)
			fmt.Fprintln(w, "\nOptions of some protocols")
			a.listOptions(w, false)
			fmt.Fprint(w, "\nWorkloads\n"+workloadHelp+"\nExperiments, for `quorumlab run NAME` and `quorumlab init NAME`\n")
			for _, name := range experiment.BuiltinNames() {
				fmt.Fprintf(w, "  %s\t%s\n", name, experiment.BuiltinSummary(name))
			}
			return w.Flush()
		},
	}
}

// listOptions lists each option once, under the protocols that have it.
func (a *app) listOptions(w io.Writer, shared bool) {
	var options []*protocols.Option
	owners := map[string][]string{}
	for _, p := range a.protocols {
		for _, o := range p.Options() {
			if o.Shared != shared {
				continue
			}
			id := o.Name + o.Default
			if owners[id] == nil {
				options = append(options, o)
			}
			owners[id] = append(owners[id], p.Name)
		}
	}
	heading := ""
	for _, o := range options {
		if names := owners[o.Name+o.Default]; !shared && strings.Join(names, ", ") != heading {
			heading = strings.Join(names, ", ")
			fmt.Fprintf(w, " %s:\n", heading)
		}
		fmt.Fprintf(w, "  %s\t%s\t%s\n", o.Name, o.Default, o.Doc)
	}
}

func (a *app) newInitCommand() *cobra.Command {
	var out string
	var force bool
	cmd := &cobra.Command{
		Use:     "init [NAME]",
		Short:   "Write a commented experiment file to start from: a template, or a built-in experiment",
		Example: "  quorumlab init\n  quorumlab init default",
		Args:    cobra.MaximumNArgs(1), ValidArgs: experiment.BuiltinNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := strings.ToLower(append(args, experiment.Template)[0])
			content, ok := experiment.Builtin(name)
			if !ok {
				return inputError(fmt.Errorf("no built-in experiment is called %q; %s",
					name, units.Suggest(name, experiment.BuiltinNames())))
			}
			if out == "" {
				out = append(args, "experiment")[0] + ".yaml"
			}
			files := []experiment.Input{{Name: out, Content: content}}
			for _, f := range experiment.BuiltinInputs(name) {
				files = append(files, experiment.Input{Name: filepath.Join(filepath.Dir(out), f.Name),
					Content: f.Content})
			}
			for _, f := range files {
				if _, err := os.Lstat(f.Name); !force && !errors.Is(err, fs.ErrNotExist) {
					return inputError(fmt.Errorf("%s exists; choose another --out, or add --force to replace it", f.Name))
				}
			}
			for _, f := range files {
				if err := os.WriteFile(f.Name, []byte(f.Content), 0o666); err != nil {
					return err
				}
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Edit it, and then: quorumlab run %[1]s\n", out)
			return nil
		},
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "the file to write (default NAME.yaml, or experiment.yaml)")
	cmd.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return cmd
}
