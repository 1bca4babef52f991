package main

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

//go:embed bugs/*.txt
var bugFiles embed.FS

// bug is one mutation of the source.
type bug struct {
	protocol, name string
	// slow excludes the bug from fuzzing under -quick.
	slow  bool
	edits []edit
}

// edit replaces the one occurrence of old in file with new.
type edit struct{ file, old, new string }

func (b bug) String() string { return b.protocol + ": " + b.name }

// loadBugs reads every file under bugs/.
func loadBugs() ([]bug, error) {
	paths, err := fs.Glob(bugFiles, "bugs/*.txt")
	if err != nil {
		return nil, err
	}
	var all []bug
	for _, path := range paths {
		text, err := bugFiles.ReadFile(path)
		if err != nil {
			return nil, err
		}
		bugs, err := parseBugs(string(text))
		if err != nil {
			return nil, fmt.Errorf("%s:%w", path, err)
		}
		all = append(all, bugs...)
	}
	return all, nil
}

// parseBugs reads the format that the package comment describes. An error starts with the line
// number.
func parseBugs(text string) ([]bug, error) {
	var (
		bugs           []bug
		file, previous string
	)
	for i, line := range strings.Split(text, "\n") {
		marker, rest, _ := strings.Cut(strings.TrimSuffix(line, "\r"), " ")
		last := len(bugs) - 1
		switch {
		case marker == "" && rest == "", marker == "#":
			continue
		case marker == "==" && strings.Contains(rest, ": "):
			protocol, name, _ := strings.Cut(rest, ": ")
			bugs, file = append(bugs, bug{protocol: protocol, name: name}), ""
		case marker == "slow" && last >= 0:
			bugs[last].slow = true
		case marker == "@" && last >= 0:
			file = rest
		case marker == "-" && file != "":
			bugs[last].edits = append(bugs[last].edits, edit{file: file, old: rest})
		case marker == "+" && previous == "-":
			edits := bugs[last].edits
			edits[len(edits)-1].new = rest
		default:
			return nil, fmt.Errorf(`%d: unexpected line %q; a bug is "== PROTOCOL: NAME", `+
				`"@ FILE", then pairs of "- OLD" and "+ NEW"`, i+1, line)
		}
		previous = marker
	}
	return bugs, nil
}

// patchFiles returns the patched content of each file that b changes, by path relative to root.
func (b bug) patchFiles(root string) (map[string]string, error) {
	files := map[string]string{}
	for _, e := range b.edits {
		if _, loaded := files[e.file]; !loaded {
			source, err := os.ReadFile(filepath.Join(root, e.file))
			if err != nil {
				return nil, err
			}
			files[e.file] = string(source)
		}
		if count := strings.Count(files[e.file], e.old); count != 1 {
			return nil, fmt.Errorf("%s contains %q %d times, expected once", e.file, e.old, count)
		}
		files[e.file] = strings.Replace(files[e.file], e.old, e.new, 1)
	}
	return files, nil
}
