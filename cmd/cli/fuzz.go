package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/fuzz"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report"
)

// maxTranscriptLines is how much of a failing run is written out.
const maxTranscriptLines = 2000

// selectProtocols returns the protocols with the given names, or else all that can be simulated.
func (a *app) selectProtocols(names []string) (selected []protocols.Protocol, err error) {
	if len(names) == 0 {
		isExternal := func(p protocols.Protocol) bool { return p.IsExternal }
		return slices.DeleteFunc(slices.Clone(a.protocols), isExternal), nil
	}
	var known []string
	for _, p := range a.protocols {
		known = append(known, p.Name)
	}
	for _, name := range names {
		i, err := units.ParseName(name, known)
		if err != nil {
			return nil, inputError(fmt.Errorf("--protocols: %w", err))
		}
		selected = append(selected, a.protocols[i])
	}
	return selected, nil
}

type fuzzFlags struct {
	protocols []string
	out       string
	campaign  fuzz.Campaign
	shard     shard
	shrink    bool
}

func (a *app) newFuzzCommand() *cobra.Command {
	f := fuzzFlags{shard: shard{1, 1}}
	cmd := &cobra.Command{
		Use:   "fuzz",
		Short: "Find safety and liveness bugs with random fault schedules",
		Long: "Each seed generates a cluster, options, a workload and faults. A failure is shrunk, and\n" +
			"saved as an experiment that quorumlab run replays exactly, with a transcript.",
		Example: "  quorumlab fuzz\n" +
			"  quorumlab fuzz --protocols raft,curp --runs 100000\n" +
			"  quorumlab fuzz --protocols raft --seed 4711 --runs 1",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			selected, err := a.selectProtocols(f.protocols)
			if err != nil {
				return err
			}
			if err := f.validate(selected); err != nil {
				return inputError(err)
			}
			return f.run(cmd, selected)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.protocols, "protocols", nil, "protocols to test, separated by commas (default: all)")
	flags.Uint64Var(&f.campaign.First, "seed", 1, "the first seed")
	flags.IntVar(&f.campaign.Runs, "runs", 1000, "seeds for each protocol")
	flags.IntVar(&f.campaign.Replicas, "replicas", 0, "a fixed cluster size (default: random from 1 to 7)")
	flags.IntVarP(&f.campaign.Jobs, "jobs", "j", 0, "concurrent schedules (default: one for each core)")
	flags.Var(&f.shard, "shard", "run only the Ith of every N seeds")
	flags.BoolVar(&f.shrink, "shrink", true, "shrink a failure before saving it")
	flags.StringVarP(&f.out, "out", "o", filepath.Join(defaultOutputRoot, "fuzz"), "the output directory for failures")
	return cmd
}

func (f *fuzzFlags) validate(selected []protocols.Protocol) error {
	for _, p := range selected {
		if p.IsExternal {
			return fmt.Errorf("--protocols: %s is an external program, and fuzz needs the simulator", p.Name)
		}
	}
	switch c := &f.campaign; {
	case c.Runs < 1:
		return fmt.Errorf("--runs must be 1 or more, got %d", c.Runs)
	case c.Jobs < 0:
		return fmt.Errorf("--jobs must be 1 or more, got %d", c.Jobs)
	case c.Replicas < 0 || c.Replicas > 9:
		return fmt.Errorf("--replicas must be between 1 and 9, got %d", c.Replicas)
	case c.First >= 1<<62:
		return fmt.Errorf("--seed must be below 2^62, got %d", c.First)
	}
	return nil
}

func (f *fuzzFlags) run(cmd *cobra.Command, selected []protocols.Protocol) (worst error) {
	campaign := f.campaign
	campaign.First += uint64(f.shard.index - 1)
	campaign.Stride = uint64(f.shard.count)
	campaign.Runs = (campaign.Runs - f.shard.index + f.shard.count) / f.shard.count
	for _, p := range selected {
		bar, start := newProgress(cmd.ErrOrStderr(), p.Name, campaign.Runs), time.Now()
		campaign.Done = bar.step
		summary, err := fuzz.RunCampaign(cmd.Context(), p, campaign)
		bar.finish()
		if err != nil {
			return fmt.Errorf("%s, after %d schedules: %w", p.Name, summary.Schedules, err)
		}
		failure, verdict := summary.Failure, string(check.OK)
		if failure != nil {
			verdict = fmt.Sprintf("%s at seed %d", failure.Verdict, failure.Spec.Seed)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%-20s %s: %d schedules, %d operations, %.1fs\n",
			p.Name, verdict, summary.Schedules, summary.Operations, time.Since(start).Seconds())
		if failure == nil {
			continue
		}
		if f.shrink {
			failure = fuzz.Shrink(cmd.Context(), p, failure)
		}
		err = errors.Join(fmt.Errorf("%s: %s", p.Name, failure.Reason), f.saveFailure(cmd, p, failure))
		if failure.Verdict == check.Violation {
			worst = violationError(err)
		} else if worst == nil {
			worst = err
		}
	}
	return worst
}

// saveFailure locks the output directory only while it writes, since shards share it.
func (f *fuzzFlags) saveFailure(cmd *cobra.Command, p protocols.Protocol, failure *fuzz.Failure) error {
	fmt.Fprintln(cmd.OutOrStdout(), failure.Result)
	var files results.Files
	name := fmt.Sprintf("%s-seed%d", report.FileName(p.Name), failure.Spec.Seed)
	transcript, transcriptErr := fuzz.RecordTranscript(cmd.Context(), p, failure, maxTranscriptLines)
	files.Add(name+".txt", []byte(transcript))
	files.Add(name+".yaml", []byte(experiment.EncodeSpec(name, failure.Spec)))
	drawErr := drawEvidence(&files, name, failure.Result, time.Millisecond, "Time (ms)")
	out, err := writeOutput(cmd, f.out, results.StandaloneOutput, &files)
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Replay its %d faults with: quorumlab run %s.yaml\nTranscript: %[2]s.txt\n",
			len(failure.Spec.Faults), filepath.Join(out, name))
	}
	return errors.Join(err, transcriptErr, drawErr)
}
