package trace

import "github.com/quorumlab/quorumlab/protocols"

// hostVisit is the part of a critical path from its arrival at a host to its departure.
type hostVisit struct {
	host, sender protocols.Host
	arrival      ID
	// fsyncDone is the last event of the visit in which the host learnt that its own
	// write was durable, or zero.
	fsyncDone ID
}

// countHops counts the hops of a path, whose visits are in reverse order.
func (l *Log) countHops(visits []hostVisit) (hops, wanHops int) {
	for i, v := range visits {
		hops++
		if l.crossesSites(v.sender, v.host) {
			wanHops++
		}
		// A path that returns from a replica has taken the replication branch itself.
		returned := int(v.sender) < l.Topology.Replicas && i+1 < len(visits) && visits[i+1].sender == v.host
		if v.fsyncDone == 0 || returned {
			continue
		}
		found, wan := l.findParallelRoundTrip(v)
		if found {
			hops += 2
		}
		if wan {
			wanHops += 2
		}
	}
	return hops, wanHops
}

// findParallelRoundTrip reports whether a round trip to another replica began after
// the arrival and ended before the host's own fsync. A leader replicates in parallel
// with that fsync, and the count must not depend on which of the two ends last.
func (l *Log) findParallelRoundTrip(v hostVisit) (found, wan bool) {
	for id := v.arrival + 1; id < v.fsyncDone; id++ {
		reply := l.At(id)
		if reply.Host != v.host || reply.Cause&^Flags < v.arrival {
			continue
		}
		remote := l.At(reply.Cause)
		if remote.Host == v.host || int(remote.Host) >= l.Topology.Replicas {
			continue
		}
		if remote.Cause&^Flags >= v.arrival && l.At(remote.Cause).Host == v.host {
			found, wan = true, wan || l.crossesSites(v.host, remote.Host)
		}
	}
	return found, wan
}

func (l *Log) crossesSites(a, b protocols.Host) bool {
	sites := l.Topology.Sites
	return sites != nil && sites[a] != sites[b]
}
