package main

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

const (
	repositoryRoot = "../.."
	modulePath     = "github.com/quorumlab/quorumlab"
)

// listedPackage is part of the output of go list.
type listedPackage struct {
	ImportPath, Export string
	GoFiles            []string
}

// typeChecker checks patched packages against the compiled form of their imports.
type typeChecker struct {
	packages map[string]listedPackage
	fileSet  *token.FileSet
	importer types.Importer
}

func newTypeChecker(t *testing.T) *typeChecker {
	t.Helper()
	list := exec.Command("go", "list", "-export", "-deps", "-json=ImportPath,Export,GoFiles", "./runner")
	list.Stderr = os.Stderr
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	c := &typeChecker{packages: map[string]listedPackage{}, fileSet: token.NewFileSet()}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		c.packages[p.ImportPath] = p
	}
	c.importer = importer.ForCompiler(c.fileSet, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(c.packages[path].Export)
	})
	return c
}

// checkBug applies b and type-checks each package that it changes.
func (c *typeChecker) checkBug(b bug) error {
	patched, err := b.patchFiles(repositoryRoot)
	if err != nil {
		return err
	}
	directories := map[string]bool{}
	for name := range patched {
		directories[path.Dir(name)] = true
	}
	for directory := range directories {
		var files []*ast.File
		for _, name := range c.packages[path.Join(modulePath, directory)].GoFiles {
			var source any // nil makes the parser read the file
			if content, found := patched[path.Join(directory, name)]; found {
				source = content
			}
			file, err := parser.ParseFile(c.fileSet, filepath.Join(repositoryRoot, directory, name), source, 0)
			if err != nil {
				return err
			}
			files = append(files, file)
		}
		config := types.Config{Importer: c.importer}
		if _, err := config.Check(directory, c.fileSet, files, nil); err != nil {
			return err
		}
	}
	return nil
}

func TestEveryBugAppliesAndCompiles(t *testing.T) {
	bugs, err := loadBugs()
	if err != nil || len(bugs) < 31 {
		t.Fatalf("loaded %d bugs, expected at least 31: %v", len(bugs), err)
	}
	checker := newTypeChecker(t)
	for _, b := range bugs {
		if err := checker.checkBug(b); err != nil || len(b.edits) == 0 {
			t.Errorf("%v (%d edits): %v", b, len(b.edits), err)
		}
	}

	const file = "cmd/planted/runner/main.go"
	for expected, e := range map[string]edit{
		"0 times":           {file: file, old: "absent text"},
		"undefined: absent": {file: file, old: "func main() {", new: "func main() { absent()"},
	} {
		if err := checker.checkBug(bug{edits: []edit{e}}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("edit %q: got error %v, expected %q", e, err, expected)
		}
	}
}

func TestParseBugsRejectsMalformedLines(t *testing.T) {
	for text, line := range map[string]string{
		"- old":                          "1:",
		"== raft":                        "1:",
		"== raft: a\n- old":              "2:",
		"== raft: a\n@ f.go\n+ new":      "3:",
		"== raft: a\n@ f.go\n-old\n+new": "3:",
	} {
		if _, err := parseBugs(text); err == nil || !strings.HasPrefix(err.Error(), line) {
			t.Errorf("%q: got error %v, expected one at line %s", text, err, line)
		}
	}
}

func TestReplaceTable(t *testing.T) {
	actual, err := replaceTable("before\n"+tableHeader+"| a |\n| b |\n\nafter\n", "| c |\n")
	if expected := "before\n" + tableHeader + "| c |\n\nafter\n"; err != nil || actual != expected {
		t.Errorf("got %q and error %v, expected %q", actual, err, expected)
	}
	if _, err := replaceTable("no table\n", "| c |\n"); err == nil {
		t.Error("got no error for a document without the table")
	}
}
