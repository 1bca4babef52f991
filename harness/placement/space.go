package placement

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/quorumlab/quorumlab/harness/trial"
)

// noSite stands for no lost site.
const noSite trial.Site = -1

// candidate is the site of each replica, in the order of the sites' names, and the leader's index.
type candidate struct {
	sites  []trial.Site
	leader int
}

// key returns a value that equal candidates share.
func (c candidate) key() string {
	key := []rune{rune(c.leader)}
	for _, site := range c.sites {
		key = append(key, rune(site))
	}
	return string(key)
}

// space is the set of all candidates. It orders sites by name, so that nothing depends on
// their order in the matrix.
type space struct {
	network              *trial.Network
	sites                []trial.Site
	replicas, maxPerSite int
}

func newSpace(q *Query, network *trial.Network) *space {
	s := &space{network: network, replicas: q.Replicas, maxPerSite: q.MaxPerSite}
	s.sites = slices.SortedFunc(slices.Values(q.Sites), s.compareSites)
	return s
}

func (s *space) compareSites(a, b trial.Site) int {
	return strings.Compare(s.network.Sites[a], s.network.Sites[b])
}

// countCandidates returns an upper bound on the number of candidates.
func (s *space) countCandidates() float64 {
	ways := make([]float64, s.replicas+1) // to place each number of replicas at the sites so far
	ways[0] = 1
	for range s.sites {
		for n := s.replicas; n > 0; n-- {
			for here := 1; here <= min(n, s.maxPerSite); here++ {
				ways[n] += ways[n-here]
			}
		}
	}
	return ways[s.replicas] * float64(min(s.replicas, len(s.sites)))
}

// canAdd reports whether another replica fits at site, with a known RTT to each of the others.
func (s *space) canAdd(chosen []trial.Site, site trial.Site) bool {
	count := 0
	for _, other := range chosen {
		if other == site {
			count++
		} else if !s.network.HasRTT(other, site) {
			return false
		}
	}
	return count < s.maxPerSite
}

// listSiteSets yields each way to complete chosen from sites. It reuses the slice that it yields.
func (s *space) listSiteSets(chosen, sites []trial.Site) iter.Seq[[]trial.Site] {
	return func(yield func([]trial.Site) bool) {
		if len(chosen) == s.replicas {
			yield(chosen)
			return
		}
		for i, site := range sites {
			if len(chosen)+(len(sites)-i)*s.maxPerSite < s.replicas {
				return
			} else if !s.canAdd(chosen, site) {
				continue
			}
			for set := range s.listSiteSets(append(chosen, site), sites[i:]) {
				if !yield(set) {
					return
				}
			}
		}
	}
}

// findFirst returns some valid set of sites, or nil.
func (s *space) findFirst() []trial.Site {
	for set := range s.listSiteSets(nil, s.sites) {
		return set
	}
	return nil
}

// listLeaders returns a candidate for each distinct site of a set, or one if there is no leader.
func (s *space) listLeaders(set []trial.Site, hasLeader bool) (candidates []candidate) {
	set = slices.SortedFunc(slices.Values(set), s.compareSites)
	for i := range set {
		if i == 0 || hasLeader && set[i] != set[i-1] {
			candidates = append(candidates, candidate{set, i})
		}
	}
	return candidates
}

// listAll returns every candidate.
func (s *space) listAll(hasLeader bool) (candidates []candidate) {
	for set := range s.listSiteSets(nil, s.sites) {
		candidates = append(candidates, s.listLeaders(set, hasLeader)...)
	}
	return candidates
}

// listClusters returns, for each site, the candidates that take the sites nearest to it.
func (s *space) listClusters(hasLeader bool) (candidates []candidate) {
	for _, center := range s.sites {
		rtt := s.network.RTT[center]
		nearest := slices.SortedStableFunc(slices.Values(s.sites), func(a, b trial.Site) int {
			return cmp.Compare(rtt[a], rtt[b])
		})
		for set := range s.listSiteSets([]trial.Site{center}, nearest) {
			candidates = append(candidates, s.listLeaders(set, hasLeader)...)
			break
		}
	}
	return candidates
}

// listNeighbors returns the candidates that differ from c in at most one replica's site, under any leader.
func (s *space) listNeighbors(c candidate, hasLeader bool) (candidates []candidate) {
	for i := range c.sites {
		others := slices.Delete(slices.Clone(c.sites), i, i+1)
		for _, site := range s.sites {
			if s.canAdd(others, site) {
				candidates = append(candidates, s.listLeaders(append(others, site), hasLeader)...)
			}
		}
	}
	return candidates
}
