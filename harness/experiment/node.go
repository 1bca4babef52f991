package experiment

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Error is invalid input, with its location.
type Error struct {
	// File is a file's name or a flag. Line is zero if there is none.
	File string
	Line int
	Key  string
	Err  error
}

func (e *Error) Error() string {
	location := e.File
	if e.Line > 0 {
		location += ":" + strconv.Itoa(e.Line)
	}
	if e.Key != "" {
		location += ": " + e.Key
	}
	return location + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

type nodeKind uint8

const (
	scalar nodeKind = iota
	list
	mapping
)

// source is the origin of a node. File names in the node are relative to dir.
type source struct {
	name, dir string
	builtin   bool
}

// node is a YAML value with its location. Nodes are immutable, so trees share them.
type node struct {
	kind    nodeKind
	text    string
	items   []*node
	entries []entry
	source  *source
	line    int
}

// entry is a key and its value in a mapping.
type entry struct {
	key   string
	value *node
}

func newScalar(text string) *node  { return &node{text: text} }
func newList(items ...*node) *node { return &node{kind: list, items: items} }
func newMapping() *node            { return &node{kind: mapping} }

// errorf returns an *Error at the location of n.
func (n *node) errorf(key, format string, args ...any) error {
	e := &Error{File: "the defaults", Line: n.line, Key: key, Err: fmt.Errorf(format, args...)}
	if n.source != nil {
		e.File = n.source.name
	}
	return e
}

// wrapError adds the location of n to err, unless err is nil or is an *Error already.
func (n *node) wrapError(key string, err error) error {
	if _, hasLocation := errors.AsType[*Error](err); err == nil || hasLocation {
		return err
	}
	return n.errorf(key, "%w", err)
}

// isEmpty reports whether a key is absent or has no value.
func (n *node) isEmpty() bool { return n == nil || n.kind == mapping && len(n.entries) == 0 }

// has reports whether a dotted path has a value.
func (n *node) has(path string) bool { return !n.get(path).isEmpty() }

// get returns the node at a dotted path, or nil.
func (n *node) get(path string) *node {
	for key := range strings.SplitSeq(path, ".") {
		if n == nil {
			return nil
		}
		if i := n.itemIndex(key); i >= 0 {
			n = n.items[i]
		} else if i := n.entryIndex(key); i >= 0 {
			n = n.entries[i].value
		} else {
			return nil
		}
	}
	return n
}

// getText returns the text at a dotted path, or "".
func (n *node) getText(path string) string {
	if found := n.get(path); found != nil {
		return found.text
	}
	return ""
}

func (n *node) entryIndex(key string) int {
	if n == nil {
		return -1
	}
	return slices.IndexFunc(n.entries, func(e entry) bool { return e.key == key })
}

// itemIndex returns the list index that a path element stands for, or -1.
func (n *node) itemIndex(key string) int {
	if n == nil || n.kind != list {
		return -1
	}
	if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(n.items) {
		return i
	}
	return -1
}

// with returns a copy of n with one entry set, or removed if value is nil. The key may hold dots.
func (n *node) with(key string, value *node) *node {
	next := node{kind: mapping}
	if n != nil && n.kind == mapping {
		next = *n
		next.entries = slices.Clone(n.entries)
	} else if value != nil {
		next.source, next.line = value.source, value.line
	}
	switch i := next.entryIndex(key); {
	case i >= 0 && value == nil:
		next.entries = slices.Delete(next.entries, i, i+1)
	case i >= 0:
		next.entries[i].value = value
	case value != nil:
		next.entries = append(next.entries, entry{key, value})
	}
	return &next
}

// set returns a copy of n with the node at a dotted path replaced, or removed if value is nil.
// A number in the path is a list index, from 0.
func (n *node) set(path string, value *node) *node {
	if value == nil && n.get(path) == nil {
		return n
	}
	key, rest, isNested := strings.Cut(path, ".")
	if isNested {
		value = n.get(key).set(rest, value)
	}
	if i := n.itemIndex(key); i >= 0 && value != nil {
		next := *n
		next.items = slices.Clone(n.items)
		next.items[i] = value
		return &next
	}
	return n.with(key, value)
}

// asList returns a list's items, nothing for an empty node, and otherwise n itself.
func (n *node) asList() []*node {
	switch {
	case n.isEmpty():
		return nil
	case n.kind == list:
		return n.items
	}
	return []*node{n}
}

// String formats the node on one line, as a label.
func (n *node) String() string {
	var parts []string
	switch n.kind {
	case list:
		for _, item := range n.items {
			parts = append(parts, item.String())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case mapping:
		for _, e := range n.entries {
			parts = append(parts, e.key+": "+e.value.String())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return n.text
}

// clearLineNumbers is for a node that has just been parsed from a flag.
func (n *node) clearLineNumbers() {
	n.line = 0
	for _, item := range n.items {
		item.clearLineNumbers()
	}
	for _, e := range n.entries {
		e.value.clearLineNumbers()
	}
}

// flatten lists a mapping's entries, with those of sections as dotted paths.
func (n *node) flatten() (entries []entry) {
	for _, e := range n.entries {
		if e.value.kind != mapping || !isSection(e.key) {
			entries = append(entries, e)
			continue
		}
		for _, inner := range e.value.entries {
			entries = append(entries, entry{e.key + "." + inner.key, inner.value})
		}
	}
	return entries
}

// override returns n with the given paths set. Each removes the keys that it excludes, and any
// sweep of the same key.
func (n *node) override(entries []entry) *node {
	for _, e := range entries {
		for _, excluded := range n.findExcluded(e.key) {
			n = n.set(excluded, nil)
		}
		if sweep := n.get("sweep"); sweep.entryIndex(e.key) >= 0 {
			n = n.with("sweep", sweep.with(e.key, nil))
		}
	}
	for _, e := range entries {
		if swept, ok := strings.CutPrefix(e.key, "sweep."); ok {
			n = n.with("sweep", n.get("sweep").with(swept, e.value))
		} else {
			n = n.set(e.key, e.value)
		}
	}
	return n
}
