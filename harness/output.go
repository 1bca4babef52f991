package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/results"
)

// OpenOutput locks the directory at path for the runs of m. It returns a
// *results.ConflictError if they would overwrite an input or a file that quorumlab did
// not write or, unless replace is set, other results.
func OpenOutput(
	path string, e *experiment.Experiment, m results.Manifest, replace bool,
) (*results.Directory, error) {
	dir, err := results.OpenDirectory(path, results.ResultsOutput, e.SourcePaths...)
	if err != nil {
		return nil, err
	}
	if err := checkOutput(dir, e, m, replace); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

// OpenDefaultOutput is [OpenOutput] for the first of base, base-2, base-3, ... that
// holds the runs of m or, if none does, the first that has no conflict.
func OpenDefaultOutput(
	base string, e *experiment.Experiment, m results.Manifest, replace bool,
) (*results.Directory, error) {
	for _, path := range FindOutputs(base) {
		stored, err := results.ReadManifest(path)
		if err != nil || !stored.MatchesExperiment(m) {
			continue
		}
		dir, err := OpenOutput(path, e, m, replace)
		if _, isConflict := errors.AsType[*results.ConflictError](err); !isConflict {
			return dir, err
		}
	}
	return results.OpenNumberedDirectory(base, results.ResultsOutput,
		func(dir *results.Directory) error {
			return checkOutput(dir, e, m, replace && dir.Path() == filepath.Clean(base))
		}, e.SourcePaths...)
}

// FindOutputs returns those of base, base-2, base-3, ... that exist.
func FindOutputs(base string) (paths []string) {
	entries, _ := os.ReadDir(filepath.Dir(base)) // an unreadable parent has no usable output
	for _, entry := range entries {
		suffix, hasPrefix := strings.CutPrefix(entry.Name(), filepath.Base(base))
		number, _ := strconv.Atoi(strings.TrimPrefix(suffix, "-"))
		if hasPrefix && (suffix == "" || suffix == fmt.Sprint("-", number)) {
			paths = append(paths, filepath.Join(filepath.Dir(base), entry.Name()))
		}
	}
	return paths
}

func experimentFiles(e *experiment.Experiment) *results.Files {
	files := &results.Files{}
	files.Add(results.ExperimentFile, []byte(e.ResolvedYAML))
	for _, input := range e.Inputs {
		files.Add(input.Name, []byte(input.Content))
	}
	return files
}

func checkOutput(
	dir *results.Directory, e *experiment.Experiment, m results.Manifest, replace bool,
) error {
	// These come first, so that --force is suggested only where it would succeed.
	if err := dir.CheckFiles(experimentFiles(e)); err != nil {
		return err
	}
	if err := dir.CheckWritable(results.ReservedNames()...); err != nil || replace {
		return err
	}
	const remedy = "choose another --out, or add --force to replace them"
	stored, err := results.ReadManifest(dir.Path())
	switch {
	case !hasResults(dir):
	case err != nil:
		return dir.Conflictf("holds other results; %s", remedy)
	case !stored.MatchesExperiment(m):
		return dir.Conflictf("holds the results of another experiment or shard; %s", remedy)
	case stored.Build != m.Build:
		return dir.Conflictf("holds results from another build of the program; %s", remedy)
	}
	return nil
}

// hasResults reports whether dir holds a finished run, or the tables of a comparison.
func hasResults(dir *results.Directory) bool {
	info, err := os.Stat(dir.Path(results.RunsFile))
	if err != nil {
		return dir.Contains("runs.csv")
	}
	return info.Size() > 0
}
