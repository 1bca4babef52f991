package experiment

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/quorumlab/quorumlab/protocols/units"
)

const maxFileBytes = 1 << 20

// Input is a file that an experiment needs, under its name in the output directory.
type Input struct{ Name, Content string }

// inputCache reads the files that an experiment names, once each.
type inputCache struct {
	files       []Input
	indexByPath map[string]int
	// diskPaths lists the files that are not embedded.
	diskPaths []string
	// replacements holds what the resolved YAML has in place of each node that names a file.
	replacements map[*node]*node
	traces       traceCache
}

// resolvePath returns the file that a scalar names, which is relative to its source.
func (n *node) resolvePath() string {
	if filepath.IsAbs(n.text) {
		return n.text
	}
	return filepath.Join(n.source.dir, n.text)
}

// parse calls parse with the content of the file that n names, and adds the file's name to a
// *units.LineError.
func (c *inputCache) parse(n *node, parse func(content string) error) error {
	if n.kind != scalar {
		return fmt.Errorf("expected the name of a file, not %s", n)
	}
	path := n.resolvePath()
	if _, isCached := c.indexByPath[path]; !isCached {
		content, err := readInput(n.source, path)
		if err != nil {
			return err
		}
		name := "inputs/" + filepath.Base(path)
		isTaken := func(f Input) bool { return strings.EqualFold(f.Name, name) }
		for i := 2; slices.ContainsFunc(c.files, isTaken); i++ {
			name = fmt.Sprintf("inputs/%d-%s", i, filepath.Base(path))
		}
		if !n.source.builtin {
			c.diskPaths = append(c.diskPaths, path)
		}
		c.indexByPath[path] = len(c.files)
		c.files = append(c.files, Input{name, content})
	}
	file := c.files[c.indexByPath[path]]
	c.replacements[n] = newScalar(file.Name)
	return wrapLineError(path, parse(file.Content))
}

// wrapLineError converts a *units.LineError into an *Error in a file. Other errors are unchanged.
func wrapLineError(path string, err error) error {
	if lineErr, ok := errors.AsType[*units.LineError](err); ok {
		return &Error{File: path, Line: lineErr.Line, Err: lineErr.Err}
	}
	return err
}

// readInput reads a file that an experiment names, from the embedded files if it is built in.
func readInput(from *source, path string) (string, error) {
	if !from.builtin {
		return readText(path)
	}
	data, err := builtinFiles.ReadFile(filepath.ToSlash(path))
	return string(data), err
}

// readText reads a small text file, with or without a byte-order mark.
func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	decoded := transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	if err == nil && len(data) > maxFileBytes {
		err = fmt.Errorf("%s is over the limit of 1 MiB", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(data)), err
}
