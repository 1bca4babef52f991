package ratis

import (
	"slices"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/raft"
	"github.com/quorumlab/quorumlab/results"
)

func protocol() protocols.Protocol { return service.Over(Configurable(raft.Log())) }

func deploy(file string) (map[string]string, []string, error) {
	_, o, err := protocol().Deploy(protocols.Config{Group: protocols.Group{Members: []protocols.Host{0}}}, []protocols.OptionValue{{Name: "ratis", Value: file}})
	if err != nil {
		return nil, nil, err
	}
	values := map[string]string{}
	for _, opt := range o.All() {
		values[opt.Name] = opt.Value
	}
	return values, o.Notes, nil
}

func TestEveryKeySetsItsOption(t *testing.T) {
	const linearizable, snapshots = "\n" + prefix + "read.option=LINEARIZABLE", "\n" + prefix + "snapshot.auto.trigger.enabled=true"
	unused := map[string]bool{}
	for _, s := range new(settings).newSetters() {
		unused[strings.TrimPrefix(s.key, prefix)] = s.key != outstandingAppendsKey
	}
	for line, expected := range map[string]string{
		"rpc.timeout.min=200ms":                          "heartbeat=100ms",
		"rpc.timeout.max=1min":                           "election_max=1m0s",
		"rpc.first-election.timeout.min=1s":              "first_election_min=1s",
		"rpc.first-election.timeout.max=2s":              "first_election_max=2s",
		"leaderelection.pre-vote=false":                  "pre_vote=false",
		"leaderelection.leader.step-down.wait-time=1s":   "step_down_wait=1s",
		"sleep.deviation.threshold=5ms":                  "oversleep=5ms",
		"read.option=linearizable":                       "read_mode=index",
		"read.timeout=1s":                                "read_timeout=1s",
		"read.leader.lease.enabled=true" + linearizable:  "read_mode=lease",
		"read.leader.lease.timeout.ratio=0.6":            "max_drift=0.25",
		"write.element-limit=7":                          "admit_entries=7",
		"write.byte-limit=1MB":                           "admit_bytes=1048576",
		"log.appender.buffer.element-limit=9":            "batch_size=9",
		"log.appender.buffer.byte-limit=2k":              "batch_bytes=2048",
		"log.appender.wait-time.min=0ms":                 "batch_interval=0s",
		"rpc.request.timeout=10_000ms":                   "resend_after=10s",
		"log.use.memory=true":                            "log_storage=memory",
		"log.unsafe-flush.enabled=true":                  "log_storage=unsafe",
		"log.force.sync.num=3":                           "flush_entries=3",
		"log.segment.size.max=16KB":                      "segment_bytes=16384",
		"log.preallocated.size=100":                      "preallocate=100",
		"snapshot.auto.trigger.enabled=true":             "snapshot_interval=400000",
		"snapshot.auto.trigger.threshold=50" + snapshots: "snapshot_interval=50",
		"log.purge.gap=5":                                "purge_gap=5",
		"log.purge.preservation.log.num=6":               "retain_entries=6",
		"log.appender.snapshot.chunk.size.max=1KB":       "snapshot_chunk=1024",
		"staging.catchup.gap=8":                          "catch_up_gap=8",
		"leaderelection.member.majority-add=true":        "minority_add=false",
		"retrycache.expire-time=5s":                      "session_expiry=5s",
		"retrycache.expirytime=200ms":                    "session_expiry=200ms",
	} {
		key, _, _ := strings.Cut(line, "=")
		delete(unused, key)
		option, value, _ := strings.Cut(expected, "=")
		before, _, _ := deploy("")
		if got, _, err := deploy(prefix + line); err != nil || got[option] != value || before[option] == value {
			t.Errorf("%s: %s went from %s to %s, expected %s: %v", line, option, before[option], got[option], value, err)
		}
	}
	for key, missing := range unused {
		if missing {
			t.Errorf("%s has no case", key)
		}
	}
}

func TestUnknownAndMisspelledKeys(t *testing.T) {
	const pool = "raft.server.threadpool.proxy.size"
	if _, notes, err := deploy(pool + "=4\r\nraft.server.watch.timeout=1s\r\n" + pool + "=5"); err != nil || len(notes) != 1 || strings.Count(notes[0], pool) != 1 {
		t.Errorf("got %v: %v", notes, err)
	}
	for _, key := range []string{"raft.server.rpc.timout.min", "raft.sever.rpc.timeout.min", "rpc.timeout.min"} {
		if _, _, err := deploy("\n" + key + "=1s"); err == nil || !strings.Contains(err.Error(), `line 2: `+key+`: no such key; did you mean "raft.server.rpc.timeout.min"?`) {
			t.Errorf("%s gave %v", key, err)
		}
	}
}

func TestLogWorkerOptions(t *testing.T) {
	for option, expected := range map[string]struct {
		column    results.Column
		low, high float64
	}{
		"flush_entries: 0":     {results.P50, 3, 4.5},
		"log_storage: unsafe":  {results.P50, 2, 2.2},
		"flush_entries: 2":     {results.Throughput, 1800, 2000},
		"segment_bytes: 100":   {results.Throughput, 900, 6000},
		"batch_interval: 10ms": {results.P50, 9.9, 10.1},
	} {
		const keys = "repeats: 1, warmup: 0s, duration: 200ms, disk: {fsync: 1ms}, network: {jitter: 10us}, " +
			"cpu: {batch: 5us, frame: 3us, message: 250ns, kilobyte: 500ns, command: 500ns}, " +
			"clients: {count: 64}"
		if got := runVariant(t, option, keys, expected.column); got < expected.low || got > expected.high {
			t.Errorf("%s: %s is %g, expected %g to %g", option, expected.column, got, expected.low, expected.high)
		}
	}
}

func TestFileFormats(t *testing.T) {
	const xmlProperty = `<?xml version="1.0" encoding="ISO-8859-1"?>
		<configuration>
			<!-- <property><name>raft.server.rpc.request.timeout</name><value>1s</value></property> -->
			<property><name>ozone.om.address</name><value>om</value></property>
			<property>
				<name>hdds.ratis.raft.server.rpc.request.timeout</name>
				<value> 20s </value>
			</property>
		</configuration>`
	const celeborn = "celeborn.master.ha.ratis.raft.server.rpc.timeout"
	for file, expected := range map[string]string{
		"raft.server.storage.dir=/var/lib/demo":                           "batch_interval=1ms",
		outstandingAppendsKey + "=3":                                      "window_messages=3",
		xmlProperty:                                                       "resend_after=20s",
		celeborn + ".min 2s\n" + celeborn + ".max 4s":                     "election_min=2s",
		prefix + "rpc.timeout.min=700\n" + prefix + "rpc.timeout.max=900": "election_max=900ms",
		prefix + "read.timeout=7":                                         "read_timeout=7s",
		prefix + "read.timeout=3 Seconds":                                 "read_timeout=3s",
		prefix + "read.timeout=2m":                                        "read_timeout=2m0s",
		prefix + "read.timeout=500millis":                                 "read_timeout=500ms",
		prefix + "retrycache.expirytime=1d":                               "session_expiry=24h0m0s",
		prefix + "rpc.first-election.timeout.max=9\n" + prefix + "rpc.timeout.max=2s": "first_election_max=9s",
	} {
		option, value, _ := strings.Cut(expected, "=")
		if options, _, err := deploy(file); err != nil || options[option] != value {
			t.Errorf("%s: %s is %s, expected %s: %v", file, option, options[option], value, err)
		}
	}
	for file, expected := range map[string]string{
		strings.Replace(xmlProperty, "20s", "soon", 1):                        "line 5: hdds.ratis.raft.server.rpc.request.timeout",
		strings.TrimSuffix(xmlProperty, "</configuration>"):                   "line 9: XML syntax error",
		"om." + prefix + "read.timeout=1s\nscm." + prefix + "read.timeout=2s": "keep the keys of one Ratis server",
	} {
		if _, _, err := deploy(file); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
}

func FuzzConfiguration(f *testing.F) {
	f.Add(prefix + "rpc.timeout.min=1_0 ms")
	f.Add(`<property name="a.raft.server.read.timeout" value="9"/>`)
	f.Fuzz(func(t *testing.T, file string) {
		if options, _, err := deploy(file); err == nil && options["election_min"] == "" {
			t.Error("the file was accepted without a timeout")
		}
	})
}

// runVariant returns the mean of a column over the repeats of one variant of Raft.
func runVariant(t *testing.T, options, keys string, column results.Column) (mean float64) {
	t.Helper()
	e, err := experiment.Parse("{protocols: [{use: raft, "+options+"}], "+keys+"}", []protocols.Protocol{protocol()})
	if err != nil {
		t.Fatal(err)
	}
	runs, err := harness.Run(t.Context(), e.Jobs, harness.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range runs {
		mean += r.Values[column] / float64(len(runs))
	}
	return mean
}

func TestRatisBehaviours(t *testing.T) {
	const stalledDisk = "repeats: 1, duration: 2s, clients: {count: 4, rate: 100}, " +
		"faults: [{at: 1s, slow_disk: leader, by: 60s}]"
	const crash = "repeats: 60, warmup: 300ms, duration: 2s, clients: {count: 1, rate: 5}, " +
		"faults: [{at: 100ms, crash: leader, spread: 300ms}]"
	const wideArea = "repeats: 1, duration: 1s, network: {rtt: 20ms}, clients: {count: 4, rate: 2000}"
	for _, c := range []struct {
		option, keys string
		column       results.Column
		minIncrease  float64
	}{
		{"commit_after_flush: true", stalledDisk, results.LongestWriteStall, 900},
		{"poll_election_timer: true", crash, results.Election, 50},
		{"window_messages: 1", wideArea, results.P50, 8},
	} {
		with, without := runVariant(t, c.option, c.keys, c.column), runVariant(t, "", c.keys, c.column)
		if with < without+c.minIncrease {
			t.Errorf("%s: %s went from %g to %g, expected %g more", c.option, c.column, without, with, c.minIncrease)
		}
	}
}

type disk struct {
	protocols.Env
	zeros []int
}

func (d *disk) Persist(r protocols.Record) { d.zeros = append(d.zeros, r.(*Preallocated).Bytes) }

func TestPreallocationStopsAtTheSegmentEnd(t *testing.T) {
	d := &disk{}
	w, rolls := &worker{Env: d, segment: 1000, preallocate: 400}, 0
	for range 11 {
		if w.allocateSegmentSpace(100) {
			rolls++
		}
	}
	if rolls != 1 || !slices.Equal(d.zeros, []int{400, 400, 200, 400}) {
		t.Errorf("%d rolls, and zeros of %v", rolls, d.zeros)
	}
}
