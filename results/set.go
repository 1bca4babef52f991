package results

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Format is the version of the stored results.
const Format = 1

// The files of an output directory. All others are derived from the first three.
const (
	ManifestFile   = "manifest.json"
	RunsFile       = "runs.jsonl"
	ExperimentFile = "experiment.yaml"
	ReportFile     = "report.html"
)

// HistoryFile returns the name of the history of the run with the given number.
func HistoryFile(number int) string { return fmt.Sprintf("histories/run%d.csv", number) }

// ReservedNames lists what stored runs and their report add to an output directory,
// besides the experiment, in the form that [Directory.CheckWritable] takes.
func ReservedNames() []string {
	return append(TableNames(),
		ManifestFile, RunsFile, ReportFile, "figures/", "tables/", "histories/")
}

// Manifest describes the runs in an output directory.
type Manifest struct {
	Format int    `json:"format_version"`
	Name   string `json:"name"`
	About  string `json:"about,omitempty"`
	// Experiment is a digest of the resolved experiment and its inputs.
	Experiment string `json:"experiment_digest"`
	// Runs is the run count of the whole experiment. The directory holds those whose
	// number is Shard-1 modulo Shards.
	Runs    int      `json:"runs"`
	Shard   int      `json:"shard"`
	Shards  int      `json:"shards"`
	Build   Build    `json:"build"`
	Machine Machine  `json:"machine"`
	Notes   []string `json:"notes,omitempty"`
	Studies []Study  `json:"studies"`
}

// Build identifies the program that produced the runs.
type Build struct {
	Version string `json:"version"`
	Go      string `json:"go"`
	// Digest is of the executable, which distinguishes builds with no version.
	Digest string `json:"digest"`
}

// Machine describes the computer that ran the program.
type Machine struct {
	OS    string `json:"os"`
	Arch  string `json:"arch"`
	Cores int    `json:"cores"`
}

// Set is the content of an output directory, or of several merged shards.
type Set struct {
	Manifest
	// Finished is sorted by run number. It may lack some of the runs.
	Finished []*Run
}

// ReadManifest reads the manifest of an output directory.
func ReadManifest(dir string) (m Manifest, err error) {
	path := filepath.Join(dir, ManifestFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return m, fmt.Errorf("%s is not an output directory of `quorumlab run`: %w", dir, err)
	}
	err = json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &m)
	switch {
	case err != nil && m.Format <= Format:
		return m, fmt.Errorf("%s is damaged: %w", path, err)
	case m.Format != Format:
		return m, fmt.Errorf("%s has format version %d, and this build reads %d; "+
			"use the release that wrote it, or a later one", path, m.Format, Format)
	case m.Shard < 1 || m.Shard > m.Shards:
		return m, fmt.Errorf("%s is damaged: it is shard %d of %d", path, m.Shard, m.Shards)
	}
	return m, nil
}

// Open reads an output directory. It takes no lock.
func Open(dir string) (*Set, error) {
	manifest, err := ReadManifest(dir)
	if err != nil {
		return nil, err
	}
	s := &Set{Manifest: manifest}
	if _, err := s.readRuns(filepath.Join(dir, RunsFile)); err != nil {
		return nil, err
	}
	if after, err := ReadManifest(dir); err != nil || !after.MatchesExperiment(manifest) {
		return nil, fmt.Errorf("another process replaced the results in %s during the read", dir)
	}
	return s, nil
}

// readRuns returns the total length of the complete lines. A last line with no newline
// is a torn write, and its run counts as unfinished.
func (s *Set) readRuns(path string) (validLength int64, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	for reader, lineNumber := bufio.NewReader(file), 1; ; lineNumber++ {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			s.sortRuns()
			return validLength, nil
		} else if err != nil {
			return 0, fmt.Errorf("read %s: %w", path, err)
		}
		r := &Run{}
		if err := json.Unmarshal(line, r); err != nil {
			return 0, fmt.Errorf("%s:%d is damaged; delete the line and run the experiment again: %w",
				path, lineNumber, err)
		}
		s.Finished = append(s.Finished, r)
		validLength += int64(len(line))
	}
}

func (s *Set) sortRuns() {
	slices.SortStableFunc(s.Finished, func(a, b *Run) int { return cmp.Compare(a.Number, b.Number) })
	s.Finished = slices.CompactFunc(s.Finished, func(a, b *Run) bool { return a.Number == b.Number })
}

// MatchesExperiment reports whether both manifests are for the same shard of one experiment.
func (m *Manifest) MatchesExperiment(other Manifest) bool {
	return m.Experiment == other.Experiment && m.Shard == other.Shard && m.Shards == other.Shards
}

// ContainsRun reports whether the run with the given number belongs to the shard.
func (m *Manifest) ContainsRun(number int) bool { return number%m.Shards == m.Shard-1 }

// MissingRunCount returns the number of the shard's runs that have not finished.
func (s *Set) MissingRunCount() int { return (s.Runs-s.Shard+s.Shards)/s.Shards - len(s.Finished) }

// isReproducible reports whether the version determines the source, so that builds for
// other processors give the same results.
func (b Build) isReproducible() bool {
	return b.Version != "(devel)" && !strings.HasSuffix(b.Version, "+dirty")
}

// Merge joins the shards of one experiment, which were read from dirs. Its error names
// those that are missing, unfinished or from another experiment.
func Merge(sets []*Set, dirs []string) (*Set, error) {
	first := sets[0]
	merged := &Set{Manifest: first.Manifest}
	merged.Shard, merged.Shards = 1, 1
	shardDirs := make([]string, first.Shards)
	var problems []error
	reject := func(format string, args ...any) {
		problems = append(problems, fmt.Errorf(format, args...))
	}
	for i, s := range sets {
		switch dir := dirs[i]; {
		case s.Experiment != first.Experiment:
			reject("%s is from another experiment than %s; compare their %s",
				dir, dirs[0], ExperimentFile)
		case s.Shards != first.Shards:
			reject("%s is one of %d shards, but %s is one of %d", dir, s.Shards, dirs[0], first.Shards)
		case s.Build.Version != first.Build.Version:
			reject("%s is from build %s, but %s is from %s",
				dir, s.Build.Version, dirs[0], first.Build.Version)
		case s.Build.Digest != first.Build.Digest && !s.Build.isReproducible():
			reject("%s and %s are from different programs, both of version %s; "+
				"run every shard with one binary", dir, dirs[0], s.Build.Version)
		case shardDirs[s.Shard-1] != "":
			reject("%s and %s are both shard %d/%d", shardDirs[s.Shard-1], dir, s.Shard, s.Shards)
		default:
			shardDirs[s.Shard-1] = dir
			merged.Finished = append(merged.Finished, s.Finished...)
			if s.MissingRunCount() > 0 {
				reject("%s lacks %d runs; run shard %d/%d again", dir, s.MissingRunCount(), s.Shard, s.Shards)
			}
		}
	}
	for i, dir := range shardDirs {
		if dir == "" {
			reject("shard %d/%d is missing", i+1, len(shardDirs))
		}
	}
	merged.sortRuns()
	return merged, errors.Join(problems...)
}

// DistinctNames names sets, which were read from dirs, by the first of these that
// differs between all of them: the runtime, the directory's name, the index.
func DistinctNames(sets []*Set, dirs []string) []string {
	var runtimes, baseNames, indexed []string
	for i, set := range sets {
		if len(set.Finished) > 0 {
			runtimes = append(runtimes, string(set.Finished[0].Runtime))
		}
		baseNames = append(baseNames, filepath.Base(dirs[i]))
		indexed = append(indexed, fmt.Sprintf("%d: %s", i+1, baseNames[i]))
	}
	for _, names := range [][]string{runtimes, baseNames} {
		if len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(sets) {
			return names
		}
	}
	return indexed
}
