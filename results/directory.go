package results

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"
)

// OutputKind groups the files that [Directory.Clear] removes together.
type OutputKind string

// The kinds of output.
const (
	// ResultsOutput is the stored runs of an experiment or a comparison, and their report.
	ResultsOutput OutputKind = "results"
	// PlacementOutput is a ranking of placements.
	PlacementOutput OutputKind = "placement"
	// TrialsOutput is the trials of an agreement algorithm, and their diagrams.
	TrialsOutput OutputKind = "trials"
	// StandaloneOutput is files that do not depend on each other, such as diagrams.
	StandaloneOutput OutputKind = "standalone"
)

// ConflictError reports that a command may not write to an output directory.
type ConflictError struct {
	Directory string
	// Reason completes the sentence "output directory X ...", and gives the remedy.
	Reason string
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("output directory %q %s", e.Directory, e.Reason)
}

const (
	// stateDirectory holds the lock file and the ownership record.
	stateDirectory = ".quorumlab"
	lockFile       = stateDirectory + "/lock"
	// lockTimeout outlasts a process that locks a directory only to inspect it.
	lockTimeout       = 300 * time.Millisecond
	lockRetryInterval = 10 * time.Millisecond
	maxParallelWrites = 8
)

// Directory is an output directory under an exclusive lock. It replaces or removes a
// file only if quorumlab wrote it, its content is unchanged since, and it is not an
// input of the command. Writes are atomic and synced. Write and WriteStream are safe
// for concurrent use on distinct names.
type Directory struct {
	path   string
	kind   OutputKind
	inputs []fs.FileInfo
	lock   *flock.Flock
	record *ownershipRecord
	// created lists the directories that OpenDirectory created, innermost first.
	created []string
}

// OpenDirectory creates path if necessary and locks it until Close or the end of the
// process. inputs are the paths of the files that the command reads.
func OpenDirectory(path string, kind OutputKind, inputs ...string) (*Directory, error) {
	d := &Directory{path: filepath.Clean(path), kind: kind}
	if info, err := os.Stat(d.path); err == nil && !info.IsDir() {
		return nil, d.Conflictf("is a file; choose another --out")
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil {
			d.inputs = append(d.inputs, info)
		}
	}
	for dir := d.Path(stateDirectory); isAbsent(dir); dir = filepath.Dir(dir) {
		d.created = append(d.created, dir)
	}
	err := d.acquireLock()
	if err != nil {
		return nil, err
	}
	if d.record, err = loadOwnershipRecord(d.path); err != nil {
		return nil, errors.Join(err, d.lock.Unlock())
	}
	return d, nil
}

// OpenNumberedDirectory opens the first of base, base-2, base-3, ... that is not
// locked and for which accept returns no [ConflictError].
func OpenNumberedDirectory(
	base string, kind OutputKind, accept func(*Directory) error, inputs ...string,
) (*Directory, error) {
	for path, number := base, 2; ; path, number = fmt.Sprintf("%s-%d", base, number), number+1 {
		d, err := OpenDirectory(path, kind, inputs...)
		if err == nil {
			if err = accept(d); err == nil {
				return d, nil
			}
			d.Close()
		}
		if _, isConflict := errors.AsType[*ConflictError](err); !isConflict {
			return nil, err
		}
	}
}

// WriteFiles locks the directory at path, writes files to it and unlocks it.
func WriteFiles(path string, kind OutputKind, files *Files, inputs ...string) error {
	d, err := OpenDirectory(path, kind, inputs...)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Write(files)
}

func (d *Directory) acquireLock() error {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	for {
		locked, err := d.tryLock()
		switch {
		case locked:
			return nil
		case ctx.Err() != nil && err == nil:
			return d.Conflictf("is in use by another quorumlab process; " +
				"wait for it, or choose another --out")
		// The previous holder's Close may remove the directory at any moment.
		case err != nil && (ctx.Err() != nil || !errors.Is(err, fs.ErrNotExist)):
			return fmt.Errorf("lock output directory %q: %w", d.path, err)
		}
		time.Sleep(lockRetryInterval)
	}
}

func (d *Directory) tryLock() (bool, error) {
	if err := os.MkdirAll(d.Path(stateDirectory), 0o777); err != nil {
		return false, err
	}
	// NFS grants an exclusive lock only on a file that is open for writing.
	d.lock = flock.New(d.Path(lockFile),
		flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	if locked, err := d.lock.TryLock(); !locked {
		return false, err
	}
	// A lock on a file that the previous holder has unlinked excludes no other process.
	held, heldErr := d.lock.Stat()
	current, currentErr := os.Stat(d.lock.Path())
	if heldErr == nil && currentErr == nil && os.SameFile(held, current) {
		return true, nil
	}
	return false, errors.Join(heldErr, currentErr, d.lock.Unlock())
}

// Close releases the lock. If no file was written, it removes what OpenDirectory created.
func (d *Directory) Close() {
	if isAbsent(d.Path(recordFile)) {
		// Remove fails on a directory that is not empty, which is then kept.
		for _, path := range append([]string{d.lock.Path()}, d.created...) {
			_ = os.Remove(path)
		}
	}
	_ = d.lock.Unlock() // the operating system releases it at exit in any case
}

// Path returns the path of the directory, joined with the slash-separated names.
func (d *Directory) Path(names ...string) string {
	return filepath.Join(append([]string{d.path}, names...)...)
}

// Conflictf returns a [ConflictError] for the directory.
func (d *Directory) Conflictf(format string, args ...any) error {
	return &ConflictError{Directory: d.path, Reason: fmt.Sprintf(format, args...)}
}

// Contains reports whether a file called name exists, whoever wrote it.
func (d *Directory) Contains(name string) bool { return !isAbsent(d.Path(name)) }

// Owns reports whether name exists with content that quorumlab wrote.
func (d *Directory) Owns(name string) bool {
	digest, err := digestFile(d.path, name)
	return err == nil && d.record.contains(name, digest)
}

func (d *Directory) isInput(name string) bool {
	info, err := os.Stat(d.Path(name))
	isSame := func(input fs.FileInfo) bool { return os.SameFile(input, info) }
	return err == nil && slices.ContainsFunc(d.inputs, isSame)
}

// CheckWritable returns a [ConflictError] unless each name is absent or may be
// replaced. A name that ends in a slash must be absent or a directory.
func (d *Directory) CheckWritable(names ...string) error {
	for _, name := range names {
		info, err := os.Stat(d.Path(name))
		switch {
		case !filepath.IsLocal(name):
			return fmt.Errorf("file name %q is outside output directory %q", name, d.path)
		case isAbsent(d.Path(name)):
		case err == nil && info.IsDir() && strings.HasSuffix(name, "/"):
		case errors.Is(err, syscall.ENOTDIR):
			return d.CheckWritable(filepath.Dir(filepath.Clean(name)))
		case d.isInput(name):
			return d.Conflictf("contains %q, an input of this command; choose another --out", name)
		case !d.Owns(name):
			return d.Conflictf("contains %q, which quorumlab did not write or which was "+
				"edited since; move it, or choose another --out", name)
		}
	}
	return nil
}

// CheckFiles returns the [ConflictError] that Write would return, if any.
func (d *Directory) CheckFiles(files *Files) error {
	return d.CheckWritable(d.changedNames(files)...)
}

// changedNames omits the files that exist with the same content, which need no write.
func (d *Directory) changedNames(files *Files) []string {
	return slices.DeleteFunc(files.Names(), func(name string) bool {
		info, err := os.Stat(d.Path(name))
		if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(files.Get(name))) {
			return false
		}
		existing, err := os.ReadFile(d.Path(name))
		return err == nil && bytes.Equal(existing, files.Get(name))
	})
}

// Write writes all of files or, if any name is in conflict, none.
func (d *Directory) Write(files *Files) error {
	names := d.changedNames(files)
	return d.write(names, func(name string, w io.Writer) error {
		_, err := w.Write(files.Get(name))
		return err
	})
}

// WriteStream writes one file that may be too large for memory.
func (d *Directory) WriteStream(name string, produce func(io.Writer) error) error {
	return d.write([]string{name}, func(_ string, w io.Writer) error { return produce(w) })
}

// write records the digests before it renames, so that a crash at any point leaves
// each file owned, with either its previous or its new content.
func (d *Directory) write(names []string, produce func(string, io.Writer) error) (err error) {
	if err := d.CheckWritable(names...); err != nil {
		return err
	}
	temporaries, entries := make([]string, len(names)), make([]ownedFile, len(names))
	defer func() {
		if err != nil {
			for _, path := range temporaries {
				_ = os.Remove(path) // it may not exist
			}
		}
	}()
	var group errgroup.Group
	group.SetLimit(maxParallelWrites)
	for i, name := range names {
		temporaries[i] = d.Path(filepath.Dir(name), ".quorumlab-"+rand.Text()+".tmp")
		group.Go(func() error {
			digest := newDigester()
			err := writeSynced(temporaries[i], os.O_EXCL, func(w io.Writer) error {
				return produce(name, io.MultiWriter(w, digest))
			})
			if err != nil {
				return fmt.Errorf("write %s: %w", d.Path(name), err)
			}
			entries[i] = ownedFile{Name: name, Kind: d.kind, Digest: digest.sum(name)}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := d.record.add(entries); err != nil {
		return err
	}
	parents := map[string]bool{d.path: true}
	for i, name := range names {
		if err := os.Rename(temporaries[i], d.Path(name)); err != nil {
			return err
		}
		parents[filepath.Dir(d.Path(name))] = true
	}
	for parent := range parents {
		err = errors.Join(err, syncDirectory(parent))
	}
	return err
}

// Replace writes files, and then removes the other files that Clear would remove.
func (d *Directory) Replace(files *Files) error {
	if err := d.Write(files); err != nil {
		return err
	}
	return d.clearExcept(files.Names())
}

// Clear removes the files of the directory's kind that it owns, except inputs.
func (d *Directory) Clear() error { return d.clearExcept(nil) }

func (d *Directory) clearExcept(kept []string) error {
	// Runs are removed first, so that they are never paired with another manifest.
	names := d.record.names(d.kind)
	if i := slices.Index(names, RunsFile); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	for _, name := range names {
		if slices.Contains(kept, name) || !d.Owns(name) || d.isInput(name) {
			continue
		}
		if err := os.Remove(d.Path(name)); err != nil {
			return err
		}
	}
	return errors.Join(syncDirectory(d.path), d.record.compact(d.Owns))
}

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// writeSynced opens path with flag, creating it and its directory, and syncs what produce writes.
func writeSynced(path string, flag int, produce func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o666)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 64<<10)
	return errors.Join(produce(buffered), buffered.Flush(), file.Sync(), file.Close())
}

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a directory
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
