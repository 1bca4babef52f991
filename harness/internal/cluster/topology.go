package cluster

import "github.com/quorumlab/quorumlab/harness/internal/trace"

// TraceTopology describes the hosts to the critical-path walk.
func (c *Cluster) TraceTopology() trace.Topology {
	t := trace.Topology{Sites: make([]int, len(c.Hosts))}
	for i, host := range c.Hosts {
		t.Sites[i] = int(host.Site)
	}
	if !c.Promise.MayLoseCommits {
		t.Replicas = len(c.Servers)
	}
	return t
}
