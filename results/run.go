// Package results defines the stored form of an experiment's metrics, the statistics
// over them, and the output directory that holds them. It imports no runtime.
package results

import (
	"slices"
	"strings"
	"time"
)

// Case is the axis of a study's named cases.
const Case = "case"

// AxisValue is the value of one swept key.
type AxisValue struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Point is a value for each of a study's axes.
type Point []AxisValue

// Get returns the value of a key, or "".
func (p Point) Get(key string) string {
	if i := slices.IndexFunc(p, func(s AxisValue) bool { return s.Key == key }); i >= 0 {
		return p[i].Value
	}
	return ""
}

// Without returns the point without the given axes.
func (p Point) Without(keys ...string) Point {
	return slices.DeleteFunc(slices.Clone(p), func(s AxisValue) bool { return slices.Contains(keys, s.Key) })
}

// String gives "slow disk, workload.skew 0.5".
func (p Point) String() string {
	parts := make([]string, len(p))
	for i, s := range p {
		parts[i] = s.Value
		if s.Key != Case {
			parts[i] = s.Key + " " + s.Value
		}
	}
	return strings.Join(parts, ", ")
}

// Runtime is where a run executes.
type Runtime string

// The runtimes.
const (
	RuntimeSim  Runtime = "sim"
	RuntimeLive Runtime = "live"
)

// Verdict is the result of checking a run's history and invariants.
type Verdict string

// The verdicts.
const (
	VerdictOK        Verdict = "ok"
	VerdictViolation Verdict = "violation"
	// VerdictUnknown means that the checker reached its time or memory limit.
	VerdictUnknown Verdict = "unknown"
)

// Key identifies a run within its experiment.
type Key struct {
	// Number is its position among the experiment's runs, from 0.
	Number int    `json:"number"`
	Study  string `json:"study"`
	// Label is the protocol's name, or a variant's.
	Label   string  `json:"protocol"`
	Runtime Runtime `json:"runtime"`
	Point   Point   `json:"point,omitempty"`
	Seed    uint64  `json:"seed"`
}

// Status says whether the system sustained the load during a run.
type Status string

// The statuses.
const (
	// Steady sustained the load.
	Steady Status = "steady"
	// Overloaded had a growing backlog under an open loop.
	Overloaded Status = "overloaded"
	// Blocked had stopped completing operations by the end, or elected no leader.
	Blocked Status = "blocked"
	// Limited is a live run whose bottleneck may be the load generator or the machine.
	Limited Status = "limited"
)

// Run is the stored result of one run.
type Run struct {
	Key
	// ID is a digest of the resolved specification, the seed and the build. A run is
	// reused for a job with the same ID.
	ID string `json:"id,omitempty"`
	// Values lacks the columns that have no meaning for the run.
	Values map[Column]float64 `json:"values"`
	// Reason explains a Verdict other than VerdictOK.
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason,omitempty"`
	// ExpectedViolationReason says why the configuration permits the violation. It is empty if it does not.
	ExpectedViolationReason string `json:"excuse,omitempty"`
	Status                  Status `json:"status"`
	// StatusReason explains a run that elected no leader, or a Limited one.
	StatusReason   string `json:"status_reason,omitempty"`
	WorkloadDigest string `json:"workload_digest"`
	RunDigest      string `json:"run_digest"`
	// CoordinatedOmission marks a closed loop under faults, whose percentiles omit the outage.
	CoordinatedOmission bool `json:"coordinated_omission,omitempty"`

	Duration time.Duration `json:"duration_ns"`
	// Rate is the open-loop rate that the search for the peak rate found.
	Rate float64 `json:"rate,omitempty"`
	// Latency holds every operation that was due in the measured period. An
	// unfinished one counts with the time that it had waited.
	Latency Histogram `json:"latency"`
	Sites   []Site    `json:"sites"`
	// Classes splits Latency by site, operation type and path. Runs stored before it was added have none.
	Classes  []Class    `json:"classes,omitempty"`
	Timeline []Interval `json:"timeline,omitempty"`
	// Gauges holds a level for each Interval.
	Gauges   map[Column][]int64 `json:"gauges,omitempty"`
	Faults   []Annotation       `json:"faults,omitempty"`
	Phases   []Phase            `json:"phases,omitempty"`
	Hosts    []Host             `json:"hosts,omitempty"`
	Diagrams []Diagram          `json:"diagrams,omitempty"`
	// Environment describes a live run's machines.
	Environment map[string]string `json:"facts,omitempty"`
}

// HasUnexpectedViolation reports whether the run violated a guarantee of its protocol.
func (r *Run) HasUnexpectedViolation() bool {
	return r.Verdict == VerdictViolation && r.ExpectedViolationReason == ""
}

// Site is the part of a run that one site's clients observed.
type Site struct {
	Name      string    `json:"name"`
	Completed int64     `json:"completed"`
	Latency   Histogram `json:"latency"`
}

// Interval is one of equal parts of the measured period.
type Interval struct {
	// Completed counts the completions in it, and Latency holds the operations due in it.
	Completed int64     `json:"completed"`
	Latency   Histogram `json:"latency"`
}

// Annotation is a fault as it happened, in times since the end of the warm-up.
type Annotation struct {
	Text  string        `json:"text"`
	Start time.Duration `json:"start_ns"`
	End   time.Duration `json:"end_ns"`
}

// Host is one host's use of its machine during the measured period.
type Host struct {
	Name string `json:"name"`
	// CPU is the fraction of one core, and Memory a live process's peak in bytes.
	CPU    float64 `json:"cpu"`
	Memory int64   `json:"memory,omitempty"`
}

// Diagram is a space-time diagram. Its times count from the end of the warm-up.
type Diagram struct {
	Title string `json:"title"`
	// Source is the origin of its times, and Summary describes the latency breakdown.
	Source      string        `json:"source,omitempty"`
	Summary     string        `json:"story"`
	Start       time.Duration `json:"start_ns"`
	End         time.Duration `json:"end_ns"`
	Lanes       []string      `json:"lanes"`
	Arrows      []Arrow       `json:"arrows"`
	Annotations []Annotation  `json:"marks,omitempty"`
}

// Arrow is a message between two lanes, or time spent on one.
type Arrow struct {
	From    int           `json:"from"`
	To      int           `json:"to"`
	Sent    time.Duration `json:"sent_ns"`
	Arrived time.Duration `json:"arrived_ns"`
	Text    string        `json:"text,omitempty"`
	// Critical puts it on the operation's critical path.
	Critical bool `json:"critical,omitempty"`
	Lost     bool `json:"lost,omitempty"`
}
