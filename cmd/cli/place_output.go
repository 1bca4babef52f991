package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/placement"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/results/report"
)

const placementsFile, lossesFile, winnerFile = "placements.csv", "losses.csv", "winner.yaml"

// formatLatency formats ms, which is infinite where the service is blocked.
func formatLatency(ms float64, format func(float64) string, blocked string) string {
	if math.IsInf(ms, 0) {
		return blocked
	}
	return format(ms)
}

func formatLatencyCells(l placement.Latencies) (cells []string) {
	for _, ms := range []float64{l.P50, l.P99, l.Mean} {
		cells = append(cells, formatLatency(ms, results.FormatCSVNumber, ""))
	}
	return cells
}

func formatLossCells(l placement.Loss) []string {
	return slices.Concat([]string{l.Site}, formatLatencyCells(l.Best), []string{l.BestLeader, l.WorstLeader},
		formatLatencyCells(l.Worst))
}

func savePlacements(dir *results.Directory, ranked []*placement.Placement) error {
	keyColumns, latencyColumns := []string{"protocol", "sites", "leader"}, []string{"p50_ms", "p99_ms", "mean_ms"}
	leaderColumns := []string{
		"best_leader", "worst_leader", "worst_leader_p50_ms", "worst_leader_p99_ms", "worst_leader_mean_ms",
	}
	lostColumns := []string{"worst_loss", "lost_p50_ms", "lost_p99_ms", "lost_mean_ms"}
	rows := [][]string{slices.Concat(keyColumns, latencyColumns, lostColumns, leaderColumns)}
	losses := [][]string{slices.Concat(keyColumns, []string{"lost"}, latencyColumns, leaderColumns)}
	for _, p := range ranked {
		key := []string{p.Label, strings.Join(p.Sites, " "), p.Leader}
		rows = append(rows, slices.Concat(key, formatLatencyCells(p.Latencies), formatLossCells(p.Losses[0])))
		for _, loss := range p.Losses {
			losses = append(losses, slices.Concat(key, formatLossCells(loss)))
		}
	}
	var files results.Files
	files.AddCSV(placementsFile, rows)
	files.AddCSV(lossesFile, losses)
	files.Add(winnerFile, []byte(experiment.EncodeSpec("winner", ranked[0].Spec)))
	return dir.Replace(&files)
}

func (f *placeFlags) print(w io.Writer, ranked []*placement.Placement) error {
	const maxRowsPerProtocol = 3
	objective := string(f.query.Objective)
	t := report.Table{Header: []string{
		"rank", "protocol", "sites", "leader", "mean ms", "p50 ms", "p99 ms",
		"worst loss", "then " + objective, "with the worst leader",
	}}
	format := func(ms float64) string { return formatLatency(ms, results.FormatNumber, "blocked") }
	rowCounts := map[string]int{}
	var bests []string
	for i, p := range ranked {
		rowCounts[p.Label]++
		if rowCounts[p.Label] == 1 {
			bests = append(bests, fmt.Sprintf("%s ms for %s", format(p.Objective), p.Label))
		}
		if loss := p.Losses[0]; rowCounts[p.Label] <= maxRowsPerProtocol {
			t.Rows = append(t.Rows, []string{
				strconv.Itoa(i + 1), p.Label, strings.Join(p.Sites, " "), cmp.Or(p.Leader, "-"), format(p.Mean),
				format(p.P50), format(p.P99), loss.Site, format(loss.Best.Objective), format(loss.Worst.Objective),
			})
		}
	}
	err, best := t.Print(w), ranked[0]
	advice := []string{fmt.Sprintf("Use %s in %s", best.Label, strings.Join(best.Sites, ", "))}
	if best.Leader != "" {
		advice = append(advice, "led from "+best.Leader)
	}
	var timeouts []string
	for _, c := range best.Spec.Choices {
		if strings.HasPrefix(c.Name, "election_") || c.Name == "heartbeat" {
			timeouts = append(timeouts, c.Name+" "+c.Value)
		}
	}
	fmt.Fprintf(w, "\nThe best simulated %s is %s.\n%s, with %s.\nAll %d finalists: %s. The winner: quorumlab run %s\n",
		objective, strings.Join(bests, ", "), strings.Join(advice, ", "), strings.Join(timeouts, ", "),
		len(ranked), filepath.Join(f.out, placementsFile), filepath.Join(f.out, winnerFile))
	return err
}
