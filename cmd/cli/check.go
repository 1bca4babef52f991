package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report"
)

type checkFlags struct {
	out, memory, initial string
	limits               check.Limits
}

// checkedHistory is a verdict on a file.
type checkedHistory struct {
	check.Result
	operationCount int
	// hasTimes is false if the file only orders its calls and returns.
	hasTimes bool
}

func (a *app) newCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Check a history that a run saved, or a Jepsen history",
		Long: "Check that a history is linearizable. The last line starts with ok, violation or unknown.\n" +
			"A Jepsen history is EDN, JSON, history.txt or a log. It may use :read, :write and :cas on\n" +
			"registers, or :get, :put and :append on keys.",
		Example: "  quorumlab check out/default/histories/run0.csv\n  quorumlab check history.edn --initial 0",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			checked, err := f.checkFile(cmd.Context(), args[0])
			if at, ok := errors.AsType[*units.LineError](err); ok {
				return inputError(fmt.Errorf("%s:%d: %w", args[0], at.Line, at.Err))
			} else if err != nil {
				return inputError(err)
			}
			return f.printVerdict(cmd, args[0], checked)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.initial, "initial", "", "the initial `VALUE` of every register in a Jepsen history")
	flags.DurationVar(&f.limits.Time, "timeout", time.Minute, "the time limit for searching a Jepsen history")
	flags.StringVar(&f.memory, "memory", "2GiB", "the memory limit for that search")
	flags.StringVarP(&f.out, "out", "o", filepath.Join(defaultOutputRoot, "check"),
		"the output directory for a violation's picture")
	return cmd
}

func (f *checkFlags) checkFile(ctx context.Context, path string) (checked checkedHistory, err error) {
	if f.limits.Memory, err = units.ParseBytes(f.memory); err != nil {
		return checked, fmt.Errorf("--memory: %w", err)
	}
	file, err := os.Open(path)
	if err != nil {
		return checked, err
	}
	defer file.Close()
	r := bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if history.IsSaved(r) {
		if f.initial != "" {
			return checked, fmt.Errorf("--initial is for Jepsen histories; %s names its initial values itself", path)
		}
		h, err := history.Read(r)
		if err != nil {
			return checked, err
		}
		return checkedHistory{check.History(h), len(h.Ops), true}, nil
	}
	h, err := check.ReadJepsen(r)
	if err != nil {
		return checked, err
	}
	if f.initial != "" {
		if err := h.SetInitial(f.initial); err != nil {
			return checked, fmt.Errorf("--initial %s: %w", f.initial, err)
		}
	}
	result, err := h.Check(ctx, f.limits)
	return checkedHistory{result, h.Len(), false}, err
}

func (f *checkFlags) printVerdict(cmd *cobra.Command, path string, checked checkedHistory) error {
	w := cmd.OutOrStdout()
	switch checked.Verdict {
	case check.OK:
		fmt.Fprintf(w, "ok: the %d operations can be put in one order\n", checked.operationCount)
		return nil
	case check.Unknown:
		fmt.Fprintln(w, "unknown:", checked.Reason)
		return reportedError(exitFailure)
	}
	name := report.FileName(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))) + "-violation"
	unit, axis := time.Duration(1), "Calls and returns, in order"
	if checked.hasTimes {
		unit, axis = time.Millisecond, "Time (ms)"
	}
	fmt.Fprintln(w, checked.Result)
	var files results.Files
	out, err := "", drawEvidence(&files, name, checked.Result, unit, axis)
	if err == nil {
		out, err = writeOutput(cmd, f.out, results.StandaloneOutput, &files, path)
	}
	if err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "no picture:", err) // the verdict stands without it
	} else {
		fmt.Fprintf(w, "Picture: %s.svg, .pdf and .png\n", filepath.Join(out, name))
	}
	fmt.Fprintf(w, "violation: these %d operations cannot be put in one order\n", len(checked.Evidence))
	return reportedError(exitViolation)
}

// drawEvidence draws each operation as a bar from its call to its return.
func drawEvidence(files *results.Files, name string, r check.Result, unit time.Duration, axis string) error {
	const maxOperationsShown = 40
	if len(r.Evidence) == 0 {
		return nil
	}
	evidence := r.Evidence[max(len(r.Evidence)-maxOperationsShown, 0):]
	d := results.Diagram{Start: history.Never}
	for _, e := range evidence {
		d.Start, d.End = min(d.Start, e.Call), max(d.End, e.Call+unit)
		if e.Return != history.Never {
			d.End = max(d.End, e.Return)
		}
	}
	for i, e := range evidence {
		d.Lanes = append(d.Lanes, e.Process)
		d.Arrows = append(d.Arrows, results.Arrow{
			From: i, To: i, Sent: e.Call, Arrived: min(e.Return, d.End), Text: e.Text, Critical: true,
		})
	}
	_, err := report.DrawSpaceTime(d, unit, axis).Render(files, name)
	return err
}
