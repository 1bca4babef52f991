package trial

import (
	"slices"
	"time"
)

// MissingRTT is the value in Network.RTT for two sites with no RTT in either direction.
const MissingRTT time.Duration = -1

// HasRTT reports whether the RTT between two sites is known. It is symmetric.
func (n *Network) HasRTT(a, b Site) bool { return n.RTT[a][b] != MissingRTT }

// FindMissingRTT returns two sites that exchange messages in the run and have no RTT.
func (s *Spec) FindMissingRTT() (a, b Site, found bool) {
	servers := slices.Concat(s.Replicas, s.Spares)
	for _, a := range slices.Concat(servers, s.Clients.Sites) {
		for _, b := range servers {
			if !s.Network.HasRTT(a, b) {
				return a, b, true
			}
		}
	}
	return 0, 0, false
}
