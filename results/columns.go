package results

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Column names a figure of a run. A protocol's own counters are columns too.
type Column string

// The columns. docs/results.md defines each.
const (
	Offered       Column = "offered"
	Completed     Column = "completed"
	Unfinished    Column = "unfinished"
	Throughput    Column = "throughput"
	Mean          Column = "mean_ms"
	P50           Column = "p50_ms"
	P99           Column = "p99_ms"
	P999          Column = "p999_ms"
	Max           Column = "max_ms"
	RTTs          Column = "rtts_mean"
	FastPath      Column = "fast_path"
	Conflicts     Column = "conflicts_measured"
	Messages      Column = "messages_per_op"
	Bytes         Column = "bytes_per_op"
	Fsyncs        Column = "fsyncs_per_op"
	LeaderChanges Column = "leader_changes"
	LongestStall  Column = "longest_stall_ms"
	Failover      Column = "failover_ms"
	Election      Column = "election_ms"
	Wire          Column = "wire_ms"
	Disk          Column = "disk_ms"
	CPUQueue      Column = "cpu_queue_ms"
	CPUWork       Column = "cpu_work_ms"
	Waiting       Column = "waiting_ms"
	Servers       Column = "servers"
	LeaderCPU     Column = "leader_cpu"
	LeaderLoad    Column = "leader_messages_per_op"
	AbortRate     Column = "abort_rate"
	LockHold      Column = "lock_hold_ms"
	GeneratorLag  Column = "generator_late_ms"
	ServerMemory  Column = "server_memory_mb"

	LongestWriteStall Column = "longest_write_stall_ms"
	WANRTTs           Column = "wan_rtts_mean"
	MaxServerCPU      Column = "max_server_cpu"
	P90               Column = "p90_ms"
	P95               Column = "p95_ms"
)

type columnInfo struct {
	column     Column
	name, unit string
}

var columns = []columnInfo{
	{Offered, "operations offered", ""}, {Completed, "operations completed", ""}, {Unfinished,
		"unfinished operations", ""},
	{Throughput, "throughput", "ops/s"}, {Mean, "mean latency", "ms"}, {P50, "p50 latency", "ms"}, {P99,
		"p99 latency", "ms"},
	{P999, "p99.9 latency", "ms"}, {Max, "highest latency", "ms"}, {RTTs, "RTTs per operation",
		""}, {FastPath, "fast-path share", "%"},
	{Conflicts, "measured conflicts", "%"}, {Messages, "messages per operation", ""}, {Bytes, "bytes per operation", ""},
	{Fsyncs, "fsyncs per operation", ""}, {LeaderChanges, "leader changes", ""}, {LongestStall, "longest stall", "ms"},
	{Failover, "time until a new leader serves", "ms"}, {Election, "time to elect a leader", "ms"},
	{Wire, "wire", "ms"}, {Disk, "disk", "ms"}, {CPUQueue, "CPU queue", "ms"},
	{CPUWork, "CPU work", "ms"}, {Waiting, "waiting", "ms"},
	// Every runs.csv has these four slow-path columns. Other declared reasons follow the fixed columns.
	slowPathInfo("key_conflict"), slowPathInfo("witness_full"), slowPathInfo("witness_slow"), slowPathInfo("stale_epoch"),
	{Servers, "servers", ""}, {LeaderCPU, "leader's CPU", "%"},
	{LeaderLoad, "leader's messages per operation", ""}, {AbortRate, "aborted attempts", "%"}, {LockHold,
		"lock hold time", "ms"},
	{GeneratorLag, "generator's lateness", "ms"}, {ServerMemory, "a server's peak memory", "MB"},
	{LongestWriteStall, "longest write stall", "ms"}, {WANRTTs, "RTTs between sites per operation", ""},
	{MaxServerCPU, "busiest server's CPU", "%"}, {P90, "p90 latency", "ms"}, {P95, "p95 latency", "ms"},
}

const slowPathPrefix = "slow_"

// SlowPath returns the column for the share of operations that left the fast path for reason.
func SlowPath(reason string) Column { return Column(slowPathPrefix + reason) }

func slowPathInfo(reason string) columnInfo {
	return columnInfo{SlowPath(reason), strings.ReplaceAll(reason, "_", " "), "%"}
}

// SlowPathColumns lists the slow-path columns among Columns, and then the others of runs.
func SlowPathColumns(runs ...*Run) []Column {
	list := Columns()
	for _, r := range runs {
		for _, c := range slices.Sorted(maps.Keys(r.Values)) {
			if !slices.Contains(list, c) {
				list = append(list, c)
			}
		}
	}
	return slices.DeleteFunc(list, func(c Column) bool { return !strings.HasPrefix(string(c), slowPathPrefix) })
}

// Columns lists the columns that the harness measures, in the order of runs.csv.
func Columns() (list []Column) {
	for _, c := range columns {
		list = append(list, c.column)
	}
	return list
}

func (c Column) info() columnInfo {
	if i := slices.IndexFunc(columns, func(i columnInfo) bool { return i.column == c }); i >= 0 {
		return columns[i]
	}
	if percentile := c.percentile(); percentile != "" {
		return columnInfo{c, "p" + percentile + " latency", "ms"}
	}
	if reason, ok := strings.CutPrefix(string(c), slowPathPrefix); ok {
		return slowPathInfo(reason)
	}
	if name, ok := strings.CutSuffix(string(c), "_ms"); ok { // a declared mean duration
		return columnInfo{c, strings.ReplaceAll(name, "_", " ") + " time", "ms"}
	}
	return columnInfo{c, strings.ReplaceAll(string(c), "_", " "), ""}
}

// Name returns the column's name in words.
func (c Column) Name() string { return c.info().name }

// Unit returns its unit. Shares are stored from 0 to 1 and have the unit "%".
func (c Column) Unit() string { return c.info().unit }

// Format writes a value with its unit, to three figures.
func (c Column) Format(x float64) string {
	if c.Unit() == "%" {
		return FormatPercent(x)
	} else if math.IsInf(x, 1) {
		return "never"
	}
	return strings.TrimSpace(FormatNumber(x) + " " + c.Unit())
}

// FormatNumber writes x for people, to three figures.
func FormatNumber(x float64) string {
	if math.IsNaN(x) {
		return "-"
	} else if math.IsInf(x, 1) {
		return "infinite"
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64) // it was just formatted
	return humanize.Commaf(rounded)
}

// FormatPercent writes a share for people.
func FormatPercent(share float64) string {
	if math.IsNaN(share) {
		return "-"
	}
	return FormatNumber(math.Round(share*1e4)/100) + "%"
}
