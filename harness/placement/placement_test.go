package placement_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/placement"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

var matrixCount = flag.Int("matrices", 0, "compare the finalists with every placement on this many matrices of 8 sites")

// generateMatrix returns the RTTs of sites at random points of a plane.
func generateMatrix(seed uint64, siteCount int) string {
	r := protocols.NewRand(seed, "sites", 0)
	matrix, xs, ys := "site", []float64{}, []float64{}
	for i := range siteCount {
		matrix, xs, ys = fmt.Sprint(matrix, ",s", i), append(xs, 200*r.Float64()), append(ys, 100*r.Float64())
	}
	for a := range siteCount {
		matrix += fmt.Sprint("\ns", a)
		for b := range siteCount {
			matrix += fmt.Sprintf(",%.1f", 0.5+math.Hypot(xs[a]-xs[b], ys[a]-ys[b]))
		}
	}
	return matrix
}

// rank searches all sites of matrix. keys are more keys of the experiment.
func rank(t *testing.T, q placement.Query, matrix, clients, keys string) []*placement.Placement {
	t.Helper()
	network, err := experiment.ParseMatrix(matrix)
	if err != nil {
		t.Fatal(err)
	}
	for i := range network.Sites {
		q.Sites = append(q.Sites, trial.Site(i))
	}
	if clients == "" {
		clients = strings.Join(network.Sites, ",")
	}
	e, err := experiment.Parse(fmt.Sprintf(
		"{%s, repeats: 1, network: {matrix: %q}, clients: {rate: 100, count: %d, sites: [%s]}, cluster: {replicas: [%s]}}",
		keys, matrix, strings.Count(clients, ",")+1, clients, strings.Repeat(network.Sites[0]+",", q.Replicas)), cli.Builtin())
	if err != nil {
		t.Fatal(err)
	}
	q.Jobs, q.MaxPerSite = e.Jobs, max(q.MaxPerSite, 1)
	finalists, err := q.SelectFinalists(t.Context())
	if err == nil {
		err = q.Rank(t.Context(), finalists, func() {})
	}
	if err != nil {
		t.Fatal(err)
	}
	return finalists
}

func describe(p *placement.Placement) string {
	return fmt.Sprintf("%s in %v led from %s", p.Label, p.Sites, p.Leader)
}

func requireSameWinner(t *testing.T, q placement.Query, matrix, keys string) *placement.Placement {
	t.Helper()
	all := rank(t, q, matrix, "", keys)
	q.Finalists = 8
	few := rank(t, q, matrix, "", keys)
	if len(few) > len(all)/2 || all[0].Objective != few[0].Objective || all[0].Losses[0].Best != few[0].Losses[0].Best {
		t.Errorf("%s: the best of %d is %s with %v, but the best of %d is %s with %v",
			keys, len(all), describe(all[0]), all[0].Latencies, len(few), describe(few[0]), few[0].Latencies)
	}
	return few[0]
}

func TestFinalistsHoldTheWinner(t *testing.T) {
	for seed, c := range []struct {
		keys      string
		objective placement.Objective
	}{
		{"protocols: [raft], workload: {reads: 50%}, read_mode: lease", placement.P50},
		{"protocols: [curp], workload: {conflict: 20%}", placement.P99},
		{"protocols: [primarybackup]", placement.Mean}, // it has no estimate
	} {
		q := placement.Query{Replicas: 3, Objective: c.objective}
		requireSameWinner(t, q, generateMatrix(uint64(seed), 6), "duration: 3s, "+c.keys)
	}
}

func TestWinnerOnRandomMatrices(t *testing.T) {
	if *matrixCount == 0 {
		t.Skip("it takes minutes; give -matrices 20")
	}
	const keys = "duration: 20s, protocols: [raft, multipaxos, curp, twophase]"
	for seed := range uint64(*matrixCount) {
		matrix, q := generateMatrix(seed, 8), placement.Query{Replicas: 3}
		expected := describe(requireSameWinner(t, q, matrix, keys))
		q.Finalists = 8
		for runSeed := 2; runSeed <= 5; runSeed++ {
			if actual := describe(rank(t, q, matrix, "", fmt.Sprint(keys, ", seed: ", runSeed))[0]); actual != expected {
				t.Errorf("matrix %d, seed %d: got %s, expected %s", seed, runSeed, actual, expected)
			}
		}
	}
}

func TestWinnerDoesNotDependOnTheSeed(t *testing.T) {
	var winners []string
	for seed := 1; seed <= 5; seed++ {
		keys := fmt.Sprint("duration: 3s, protocols: [raft, multipaxos], seed: ", seed)
		winners = append(winners, describe(rank(t, placement.Query{Replicas: 3, Finalists: 2}, generateMatrix(7, 8), "", keys)[0]))
	}
	if len(slices.Compact(slices.Clone(winners))) != 1 {
		t.Errorf("got %q", winners)
	}
}

// formatTies returns a matrix in which every site but home, near and zclose is 200 ms from the others.
func formatTies(farCount int) string {
	matrix := "from,to,rtt\nhome,near,10\nhome,zclose,25\nnear,zclose,15\n"
	sites := []string{"home", "near", "zclose"}
	for i := range farCount {
		for _, other := range sites {
			matrix += fmt.Sprintf("afar%d,%s,200\n", i, other)
		}
		sites = append(sites, fmt.Sprint("afar", i))
	}
	return matrix
}

func TestTiesAreRankedByTheWorstLoss(t *testing.T) {
	for _, farCount := range []int{9, 60} { // the second is past the exhaustive search
		q := placement.Query{Replicas: 3, Finalists: 1}
		best := rank(t, q, formatTies(farCount), "home", "duration: 2s, protocols: [raft]")[0]
		loss := best.Losses[0]
		if describe(best) != "raft in [home near zclose] led from home" || math.Abs(loss.Best.Mean-25.5) > 1 {
			t.Errorf("got %s, with %+v", describe(best), loss)
		}
		home := best.Losses[slices.IndexFunc(best.Losses, func(l placement.Loss) bool { return l.Site == "home" })]
		if home.BestLeader != "near" || home.WorstLeader != "zclose" || math.Abs(home.Worst.Mean-40.5) > 1 {
			t.Errorf("got %+v, expected 10 + 15 ms led from near and 25 + 15 ms from zclose", home)
		}
	}
}

func TestSeveralReplicasAtOneSite(t *testing.T) {
	q := placement.Query{Replicas: 5, MaxPerSite: 3, Finalists: 8}
	best := rank(t, q, "site,main,backup\nmain,0.5,30\nbackup,30,0.5", "main", "duration: 2s, protocols: [raft]")[0]
	if describe(best) != "raft in [backup backup main main main] led from main" ||
		best.Losses[0].Site != "main" || !math.IsInf(best.Losses[0].Best.Mean, 1) || best.Losses[1].Best.Mean > 3 {
		t.Errorf("got %s, with %+v", describe(best), best.Losses)
	}
}

func TestUnmeasuredSitesAreLeftOut(t *testing.T) {
	network, err := experiment.ParseMatrix("Source,North,South,East,Unmeasured\nNorth,,21,64,0\nSouth,22,,48,0\nEast,64,47,,0")
	if err != nil {
		t.Fatal(err)
	}
	for _, clients := range [][]trial.Site{nil, {0}} {
		sites, _, notes := placement.SelectMeasuredSites(&network, []trial.Site{0, 1, 2, 3}, clients)
		if !slices.Equal(sites, []trial.Site{0, 1, 2}) || len(notes) != 1 || !strings.HasPrefix(notes[0], "Unmeasured is left out") {
			t.Errorf("got %v and %q", sites, notes)
		}
	}
}
