package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/quorumlab/quorumlab/harness/history"
	"github.com/quorumlab/quorumlab/protocols"
)

// orderIndeterminate puts each observed indeterminate transaction after the last
// known version of each key that it wrote, and after that version's readers.
func (s *serializer) orderIndeterminate() {
	// A key's marker is a node that follows those, and precedes its indeterminate writers.
	last, markers := map[protocols.Key]versionID{}, map[versionID]opIndex{}
	s.nodeCount = len(s.Ops)
	for t := range s.Ops {
		if s.Ops[t].Finished() || !s.observed[t] {
			continue
		}
		for _, step := range s.Steps[s.Ops[t].ID] {
			v, known := last[step.Key]
			if step.Written && !known {
				// The bound ends the walk if the versions form a loop, which the graph shows anyway.
				v = versionID{key: step.Key}
				for range s.Ops {
					next, replaced := s.next[v]
					if !replaced {
						break
					}
					v.writer = newOptionalIndex(next)
				}
				last[step.Key], markers[v] = v, s.addNode()
				if w, written := v.writer.get(); written {
					s.addEdge(edge{w, markers[v], writeWrite, step.Key})
				}
			}
			if step.Written {
				s.addEdge(edge{markers[v], opIndex(t), writeWrite, step.Key})
			}
		}
	}
	for t := 0; t < len(s.Ops) && len(markers) > 0; t++ {
		for i, row := range s.Rows[s.Ops[t].ID] {
			key := s.Steps[s.Ops[t].ID][i].Key
			if marker, ok := markers[s.findVersion(key, row)]; ok {
				s.addEdge(edge{opIndex(t), marker, readWrite, key})
			}
		}
	}
}

// checkIndeterminateKeys checks each key that an indeterminate transaction is known to have
// written, with every step there as a get or an increment.
func (s *serializer) checkIndeterminateKeys() Result {
	keys := map[protocols.Key][]history.Op{}
	for t, o := range s.Ops {
		if s.observed[t] && !o.Finished() {
			for _, step := range s.Steps[o.ID] {
				if step.Written {
					keys[step.Key] = nil
				}
			}
		}
	}
	for t := 0; t < len(s.Ops) && len(keys) > 0; t++ {
		o := s.Ops[t]
		for i, step := range s.Steps[o.ID] {
			o.Key, o.Kind, o.Number = step.Key, protocols.Get, int8(step.Add)
			if step.Written {
				o.Kind = protocols.Increment
			}
			if ops, selected := keys[step.Key]; selected {
				if o.Finished() {
					o.Observed = s.Rows[o.ID][i]
				}
				keys[step.Key] = append(ops, o)
			}
		}
	}
	result := Result{Verdict: OK}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		r := Linearizable(&history.History{Ops: keys[key], ClockUncertainty: s.ClockUncertainty})
		if r.Verdict != OK {
			r.Reason = fmt.Sprintf("among the transactions' steps at k%d, %s", key, r.Reason)
			result = r
			if r.Verdict == Violation {
				break
			}
		}
	}
	return result
}
