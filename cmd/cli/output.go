package cli

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/quorumlab/quorumlab/results"
)

// defaultOutputRoot holds the output directories of commands that have no --out.
const defaultOutputRoot = "out"

// openOutput locks out if accept allows it. If out is empty, it locks the first of
// out/NAME, out/NAME-2, ... that accept allows.
func openOutput(
	out, name string, kind results.OutputKind, accept func(*results.Directory) error,
	inputs ...string,
) (*results.Directory, error) {
	if out == "" {
		base := filepath.Join(defaultOutputRoot, name)
		return results.OpenNumberedDirectory(base, kind, accept, inputs...)
	}
	dir, err := results.OpenDirectory(out, kind, inputs...)
	if err != nil {
		return nil, err
	}
	if err := accept(dir); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

// writeOutput writes files to out, the value of cmd's --out, whose default is directly
// under defaultOutputRoot. It returns the path of the directory that it used.
func writeOutput(
	cmd *cobra.Command, out string, kind results.OutputKind, files *results.Files, inputs ...string,
) (string, error) {
	name := filepath.Base(cmd.Flag("out").DefValue)
	if !cmd.Flag("out").Changed {
		out = ""
	}
	accept := func(dir *results.Directory) error { return dir.CheckFiles(files) }
	dir, err := openOutput(out, name, kind, accept, inputs...)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	if kind == results.StandaloneOutput {
		return dir.Path(), dir.Write(files)
	}
	return dir.Path(), dir.Replace(files)
}
