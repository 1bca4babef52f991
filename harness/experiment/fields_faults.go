package experiment

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols/units"
)

func (s *setup) faultFields() []field {
	return []field{{path: "faults", resolve: s.resolveFaults, value: binding{encode: func() *node {
		n := newList()
		for _, f := range s.Faults {
			n.items = append(n.items, s.encodeFault(f))
		}
		return n
	}}}}
}

// faultParameter is a key of a fault, other than its kind.
type faultParameter struct {
	key   string
	value binding
	// isRequired parameters must be set. The others are encoded only if they are not zero.
	isRequired, isZero bool
}

// faultParameterKeys lists the parameters of all kinds.
var faultParameterKeys = []string{"at", "for", "every", "until", "spread", "when", "after", "one_way", "rate", "by"}

// bindFaultParameters returns the parameters that f.Kind takes.
func (s *setup) bindFaultParameters(f *fault.Fault) []faultParameter {
	optional := func(key string, value binding, isZero bool) faultParameter {
		return faultParameter{key: key, value: value, isZero: isZero}
	}
	required := func(key string, value binding) faultParameter {
		return faultParameter{key: key, value: value, isRequired: true}
	}
	parameters := []faultParameter{
		optional("at", s.offsetType(0).bind(&f.At), false),
		optional("spread", durationType.bind(&f.Spread), f.Spread == 0),
		optional("when", triggerType.bind(&f.When), f.When.Event == ""),
		optional("after", durationType.bind(&f.When.After), f.When.After == 0),
	}
	if f.Kind != fault.Transfer && f.Kind != fault.Members {
		parameters = append(parameters, optional("for", s.offsetType(1).bind(&f.For), f.For == 0))
	}
	parameters = append(parameters,
		optional("every", s.offsetType(time.Millisecond).bind(&f.Every), f.Every == 0),
		optional("until", s.offsetType(0).bind(&f.Until), f.Every == 0))
	delay := required("by", durationType.bind(&f.By))
	probability := required("rate", fractionType.bind(&f.Probability))
	oneWay := optional("one_way", boolType.bind(&f.OneWay), !f.OneWay)
	switch f.Kind {
	case fault.Cut:
		return append(parameters, oneWay)
	case fault.SlowLink:
		return append(parameters, delay, oneWay)
	case fault.Slow, fault.SlowDisk:
		return append(parameters, delay)
	case fault.SlowCPU:
		return append(parameters, required("by", factorType.bind(&f.Factor)))
	case fault.Clock:
		return append(parameters,
			optional("rate", factorType.bind(&f.Factor), f.Factor == 0), optional("by", stepType.bind(&f.By), f.By == 0))
	case fault.Loss, fault.Drop:
		return append(parameters, probability)
	case fault.Duplicate, fault.Reorder:
		return append(parameters, probability, delay)
	}
	return parameters
}

// offsetType is a duration of at least minValue, or a percentage of the measured period.
func (s *setup) offsetType(minValue time.Duration) scalarType[time.Duration] {
	t := durationType
	t.parse = units.WithRange(minValue, maxDuration, func(text string) (time.Duration, error) {
		if !strings.HasSuffix(text, "%") {
			return units.ParseDuration(text)
		}
		fraction, err := units.ParseFraction(text)
		return time.Duration(fraction * float64(s.Duration)).Round(time.Microsecond), err
	})
	return t
}

// stepType is a duration that may be negative.
var stepType = scalarType[time.Duration]{
	format: units.FormatDuration,
	parse: func(text string) (time.Duration, error) {
		magnitude, isNegative := strings.CutPrefix(text, "-")
		step, err := durationType.parse(magnitude)
		if isNegative {
			step = -step
		}
		return step, err
	},
}

var factorType = scalarType[float64]{
	toNumber: toFloat[float64],
	format:   formatDecimal,
	parse: func(text string) (float64, error) {
		factor, err := numberRange(0.001, 1e6).parse(strings.TrimSuffix(strings.ToLower(text), "x"))
		if err != nil {
			return 0, fmt.Errorf("%q is not a factor; write one such as 1.1 or 4", text)
		}
		return factor, nil
	},
}

var triggerType = scalarType[fault.Trigger]{
	format: func(t fault.Trigger) string { return strings.TrimSpace(string(t.Event) + " " + t.Message) },
	parse: func(text string) (fault.Trigger, error) {
		name, message, _ := strings.Cut(text, " ")
		events := enumType(fault.Sends, fault.Receives, fault.Persists, fault.Checkpoints, fault.Wins, fault.Leads)
		event, err := events.parse(name)
		return fault.Trigger{Event: event, Message: strings.TrimSpace(message)}, err
	},
}

func (s *setup) resolveFaults(n *node) error {
	if count := len(n.asList()); count > MaxFaults {
		return fmt.Errorf("%d are over the limit of %d", count, MaxFaults)
	}
	for _, item := range n.asList() {
		f, err := s.decodeFault(item)
		if err != nil {
			return err
		}
		s.Faults = append(s.Faults, f)
		if f.Kind == fault.Members {
			s.addSpares(f.Targets[0])
		}
	}
	return nil
}

// addSpares adds a host for each new member, at the replicas' sites round-robin.
func (s *setup) addSpares(members []fault.Target) {
	for _, t := range members {
		n, err := strconv.Atoi(strings.TrimPrefix(strings.ToLower(string(t)), "n"))
		for err == nil && n <= MaxReplicas && len(s.Replicas)+len(s.Spares) < n {
			s.Spares = append(s.Spares, s.Replicas[len(s.Spares)%len(s.Replicas)])
		}
	}
}

func (s *setup) decodeFault(n *node) (f fault.Fault, err error) {
	keys := bindings{}
	for _, key := range faultParameterKeys {
		keys[key] = binding{}
	}
	for _, kind := range fault.Kinds() {
		keys[string(kind)] = binding{decode: func(targets *node) (err error) {
			if f.Kind != "" {
				return fmt.Errorf("this fault is a %s already; give each its own line", f.Kind)
			}
			if _, err := units.ParseFraction(targets.text); err == nil && kind == fault.Loss {
				// `loss: 5%` is short for `loss: all, rate: 5%`.
				n, targets = n.with("rate", targets), newScalar(string(fault.All))
			}
			f.Kind = kind
			f.Targets, err = decodeTargets(kind, targets)
			return err
		}}
	}
	if err := keys.decode(n, "faults"); err != nil {
		return f, err
	}
	if f.Kind == "" {
		return f, n.errorf("faults", "this fault does nothing; add one such as `crash: leader`")
	}
	if err := s.decodeFaultParameters(&f, n); err != nil {
		return f, err
	}
	if f.Every > 0 && !n.has("until") {
		f.Until = s.Duration
	}
	isInstant := f.Kind == fault.Transfer || f.Kind == fault.Members || f.Kind == fault.Wipe ||
		f.Kind == fault.Clock && f.Factor == 0
	switch {
	case f.Kind == fault.Clock && !n.has("rate") && !n.has("by"):
		return f, n.errorf("faults", "clock needs `rate:` or, for a step, `by:`")
	case n.has("until") && f.Every == 0:
		return f, n.get("until").errorf("faults.until", "ends the repetitions of `every:`; add that, or use `for:`")
	case f.Every > 0 && (f.For >= f.Every || f.For == 0 && !isInstant):
		return f, n.errorf("faults.every", "needs a `for:` below %v, so that the fault ends before it repeats", f.Every)
	case f.CountOccurrences() > MaxFaults:
		return f, n.errorf("faults.every", "%d repetitions are over the limit of %d; raise it, or set `until:`",
			f.CountOccurrences(), MaxFaults)
	case n.has("after") && f.When.Event == "":
		return f, n.get("after").errorf("faults.after", "counts from a `when:`; add one, or use `at:`")
	case f.At+f.Spread > s.Duration:
		return f, n.errorf("faults.at", "%v is after the run's end at %v; lower it, or raise duration",
			f.At+f.Spread, s.Duration)
	case f.When.Event != "" && s.runtime == trial.Live:
		return f, n.wrapError("faults.when", errNeedsSimulator)
	}
	return f, nil
}

func (s *setup) decodeFaultParameters(f *fault.Fault, n *node) error {
	parameters := s.bindFaultParameters(f)
	for _, key := range faultParameterKeys {
		value, path := n.get(key), "faults."+key
		i := slices.IndexFunc(parameters, func(p faultParameter) bool { return p.key == key })
		switch {
		case value.isEmpty() && i >= 0 && parameters[i].isRequired:
			return n.errorf("faults", "%s needs `%s:`", f.Kind, key)
		case value.isEmpty():
		case i < 0:
			return value.errorf(path, "has no meaning for %s; remove it", f.Kind)
		default:
			if err := parameters[i].value.decode(value); err != nil {
				return value.wrapError(path, err)
			}
		}
	}
	return nil
}

func decodeTargets(kind fault.Kind, n *node) (groups [][]fault.Target, err error) {
	sides := []*node{n}
	isLink := kind == fault.Cut || kind == fault.SlowLink
	if isLink || kind == fault.Partition {
		sides = n.asList()
	}
	switch {
	case isLink && len(sides) != 2:
		return nil, errors.New("needs two ends, such as [n1, n2]")
	case kind == fault.Partition && len(sides) < 2:
		return nil, errors.New("needs two groups or more, such as [[n1], [n2, n3]]")
	case kind == fault.Transfer && len(n.asList()) != 1:
		return nil, errors.New("needs one replica, such as n3")
	}
	for _, side := range sides {
		var group []fault.Target
		for _, item := range side.asList() {
			target := fault.Target(item.text)
			if item.kind != scalar || target == "" {
				return nil, fmt.Errorf("%s is not a target; write one such as n3, leader or follower", item)
			}
			isRepeated := slices.Contains(slices.Concat(groups...), target)
			if kind == fault.Partition && isRepeated && !strings.EqualFold(item.text, string(fault.Follower)) {
				return nil, fmt.Errorf("%s is on two sides; put it on one", target)
			}
			group = append(group, target)
		}
		if len(group) == 0 {
			return nil, errors.New("names no host; write one such as n3")
		}
		groups = append(groups, group)
	}
	return groups, nil
}

func (s *setup) encodeFault(f fault.Fault) *node {
	sides := newList()
	for _, group := range f.Targets {
		side := newList()
		for _, target := range group {
			side.items = append(side.items, newScalar(string(target)))
		}
		if len(group) == 1 && f.Kind != fault.Members {
			side = side.items[0]
		}
		sides.items = append(sides.items, side)
	}
	if len(f.Targets) == 1 {
		sides = sides.items[0]
	}
	n := newMapping()
	for _, p := range s.bindFaultParameters(&f) {
		if !p.isZero {
			n = n.with(p.key, p.value.encode())
		}
	}
	n.entries = slices.Insert(n.entries, 1, entry{string(f.Kind), sides}) // after `at`
	return n
}
