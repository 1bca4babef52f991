// Package etcdconfig reads an etcd configuration file, and gives Raft its settings. It
// models what those settings do to the protocol, and nothing of etcd's storage engine.
package etcdconfig

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
)

// etcd's limits on --election-timeout.
const (
	minElectionTicks   = 5
	maxElectionTimeout = 50 * time.Second
)

// Config holds the keys that affect the protocol.
type Config struct {
	Heartbeat, ElectionTimeout    time.Duration
	PreVote, NoFsync              bool
	SnapshotCount, CatchUpEntries int
}

// Default returns the defaults of etcd 3.7.
func Default() Config {
	return Config{
		Heartbeat: 100 * time.Millisecond, ElectionTimeout: time.Second, PreVote: true,
		SnapshotCount: 10_000, CatchUpEntries: 5000,
	}
}

// checkTimeouts returns the reason why etcd would refuse the timeouts, or nil.
func checkTimeouts(heartbeat, election time.Duration) error {
	if heartbeat < time.Millisecond || election < minElectionTicks*heartbeat || election > maxElectionTimeout {
		return fmt.Errorf("etcd needs a heartbeat (%v) of at least 1ms, and an election timeout (%v) "+
			"from %d heartbeats up to %v", heartbeat, election, minElectionTicks, maxElectionTimeout)
	}
	return nil
}

// ResolveTimeouts returns the heartbeat and the election timeout that etcd uses for the
// experiment's settings. It adds a note to o if they differ from those.
func ResolveTimeouts(o *protocols.Options, s protocols.Settings) (heartbeat, election time.Duration, err error) {
	heartbeat = s.Heartbeat
	// The experiment's default heartbeat is a third of election_min, which etcd refuses.
	if heartbeat == s.ElectionMin/3 {
		heartbeat = s.ElectionMin / minElectionTicks
	}
	heartbeat = heartbeat.Truncate(time.Millisecond)
	if err := checkTimeouts(heartbeat, s.ElectionMin); err != nil {
		return 0, 0, protocols.Refuse("heartbeat", "%w", err)
	}
	if s.ElectionMax != 2*s.ElectionMin {
		return 0, 0, protocols.Refuse("election_max", "etcd draws its timeout from election_min up to twice "+
			"that; expected %v, got %v", 2*s.ElectionMin, s.ElectionMax)
	}
	election = s.ElectionMin.Truncate(heartbeat)
	if heartbeat != s.Heartbeat || election != s.ElectionMin {
		o.Notes = append(o.Notes, fmt.Sprintf("etcd uses heartbeat %v and election timeout %v, not %v and %v: "+
			"it needs whole milliseconds, and a timeout of %d or more whole heartbeats",
			heartbeat, election, s.Heartbeat, s.ElectionMin, minElectionTicks))
	}
	return heartbeat, election, nil
}

// DeclareFile declares the option `etcd`. It sets the options that Raft and the real etcd
// share, and then those that extra returns, as pairs of name and value.
func DeclareFile(o *protocols.Options, extra func(Config) [][2]string) {
	doc := "an etcd configuration file, which sets the timeouts; absent keys have etcd's defaults"
	o.File("etcd", doc, func(content string) error {
		c, ignored, err := Parse(content)
		if err != nil {
			return err
		}
		if len(ignored) > 0 {
			o.Notes = append(o.Notes, "these etcd keys have no effect here: "+strings.Join(ignored, ", "))
		}
		timeout := c.ElectionTimeout.Truncate(c.Heartbeat)
		for _, option := range append([][2]string{
			{"heartbeat", units.FormatDuration(c.Heartbeat)},
			{"election_min", units.FormatDuration(timeout)},
			{"election_max", units.FormatDuration(2 * timeout)},
			{"pre_vote", strconv.FormatBool(c.PreVote)},
			{"snapshot_interval", strconv.Itoa(c.SnapshotCount)},
			{"retain_entries", strconv.Itoa(c.CatchUpEntries)},
		}, extra(c)...) {
			if err := o.Set(option[0], option[1]); err != nil {
				return err
			}
		}
		return nil
	})
}

// Configurable returns log, which is Raft with the option log_storage, with the options
// `etcd` and `election_ticks`. While those are unset it changes nothing.
func Configurable(log protocols.LogType) protocols.LogType {
	declare := log.Configure
	log.Configure = func(o *protocols.Options) func(protocols.Config) (protocols.LogPlan, error) {
		configure, countsTicks := declare(o), false
		o.Bool(&countsTicks, "election_ticks", false,
			"count election timeouts in heartbeat ticks as etcd does, which shortens them by one heartbeat").Fuzz()
		DeclareFile(o, func(c Config) [][2]string {
			options := [][2]string{{"election_ticks", "true"}, {"check_quorum", "true"}, {"batch_bytes", "1MiB"}}
			if c.NoFsync {
				options = append(options, [2]string{"log_storage", "unsafe"})
			}
			return options
		})
		return func(cfg protocols.Config) (protocols.LogPlan, error) {
			if countsTicks {
				heartbeat, election, err := ResolveTimeouts(o, cfg.Settings)
				if err != nil {
					return protocols.LogPlan{}, err
				}
				// etcd waits for k ticks, with k uniform in [min, max). The first tick comes after a
				// uniform fraction of a heartbeat, so the wait is uniform in [min-1, max-1) ticks.
				cfg.Heartbeat, cfg.ElectionMin, cfg.ElectionMax = heartbeat, election-heartbeat, 2*election-heartbeat
			}
			return configure(cfg)
		}
	}
	return log
}

// Parse reads etcd's YAML configuration, or lines with its flags or ETCD_ variables. It
// also returns the keys that have no effect. Errors are *units.LineError.
func Parse(content string) (c Config, ignored []string, err error) {
	properties, err := parseProperties(strings.ReplaceAll(strings.TrimPrefix(content, "\ufeff"), "\r\n", "\n"))
	if err != nil {
		return c, nil, err
	}
	c = Default()
	count := func(p *int) func(string) error {
		return units.NewSetter(p, units.WithRange(1, 1<<40, units.ParseCount))
	}
	setters := map[string]func(string) error{
		"heartbeat-interval":       units.NewSetter(&c.Heartbeat, parseMilliseconds),
		"election-timeout":         units.NewSetter(&c.ElectionTimeout, parseMilliseconds),
		"pre-vote":                 units.NewSetter(&c.PreVote, units.ParseBool),
		"unsafe-no-fsync":          units.NewSetter(&c.NoFsync, units.ParseBool),
		"snapshot-count":           count(&c.SnapshotCount),
		"snapshot-catchup-entries": count(&c.CatchUpEntries),
	}
	timeoutLine, isEtcdFile := 1, len(properties) == 0
	for _, p := range properties {
		key := strings.TrimPrefix(strings.ToLower(p.Key), "experimental-")
		set := setters[key]
		isEtcdFile = isEtcdFile || set != nil || commonKey.MatchString(key)
		switch {
		case set == nil:
			ignored = append(ignored, p.Key)
			err = checkSpelling(key, slices.Sorted(maps.Keys(setters)))
		case p.Value != "":
			err = set(p.Value)
		}
		if err != nil {
			return c, nil, &units.LineError{Line: p.Line, Err: fmt.Errorf("%s: %w", p.Key, err)}
		}
		if key == "heartbeat-interval" || key == "election-timeout" {
			timeoutLine = p.Line
		}
	}
	if !isEtcdFile {
		return c, nil, &units.LineError{Line: properties[0].Line, Err: errNoKeys}
	}
	if err := checkTimeouts(c.Heartbeat, c.ElectionTimeout); err != nil {
		return c, nil, &units.LineError{Line: timeoutLine, Err: err}
	}
	return c, ignored, nil
}

var (
	errNoKeys = errors.New("no key of etcd is set; write lines such as `election-timeout: 1000`")
	commonKey = regexp.MustCompile(`^(name$|data-dir$|listen-|initial-|advertise-|quota-|auto-compaction-)`)
	// These match a systemd environment file, and the flags of a unit file or a pod manifest.
	variablePattern = regexp.MustCompile(`^\s*(?:export\s+|Environment="?)?ETCD_(\w+)=["']?([^\s"']*)`)
	flagPattern     = regexp.MustCompile(`(?:^|[\s"'\[])--([a-z][a-z0-9-]*)(?:[= ]["']?([^-\s"'\\,][^\s"'\\,]*))?`)
	commentPattern  = regexp.MustCompile(`(^|\s)#.*`)
)

func parseProperties(content string) (properties []units.Property, err error) {
	for i, line := range strings.Split(content, "\n") {
		line = commentPattern.ReplaceAllString(line, "")
		if m := variablePattern.FindStringSubmatch(line); m != nil {
			key := strings.ReplaceAll(strings.ToLower(m[1]), "_", "-")
			properties = append(properties, units.Property{Key: key, Value: m[2], Line: i + 1})
		}
		for _, m := range flagPattern.FindAllStringSubmatch(line, -1) {
			if m[2] == "" {
				m[2] = "true"
			}
			properties = append(properties, units.Property{Key: m[1], Value: m[2], Line: i + 1})
		}
	}
	if len(properties) > 0 {
		return properties, nil
	}
	return parseYAML(content)
}

func parseYAML(content string) (properties []units.Property, err error) {
	file, err := parser.ParseBytes([]byte(content), 0)
	if err != nil {
		line := 1
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			line, err = syntax.GetToken().Position.Line, errors.New(syntax.GetMessage())
		}
		return nil, &units.LineError{Line: line, Err: err}
	}
	for _, document := range file.Docs {
		if document.Body == nil {
			continue
		}
		mapping, ok := document.Body.(*ast.MappingNode)
		if !ok {
			return nil, &units.LineError{Line: 1, Err: errNoKeys}
		}
		for _, entry := range mapping.Values {
			key, value := entry.Key.GetToken(), entry.Value.GetToken().Value
			if entry.Value.Type() == ast.NullType {
				value = ""
			}
			properties = append(properties, units.Property{Key: key.Value, Value: value, Line: key.Position.Line})
		}
	}
	return properties, nil
}

// checkSpelling refuses a key close to one that takes effect. etcd would ignore it.
func checkSpelling(key string, effective []string) error {
	const maxEditDistance, maxKeyLength = 2, 100
	for _, name := range effective {
		if len(key) <= maxKeyLength && levenshtein.ComputeDistance(key, name) <= maxEditDistance {
			return fmt.Errorf("no such key; did you mean %q?", name)
		}
	}
	return nil
}

func parseMilliseconds(text string) (time.Duration, error) {
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("expected whole milliseconds with no unit, such as 100, got %q", text)
	}
	return time.Duration(count) * time.Millisecond, nil
}
