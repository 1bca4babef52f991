package workloads

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/quorumlab/quorumlab/protocols/distribution"
	"github.com/quorumlab/quorumlab/protocols/units"
)

// ycsbSkew is the exponent of all of YCSB's Zipf distributions.
const ycsbSkew = 0.99

// ycsbCore holds the core workloads of the Yahoo! Cloud Serving Benchmark
// (Cooper et al., SoCC 2010), as its properties.
var ycsbCore = map[string]string{
	"a": "readproportion=0.5\nupdateproportion=0.5\nrequestdistribution=zipfian",
	"b": "readproportion=0.95\nupdateproportion=0.05\nrequestdistribution=zipfian",
	"c": "readproportion=1\nupdateproportion=0\nrequestdistribution=zipfian",
	"d": "readproportion=0.95\nupdateproportion=0\ninsertproportion=0.05\nrequestdistribution=latest",
	"e": "readproportion=0\nupdateproportion=0\nscanproportion=0.95\ninsertproportion=0.05\n" +
		"requestdistribution=zipfian\nmaxscanlength=100",
	"f": "readproportion=0.5\nupdateproportion=0\nreadmodifywriteproportion=0.5\nrequestdistribution=zipfian",
}

// YCSB returns one of the core workloads, named a to f or workloada to workloadf.
func YCSB(name string) (Spec, bool) {
	text, ok := ycsbCore[strings.TrimPrefix(strings.ToLower(name), "workload")]
	if !ok {
		return Spec{}, false
	}
	spec, err := ReadYCSB(text)
	return spec, err == nil
}

// ycsbIgnored are properties of YCSB that do not affect the sequence of operations.
var ycsbIgnored = []string{
	"operationcount", "table", "threadcount", "target", "maxexecutiontime", "measurementtype", "dataintegrity",
	"zeropadding", "fieldnameprefix", "readallfieldsbyname", "fieldlengthhistogram", "exporter", "exportfile", "db",
	"core_workload_insertion_retry_limit", "core_workload_insertion_retry_interval",
}

// ycsbProperties holds the properties of YCSB's CoreWorkload that Spec has no field for.
type ycsbProperties struct {
	Spec
	updates                                    float64
	recordCount, insertCount                   int
	readAllFields, isFieldLengthConstant       bool
	exponentialPercentile, exponentialFraction float64
	// lines holds the line that set each property.
	lines map[string]int
}

func (p *ycsbProperties) setters() map[string]func(string) error {
	fields := &p.Fields
	weight := func(target *float64) func(string) error { return numberSetter(target, 0, 1e9) }
	return map[string]func(string) error{
		"workload":                  requireCoreWorkload,
		"readproportion":            weight(&p.Reads),
		"updateproportion":          weight(&p.updates),
		"insertproportion":          weight(&p.Inserts),
		"scanproportion":            weight(&p.Scans),
		"readmodifywriteproportion": weight(&p.Increments),
		"recordcount":               countSetter(&p.recordCount, 0, MaxKeys),
		"insertstart":               countSetter(&p.FirstKey, 0, MaxKeys),
		"insertcount":               countSetter(&p.insertCount, 1, MaxKeys),
		"insertorder":               enumSetter(&p.IsInsertOrderHashed, map[string]bool{"hashed": true, "ordered": false}),
		"fieldcount":                countSetter(&fields.Count, 1, MaxValueSize),
		"fieldlength":               countSetter(&fields.Length.Max, 1, MaxValueSize),
		"minfieldlength":            countSetter(&fields.Length.Min, 0, MaxValueSize),
		"readallfields":             units.NewSetter(&p.readAllFields, units.ParseBool),
		"writeallfields":            units.NewSetter(&fields.WriteAll, units.ParseBool),
		"minscanlength":             countSetter(&p.MinScanLength, 1, MaxScanLength),
		"maxscanlength":             countSetter(&p.ScanLength, 1, MaxScanLength),
		"scanlengthdistribution":    enumSetter(&p.IsScanLengthZipfian, map[string]bool{"uniform": false, "zipfian": true}),
		"hotspotdatafraction":       units.NewSetter(&p.HotKeys, units.ParseFraction),
		"hotspotopnfraction":        units.NewSetter(&p.HotOps, units.ParseFraction),
		"exponential.percentile":    numberSetter(&p.exponentialPercentile, 1, 99.9999),
		"exponential.frac":          numberSetter(&p.exponentialFraction, 1e-9, 1),
		"requestdistribution": enumSetter(&p.Distribution, map[string]Distribution{
			"uniform": Uniform, "zipfian": Scrambled, "latest": Latest, "hotspot": Hotspot,
			"sequential": Sequential, "exponential": Exponential,
		}),
		"fieldlengthdistribution": func(text string) error {
			i, err := units.ParseName(text, []string{"constant", "uniform", "zipfian"})
			p.isFieldLengthConstant, fields.Length.IsZipfian = i == 0, i == 2
			return err
		},
	}
}

// ReadYCSB reads a workload file of YCSB, with YCSB's defaults for absent properties, except that
// recordcount is 1,000. A read-modify-write becomes one increment. Errors are *units.LineError.
func ReadYCSB(text string) (Spec, error) {
	properties, err := units.ParseProperties(text)
	if err != nil {
		return Spec{}, err
	}
	p := ycsbProperties{
		Spec: Default(), updates: 0.05, recordCount: 1000, readAllFields: true, isFieldLengthConstant: true,
		exponentialPercentile: 95, exponentialFraction: 0.8571428571, lines: map[string]int{},
	}
	p.Reads, p.MinScanLength, p.ScanLength, p.IsInsertOrderHashed = 0.95, 1, 1000, true
	p.Fields = Fields{Count: 10, Length: Range{Min: 1, Max: 100}}
	p.YCSB = "# YCSB workload\n" // a second line tells inline properties from a file name
	setters := p.setters()
	// Another workload class has other properties, so the class is checked first.
	isClass := func(property units.Property) bool { return strings.EqualFold(property.Key, "workload") }
	if i := slices.IndexFunc(properties, isClass); i > 0 {
		properties = slices.Concat(properties[i:i+1], properties[:i], properties[i+1:])
	}
	for _, property := range properties {
		key := strings.ToLower(property.Key)
		if set := setters[key]; set != nil {
			p.lines[key] = property.Line
			p.YCSB += key + "=" + property.Value + "\n"
			err = set(property.Value)
		} else if closest, isSimilar := units.FindClosestName(key, slices.Sorted(maps.Keys(setters))); isSimilar {
			// Unknown keys belong to database bindings, but a misspelling would silently leave a default.
			if !slices.Contains(ycsbIgnored, key) {
				err = fmt.Errorf("no such property; did you mean %q?", closest)
			}
		}
		if err != nil {
			return Spec{}, &units.LineError{Line: property.Line, Err: fmt.Errorf("%s: %w", property.Key, err)}
		}
	}
	if err := p.resolve(); err != nil {
		return Spec{}, err
	}
	return p.Spec, nil
}

// resolve checks the properties against each other, and derives the rest of the Spec.
func (p *ycsbProperties) resolve() error {
	errorAt := func(key, format string, args ...any) error {
		return &units.LineError{Line: max(p.lines[key], 1), Err: fmt.Errorf(format, args...)}
	}
	length := &p.Fields.Length
	if p.isFieldLengthConstant {
		length.Min = length.Max
	}
	p.recordCount = cmp.Or(p.recordCount, math.MaxInt32) // as YCSB reads 0
	p.Keys = cmp.Or(p.insertCount, p.recordCount-p.FirstKey)
	total := p.Reads + p.updates + p.Inserts + p.Scans + p.Increments
	switch {
	case len(p.lines) == 0:
		return errorAt("", "no property of a YCSB workload, such as readproportion=0.5, is set")
	case total == 0:
		return errorAt("readproportion", "all proportions are 0; set one, such as readproportion=1")
	case p.Fields.Count*length.Max > MaxValueSize:
		return errorAt("fieldlength", "fieldcount (%d) × fieldlength (%d) is over the limit of %d bytes",
			p.Fields.Count, length.Max, MaxValueSize)
	case length.Min > length.Max:
		return errorAt("minfieldlength", "minfieldlength (%d) is above fieldlength (%d)", length.Min, length.Max)
	case p.MinScanLength > p.ScanLength:
		return errorAt("minscanlength", "minscanlength (%d) is above maxscanlength (%d)", p.MinScanLength, p.ScanLength)
	case p.Keys < 1:
		return errorAt("insertstart", "insertstart (%d) must be below recordcount (%d)", p.FirstKey, p.recordCount)
	case p.FirstKey+p.Keys > p.recordCount:
		return errorAt("insertcount", "insertstart (%d) + insertcount (%d) is above recordcount (%d)",
			p.FirstKey, p.Keys, p.recordCount)
	}
	// The proportions are weights.
	p.Reads, p.Inserts, p.Scans, p.Increments = p.Reads/total, p.Inserts/total, p.Scans/total, p.Increments/total
	if p.followsInserts() {
		p.FirstKey, p.Keys = 0, p.recordCount // these distributions ignore the key range
	}
	if p.Distribution == Exponential {
		// exponential.percentile of the operations go to the newest exponential.frac of the records.
		p.MeanKeyAge = float64(p.recordCount) * p.exponentialFraction / -distribution.Log(1-p.exponentialPercentile/100)
	}
	meanLength := length.mean()
	meanSize := func(allFields bool) int {
		if allFields {
			return int(math.Round(meanLength * float64(p.Fields.Count)))
		}
		return int(math.Round(meanLength))
	}
	p.ValueSize, p.RecordSize = distribution.Constant(meanSize(p.Fields.WriteAll)), meanSize(p.readAllFields)
	return nil
}

// requireCoreWorkload accepts the class under both of YCSB's package names.
func requireCoreWorkload(class string) error {
	if !strings.EqualFold(class[strings.LastIndex(class, ".")+1:], "CoreWorkload") {
		return fmt.Errorf("%q is not the core workload; only site.ycsb.workloads.CoreWorkload is supported", class)
	}
	return nil
}

func numberSetter(target *float64, minValue, maxValue float64) func(string) error {
	return func(text string) (err error) {
		*target, err = strconv.ParseFloat(text, 64)
		if err != nil || !(*target >= minValue && *target <= maxValue) {
			return fmt.Errorf("%q is not a number from %g to %g", text, minValue, maxValue)
		}
		return nil
	}
}

func countSetter(target *int, minValue, maxValue int) func(string) error {
	return units.NewSetter(target, units.WithRange(minValue, maxValue, units.ParseCount))
}

func enumSetter[T any](target *T, values map[string]T) func(string) error {
	return func(text string) error {
		names := slices.Sorted(maps.Keys(values))
		i, err := units.ParseName(text, names)
		*target = values[names[i]]
		return err
	}
}
