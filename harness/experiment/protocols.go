package experiment

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
)

// option is the value of a protocol option, with the path and node that set it.
type option struct {
	protocols.OptionValue
	path   string
	origin *node
}

func appendOption(options []option, name, path string, n *node) ([]option, error) {
	value := protocols.OptionValue{Name: name, Value: n.text}
	if n.kind == list { // buildCluster checks that the option takes a list
		value.Value = n.String()
		return append(options, option{value, path, n}), nil
	}
	return append(options, option{value, path, n}), n.wrapError(path, requireScalar(n))
}

func appendOptions(options []option, n *node) (_ []option, err error) {
	if n.kind != mapping {
		return nil, n.errorf("options", "expected options such as `batch_size: 64`; `quorumlab list` shows them")
	}
	for _, e := range n.entries {
		options, err = appendOption(options, e.key, "options."+e.key, e.value)
		if err != nil {
			return nil, err
		}
	}
	return options, nil
}

// variant is an item of `protocols:`.
type variant struct {
	label    string
	protocol protocols.Protocol
	origin   *node
	// options take precedence over the experiment's, which take precedence over defaults.
	options, defaults []option
}

// defaultProtocols are compared when an experiment names none.
var defaultProtocols = []string{"raft", "multipaxos", "curp", "twophase"}

func (l *loader) decodeVariants(tree *node) (variants []variant, err error) {
	items := tree.get("protocols").asList()
	if !tree.has("protocols") {
		for _, name := range defaultProtocols {
			items = append(items, &node{text: name, source: tree.source, line: tree.line})
		}
	} else if len(items) == 0 {
		return nil, tree.get("protocols").errorf("protocols", "is empty; name one, such as raft")
	}
	for _, item := range items {
		v, err := l.decodeVariant(item)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(variants, func(other variant) bool { return other.label == v.label }) {
			return nil, item.errorf("protocols", "%s is listed twice; give one a label, as in {name: other, use: %s}",
				v.label, v.protocol.Name)
		}
		variants = append(variants, v)
	}
	return variants, nil
}

func (l *loader) decodeVariant(item *node) (variant, error) {
	use := cmp.Or(item.get("use"), item.get("name"), item)
	if use.kind != scalar {
		return variant{}, item.errorf("protocols", "expected a name, or {use: raft, ...}, not %s", item)
	}
	var names []string
	for _, p := range l.available {
		names = append(names, p.Name)
	}
	i, err := units.ParseName(use.text, names)
	if err != nil {
		return variant{}, use.errorf("protocols", "no protocol is called %q; %s", use.text, units.Suggest(use.text, names))
	}
	v := variant{label: names[i], protocol: l.available[i], origin: item}
	if item.get("name") != use {
		v.label = cmp.Or(item.getText("name"), v.label)
	}
	for _, e := range item.entries {
		switch e.key {
		case "name", "use", "color", "marker":
		case "defaults":
			v.defaults, err = appendOptions(v.defaults, e.value)
		default:
			v.options, err = appendOption(v.options, e.key, "protocols."+e.key, e.value)
		}
		if err != nil {
			return variant{}, err
		}
	}
	return v, nil
}

// describeDifferences lists what a variant sets for itself.
func (v variant) describeDifferences() string {
	var parts []string
	for _, o := range v.options {
		parts = append(parts, o.Name+": "+o.Value)
	}
	if v.label != v.protocol.Name || len(parts) > 0 {
		parts = slices.Insert(parts, 0, v.protocol.Name)
	}
	return strings.Join(parts, ", ")
}

// buildCluster configures a variant for the setup. An error has the line that caused it.
func (s *setup) buildCluster(v variant) (*cluster.Cluster, error) {
	spec, declared := s.Spec, v.protocol.Options()
	spec.Protocol = v.protocol.Name
	isFile := func(o option) bool {
		return slices.ContainsFunc(declared, func(d *protocols.Option) bool { return d.Name == o.Name && d.File })
	}
	// A variant's files apply before its other options, which can then override them.
	files := slices.DeleteFunc(slices.Clone(v.options), func(o option) bool { return !isFile(o) })
	options := slices.Concat(v.defaults, s.options, files, slices.DeleteFunc(slices.Clone(v.options), isFile))
	for _, o := range options {
		takesList := func(d *protocols.Option) bool { return d.Name == o.Name && d.List }
		if o.origin.kind == list && !slices.ContainsFunc(declared, takesList) {
			return nil, o.origin.wrapError(o.path, requireScalar(o.origin))
		}
		if isFile(o) {
			if err := s.readOptionFile(v.protocol, &o); err != nil {
				return nil, o.origin.wrapError(o.path, err)
			}
		}
		spec.Choices = append(spec.Choices, o.OptionValue)
	}
	if v.protocol.IsExternal && s.runtime != trial.Live {
		return nil, v.origin.errorf("protocols", "%s is an external program and cannot be simulated; add --runtime live",
			v.label)
	}
	c, err := cluster.New(spec, v.protocol, nil)
	if optionErr, ok := errors.AsType[*protocols.OptionError](err); ok {
		for _, o := range slices.Backward(options) {
			if o.Name == optionErr.Name {
				return nil, o.origin.errorf(o.path, "for %s: %w", v.label, optionErr.Err)
			}
		}
	} else if faultErr, ok := errors.AsType[*cluster.FaultError](err); ok {
		return nil, s.tree.get("faults").asList()[faultErr.Index].wrapError("faults", faultErr.Err)
	}
	if err != nil {
		return nil, v.origin.wrapError("protocols", err)
	}
	return c, nil
}

// readOptionFile replaces the file name in o with the file's content, and reports errors in it.
func (s *setup) readOptionFile(p protocols.Protocol, o *option) error {
	return s.loader.inputs.parse(o.origin, func(content string) error {
		o.Value = content
		config := protocols.Config{Group: protocols.Group{Members: []protocols.Host{0}}}
		_, _, err := p.Deploy(config, []protocols.OptionValue{o.OptionValue})
		if lineErr, ok := errors.AsType[*units.LineError](err); ok {
			return lineErr
		}
		return nil
	})
}

// isUnsupported reports whether buildCluster failed for lack of a feature in the variant's
// protocol, and not for a mistake in the file: the variant is valid by itself, and another
// protocol accepts the setup.
func (s *setup) isUnsupported(v variant) bool {
	topology := newMapping().with("cluster", s.tree.get("cluster")).with("network", s.tree.get("network"))
	plain, err := s.loader.decodeSetup(topology)
	if err != nil {
		return false
	}
	if _, err := plain.buildCluster(v); err != nil {
		return false
	}
	return slices.ContainsFunc(s.loader.available, func(p protocols.Protocol) bool {
		_, err := s.buildCluster(variant{label: p.Name, protocol: p, origin: v.origin})
		return err == nil
	})
}
