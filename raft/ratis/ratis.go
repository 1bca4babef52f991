// Package ratis gives Raft the settings of an Apache Ratis server, from its Java
// properties or XML, as the code of Ratis 3.2 reads them. It models what those settings
// do to the protocol, and nothing of the JVM.
package ratis

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
)

const prefix = "raft.server."

// outstandingAppendsKey is the one key outside prefix that takes effect.
const outstandingAppendsKey = "raft.grpc.server.leader.outstanding.appends.max"

// unlimited is a number of entries that no run reaches.
const unlimited = 1 << 40

// settings holds the keys that take effect, under Ratis's names.
type settings struct {
	timeoutMin, timeoutMax, firstMin, firstMax, stepDownWait, deviation time.Duration
	readTimeout, waitTime, requestTimeout, retryCache                   time.Duration
	timeoutMinUnit, timeoutMaxUnit                                      time.Duration
	preVote, linearizable, lease, autoSnapshot, majorityAdd             bool
	useMemory, unsafeFlush                                              bool
	leaseRatio                                                          float64
	writeElements, writeBytes, bufferElements, bufferBytes              int
	forceSync, segment, preallocated, outstandingAppends                int
	snapshotThreshold, purgeGap, preserved, chunk, catchUpGap           int
}

func defaults() settings {
	const ms = time.Millisecond
	return settings{
		timeoutMin: 150 * ms, timeoutMax: 300 * ms,
		preVote: true, stepDownWait: 10 * time.Second, deviation: 300 * ms,
		readTimeout: 10 * time.Second, leaseRatio: 0.9, writeElements: 4096, writeBytes: 64 << 20,
		bufferBytes: 4 << 20, waitTime: ms, requestTimeout: 3000 * ms,
		forceSync: 128, segment: 32 << 20, preallocated: 4 << 20,
		snapshotThreshold: 400_000, purgeGap: 1024, chunk: 16 << 20, catchUpGap: 1000,
		retryCache: time.Minute, outstandingAppends: 8, timeoutMinUnit: ms, timeoutMaxUnit: ms,
	}
}

// setter parses the value of a key.
type setter struct {
	key string
	set func(string) error
}

// newSetters returns the keys that take effect, in the order in which they apply.
func (s *settings) newSetters() []setter {
	// A bare number has the unit of the key's default. For the first election, that is the unit
	// in which the ordinary timeout was given.
	duration := func(p, defaultUnit *time.Duration) func(string) (err error) {
		return func(text string) (err error) {
			*p, *defaultUnit, err = parseDuration(text, *defaultUnit)
			return err
		}
	}
	milliseconds := func(p *time.Duration) func(string) error { return duration(p, new(time.Millisecond)) }
	seconds := func(p *time.Duration) func(string) error { return duration(p, new(time.Second)) }
	flag := func(p *bool) func(string) error { return units.NewSetter(p, units.ParseBool) }
	count := func(p *int, minimum int) func(string) error {
		return units.NewSetter(p, units.WithRange(minimum, unlimited, units.ParseCount))
	}
	size := func(p *int) func(string) error { return units.NewSetter(p, units.WithRange(1, 1<<30, parseSize)) }
	setters := []setter{
		{"rpc.timeout.min", duration(&s.timeoutMin, &s.timeoutMinUnit)},
		{"rpc.timeout.max", duration(&s.timeoutMax, &s.timeoutMaxUnit)},
		{"rpc.first-election.timeout.min", duration(&s.firstMin, &s.timeoutMinUnit)},
		{"rpc.first-election.timeout.max", duration(&s.firstMax, &s.timeoutMaxUnit)},
		{"rpc.request.timeout", milliseconds(&s.requestTimeout)},
		{"leaderelection.pre-vote", flag(&s.preVote)},
		{"leaderelection.leader.step-down.wait-time", seconds(&s.stepDownWait)},
		{"leaderelection.member.majority-add", flag(&s.majorityAdd)},
		{"sleep.deviation.threshold", milliseconds(&s.deviation)},
		{"read.option", func(text string) error {
			i, err := units.ParseName(text, []string{"DEFAULT", "LINEARIZABLE"})
			s.linearizable = i == 1
			return err
		}},
		{"read.timeout", seconds(&s.readTimeout)},
		{"read.leader.lease.enabled", flag(&s.lease)},
		{
			"read.leader.lease.timeout.ratio",
			units.NewSetter(&s.leaseRatio, units.WithRange(0.001, 0.999, units.ParseFraction)),
		},
		{"write.element-limit", count(&s.writeElements, 1)},
		{"write.byte-limit", size(&s.writeBytes)},
		{"log.appender.buffer.element-limit", count(&s.bufferElements, 0)},
		{"log.appender.buffer.byte-limit", size(&s.bufferBytes)},
		{"log.appender.wait-time.min", milliseconds(&s.waitTime)},
		{"log.appender.snapshot.chunk.size.max", size(&s.chunk)},
		{"log.use.memory", flag(&s.useMemory)},
		{"log.unsafe-flush.enabled", flag(&s.unsafeFlush)},
		{"log.force.sync.num", count(&s.forceSync, 1)},
		{"log.segment.size.max", size(&s.segment)},
		{"log.preallocated.size", size(&s.preallocated)},
		{"log.purge.gap", count(&s.purgeGap, 0)},
		{"log.purge.preservation.log.num", count(&s.preserved, 0)},
		{"snapshot.auto.trigger.enabled", flag(&s.autoSnapshot)},
		{"snapshot.auto.trigger.threshold", count(&s.snapshotThreshold, 1)},
		{"staging.catchup.gap", count(&s.catchUpGap, 0)},
		{"retrycache.expire-time", seconds(&s.retryCache)}, // the spelling in Ratis's manual
		{"retrycache.expirytime", seconds(&s.retryCache)},
	}
	for i := range setters {
		setters[i].key = prefix + setters[i].key
	}
	return append(setters, setter{outstandingAppendsKey, count(&s.outstandingAppends, 1)})
}

// toOptions turns the settings into our options.
func (s *settings) toOptions() map[string]string {
	duration, number, flag := units.FormatDuration, strconv.Itoa, strconv.FormatBool
	mode, storage, snapshots, batch := protocols.ReadLocal, onDisk, unlimited, unlimited
	if s.linearizable && s.lease {
		mode = protocols.ReadLease
	} else if s.linearizable {
		mode = protocols.ReadIndex
	}
	if s.useMemory {
		storage = inMemory
	} else if s.unsafeFlush {
		storage = unsafeFlush
	}
	if s.autoSnapshot {
		snapshots = s.snapshotThreshold
	}
	if s.bufferElements > 0 {
		batch = s.bufferElements
	}
	return map[string]string{
		"election_min": duration(s.timeoutMin), "election_max": duration(s.timeoutMax),
		"first_election_min": duration(s.firstMin), "first_election_max": duration(s.firstMax),
		"heartbeat": duration(s.timeoutMin / 2), "poll_election_timer": "true",
		"pre_vote": flag(s.preVote), "step_down_wait": duration(s.stepDownWait), "oversleep": duration(s.deviation),
		"read_mode": string(mode), "read_timeout": duration(s.readTimeout),
		// This is the drift for which our lease is that share of the shortest timeout.
		"max_drift":     strconv.FormatFloat((1-s.leaseRatio)/(1+s.leaseRatio), 'g', -1, 64),
		"admit_entries": number(s.writeElements), "admit_bytes": number(s.writeBytes),
		"batch_size": number(batch), "batch_bytes": number(s.bufferBytes), "batch_interval": duration(s.waitTime),
		"window_messages": number(s.outstandingAppends), "resend_after": duration(s.requestTimeout),
		"log_storage": string(storage), "flush_entries": number(s.forceSync), "commit_after_flush": "true",
		"segment_bytes": number(s.segment), "preallocate": number(s.preallocated),
		"snapshot_interval": number(snapshots), "snapshot_chunk": number(s.chunk),
		"purge_gap": number(s.purgeGap), "retain_entries": number(s.preserved),
		"catch_up_gap": number(s.catchUpGap), "minority_add": flag(!s.majorityAdd),
		"session_expiry": duration(s.retryCache),
	}
}

// selectProperties returns the last property for each of keys, and the names of the others.
func selectProperties(all []units.Property, keys []string) (map[string]units.Property, []string, error) {
	selected, ignored, hasRatisKey := map[string]units.Property{}, map[string]bool{}, false
	for _, p := range all {
		embedding, name := splitKey(p.Key)
		hasRatisKey = hasRatisKey || strings.HasPrefix(name, "raft.")
		earlier, repeated := selected[name]
		earlierEmbedding, _ := splitKey(earlier.Key)
		var err error
		switch {
		case !slices.Contains(keys, name):
			ignored[p.Key], err = true, checkSpelling(name, keys)
		case repeated && embedding != earlierEmbedding && p.Value != earlier.Value:
			err = fmt.Errorf("%s contradicts %s=%s on line %d; keep the keys of one Ratis server",
				p.Value, earlier.Key, earlier.Value, earlier.Line)
		default:
			selected[name] = p
		}
		if err != nil {
			return nil, nil, &units.LineError{Line: p.Line, Err: fmt.Errorf("%s: %w", p.Key, err)}
		}
	}
	if len(all) > 0 && !hasRatisKey {
		err := errors.New("no key of Ratis is set; write lines such as raft.server.rpc.timeout.min=150ms")
		return nil, nil, &units.LineError{Line: all[0].Line, Err: err}
	}
	return selected, slices.Sorted(maps.Keys(ignored)), nil
}

// applyConfiguration sets the options from the content of a file.
func applyConfiguration(o *protocols.Options, content string) error {
	all, err := parseFile(content)
	if err != nil {
		return err
	}
	s := defaults()
	setters := s.newSetters()
	var keys []string
	for _, setter := range setters {
		keys = append(keys, setter.key)
	}
	selected, ignored, err := selectProperties(all, keys)
	if err != nil {
		return err
	}
	for _, setter := range setters {
		if p, ok := selected[setter.key]; ok {
			if err := setter.set(p.Value); err != nil {
				return &units.LineError{Line: p.Line, Err: fmt.Errorf("%s: %w", p.Key, err)}
			}
		}
	}
	if s.timeoutMax < s.timeoutMin || s.timeoutMin < time.Millisecond {
		return &units.LineError{
			Line: max(selected[prefix+"rpc.timeout.min"].Line, selected[prefix+"rpc.timeout.max"].Line),
			Err: fmt.Errorf("%srpc.timeout.min (%v) must be from 1ms up to rpc.timeout.max (%v)",
				prefix, s.timeoutMin, s.timeoutMax),
		}
	}
	if len(ignored) > 0 {
		o.Notes = append(o.Notes, "these Ratis keys have no effect here: "+strings.Join(ignored, ", "))
	}
	options := s.toOptions()
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if err := o.Set(name, options[name]); err != nil {
			return err
		}
	}
	return nil
}
