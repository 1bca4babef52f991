package harness

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/results"
)

// cachedRun is a run in an earlier output directory.
type cachedRun struct {
	*results.Run
	// historyPath is empty if the directory has no history of the run.
	historyPath string
}

// runCache indexes earlier runs by Run.ID.
type runCache map[string][]cachedRun

// add indexes the runs in dir that this build stored, or only the simulated ones.
func (c runCache) add(dir string, simulatedOnly bool) error {
	manifest, err := results.ReadManifest(dir)
	if err != nil || manifest.Build != currentBuild() {
		return err
	}
	set, err := results.Open(dir)
	if err != nil {
		return err
	}
	for _, r := range set.Finished {
		if r.ID == "" || simulatedOnly && r.Runtime != results.RuntimeSim {
			continue
		}
		path := filepath.Join(dir, results.HistoryFile(r.Number))
		if _, err := os.Stat(path); err != nil {
			path = ""
		}
		c[r.ID] = append(c[r.ID], cachedRun{r, path})
	}
	return nil
}

// take returns a run with the given ID, as job would have produced it.
func (c runCache) take(id string, job experiment.Job, keepHistory bool) (cachedRun, bool) {
	isSimulated := job.Runtime == results.RuntimeSim
	index := slices.IndexFunc(c[id], func(r cachedRun) bool {
		lacksTimeline := job.Timeline && r.Timeline == nil
		lacksDiagrams := job.Diagrams && r.Diagrams == nil && r.Verdict == results.VerdictOK
		lacksHistory := keepHistory && r.historyPath == ""
		return !hasHistory(r.Run) || !lacksTimeline && !lacksDiagrams && !lacksHistory
	})
	if index < 0 {
		return cachedRun{}, false
	}
	cached := c[id][index]
	if !isSimulated {
		// One live measurement must not appear as two independent ones.
		c[id] = slices.DeleteFunc(c[id], func(r cachedRun) bool { return r.RunDigest == cached.RunDigest })
	}
	run := *cached.Run
	run.Key = job.Key
	if !job.Timeline {
		run.Timeline, run.Gauges = nil, nil
	}
	if !job.Diagrams {
		run.Diagrams = nil
	}
	if !keepHistory && run.Verdict == results.VerdictOK {
		cached.historyPath = ""
	}
	return cachedRun{&run, cached.historyPath}, true
}

// hasHistory is false for a run whose cluster elected no leader, so that no load started.
func hasHistory(r *results.Run) bool { return r.RunDigest != "" }
