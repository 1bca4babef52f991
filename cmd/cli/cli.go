// Package cli is the quorumlab command. A program that adds a protocol of its
// own has a main of one line:
//
//	func main() { cli.Main(append(cli.Builtin(), myProtocol)...) }
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/quorumlab/quorumlab/harness/etcd"
	"github.com/quorumlab/quorumlab/harness/live"
	"github.com/quorumlab/quorumlab/protocols"
)

// app is the state that the commands share. Each command writes tables to
// cmd.OutOrStdout and progress to cmd.ErrOrStderr, and stops when cmd.Context ends.
type app struct {
	// protocols holds the protocols that this program offers.
	protocols []protocols.Protocol
}

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.newRunCommand(), a.newListCommand(), a.newInitCommand(), a.newReportCommand(), a.newExplainCommand(),
		a.newPlaceCommand(), a.newFuzzCommand(), a.newCheckCommand(),
		a.newDecideCommand(), a.newCalibrateCommand(), a.newValidateCommand(), a.newNodeCommand(),
	}
}

// withExternalSystems adds the systems that are not in Builtin, whose protocols can all be
// simulated. A protocol of the program's own takes precedence over one with the same name.
func withExternalSystems(offered []protocols.Protocol) []protocols.Protocol {
	system := etcd.Protocol()
	if slices.ContainsFunc(offered, func(p protocols.Protocol) bool { return p.Name == system.Name }) {
		return offered
	}
	return append(slices.Clip(offered), system)
}

// Main runs the command line with the given protocols, and exits.
func Main(protocols ...protocols.Protocol) {
	live.Intercept(withExternalSystems(protocols)...)
	ballast := make([]byte, heapBallastBytes)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills at once
	status := Execute(ctx, os.Args[1:], os.Stdout, os.Stderr, protocols...)
	runtime.KeepAlive(ballast)
	os.Exit(status)
}

// heapBallastBytes trades memory for speed while the heap is small. Runs allocate quickly,
// and without it the collector would start every few megabytes. The ballast is never
// written, so it is not resident.
const heapBallastBytes = 128 << 20

// Execute runs one command line and returns its exit status.
func Execute(ctx context.Context, args []string, stdout, stderr io.Writer, protocols ...protocols.Protocol) int {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:           "quorumlab",
		Short:         "Compare replication protocols under the same workloads and faults",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand((&app{protocols: withExternalSystems(protocols)}).commands()...)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	root.SetOut(stdout)
	root.SetErr(stderr)

	// An error that cobra returns before a command starts is bad input.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		err := cmd.ValidateFlagGroups()
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitSuccess
	}
	if !started {
		err = inputError(fmt.Errorf("%w\nSee `%s --help`", err, cmd.CommandPath()))
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(stderr, "quorumlab:", err)
	}
	return exitCode(err)
}
