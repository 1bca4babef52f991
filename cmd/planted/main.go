// Command planted runs mutation tests: it builds the fuzzer with each bug under bugs/ applied to
// the source, and fails if the fuzzer does not detect one within maxSeeds. Run it from the
// root of the repository. Words select the bugs whose protocol or name contains one of them.
//
//	go run ./cmd/planted [-quick] [-jobs N] [-write docs/checking.md] [WORD...]
//
// A bug is written as follows. Text after "-" must occur exactly once in the file.
//
//	== PROTOCOL: NAME
//	slow                optional: -quick builds the bug but does not fuzz it
//	@ FILE
//	- OLD TEXT
//	+ NEW TEXT
//
// go test ./cmd/planted verifies in a few seconds that every bug applies and compiles.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxSeeds limits the search for each bug. Unlike a time limit, it gives the same verdict on
	// every machine. It takes about a minute on two cores.
	maxSeeds = 5000
	// mutantTimeout stops a mutant that loops for ever.
	mutantTimeout = 30 * time.Minute
)

const tableHeader = "| Protocol | Bug | Seeds | CPU seconds | Violated |\n|---|---|--:|--:|---|\n"

var (
	quick     = flag.Bool("quick", false, "build the bugs that are marked slow, but do not fuzz them")
	jobs      = flag.Int("jobs", 0, "concurrent schedules (default: one for each core)")
	writePath = flag.String("write", "", "replace the table of planted bugs in this Markdown file")
)

// buildMutant compiles the runner with b applied, and returns the path of the executable.
func buildMutant(ctx context.Context, b bug, directory string) (string, error) {
	files, err := b.patchFiles(".")
	if err != nil {
		return "", err
	}
	replacements := map[string]string{}
	for name, content := range files {
		replacements[name] = filepath.Join(directory, fmt.Sprint(len(replacements), ".go"))
		if err := os.WriteFile(replacements[name], []byte(content), 0o666); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replacements})
	if err != nil {
		return "", err
	}
	overlayPath := filepath.Join(directory, "overlay.json")
	if err := os.WriteFile(overlayPath, overlay, 0o666); err != nil {
		return "", err
	}
	executable := filepath.Join(directory, "runner.exe")
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w",
		"-overlay", overlayPath, "-o", executable, "./cmd/planted/runner")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return executable, nil
}

// fuzzMutant runs executable until its first failure, and returns the table row for b.
func fuzzMutant(ctx context.Context, b bug, executable string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, mutantTimeout)
	defer cancel()
	runner := exec.CommandContext(ctx, executable, b.protocol, strconv.Itoa(maxSeeds), strconv.Itoa(*jobs))
	runner.Stderr = os.Stderr
	output, err := runner.Output()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "", fmt.Errorf("the fuzzer did not finish within %v", mutantTimeout)
	}
	if err != nil {
		return "", fmt.Errorf("run the fuzzer: %w", err)
	}
	var failure struct {
		Seed     uint64
		Property string
	}
	if err := json.Unmarshal(output, &failure); err != nil {
		return "", fmt.Errorf("decode the fuzzer's failure: %w", err)
	}
	if failure.Property == "" {
		return "", fmt.Errorf("not detected within %d seeds", maxSeeds)
	}
	cpuTime := runner.ProcessState.UserTime() + runner.ProcessState.SystemTime()
	return fmt.Sprintf("| `%s` | %s | %d | %.1f | %s |\n",
		b.protocol, b.name, failure.Seed, cpuTime.Seconds(), failure.Property), nil
}

// replaceTable returns document with rows in place of those that follow tableHeader.
func replaceTable(document, rows string) (string, error) {
	before, after, found := strings.Cut(document, tableHeader)
	if !found {
		return "", fmt.Errorf("no table has the header %q", tableHeader)
	}
	for strings.HasPrefix(after, "|") {
		_, after, _ = strings.Cut(after, "\n")
	}
	return before + tableHeader + rows + after, nil
}

func writeTable(path, rows string) error {
	document, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	updated, err := replaceTable(string(document), rows)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return os.WriteFile(path, []byte(updated), 0o666)
}

func run(ctx context.Context, words []string) error {
	if *writePath != "" && (*quick || len(words) > 0) {
		return errors.New("-write replaces the whole table, so it takes neither -quick nor words")
	}
	bugs, err := loadBugs()
	if err != nil {
		return err
	}
	bugs = slices.DeleteFunc(bugs, func(b bug) bool {
		matches := func(word string) bool { return strings.Contains(b.String(), word) }
		return len(words) > 0 && !slices.ContainsFunc(words, matches)
	})
	if len(bugs) == 0 {
		return fmt.Errorf("no bug's protocol or name contains any of %q", words)
	}
	directory, err := os.MkdirTemp("", "planted")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)

	fmt.Print(tableHeader)
	var (
		rows     strings.Builder
		failures error
	)
	for _, b := range bugs {
		var row string
		executable, err := buildMutant(ctx, b, directory)
		if err == nil && (!*quick || !b.slow) {
			row, err = fuzzMutant(ctx, b, executable)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%v: %w", b, err))
		}
		fmt.Print(row)
		rows.WriteString(row)
	}
	if failures != nil || *writePath == "" {
		return failures
	}
	return writeTable(*writePath, rows.String())
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
