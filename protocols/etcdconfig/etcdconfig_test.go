package etcdconfig_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/etcdconfig"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/raft"
)

var equivalentFiles = map[string]string{
	"YAML":            "name: a\nheartbeat-interval: 50 # ms\nelection-timeout: 700\npre-vote: false\nwal-dir:\n",
	"BOM and CRLF":    "\ufeff---\r\nHeartbeat-Interval: 50\r\n\r\nelection-timeout: '700'\r\npre-vote: False\r\n",
	"JSON":            `{"heartbeat-interval": 50, "election-timeout": 700, "pre-vote": false}`,
	"nested sections": "peer-transport-security:\n  auto-tls: true\nheartbeat-interval: 50\nelection-timeout: 700\npre-vote: false\n",
	"variables":       "# ETCD_ELECTION_TIMEOUT=9\nETCD_HEARTBEAT_INTERVAL=\"50\"\nexport ETCD_ELECTION_TIMEOUT=700\nETCD_PRE_VOTE=false\n",
	"pod manifest":    "spec:\n  command:\n  - etcd\n  - --heartbeat-interval=50\n  - --election-timeout=700\n  - --pre-vote=false\n",
	"unit file":       "[Service]\nExecStart=/bin/etcd --client-cert-auth --heartbeat-interval 50 \\\n --election-timeout 700 --pre-vote=false\n",
}

func TestEquivalentFiles(t *testing.T) {
	expected := etcdconfig.Default()
	expected.Heartbeat, expected.ElectionTimeout, expected.PreVote = 50*time.Millisecond, 700*time.Millisecond, false
	for name, content := range equivalentFiles {
		if actual, _, err := etcdconfig.Parse(content); err != nil || actual != expected {
			t.Errorf("%s: %+v (%v), expected %+v", name, actual, err, expected)
		}
	}
	for _, content := range []string{"", "# only a comment\n"} {
		if actual, _, err := etcdconfig.Parse(content); err != nil || actual != etcdconfig.Default() {
			t.Errorf("%q: %+v (%v), expected the defaults", content, actual, err)
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for content, expected := range map[string]string{
		"name: a\nelection-timeout: 1s":                "line 2: election-timeout: expected whole milliseconds",
		"name: a\n\nelection_timeout: 900":             `line 3: election_timeout: no such key; did you mean "election-timeout"?`,
		"name: a\nelection-timeout: 499":               "line 2: etcd needs a heartbeat (100ms)",
		"heartbeat-interval: 0":                        "line 1: etcd needs a heartbeat (0s)",
		"raft.server.rpc.timeout.min=150ms":            "line 1: no key of etcd is set",
		"protocols: [raft]":                            "line 1: no key of etcd is set",
		"name: a\nsnapshot-count: [1\npre-vote: true":  "line ",
		"election-timeout: 900\nelection-timeout: 800": "line 2: ",
	} {
		if _, _, err := etcdconfig.Parse(content); err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("%q: error %v, expected %q", content, err, expected)
		}
	}
}

func TestFileSetsRaftTimeoutsInTicks(t *testing.T) {
	var actual protocols.Settings
	log := raft.Log()
	declare := log.Configure
	log.Configure = func(o *protocols.Options) func(protocols.Config) (protocols.LogPlan, error) {
		configure := declare(o)
		return func(cfg protocols.Config) (protocols.LogPlan, error) {
			actual = cfg.Settings
			return configure(cfg)
		}
	}
	_, _, err := service.Over(etcdconfig.Configurable(log)).Deploy(
		protocols.Config{Group: protocols.Group{Members: []protocols.Host{0}}},
		[]protocols.OptionValue{{Name: "etcd", Value: "election-timeout: 1050"}})
	if err != nil || actual.ElectionMin != 900*time.Millisecond || actual.ElectionMax != 1900*time.Millisecond {
		t.Errorf("timeouts %v to %v (%v), expected 900ms to 1.9s", actual.ElectionMin, actual.ElectionMax, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, content := range equivalentFiles {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		c, _, err := etcdconfig.Parse(content)
		if _, hasLine := errors.AsType[*units.LineError](err); err != nil && !hasLine {
			t.Errorf("error %v has no line", err)
		} else if err == nil && c.ElectionTimeout < 5*c.Heartbeat {
			t.Errorf("accepted %+v, which etcd refuses", c)
		}
	})
}
