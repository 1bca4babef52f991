// Package experiment reads experiment files, and expands each into its list of runs. Input is
// validated here, with its file and line, before anything runs.
//
// One table describes every key. Its row type is in schema.go, and its rows in fields_*.go.
package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/results"
)

// Experiment is a decoded experiment file.
type Experiment struct {
	Name, About string
	Studies     []results.Study
	Jobs        []Job
	// ResolvedYAML is the experiment with every default written out. It names the files in Inputs.
	ResolvedYAML string
	Inputs       []Input
	// SourcePaths lists the files on disk that were read: the experiment and its inputs.
	SourcePaths []string
	// Notes are warnings for the user, such as about settings that have no effect.
	Notes []string
}

// Job is one run: a protocol at one point of a study, with one seed.
type Job struct {
	results.Key
	Protocol protocols.Protocol
	Spec     trial.Spec
	Remote   trial.Remote
	// PeakP99, unless zero, asks for the highest rate whose p99 is within it.
	PeakP99 time.Duration
	// Timeline asks for metrics over time, and Diagrams for space-time diagrams.
	Timeline, Diagrams bool

	// givenTiming holds the timeouts that the experiment sets, and timingIndex is where all
	// three are in Spec.Choices.
	givenTiming timing
	timingIndex int
}

// WithReplicas returns the job with its replicas at other sites, and with the timeouts that the
// experiment would derive for those.
func (j Job) WithReplicas(sites []trial.Site, leader protocols.Host) Job {
	j.Spec.Replicas, j.Spec.Leader, j.Spec.Choices = sites, leader, slices.Clone(j.Spec.Choices)
	derived := j.givenTiming.derive(&j.Spec)
	for i, timeout := range derived.variables() {
		j.Spec.Choices[j.timingIndex+i].Value = units.FormatDuration(*timeout)
	}
	return j
}

// Load reads a file or, if there is none of that name, a built-in experiment.
// Each of overrides is KEY=VALUE, and takes precedence over the file. Errors are *Error.
func Load(name string, available []protocols.Protocol, overrides ...string) (*Experiment, error) {
	content, err := readText(name)
	if err == nil {
		e, err := load(content, &source{name: name, dir: filepath.Dir(name)}, available, overrides)
		if err == nil {
			e.SourcePaths = append(e.SourcePaths, name)
		}
		return e, err
	}
	if builtin, ok := Builtin(name); ok {
		return load(builtin, builtinSource(name), available, overrides)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("no such file, and no built-in experiment; %s", units.Suggest(name, BuiltinNames()))
	}
	return nil, &Error{File: name, Err: err}
}

// Parse is Load for an experiment's text. Its paths are relative to the working directory.
func Parse(content string, available []protocols.Protocol, overrides ...string) (*Experiment, error) {
	return load(content, &source{name: "experiment"}, available, overrides)
}

// loader holds the state of one call of Load or Parse.
type loader struct {
	Experiment
	available []protocols.Protocol
	overrides []entry
	// hasSeveralStudies makes a study skip the protocols that do not support it.
	hasSeveralStudies bool
	inputs            inputCache
	matrices          map[*node]trial.Network
}

func load(content string, from *source, available []protocols.Protocol, overrides []string) (*Experiment, error) {
	l := &loader{
		available: available,
		inputs:    inputCache{indexByPath: map[string]int{}, replacements: map[*node]*node{}},
		matrices:  map[*node]trial.Network{},
	}
	for _, text := range overrides {
		override, err := parseOverride(text)
		if err != nil {
			return nil, err
		}
		l.overrides = append(l.overrides, override)
	}
	root, err := parseDocument(content, from)
	if err != nil {
		return nil, err
	}
	l.Name = cmp.Or(root.override(l.overrides).getText("name"), fileStem(from.name))
	trees, err := expandStudies(root, l.Name, 0)
	if err != nil {
		return nil, err
	}
	l.hasSeveralStudies = len(trees) > 1
	if l.hasSeveralStudies {
		l.overrides = slices.DeleteFunc(l.overrides, func(e entry) bool { return e.key == "name" })
	}
	for i, tree := range trees {
		trees[i], err = l.addStudy(overrideCases(tree.override(l.overrides), l.overrides), "")
		if err == nil {
			trees[i], err = l.addSensitivityStudy(trees[i])
		}
		if err != nil {
			return nil, err
		}
	}
	if len(l.Jobs) == 0 {
		return nil, root.errorf("protocols", "no study is supported by its protocols: %s", strings.Join(l.Notes, "; "))
	}
	resolved := trees[0]
	if root.get("studies") != nil {
		l.About = root.getText("about")
		resolved = newMapping().with("name", newScalar(l.Name)).with("about", root.get("about"))
		resolved = resolved.with("studies", newList(trees...))
	}
	l.ResolvedYAML, l.Inputs = formatYAML(resolved, l.inputs.replacements), l.inputs.files
	l.SourcePaths = l.inputs.diskPaths
	return &l.Experiment, nil
}

func fileStem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// parseOverride parses the argument of --set.
func parseOverride(text string) (entry, error) {
	flag := &source{name: "--set " + text}
	key, valueText, _ := strings.Cut(text, "=")
	value, err := parseYAML(valueText, flag)
	if err != nil {
		return entry{}, err
	}
	if value == nil || strings.TrimSpace(key) == "" {
		return entry{}, &Error{File: flag.name, Err: errors.New("write KEY=VALUE, such as workload.reads=50%")}
	}
	value.clearLineNumbers()
	return entry{normalizeKey(key), value}, nil
}

// parseDocument parses an experiment, in which a dotted key stands for nested ones.
func parseDocument(content string, from *source) (*node, error) {
	root, err := parseYAML(content, from)
	if err != nil {
		return nil, err
	}
	tree := &node{kind: mapping, source: from, line: 1}
	if root == nil {
		return tree, nil
	}
	if root.kind != mapping {
		return nil, root.errorf("", "expected keys such as `protocols: [raft, curp]`; `quorumlab init` writes an example")
	}
	for _, e := range root.flatten() {
		if !e.value.isEmpty() && tree.has(e.key) {
			return nil, e.value.errorf(e.key, "is set twice; remove one")
		}
		tree = tree.set(e.key, e.value)
	}
	return tree, nil
}

// expandStudies returns the tree of each study: the file's keys, overridden by the study's own.
// A study that is only a name stands for a built-in experiment.
func expandStudies(root *node, name string, depth int) (trees []*node, err error) {
	if !root.has("studies") {
		return []*node{root.with("studies", nil).with("name", newScalar(name))}, nil
	}
	base := root.with("studies", nil).with("about", nil)
	for i, item := range root.get("studies").asList() {
		tree := base.override(item.flatten())
		studyName := cmp.Or(item.getText("name"), fmt.Sprintf("%s-%d", name, i+1))
		if content, ok := Builtin(item.text); ok {
			studyName = item.text
			tree, err = parseDocument(content, builtinSource(item.text))
		} else if item.kind != mapping || depth > 2 {
			suggestion := units.Suggest(item.text, BuiltinNames())
			err = item.errorf("studies", "expected a study's keys, or a built-in experiment; %s", suggestion)
		}
		if err != nil {
			return nil, err
		}
		nested, err := expandStudies(tree, studyName, depth+1)
		if err != nil {
			return nil, err
		}
		trees = append(trees, nested...)
	}
	if len(trees) == 0 {
		return nil, root.get("studies").errorf("studies", "is empty; add a study or remove the key")
	}
	return trees, nil
}

// overrideCases applies each override to the cases that set its key, so that the stored
// experiment, which has no command line, expands to the same runs.
func overrideCases(tree *node, overrides []entry) *node {
	cases := tree.get("cases")
	if cases == nil {
		return tree
	}
	for i, c := range cases.items {
		for _, e := range overrides {
			switch {
			case e.key == "name":
			case c.entryIndex(e.key) >= 0: // written as one dotted key
				c = c.with(e.key, e.value)
			case c.has(e.key):
				c = c.set(e.key, e.value)
			}
		}
		tree = tree.set(fmt.Sprint("cases.", i), c)
	}
	return tree
}
