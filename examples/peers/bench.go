package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report"
)

// load is the closed loop of one measurement.
type load struct {
	Clients  int
	KeyCount uint64
	Duration time.Duration
}

func (l load) warmup() time.Duration { return l.Duration / 2 }

// benchmark is one metric of several implementations.
type benchmark struct {
	name string
	// clientCounts are tried for each implementation, and its highest median is reported.
	clientCounts    []int
	keyCount        uint64
	isLowerBetter   bool
	implementations []implementation
}

// implementation is one subject of a benchmark. Ratios are to the best external one.
type implementation struct {
	name       string
	isExternal bool
	measure    func(load) (float64, error)
}

func listLiveImplementations(column results.Column) (list []implementation) {
	add := func(name string, isExternal bool, run func(string, load) (measurement, error)) {
		list = append(list, implementation{name, isExternal, func(l load) (float64, error) {
			m, err := run(name, l)
			return m[column], err
		}})
	}
	for _, library := range slices.Sorted(maps.Keys(libraries)) {
		add(library, true, runExternal)
	}
	for _, protocol := range []string{"etcd-raft", "raft", "multipaxos", "curp", "twophase"} {
		add(protocol, false, runLive)
	}
	return list
}

func listBenchmarks() []benchmark {
	cores := []implementation{
		{"etcd-io/raft", true, func(l load) (float64, error) {
			commits, _ := runEtcdCores(l.Clients, l.Duration)
			return commits, nil
		}},
		{"raft", false, func(l load) (float64, error) { return runRaftCores(l.Clients, l.Duration) }},
	}
	simulator := []implementation{
		{"bare etcd-io/raft", true, func(l load) (float64, error) {
			_, messages := runEtcdCores(l.Clients, l.Duration)
			return messages, nil
		}},
		{"on 1 core", false, func(l load) (float64, error) { return runSimulator(1, l.Duration) }},
		{"on 2 cores", false, func(l load) (float64, error) { return runSimulator(2, l.Duration) }},
	}
	throughput := listLiveImplementations(results.Throughput)
	// dragonboat's queue holds 2,048 proposals, and it fails with 16,384 clients.
	peakClients := []int{2000, 4096}
	return []benchmark{
		{"live peak on 1,000 keys, ops/s", peakClients, 1000, false, throughput},
		{"live peak on 100,000 keys, ops/s", peakClients, 100_000, false, throughput},
		{"live at 64 clients, ops/s", []int{64}, 100_000, false, throughput},
		{"live p50, ms", []int{1}, 100_000, true, listLiveImplementations(results.P50)},
		{"cores, one at a time, commits/s", []int{1}, 0, false, cores},
		{"cores, batched, commits/s", []int{1024}, 0, false, cores},
		{"simulator, messages/s", []int{1}, 0, false, simulator},
	}
}

func runBenchmarks(args []string) error {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	rounds := flags.Int("rounds", 3, "how often each implementation is measured")
	duration := flags.Duration("each", 2*time.Second, "how long each measurement lasts")
	only := flags.String("only", "", "run only the benchmarks whose name contains this text")
	of := flags.String("of", "", "measure only these implementations, separated by commas")
	_ = flags.Parse(args) // it exits on an error
	if *rounds < 1 || *duration <= 0 {
		return fmt.Errorf("--rounds (%d) and --each (%v) must be positive", *rounds, *duration)
	}
	table := report.Table{
		Header: []string{"benchmark", "of", "clients", "median", "min", "max", "ratio"}, TextColumnCount: 2,
	}
	for _, b := range listBenchmarks() {
		b.implementations = slices.DeleteFunc(slices.Clone(b.implementations), func(i implementation) bool {
			return *of != "" && !slices.Contains(strings.Split(*of, ","), i.name)
		})
		if !strings.Contains(b.name, *only) {
			continue
		}
		best, err := b.run(*rounds, *duration)
		if err != nil {
			return err
		}
		table.Rows = append(table.Rows, b.formatRows(best)...)
	}
	if len(table.Rows) == 0 {
		return fmt.Errorf("no benchmark matches --only %q and --of %q", *only, *of)
	}
	return table.Print(os.Stdout)
}

// series holds the sorted samples of one implementation at one client count.
type series struct {
	clients int
	samples []float64
}

func (s series) median() float64 { return s.samples[len(s.samples)/2] }

// run returns each implementation's best series. Every round measures all of them, so
// that drift in the machine's speed affects them alike.
func (b benchmark) run(rounds int, duration time.Duration) ([]series, error) {
	all := make([][]series, len(b.implementations))
	for i := range all {
		for _, clients := range b.clientCounts {
			all[i] = append(all[i], series{clients: clients})
		}
	}
	for range rounds {
		for j, clients := range b.clientCounts {
			for i, subject := range b.implementations {
				debug.FreeOSMemory()
				value, err := subject.measure(load{clients, b.keyCount, duration})
				if err != nil {
					return nil, fmt.Errorf("%s of %s: %w", b.name, subject.name, err)
				}
				fmt.Fprintf(os.Stderr, "%s of %s, %d clients: %s\n",
					b.name, subject.name, clients, results.FormatNumber(value))
				all[i][j].samples = append(all[i][j].samples, value)
				slices.Sort(all[i][j].samples)
			}
		}
	}
	var best []series
	for _, candidates := range all {
		best = append(best, slices.MaxFunc(candidates, b.compare))
	}
	return best, nil
}

// compare orders series from worse to better.
func (b benchmark) compare(x, y series) int {
	if b.isLowerBetter {
		x, y = y, x
	}
	return cmp.Compare(x.median(), y.median())
}

func (b benchmark) formatRows(best []series) (rows [][]string) {
	var external []series
	for i, subject := range b.implementations {
		if subject.isExternal {
			external = append(external, best[i])
		}
	}
	for i, s := range best {
		row := []string{b.name, b.implementations[i].name, strconv.Itoa(s.clients)}
		for _, value := range []float64{s.median(), slices.Min(s.samples), slices.Max(s.samples)} {
			row = append(row, results.FormatNumber(value))
		}
		ratio := ""
		if len(external) > 0 {
			ratio = results.FormatNumber(s.median() / slices.MaxFunc(external, b.compare).median())
		}
		rows = append(rows, append(row, ratio))
	}
	return rows
}

// runExperiment runs an experiment's text, and requires every history to be linearizable.
func runExperiment(text string, jobs int) ([]*results.Run, error) {
	e, err := experiment.Parse(text, listProtocols())
	if err != nil {
		return nil, err
	}
	runs, err := harness.Run(context.Background(), e.Jobs, harness.Options{Jobs: jobs})
	for _, r := range runs {
		if r.Verdict != results.VerdictOK {
			return nil, fmt.Errorf("%s: %s", r.Verdict, r.Reason)
		}
	}
	return runs, err
}

// runLive measures three replica processes and a client process, with fsync, duplicate
// detection and a checked history.
func runLive(protocol string, l load) (measurement, error) {
	runs, err := runExperiment(fmt.Sprintf(
		"{runtime: live, protocols: [%s], repeats: 1, warmup: %v, duration: %v, clients: {count: %d}, "+
			"cluster: {replicas: %d}, workload: {value_size: %d, keys: %d}, timing: {election_min: 1s}}",
		protocol, l.warmup(), l.Duration, l.Clients, replicaCount, valueBytes, l.KeyCount), 1)
	if err != nil {
		return nil, err
	}
	return runs[0].Values, nil
}

// runSimulator returns the messages between hosts per second of wall time, for whole
// runs that are measured and checked.
func runSimulator(cores int, duration time.Duration) (float64, error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	messages, start := 0.0, time.Now()
	for time.Since(start) < duration {
		runs, err := runExperiment(
			"{protocols: [raft], repeats: 4, warmup: 0s, duration: 5s, network: {jitter: 100us, loss: 0.01%}}", cores)
		if err != nil {
			return 0, err
		}
		for _, r := range runs {
			messages += r.Values[results.Messages] * r.Values[results.Throughput] * r.Duration.Seconds()
		}
	}
	return messages / time.Since(start).Seconds(), nil
}
