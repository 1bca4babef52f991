package experiment

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
)

func (s *setup) clusterFields() []field {
	return []field{
		{
			path: "cluster.replicas", value: s.bindSites(&s.Replicas), label: "replicas",
			resolve: func(n *node) (err error) {
				s.Replicas, err = s.decodeServers(cmp.Or(n, newScalar("3")), 1, 0)
				return err
			},
			caption: func() string {
				if s.hasMatrix() {
					return "replicas in " + s.formatSites(s.Replicas)
				}
				return fmt.Sprintf("%d replicas", len(s.Replicas))
			},
		},
		{
			path: "cluster.spares", value: s.bindSites(&s.Spares),
			resolve: func(n *node) (err error) {
				s.Spares, err = s.decodeServers(cmp.Or(n, newList()), 0, len(s.Replicas))
				return err
			},
			omit: func() bool { return len(s.Spares) == 0 },
		},
		{
			path: "cluster.leader", resolve: s.resolveLeader,
			value: binding{encode: func() *node { return newScalar(s.Leader.String()) }},
			caption: func() string {
				return formatIf(s.hasMatrix(), "leader in %s", s.Network.Sites[s.Replicas[s.Leader]])
			},
			captionRequires: []string{"cluster.replicas"},
		},
	}
}

func (s *setup) hasMatrix() bool { return s.Network.Sites[0] != "" }

// bindSites encodes hosts as their sites or, without a matrix, as their count.
func (s *setup) bindSites(sites *[]trial.Site) binding {
	return binding{encode: func() *node {
		if !s.hasMatrix() {
			return newScalar(strconv.Itoa(len(*sites)))
		}
		n := newList()
		for _, site := range *sites {
			n.items = append(n.items, newScalar(s.Network.Sites[site]))
		}
		return n
	}}
}

func (s *setup) formatSites(sites []trial.Site) string {
	var names []string
	for _, site := range sites {
		names = append(names, s.Network.Sites[site])
	}
	return strings.Join(names, ", ")
}

// indexOfName returns the index of name among names, in any letter case, or -1.
func indexOfName(names []string, name string) int {
	return slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

// decodeSites reads a list of the matrix's sites.
func (s *setup) decodeSites(n *node) (sites []trial.Site, err error) {
	for _, item := range n.asList() {
		if !s.hasMatrix() {
			return nil, fmt.Errorf("%q would be a site, but there is no network.matrix; add one, such as `matrix: %s`",
				item.String(), FiveRegions)
		}
		i := indexOfName(s.Network.Sites, item.text)
		if i < 0 {
			return nil, fmt.Errorf("the matrix has no site %q; %s", item.String(), units.Suggest(item.text, s.Network.Sites))
		}
		sites = append(sites, trial.Site(i))
	}
	return sites, nil
}

// decodeServers reads a list of sites, or a count of servers that are assigned to the sites
// round-robin, starting at index offset.
func (s *setup) decodeServers(n *node, minCount, offset int) (sites []trial.Site, err error) {
	count := len(n.asList())
	if _, parseErr := strconv.ParseFloat(n.text, 64); parseErr == nil {
		count, err = units.ParseCount(n.text)
		for i := range min(count, MaxReplicas) {
			sites = append(sites, trial.Site((offset+i)%len(s.Network.Sites)))
		}
	} else {
		sites, err = s.decodeSites(n)
	}
	if err == nil && (count < minCount || offset+count > MaxReplicas) {
		err = fmt.Errorf("%d is outside the limits of 1 to %d replicas", offset+count, MaxReplicas)
	}
	return sites, err
}

func (s *setup) resolveLeader(n *node) error {
	if n == nil {
		return nil
	}
	var hosts, sites []string
	for h, site := range s.Replicas {
		hosts = append(hosts, protocols.Host(h).String())
		sites = append(sites, s.Network.Sites[site])
	}
	i := indexOfName(append(hosts, sites...), n.text)
	if n.text == "" || i < 0 {
		return fmt.Errorf("%q is not a replica; write n1 to n%d, or a replica's site", n.String(), len(s.Replicas))
	}
	s.Leader = protocols.Host(i % len(hosts))
	return nil
}
