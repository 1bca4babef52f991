package results

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// TableNames lists the files that AddTables adds.
func TableNames() []string {
	return []string{"runs.csv", "sites.csv", "operation_types.csv", "phases.csv", "summary.csv",
		"hosts.csv", "latency.hlog"}
}

// AddTables adds the CSV files and the histogram log to files.
func (s *Set) AddTables(files *Files) error {
	var axes []string
	for _, study := range s.Studies {
		for _, axis := range study.Axes {
			if !slices.Contains(axes, axis) && axis != "runtime" && axis != "seed" {
				axes = append(axes, axis)
			}
		}
	}
	extra := map[Column]bool{}
	for _, r := range s.Finished {
		for c := range r.Values {
			extra[c] = true
		}
	}
	columns := Columns()
	for _, c := range columns {
		delete(extra, c)
	}
	t := tables{axes, append(columns, slices.Sorted(maps.Keys(extra))...)}
	log, err := encodeIntervalLog(s.Finished)
	files.Add("latency.hlog", log)
	files.AddCSV("runs.csv", t.runs(s.Finished))
	files.AddCSV("sites.csv", t.splitBy(BySite, s.Finished))
	files.AddCSV("operation_types.csv", t.splitBy(ByOp, s.Finished))
	files.AddCSV("phases.csv", t.phases(s.Finished))
	files.AddCSV("summary.csv", t.summary(s.Finished))
	files.AddCSV("hosts.csv", t.hosts(s.Finished))
	return err
}

type tables struct {
	axes    []string
	columns []Column
}

func (t tables) header(sampleColumn string, rest ...string) []string {
	return slices.Concat([]string{"protocol", "runtime", sampleColumn}, t.axes, rest, []string{"study"})
}

func (t tables) row(k Key, sampleColumn string, rest ...string) []string {
	row := []string{k.Label, string(k.Runtime), sampleColumn}
	for _, axis := range t.axes {
		row = append(row, formatAxisValue(k.Point.Get(axis)))
	}
	return append(append(row, rest...), k.Study)
}

// formatAxisValue writes a swept percentage as a number. Other values stay as they were written.
func formatAxisValue(text string) string {
	if percent, ok := strings.CutSuffix(text, "%"); ok {
		if fraction, err := strconv.ParseFloat(percent+"e-2", 64); err == nil {
			return FormatCSVNumber(fraction)
		}
	}
	return text
}

// FormatCSVNumber writes a number for a CSV file, to six decimals. NaN is the empty cell.
func FormatCSVNumber(x float64) string {
	if math.IsNaN(x) {
		return ""
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(x, 'f', 6, 64), "0"), ".")
}

func formatSeed(r *Run) string { return strconv.FormatUint(r.Seed, 10) }

func (t tables) runs(runs []*Run) [][]string {
	var names []string
	for _, c := range t.columns {
		names = append(names, string(c))
	}
	rows := [][]string{t.header("seed", append(names, "verdict", "expected", "status", "workload_digest",
		"run_digest", "status_reason", "run")...)}
	for _, r := range runs {
		cells := make([]string, len(t.columns))
		for i, c := range t.columns {
			if x, ok := r.Value(c); ok {
				cells[i] = FormatCSVNumber(x)
			}
		}
		cells = append(cells, string(r.Verdict), strconv.FormatBool(r.ExpectedViolationReason != ""), string(r.Status),
			r.WorkloadDigest, r.RunDigest, r.StatusReason, strconv.Itoa(r.Number))
		rows = append(rows, t.row(r.Key, formatSeed(r), cells...))
	}
	return rows
}

// splitBy has a row for each run and each value that its operations have in a dimension.
func (t tables) splitBy(dimension Dimension, runs []*Run) [][]string {
	rows := [][]string{t.header("seed", string(dimension), "completed", "p50_ms", "p99_ms", "mean_ms")}
	for _, r := range runs {
		for _, value := range r.ListValues(dimension) {
			restricted, cells := r.Restrict(Filter{dimension: {value}}), []string{value}
			for _, c := range []Column{Completed, P50, P99, Mean} {
				x, ok := restricted.Value(c)
				if !ok {
					x = math.NaN()
				}
				cells = append(cells, FormatCSVNumber(x))
			}
			rows = append(rows, t.row(r.Key, formatSeed(r), cells...))
		}
	}
	return rows
}

func (t tables) hosts(runs []*Run) [][]string {
	rows := [][]string{t.header("seed", "host", "cpu", "memory_mb")}
	for _, r := range runs {
		for _, h := range r.Hosts {
			memory := ""
			if h.Memory > 0 {
				memory = FormatCSVNumber(float64(h.Memory) / 1e6)
			}
			rows = append(rows, t.row(r.Key, formatSeed(r), h.Name, FormatCSVNumber(h.CPU), memory))
		}
	}
	return rows
}

func (t tables) summary(runs []*Run) [][]string {
	var names []string
	for _, c := range t.columns {
		names = append(names, string(c), string(c)+"_low", string(c)+"_high")
	}
	rows := [][]string{t.header("repeats", append(names, "verdict", "status", "too_few_samples")...)}
	for _, g := range GroupRuns(runs) {
		var cells, unreliable []string
		for _, c := range t.columns {
			e := g.Estimate(c)
			cells = append(cells, FormatCSVNumber(e.Value), FormatCSVNumber(e.Low), FormatCSVNumber(e.High))
			if g.HasTooFewSamples(c) || g.IsPartial(c) {
				unreliable = append(unreliable, string(c))
			}
		}
		rows = append(rows, t.row(g.Key, strconv.Itoa(len(g.Runs)), append(cells,
			string(g.WorstRun().Verdict), string(g.WorstStatus()), strings.Join(unreliable, " "))...))
	}
	return rows
}

// encodeIntervalLog writes HdrHistogram's log format, with each run's number as its tag.
func encodeIntervalLog(runs []*Run) ([]byte, error) {
	var b bytes.Buffer
	w := hdrhistogram.NewHistogramLogWriter(&b)
	err := errors.Join(w.OutputLogFormatVersion(), w.OutputStartTime(0), w.OutputLegend())
	for _, r := range runs {
		if len(r.Latency) == 0 {
			continue
		}
		dense := hdrhistogram.New(1, max(r.Latency[len(r.Latency)-1][0], 2), 3)
		for _, bucket := range r.Latency {
			err = errors.Join(err, dense.RecordValues(bucket[0], bucket[1]))
		}
		dense.SetTag("run" + strconv.Itoa(r.Number))
		dense.SetEndTimeMs(r.Duration.Milliseconds())
		err = errors.Join(err, w.OutputIntervalHistogram(dense))
	}
	return b.Bytes(), err
}
