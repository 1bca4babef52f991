package experiment

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/quorumlab/quorumlab/harness/internal/replay"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/workloads"
)

// sourceFields replace the built-in generator, whose keys are generatorPaths.
func (s *setup) sourceFields(generatorPaths []string) []field {
	w, trace := &s.Workload, &s.Workload.Trace
	omitTrace := func() bool { return trace.Path == "" }
	// value_size applies to the requests that have no size in the trace.
	excluded := slices.DeleteFunc(generatorPaths, func(path string) bool { return path == "workload.value_size" })
	return []field{
		{
			path: "workload.trace", omit: omitTrace, resolve: s.resolveTrace,
			excludes: append(excluded, "workload.source", "clients.rate", "clients.peak_p99", "clients.think_time"),
			value:    binding{encode: func() *node { return encodeTrace(*trace) }},
			caption:  func() string { return "replay of " + filepath.Base(trace.Path) },
		},
		{
			path: "workload.trace_speed", value: factorType.bind(&trace.Speed), omit: omitTrace, label: "replay speed",
			resolve: func(n *node) error {
				if n != nil && omitTrace() {
					return errors.New("has no effect without workload.trace; remove it")
				}
				return nil
			},
			caption: func() string { return formatIf(trace.Speed != 1, "%g× speed", trace.Speed) },
		},
		{
			path: "workload.source", value: sourceType().bind(&w.Source), omit: func() bool { return w.Source == "" },
			caption: func() string { return "requests from " + w.Source },
		},
	}
}

func sourceType() scalarType[string] {
	t := stringType
	t.parse = func(name string) (string, error) {
		names := workloads.SourceNames()
		if len(names) == 0 {
			return "", fmt.Errorf("%q is not known; this program has not called workloads.Register", name)
		}
		i, err := units.ParseName(name, names)
		return names[i], err
	}
	return t
}

func encodeTrace(trace workloads.Trace) *node {
	return newMapping().with("file", newScalar(trace.Path)).with("sha256", newScalar(trace.SHA256))
}

// traceWindow is the part of a trace that a run replays.
type traceWindow struct {
	path  string
	speed float64
	end   time.Duration
}

// traceCache holds what is known of the traces that an experiment names.
type traceCache struct {
	hashes    map[string]string
	summaries map[traceWindow]replay.Summary
}

// resolveTrace reads `FILE` or `{file: FILE, sha256: HASH}`, and validates the file.
func (s *setup) resolveTrace(n *node) error {
	if n == nil {
		return nil
	}
	trace := &s.Workload.Trace
	if err := s.loader.inputs.identifyTrace(n, trace); err != nil {
		return err
	}
	window := traceWindow{trace.Path, trace.Speed, math.MaxInt64}
	if !s.tree.has("warmup") {
		s.Warmup = 0
	}
	if s.tree.has("duration") {
		window.end = s.Warmup + s.Duration
	}
	summary, err := s.loader.inputs.inspectTrace(window)
	switch {
	case err != nil:
		return wrapLineError(trace.Path, err)
	case summary.RequestCount > trial.MaxOperations:
		return fmt.Errorf("has more requests than the limit of %d in one run; set duration to %v or less",
			trial.MaxOperations, max(summary.End-s.Warmup, 0).Truncate(time.Millisecond))
	case summary.End <= s.Warmup:
		return fmt.Errorf("has no request in the measured period, which starts after a warmup of %v", s.Warmup)
	case !s.tree.has("duration"):
		s.Duration = (summary.End - s.Warmup + time.Millisecond - 1).Truncate(time.Millisecond)
		if s.Duration > maxDuration {
			return fmt.Errorf("lasts %v, over the limit of %v; are its times in seconds? Set duration or workload.trace_speed",
				s.Duration, maxDuration)
		}
	case summary.HasMore:
		s.loader.addNotes(fmt.Sprintf("the run ends after the first %s requests of %s; remove duration to replay all of it",
			humanize.Comma(int64(summary.RequestCount)), filepath.Base(trace.Path)))
	}
	// The generator's keys describe the trace, for captions, limits and the size of reads.
	fraction := func(op protocols.Op) float64 { return float64(summary.CountByOp[op]) / float64(summary.RequestCount) }
	w := &s.Workload
	w.Reads, w.Scans, w.Inserts = fraction(protocols.Get), fraction(protocols.Scan), fraction(protocols.Insert)
	w.Increments, w.CAS = fraction(protocols.Increment), fraction(protocols.CompareAndSwap)
	w.RecordSize, w.ScanLength = summary.MeanValueSize, max(summary.MaxScanLength, 1)
	trace.RequestCount, trace.RequestDigest = summary.RequestCount, summary.Digest
	return nil
}

// identifyTrace sets the path and hash of the trace that n names. The resolved YAML gets both in
// place of n, since a trace is too large to copy into the output directory.
func (c *inputCache) identifyTrace(n *node, trace *workloads.Trace) (err error) {
	var expectedHash string
	if n.kind == mapping {
		err = bindings{"file": bindPath(&trace.Path), "sha256": stringType.bind(&expectedHash)}.decode(n, "workload.trace")
	} else {
		err = bindPath(&trace.Path).decode(n)
	}
	if err != nil {
		return err
	} else if trace.Path == "" {
		return errors.New("expected the name of a file")
	}
	if trace.Path, err = filepath.Abs(trace.Path); err != nil {
		return err
	}
	if c.traces.hashes == nil {
		c.traces = traceCache{map[string]string{}, map[traceWindow]replay.Summary{}}
	}
	if c.traces.hashes[trace.Path] == "" {
		if c.traces.hashes[trace.Path], err = replay.HashFile(trace.Path); err != nil {
			return err
		}
		c.diskPaths = append(c.diskPaths, trace.Path)
	}
	trace.SHA256 = c.traces.hashes[trace.Path]
	if expectedHash != "" && !strings.EqualFold(expectedHash, trace.SHA256) {
		return fmt.Errorf("%s has SHA-256 %s, but the experiment was run with %s; "+
			"restore that file, or remove sha256 to use this one", trace.Path, trace.SHA256, expectedHash)
	}
	c.replacements[n] = encodeTrace(*trace)
	return nil
}

func (c *inputCache) inspectTrace(window traceWindow) (replay.Summary, error) {
	if summary, ok := c.traces.summaries[window]; ok {
		return summary, nil
	}
	summary, err := replay.Inspect(window.path, window.speed, window.end, trial.MaxOperations)
	if err == nil {
		c.traces.summaries[window] = summary
	}
	return summary, err
}
