package epaxos

import (
	"cmp"
	"slices"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/leaderless"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/session"
)

// executor is Figure 1: it executes the strongly connected components of the dependency graph,
// dependencies first, once everything that they reach is committed.
//
// A hot key can make a component grow for as long as commands arrive. To keep the work linear,
// Tarjan's algorithm is suspended at an uncommitted instance, and later resumed.
type executor struct {
	state *session.StateMachine
	// executed holds each owner's longest executed prefix.
	executed Deps
	// backlog counts the commands that are committed but not executed.
	backlog int
	// roots holds the committed instances that may be in no search.
	roots []*instance
	// runnable holds the searches to resume.
	runnable    []*search
	searchCount uint64
	replies     service.Slab[leaderless.PathReply]
}

// vertex is the executor's state for one instance.
type vertex struct {
	executed bool
	// search is nil unless the instance is on that search's stack, at stackIndex.
	search              *search
	stackIndex, lowLink int
	// waiters are the searches to resume when the instance's state changes.
	waiters []*search
}

// search is one run of Tarjan's algorithm, without recursion. An instance is in at most one. A
// search waits for an instance that an older search holds, and cancels a younger search that
// holds one, so searches cannot deadlock.
type search struct {
	number uint64
	path   []frame
	stack  []*instance
}

// frame is a vertex on the depth-first path. Once expanded, edges holds those not yet followed.
type frame struct {
	inst     *instance
	edges    []*instance
	expanded bool
}

func (s *search) push(inst *instance) {
	inst.search, inst.stackIndex, inst.lowLink = s, len(s.stack), len(s.stack)
	s.path, s.stack = append(s.path, frame{inst: inst}), append(s.stack, inst)
}

func (e *executor) wakeSearches(inst *instance) {
	e.runnable, inst.waiters = append(e.runnable, inst.waiters...), nil
}

func (e *executor) cancelSearch(s *search) {
	for _, inst := range s.stack {
		inst.search = nil
		e.wakeSearches(inst)
	}
	e.roots = append(e.roots, s.stack...)
	s.path, s.stack = nil, nil
}

// executeReady executes every instance that is ready.
func (r *replica) executeReady() {
	for len(r.runnable)+len(r.roots) > 0 {
		if len(r.runnable) > 0 {
			s := r.runnable[0]
			r.runnable = r.runnable[1:]
			r.resumeSearch(s)
			continue
		}
		root := r.roots[0]
		r.roots = r.roots[1:]
		if !root.executed && root.search == nil {
			r.searchCount++
			s := &search{number: r.searchCount}
			s.push(root)
			r.resumeSearch(s)
		}
	}
}

// resumeSearch runs s until it ends or must wait.
func (r *replica) resumeSearch(s *search) {
	for len(s.path) > 0 {
		top := &s.path[len(s.path)-1]
		if !top.expanded {
			edges, blocker := r.listEdges(top.inst)
			if blocker != nil {
				blocker.waiters = append(blocker.waiters, s)
				return
			}
			top.edges, top.expanded = edges, true
		}
		if len(top.edges) == 0 {
			r.finishVertex(s)
			continue
		}
		next := top.edges[0]
		if holder := next.search; holder != nil && holder.number < s.number {
			next.waiters = append(next.waiters, s)
			return
		}
		top.edges = top.edges[1:]
		switch {
		case next.executed:
		case next.search == s:
			top.inst.lowLink = min(top.inst.lowLink, next.stackIndex)
		default:
			if next.search != nil {
				r.cancelSearch(next.search)
			}
			s.push(next)
		}
	}
}

// finishVertex leaves the last vertex on the path. If that is the root of a component, it
// executes the component in the order of IDs (lines 4 to 7).
func (r *replica) finishVertex(s *search) {
	inst := s.path[len(s.path)-1].inst
	s.path = s.path[:len(s.path)-1]
	if inst.lowLink < inst.stackIndex {
		parent := s.path[len(s.path)-1].inst
		parent.lowLink = min(parent.lowLink, inst.lowLink)
		return
	}
	component := s.stack[inst.stackIndex:]
	s.stack = s.stack[:inst.stackIndex]
	slices.SortFunc(component, func(a, b *instance) int {
		return cmp.Or(cmp.Compare(a.id.Seq, b.id.Seq), cmp.Compare(a.id.Owner, b.id.Owner))
	})
	for _, member := range component {
		r.execute(member)
	}
}

// listEdges returns the dependencies of a committed instance, or else an instance to
// wait for before they can be known.
//
// A dependency set also holds instances that commute with inst. They get no edge, so that all
// replicas find the same components.
func (r *replica) listEdges(inst *instance) (edges []*instance, blocker *instance) {
	for i, through := range inst.Value.Deps {
		owner := protocols.Host(i)
		if through > r.spaces[owner].known {
			return nil, r.findOrCreate(ID{owner, through})
		}
		edges = r.appendEdges(edges, inst, ID{owner, through})
		if owner == inst.id.Owner && through >= inst.id.Seq {
			// appendEdges relies on every instance having edges to its owner's earlier ones.
			edges = r.appendEdges(edges, inst, ID{owner, inst.id.Seq - 1})
		}
	}
	for _, dependency := range edges {
		if dependency.Phase != Committed || dependency.unsynced {
			return nil, dependency
		}
	}
	return edges, nil
}

// appendEdges appends the instances of last.Owner, up to last, that conflict with inst. For each
// key it stops at the owner's last write that is not a no-op, which reaches the earlier accesses
// itself. A hot key's backlog therefore has a linear number of edges.
func (r *replica) appendEdges(edges []*instance, inst *instance, last ID) []*instance {
	if last.Seq <= r.executed[last.Owner] {
		return edges
	}
	for i := range inst.Value.Commands {
		command := &inst.Value.Commands[i]
		for key, end := command.Keys(); key < end; key++ {
			list, after := r.conflicts[key], r.executed[last.Owner]
			for _, a := range slices.Backward(selectAccesses(list, last.Owner, true, after, last.Seq)) {
				if writer := r.find(a.getID()); writer.Phase != Committed || !writer.Value.Noop {
					edges, after = append(edges, writer), writer.id.Seq
					break
				}
			}
			if command.Writes() {
				for _, a := range selectAccesses(list, last.Owner, false, after, last.Seq) {
					edges = append(edges, r.find(a.getID()))
				}
			}
		}
	}
	return edges
}

// execute applies an instance's commands. Its owner then answers the clients. Answering a write
// when it commits would not be linearizable: a later write could join its component and sort first.
func (r *replica) execute(inst *instance) {
	if !inst.Value.Noop {
		r.executeCommands(inst)
	}
	inst.search = nil
	r.markExecuted(inst)
	r.wakeSearches(inst)
}

func (r *replica) executeCommands(inst *instance) {
	commands, p := inst.Value.Commands, inst.proposal
	r.backlog -= len(commands)
	r.executedCount += protocols.Index(len(commands))
	if p != nil {
		defer r.env.Resume(r.env.Resume(p.commitTrigger))
		count := int64(len(commands))
		r.env.Count(executedCommands, count)
		r.env.Count(commitTime, count*int64(p.committedAt-p.proposedAt))
		r.env.Count(executeTime, count*int64(r.env.Now()-p.proposedAt))
	}
	for i := range commands {
		request := &commands[i]
		if p == nil && !request.Writes() {
			r.state.MarkExecuted(request.ID, request.FirstIncomplete())
			continue
		}
		result, ok := r.state.ExecuteUnordered(&request.Command, request.FirstIncomplete())
		if p == nil {
			continue
		}
		r.admission.Release(request)
		if ok {
			reply := leaderless.PathReply{ID: request.ID, Result: result, Path: p.path}
			r.admission.SendToClient(request.ID, r.replies.New(reply))
		}
	}
}

func (r *replica) markExecuted(inst *instance) {
	inst.executed = true
	owner := inst.id.Owner
	for next := inst; next != nil && next.executed && next.id.Seq == r.executed[owner]+1; {
		r.executed[owner]++
		next = r.find(ID{owner, next.id.Seq + 1})
	}
}
