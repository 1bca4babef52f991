package experiment

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestEveryKeyIsDocumented(t *testing.T) {
	var docs strings.Builder
	pages, err := os.ReadDir("../../docs")
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range pages {
		content, _ := os.ReadFile("../../docs/" + page.Name()) // a directory has no content
		docs.Write(content)
	}
	for path, f := range fieldsByPath {
		if key := path[strings.LastIndex(path, ".")+1:]; !strings.Contains(docs.String(), key) {
			t.Errorf("no page in docs/ mentions %s", path)
		}
		for _, other := range append(f.excludes, f.captionRequires...) {
			if _, ok := fieldsByPath[other]; !ok {
				t.Errorf("%s refers to the unknown key %s", path, other)
			}
		}
	}
}

// stripLocations returns n without its source and line numbers.
func stripLocations(n *node) *node {
	stripped := &node{kind: n.kind, text: n.text}
	for _, item := range n.items {
		stripped.items = append(stripped.items, stripLocations(item))
	}
	for _, e := range n.entries {
		stripped.entries = append(stripped.entries, entry{e.key, stripLocations(e.value)})
	}
	return stripped
}

func generateNode(t *rapid.T, kind nodeKind, depth int) *node {
	n := &node{kind: kind}
	if kind == scalar {
		pattern := rapid.StringMatching(`null|1e3|0x1F|007|true|[a-c1 :#,'"\\{}\[\]&*!|>%@\n\té-]{0,30}`)
		n.text = strings.TrimSpace(pattern.Draw(t, "text"))
		return n
	}
	keys := rapid.Permutation([]string{"a", "faults", "network", "workload.skew"}).Draw(t, "keys")
	for _, key := range keys[:rapid.IntRange(0, len(keys)).Draw(t, "length")] {
		maxKind := min(2*depth, int(mapping))
		child := generateNode(t, nodeKind(rapid.IntRange(0, maxKind).Draw(t, "kind")), depth-1)
		if kind == list {
			n.items = append(n.items, child)
		} else {
			n.entries = append(n.entries, entry{key, child})
		}
	}
	return n
}

func TestYAMLRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		expected := generateNode(t, mapping, 3)
		text := formatYAML(expected, nil)
		actual, err := parseYAML(text, &source{})
		if err != nil || !reflect.DeepEqual(stripLocations(actual), expected) {
			t.Fatalf("%s\nparsed as %v, %v; expected %v", text, actual, err, expected)
		}
	})
}
