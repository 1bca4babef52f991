// Package selection chooses the data of each figure from a study's runs, and returns it as a
// plain chart or table. It writes no findings and paints nothing.
package selection

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/quorumlab/quorumlab/results"
)

// Groups is a list of groups of runs.
type Groups []*results.Group

// Part is the groups that share a name: a protocol label, an axis value, a site.
type Part struct {
	Name   string
	Groups Groups
}

// Filter returns the groups that match.
func (s Groups) Filter(matches func(*results.Group) bool) Groups {
	return slices.DeleteFunc(slices.Clone(s), func(g *results.Group) bool { return !matches(g) })
}

// Partition splits the groups by a name, in order of first appearance.
func (s Groups) Partition(getName func(*results.Group) string) (parts []Part) {
	indexes := map[string]int{}
	for _, g := range s {
		name := getName(g)
		if _, ok := indexes[name]; !ok {
			indexes[name] = len(parts)
			parts = append(parts, Part{Name: name})
		}
		parts[indexes[name]].Groups = append(parts[indexes[name]].Groups, g)
	}
	return parts
}

// ByProtocol partitions the groups by protocol label.
func (s Groups) ByProtocol() []Part {
	return s.Partition(func(g *results.Group) string { return g.Label })
}

// ByPoint partitions the groups by their values on all axes.
func (s Groups) ByPoint() []Part {
	return s.Partition(func(g *results.Group) string { return g.Point.String() })
}

// ByAxis partitions the groups by their value on one axis.
func (s Groups) ByAxis(key string) []Part {
	return s.Partition(func(g *results.Group) string { return g.Point.Get(key) })
}

// ListNames returns the name of each part.
func ListNames(parts []Part) []string {
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = part.Name
	}
	return names
}

// Find returns the first group of a protocol, or nil.
func (s Groups) Find(label string) *results.Group {
	if i := slices.IndexFunc(s, func(g *results.Group) bool { return g.Label == label }); i >= 0 {
		return s[i]
	}
	return nil
}

// At returns the groups at a point.
func (s Groups) At(point results.Point) Groups {
	return s.Filter(func(g *results.Group) bool { return slices.Equal(g.Point, point) })
}

// Restrict keeps only the operations that match a filter.
func (s Groups) Restrict(filter results.Filter) Groups {
	if len(filter) == 0 {
		return s
	}
	restricted := make(Groups, len(s))
	for i, g := range s {
		restricted[i] = g.Restrict(filter)
	}
	return restricted
}

// ListValues returns the distinct values that the operations have in a dimension.
func (s Groups) ListValues(dimension results.Dimension) (values []string) {
	for _, g := range s {
		for _, r := range g.Runs {
			for _, value := range r.ListValues(dimension) {
				if !slices.Contains(values, value) {
					values = append(values, value)
				}
			}
		}
	}
	return values
}

// ContainsRun reports whether any run matches.
func (s Groups) ContainsRun(matches func(*results.Run) bool) bool {
	return slices.ContainsFunc(s, func(g *results.Group) bool { return slices.ContainsFunc(g.Runs, matches) })
}

// HasPositive reports whether any run has a column above zero.
func (s Groups) HasPositive(c results.Column) bool {
	return s.ContainsRun(func(r *results.Run) bool { return r.Values[c] > 0 })
}

// HasFaults reports whether any run had a fault.
func (s Groups) HasFaults() bool {
	return s.ContainsRun(func(r *results.Run) bool { return len(r.Faults) > 0 })
}

// IsPeakSearch reports whether the runs are the results of searches for the peak rate.
func (s Groups) IsPeakSearch() bool { return slices.ContainsFunc(s, (*results.Group).IsPeakSearch) }

// IsTransactional reports whether a run's operations are transactions.
func IsTransactional(r *results.Run) bool {
	_, ok := r.Values[results.AbortRate]
	return ok
}

// Estimate returns a column of g in its display unit or, if relative names a protocol, as a
// ratio to that protocol's group at the same point.
func (s Groups) Estimate(g *results.Group, c results.Column, relative string) results.Estimate {
	if relative == "" && c.Unit() == "%" {
		return g.Estimate(c).Scale(100)
	} else if relative == "" {
		return g.Estimate(c)
	}
	if base := s.At(g.Point).Find(relative); base != nil && base.Estimate(c).Value > 0 {
		return g.Ratio(c, base)
	}
	return results.NewPointEstimate(math.NaN())
}

// ListCaveats returns the caveats of Estimate's result: those of g, and those of the divisor.
func (s Groups) ListCaveats(g *results.Group, c results.Column, relative string) []results.Caveat {
	caveats := g.Caveats(c)
	if relative == "" {
		return caveats
	}
	if base := s.At(g.Point).Find(relative); base != nil {
		caveats = append(caveats, base.Caveats(c)...)
	}
	return RemoveDuplicates(caveats)
}

// CompareBy returns a comparison of groups by their value of a column.
func CompareBy(c results.Column) func(a, b *results.Group) int {
	return func(a, b *results.Group) int { return cmp.Compare(a.Estimate(c).Value, b.Estimate(c).Value) }
}

// RemoveDuplicates keeps the first occurrence of each item.
func RemoveDuplicates[T comparable](items []T) (distinct []T) {
	seen := map[T]bool{}
	for _, item := range items {
		if !seen[item] {
			seen[item] = true
			distinct = append(distinct, item)
		}
	}
	return distinct
}

// DescribeSource says whether the values are simulated or live.
func (s Groups) DescribeSource() string {
	return strings.Join(ListNames(s.Partition(func(g *results.Group) string {
		if g.Runtime == results.RuntimeSim {
			return "simulated"
		}
		return string(g.Runtime)
	})), " and ")
}
