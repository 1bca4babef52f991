package experiment

import "github.com/quorumlab/quorumlab/harness/trial"

// isFromFirstRelease reports whether the first release stored the file, as an output directory's
// experiment or as the winner of a placement. Later releases write more keys in both.
func (s *setup) isFromFirstRelease() bool {
	if s.tree.has("protocols.0.defaults") {
		return !s.tree.has("protocols.0.defaults.notify_clients")
	}
	return s.tree.getText("name") == "winner" && !s.tree.has("network.min_rto")
}

// restoreZeroRTTs reads a matrix as the first release did. That refused a missing pair, so
// each one here was written as 0, and meant it.
func restoreZeroRTTs(n trial.Network) {
	for _, row := range n.RTT {
		for i, rtt := range row {
			if rtt == trial.MissingRTT {
				row[i] = 0
			}
		}
	}
}
