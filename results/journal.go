package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// journalSyncInterval limits the fsyncs of a sweep of many short runs.
const journalSyncInterval = 200 * time.Millisecond

// Journal appends runs to RunsFile as they finish. It is not safe for concurrent use.
type Journal struct {
	*Set
	file     *os.File
	syncedAt time.Time
}

// OpenJournal opens the runs in dir for appending. If dir has no manifest, it first writes m.
func OpenJournal(dir *Directory, m Manifest) (*Journal, error) {
	var files Files
	if !dir.Contains(ManifestFile) {
		content, err := json.MarshalIndent(m, "", "  ")
		if err != nil {
			return nil, fmt.Errorf("encode the manifest: %w", err)
		}
		files.Add(ManifestFile, append(content, '\n'))
	}
	if !dir.Contains(RunsFile) {
		files.Add(RunsFile, nil)
	} else if err := dir.CheckWritable(RunsFile); err != nil {
		return nil, err
	}
	if err := dir.Write(&files); err != nil {
		return nil, err
	}
	j := &Journal{Set: &Set{Manifest: m}}
	validLength, err := j.readRuns(dir.Path(RunsFile))
	if err != nil {
		return nil, err
	}
	if err := os.Truncate(dir.Path(RunsFile), validLength); err != nil {
		return nil, err
	}
	j.file, err = os.OpenFile(dir.Path(RunsFile), os.O_WRONLY|os.O_APPEND, 0)
	return j, err
}

// Add stores a run.
func (j *Journal) Add(r *Run) error {
	if err := json.NewEncoder(j.file).Encode(r); err != nil {
		return fmt.Errorf("store run %d: %w", r.Number, err)
	}
	j.Finished = append(j.Finished, r)
	if time.Since(j.syncedAt) < journalSyncInterval {
		return nil
	}
	j.syncedAt = time.Now()
	return j.file.Sync()
}

// Close syncs the file and sorts Finished.
func (j *Journal) Close() error {
	j.sortRuns()
	return errors.Join(j.file.Sync(), j.file.Close())
}

// ReadExperimentFiles returns ExperimentFile and the inputs that are stored in dir.
func ReadExperimentFiles(dir string) (*Files, error) {
	files := &Files{}
	for _, name := range append(listFiles(dir, "inputs/*"), ExperimentFile) {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		files.Add(name, content)
	}
	return files, nil
}

// CopyTo replaces the results in dir with the set, files, and the histories that the
// directories in sources hold.
func (s *Set) CopyTo(dir *Directory, files *Files, sources []string) (err error) {
	if err := dir.Replace(files); err != nil {
		return err
	}
	journal, err := OpenJournal(dir, s.Manifest)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, journal.Close()) }()
	for _, r := range s.Finished {
		for _, source := range sources {
			name := HistoryFile(r.Number)
			if path := filepath.Join(source, name); !isAbsent(path) {
				err = errors.Join(err, dir.CopyFile(name, path))
			}
		}
		if err = errors.Join(err, journal.Add(r)); err != nil {
			return err
		}
	}
	return nil
}

// CopyFile writes name with the content of the file at sourcePath.
func (d *Directory) CopyFile(name, sourcePath string) error {
	source, err := os.Open(sourcePath)
	if err != nil {
		return err
	}
	defer source.Close()
	return d.WriteStream(name, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}
