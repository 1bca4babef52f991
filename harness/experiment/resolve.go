package experiment

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
)

// defaultsResolver finds the values that all points of a study share, for the resolved YAML and
// for captions. A default that differs between points is not written, and is derived again.
type defaultsResolver struct {
	common []entry
	first  *setup
	trees  []*node
	// options holds the declared options of each protocol, by label.
	options map[string][]*protocols.Option
}

func (r *defaultsResolver) addPoint(s *setup) {
	entries := encodeFields(s.fields())
	if r.first == nil {
		r.first, r.common = s, entries
	}
	texts := map[string]string{}
	for _, e := range entries {
		texts[e.key] = e.value.String()
	}
	r.common = slices.DeleteFunc(r.common, func(e entry) bool { return texts[e.key] != e.value.String() })
	r.trees = append(r.trees, s.tree)
}

// resolve returns the study's tree with the common defaults written out.
func (r *defaultsResolver) resolve(tree *node) *node {
	// An error was reported at the first point, unless every case replaces the list.
	variants, _ := r.first.loader.decodeVariants(tree)
	items := newList()
	for _, v := range variants {
		item := v.origin
		if item.kind == scalar {
			item = newMapping().with("use", newScalar(v.protocol.Name))
		}
		var defaults *node
		for _, o := range r.options[v.label] {
			if !o.File && !slices.Contains(timingKeys, o.Name) {
				defaults = defaults.with(o.Name, cmp.Or(item.get("defaults."+o.Name), newScalar(o.Default)))
			}
		}
		items.items = append(items.items, item.with("defaults", defaults))
	}
	if len(variants) > 0 {
		tree = tree.with("protocols", items)
	}
	for _, e := range r.common {
		isExcluded := func(t *node) bool {
			return len(t.findExcluded(e.key)) > 0 || e.key == "cpu" && t.get("cpu_scale") != nil
		}
		_, isKey := fieldsByPath[e.key]
		if isKey && !tree.has(e.key) && !slices.ContainsFunc(r.trees, isExcluded) {
			tree = tree.set(e.key, e.value)
		}
	}
	return tree
}

// formatCaption describes what the points have in common.
func (r *defaultsResolver) formatCaption(axes []string) string {
	varies := func(path string) bool {
		return slices.Contains(axes, path) || !slices.ContainsFunc(r.common, func(e entry) bool { return e.key == path })
	}
	var parts []string
	for _, f := range r.first.fields() {
		if f.caption == nil || varies(f.path) || slices.ContainsFunc(f.captionRequires, varies) {
			continue
		}
		if caption := f.caption(); caption != "" {
			parts = append(parts, caption)
		}
	}
	return strings.Join(parts, "; ")
}

// EncodeSpec returns an experiment file that runs exactly one spec.
func EncodeSpec(name string, spec trial.Spec) string {
	// An absent timeout has the option's own default, not one that is derived from the topology.
	const ms = time.Millisecond
	s := &setup{Spec: spec, runtime: trial.Sim, repeats: 1, timing: timing{150 * ms, 300 * ms, 50 * ms}}
	s.Machine.Cores = max(s.Machine.Cores, 1)
	variant := newMapping().with("use", newScalar(spec.Protocol))
	for _, option := range spec.Choices {
		timeout, err := units.ParseDuration(option.Value)
		if i := slices.Index(timingKeys, option.Name); i >= 0 && err == nil {
			*s.timing.variables()[i] = timeout
		} else {
			variant = variant.with(option.Name, newScalar(option.Value))
		}
	}
	tree := newMapping().with("name", newScalar(name)).with("protocols", newList(variant))
	for _, e := range encodeFields(s.fields()) {
		if _, isKey := fieldsByPath[e.key]; isKey {
			tree = tree.override([]entry{e}) // workload.ycsb replaces the keys before it
		}
	}
	return formatYAML(tree, nil)
}
