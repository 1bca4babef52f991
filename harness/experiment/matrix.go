package experiment

import (
	"cmp"
	"strings"

	"github.com/quorumlab/quorumlab/harness/internal/matrix"
	"github.com/quorumlab/quorumlab/harness/trial"
)

// FiveRegions names the built-in matrix.
const FiveRegions = "five-regions"

// fiveRegions holds mean RTTs between AWS regions, rounded to the millisecond,
// as the fantoch project (github.com/vitorenesduarte/fantoch) measured them in June 2020.
const fiveRegions = `site,us-east-1,us-west-2,eu-west-1,ap-northeast-1,sa-east-1
us-east-1,0.2,73,71,152,113
us-west-2,,0.2,127,101,180
eu-west-1,,,0.2,204,184
ap-northeast-1,,,,0.2,268
sa-east-1,,,,,0.2
`

const maxRTT = matrix.MaxRTT

// LoadMatrix reads the built-in matrix or a file. A pair of sites that the file does not
// measure has trial.MissingRTT.
func LoadMatrix(name string) (trial.Network, error) {
	if strings.EqualFold(name, FiveRegions) {
		return ParseMatrix(fiveRegions)
	}
	content, err := readText(name)
	if err != nil {
		return trial.Network{}, err
	}
	n, err := ParseMatrix(content)
	return n, wrapLineError(name, err)
}

// ParseMatrix is LoadMatrix for a file's content. Errors are *units.LineError.
func ParseMatrix(content string) (trial.Network, error) { return matrix.Parse(content) }

// FormatMatrix writes a network's RTTs as ParseMatrix reads them.
func FormatMatrix(n trial.Network) string { return matrix.Format(n) }

// checkMatrix refuses a setup that needs an RTT that the matrix lacks.
func (s *setup) checkMatrix() error {
	a, b, found := s.FindMissingRTT()
	if !found {
		return nil
	}
	return cmp.Or(s.tree.get("network.matrix"), s.tree).errorf("network.matrix",
		"no RTT between %s and %s, which exchange messages; give one above 0 in either direction, "+
			"or choose other sites in cluster.replicas and clients.sites", s.Network.Sites[a], s.Network.Sites[b])
}
