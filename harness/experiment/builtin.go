package experiment

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

//go:embed builtin
var builtinFiles embed.FS

const builtinDir = "builtin"

// Default is the experiment that runs when none is named, and Template the one that `init` copies.
const (
	Default  = "default"
	Template = "template"
)

// Builtin returns the text of a built-in experiment.
func Builtin(name string) (string, bool) {
	content, err := builtinFiles.ReadFile(builtinDir + "/" + strings.ToLower(name) + ".yaml")
	return string(content), err == nil
}

// BuiltinNames lists the built-in experiments.
func BuiltinNames() (names []string) {
	files, _ := fs.Glob(builtinFiles, builtinDir+"/*.yaml") // the pattern is valid
	for _, f := range files {
		names = append(names, strings.TrimSuffix(path.Base(f), ".yaml"))
	}
	return names
}

// BuiltinSummary returns the first line of a built-in experiment, which says what it shows.
func BuiltinSummary(name string) string {
	content, _ := Builtin(name)
	first, _, _ := strings.Cut(content, "\n")
	return strings.TrimPrefix(first, "# ")
}

// BuiltinInputs returns the files that a built-in experiment names.
func BuiltinInputs(name string) (files []Input) {
	content, _ := Builtin(name)
	entries, _ := builtinFiles.ReadDir(builtinDir) // embedded files cannot fail to be read
	for _, e := range entries {
		if path.Ext(e.Name()) != ".yaml" && strings.Contains(content, e.Name()) {
			data, _ := builtinFiles.ReadFile(builtinDir + "/" + e.Name())
			files = append(files, Input{e.Name(), string(data)})
		}
	}
	return files
}

func builtinSource(name string) *source {
	return &source{name: strings.ToLower(name), dir: builtinDir, builtin: true}
}
