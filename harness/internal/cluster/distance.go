package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

// sortReplicasByRTT returns the replicas in order of RTT from site. Each run of replicas with
// equal RTTs is rotated left by rotation, which spreads callers evenly over it.
func sortReplicasByRTT(spec *trial.Spec, site trial.Site, rotation int) []protocols.Host {
	getRTT := func(h protocols.Host) time.Duration { return spec.Network.RTT[site][spec.Replicas[h]] }
	replicas := make([]protocols.Host, len(spec.Replicas))
	for i := range replicas {
		replicas[i] = protocols.Host(i)
	}
	slices.SortStableFunc(replicas, func(a, b protocols.Host) int { return cmp.Compare(getRTT(a), getRTT(b)) })
	for rest := replicas; len(rest) > 0; {
		tieCount := 1
		for tieCount < len(rest) && getRTT(rest[tieCount]) == getRTT(rest[0]) {
			tieCount++
		}
		shift := rotation % tieCount
		copy(rest, slices.Concat(rest[shift:tieCount], rest[:shift]))
		rest = rest[tieCount:]
	}
	return replicas
}

// setDistances gives config the order of the replicas from each client and from each replica.
func setDistances(config *protocols.Config, spec trial.Spec) {
	config.ReplicasNearClient = func(id protocols.ClientID) []protocols.Host {
		// The rotation rises by one between consecutive clients of a site.
		site, sites := spec.Clients.SiteOf(id), spec.Clients.Sites
		rotation := int(site)
		for i := range sites {
			if sites[i] == site {
				rotation += (int(id) - i + len(sites) - 1) / len(sites)
			}
		}
		return sortReplicasByRTT(&spec, site, rotation)
	}
	config.PeersNearReplica = func(replica protocols.Host) []protocols.Host {
		replicas := sortReplicasByRTT(&spec, spec.Replicas[replica], int(replica))
		return slices.DeleteFunc(replicas, func(h protocols.Host) bool { return h == replica })
	}
}
