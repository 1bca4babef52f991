package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/quorumlab/quorumlab/results"
	"github.com/quorumlab/quorumlab/workloads"
)

func (s *setup) workloadFields() []field {
	generator := s.generatorFields()
	if w := &s.Workload; w.Trace.Path != "" || w.Source != "" {
		// These keys do not describe the requests, so they get no captions and no written defaults.
		for i := range generator {
			if generator[i].path != "workload.value_size" || w.RecordSize > 0 || w.Source != "" {
				generator[i].omit = func() bool { return true }
			}
		}
	}
	return append(s.sourceFields(listPaths(generator)), generator...)
}

// generatorFields describe the built-in generator. They can differ between phases and sites.
func (s *setup) generatorFields() []field {
	w := &s.Workload
	fields := slices.Concat(s.transactionFields(), s.operationMixFields(), s.keyFields())
	ycsb := field{
		path: "workload.ycsb", excludes: listPaths(fields), omit: func() bool { return w.YCSB == "" },
		value: binding{decode: s.decodeYCSB, encode: func() *node { return newScalar(w.YCSB) }},
	}
	return append(fields, ycsb,
		field{
			path: "workload.locality", value: fractionType.bind(&w.Locality), resolve: s.resolveLocality,
			label: "share of site-local operations", omit: func() bool { return !w.HasLocality },
			caption: func() string { return results.FormatPercent(w.Locality) + " locality" },
		},
		field{
			path: "workload.key_offset", value: fractionType.bind(&w.KeyOffset), label: "key offset",
			omit:    func() bool { return w.KeyOffset == 0 && len(s.Clients.Phases) == 0 },
			resolve: func(*node) error { return cmp.Or(s.tree.get("workload"), s.tree).wrapError("workload", w.Validate()) },
		},
	)
}

func (s *setup) resolveLocality(n *node) error {
	w := &s.Workload
	w.HasLocality = w.HasLocality || n != nil
	switch siteCount := len(s.Clients.DistinctSites()); {
	case !w.HasLocality:
	case siteCount < 2:
		return errors.New("needs clients at two sites or more; set network.matrix and clients.sites")
	case w.Keys < siteCount:
		return fmt.Errorf("needs a key for each of the %d client sites, but there are %d keys", siteCount, w.Keys)
	}
	return nil
}

func listPaths(fields []field) (paths []string) {
	for _, f := range fields {
		paths = append(paths, f.path)
	}
	return paths
}

func (s *setup) transactionFields() []field {
	w, t := &s.Workload, &s.Workload.Transactions
	omitBank := func() bool { return !t.Bank }
	omitTransactions := func() bool { return t.Bank || t.Size == 0 }
	return []field{
		{
			path: "workload.bank", excludes: []string{"workload.transactions", "workload.keys"},
			value: binding{decode: func(*node) error {
				if !t.Bank { // a later phase keeps the earlier values
					*t = workloads.Transactions{Bank: true, Size: 2, CrossShard: 1}
					w.Keys, w.Reads = 100, 0.01
				}
				return nil
			}},
		},
		{
			path: "workload.bank.accounts", value: countRange(2, workloads.MaxScanLength).bind(&w.Keys), omit: omitBank,
			caption: func() string { return fmt.Sprintf("transfers among %d accounts", w.Keys) },
		},
		{path: "workload.bank.cross_shard", value: fractionType.bind(&t.CrossShard), omit: omitBank},
		{path: "workload.transactions", value: binding{decode: func(*node) error {
			if t.Bank || t.Size == 0 {
				*t = workloads.Transactions{Size: 4, CrossShard: 1}
			}
			return nil
		}}},
		{
			path: "workload.transactions.size", value: countRange(1, workloads.MaxTransactionSize).bind(&t.Size),
			omit: omitTransactions, caption: func() string { return fmt.Sprintf("transactions of %d keys", t.Size) },
		},
		{
			path: "workload.transactions.cross_shard", value: fractionType.bind(&t.CrossShard),
			omit: omitTransactions, label: "cross-shard share",
		},
	}
}

func (s *setup) operationMixFields() []field {
	w := &s.Workload
	isTransactional := func() bool { return w.Transactions.Size > 0 }
	return []field{
		{
			path: "workload.reads", value: fractionType.bind(&w.Reads), label: "share of reads",
			caption: func() string { return results.FormatPercent(w.Reads) + " reads" },
		},
		{path: "workload.increments", value: fractionType.bind(&w.Increments), omit: isTransactional},
		{path: "workload.cas", value: fractionType.bind(&w.CAS), omit: isTransactional},
		{path: "workload.scans", value: fractionType.bind(&w.Scans), omit: isTransactional},
		{path: "workload.inserts", value: fractionType.bind(&w.Inserts), omit: isTransactional},
		{
			path: "workload.scan_length", value: countRange(1, workloads.MaxScanLength).bind(&w.ScanLength),
			omit: isTransactional,
		},
	}
}

func (s *setup) keyFields() []field {
	w := &s.Workload
	omitHotspot := func() bool { return w.Distribution != workloads.Hotspot }
	return []field{
		{
			path: "workload.keys", value: countRange(1, workloads.MaxKeys).bind(&w.Keys), label: "keys",
			omit: func() bool { return w.Transactions.Bank },
		},
		{
			path: "workload.conflict", value: fractionType.bind(&w.Conflict), label: "share on the hot key",
			excludes: []string{"workload.distribution", "workload.skew", "workload.hot_keys", "workload.hot_ops"},
			omit:     func() bool { return w.Distribution != workloads.Conflict },
			caption:  func() string { return results.FormatPercent(w.Conflict) + " on one hot key" },
		},
		{
			path: "workload.distribution", value: keyDistributionType().bind(&w.Distribution), resolve: s.resolveKeyDistribution,
			omit: func() bool { return w.Distribution == workloads.Conflict },
			caption: func() string {
				return fmt.Sprintf("%s over %s", w.Distribution, english.Plural(w.Keys, "key", ""))
			},
			captionRequires: []string{"workload.keys"},
		},
		{
			path: "workload.skew", value: numberRange(0, workloads.MaxSkew).bind(&w.Skew), label: "Zipf skew",
			resolve: func(n *node) error {
				if n != nil && !w.UsesSkew() && s.tree.get("sweep").entryIndex("workload.distribution") < 0 {
					return fmt.Errorf("has no effect on the %s distribution; remove it, or use zipf", w.Distribution)
				}
				return nil
			},
			omit:    func() bool { return !w.UsesSkew() },
			caption: func() string { return fmt.Sprintf("skew %g", w.Skew) },
		},
		{path: "workload.hot_keys", value: fractionType.bind(&w.HotKeys), omit: omitHotspot},
		{path: "workload.hot_ops", value: fractionType.bind(&w.HotOps), omit: omitHotspot},
		{
			path: "workload.value_size", value: bindDistribution(bytesRange(0, workloads.MaxValueSize), &w.ValueSize),
			label: "value size",
			resolve: func(n *node) error {
				if n != nil && w.YCSB != "" { // a phase replaces the sizes of YCSB's fields
					w.Fields, w.RecordSize = workloads.Fields{}, 0
				}
				return nil
			},
			caption: func() string {
				if !w.ValueSize.IsConstant() {
					return fmt.Sprintf("value sizes of %v bytes", w.ValueSize)
				}
				return fmt.Sprintf("%v-byte values", w.ValueSize)
			},
		},
	}
}

func keyDistributionType() scalarType[workloads.Distribution] {
	t := enumType(workloads.Uniform, workloads.Zipf, workloads.Latest, workloads.Hotspot,
		workloads.Scrambled, workloads.Sequential)
	parse := t.parse
	t.parse = func(name string) (workloads.Distribution, error) {
		if normalizeKey(name) == "zipfian" {
			return "", errors.New("write zipf for plain Zipf, or scrambled for what YCSB calls zipfian")
		}
		return parse(name)
	}
	return t
}

// resolveKeyDistribution infers an absent distribution from the parameters that are set.
func (s *setup) resolveKeyDistribution(n *node) error {
	switch {
	case n != nil:
	case s.tree.has("workload.conflict"):
		s.Workload.Distribution = workloads.Conflict
	case s.tree.has("workload.skew") && !s.Workload.UsesSkew():
		s.Workload.Distribution = workloads.Zipf
	case s.tree.has("workload.hot_keys") || s.tree.has("workload.hot_ops"):
		s.Workload.Distribution = workloads.Hotspot
	}
	return nil
}

// decodeYCSB reads inline properties, the file of that name if there is one, or a core workload.
func (s *setup) decodeYCSB(n *node) error {
	var spec workloads.Spec
	parse := func(content string) (err error) {
		spec, err = workloads.ReadYCSB(content)
		return err
	}
	var err error
	if strings.Contains(n.text, "\n") {
		err = parse(n.text)
	} else {
		err = s.loader.inputs.parse(n, parse)
	}
	if core, ok := workloads.YCSB(n.text); ok && s.loader.inputs.replacements[n] == nil {
		spec, err = core, nil
	} else if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("expected a to f, or a YCSB file: %w", err)
	}
	// A phase keeps the keys that YCSB has no property for.
	w := &s.Workload
	spec.HasLocality, spec.Locality, spec.KeyOffset, spec.Source = w.HasLocality, w.Locality, w.KeyOffset, w.Source
	*w = spec
	return err
}
