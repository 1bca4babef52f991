package experiment

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/quorumlab/quorumlab/harness/trial"
)

// defaultProfileYAML is an output of `quorumlab calibrate`, without the keys that
// describe only the machine that it measured.
//
//go:embed default_profile.yaml
var defaultProfileYAML string

// loadDefaultProfile returns the default CPU costs and fsync distribution.
var loadDefaultProfile = sync.OnceValue(func() trial.Profile {
	var s setup
	profile, err := parseYAML(defaultProfileYAML, &source{name: "default_profile.yaml"})
	if err == nil {
		keys := bindings{"machine": {}, "fsync": bindDistribution(durationType, &s.Disk.Fsync)}
		err = s.decodeCosts(profile, "", keys)
	}
	if err != nil {
		panic(err)
	}
	return trial.Profile{CPU: s.CPU, Fsync: s.Disk.Fsync}
})

// profileKey is a key of a profile that gives the default of an experiment key.
type profileKey struct {
	name, path string
	// isSimulatedOnly marks a delay that a live run has by itself and must not add again.
	isSimulatedOnly bool
}

var profileKeys = []profileKey{
	{name: "cores", path: "machine.cores"},
	{name: "fsync", path: "disk.fsync"},
	{name: "disk_bandwidth", path: "disk.bandwidth"},
	{name: "rtt", path: "network.rtt", isSimulatedOnly: true},
	{name: "jitter", path: "network.jitter", isSimulatedOnly: true},
	{name: "pauses", path: "machine.pauses"},
}

// decodeProfile reads the output of `quorumlab calibrate`: the CPU costs, and
// defaults for other keys.
func (s *setup) decodeProfile(content, fileName string) error {
	profile, err := parseYAML(content, &source{name: fileName})
	if err != nil || profile == nil {
		return cmp.Or(err, errors.New("the profile is empty; write one with `quorumlab calibrate`"))
	}
	keys := bindings{"machine": {}} // a description of the hardware
	for _, key := range profileKeys {
		keys[key.name] = binding{decode: func(n *node) error {
			if key.isSimulatedOnly && s.runtime != trial.Sim {
				return nil
			}
			return s.setDefault(key.path, n)
		}}
	}
	return s.decodeCosts(profile, "", keys)
}

// FormatProfile returns the YAML file that an experiment's `cpu` key accepts.
func FormatProfile(p trial.Profile) string {
	s := newSetup(nil, nil)
	s.CPU, s.Machine = p.CPU, trial.Machine{Cores: p.Cores, Pauses: p.Pauses}
	s.Disk = trial.Disk{Fsync: p.Fsync, Bandwidth: p.DiskBandwidth}
	s.Network.RTT[0][0], s.Network.Jitter = p.RTT, p.Jitter

	var b strings.Builder
	b.WriteString(formatYAML(newMapping().with("machine", newScalar(p.Hardware)), nil))
	entries := s.encodeCosts().entries
	encoded := encodeFields(s.fields())
	for _, key := range profileKeys {
		if i := slices.IndexFunc(encoded, func(e entry) bool { return e.key == key.path }); i >= 0 {
			entries = append(entries, entry{key.name, encoded[i].value})
		}
	}
	for _, e := range entries {
		fmt.Fprintf(&b, "%s: %v\n", e.key, e.value)
	}
	return b.String()
}
