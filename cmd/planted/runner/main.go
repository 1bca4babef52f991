// Command runner is the program that cmd/planted builds for each bug. It fuzzes one built-in
// protocol from seed 1, and prints the seed and the property of the first failure as JSON, or zero
// values if there is none. It links several times faster than quorumlab.
//
//	runner PROTOCOL SEEDS JOBS
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"

	"github.com/quorumlab/quorumlab/cmd/internal/builtin"
	"github.com/quorumlab/quorumlab/harness/fuzz"
	"github.com/quorumlab/quorumlab/protocols"
)

func run(args []string) error {
	if len(args) != 3 {
		return fmt.Errorf("expected the arguments PROTOCOL SEEDS JOBS, got %q", args)
	}
	offered := builtin.Protocols()
	index := slices.IndexFunc(offered, func(p protocols.Protocol) bool { return p.Name == args[0] })
	if index < 0 {
		return fmt.Errorf("unknown protocol %q", args[0])
	}
	seeds, err := strconv.Atoi(args[1])
	if err != nil {
		return fmt.Errorf("SEEDS: %w", err)
	}
	jobs, err := strconv.Atoi(args[2])
	if err != nil {
		return fmt.Errorf("JOBS: %w", err)
	}
	campaign := fuzz.Campaign{First: 1, Runs: seeds, Jobs: jobs}
	summary, err := fuzz.RunCampaign(context.Background(), offered[index], campaign)
	if err != nil {
		return err
	}
	if summary.Failure == nil {
		summary.Failure = &fuzz.Failure{}
	}
	return json.NewEncoder(os.Stdout).Encode(struct {
		Seed     uint64
		Property fuzz.Property
	}{summary.Failure.Spec.Seed, summary.Failure.Property})
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
