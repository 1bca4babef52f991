package experiment

import (
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/results"
)

func (s *setup) networkFields() []field {
	n := &s.Network
	return []field{
		{
			path: "network.rtt", value: durationRange(0, maxRTT).bind(&n.RTT[0][0]), label: "RTT",
			defaultText: "1ms", liveDefaultText: "0s", excludes: []string{"network.matrix"}, omit: s.hasMatrix,
			caption: func() string { return formatIf(s.runtime == trial.Sim || n.RTT[0][0] > 0, "RTT %v", n.RTT[0][0]) },
		},
		{
			path:  "network.matrix",
			value: binding{decode: s.decodeMatrix, encode: func() *node { return newScalar(FormatMatrix(*n)) }},
			omit:  func() bool { return !s.hasMatrix() },
		},
		{
			path: "network.jitter", value: bindDistribution(durationType, &n.Jitter),
			caption: func() string { return formatIf(!n.Jitter.IsZero(), "jitter %s", describeDistribution(n.Jitter)) },
		},
		{
			path: "network.bandwidth", value: bitRateType.bind(&n.Bandwidth),
			defaultText: "10Gbit/s", liveDefaultText: "unlimited",
		},
		{
			path: "network.loss", value: fractionRange(0.9).bind(&n.Loss),
			caption: func() string { return formatIf(n.Loss > 0, "%s loss", results.FormatPercent(n.Loss)) },
		},
		{
			path: "network.min_rto", value: durationRange(0, 10*time.Second).bind(&n.MinRTO),
			defaultText: trial.DefaultMinRTO.String(), label: "minimum RTO",
		},
	}
}

// decodeMatrix reads the built-in matrix, a file, or a matrix that is written inline.
func (s *setup) decodeMatrix(n *node) (err error) {
	matrix, isCached := s.loader.matrices[n]
	parse := func(content string) (err error) {
		matrix, err = ParseMatrix(content)
		return err
	}
	switch {
	case isCached:
	case strings.EqualFold(n.text, FiveRegions):
		err = parse(fiveRegions)
	case strings.Contains(n.text, "\n"):
		err = parse(n.text)
	default:
		err = s.loader.inputs.parse(n, parse)
	}
	if err != nil {
		return err
	}
	if s.isFromFirstRelease() {
		restoreZeroRTTs(matrix)
	}
	s.loader.matrices[n] = matrix
	s.Network.Sites, s.Network.RTT = matrix.Sites, matrix.RTT
	return nil
}
