package live

import (
	"fmt"
	"maps"
	"slices"

	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// eventStream is the events of one process.
type eventStream struct {
	host       protocols.Host
	startCount uint32
	chunks     [][]byte
	// unmerged holds the decoded events that are not yet in the merged log, and
	// mergedIDs the ID in that log of each earlier event.
	unmerged  control.Events
	mergedIDs []trace.ID
}

// decodeNext decodes chunks until there is an unmerged event, or no chunk is left.
func (s *eventStream) decodeNext() error {
	for ; len(s.unmerged) == 0 && len(s.chunks) > 0; s.chunks = s.chunks[1:] {
		s.unmerged = nil
		if _, err := wire.Unmarshal(s.chunks[0], &s.unmerged); err != nil {
			return fmt.Errorf("decode the events of %v: %w", s.host, err)
		}
	}
	return nil
}

// eventStreams holds the streams by process, as control.SplitEventID numbers them.
type eventStreams map[uint32]*eventStream

// resolve returns an event's ID in the merged log, or zero. isPending reports that the
// event will be merged later.
func (streams eventStreams) resolve(id trace.ID) (merged trace.ID, isPending bool) {
	process, n := control.SplitEventID(id &^ trace.Flags)
	s := streams[process]
	if s == nil || n == 0 {
		return 0, false
	}
	if n > uint64(len(s.mergedIDs)) {
		return 0, len(s.unmerged) > 0
	}
	return s.mergedIDs[n-1], false
}

// selectNext returns the candidate with the earliest next event whose cause is not
// pending, or nil.
func (streams eventStreams) selectNext(candidates []*eventStream) (next *eventStream) {
	for _, s := range candidates {
		if len(s.unmerged) == 0 || next != nil && s.unmerged[0].Start >= next.unmerged[0].Start {
			continue
		}
		if _, isPending := streams.resolve(s.unmerged[0].Cause); !isPending {
			next = s
		}
	}
	return next
}

// attributeLatency merges the streams into one log, causes first, and walks the critical
// path of each span. It omits a span whose path has an event that a SIGKILL lost.
func (streams eventStreams) attributeLatency(
	topology trace.Topology, spans []trace.Span,
) ([]trace.LatencyBreakdown, error) {
	byCompletion := map[trace.ID][]trace.Span{}
	for _, span := range spans {
		byCompletion[span.Completed] = append(byCompletion[span.Completed], span)
	}
	var candidates []*eventStream
	for _, process := range slices.Sorted(maps.Keys(streams)) {
		candidates = append(candidates, streams[process])
		if err := streams[process].decodeNext(); err != nil {
			return nil, err
		}
	}
	log := trace.Log{Topology: topology}
	var breakdowns []trace.LatencyBreakdown
	hasLostCause := map[trace.ID]bool{}
	for truncateAt := 0; len(byCompletion) > 0; {
		s := streams.selectNext(candidates)
		if s == nil {
			break
		}
		event := s.unmerged[0]
		cause, _ := streams.resolve(event.Cause)
		if event.Cause != 0 && cause == 0 {
			hasLostCause[log.Last()+1] = true
		}
		event.Cause, event.Host = cause|event.Cause&trace.Flags, s.host
		s.unmerged, s.mergedIDs = s.unmerged[1:], append(s.mergedIDs, log.Add(event))
		if err := s.decodeNext(); err != nil {
			return nil, err
		}
		id := control.EventID(s.host, s.startCount, uint64(len(s.mergedIDs)))
		for _, span := range byCompletion[id] {
			span.Invoked, _ = streams.resolve(span.Invoked)
			span.Completed = log.Last()
			isComplete := true
			breakdown, ok := log.Walk(span, func(id trace.ID) { isComplete = isComplete && !hasLostCause[id] })
			if ok && isComplete {
				breakdowns = append(breakdowns, breakdown)
			}
		}
		delete(byCompletion, id)
		if log.Len() > truncateAt {
			oldest := log.Last()
			for _, span := range spans {
				if invoked, _ := streams.resolve(span.Invoked); invoked != 0 && byCompletion[span.Completed] != nil {
					oldest = min(oldest, invoked)
				}
			}
			log.TruncateBefore(oldest)
			truncateAt = 2*log.Len() + 1<<16
		}
	}
	return breakdowns, nil
}
