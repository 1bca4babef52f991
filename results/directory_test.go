package results_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/quorumlab/quorumlab/results"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireConflict(t *testing.T, err error) {
	t.Helper()
	if _, ok := errors.AsType[*results.ConflictError](err); !ok {
		t.Fatalf("error %v, expected a ConflictError", err)
	}
}

func requireContent(t *testing.T, path, expected string) {
	t.Helper()
	if actual, err := os.ReadFile(path); err != nil || string(actual) != expected {
		t.Fatalf("%s holds %q (%v), expected %q", path, actual, err, expected)
	}
}

func newFiles(content string, names ...string) *results.Files {
	files := &results.Files{}
	for _, name := range names {
		files.Add(name, []byte(content))
	}
	return files
}

func openDirectory(t *testing.T, path string, inputs ...string) *results.Directory {
	t.Helper()
	dir, err := results.OpenDirectory(path, results.ResultsOutput, inputs...)
	requireNoError(t, err)
	t.Cleanup(dir.Close)
	return dir
}

func TestLockIsReleasedWhenHolderIsKilled(t *testing.T) {
	if path := os.Getenv("LOCK_DIRECTORY"); path != "" {
		openDirectory(t, path)
		fmt.Println("locked")
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	path := t.TempDir()
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
	holder.Env = append(os.Environ(), "LOCK_DIRECTORY="+path)
	_, stdinErr := holder.StdinPipe()
	stdout, stdoutErr := holder.StdoutPipe()
	requireNoError(t, errors.Join(stdinErr, stdoutErr, holder.Start()))
	_, err := bufio.NewReader(stdout).ReadString('\n')
	requireNoError(t, err)
	_, err = results.OpenDirectory(path, results.ResultsOutput)
	requireConflict(t, err)
	requireNoError(t, holder.Process.Kill())
	_ = holder.Wait() // it reports the signal
	openDirectory(t, path)
}

func TestConflictWritesNothing(t *testing.T) {
	for name, create := range map[string]func(dir string) error{
		"file":             func(dir string) error { return os.WriteFile(dir+"/b/c", nil, 0o666) },
		"directory":        func(dir string) error { return os.Mkdir(dir+"/b/c", 0o777) },
		"dangling symlink": func(dir string) error { return os.Symlink("absent", dir+"/b/c") },
		"file as directory": func(dir string) error {
			return errors.Join(os.Remove(dir+"/b"),
				os.WriteFile(dir+"/b", nil, 0o666))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := openDirectory(t, t.TempDir())
			requireNoError(t, dir.Write(newFiles("old", "a")))
			requireNoError(t, errors.Join(os.Mkdir(dir.Path("b"), 0o777), create(dir.Path())))
			requireConflict(t, dir.Write(newFiles("new", "a", "b/c")))
			requireContent(t, dir.Path("a"), "old")
		})
	}
}

func TestFailedWriteKeepsPreviousContent(t *testing.T) {
	dir := openDirectory(t, t.TempDir())
	requireNoError(t, dir.Write(newFiles("old", "sub/a")))
	err := dir.WriteStream("sub/a", func(w io.Writer) error {
		fmt.Fprint(w, "partial")
		return io.ErrShortWrite
	})
	if entries, _ := os.ReadDir(dir.Path("sub")); !errors.Is(err, io.ErrShortWrite) || len(entries) != 1 {
		t.Fatalf("error %v and files %v, expected the write's error and one file", err, entries)
	}
	requireContent(t, dir.Path("sub/a"), "old")
}

func TestClearKeepsInputsEditsAndOtherKinds(t *testing.T) {
	path := t.TempDir()
	requireNoError(t, results.WriteFiles(path, results.ResultsOutput, newFiles("x\n", "input", "edited",
		"crlf", "plain")))
	requireNoError(t, results.WriteFiles(path, results.PlacementOutput, newFiles("x\n", "ranking")))
	requireNoError(t, os.WriteFile(filepath.Join(path, "edited"), []byte("y\n"), 0o666))
	requireNoError(t, os.WriteFile(filepath.Join(path, "crlf"), []byte("x\r\n"), 0o666))
	dir := openDirectory(t, path, filepath.Join(path, "input"))
	requireNoError(t, dir.Clear())
	for name, expected := range map[string]bool{"input": true, "edited": true, "ranking": true,
		"crlf": false, "plain": false} {
		if actual := dir.Contains(name); actual != expected {
			t.Errorf("%s exists: %v, expected %v", name, actual, expected)
		}
	}
}

func TestTornRecordLineIsSkipped(t *testing.T) {
	path := t.TempDir()
	requireNoError(t, results.WriteFiles(path, results.ResultsOutput, newFiles("1", "a")))
	record := filepath.Join(path, ".quorumlab", "files.jsonl")
	content, err := os.ReadFile(record)
	requireNoError(t, errors.Join(err, os.WriteFile(record, append(content, `{"name":"b`...), 0o666)))
	for _, version := range []string{"2", "3"} {
		requireNoError(t, results.WriteFiles(path, results.ResultsOutput, newFiles(version, "a", "b")))
	}
	requireContent(t, filepath.Join(path, "b"), "3")
}

func TestUnusedDirectoryIsRemoved(t *testing.T) {
	parent := filepath.Join(t.TempDir(), "out")
	openDirectory(t, filepath.Join(parent, "name")).Close()
	if _, err := os.Stat(parent); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("stat %s: %v, expected it not to exist", parent, err)
	}
}
