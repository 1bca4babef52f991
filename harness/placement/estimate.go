package placement

import (
	"context"
	"time"

	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

// unreachable is the RTT to a lost replica.
const unreachable = 1000 * time.Hour

// mix is an assumption about the workload: the shares of operations that meet a conflict, and
// that the leader answers by itself.
type mix struct{ conflicting, local float64 }

// listMixes returns several, so that the finalists do not depend on predicting how often the fast
// path is taken or how reads are served.
func listMixes(measuredConflicts, reads float64) []mix {
	const negligibleShare = 0.005
	mixes := []mix{{}}
	if measuredConflicts > negligibleShare {
		mixes = append(mixes, mix{conflicting: measuredConflicts}, mix{conflicting: min(2*measuredConflicts, 1)})
	}
	if reads > 0 {
		mixes = append(mixes, mix{min(measuredConflicts, 1-reads), reads})
	}
	return mixes
}

// newEstimate returns the protocol's own estimate, over all clients of c.
func newEstimate(c *cluster.Cluster, m mix, objective Objective) measureFunc {
	clientCounts := countClientsBySite(c)
	return func(_ context.Context, placed candidate, lost trial.Site) (Latencies, error) {
		fillRTTs := func(rtts []time.Duration, from trial.Site) []time.Duration {
			for i, to := range placed.sites {
				rtts[i] = (c.Network.RTT[from][to] + c.Network.RTT[to][from]) / 2
				if to == lost {
					rtts[i] = unreachable
				}
			}
			return rtts
		}
		t := protocols.Topology{Leader: placed.leader, ClientRTT: make([]time.Duration, len(placed.sites))}
		for i, from := range placed.sites {
			t.ReplicaRTT = append(t.ReplicaRTT, fillRTTs(make([]time.Duration, len(placed.sites)), from))
			t.ReplicaRTT[i][i] = 0
		}
		samples := make([]sample, 0, len(clientCounts))
		for site, count := range clientCounts {
			if count == 0 {
				continue
			}
			fillRTTs(t.ClientRTT, trial.Site(site))
			for i, share := range [...]float64{1 - m.conflicting - m.local, m.conflicting, m.local} {
				if share <= 0 {
					continue
				}
				t.Conflicting = i == 1
				latency := t.ClientRTT[t.Leader]
				if i < 2 || c.Groups == 0 {
					latency = c.EstimateLatency(t)
				}
				if latency >= unreachable {
					return blocked, nil
				}
				samples = append(samples, sample{results.Milliseconds(latency), count * share})
			}
		}
		return summarize(samples, objective), nil
	}
}
