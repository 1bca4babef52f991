// Command findings regenerates the measured parts of the README and of docs/: tables, computed
// findings and figures. Run it from the root of the repository.
//
//	go run ./cmd/findings [-from DIR] [-planted]
//
// It runs the experiment paper and the classroom's algorithms, and then fills in each block
//
//	<!-- table: NAME -->      tables/NAME.md of the output directory, or
//	<!-- finding: NAME -->    the finding of figure NAME, or
//	<!-- caption: NAME -->    its caption
//	<!-- end -->
//
// and copies each figures/NAME.svg that a page shows. A name that the runs did not produce is an
// error, so no page keeps a stale value.
package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/quorumlab/quorumlab/results/report"
)

var (
	from    = flag.String("from", "", "use this output directory of `quorumlab run paper`, and do not run it")
	planted = flag.Bool("planted", false, "also fuzz every planted bug, for the table in docs/checking.md")
)

// classroomFigures gives the arguments of `quorumlab decide` for each figure of docs/classroom.md,
// and the name under which it writes that figure.
var classroomFigures = []struct{ name, arguments, output string }{
	{"flood", "flood --faulty 2 --rounds 2", "counter-example"},
	{"generals", "generals --nodes 3", "counter-example"},
	{"duel", "paxos", "duel"},
	{"time-to-decide", "paxos", "time-to-decide"},
}

var (
	blockPattern  = regexp.MustCompile(`(?s)<!-- (table|finding|caption): (\S+) -->\n.*?<!-- end -->`)
	figurePattern = regexp.MustCompile(`\]\((?:docs/)?figures/(\S+)\.svg\)`)
)

// sources holds what pages may include, by kind and name, as in "table scoreboard".
type sources map[string]string

// readOutput reads the tables, findings and figures of an output directory.
func readOutput(dir string) (sources, error) {
	content, err := os.ReadFile(filepath.Join(dir, report.FindingsFile))
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(bytes.NewReader(content)).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", report.FindingsFile, err)
	}
	s := sources{}
	for _, row := range rows[1:] {
		for _, kind := range []string{"finding", "caption"} {
			s[kind+" "+row[0]] = strings.ReplaceAll(row[slices.Index(rows[0], kind)], "*", `\*`) + "\n"
		}
	}
	for kind, pattern := range map[string]string{"table": "tables/*.md", "figure": "figures/*.svg"} {
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if err := s.addFile(kind, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), path); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (s sources) addFile(kind, name, path string) error {
	content, err := os.ReadFile(path)
	s[kind+" "+name] = string(content)
	return err
}

// fillPage returns page with its blocks regenerated, and adds the figures that it shows to figures.
func (s sources) fillPage(page string, figures map[string]string) (string, error) {
	var errs []error
	lookUp := func(kind, name string) string {
		content, ok := s[kind+" "+name]
		if !ok {
			errs = append(errs, fmt.Errorf("the runs produced no %s %q", kind, name))
		}
		return content
	}
	for _, match := range figurePattern.FindAllStringSubmatch(page, -1) {
		figures[match[1]] = lookUp("figure", match[1])
	}
	page = blockPattern.ReplaceAllStringFunc(page, func(block string) string {
		match := blockPattern.FindStringSubmatch(block)
		// Without the empty line, Markdown would take the comment for a row of the table.
		return fmt.Sprintf("<!-- %s: %s -->\n%s\n<!-- end -->", match[1], match[2], lookUp(match[1], match[2]))
	})
	return page, errors.Join(errs...)
}

// writePages rewrites the pages under root and docs/figures, or nothing if a name is missing.
func (s sources) writePages(root string) error {
	paths, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	if err != nil {
		return err
	}
	contents, figures := map[string]string{}, map[string]string{}
	for _, path := range append(paths, filepath.Join(root, "README.md")) {
		page, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if contents[path], err = s.fillPage(string(page), figures); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	for name, svg := range figures {
		contents[filepath.Join(root, "docs", "figures", name+".svg")] = svg
	}
	for path, content := range contents {
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			return err
		}
	}
	return nil
}

func runGo(arguments ...string) error {
	command := exec.Command("go", append([]string{"run"}, arguments...)...)
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("go run %s: %w", strings.Join(arguments, " "), err)
	}
	return nil
}

func regenerate() error {
	scratch, err := os.MkdirTemp("", "quorumlab-findings-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if *from == "" {
		*from = filepath.Join(scratch, "paper")
		if err := runGo("./cmd/quorumlab", "run", "paper", "--out", *from); err != nil {
			return err
		}
	}
	s, err := readOutput(*from)
	if err != nil {
		return err
	}
	for _, figure := range classroomFigures {
		dir := filepath.Join(scratch, figure.name)
		arguments := append([]string{"./cmd/quorumlab", "decide", "--out", dir}, strings.Fields(figure.arguments)...)
		if err := runGo(arguments...); err != nil {
			return err
		}
		if err := s.addFile("figure", figure.name, filepath.Join(dir, figure.output+".svg")); err != nil {
			return err
		}
	}
	if err := s.writePages("."); err != nil || !*planted {
		return err
	}
	return runGo("./cmd/planted", "-write", "docs/checking.md")
}

func main() {
	flag.Parse()
	if err := regenerate(); err != nil {
		fmt.Fprintln(os.Stderr, "findings:", err)
		os.Exit(1)
	}
}
