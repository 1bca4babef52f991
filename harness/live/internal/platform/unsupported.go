//go:build !linux && !darwin

package platform

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// Supported reports whether live runs work on this system. The rest of this file
// only lets the program build, for the simulator.
const Supported = false

// The signals that pause and resume a process.
var StopSignal, ContinueSignal os.Signal

func readMonotonicClock() time.Duration { return 0 }

// ReadUsage is not available.
func ReadUsage() (cpu time.Duration, memory int64) { return 0, 0 }

// NewProcessGroup is not available.
func NewProcessGroup() *syscall.SysProcAttr { return nil }

// KillWithParent is not available.
func KillWithParent() *syscall.SysProcAttr { return nil }

// StatFileSystem is not available.
func StatFileSystem(string) (name string, inMemory bool, err error) {
	return "", false, errors.ErrUnsupported
}

// DescribeHardware is not available.
func DescribeHardware() string { return "" }
