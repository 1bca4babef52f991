package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/internal/cluster"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/workloads"
)

// timelineRepeats is how many repeats keep their metrics over time.
const timelineRepeats = 10

// point is one combination of a study's cases and swept values.
type point struct {
	tree   *node
	values results.Point
	// vary, if set, changes the decoded setup, for a sensitivity analysis.
	vary func(*setup)
}

// expandCases returns a point for each case, or the tree itself if it has none.
func (l *loader) expandCases(tree *node, study *results.Study) (points []point, err error) {
	if !tree.has("cases") {
		return []point{{tree: tree}}, nil
	}
	study.Axes = []string{results.Case}
	for _, c := range tree.get("cases").asList() {
		name := c.getText("name")
		if name == "" || slices.ContainsFunc(points, func(p point) bool { return p.values[0].Value == name }) {
			return nil, c.errorf("cases", "each case needs a name of its own, as in {name: slow disk, disk: {fsync: 5ms}}")
		}
		// The command line takes precedence over a case too.
		caseTree := tree.override(c.with("name", nil).flatten()).override(l.overrides)
		points = append(points, point{tree: caseTree, values: results.Point{{Key: results.Case, Value: name}}})
	}
	if len(points) == 0 {
		return nil, tree.get("cases").errorf("cases", "is empty; add a case or remove the key")
	}
	return points, nil
}

// expandPoints returns the cross product of the cases and the sweep, and sets the study's axes.
func (l *loader) expandPoints(tree *node, study *results.Study) ([]point, error) {
	points, err := l.expandCases(tree, study)
	if err != nil {
		return nil, err
	}
	sweep := cmp.Or(tree.get("sweep"), newMapping())
	if sweep.kind != mapping {
		return nil, sweep.errorf("sweep", "expected keys with lists, such as `workload.skew: [0.5, 0.99]`")
	}
	for _, axis := range sweep.flatten() {
		values := axis.value.asList()
		if err := validateSweep(axis.key, values, len(points)); err != nil {
			return nil, axis.value.wrapError("sweep."+axis.key, err)
		}
		var product []point
		for _, p := range points {
			for _, value := range values {
				setting := results.AxisValue{Key: axis.key, Value: value.String()}
				product = append(product, point{tree: p.tree.set(axis.key, value), values: append(slices.Clip(p.values), setting)})
			}
		}
		points = product
		study.Axes = append(study.Axes, axis.key)
		study.AxisInfo = append(study.AxisInfo, describeAxis(axis.key, values))
	}
	return points, nil
}

// describeAxis returns the label, unit and numbers of a swept key, from its row of the schema.
func describeAxis(path string, values []*node) results.Axis {
	var texts []string
	for _, value := range values {
		texts = append(texts, value.String())
	}
	axis := results.InferAxis(path, texts)
	f, hasRow := fieldsByPath[path]
	axis.Label = cmp.Or(f.label, axis.Label)
	if !hasRow || f.value.toNumber == nil {
		return axis
	}
	axis.Unit, axis.Values = f.value.unit, map[string]float64{}
	for _, text := range texts {
		number, ok := f.value.toNumber(text)
		if !ok { // a distribution, for example
			return results.Axis{Key: path, Label: axis.Label}
		}
		axis.Values[text] = number
	}
	return axis
}

func validateSweep(path string, values []*node, pointCount int) error {
	switch {
	case slices.Contains(studyKeys, path):
		return fmt.Errorf("cannot be swept; list its values under `%s:` itself", path)
	case len(values) == 0:
		return errors.New("has no values; list some, such as [1, 2]")
	case pointCount*len(values) > MaxRuns:
		return fmt.Errorf("makes more than the limit of %d runs; sweep fewer values", MaxRuns)
	}
	seen := map[string]bool{}
	for _, value := range values {
		if seen[value.String()] {
			return fmt.Errorf("lists %s twice; for repeats, set `repeats:`", value)
		}
		seen[value.String()] = true
	}
	return nil
}

// studyBuilder accumulates one study's jobs.
type studyBuilder struct {
	*loader
	study    results.Study
	jobs     []Job
	resolver defaultsResolver
	// skipped holds the labels of the protocols that do not support some point of the study.
	skipped map[string]bool
	// hasTimelineChart makes the runs keep their metrics over time, even in a sweep without faults.
	hasTimelineChart bool
}

// addStudy adds a study's jobs, and returns its tree with the defaults written out. If
// sensitivityOf names a study, this one is its sensitivity analysis.
func (l *loader) addStudy(tree *node, sensitivityOf string) (*node, error) {
	b := studyBuilder{
		loader:   l,
		study:    results.Study{Name: tree.getText("name"), About: tree.getText("about"), SensitivityOf: sensitivityOf},
		resolver: defaultsResolver{options: map[string][]*protocols.Option{}},
		skipped:  map[string]bool{},
	}
	b.hasTimelineChart = slices.ContainsFunc(tree.get("charts").asList(), func(chart *node) bool {
		return strings.EqualFold(chart.getText("kind"), string(results.ChartTimeline))
	})
	study := &b.study
	if slices.ContainsFunc(l.Studies, func(s results.Study) bool { return s.Name == study.Name }) {
		return nil, tree.errorf("studies", "two studies are called %q; rename one", study.Name)
	}
	tree, hasDefaultRate := applyDefaultOpenLoop(tree)
	if hasDefaultRate {
		l.addNotes("with faults and no `clients` section, the load is an open loop at " + defaultFaultRate +
			" ops/s; set clients.rate for another rate, or clients.count for a closed loop")
	}
	points, err := l.expandPoints(tree, study)
	if err == nil && sensitivityOf != "" {
		points, err = l.expandVariations(points, study)
	}
	if err != nil || len(points) == 0 { // a live study has no model to vary
		return nil, err
	}
	for i, p := range points {
		if err := b.addPoint(p, len(points)-i, i == 0); err != nil {
			return nil, err
		}
	}
	study.Setup = b.resolver.formatCaption(study.Axes)
	if err := l.decodeReportKeys(tree, study); err != nil {
		return nil, err
	}
	if !l.hasSeveralStudies && sensitivityOf == "" {
		l.About, study.About = study.About, ""
	}
	study.Protocols = slices.DeleteFunc(study.Protocols, func(p results.Protocol) bool { return b.skipped[p.Label] })
	if len(study.Protocols) > 0 {
		l.Studies = append(l.Studies, *study)
	}
	for _, job := range b.jobs {
		if !b.skipped[job.Label] {
			job.Number = len(l.Jobs)
			l.Jobs = append(l.Jobs, job)
		}
	}
	return b.resolver.resolve(tree), nil
}

// addPoint adds the jobs of every protocol at one point. remainingPoints includes p.
func (b *studyBuilder) addPoint(p point, remainingPoints int, isFirst bool) error {
	s, err := b.decodeSetup(p.tree)
	if err != nil {
		return err
	}
	variants, err := b.decodeVariants(p.tree)
	if err != nil {
		return err
	}
	// Extrapolating from this point refuses an oversized sweep before it is expanded.
	if runCount := len(b.Jobs) + len(b.jobs) + remainingPoints*len(variants)*s.repeats; runCount > MaxRuns {
		origin := cmp.Or(p.tree.get("sweep"), p.tree.get("repeats"), p.tree)
		return origin.errorf("", "%d runs are over the limit of %d; lower repeats or sweep fewer values", runCount, MaxRuns)
	}
	b.resolver.addPoint(s)
	if p.vary != nil {
		p.vary(s)
	}
	for _, v := range variants {
		if b.skipped[v.label] {
			continue
		}
		c, err := s.buildCluster(v)
		if err != nil && b.hasSeveralStudies && s.isUnsupported(v) {
			b.skipped[v.label] = true
			b.addNotes(fmt.Sprintf("study %s skips %s: %v", b.study.Name, v.label, errors.Unwrap(err)))
			continue
		} else if err != nil {
			return err
		}
		if err := cmp.Or(s.checkProcessCount(c, v), s.checkOperationCount(c, v.protocol)); err != nil {
			return err
		}
		b.resolver.options[v.label] = c.Options.All()
		b.addNotes(c.Options.Notes...)
		b.addNotes(s.collectWarnings(c)...)
		if !slices.ContainsFunc(b.study.Protocols, func(p results.Protocol) bool { return p.Label == v.label }) {
			protocol := results.Protocol{Label: v.label, Differences: v.describeDifferences()}
			if err := decodeAppearance(v.origin, &protocol); err != nil {
				return err
			}
			b.study.Protocols = append(b.study.Protocols, protocol)
		}
		job := Job{
			Key:      results.Key{Study: b.study.Name, Label: v.label, Runtime: results.Runtime(s.runtime), Point: p.values},
			Protocol: v.protocol, Spec: s.Spec, Remote: s.remote, PeakP99: s.peakP99,
			Diagrams: len(b.Studies) == 0 && isFirst && s.runtime == trial.Sim && s.peakP99 == 0,
		}
		job.Spec.Protocol, job.Spec.Choices = v.protocol.Name, c.Choices
		job.givenTiming, job.timingIndex = s.givenTiming, len(v.defaults)
		b.addRepeats(job, s.repeats)
	}
	return nil
}

func (b *studyBuilder) addRepeats(job Job, repeats int) {
	variesOverTime := len(job.Spec.Faults) > 0 || len(job.Spec.Clients.Phases) > 0
	needsTimeline := (variesOverTime || len(job.Point) == 0 || b.hasTimelineChart) && b.study.SensitivityOf == ""
	for repeat := range repeats {
		job.Seed = job.Spec.Seed
		job.Timeline = needsTimeline && repeat < timelineRepeats
		b.jobs = append(b.jobs, job)
		job.Spec.Seed++
		job.Diagrams = false
	}
}

// collectWarnings lists what is valid in a setup but could mislead a reader of its results.
func (s *setup) collectWarnings(c *cluster.Cluster) (warnings []string) {
	isClosedLoop := c.Clients.Mode == trial.ClosedLoop && c.Clients.Operations == 0
	if isClosedLoop && slices.ContainsFunc(c.Faults, func(f fault.Fault) bool { return f.At > 0 || f.For > 0 }) {
		warnings = append(warnings, "a closed loop sends nothing during an outage, "+
			"so its percentiles hide the faults; set clients.rate to see them")
	}
	changesReadSize := func(p workloads.Period) bool {
		return p.Spec.UpdateFraction() < 1 && p.Spec.ReadSize() != c.Workload.ReadSize()
	}
	if slices.ContainsFunc(slices.Concat(c.DescribeLoad().Sites...), changesReadSize) {
		warnings = append(warnings, fmt.Sprintf("a phase or site changes the size of updates, "+
			"but every read returns the initial workload's %d bytes", c.Workload.ReadSize()))
	}
	for _, h := range c.Hosts {
		if site := indexOfName(c.Network.Sites, h.Name); site >= 0 && trial.Site(site) != h.Site {
			return append(warnings, "the matrix has sites that are named like hosts; "+
				"in cluster.leader and in faults, such a name means the host")
		}
	}
	return warnings
}

func (l *loader) addNotes(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(l.Notes, note) {
			l.Notes = append(l.Notes, note)
		}
	}
}
