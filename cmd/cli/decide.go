package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorumlab/quorumlab/harness/classroom"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/agreement"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report"
)

// The limits of decide.
const (
	maxTrials        = 1_000_000
	maxTrialMessages = 1e6
	maxMessages      = 2e9
)

// decideCommand holds the flags and the output of one subcommand of decide.
type decideCommand struct {
	classroom.Size
	trials int
	seed   uint64
	out    string

	cmd            *cobra.Command
	files          results.Files
	rows           [][]string
	table          report.Table
	counterExample *classroom.Trial
	undecided      int
}

func (a *app) newDecideCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decide",
		Short: "Agree on one value, for the classroom: Basic Paxos, flooding or the Byzantine generals",
		Long: "Run seeded trials, and check each for agreement, integrity and termination.\n" +
			"The last line starts with the verdict.",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return inputError(errors.New("name an algorithm: paxos, flood or generals"))
		},
	}
	paxos := newAlgorithmCommand("paxos", 5, (*decideCommand).runPaxos)
	paxos.Short = "Basic Paxos, with duelling proposers and two ways to avoid livelock"

	flood := newAlgorithmCommand("flood", 4, (*decideCommand).runFlood)
	flood.Short = "Synchronous consensus by flooding, with crashes in mid-broadcast"
	flood.Example = "  quorumlab decide flood --faulty 2\n  quorumlab decide flood --faulty 2 --rounds 2"

	var signed, interactive bool
	generals := newAlgorithmCommand("generals", 4, func(d *decideCommand) error {
		return d.runGenerals(signed, interactive)
	})
	generals.Short = "The Byzantine generals, with oral or signed messages"
	generals.Example = "  quorumlab decide generals --nodes 3\n  quorumlab decide generals --nodes 3 --signed"
	generals.Flags().BoolVar(&signed, "signed", false, "sign the messages, which lifts the bound on --nodes")
	generals.Flags().BoolVar(&interactive, "interactive", false,
		"interactive consistency: every general commands an instance")
	cmd.AddCommand(paxos, flood, generals)
	return cmd
}

func newAlgorithmCommand(name string, defaultNodes int, run func(*decideCommand) error) *cobra.Command {
	d := &decideCommand{
		rows: [][]string{{"case", "seed", "verdict", "rounds", "messages", "time_ms", "reason"}},
		table: report.Table{Header: []string{
			"case", "trials", "violations", "cut off", "mean rounds, if decided", "mean messages", "mean ms",
		}},
	}
	d.cmd = &cobra.Command{Use: name, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flag("rounds").Changed {
			d.Rounds = d.Faulty + 1
		} else if name == "paxos" {
			return inputError(errors.New("--rounds does not apply to Paxos, which is asynchronous"))
		}
		err := cmp.Or(
			checkRange("--nodes", d.Nodes, 1, protocols.MaxServers),
			checkRange("--faulty", d.Faulty, 0, d.Nodes-1),
			checkRange("--rounds", d.Rounds, 1, protocols.MaxServers),
			checkRange("--trials", d.trials, 1, maxTrials))
		if err != nil {
			return inputError(err)
		}
		return run(d)
	}}
	flags := d.cmd.Flags()
	flags.IntVar(&d.Nodes, "nodes", defaultNodes, "the number of processes")
	flags.IntVar(&d.Faulty, "faulty", 1, "the number of them that fail")
	flags.IntVar(&d.Rounds, "rounds", 0, "rounds of a synchronous algorithm (default: --faulty + 1)")
	flags.IntVar(&d.trials, "trials", 1000, "trials of each case")
	flags.Uint64Var(&d.seed, "seed", 1, "the first trial's seed")
	flags.StringVarP(&d.out, "out", "o", filepath.Join(defaultOutputRoot, "decide-"+name),
		"the output directory for the diagrams and trials.csv")
	return d.cmd
}

func checkRange(flag string, value, minimum, maximum int) error {
	if value < minimum || value > maximum {
		return fmt.Errorf("%s must be between %d and %d, got %d", flag, minimum, maximum, value)
	}
	return nil
}

func (d *decideCommand) checkMessageLimit(perTrial float64, cases int) error {
	total := perTrial * float64(cases*d.trials)
	if perTrial <= maxTrialMessages && total <= maxMessages {
		return nil
	}
	return inputError(fmt.Errorf("a trial would send about %.3g messages and all of them %.3g, "+
		"over the limits of %g and %g; lower --nodes, --faulty, --rounds or --trials",
		perTrial, total, maxTrialMessages, maxMessages))
}

// runCase runs the trials of one case, and adds them to the table and to trials.csv.
func (d *decideCommand) runCase(name string, generate func(seed uint64) *classroom.Trial) (*classroom.Series, error) {
	series, err := classroom.RunSeries(d.cmd.Context(), d.seed, d.trials, generate)
	if err != nil {
		return nil, err
	}
	for i, m := range series.Trials {
		verdict, rounds := results.VerdictOK, strconv.Itoa(m.Rounds)
		if m.Undecided {
			verdict, rounds = "cut off", ""
		}
		if m.Violation != "" {
			verdict = results.VerdictViolation
		}
		d.rows = append(d.rows, []string{
			name, fmt.Sprint(d.seed + uint64(i)), string(verdict), rounds, strconv.Itoa(m.Messages),
			results.FormatCSVNumber(results.Milliseconds(m.DecisionTime)), m.Violation,
		})
	}
	d.table.Rows = append(d.table.Rows, []string{
		name, strconv.Itoa(d.trials), strconv.Itoa(series.Violations), strconv.Itoa(series.Undecided),
		results.FormatNumber(series.MeanRounds), results.FormatNumber(series.MeanMessages),
		results.FormatNumber(series.MeanTime.Value),
	})
	d.undecided += series.Undecided
	if series.Violations > 0 && d.counterExample == nil {
		d.counterExample = series.Example
	}
	return series, nil
}

func (d *decideCommand) runPaxos() error {
	var proposerCounts []int
	for _, count := range []int{1, 2, 3, 4, 5, 7, 9} {
		proposerCounts = slices.Compact(append(proposerCounts, min(count, d.Nodes)))
	}
	const duelRounds = 10
	if err := d.checkMessageLimit(duelRounds*float64(d.Nodes*d.Nodes), 3*len(proposerCounts)+1); err != nil {
		return err
	}
	var curves []report.Curve
	var duel *classroom.Trial
	for _, policy := range []agreement.Policy{agreement.NoBackOff, agreement.BackOff, agreement.Distinguished} {
		curve := report.Curve{Name: string(policy)}
		for _, proposers := range proposerCounts {
			name := fmt.Sprintf("%s, %d proposing", policy, proposers)
			series, err := d.runCase(name, func(seed uint64) *classroom.Trial {
				return classroom.Paxos(d.Size, seed, proposers, policy)
			})
			if err != nil {
				return err
			}
			curve.X, curve.Y = append(curve.X, float64(proposers)), append(curve.Y, series.MeanTime)
			if policy == agreement.NoBackOff && proposers <= 2 {
				duel = series.Example
			}
		}
		curves = append(curves, curve)
	}
	maxProposers := slices.Max(proposerCounts)
	name := fmt.Sprintf("%s, %d proposing, late messages", agreement.BackOff, maxProposers)
	_, err := d.runCase(name, func(seed uint64) *classroom.Trial {
		return classroom.Paxos(d.Size, seed, maxProposers, agreement.BackOff).WithDelayedMessages()
	})
	if err != nil {
		return err
	}
	caption := fmt.Sprint("simulated; duels cut off at ", classroom.LivelockTimeout)
	chart := report.DrawCurves("Proposers", "Mean time to decide (ms)", caption, curves)
	if _, err := chart.Render(&d.files, "time-to-decide"); err != nil {
		return err
	}
	unmetBound := ""
	if 2*d.Faulty >= d.Nodes {
		unmetBound = "Paxos terminates only while a majority is correct"
	}
	return d.writeResults(duel, "duel", unmetBound)
}

func (d *decideCommand) runFlood() error {
	if err := d.checkMessageLimit(float64(d.Nodes*d.Nodes*min(d.Rounds, d.Nodes)), 1); err != nil {
		return err
	}
	series, err := d.runCase("flood", func(seed uint64) *classroom.Trial { return classroom.Flood(d.Size, seed) })
	if err != nil {
		return err
	}
	unmetBound := ""
	if d.Rounds <= d.Faulty {
		unmetBound = "flooding needs one round more than there are crashes"
	}
	return d.writeResults(series.Example, "example", unmetBound)
}

func (d *decideCommand) runGenerals(signed, interactive bool) error {
	name, messages, unmetBound := "oral", classroom.OralMessageCount(d.Size), ""
	if d.Rounds <= d.Faulty {
		unmetBound = "the generals need one round more than there are traitors"
	}
	if signed {
		name, messages = "signed", 2*float64(d.Nodes*d.Nodes)
	} else if d.Nodes < 2*d.Faulty+d.Rounds {
		unmetBound = "oral messages need more than three generals for each traitor, and one more for each extra round"
	}
	if interactive {
		name, messages = name+", interactive", messages*float64(d.Nodes)
	}
	if err := d.checkMessageLimit(messages, 1); err != nil {
		return err
	}
	series, err := d.runCase(name, func(seed uint64) *classroom.Trial {
		return classroom.Generals(d.Size, seed, signed, interactive)
	})
	if err != nil {
		return err
	}
	return d.writeResults(series.Example, "example", unmetBound)
}

// writeResults draws the counter-example, or else example, and prints the verdict. A
// violation is expected, and no failure, if unmetBound names a bound of the algorithm.
func (d *decideCommand) writeResults(example *classroom.Trial, name, unmetBound string) error {
	if d.counterExample != nil {
		example, name = d.counterExample, "counter-example"
	}
	result, err := example.Run(d.cmd.Context())
	if err != nil {
		return err
	}
	diagram, err := example.Draw(d.cmd.Context(), result)
	if err != nil {
		return err
	}
	w := d.cmd.OutOrStdout()
	_, err = report.DrawSpaceTime(diagram, time.Millisecond, "Time (ms)").Render(&d.files, name)
	if err := errors.Join(err, d.table.Print(w)); err != nil {
		return err
	}
	d.files.AddCSV("trials.csv", d.rows)
	out, err := writeOutput(d.cmd, d.out, results.TrialsOutput, &d.files)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "\nThe %s (seed %d) is %s.svg, .pdf and .png: %s.\n",
		name, example.Seed, filepath.Join(out, name), strings.Join(diagram.Lanes, "; "))
	switch count := len(d.rows) - 1; {
	case result.Violation != "" && unmetBound != "":
		fmt.Fprintf(w, "violation of %s; expected, since %s\n", result.Violation, unmetBound)
	case result.Violation != "":
		fmt.Fprintf(w, "violation of %s\n", result.Violation)
		return reportedError(exitViolation)
	case unmetBound != "":
		fmt.Fprintf(w, "ok: none of %d trials violated a property, but others may, since %s\n", count, unmetBound)
	case d.undecided > 0:
		fmt.Fprintf(w, "ok: agreement and integrity held in all %d trials, and termination in all but %d "+
			"duels with no back-off, where Paxos does not guarantee it\n", count, d.undecided)
	default:
		fmt.Fprintf(w, "ok: agreement, integrity and termination held in all %d trials\n", count)
	}
	return nil
}
