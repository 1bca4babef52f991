package experiment

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols/distribution"
	"github.com/quorumlab/quorumlab/results"
)

// sensitivityFactor is by how much a sensitivity analysis divides and multiplies a parameter.
const sensitivityFactor = 4

// variation changes one parameter of the simulator's model. It applies after defaults are
// resolved, so that derived values, such as timeouts, stay as they are.
type variation struct {
	parameter, setting string
	apply              func(*setup)
}

// listVariations returns the changes that a sensitivity analysis makes, one at a time.
func listVariations() (variations []variation) {
	addScaled := func(parameter string, scale func(s *setup, factor float64)) {
		variations = append(variations,
			variation{parameter, fmt.Sprint("÷", sensitivityFactor),
				func(s *setup) { scale(s, 1.0/sensitivityFactor) }},
			variation{parameter, fmt.Sprint("×", sensitivityFactor), func(s *setup) { scale(s, sensitivityFactor) }})
	}
	listCosts := func(s *setup) []cost {
		basic, extra := s.listCosts()
		return slices.Concat(basic, extra)
	}
	for i, c := range listCosts(&setup{}) {
		addScaled("cpu."+c.key, func(s *setup, factor float64) {
			variable := listCosts(s)[i].variable
			*variable = time.Duration(float64(*variable) * factor)
		})
	}
	addScaled("machine.cores", func(s *setup, factor float64) {
		s.Machine.Cores = min(max(int(float64(s.Machine.Cores)*factor), 1), maxCores)
	})
	addScaled("machine.batch_frames", func(s *setup, factor float64) {
		s.Machine.BatchFrames = min(max(int(float64(s.Machine.MaxBatchFrames())*factor), 1), trial.BatchMessages)
	})
	return append(variations,
		variation{"disk.fsync", "constant",
			func(s *setup) { s.Disk.Fsync = distribution.Constant(s.Disk.Fsync.Median()) }},
		variation{"disk.fsync", "wide", widenFsync},
		variation{"clients.per_host", "1", func(s *setup) { s.Clients.PerHost = 1 }},
		variation{"clients.per_host", "16", func(s *setup) { s.Clients.PerHost = 16 }})
}

// widenFsync keeps the median, and sets p10 to half of it and p99 to ten times it.
func widenFsync(s *setup) {
	median := s.Disk.Fsync.Median()
	if median == 0 || !s.Disk.Durable {
		return
	}
	// Ascending quantiles cannot be refused.
	s.Disk.Fsync, _ = distribution.FromQuantiles(map[distribution.Quantile]time.Duration{
		distribution.P10: median / 2, distribution.P50: median, distribution.P99: 10 * median,
	})
}

// expandVariations returns each simulated point as it is, and under each variation that changes it.
func (l *loader) expandVariations(points []point, study *results.Study) (varied []point, err error) {
	study.Axes = append(study.Axes, results.ParameterAxis, results.SettingAxis)
	unchanged := variation{results.UnchangedModel, "", func(*setup) {}}
	for _, p := range points {
		baseline, err := l.decodeSetup(p.tree)
		if err != nil {
			return nil, err
		}
		if baseline.runtime != trial.Sim {
			continue
		}
		for i, v := range append([]variation{unchanged}, listVariations()...) {
			changed := *baseline
			v.apply(&changed)
			if i == 0 || !reflect.DeepEqual(changed.Spec, baseline.Spec) {
				setting := results.Point{{Key: results.ParameterAxis, Value: v.parameter},
					{Key: results.SettingAxis, Value: v.setting}}
				varied = append(varied, point{tree: p.tree, values: slices.Concat(p.values, setting), vary: v.apply})
			}
		}
	}
	return varied, nil
}

// addSensitivityStudy adds the study that a resolved study's `sensitivity` key asks for, if any.
// It returns resolved, without the keys of `sensitivity` that the command line overrides.
func (l *loader) addSensitivityStudy(resolved *node) (*node, error) {
	request, name := resolved.get("sensitivity"), resolved.getText("name")
	if request.isEmpty() || len(l.Studies) == 0 || l.Studies[len(l.Studies)-1].Name != name {
		return resolved, nil
	}
	if request.kind != mapping {
		var isEnabled bool
		if err := boolType.bind(&isEnabled).decode(request); err != nil {
			return nil, request.errorf("sensitivity", "expected true, false, or keys such as {repeats: 1}: %w", err)
		}
		if !isEnabled {
			return resolved, nil
		}
	} else {
		request = l.removeOverriddenKeys(request)
		resolved = resolved.with("sensitivity", cmp.Or(request, newScalar("true")))
	}
	tree := resolved.with("claim", nil).with("published", nil)
	if request != nil {
		tree = tree.override(request.flatten())
	}
	about := fmt.Sprintf("The study %s again, with one parameter of the simulator's model changed at a time.", name)
	tree = tree.with("name", newScalar(name+"-sensitivity")).with("about", newScalar(about))
	_, err := l.addStudy(tree, name)
	return resolved, err
}

// removeOverriddenKeys gives the command line precedence over a mapping under `sensitivity`,
// except for the length and number of runs, which are what keep the analysis affordable. It
// returns nil if no key is left.
func (l *loader) removeOverriddenKeys(request *node) *node {
	remaining := newMapping()
	for _, e := range request.flatten() {
		for _, override := range l.overrides {
			if e.key == "sweep" && e.value.kind == mapping {
				e.value = e.value.with(override.key, nil)
			}
		}
		isOverridden := slices.ContainsFunc(l.overrides, func(override entry) bool { return override.key == e.key })
		if !isOverridden || slices.Contains([]string{"warmup", "duration", "repeats"}, e.key) {
			remaining = remaining.with(e.key, e.value)
		}
	}
	if remaining.isEmpty() {
		return nil
	}
	return remaining
}
