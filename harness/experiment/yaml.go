package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// The limits of a YAML document.
const (
	maxDepth  = 32
	maxValues = 200_000
)

var errDocumentTooLarge = fmt.Errorf("past the limits of %d levels and %d values", maxDepth, maxValues)

// parseYAML reads one YAML document. It returns nil if that is empty.
func parseYAML(content string, from *source) (*node, error) {
	tokens, depth := lexer.Tokenize(content), 0
	for i, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		}
		isTooIndented := t.Type == token.SequenceEntryType && t.Position.Column > 8*maxDepth
		if depth > maxDepth || i > maxValues || isTooIndented {
			return nil, &Error{File: from.name, Line: t.Position.Line, Err: errDocumentTooLarge}
		}
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		line := syntax.GetToken().Position.Line
		return nil, &Error{File: from.name, Line: line, Err: fmt.Errorf("not valid YAML: %s", syntax.GetMessage())}
	} else if err != nil {
		return nil, &Error{File: from.name, Err: fmt.Errorf("not valid YAML: %w", err)}
	}
	c := astConverter{from: from, anchors: map[string]ast.Node{}}
	var root *node
	for _, document := range file.Docs {
		n, err := c.convert(document.Body, 0)
		if err != nil {
			return nil, err
		}
		if root != nil && n != nil {
			return nil, n.errorf("", "a second document starts here; put several studies under `studies:`")
		}
		root = cmp.Or(root, n)
	}
	return root, nil
}

type astConverter struct {
	from       *source
	anchors    map[string]ast.Node
	valueCount int
}

// convert keeps the text of each scalar, since its key decides how it is parsed.
func (c *astConverter) convert(in ast.Node, depth int) (*node, error) {
	if in == nil || in.GetToken() == nil {
		return nil, nil
	}
	n := &node{source: c.from, line: in.GetToken().Position.Line}
	c.valueCount++
	if depth > maxDepth || c.valueCount > maxValues {
		return nil, n.wrapError("", errDocumentTooLarge)
	}
	switch in := in.(type) {
	case *ast.NullNode, *ast.CommentGroupNode, *ast.DirectiveNode:
		return nil, nil
	case *ast.AnchorNode:
		c.anchors[in.Name.String()] = in.Value
		return c.convert(in.Value, depth)
	case *ast.AliasNode:
		if c.anchors[in.Value.String()] == nil {
			return nil, n.errorf("", "no anchor is called %s; put text that starts with * in quotes", in.Value)
		}
		return c.convert(c.anchors[in.Value.String()], depth+1)
	case *ast.TagNode:
		return c.convert(in.Value, depth+1)
	case *ast.LiteralNode:
		n.text = strings.TrimSpace(in.Value.Value)
	case *ast.SequenceNode:
		n.kind = list
		for _, element := range in.Values {
			item, err := c.convert(element, depth+1)
			if err != nil {
				return nil, err
			} else if item != nil {
				n.items = append(n.items, item)
			}
		}
	case *ast.MappingNode:
		return c.convertMapping(n, in.Values, depth)
	case *ast.MappingValueNode:
		return c.convertMapping(n, []*ast.MappingValueNode{in}, depth)
	default:
		n.text = strings.TrimSpace(in.GetToken().Value)
	}
	return n, nil
}

func (c *astConverter) convertMapping(n *node, pairs []*ast.MappingValueNode, depth int) (*node, error) {
	n.kind = mapping
	var merged []entry
	seen := map[string]bool{}
	for _, pair := range pairs {
		value, err := c.convert(pair.Value, depth+1)
		if err != nil {
			return nil, err
		}
		// A key with no value is kept as an empty node, so that a misspelling is still reported.
		value = cmp.Or(value, &node{kind: mapping, source: c.from})
		value.line = pair.Key.GetToken().Position.Line
		key := normalizeKey(pair.Key.GetToken().Value)
		switch {
		case pair.Key.IsMergeKey():
			for _, m := range value.asList() {
				merged = append(merged, m.entries...)
			}
		case seen[key]:
			return nil, value.errorf(key, "is set twice; remove one")
		default:
			seen[key] = true
			n.entries = append(n.entries, entry{key, value})
		}
	}
	for _, e := range merged {
		if !seen[e.key] {
			seen[e.key] = true
			n.entries = append(n.entries, e)
		}
	}
	return n, nil
}

// normalizeKey lets a key be written in any letter case, and with - for _.
func normalizeKey(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "-", "_")
}

// formatYAML formats a mapping. replacements overrides some nodes.
func formatYAML(n *node, replacements map[*node]*node) string {
	data, err := yaml.MarshalWithOptions(toYAMLValue(n, replacements, true), yaml.IndentSequence(true))
	if err != nil {
		panic(fmt.Errorf("format the experiment as YAML: %w", err)) // every scalar is plain or quoted
	}
	return string(data)
}

// toYAMLValue converts n for the encoder. Unless isBlock, a short collection gets flow style.
func toYAMLValue(n *node, replacements map[*node]*node, isBlock bool) any {
	const maxFlowWidth = 90
	n = cmp.Or(replacements[n], n)
	if n.kind == scalar {
		return yamlScalar(n.text)
	}
	isFlow := !isBlock && len(n.String()) <= maxFlowWidth
	var items []any
	for _, item := range n.items {
		items = append(items, toYAMLValue(item, replacements, isFlow))
	}
	var entries yaml.MapSlice
	for _, e := range n.entries {
		isChildBlock := isFlow || isSection(e.key) || slices.Contains([]string{"faults", "phases", "per_site"}, e.key)
		entries = append(entries, yaml.MapItem{Key: e.key, Value: toYAMLValue(e.value, replacements, isChildBlock)})
	}
	var value any = entries
	if n.kind == list {
		value = items
	}
	if isFlow {
		return yamlFlow{value}
	}
	return value
}

// yamlScalar is written without quotes where that is safe, so that numbers look like numbers.
type yamlScalar string

var plainScalar = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_./%+-]*$`)

func (s yamlScalar) MarshalYAML() ([]byte, error) {
	if plainScalar.MatchString(string(s)) && !strings.EqualFold(string(s), "null") {
		return []byte(s), nil
	}
	return strconv.AppendQuote(nil, string(s)), nil
}

// yamlFlow is written on one line.
type yamlFlow struct{ value any }

func (f yamlFlow) MarshalYAML() ([]byte, error) {
	return yaml.MarshalWithOptions(f.value, yaml.Flow(true))
}
