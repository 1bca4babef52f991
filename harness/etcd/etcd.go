// Package etcd measures a real etcd cluster under the workloads and faults of a live run.
// It starts the members itself, and connects to no others.
package etcd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/harness/external"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/etcdconfig"
)

// Protocol describes etcd. It runs only in the live runtime.
func Protocol() protocols.Protocol {
	return protocols.Protocol{
		Name: "etcd", Summary: "A real etcd cluster, from your etcd binary; live only",
		IsExternal: true, Configure: configure,
	}
}

// Twin returns the item of `protocols:` that simulates etcd with the experiment's timeouts.
func Twin() string {
	defaults := etcdconfig.Default()
	return fmt.Sprintf("{name: etcd, use: raft, election_ticks: true, snapshot_interval: %d, retain_entries: %d}",
		defaults.SnapshotCount, defaults.CatchUpEntries)
}

// system implements external.System.
type system struct {
	etcdconfig.Config
	binary            string
	serializableReads bool
	// minorVersion is set by Version.
	minorVersion int
}

func configure(o *protocols.Options) func(protocols.Config) (protocols.Deployment, error) {
	s := &system{Config: etcdconfig.Default(), binary: "etcd"}
	o.Func("binary", s.binary, "the etcd server: a path, or a name on PATH", func(text string) error {
		s.binary = text
		return nil
	})
	o.Bool(&s.PreVote, "pre_vote", s.PreVote, "ask whether an election could be won before starting one")
	o.Int(&s.CatchUpEntries, "retain_entries", s.CatchUpEntries, 1, "etcd's --snapshot-catchup-entries, from 3.6")
	etcdconfig.DeclareFile(o, func(c etcdconfig.Config) [][2]string {
		s.NoFsync = c.NoFsync
		return nil
	})
	return func(cfg protocols.Config) (protocols.Deployment, error) {
		if cfg.ReadMode == protocols.ReadLog || cfg.ReadMode == protocols.ReadLease {
			return protocols.Deployment{}, protocols.Refuse("read_mode",
				"etcd has no %s reads; use index, follower or local", cfg.ReadMode)
		}
		s.serializableReads = cfg.ReadMode == protocols.ReadLocal
		s.SnapshotCount = cmp.Or(cfg.SnapshotInterval, s.SnapshotCount)
		var err error
		if s.Heartbeat, s.ElectionTimeout, err = etcdconfig.ResolveTimeouts(o, cfg.Settings); err != nil {
			return protocols.Deployment{}, err
		}
		effective := []string{"election_min", "election_max", "heartbeat", "client_timeout", "read_mode",
			"snapshot_interval"}
		for _, option := range o.All() {
			if option.Shared && option.Value != option.Default && !slices.Contains(effective, option.Name) {
				o.Notes = append(o.Notes, fmt.Sprintf("the option %s has no effect on etcd", option.Name))
			}
		}
		return external.Deploy(cfg, s), nil
	}
}

var versionPattern = regexp.MustCompile(`etcd Version: (3\.(\d+)\S*)`)

// Version requires 3.4, which added learners and pre-vote.
func (s *system) Version() (string, error) {
	const minMinorVersion, timeout = 4, 20 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, s.binary, "--version")
	cmd.Env, cmd.WaitDelay = environment(), time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("run `%s --version`: %w; install etcd on PATH, or write "+
			"{use: etcd, binary: PATH}\n%.500s", s.binary, err, output)
	}
	if match := versionPattern.FindSubmatch(output); match != nil {
		s.minorVersion, _ = strconv.Atoi(string(match[2])) // zero is refused below
		if s.minorVersion >= minMinorVersion {
			return "etcd " + string(match[1]), nil
		}
	}
	return "", fmt.Errorf("%s must be etcd 3.%d or a later 3.x, but its version is %.100q",
		s.binary, minMinorVersion, output)
}

// environment omits the ETCD_ variables, which could name the data or the peers of another cluster.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "ETCD_")
	})
}

// quotaBytes is the largest backend that etcd recommends. A run never compacts revisions.
const quotaBytes = 8 << 30

func (s *system) Command(m external.Member) *exec.Cmd {
	scheme, state := schemeOf(m.TLS != nil), "new"
	if m.IsJoining {
		state = "existing"
	}
	var peers []string
	for _, name := range slices.Sorted(maps.Keys(m.Peers)) {
		peers = append(peers, name+"="+scheme+m.Peers[name])
	}
	var args []string
	set := func(flag string, value any) { args = append(args, fmt.Sprintf("--%s=%v", flag, value)) }
	set("name", m.Name)
	set("data-dir", m.DataDirectory)
	set("listen-peer-urls", scheme+m.ListenPeer)
	set("listen-client-urls", scheme+m.ListenClient)
	set("initial-advertise-peer-urls", scheme+m.Peers[m.Name])
	set("advertise-client-urls", scheme+m.AdvertiseClient)
	set("initial-cluster", strings.Join(peers, ","))
	set("initial-cluster-state", state)
	set("heartbeat-interval", s.Heartbeat.Milliseconds())
	set("election-timeout", s.ElectionTimeout.Milliseconds())
	set("pre-vote", s.PreVote)
	set("snapshot-count", s.SnapshotCount)
	set("quota-backend-bytes", int64(quotaBytes))
	// Otherwise a membership change is refused until the peers have been connected for 5 s.
	set("strict-reconfig-check", false)
	set("enable-grpc-gateway", false)
	set("logger", "zap")
	set("log-level", "error")
	if s.minorVersion >= 6 {
		set("snapshot-catchup-entries", s.CatchUpEntries)
	}
	if s.NoFsync || !m.Durable {
		set("unsafe-no-fsync", true)
	}
	if m.TLS != nil {
		for _, prefix := range []string{"", "peer-"} {
			set(prefix+"client-cert-auth", true)
			set(prefix+"trusted-ca-file", m.TLS.Authority)
			set(prefix+"cert-file", m.TLS.Certificate)
			set(prefix+"key-file", m.TLS.Key)
		}
	}
	cmd := exec.Command(s.binary, args...)
	// Peer requests must not go to the user's HTTP proxy.
	cmd.Env = append(environment(), "NO_PROXY=*", "no_proxy=*")
	return cmd
}

func schemeOf(hasTLS bool) string {
	if hasTLS {
		return "https://"
	}
	return "http://"
}

// Every Raft stream, message and snapshot is an HTTP request with the sender's URLs.
var peerHeaderPattern = regexp.MustCompile(`(?i)\r\nX-PeerURLs: https?://([^\r,]+)[\r,]`)

func (*system) IdentifyPeer(request []byte) (address string, ok bool) {
	match := peerHeaderPattern.FindSubmatch(request)
	if match == nil {
		return "", false
	}
	return string(match[1]), true
}
