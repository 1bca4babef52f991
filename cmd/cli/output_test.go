package cli_test

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/unreplicated"
	"github.com/quorumlab/quorumlab/results"
)

const tinyExperiment = "{name: tiny, protocols: [raft], repeats: 1, warmup: 0s, duration: 20ms, " +
	"charts: [{kind: table}], workload: {ycsb: mix.properties}}"

// staleReadProtocol returns the initial value to every read, so that fuzz has a failure to save.
func staleReadProtocol() protocols.Protocol {
	p := service.Over(unreplicated.Log())
	configure := p.Configure
	p.Name = "stale"
	p.Configure = func(o *protocols.Options) func(protocols.Config) (protocols.Deployment, error) {
		deploy := configure(o)
		return func(cfg protocols.Config) (protocols.Deployment, error) {
			d, err := deploy(cfg)
			newClient := d.NewClient
			d.NewClient = func(env protocols.Env, id protocols.ClientID, done protocols.CompletionFunc) protocols.Client {
				return newClient(env, id, func(op protocols.OperationID, r *protocols.Result,
					path protocols.CompletionPath) {
					if r != nil {
						r = &protocols.Result{Rows: r.Rows}
					}
					done(op, r, path)
				})
			}
			return d, err
		}
	}
	return p
}

func execute(t *testing.T, commandLine string) (code int, output string) {
	var buffer bytes.Buffer
	offered := append(cli.Builtin(), staleReadProtocol())
	return cli.Execute(t.Context(), strings.Fields(commandLine), &buffer, &buffer, offered...), buffer.String()
}

func requireExitCode(t *testing.T, expected int, commandLine string) {
	t.Helper()
	if code, output := execute(t, commandLine); code != expected {
		t.Fatalf("%s: exit code %d, expected %d\n%s", commandLine, code, expected, output)
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	requireNoError(t, os.WriteFile(path, []byte(content), 0o666))
}

// readTree returns the content of each file under dir, except the ownership record and the lock.
func readTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	requireNoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(name, ".quorumlab/") {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

func enterTinyProject(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "tiny.yaml", tinyExperiment)
	writeFile(t, "mix.properties", "readproportion=0.5\nupdateproportion=0.5\n")
}

func TestRandomCommandsKeepUserFiles(t *testing.T) {
	enterTinyProject(t)
	writeFile(t, "stale.edn", "{:process 0, :type :invoke, :f :write, :value 1}\n{:process 0, :type :ok, "+
		":f :write, :value 1}\n"+
		"{:process 0, :type :invoke, :f :read, :value nil}\n{:process 0, :type :ok, :f :read, :value nil}\n")
	requireExitCode(t, 0, "run tiny.yaml --out a --keep-history")
	commands := []struct {
		line     string
		hasForce bool
		code     int
	}{
		{"run tiny.yaml --keep-history --seed 2 --out DIR", true, 0},
		{"explain DIR", false, 0},
		{"report DIR", false, 0},
		{"report a --out DIR", true, 0},
		{"report a a --out DIR", true, 0},
		{"explain a --out DIR", false, 0},
		{"place --sites us-east-1 --replicas 1 --protocols raft --set duration=100ms --out DIR", true, 0},
		{"fuzz --protocols stale --runs 20 --shrink=false --out DIR", false, 1},
		{"check stale.edn --out DIR", false, 1},
		{"decide flood --trials 2 --out DIR", false, 0},
		{"calibrate --each 50ms --out DIR/machine.yaml", true, 0},
	}
	expand := func(index int, dir string, force bool) string {
		line := strings.ReplaceAll(commands[index].line, "DIR", dir)
		if force && commands[index].hasForce {
			line += " --force"
		}
		return line
	}
	// Collect every name that a command writes. calibrate is slow, and writes the name it is given.
	written := map[string]string{"machine.yaml": ""}
	for i := range len(commands) - 1 {
		requireExitCode(t, commands[i].code, expand(i, "clean", true))
		maps.Copy(written, readTree(t, "clean"))
	}
	names := slices.Sorted(maps.Keys(written))
	for seed, probability := range []float64{1, 0.3, 0.05} {
		random, dir := rand.New(rand.NewPCG(uint64(seed), 0)), t.TempDir()
		userFiles := map[string]string{}
		for step, index := range random.Perm(len(commands)) {
			// Later steps also put user files where quorumlab's own were.
			for _, name := range names {
				if name == "machine.yaml" || step%4 == 0 && random.Float64() < probability {
					userFiles[name] = "the user's " + name
					writeFile(t, filepath.Join(dir, name), userFiles[name])
				}
			}
			line := expand(index, dir, seed == 0 || random.IntN(2) == 0)
			_, output := execute(t, line)
			actual := readTree(t, dir)
			for name, expected := range userFiles {
				if actual[name] != expected {
					t.Fatalf("seed %d: %s changed or removed %s\n%s", seed, line, name, output)
				}
			}
		}
	}
}

func TestConcurrentRunsGetSeparateDirectories(t *testing.T) {
	enterTinyProject(t)
	var group sync.WaitGroup
	for _, seed := range []string{"1", "2"} {
		group.Go(func() {
			if code, output := execute(t, "run tiny.yaml --set seed="+seed); code != 0 {
				t.Errorf("exit code %d\n%s", code, output)
			}
		})
	}
	group.Wait()
	seeds := map[uint64]bool{}
	for _, dir := range []string{"out/tiny", "out/tiny-2"} {
		set, err := results.Open(dir)
		requireNoError(t, err)
		e, err := experiment.Load(filepath.Join(dir, results.ExperimentFile), cli.Builtin())
		requireNoError(t, err)
		if len(set.Finished) != 1 || set.Finished[0].Seed != e.Jobs[0].Seed {
			t.Errorf("%s has runs %+v under an experiment with seed %d", dir, set.Finished, e.Jobs[0].Seed)
		}
		seeds[e.Jobs[0].Seed] = true
	}
	if len(seeds) != 2 {
		t.Errorf("stored seeds %v, expected 1 and 2", seeds)
	}
}

// readCells returns the rows of a CSV file, each keyed by column name.
func readCells(t *testing.T, content string) (rows []map[string]string) {
	records, err := csv.NewReader(strings.NewReader(content)).ReadAll()
	requireNoError(t, err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, cell := range record {
			row[records[0][i]] = cell
		}
		rows = append(rows, row)
	}
	return rows
}

// format1.zip holds output directories that commit 3011337 wrote, without their PDF and
// PNG files. It is never regenerated.
func TestFormat1Directories(t *testing.T) {
	archive, err := zip.OpenReader("testdata/format1.zip")
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, archive.Close()) })
	enterTinyProject(t)
	for _, root := range []string{"redrawn", "replaced"} {
		requireNoError(t, os.CopyFS(root, archive))
	}
	for _, dir := range []string{"redrawn/sweep", "redrawn/live", "redrawn/shard1"} {
		before := readTree(t, dir)
		requireExitCode(t, 0, "report "+dir)
		after := readTree(t, dir)
		for _, name := range []string{"runs.csv", "sites.csv", "hosts.csv"} {
			expectedRows, actualRows := readCells(t, before[name]), readCells(t, after[name])
			if len(actualRows) != len(expectedRows) {
				t.Fatalf("%s/%s has %d rows, expected %d", dir, name, len(actualRows), len(expectedRows))
			}
			for i, row := range expectedRows {
				for column, expected := range row {
					if actual, ok := actualRows[i][column]; !ok || actual != expected {
						t.Errorf("%s/%s row %d: %s is %q, expected %q", dir, name, i, column, actual, expected)
					}
				}
			}
		}
		_, err := experiment.Load(filepath.Join(dir, results.ExperimentFile), cli.Builtin())
		requireNoError(t, err)
	}
	requireExitCode(t, 0, "report redrawn/shard1 redrawn/shard2 --out merged")
	requireExitCode(t, 0, "report merged redrawn/live --out redrawn/comparison")
	requireExitCode(t, 0, "place --sites us-east-1 --replicas 1 --protocols raft --set duration=100ms "+
		"--out redrawn/place --force")

	// --force removes exactly the files that the old release wrote.
	userFiles := []string{"notes.txt", "figures/small-mine.svg", "histories/run99.csv", "inputs/mine.csv"}
	for _, name := range userFiles {
		writeFile(t, filepath.Join("replaced/sweep", name), "mine")
	}
	requireExitCode(t, 0, "run tiny.yaml --out replaced/sweep --force")
	requireExitCode(t, 0, "run tiny.yaml --out fresh")
	expected := slices.Sorted(slices.Values(slices.AppendSeq(userFiles, maps.Keys(readTree(t, "fresh")))))
	if actual := slices.Sorted(maps.Keys(readTree(t, "replaced/sweep"))); !slices.Equal(actual, expected) {
		t.Errorf("files after --force:\n%v\nexpected:\n%v", actual, expected)
	}
}
