package experiment

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

const (
	maxFrameBytes    = 16 << 20
	maxCores         = 1024
	minPauseInterval = 100 * time.Microsecond
)

func (s *setup) machineFields() []field {
	disk, machine := &s.Disk, &s.Machine
	return []field{
		{
			path: "machine.cores", value: countRange(1, maxCores).bind(&machine.Cores), defaultText: "4", label: "cores",
			caption: func() string {
				isShown := s.runtime == trial.Sim && !machine.Shared && s.CPU != trial.Costs{}
				return formatIf(isShown, "%d-core hosts", machine.Cores)
			},
		},
		{
			path: "machine.shared", value: boolType.bind(&machine.Shared),
			caption: func() string {
				return formatIf(s.runtime == trial.Sim && machine.Shared, "all hosts on %d cores", machine.Cores)
			},
			captionRequires: []string{"machine.cores"},
		},
		{
			path: "machine.batch_frames", value: countRange(1, trial.BatchMessages).bind(&machine.BatchFrames),
			defaultText: strconv.Itoa(trial.BatchFrames), label: "frames in a batch",
			omit: func() bool { return machine.BatchFrames == 0 },
		},
		{
			path: "machine.frame_bytes", value: bytesRange(1, maxFrameBytes).bind(&machine.FrameBytes),
			defaultText: strconv.Itoa(trial.FrameBytes), label: "size of a full frame",
			omit: func() bool { return machine.FrameBytes == 0 },
		},
		{
			path: "machine.pauses", value: bindPauses(&machine.Pauses),
			caption: func() string {
				return formatIf(s.runtime == trial.Sim && machine.Pauses.Every > 0, "pauses every %v", machine.Pauses.Every)
			},
		},
		{
			path: "disk.durable", value: boolType.bind(&disk.Durable), defaultText: "true",
			caption: func() string { return formatIf(!disk.Durable, "no fsync") },
		},
		{
			path: "disk.fsync", value: bindDistribution(durationType, &disk.Fsync), label: "fsync time",
			caption: func() string {
				return formatIf(s.runtime == trial.Sim && disk.Durable, "fsync %s", describeDistribution(disk.Fsync))
			},
			captionRequires: []string{"disk.durable"},
		},
		{path: "disk.bandwidth", value: bandwidthType(8).bind(&disk.Bandwidth)},
		{
			path: "cpu", value: binding{decode: s.decodeCPU, encode: s.encodeCPU},
			caption: func() string { return formatIf(s.runtime == trial.Sim && s.CPU == trial.Costs{}, "free CPU") },
		},
		{
			path: "cpu_scale", value: numberRange(0, 1000).bind(&s.cpuScale), defaultText: "1",
			label: "factor on CPU costs",
			resolve: func(*node) error {
				s.CPU = s.CPU.Scaled(s.cpuScale)
				return nil
			},
			omit: func() bool { return true }, // the encoded costs include it
		},
	}
}

// cost is one key of the mapping under `cpu`.
type cost struct {
	key      string
	variable *time.Duration
}

// listCosts returns the costs that make a complete model by themselves, and the
// ones that refine it.
func (s *setup) listCosts() (basic, extra []cost) {
	c := &s.CPU
	basic = []cost{
		{"batch", &c.Batch}, {"frame", &c.Frame}, {"message", &c.Message},
		{"kilobyte", &c.Kilobyte}, {"command", &c.Command},
	}
	return basic, []cost{{"entry", &c.Entry}, {"operation", &c.Operation}, {"sync", &c.Sync}}
}

var costType = durationRange(0, time.Second)

// decodeCosts reads a mapping of costs that may also have otherKeys. A cost that is absent
// keeps its default, but a mapping with all basic costs takes nothing from the defaults.
func (s *setup) decodeCosts(n *node, path string, otherKeys bindings) error {
	basic, extra := s.listCosts()
	if !slices.ContainsFunc(basic, func(c cost) bool { return !n.has(c.key) }) {
		s.CPU = trial.Costs{}
	}
	keys := bindings{}
	maps.Copy(keys, otherKeys)
	for _, c := range slices.Concat(basic, extra) {
		keys[c.key] = costType.bind(c.variable)
	}
	return keys.decode(n, path)
}

func (s *setup) encodeCosts() *node {
	n := newMapping()
	basic, extra := s.listCosts()
	for _, c := range slices.Concat(basic, extra) {
		n = n.with(c.key, costType.bind(c.variable).encode())
	}
	return n
}

func (s *setup) encodeCPU() *node {
	if s.CPU == (trial.Costs{}) {
		return newScalar("free")
	}
	return s.encodeCosts()
}

func (s *setup) decodeCPU(n *node) error {
	switch {
	case n.kind == mapping:
		return s.decodeCosts(n, "cpu", nil)
	case strings.EqualFold(n.text, "default"):
		return nil
	case strings.EqualFold(n.text, "free"):
		s.CPU = trial.Costs{}
		return nil
	}
	err := s.loader.inputs.parse(n, func(content string) error { return s.decodeProfile(content, n.text) })
	if err != nil {
		return fmt.Errorf("expected default, free or a profile from `quorumlab calibrate`: %w", err)
	}
	return nil
}

// bindPauses binds a mapping such as {every: 1s, for: 5ms}, or `none`.
func bindPauses(p *trial.Pauses) binding {
	keys := bindings{
		"every": durationRange(minPauseInterval, maxDuration).bind(&p.Every),
		"for":   bindDistribution(durationType, &p.For),
	}
	decode := func(n *node) error {
		*p = trial.Pauses{}
		if strings.EqualFold(n.text, "none") {
			return nil
		}
		if n.kind == mapping {
			if err := keys.decode(n, "machine.pauses"); err != nil {
				return err
			}
		}
		if !n.has("every") || !n.has("for") {
			return fmt.Errorf("expected none, or both every and for as in {every: 1s, for: 5ms}, not %s", n)
		}
		return nil
	}
	encode := func() *node {
		if p.Every == 0 {
			return newScalar("none")
		}
		return newMapping().with("every", keys["every"].encode()).with("for", keys["for"].encode())
	}
	return binding{decode: decode, encode: encode}
}

// describeDistribution formats a distribution for a caption: a constant, or two of its quantiles.
func describeDistribution(d distribution.Duration) string {
	if d.IsConstant() {
		return d.String()
	}
	round := func(q distribution.Quantile) time.Duration { return d.At(q).Round(time.Microsecond) }
	return fmt.Sprintf("%v (p99 %v)", round(distribution.P50), round(distribution.P99))
}
