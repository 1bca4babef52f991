package trial

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
	"github.com/quorumlab/quorumlab/workloads"
)

// LoadMode says when clients submit their operations.
type LoadMode uint8

// The load modes.
const (
	// ClosedLoop submits a client's next operation once the previous one has completed.
	ClosedLoop LoadMode = iota
	// OpenLoop submits operations at times that do not depend on completions.
	OpenLoop
)

// Clients describes the load.
type Clients struct {
	Mode  LoadMode
	Count int
	// Client i is at Sites[i % len(Sites)]. A site listed twice gets twice the share.
	Sites []Site
	// PerHost is how many of a site's clients share a host; zero puts them all on one.
	PerHost int
	// Rate is an open loop's Poisson arrivals per second, of all clients together.
	Rate float64
	// ThinkTime is a closed loop's pause after each operation.
	ThinkTime distribution.Duration
	// Operations, if not zero, stops each client after that many.
	Operations int
	// SiteLoads replace the rate, think time and workload at some sites.
	SiteLoads []SiteLoad
	// Phases replace the load at later times, in ascending order.
	Phases []Phase
}

// Load is the part of a Spec that can differ between phases and between sites.
type Load struct {
	Rate      float64
	ThinkTime distribution.Duration
	Workload  workloads.Spec
}

// SiteLoad is the load of one site's clients.
type SiteLoad struct {
	Site Site
	Load
	// HasOwnRate makes Rate that of this site's clients, and not of all clients.
	HasOwnRate bool
}

// Phase is the load from one time on.
type Phase struct {
	// At counts from the end of the warm-up.
	At time.Duration
	// Label lists what the phase changes, for charts.
	Label string
	Load
	SiteLoads []SiteLoad
}

// SiteOf returns the site of a client.
func (c *Clients) SiteOf(id protocols.ClientID) Site { return c.Sites[int(id)%len(c.Sites)] }

// DistinctSites returns Sites without repetitions, in order of first appearance.
func (c *Clients) DistinctSites() (sites []Site) {
	for _, site := range c.Sites {
		if !slices.Contains(sites, site) {
			sites = append(sites, site)
		}
	}
	return sites
}

// CountAt returns the number of clients at a site.
func (c *Clients) CountAt(site Site) (count int) {
	for i, other := range c.Sites {
		if other == site {
			count += (c.Count - i + len(c.Sites) - 1) / len(c.Sites)
		}
	}
	return count
}

// ListPhases returns every phase. Phase 0 is the Spec's own load, and includes the warm-up.
func (s *Spec) ListPhases() []Phase {
	c := &s.Clients
	first := Phase{At: -s.Warmup, Load: Load{c.Rate, c.ThinkTime, s.Workload}, SiteLoads: c.SiteLoads}
	return append([]Phase{first}, c.Phases...)
}

// DescribeLoad returns the load as a workloads.Source gets it, for a run in one process.
func (s *Spec) DescribeLoad() *workloads.Run {
	c := &s.Clients
	run := &workloads.Run{
		Seed: s.Seed, ClientCount: c.Count, IsOpenLoop: c.Mode == OpenLoop,
		End: s.Warmup + s.Duration, MaxOperations: c.Operations, ProcessCount: 1,
	}
	sites, phases := c.DistinctSites(), s.ListPhases()
	for _, site := range c.Sites {
		run.ClientSites = append(run.ClientSites, slices.Index(sites, site))
	}
	for _, site := range sites {
		var periods []workloads.Period
		for _, phase := range phases {
			load, clientCount := phase.Load, c.Count
			if i := slices.IndexFunc(phase.SiteLoads, func(l SiteLoad) bool { return l.Site == site }); i >= 0 {
				load = phase.SiteLoads[i].Load
				if phase.SiteLoads[i].HasOwnRate {
					clientCount = max(c.CountAt(site), 1)
				}
			}
			// The protocol decides the shards, and whether single operations become transactions.
			transactions := &load.Workload.Transactions
			transactions.Shards = s.Workload.Transactions.Shards
			if transactions.Size == 0 {
				transactions.Size = s.Workload.Transactions.Size
			}
			periods = append(periods, workloads.Period{
				Start: s.Warmup + phase.At, Rate: load.Rate / float64(clientCount),
				ThinkTime: load.ThinkTime, Spec: load.Workload,
			})
		}
		run.Sites = append(run.Sites, periods)
	}
	return run
}

// ExpectedArrivals returns the mean number of an open loop's arrivals between two times, which
// count from the start of the warm-up. It is 0 in a closed loop.
func (s *Spec) ExpectedArrivals(from, to time.Duration) (count float64) {
	run := s.DescribeLoad()
	if trace := s.Workload.Trace; trace.Path != "" {
		return float64(trace.RequestCount) * float64(to-from) / float64(run.End)
	}
	for i, site := range s.Clients.DistinctSites() {
		end := to
		for _, period := range slices.Backward(run.Sites[i]) {
			overlap := max(end-max(period.Start, from), 0)
			count += float64(period.Rate * float64(s.Clients.CountAt(site)) * overlap.Seconds())
			end = min(end, period.Start)
		}
	}
	return count
}
