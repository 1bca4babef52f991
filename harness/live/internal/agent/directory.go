package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
)

// dataDirectory holds the logs of one machine's nodes. A cleaner process removes it
// when the last copy of reference closes, so that happens even if the agent is killed.
type dataDirectory struct {
	path, fileSystem string
	// reference is the write end of the cleaner's standard input. Each node inherits it.
	reference *os.File
	cleaner   *exec.Cmd
}

// createDataDirectory creates a directory in parent. If parent is empty, it uses the
// first usual temporary directory that is not in memory, where an fsync costs nothing.
func createDataDirectory(parent string) (*dataDirectory, error) {
	candidates := []string{parent}
	if parent == "" {
		cache, _ := os.UserCacheDir() // if there is none, the next candidate is tried
		candidates = []string{os.TempDir(), "/var/tmp", cache, "."}
	}
	var failures error
	for _, candidate := range candidates {
		fileSystem, inMemory, err := platform.StatFileSystem(candidate)
		if inMemory && parent == "" {
			err = fmt.Errorf("%s is a %s", candidate, fileSystem)
		} else if inMemory {
			fileSystem += ", where fsync does nothing"
		}
		d := &dataDirectory{fileSystem: fileSystem}
		if err == nil {
			d.path, err = os.MkdirTemp(candidate, "quorumlab-")
		}
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		if err := d.startCleaner(); err != nil {
			return nil, errors.Join(fmt.Errorf("start the cleaner of %s: %w", d.path, err), os.Remove(d.path))
		}
		return d, nil
	}
	return nil, fmt.Errorf("no directory for the servers' logs; "+
		"set --data-dir or hosts.dir to one on a writable disk: %w", failures)
}

func (d *dataDirectory) startCleaner() (err error) {
	if d.cleaner, err = newChildCommand(CleanerRole, d.path); err != nil {
		return err
	}
	stdin, reference, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	d.reference = reference
	d.cleaner.Stdin, d.cleaner.Stderr, d.cleaner.SysProcAttr = stdin, os.Stderr, platform.NewProcessGroup()
	return d.cleaner.Start()
}

// remove returns once the directory is removed. All nodes must have exited.
func (d *dataDirectory) remove() error {
	return errors.Join(d.reference.Close(), d.cleaner.Wait())
}

// ServeCleaner removes directory when in ends.
func ServeCleaner(in io.Reader, directory string) error {
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, os.Interrupt)
	_, err := io.Copy(io.Discard, in)
	return errors.Join(err, os.RemoveAll(directory))
}
