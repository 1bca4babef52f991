package curp

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// commitReplyMode says when the leader follows a speculative result with the committed one.
type commitReplyMode string

const (
	// commitAdaptive sends it while the leader has CPU to spare, or if the client or the leader
	// expects the fast path to fail or to be slower than the log, and otherwise on request.
	commitAdaptive commitReplyMode = "adaptive"
	// commitOnRequest is the paper's rule: a client that a witness rejects sends Sync.
	commitOnRequest commitReplyMode = "on_request"
	// commitAlways gives the lowest latency, and costs the leader a second reply to every update.
	commitAlways commitReplyMode = "always"
)

const (
	// hedgeThreshold is how many fast paths in a row must fail before a client asks for the
	// committed result up front. One failure is usually an outlier, such as a slow fsync.
	hedgeThreshold = 2
	// sampleInterval is how many commands may pass before one asks for it to measure commitLag.
	sampleInterval = 64
	// shareFsyncPeriod is how many updates in a row must finish through the log before their records
	// share its fsync. One in every shareFsyncPeriod still does not, to test the fast path.
	shareFsyncPeriod = 8
)

// lightBatchSize is the mean number of requests in a batch below which a leader is lightly loaded.
const lightBatchSize = 4

// loadEstimator tells whether a leader has CPU to spare. Requests queue up, and so batches grow,
// only as it nears saturation.
type loadEstimator struct {
	requestCount int
	// meanBatchSize is a moving average over the batches that had requests, times 16.
	meanBatchSize int
}

func (l *loadEstimator) recordRequest() { l.requestCount++ }

func (l *loadEstimator) endBatch() {
	if l.requestCount > 0 {
		l.meanBatchSize += l.requestCount - l.meanBatchSize/16
		l.requestCount = 0
	}
}

func (l *loadEstimator) isLight() bool { return l.meanBatchSize < 16*lightBatchSize }

// commitPredictor predicts, from one client's recent updates or reads, whether the next will need
// the committed result. Asking with the request costs the leader a message. Asking after the fast
// path has failed costs the client up to a round trip. It affects only performance.
type commitPredictor struct {
	// commitLag is the last measured time from a speculative reply to the committed reply. A fast
	// quorum that takes longer has lost to the log. Until measured is set, it is an estimate.
	commitLag time.Duration
	measured  bool
	// sampleID is the command that is being timed, whose speculative reply came at sampleStart.
	sampleID    protocols.OperationID
	sampleStart protocols.Time

	// failures counts the fast paths in a row that failed.
	failures, sinceLastHedge int
	// losses counts the commands in a row whose witnesses were slower than the log, and conflicts
	// those in a row on conflictKey that met a conflict.
	losses, conflicts int
	conflictKey       protocols.Key
}

// needsCommit reports whether the next command should ask for the committed result.
func (p *commitPredictor) needsCommit() bool {
	p.sinceLastHedge++
	if p.failures < hedgeThreshold && p.sinceLastHedge < sampleInterval {
		return false
	}
	p.sinceLastHedge = 0
	return true
}

// sharesFsync reports whether an update of key is so likely to finish through the log that its
// records should not delay the log's append with an fsync of their own.
func (p *commitPredictor) sharesFsync(key protocols.Key) bool {
	streak := p.losses
	if key == p.conflictKey {
		streak = max(streak, p.conflicts)
	}
	return streak >= shareFsyncPeriod && streak%shareFsyncPeriod != 0
}

// recordOutcome notes the path on which a command on key finished.
func (p *commitPredictor) recordOutcome(key protocols.Key, path Path) {
	if path == pathKeyConflict && key != p.conflictKey {
		p.conflictKey, p.conflicts = key, 0
	}
	switch path {
	case pathKeyConflict:
		p.conflicts++
	case pathWitnessSlow:
		p.losses++
	case pathFast:
		p.losses = 0
		if key == p.conflictKey {
			p.conflicts = 0
		}
	}
}

// recordFastPath notes whether a speculated command's fast quorum was rejected or late.
func (p *commitPredictor) recordFastPath(failed bool) {
	p.failures++
	if !failed {
		p.failures = 0
	}
}

// recordLeaderLatency takes the time from a request to its speculative reply. Like a commit, that is
// a round trip and an fsync, so it stands in for commitLag until there is a measurement.
func (p *commitPredictor) recordLeaderLatency(latency time.Duration) {
	if !p.measured {
		p.commitLag = latency
	}
}

// startSample times the committed reply to command id, unless a sample younger than timeout is
// being taken.
func (p *commitPredictor) startSample(id protocols.OperationID, now protocols.Time, timeout time.Duration) {
	if p.sampleID == 0 || now-p.sampleStart > timeout {
		p.sampleID, p.sampleStart = id, now
	}
}

// finishSample takes the committed reply to command id, which may have finished already.
func (p *commitPredictor) finishSample(id protocols.OperationID, now protocols.Time) {
	if id == p.sampleID {
		p.commitLag, p.measured, p.sampleID = now-p.sampleStart, true, 0
	}
}
