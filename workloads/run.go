package workloads

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// Run describes the load of one run to its Source.
type Run struct {
	Seed        uint64
	ClientCount int
	// Sites holds the periods of each distinct client site, in order of time from 0.
	Sites [][]Period
	// ClientSites assigns the clients to indexes of Sites, round-robin.
	ClientSites []int
	IsOpenLoop  bool
	// End is when the clients stop, from the start of the warm-up.
	End time.Duration
	// MaxOperations, unless zero, stops each client after that many.
	MaxOperations int
	// Process is the index of this process among the ProcessCount that have clients.
	Process, ProcessCount int
}

// Period is the load of each of a site's clients during one phase.
type Period struct {
	// Start counts from the start of the warm-up.
	Start time.Duration
	// Rate is one client's arrivals per second in an open loop.
	Rate float64
	// ThinkTime is the pause after each operation of a closed loop.
	ThinkTime distribution.Duration
	Spec      Spec
}

// SiteOf returns a client's index in Sites.
func (r *Run) SiteOf(client protocols.ClientID) int {
	return r.ClientSites[int(client)%len(r.ClientSites)]
}

// PeriodIndex returns the index of the period that contains the time at. The search starts at
// index from, which must not be past it.
func PeriodIndex(periods []Period, from int, at time.Duration) int {
	for from+1 < len(periods) && periods[from+1].Start <= at {
		from++
	}
	return from
}

// Arrivals is one client's Poisson process, whose rate is constant within each period.
type Arrivals struct {
	rand *protocols.Rand
	// periods starts with the current one.
	periods []Period
}

// NewArrivals returns a client's arrival process.
func (r *Run) NewArrivals(client protocols.ClientID) Arrivals {
	return Arrivals{protocols.NewRand(r.Seed, "arrivals", uint64(client)), r.Sites[r.SiteOf(client)]}
}

// NextAfter returns the arrival that follows the one at previous.
func (a *Arrivals) NextAfter(previous time.Duration) time.Duration {
	const maxGap = 1e17 // nanoseconds; keeps a tiny rate from overflowing
	for {
		a.periods = a.periods[PeriodIndex(a.periods, 0, previous):]
		gap := maxGap
		if rate := a.periods[0].Rate; rate > 0 {
			gap = min(-distribution.Log(1-a.rand.Float64())*(float64(time.Second)/rate), maxGap)
		}
		next := previous + time.Duration(gap)
		if len(a.periods) == 1 || next < a.periods[1].Start {
			return next
		}
		// The process is memoryless, so it can restart at the boundary with the new rate.
		previous = a.periods[1].Start
	}
}
