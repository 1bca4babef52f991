//go:build !linux

package wal

import "os"

// datasync is F_FULLFSYNC on macOS, whose plain fsync does not reach the medium.
func datasync(f *os.File) error { return f.Sync() }
