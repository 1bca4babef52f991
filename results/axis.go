package results

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/quorumlab/quorumlab/protocols/units"
)

// Axis describes a swept key.
type Axis struct {
	Key   string `json:"key"`
	Label string `json:"label"`
	Unit  string `json:"unit,omitempty"`
	// Values maps the text of each swept value to its number in Unit. It is nil if the values
	// are categories.
	Values map[string]float64 `json:"values,omitempty"`
}

// Axis returns the description of a swept key, given the values that the runs have for it.
func (s *Study) Axis(key string, values []string) Axis {
	if index := slices.IndexFunc(s.AxisInfo, func(a Axis) bool { return a.Key == key }); index >= 0 {
		return s.AxisInfo[index]
	}
	return InferAxis(key, values)
}

// untypedAxisLabels names the keys of manifests that were stored without AxisInfo.
var untypedAxisLabels = map[string]string{
	"workload.conflict":                 "share on the hot key",
	"workload.skew":                     "Zipf skew",
	"workload.reads":                    "share of reads",
	"workload.value_size":               "value size",
	"workload.keys":                     "keys",
	"workload.transactions.cross_shard": "cross-shard share",
	"clients.rate":                      "offered ops/s",
	"clients.count":                     "clients",
	"clients.sites":                     "clients' site",
	"cluster.replicas":                  "replicas",
	"network.rtt":                       "RTT",
	"disk.fsync":                        "fsync time",
	"cpu_scale":                         "factor on CPU costs",
	"options.gc_delay":                  "garbage-collection delay",
	"faults.0.for":                      "length of the fault",
}

// InferAxis describes a swept key that has no declared type, from the text of its values: a key
// of a manifest stored without AxisInfo, a protocol option or a fault parameter.
func InferAxis(key string, values []string) Axis {
	words := strings.NewReplacer("options.", "", ".", " ", "_", " ").Replace(key)
	axis := Axis{Key: key, Label: cmp.Or(untypedAxisLabels[key], words)}
	parsers := []struct {
		unit  string
		parse func(string) (float64, error)
	}{
		{"", func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }},
		{"%", func(s string) (float64, error) {
			fraction, err := units.ParseFraction(s)
			return 100 * fraction, err
		}},
		{"ms", func(s string) (float64, error) {
			duration, err := units.ParseDuration(s)
			return Milliseconds(duration), err
		}},
		{"bytes", func(s string) (float64, error) {
			size, err := units.ParseBytes(s)
			return float64(size), err
		}},
	}
	for _, parser := range parsers {
		numbers := map[string]float64{}
		for _, text := range values {
			x, err := parser.parse(text)
			if err != nil || !(x >= 0) || math.IsInf(x, 0) {
				numbers = nil
				break
			}
			numbers[text] = x
		}
		if numbers != nil {
			axis.Unit, axis.Values = parser.unit, numbers
			break
		}
	}
	return axis
}
