package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/image/colornames"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/results"
)

var realType = numberRange(-1e18, 1e18)

// decodeReportKeys reads a study's charts, claims and published values.
func (l *loader) decodeReportKeys(tree *node, study *results.Study) error {
	column := columnType(l.available)
	for _, key := range []struct {
		name   string
		decode func(*node, *results.Study, scalarType[results.Column]) error
	}{{"charts", decodeChart}, {"claim", decodeClaim}, {"published", decodePublished}} {
		for _, item := range tree.get(key.name).asList() {
			if err := key.decode(item, study, column); err != nil {
				return err
			}
		}
	}
	return l.checkRelativeLabels(tree, study)
}

// checkRelativeLabels refuses a ratio to a protocol that the study does not list. --protocols may
// remove one, and then the report names the charts that it cannot draw.
func (l *loader) checkRelativeLabels(tree *node, study *results.Study) error {
	overridesProtocols := slices.ContainsFunc(l.overrides, func(e entry) bool { return e.key == "protocols" })
	if study.SensitivityOf != "" || overridesProtocols {
		return nil
	}
	var labels []string
	for _, protocol := range study.Protocols {
		labels = append(labels, protocol.Label)
	}
	for _, item := range tree.get("charts").asList() {
		if label := item.getText("relative"); label != "" && len(labels) > 0 && !slices.Contains(labels, label) {
			return item.get("relative").errorf("charts.relative", "the study has no protocol %q; %s", label,
				units.Suggest(label, labels))
		}
	}
	return nil
}

func decodeChart(n *node, study *results.Study, column scalarType[results.Column]) error {
	c := results.Chart{Kind: results.ChartLines}
	var filter [3][]string
	err := bindings{
		"kind":     enumType(results.ChartKinds()...).bind(&c.Kind),
		"y":        column.bind(&c.Y),
		"x":        stringType.bind(&c.X),
		"title":    stringType.bind(&c.Title),
		"name":     stringType.bind(&c.Name),
		"log":      boolType.bind(&c.Log),
		"relative": stringType.bind(&c.Relative),
		"by":       bindList(enumType(results.Dimensions()...), &c.By),
		"site":     bindList(stringType, &filter[0]),
		"op":       bindList(enumType(listOpNames()...), &filter[1]),
		"path":     bindList(stringType, &filter[2]),
		"xlabel":   stringType.bind(&c.XLabel),
		"ylabel":   stringType.bind(&c.YLabel),
		"xmin":     bindOptional(realType, &c.XMin),
		"xmax":     bindOptional(realType, &c.XMax),
		"ymin":     bindOptional(realType, &c.YMin),
		"ymax":     bindOptional(realType, &c.YMax),
		"width":    lengthType.bind(&c.Width),
		"height":   lengthType.bind(&c.Height),
		"labels":   bindMap(stringType, &c.Labels),
		"colors":   bindMap(colorType, &c.Colors),
	}.decode(n, "charts")
	if err != nil {
		return err
	}
	c.Y, c.Filter = cmp.Or(c.Y, c.Kind.DefaultY()), results.Filter{}
	for i, dimension := range results.Dimensions() {
		if len(filter[i]) > 0 {
			c.Filter[dimension] = filter[i]
		}
	}
	if c.X != "" && !slices.Contains(study.Axes, c.X) && study.SensitivityOf == "" {
		x, err := column.parse(c.X)
		if err != nil {
			suggestion := units.Suggest(c.X, append(slices.Clip(study.Axes), string(results.Throughput)))
			return n.errorf("charts.x", "%q is neither a swept key nor a column; %s", c.X, suggestion)
		}
		c.X = string(x)
	}
	// A sensitivity analysis takes only the column from a chart.
	if err := c.Validate(study); err != nil && study.SensitivityOf == "" {
		return cmp.Or(n.get(err.Key), n).errorf("charts."+err.Key, "%s", err.Reason)
	}
	study.Charts = append(study.Charts, c)
	return nil
}

func listOpNames() (names []string) {
	for op := range protocols.Transaction + 1 {
		names = append(names, op.String())
	}
	return names
}

// bindList binds one value of type t, or a list of them.
func bindList[T any](t scalarType[T], p *[]T) binding {
	return binding{decode: func(n *node) error {
		*p = make([]T, len(n.asList()))
		for i, item := range n.asList() {
			if err := t.bind(&(*p)[i]).decode(item); err != nil {
				return err
			}
		}
		return nil
	}}
}

// bindOptional leaves *p nil unless the key is set.
func bindOptional[T any](t scalarType[T], p **T) binding {
	return binding{decode: func(n *node) error {
		*p = new(T)
		return t.bind(*p).decode(n)
	}}
}

// bindMap binds a mapping from names to values of type t.
func bindMap[T any](t scalarType[T], p *map[string]T) binding {
	return binding{decode: func(n *node) error {
		if n.kind != mapping {
			return fmt.Errorf("expected a value for each name, as in {raft: ...}, not %s", n)
		}
		*p = map[string]T{}
		for _, e := range n.entries {
			if e.value.isEmpty() {
				return fmt.Errorf("%s has no value; put text that starts with # in quotes", e.key)
			}
			var value T
			if err := t.bind(&value).decode(e.value); err != nil {
				return err
			}
			(*p)[e.key] = value
		}
		return nil
	}}
}

var (
	colorType  = scalarType[results.Color]{parse: parseColor}
	markerType = enumType(results.Markers()...)
	lengthType = scalarType[float64]{parse: parseLength}

	colorPattern  = regexp.MustCompile(`^#?([0-9a-f]{3}|[0-9a-f]{6})$`)
	lengthPattern = regexp.MustCompile(`^([0-9.]+) ?(in|cm|mm|pt)$`)
)

// parseColor reads #rrggbb, #rgb or a colour name of SVG.
func parseColor(text string) (results.Color, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if named, ok := colornames.Map[text]; ok {
		return results.Color(fmt.Sprintf("#%02x%02x%02x", named.R, named.G, named.B)), nil
	}
	match := colorPattern.FindStringSubmatch(text)
	if match == nil {
		return "", fmt.Errorf(`%q is not a colour; write one such as "#0072b2", in quotes, or navy`, text)
	}
	digits := match[1]
	if len(digits) == 3 {
		digits = string([]byte{digits[0], digits[0], digits[1], digits[1], digits[2], digits[2]})
	}
	return results.Color("#" + digits), nil
}

// parseLength reads the width or height of a figure, and returns it in points.
func parseLength(text string) (float64, error) {
	const inch, minInches, maxInches = 72, 1, 20
	if match := lengthPattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text))); match != nil {
		amount, err := strconv.ParseFloat(match[1], 64)
		points := amount * map[string]float64{"in": inch, "cm": inch / 2.54, "mm": inch / 25.4, "pt": 1}[match[2]]
		if err == nil && points >= minInches*inch && points <= maxInches*inch {
			return points, nil
		}
	}
	return 0, fmt.Errorf("%q is not a length from %din to %din; write one such as 7in, 8.5cm or 240pt", text,
		minInches, maxInches)
}

// decodeAppearance reads the color or the marker of an item of `protocols:`.
func decodeAppearance(item *node, protocol *results.Protocol) error {
	keys := bindings{"color": colorType.bind(&protocol.Color), "marker": markerType.bind(&protocol.Marker)}
	for _, e := range item.entries {
		decode := keys[e.key].decode
		if decode != nil && e.value.isEmpty() {
			return e.value.wrapError("protocols."+e.key,
				errors.New("has no value; put text that starts with # in quotes"))
		} else if decode != nil {
			if err := decode(e.value); err != nil {
				return e.value.wrapError("protocols."+e.key, err)
			}
		}
	}
	return nil
}

func decodeClaim(n *node, study *results.Study, column scalarType[results.Column]) error {
	c := results.Claim{Y: results.P50}
	err := bindings{
		"says":     stringType.bind(&c.Says),
		"y":        column.bind(&c.Y),
		"of":       stringType.bind(&c.Of),
		"against":  stringType.bind(&c.Against),
		"at_least": realType.bind(&c.AtLeast),
		"at_most":  realType.bind(&c.AtMost),
	}.decode(n, "claim")
	study.Claims = append(study.Claims, c)
	return err
}

func decodePublished(n *node, study *results.Study, column scalarType[results.Column]) error {
	p := results.Published{Y: results.P50}
	err := bindings{
		"source":   stringType.bind(&p.Source),
		"protocol": stringType.bind(&p.Label),
		"y":        column.bind(&p.Y),
		"note":     stringType.bind(&p.Note),
		"over":     enumType(results.Statistics()...).bind(&p.Over),
		"at":       stringType.bind(&p.At),
		"relative": stringType.bind(&p.Relative),
		"values":   bindList(realType, &p.Values),
		"fitted":   boolType.bind(&p.Fitted),
	}.decode(n, "published")
	study.Published = append(study.Published, p)
	return err
}

// columnType accepts any percentile, and the columns of chartColumns.
func columnType(available []protocols.Protocol) scalarType[results.Column] {
	named := enumType(chartColumns(available)...)
	return scalarType[results.Column]{parse: func(text string) (results.Column, error) {
		if column := results.Column(strings.ToLower(strings.TrimSpace(text))); column.Quantile() > 0 {
			return column, nil
		}
		return named.parse(text)
	}}
}

// chartColumns lists the harness's columns and those that the available protocols declare.
// It covers protocols that the study lacks, so that --protocols cannot invalidate a chart.
func chartColumns(available []protocols.Protocol) []results.Column {
	columns := results.Columns()
	for _, p := range available {
		for _, metric := range p.Metrics {
			columns = append(columns, results.Column(metric))
		}
		for _, mean := range p.MeanDurations {
			columns = append(columns, results.Column(mean.Name))
		}
		for _, reason := range p.SlowPaths {
			columns = append(columns, results.SlowPath(reason))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(columns)))
}

// LoadCharts returns stored studies with their charts replaced by the `charts:` of an experiment
// file. Top-level charts apply to every study, and those under `studies:` to the study of that
// name. A study for which the file has no charts keeps its own. The `color` and `marker` of the
// file's protocols apply to the stored protocols of the same label. Errors are *Error.
func LoadCharts(path string, studies []results.Study, available []protocols.Protocol) ([]results.Study, error) {
	content, err := readText(path)
	if err != nil {
		return nil, &Error{File: path, Err: err}
	}
	root, err := parseDocument(content, &source{name: path, dir: filepath.Dir(path)})
	if err != nil {
		return nil, err
	}
	trees, err := expandStudies(root, cmp.Or(root.getText("name"), fileStem(path)), 0)
	if err != nil {
		return nil, err
	}
	studies = slices.Clone(studies)
	column, names, chartCount := columnType(available), []string{}, 0
	for i := range studies {
		study, tree := &studies[i], root
		names = append(names, study.Name)
		if j := slices.IndexFunc(trees, func(t *node) bool { return t.getText("name") == study.Name }); j >= 0 {
			tree = trees[j]
		}
		study.Protocols = slices.Clone(study.Protocols)
		for _, item := range tree.get("protocols").asList() {
			label := cmp.Or(item.getText("name"), item.getText("use"))
			hasLabel := func(p results.Protocol) bool { return strings.EqualFold(p.Label, label) }
			if j := slices.IndexFunc(study.Protocols, hasLabel); j >= 0 {
				if err := decodeAppearance(item, &study.Protocols[j]); err != nil {
					return nil, err
				}
			}
		}
		if tree.has("charts") {
			study.Charts = nil
		}
		for _, item := range tree.get("charts").asList() {
			if err := decodeChart(item, study, column); err != nil {
				return nil, err
			}
			chartCount++
		}
	}
	if chartCount == 0 {
		return nil, root.errorf("charts",
			"none is given for the stored studies (%s); add one such as `charts: [{y: p99_ms}]`",
			strings.Join(names, ", "))
	}
	return studies, nil
}
