package experiment

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/workloads"
)

// field is one row of the schema: everything that is known about one experiment key. The rows
// are in the files fields_*.go, and are bound to the variables of one setup.
type field struct {
	// path is the dotted key.
	path string
	// value parses and formats the key's variable. It is zero for a key that is read elsewhere.
	value binding
	// defaultText is parsed when the key is absent, or liveDefaultText, if set, in a live run.
	// With neither, the variable keeps its initial value.
	defaultText, liveDefaultText string
	// resolve, if set, runs in table order once every key has been decoded. Its node is nil if
	// the key is absent. It is for validation and defaults that depend on other keys.
	resolve func(n *node) error
	// excludes lists the paths that cannot be set together with this one. It is symmetric.
	excludes []string
	// omit, if set, reports whether the key has no meaning in this setup and is not encoded.
	omit func() bool
	// label names a chart axis that sweeps the key. The default is the path, with spaces.
	label string
	// caption, if set, describes the value in chart captions, or returns "". It is called only
	// if the key and those of captionRequires have one value at all points of the study.
	caption         func() string
	captionRequires []string
	// isDerived marks a row that is no key of a file, and exists for its caption.
	isDerived bool
}

// setup is one point of a study, for every protocol alike.
type setup struct {
	trial.Spec
	runtime  trial.Runtime
	repeats  int
	cpuScale float64
	peakP99  time.Duration
	remote   trial.Remote
	timing   timing
	// givenTiming is timing before its absent values are derived.
	givenTiming timing
	// options holds the option values for all protocols.
	options []option

	tree   *node
	loader *loader
}

func newSetup(l *loader, tree *node) *setup {
	spec := trial.Spec{
		Network:  trial.UniformNetwork(0),
		Workload: workloads.Default(),
	}
	return &setup{Spec: spec, runtime: trial.Sim, tree: tree, loader: l}
}

// fields returns the schema, bound to s. Keys are decoded, resolved, encoded and captioned in
// this order.
func (s *setup) fields() []field {
	return slices.Concat(
		s.runFields(), s.clusterFields(), s.networkFields(), s.machineFields(), s.clientFields(),
		s.workloadFields(), s.phaseFields(), s.faultFields(), s.timingFields(), s.hostFields(), s.studyFields(),
	)
}

// The indexes of the schema.
var (
	fieldsByPath = map[string]field{}
	// childKeys holds the keys allowed in the mapping at each path; the root's path is "".
	childKeys  = map[string][]string{}
	exclusions = map[string][]string{}
)

// A variable initializer would be an initialization cycle, since rows use the indexes.
func init() {
	for _, f := range newSetup(nil, nil).fields() {
		if f.isDerived {
			continue
		}
		fieldsByPath[f.path] = f
		parent := ""
		for key := range strings.SplitSeq(f.path, ".") {
			if !slices.Contains(childKeys[parent], key) {
				childKeys[parent] = append(childKeys[parent], key)
			}
			parent = joinPath(parent, key)
		}
		for _, other := range f.excludes {
			exclusions[f.path] = append(exclusions[f.path], other)
			exclusions[other] = append(exclusions[other], f.path)
		}
	}
}

func joinPath(parent, key string) string { return strings.TrimPrefix(parent+"."+key, ".") }

// isSection reports whether an override sets the entries of a top-level key one by one.
func isSection(key string) bool {
	return key == "options" || childKeys[key] != nil && !strings.Contains(key, ".")
}

// findExcluded returns the paths in the tree n that cannot be set together with path.
func (n *node) findExcluded(path string) (found []string) {
	prefix := ""
	for key := range strings.SplitSeq(path, ".") {
		prefix = joinPath(prefix, key)
		for _, other := range exclusions[prefix] {
			if n.get(other) != nil {
				found = append(found, other)
			}
		}
	}
	return found
}

// validateKeys refuses unknown and mutually exclusive keys under a path of the tree.
func validateKeys(tree, n *node, path string) error {
	if err := requireKnownKeys(n, path, childKeys[path]); err != nil {
		return err
	}
	for _, e := range n.entries {
		if e.value.isEmpty() {
			continue
		}
		child := joinPath(path, e.key)
		if i := slices.IndexFunc(exclusions[child], tree.has); i >= 0 {
			return e.value.errorf(child, "contradicts %s; remove one of them", exclusions[child][i])
		}
		if childKeys[child] != nil {
			if err := validateKeys(tree, e.value, child); err != nil {
				return err
			}
		}
	}
	return nil
}

func requireKnownKeys(n *node, path string, known []string) error {
	if n.kind != mapping {
		return n.errorf(path, "expected keys such as `%s: ...`, not %q", known[0], n.String())
	}
	for _, e := range n.entries {
		if !slices.Contains(known, e.key) {
			suggestion := units.Suggest(e.key, slices.Sorted(slices.Values(known)))
			return e.value.errorf(joinPath(path, e.key), "no such key; %s", suggestion)
		}
	}
	return nil
}

// decodeSetup reads one point of a study.
func (l *loader) decodeSetup(tree *node) (*setup, error) {
	s, profile := newSetup(l, tree), loadDefaultProfile()
	s.CPU, s.Disk.Fsync = profile.CPU, profile.Fsync
	if err := s.decodeFields(s.fields()); err != nil {
		return nil, err
	}
	return s, s.checkMatrix()
}

// decodeFields sets the variables of fields from their defaults and s.tree, and resolves them.
func (s *setup) decodeFields(fields []field) error {
	if err := validateKeys(s.tree, s.tree, ""); err != nil {
		return err
	}
	isLive := strings.EqualFold(s.tree.getText("runtime"), string(trial.Live))
	for _, f := range fields {
		text := f.defaultText
		if isLive {
			text = cmp.Or(f.liveDefaultText, text)
		}
		if text == "" {
			continue
		}
		if err := f.decode(newScalar(text)); err != nil {
			return err
		}
	}
	for _, f := range fields {
		// `bank: {}` selects a group of keys with their defaults. Other empty values are absent.
		n := s.tree.get(f.path)
		if !n.isEmpty() || n != nil && childKeys[f.path] != nil {
			if err := f.decode(n); err != nil {
				return err
			}
		}
	}
	for _, f := range fields {
		if f.resolve == nil {
			continue
		}
		n := s.tree.get(f.path)
		if n.isEmpty() {
			n = nil
		}
		if err := f.resolve(n); err != nil {
			return cmp.Or(n, s.tree).wrapError(f.path, err)
		}
	}
	return nil
}

func (f *field) decode(n *node) error {
	if f.value.decode == nil {
		return nil
	}
	return n.wrapError(f.path, f.value.decode(n))
}

// setDefault decodes n as the value of path, unless the experiment sets or excludes that key.
func (s *setup) setDefault(path string, n *node) error {
	if s.tree.has(path) || slices.ContainsFunc(s.tree.findExcluded(path), s.tree.has) {
		return nil
	}
	fields := s.fields()
	return fields[slices.IndexFunc(fields, func(f field) bool { return f.path == path })].decode(n)
}

// encodeFields formats the variables of fields, under their dotted paths.
func encodeFields(fields []field) (entries []entry) {
	for _, f := range fields {
		if f.value.encode != nil && (f.omit == nil || !f.omit()) {
			entries = append(entries, entry{f.path, f.value.encode()})
		}
	}
	return entries
}
