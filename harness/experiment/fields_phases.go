package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/quorumlab/quorumlab/harness/trial"
)

func (s *setup) phaseFields() []field {
	c := &s.Clients
	return []field{
		{
			path: "per_site", excludes: []string{"workload.trace"},
			resolve: func(n *node) (err error) {
				c.SiteLoads, err = s.decodeSiteLoads(n, s.getLoad())
				return err
			},
			value:   binding{encode: func() *node { return s.encodeSiteLoads(c.SiteLoads, s.getLoad()) }},
			omit:    func() bool { return len(c.SiteLoads) == 0 },
			caption: func() string { return "a load of its own at " + english.Plural(len(c.SiteLoads), "site", "") },
		},
		{
			path: "phases", excludes: []string{"workload.trace", "clients.peak_p99"},
			resolve: s.resolvePhases, value: binding{encode: s.encodePhases},
			omit:    func() bool { return len(c.Phases) == 0 },
			caption: func() string { return "then " + english.Plural(len(c.Phases), "more phase", "") },
		},
	}
}

func (s *setup) getLoad() trial.Load {
	return trial.Load{Rate: s.Clients.Rate, ThinkTime: s.Clients.ThinkTime, Workload: s.Workload}
}

// withLoad returns a copy of s for one phase or site. tree holds the keys that change its load.
func (s *setup) withLoad(load trial.Load, tree *node) *setup {
	next := *s
	next.Clients.Rate, next.Clients.ThinkTime, next.Workload = load.Rate, load.ThinkTime, load.Workload
	next.tree = tree
	return &next
}

// loadFields are the rows that a phase or a site can set. A rate of 0 idles the clients.
func (s *setup) loadFields() []field {
	return slices.Concat(s.pacingFields(0), s.generatorFields())
}

// decodeLoad applies the keys of a phase or a site, other than ownKeys, to a load.
func (s *setup) decodeLoad(item *node, base trial.Load, path string, ownKeys ...string) (trial.Load, *node, error) {
	if item.kind != mapping {
		return base, nil, item.errorf(path, "expected keys, as in {%s: ..., clients.rate: 1000}, not %q",
			ownKeys[0], item.String())
	}
	tree := &node{kind: mapping, source: item.source, line: item.line}
	for _, e := range item.flatten() {
		if !slices.Contains(ownKeys, e.key) {
			tree = tree.set(e.key, e.value)
		}
	}
	next := s.withLoad(base, tree)
	fields := next.loadFields()
	if err := next.decodeFields(fields); err != nil {
		return base, nil, err
	}
	for _, e := range tree.flatten() {
		if !slices.Contains(listPaths(fields), e.key) {
			return base, nil, e.value.errorf(path, "%s is fixed for the whole run; "+
				"only clients.rate, clients.think_time and the generator's workload keys can be set here", e.key)
		}
	}
	if (next.Workload.Transactions.Size > 0) != (base.Workload.Transactions.Size > 0) {
		return base, nil, item.errorf(path, "cannot switch between transactions and single commands; "+
			"set workload.transactions or workload.bank for the whole run")
	}
	return next.getLoad(), tree, nil
}

// encodeLoad returns the keys that turn the load base into load.
func (s *setup) encodeLoad(load, base trial.Load) *node {
	baseEntries, n := encodeFields(s.withLoad(base, nil).loadFields()), newMapping()
	for _, e := range encodeFields(s.withLoad(load, nil).loadFields()) {
		isSame := func(other entry) bool { return other.key == e.key && other.value.String() == e.value.String() }
		if !slices.ContainsFunc(baseEntries, isSame) {
			n = n.override([]entry{e})
		}
	}
	return n
}

func (s *setup) decodeSiteLoads(n *node, base trial.Load) (loads []trial.SiteLoad, err error) {
	for _, item := range n.asList() {
		load, keys, err := s.decodeLoad(item, base, "per_site", "site")
		if err != nil {
			return nil, err
		}
		sites, err := s.decodeSites(item.get("site"))
		if err == nil && len(sites) == 0 {
			err = errors.New("needs `site:`, as in {site: us-east-1, workload.reads: 90%}")
		}
		if err != nil {
			return nil, item.wrapError("per_site", err)
		}
		for _, site := range sites {
			switch name := s.Network.Sites[site]; {
			case s.Clients.CountAt(site) == 0:
				return nil, item.errorf("per_site", "no client is at %s; add it to clients.sites, or raise clients.count", name)
			case slices.ContainsFunc(loads, func(l trial.SiteLoad) bool { return l.Site == site }):
				return nil, item.errorf("per_site", "%s is listed twice; merge its entries", name)
			case keys.has("clients.rate") && s.peakP99 > 0:
				return nil, item.errorf("per_site", "clients.rate contradicts clients.peak_p99; remove one of them")
			}
			loads = append(loads, trial.SiteLoad{Site: site, Load: load, HasOwnRate: keys.has("clients.rate")})
		}
	}
	return loads, nil
}

func (s *setup) encodeSiteLoads(loads []trial.SiteLoad, base trial.Load) *node {
	n := newList()
	for _, load := range loads {
		item := s.encodeLoad(load.Load, base).with("site", newScalar(s.Network.Sites[load.Site]))
		if load.HasOwnRate {
			item = item.set("clients.rate", newScalar(formatDecimal(load.Rate)))
		}
		n.items = append(n.items, item)
	}
	return n
}

// resolvePhases applies each phase to the one before it. A site's own keys apply on top of each.
func (s *setup) resolvePhases(n *node) error {
	if count := len(n.asList()); count > MaxPhases {
		return fmt.Errorf("%d are over the limit of %d", count, MaxPhases)
	}
	previous, siteLoads := trial.Phase{At: -1, Load: s.getLoad()}, s.tree.get("per_site")
	for _, item := range n.asList() {
		load, keys, err := s.decodeLoad(item, previous.Load, "phases", "at", "per_site")
		if err != nil {
			return err
		}
		phase := trial.Phase{Load: load, Label: formatPhaseLabel(keys, item)}
		if !item.has("at") {
			return item.errorf("phases", "needs `at:`, as in {at: 5s, clients.rate: 8000}")
		}
		if err := s.offsetType(0).bind(&phase.At).decode(item.get("at")); err != nil {
			return item.get("at").wrapError("phases.at", err)
		}
		switch {
		case phase.At <= previous.At:
			return item.errorf("phases.at", "%v is not after the previous phase at %v; list the phases in order",
				phase.At, previous.At)
		case phase.At >= s.Duration:
			return item.errorf("phases.at", "%v is not before the run's end at %v; lower it, or raise duration",
				phase.At, s.Duration)
		case keys.has("clients.rate") && s.Clients.Mode == trial.ClosedLoop:
			return item.errorf("phases", "clients.rate cannot change in a closed loop; "+
				"set clients.rate for the start of the run too")
		}
		if item.has("per_site") {
			siteLoads = item.get("per_site")
		}
		phase.SiteLoads, err = s.decodeSiteLoads(siteLoads, load)
		if err != nil {
			return err
		}
		if s.Clients.Mode == trial.ClosedLoop && slices.ContainsFunc(phase.SiteLoads, hasOwnRate) {
			return item.errorf("phases", "a site's clients.rate needs an open loop; "+
				"set clients.rate for the start of the run too")
		}
		s.Clients.Phases, previous = append(s.Clients.Phases, phase), phase
	}
	return s.checkSiteRates()
}

func hasOwnRate(l trial.SiteLoad) bool { return l.HasOwnRate }

// checkSiteRates refuses an open loop in which some site has no rate at the start.
func (s *setup) checkSiteRates() error {
	c := &s.Clients
	if c.Rate > 0 || !slices.ContainsFunc(c.SiteLoads, hasOwnRate) {
		return nil
	}
	for _, site := range c.DistinctSites() {
		if !slices.ContainsFunc(c.SiteLoads, func(l trial.SiteLoad) bool { return l.Site == site && l.HasOwnRate }) {
			return s.tree.get("per_site").errorf("per_site", "the clients at %s have no rate; give one to every site, "+
				"or set clients.rate", s.Network.Sites[site])
		}
	}
	return nil
}

// formatPhaseLabel returns text such as "rate 8000, reads 50%".
func formatPhaseLabel(keys, item *node) string {
	var parts []string
	for _, e := range keys.flatten() {
		_, name, _ := strings.Cut(e.key, ".")
		parts = append(parts, name+" "+e.value.String())
	}
	if item.has("per_site") {
		parts = append(parts, "per_site")
	}
	return cmp.Or(strings.Join(parts, ", "), "same load")
}

func (s *setup) encodePhases() *node {
	n, phases := newList(), s.ListPhases()
	for i, phase := range phases[1:] {
		item := s.encodeLoad(phase.Load, phases[i].Load).with("at", durationType.bind(&phase.At).encode())
		if len(phase.SiteLoads)+len(phases[i].SiteLoads) > 0 {
			item = item.with("per_site", s.encodeSiteLoads(phase.SiteLoads, phase.Load))
		}
		n.items = append(n.items, item)
	}
	return n
}
