package harness

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

// Version returns the program's version, which the go command derives from the
// clone's tag or commit.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// currentBuild has no Digest if the executable is unreadable, which disables reuse.
var currentBuild = sync.OnceValue(func() results.Build {
	build := results.Build{Version: Version(), Go: runtime.Version()}
	path, err := os.Executable()
	if err != nil {
		return build
	}
	file, err := os.Open(path)
	if err != nil {
		return build
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err == nil {
		build.Digest = fmt.Sprintf("%x", hash.Sum(nil)[:8])
	}
	return build
})

// Manifest describes the results of one of an experiment's shards, numbered from 1.
func Manifest(e *experiment.Experiment, shard, shards int) results.Manifest {
	var inputs [][2]string
	for _, input := range e.Inputs {
		inputs = append(inputs, [2]string{input.Name, input.Content})
	}
	return results.Manifest{
		Format: results.Format, Name: e.Name, About: e.About, Notes: e.Notes, Studies: e.Studies,
		Experiment: results.DigestExperiment(e.ResolvedYAML, inputs),
		Runs:       len(e.Jobs), Shard: shard, Shards: shards, Build: currentBuild(),
		Machine: results.Machine{OS: runtime.GOOS, Arch: runtime.GOARCH, Cores: runtime.NumCPU()},
	}
}

// jobHasher computes Run.ID. It walks a job by reflection, so that a field that is
// added to the specification is part of the identity with no change here.
type jobHasher struct {
	build results.Build
	// digests caches the targets of pointers, such as a trace that many jobs share.
	digests map[pointer][sha256.Size]byte
	// isOpaque is set by a value that cannot be compared, such as a function.
	isOpaque bool
}

type pointer struct {
	address uintptr
	target  reflect.Type
}

func newJobHasher(build results.Build) *jobHasher {
	return &jobHasher{build: build, digests: map[pointer][sha256.Size]byte{}}
}

// identify returns a digest of everything that determines the job's measurements, or
// "" if that cannot be computed. Labels and optional output are not part of it.
func (h *jobHasher) identify(job experiment.Job) string {
	if job.Protocol.IsExternal {
		return "" // the build does not cover its binary
	}
	job.Key = results.Key{Runtime: job.Runtime, Seed: job.Seed}
	job.Protocol = protocols.Protocol{Name: job.Protocol.Name}
	job.Timeline, job.Diagrams = false, false
	encoded := h.appendValue(nil, reflect.ValueOf(h.build))
	digest := sha256.Sum256(h.appendValue(encoded, reflect.ValueOf(job)))
	if h.isOpaque || h.build.Digest == "" {
		return ""
	}
	return fmt.Sprintf("%x", digest[:16])
}

// appendValue appends a prefix-free encoding of v, unexported fields included.
func (h *jobHasher) appendValue(b []byte, v reflect.Value) []byte {
	if v.IsZero() {
		return append(b, 0)
	}
	b = append(b, 1)
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
	case v.CanInt():
		b = binary.AppendVarint(b, v.Int())
	case v.CanUint():
		b = binary.AppendUvarint(b, v.Uint())
	case v.CanFloat():
		b = binary.AppendUvarint(b, math.Float64bits(v.Float()))
	case kind == reflect.String:
		b = append(binary.AppendUvarint(b, uint64(v.Len())), v.String()...)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			b = h.appendValue(b, v.Field(i))
		}
	case kind == reflect.Slice || kind == reflect.Array:
		b = binary.AppendUvarint(b, uint64(v.Len()))
		for i := range v.Len() {
			b = h.appendValue(b, v.Index(i))
		}
	case kind == reflect.Map:
		var entries []string
		for key, value := range v.Seq2() {
			entries = append(entries, string(h.appendValue(h.appendValue(nil, key), value)))
		}
		slices.Sort(entries)
		b = h.appendValue(b, reflect.ValueOf(entries))
	case kind == reflect.Interface:
		b = h.appendValue(h.appendValue(b, reflect.ValueOf(v.Elem().Type().String())), v.Elem())
	case kind == reflect.Pointer:
		key := pointer{v.Pointer(), v.Type()}
		digest, isCached := h.digests[key]
		if !isCached {
			h.digests[key] = digest // terminates a cycle
			digest = sha256.Sum256(h.appendValue(nil, v.Elem()))
			h.digests[key] = digest
		}
		b = append(b, digest[:]...)
	default:
		h.isOpaque = true
	}
	return b
}
