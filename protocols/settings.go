package protocols

import "time"

// ReadMode says how a read is made safe.
type ReadMode string

// The read modes.
const (
	// ReadLog commits the read like a write.
	ReadLog ReadMode = "log"
	// ReadIndex confirms the leadership with a round of messages.
	ReadIndex ReadMode = "index"
	// ReadLease trusts a recent round, given bounded clock drift.
	ReadLease ReadMode = "lease"
	// ReadFollower reads at a replica near the client, once it has applied the
	// index that the leader confirms.
	ReadFollower ReadMode = "follower"
	// ReadLocal reads at whichever replica believes that it leads. It is not
	// linearizable.
	ReadLocal ReadMode = "local"
)

// SnapshotMode says whether the protocol thread waits for a periodic snapshot.
type SnapshotMode string

// The snapshot modes.
const (
	// SnapshotBackground encodes and writes a copy-on-write view beside the log.
	SnapshotBackground SnapshotMode = "background"
	// SnapshotBlocking encodes on the protocol thread, and writes ahead of the log.
	SnapshotBlocking SnapshotMode = "blocking"
)

// Settings are the options that all protocols share, so that no protocol wins
// by its batching or its timeouts. The declarations below document each.
type Settings struct {
	ElectionMin, ElectionMax                time.Duration
	Heartbeat                               time.Duration
	ClientTimeout                           time.Duration
	ReadMode                                ReadMode
	MaxDrift                                float64
	BatchSize, BatchBytes                   int
	BatchDelay                              time.Duration
	Window, WindowBytes, WindowMessages     int
	Pipelining                              bool
	AdmitEntries, AdmitBytes                int
	BatchInterval, ResendAfter, ReadTimeout time.Duration
	SnapshotInterval                        int
	SnapshotChunk                           int
	SnapshotMode                            SnapshotMode
	NotifyClients                           bool
}

func (s *Settings) declare(o *Options) {
	const ms = time.Millisecond
	o.Duration(&s.ElectionMin, "election_min", 150*ms, "shortest election timeout")
	o.Duration(&s.ElectionMax, "election_max", 300*ms, "longest election timeout")
	o.Duration(&s.Heartbeat, "heartbeat", 50*ms, "time between a leader's heartbeats")
	o.Duration(&s.ClientTimeout, "client_timeout", 0,
		"how long a client waits before it looks for the leader again; 0s: election_min")
	o.Bool(&s.NotifyClients, "notify_clients", false,
		"a new leader announces itself to clients, which otherwise find it after a timeout or redirect")
	readModes := []ReadMode{ReadLog, ReadIndex, ReadLease, ReadFollower, ReadLocal}
	o.Enum(&s.ReadMode, "read_mode", ReadIndex, readModes, "how reads are made safe").
		Fuzz("log", "lease", "follower")
	o.Fraction(&s.MaxDrift, "max_drift", 0.05, "error in clock rates that leases allow for")
	o.Int(&s.BatchSize, "batch_size", 1024, 1, "most entries in one message").Fuzz("1", "2", "5")
	o.Bytes(&s.BatchBytes, "batch_bytes", 1<<20, 1,
		"size at which a message takes no more entries").Fuzz("100B")
	o.Duration(&s.BatchDelay, "batch_delay", 0, "how long a leader waits for a batch to fill").Fuzz("1ms")
	o.Duration(&s.BatchInterval, "batch_interval", 0, "least time between two batches").Fuzz("3ms")
	o.Duration(&s.ResendAfter, "resend_after", 0,
		"how long a leader waits for an acknowledgement before it probes; 0s: one heartbeat").Fuzz("400ms")
	o.Duration(&s.ReadTimeout, "read_timeout", 0,
		"a read that has waited this long for confirmation is refused and tried again; 0s: never").Fuzz("200ms")
	o.Int(&s.Window, "window", 1<<16, 1,
		"most unacknowledged entries in flight to one replica").Fuzz("1", "3", "16")
	o.Int(&s.WindowMessages, "window_messages", 0, 0,
		"most unacknowledged messages of entries on the way to one replica; 0: no limit").Fuzz("8")
	o.Bytes(&s.WindowBytes, "window_bytes", 64<<20, 1,
		"most unacknowledged bytes in flight to one replica").Fuzz("200B", "2kB")
	o.Bool(&s.Pipelining, "pipelining", true, "send a batch before the one before it is acknowledged")
	o.Int(&s.AdmitEntries, "admit_entries", 1<<17, 1,
		"most uncommitted commands at a leader").Fuzz("2", "16")
	o.Bytes(&s.AdmitBytes, "admit_bytes", 1<<30, 1,
		"most bytes of uncommitted commands at a leader").Fuzz("500B")
	o.Int(&s.SnapshotInterval, "snapshot_interval", 0, 0,
		"entries between snapshots; 0: when the log exceeds 16 MiB and four times the last snapshot").
		Fuzz("1", "5", "20", "100")
	o.Enum(&s.SnapshotMode, "snapshot_mode", SnapshotBackground,
		[]SnapshotMode{SnapshotBackground, SnapshotBlocking}, "how a snapshot is written").Fuzz("blocking")
	o.Bytes(&s.SnapshotChunk, "snapshot_chunk", 1<<20, 1,
		"most snapshot bytes in one message").Fuzz("64B", "300B")
}

// validate refuses contradictory settings and fills in those that follow from others.
func (s *Settings) validate() error {
	if s.ClientTimeout == 0 {
		s.ClientTimeout = s.ElectionMin
	}
	switch {
	case s.Heartbeat == 0:
		return Refuse("heartbeat", "must be above zero, such as 50ms")
	case s.ElectionMin <= s.Heartbeat:
		return Refuse("election_min",
			"%v must be above heartbeat (%v), or followers depose a healthy leader", s.ElectionMin, s.Heartbeat)
	case s.ElectionMax < s.ElectionMin:
		return Refuse("election_max", "%v must be at least election_min (%v)", s.ElectionMax, s.ElectionMin)
	case s.MaxDrift <= 0 || s.MaxDrift >= 1:
		return Refuse("max_drift", "must be above 0%% and below 100%%, such as 5%%")
	}
	return nil
}
