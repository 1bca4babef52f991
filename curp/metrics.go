package curp

import "github.com/quorumlab/quorumlab/protocols"

// The metrics of a witness.
const (
	// witnessRecords is the gauge of the records that a witness holds.
	witnessRecords protocols.Metric = "witness_records"
	// firstCollisionRecords sums what each witness held when it first had no free slot.
	firstCollisionRecords protocols.Metric = "first_collision_records"
)

// Path is the fast path, or the reason why a command left it.
type Path protocols.CompletionPath

const (
	pathDefault = Path(protocols.PathDefault)
	pathFast    = Path(protocols.PathFast)
)

// The slow paths, in the order of slowPaths.
const (
	// pathKeyConflict met an uncommitted update of its key.
	pathKeyConflict = Path(protocols.FirstSlowPath) + iota
	// pathWitnessFull found no free slot at a witness.
	pathWitnessFull
	// pathWitnessSlow was committed before a fast quorum of witnesses replied.
	pathWitnessSlow
	// pathStaleEpoch was sent to an epoch or a witness list that had ended.
	pathStaleEpoch
)

func slowPaths() protocols.SlowPaths {
	return protocols.SlowPaths{"key_conflict", "witness_full", "witness_slow", "stale_epoch"}
}

// String returns the path's name.
func (p Path) String() string {
	if p == pathDefault {
		return "none"
	}
	return slowPaths().PathName(protocols.CompletionPath(p))
}
