package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/results"
)

// StoreOptions configure [StoreRuns].
type StoreOptions struct {
	Options
	// Replace removes the directory's previous results once the first new run has finished.
	Replace bool
	// KeepHistory stores every run's history, and not only those with a violation.
	KeepHistory bool
	// Reuse lists output directories from which runs with a matching ID are copied.
	// ReuseSimulated does so for simulated runs only, and ignores unreadable directories.
	Reuse, ReuseSimulated []string
	// Started, if set, is called before the first run starts.
	Started func(Plan)
}

// Plan counts the runs of a shard by their source.
type Plan struct {
	// Resumed runs are in the directory already, Reused ones are copied from another,
	// and Pending ones must be executed.
	Resumed, Reused, Pending int
	// Replayed counts the resumed runs that are simulated again for their histories, and
	// Unrepeatable the live ones whose histories were not kept.
	Replayed, Unrepeatable int
}

// Store locks dir and calls [StoreRuns]. started, if not nil, receives the number of
// pending and of resumed runs.
func Store(
	ctx context.Context, dir string, e *experiment.Experiment, m results.Manifest, o Options,
	started func(pending, resumed int),
) (*results.Set, error) {
	output, err := OpenOutput(dir, e, m, false)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	options := StoreOptions{Options: o}
	if started != nil {
		options.Started = func(p Plan) { started(p.Pending, p.Resumed) }
	}
	return StoreRuns(ctx, output, e, m, options)
}

// StoreRuns executes the jobs of m's shard that dir lacks, and stores each run as it
// finishes. dir is from [OpenOutput]. After an error the set holds the finished runs,
// and is nil if dir is unchanged.
func StoreRuns(
	ctx context.Context, dir *results.Directory, e *experiment.Experiment, m results.Manifest,
	o StoreOptions,
) (*results.Set, error) {
	s := &store{
		dir: dir, experiment: e, manifest: m, options: o,
		resumed: map[int]*results.Run{}, ids: map[int]string{},
	}
	s.begin = sync.OnceValue(s.openJournal)
	jobs, plan, err := s.planJobs()
	if err == nil && (!o.Replace || !hasResults(dir) || len(jobs) == 0) {
		err = s.begin()
	}
	if err == nil {
		if o.Started != nil {
			o.Started(plan)
		}
		options := o.Options
		options.Checked, options.Finished = s.storeHistory, s.storeRun
		options.onlyEvidence = !o.KeepHistory && o.Checked == nil
		_, err = Run(ctx, jobs, options)
	}
	if s.journal == nil {
		return nil, err
	}
	return s.journal.Set, errors.Join(err, s.journal.Close())
}

// store is the state of one call of StoreRuns. Its maps are keyed by run number.
type store struct {
	dir        *results.Directory
	experiment *experiment.Experiment
	manifest   results.Manifest
	options    StoreOptions
	resumed    map[int]*results.Run
	reused     []cachedRun
	ids        map[int]string
	// begin calls openJournal once. Nothing in dir changes before that.
	begin   func() error
	journal *results.Journal
}

// planJobs returns the jobs to execute.
func (s *store) planJobs() (jobs []experiment.Job, plan Plan, err error) {
	o := &s.options
	if !o.Replace && hasResults(s.dir) {
		stored, err := results.Open(s.dir.Path())
		if err != nil {
			return nil, plan, s.dir.Conflictf("cannot be resumed: %v", err)
		}
		for _, r := range stored.Finished {
			s.resumed[r.Number] = r
		}
	}
	cache, hasher := runCache{}, newJobHasher(s.manifest.Build)
	for _, dir := range o.Reuse {
		if err := cache.add(dir, false); err != nil {
			return nil, plan, fmt.Errorf("reuse: %w", err)
		}
	}
	for _, dir := range o.ReuseSimulated {
		_ = cache.add(dir, true) // its runs are then simulated again
	}
	for _, job := range s.experiment.Jobs {
		if !s.manifest.ContainsRun(job.Number) {
			continue
		}
		if r := s.resumed[job.Number]; r != nil {
			plan.Resumed++
			switch {
			case !o.KeepHistory || !hasHistory(r) || s.dir.Contains(results.HistoryFile(r.Number)):
			case r.Runtime == results.RuntimeSim:
				plan.Replayed++
				jobs = append(jobs, replayJob(job, r))
			default:
				plan.Unrepeatable++
			}
			continue
		}
		s.ids[job.Number] = hasher.identify(job)
		if cached, ok := cache.take(s.ids[job.Number], job, o.KeepHistory); ok {
			plan.Reused++
			s.reused = append(s.reused, cached)
		} else {
			plan.Pending++
			jobs = append(jobs, job)
		}
	}
	return jobs, plan, nil
}

// openJournal replaces or resumes the directory's results, and copies the reused runs.
func (s *store) openJournal() error {
	files := experimentFiles(s.experiment)
	if len(s.resumed) == 0 {
		// Clear would remove the histories that are reused from this same directory.
		for i, r := range s.reused {
			if r.historyPath == "" || !isSameFile(filepath.Dir(r.historyPath), s.dir.Path("histories")) {
				continue
			}
			content, err := os.ReadFile(r.historyPath)
			if err != nil {
				return err
			}
			files.Add(results.HistoryFile(r.Number), content)
			s.reused[i].historyPath = ""
		}
		if err := s.dir.CheckFiles(files); err != nil {
			return err
		}
		if err := s.dir.Clear(); err != nil {
			return err
		}
	}
	if err := s.dir.Write(files); err != nil {
		return err
	}
	journal, err := results.OpenJournal(s.dir, s.manifest)
	if err != nil {
		return err
	}
	s.journal = journal
	for _, r := range s.reused {
		if r.historyPath != "" {
			if err := s.dir.CopyFile(results.HistoryFile(r.Number), r.historyPath); err != nil {
				return err
			}
		}
		if err := journal.Add(r.Run); err != nil {
			return err
		}
	}
	return nil
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (s *store) storeHistory(job experiment.Job, o *trial.Outcome, checked check.Result) error {
	if stored := s.resumed[job.Number]; stored != nil {
		if err := checkReplayDigest(stored, o); err != nil {
			return err
		}
	}
	if s.options.KeepHistory || len(checked.Evidence) > 0 {
		if err := s.begin(); err != nil {
			return err
		}
		if err := s.dir.WriteStream(results.HistoryFile(job.Number), o.History.WriteCSV); err != nil {
			return err
		}
	}
	if s.options.Checked == nil {
		return nil
	}
	return s.options.Checked(job, o, checked)
}

func (s *store) storeRun(r *results.Run) error {
	if err := s.begin(); err != nil {
		return err
	}
	if s.resumed[r.Number] == nil {
		r.ID = s.ids[r.Number]
		if err := s.journal.Add(r); err != nil {
			return err
		}
	}
	if s.options.Finished == nil {
		return nil
	}
	return s.options.Finished(r)
}
