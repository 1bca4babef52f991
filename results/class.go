package results

import (
	"slices"
	"time"
)

// Dimension is an attribute by which a run's operations can be split.
type Dimension string

// The dimensions.
const (
	// BySite is the site of the client.
	BySite Dimension = "site"
	// ByOp is the operation type, as in a history: get, put and so on.
	ByOp Dimension = "op"
	// ByPath is the completion path: ordinary, fast, or the reason for the slow path.
	ByPath Dimension = "path"
)

// Dimensions lists the dimensions.
func Dimensions() []Dimension { return []Dimension{BySite, ByOp, ByPath} }

// Class holds the measured operations of a run that share a site, an operation type and a path.
type Class struct {
	Site      string        `json:"site"`
	Op        string        `json:"op"`
	Path      string        `json:"path"`
	Completed int64         `json:"completed"`
	Mean      float64       `json:"mean_ms"`
	Max       time.Duration `json:"max_ns"`
	Latency   Histogram     `json:"latency"`
}

func (c *Class) get(d Dimension) string {
	return map[Dimension]string{BySite: c.Site, ByOp: c.Op, ByPath: c.Path}[d]
}

// Filter selects the operations that have, in each of its dimensions, one of the listed values.
type Filter map[Dimension][]string

func (f Filter) matches(c *Class) bool {
	for dimension, values := range f {
		if !slices.Contains(values, c.get(dimension)) {
			return false
		}
	}
	return true
}

// listClasses returns the run's classes. A run stored without them has one for each site, with
// no operation type or path, and with the mean and maximum of its histogram.
func (r *Run) listClasses() []Class {
	if len(r.Classes) > 0 {
		return r.Classes
	}
	var classes []Class
	for _, s := range r.Sites {
		class := Class{Site: s.Name, Completed: s.Completed, Latency: s.Latency}
		if len(s.Latency) > 0 {
			class.Mean, class.Max = s.Latency.Mean(), time.Duration(s.Latency[len(s.Latency)-1][0])
		}
		classes = append(classes, class)
	}
	return classes
}

// ListValues returns the distinct values that the run's operations have in a dimension.
func (r *Run) ListValues(d Dimension) (values []string) {
	if d == BySite && len(r.Sites) > 0 {
		for _, site := range r.Sites { // a site may have no operations, and so no class
			values = append(values, site.Name)
		}
		return values
	}
	for _, class := range r.Classes {
		if value := class.get(d); value != "" && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// Restrict returns the run as it would be with only the operations that match a filter. Its only
// columns are Completed and those of latency.
func (r *Run) Restrict(filter Filter) *Run {
	restricted := *r
	restricted.Latency, restricted.Sites, restricted.Classes = nil, nil, nil
	var completed int64
	var totalLatency float64
	var longest time.Duration
	for _, class := range r.listClasses() {
		if filter.matches(&class) {
			restricted.Classes = append(restricted.Classes, class)
			restricted.Latency = restricted.Latency.Merge(class.Latency)
			completed += class.Completed
			totalLatency += class.Mean * float64(class.Latency.Count())
			longest = max(longest, class.Max)
		}
	}
	restricted.Values = map[Column]float64{Completed: float64(completed)}
	if count := restricted.Latency.Count(); count > 0 {
		restricted.Values[Mean] = totalLatency / float64(count)
		restricted.Values[Max] = Milliseconds(longest)
	}
	return &restricted
}

// Restrict applies Run.Restrict to each repeat.
func (g *Group) Restrict(filter Filter) *Group {
	restricted := &Group{Key: g.Key}
	for _, r := range g.Runs {
		restricted.add(r.Restrict(filter))
	}
	return restricted
}
