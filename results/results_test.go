package results_test

import (
	"bytes"
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/results"
)

func TestPercentilesComeFromMergedHistograms(t *testing.T) {
	repeat := func(n int, latency time.Duration) *results.Run {
		r := results.NewRecorder(time.Second, 3)
		for range n {
			r.Record(latency)
		}
		return &results.Run{Latency: r.TakeHistogram(),
			Values: map[results.Column]float64{results.P50: results.Milliseconds(latency)}}
	}
	g := results.GroupRuns([]*results.Run{repeat(900, time.Millisecond), repeat(100, 100*time.Millisecond)})[0]
	if p50, p99 := g.Estimate(results.P50).Value, g.Estimate(results.P99).Value; math.Abs(p50-1) > 0.001 ||
		math.Abs(p99-100) > 0.1 {
		t.Errorf("p50 is %g and p99 %g", p50, p99)
	}
	if g.HasTooFewSamples(results.P99) || !g.HasTooFewSamples(results.P999) {
		t.Error("1,000 samples are enough for p99 and not for p99.9")
	}
}

// Every later release must open this directory whole. It is never written again.
func TestFormatOneOpens(t *testing.T) {
	stored := filepath.Join("testdata", "format1")
	set, err := results.Open(stored)
	if err != nil {
		t.Fatal(err)
	}
	var files results.Files
	if err := set.AddTables(&files); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(filepath.Join(stored, "runs.csv"))
	actual := readColumns(t, files.Get("runs.csv"))
	for name, expected := range readColumns(t, content) {
		if !slices.Equal(actual[name], expected) {
			t.Errorf("the column %s is %q, expected %q", name, actual[name], expected)
		}
	}
	if e, err := experiment.Load(filepath.Join(stored, results.ExperimentFile), cli.Builtin()); err != nil ||
		len(e.Jobs) != len(set.Finished) {
		t.Errorf("its experiment no longer loads: %v", err)
	}
}

func TestRepeatsThatLackAColumn(t *testing.T) {
	g := results.GroupRuns([]*results.Run{{Values: map[results.Column]float64{"view_changes": 3,
		results.Failover: 100}}, {}, {}})[0]
	if mean := g.Estimate("view_changes").Value; mean != 1 || g.IsPartial("view_changes") {
		t.Errorf("one count of 3 in three repeats has the mean %g", mean)
	}
	if median := g.Reduce(results.Failover, results.StatisticMedian); !math.IsInf(median, 1) ||
		!g.IsPartial(results.Failover) {
		t.Errorf("one failover in three repeats has the median %g", median)
	}
}

func TestShardsOfUnversionedBuildsMustMatch(t *testing.T) {
	for version, merges := range map[string]bool{"v1.0.0": true, "v1.0.0+dirty": false, "(devel)": false} {
		shard := func(i int, digest string) *results.Set {
			return &results.Set{Shard: i, Shards: 2, Build: results.Build{Version: version, Digest: digest}}
		}
		if _, err := results.Merge([]*results.Set{shard(1, "a"), shard(2, "b")}, []string{"one",
			"two"}); (err == nil) != merges {
			t.Errorf("%s: %v", version, err)
		}
	}
}

func readColumns(t *testing.T, content []byte) map[string][]string {
	t.Helper()
	rows, err := csv.NewReader(bytes.NewReader(content)).ReadAll()
	if err != nil || len(rows) < 2 {
		t.Fatalf("got %d rows: %v", len(rows), err)
	}
	columns := map[string][]string{}
	for _, row := range rows[1:] {
		for i, cell := range row {
			columns[rows[0][i]] = append(columns[rows[0][i]], cell)
		}
	}
	return columns
}
