package results

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// recordFile has one JSON line for each version of each file that quorumlab wrote.
const recordFile = stateDirectory + "/files.jsonl"

type ownedFile struct {
	Name   string     `json:"name"`
	Kind   OutputKind `json:"kind"`
	Digest string     `json:"digest"`
}

// ownershipRecord is the content of recordFile.
type ownershipRecord struct {
	path string

	mu       sync.Mutex
	versions map[string][]ownedFile
	// isAppendable is false if the file is absent or ends in a torn line.
	isAppendable bool
}

func loadOwnershipRecord(dir string) (*ownershipRecord, error) {
	r := &ownershipRecord{path: filepath.Join(dir, recordFile), versions: map[string][]ownedFile{}}
	content, err := os.ReadFile(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		r.index(inferOwnership(dir))
		return r, nil
	} else if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(content) {
		// Skipping a damaged line is safe: its file is then never replaced.
		var file ownedFile
		if json.Unmarshal(line, &file) == nil && filepath.IsLocal(file.Name) {
			r.index([]ownedFile{file})
		}
	}
	r.isAppendable = bytes.HasSuffix(content, []byte("\n"))
	return r, nil
}

func (r *ownershipRecord) index(files []ownedFile) {
	for _, file := range files {
		r.versions[file.Name] = append(r.versions[file.Name], file)
	}
}

func (r *ownershipRecord) contains(name, digest string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.versions[name], func(f ownedFile) bool { return f.Digest == digest })
}

// names returns the files whose latest version is of kind.
func (r *ownershipRecord) names(kind OutputKind) (names []string) {
	for name, versions := range r.versions {
		if versions[len(versions)-1].Kind == kind {
			names = append(names, name)
		}
	}
	return names
}

// add records files durably.
func (r *ownershipRecord) add(files []ownedFile) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.index(files)
	if !r.isAppendable {
		return r.rewrite()
	}
	return writeRecordLines(r.path, os.O_APPEND, files)
}

// compact drops the names for which keep returns false.
func (r *ownershipRecord) compact(keep func(name string) bool) error {
	maps.DeleteFunc(r.versions, func(name string, _ []ownedFile) bool { return !keep(name) })
	return r.rewrite()
}

func (r *ownershipRecord) rewrite() error {
	var files []ownedFile
	for _, name := range slices.Sorted(maps.Keys(r.versions)) {
		files = append(files, r.versions[name]...)
	}
	if err := writeRecordLines(r.path+".tmp", os.O_TRUNC, files); err != nil {
		return err
	}
	if err := os.Rename(r.path+".tmp", r.path); err != nil {
		return err
	}
	r.isAppendable = true
	return syncDirectory(filepath.Dir(r.path))
}

func writeRecordLines(path string, flag int, files []ownedFile) error {
	return writeSynced(path, flag, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		for _, file := range files {
			if err := encoder.Encode(file); err != nil {
				return err
			}
		}
		return nil
	})
}

// digester hashes content without its carriage returns, so that a conversion of line
// endings, as by Git on Windows, does not count as an edit.
type digester struct{ hash hash.Hash }

func newDigester() digester { return digester{sha256.New()} }

func (d digester) Write(p []byte) (int, error) {
	for part := range bytes.SplitSeq(p, []byte("\r")) {
		d.hash.Write(part)
	}
	return len(p), nil
}

// RunsFile grows by appends, so it is recognized by its first bytes and not by a hash.
const journalDigest, journalPrefix = "journal", `{"number":`

func (d digester) sum(name string) string {
	if name == RunsFile {
		return journalDigest
	}
	return hex.EncodeToString(d.hash.Sum(nil)[:16])
}

func digestFile(dir, name string) (string, error) {
	path := filepath.Join(dir, name)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	if name == RunsFile {
		prefix := readPrefix(path, len(journalPrefix))
		if prefix != journalPrefix[:len(prefix)] {
			return "", fmt.Errorf("%s does not start with a run", path)
		}
		return journalDigest, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := newDigester()
	_, err = io.Copy(digest, file)
	return digest.sum(name), err
}

// readPrefix returns at most length bytes of a regular file, and "" on any error.
func readPrefix(path string, length int) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	prefix, _ := io.ReadAll(io.LimitReader(file, int64(length)))
	return string(prefix)
}
