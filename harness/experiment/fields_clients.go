package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/quorumlab/quorumlab/harness/trial"
)

func (s *setup) clientFields() []field {
	c := &s.Clients
	return slices.Concat([]field{
		{
			path: "clients.count", value: countRange(1, MaxClients).bind(&c.Count), defaultText: "16", label: "clients",
			caption: func() string { return english.Plural(c.Count, "client", "") },
		},
		{
			path: "clients.sites", value: s.bindSites(&c.Sites), resolve: s.resolveClientSites, label: "clients' site",
			omit: func() bool { return !s.hasMatrix() },
			caption: func() string {
				return formatIf(!slices.Equal(c.Sites, s.Replicas), "clients in %s", s.formatSites(c.Sites))
			},
		},
		{path: "clients.per_host", value: countRange(0, MaxClients).bind(&c.PerHost), defaultText: "1", liveDefaultText: "0"},
		{path: "clients.operations", value: countRange(0, trial.MaxOperations).bind(&c.Operations)},
	}, s.pacingFields(0.001), []field{
		{
			path: "clients.peak_p99", value: timeoutType.bind(&s.peakP99), omit: func() bool { return s.peakP99 == 0 },
			caption: func() string { return fmt.Sprintf("highest open-loop rate with p99 within %v", s.peakP99) },
		},
		{
			path: "clients.mode", isDerived: true, resolve: s.resolveLoadMode,
			value:   binding{encode: func() *node { return newScalar(fmt.Sprint(c.Mode)) }},
			caption: func() string { return formatIf(c.Mode == trial.ClosedLoop, "closed loop") },
		},
	})
}

// pacingFields can differ between phases and sites.
func (s *setup) pacingFields(minRate float64) []field {
	c := &s.Clients
	return []field{
		{
			path: "clients.rate", value: numberRange(minRate, maxRate).bind(&c.Rate), label: "offered ops/s",
			excludes: []string{"clients.peak_p99"}, omit: func() bool { return c.Rate == 0 && minRate > 0 },
			caption: func() string { return fmt.Sprintf("open loop at %s ops/s", humanize.Commaf(c.Rate)) },
		},
		{
			path: "clients.think_time", value: bindDistribution(durationType, &c.ThinkTime), label: "think time",
			excludes: []string{"clients.rate", "clients.peak_p99"},
			resolve: func(n *node) error {
				if n != nil && s.isOpenLoop() {
					return errors.New("applies only to a closed loop; remove it, or remove clients.rate")
				}
				return nil
			},
			omit:    func() bool { return c.ThinkTime.IsZero() && minRate > 0 },
			caption: func() string { return fmt.Sprintf("think time %v", c.ThinkTime) },
		},
	}
}

// isOpenLoop reports whether some key sets the times of the arrivals.
func (s *setup) isOpenLoop() bool {
	setsRate := func(item *node) bool {
		return slices.ContainsFunc(item.flatten(), func(e entry) bool { return e.key == "clients.rate" })
	}
	return s.Clients.Mode == trial.OpenLoop || s.tree.has("clients.rate") || s.peakP99 > 0 ||
		s.tree.has("workload.trace") || slices.ContainsFunc(s.tree.get("per_site").asList(), setsRate)
}

func (s *setup) resolveLoadMode(*node) error {
	if s.isOpenLoop() {
		s.Clients.Mode = trial.OpenLoop
	}
	return nil
}

// defaultFaultRate is the open-loop rate of an experiment with faults and no `clients` section.
const defaultFaultRate = "1000"

// applyDefaultOpenLoop gives a study with faults and no `clients` section an open loop, because a
// closed loop hides an outage from every percentile. The rate is written into the tree, so the
// resolved YAML, which always has a `clients` section, keeps its meaning.
func applyDefaultOpenLoop(tree *node) (_ *node, isApplied bool) {
	mentions := func(n *node, path string) bool {
		return slices.ContainsFunc(n.flatten(), func(e entry) bool {
			isEmptyList := e.value.kind == list && len(e.value.items) == 0
			return (e.key == path || strings.HasPrefix(e.key, path+".")) && !isEmptyList && !e.value.isEmpty()
		})
	}
	setsPacing := func(n *node) bool {
		items := slices.Concat([]*node{n}, n.get("per_site").asList())
		return mentions(n, "workload.trace") ||
			slices.ContainsFunc(items, func(n *node) bool { return mentions(n, "clients") })
	}
	sweep, cases := cmp.Or(tree.get("sweep"), newMapping()), tree.get("cases").asList()
	hasFaults := slices.ContainsFunc(append([]*node{tree, sweep}, cases...), func(n *node) bool {
		return mentions(n, "faults")
	})
	if !hasFaults || setsPacing(tree) || setsPacing(sweep) {
		return tree, false
	}
	rate := &node{text: defaultFaultRate, source: tree.source, line: tree.line}
	if !slices.ContainsFunc(cases, setsPacing) {
		return tree.set("clients.rate", rate), true
	}
	resolvedCases := newList()
	for _, c := range cases {
		if !setsPacing(c) {
			c, isApplied = c.set("clients.rate", rate), true
		}
		resolvedCases.items = append(resolvedCases.items, c)
	}
	return tree.with("cases", resolvedCases), isApplied
}

// resolveClientSites defaults to the distinct sites of the replicas.
func (s *setup) resolveClientSites(n *node) (err error) {
	s.Clients.Sites, err = s.decodeSites(n)
	if err != nil || s.Clients.Sites != nil {
		return err
	}
	for _, site := range s.Replicas {
		if !slices.Contains(s.Clients.Sites, site) {
			s.Clients.Sites = append(s.Clients.Sites, site)
		}
	}
	return nil
}
