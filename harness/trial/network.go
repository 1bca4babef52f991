package trial

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// Site is an index into Network.Sites.
type Site int

// Network describes the links between hosts.
type Network struct {
	// Sites names the sites. A uniform network has one, with an empty name.
	Sites []string
	// RTT[a][b] is the round trip between hosts at sites a and b.
	RTT [][]time.Duration
	// Jitter is added to each one-way delay. A constant is the upper bound of a
	// uniform distribution from 0.
	Jitter distribution.Duration
	// Bandwidth is each host's outgoing rate in bits per second; zero is unlimited.
	Bandwidth int64
	// Loss is the probability that a packet is lost, so that TCP retransmits it.
	Loss float64
	// MinRTO is TCP's minimum retransmission timeout.
	MinRTO time.Duration
}

// DefaultMinRTO is the minimum retransmission timeout of Linux.
const DefaultMinRTO = 200 * time.Millisecond

// UniformNetwork returns a network with one RTT between any two hosts.
func UniformNetwork(rtt time.Duration) Network {
	return Network{Sites: []string{""}, RTT: [][]time.Duration{{rtt}}}
}

// TransferTime returns amount divided by rate, which is per second. A zero rate
// is unlimited.
func TransferTime(amount int, rate int64) time.Duration {
	if rate == 0 {
		return 0
	}
	return time.Duration(float64(amount) * float64(time.Second) / float64(rate))
}

// LongestRTT returns the longest round trip between a server and any other host
// of the run, with the 99th percentile of the jitter in each direction.
func (s *Spec) LongestRTT() time.Duration {
	var longest time.Duration
	for _, servers := range [][]Site{s.Replicas, s.Spares} {
		for _, a := range servers {
			for _, others := range [][]Site{s.Replicas, s.Spares, s.Clients.Sites} {
				for _, b := range others {
					longest = max(longest, s.Network.RTT[a][b], s.Network.RTT[b][a])
				}
			}
		}
	}
	return longest + 2*s.Network.Jitter.At(distribution.P99)
}

// HasZeroLatencyPath reports whether a message between a client and a server
// can take zero time.
func (s *Spec) HasZeroLatencyPath() bool {
	for _, server := range slices.Concat(s.Replicas, s.Spares) {
		for _, client := range s.Clients.Sites {
			if min(s.Network.RTT[client][server], s.Network.RTT[server][client])/2 == 0 {
				return s.CPU.Frame == 0
			}
		}
	}
	return false
}
