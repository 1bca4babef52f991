//go:build linux || darwin

package platform

import (
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Supported reports whether live runs work on this system.
const Supported = true

// The signals that pause and resume a process.
var (
	StopSignal     os.Signal = syscall.SIGSTOP
	ContinueSignal os.Signal = syscall.SIGCONT
)

func readMonotonicClock() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(goClock, &ts) // it fails only for an unknown clock
	return time.Duration(ts.Nano())
}

// ReadUsage returns this process's CPU time, and its peak resident size in bytes.
func ReadUsage() (cpu time.Duration, memory int64) {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // it fails only for bad arguments
	memory = int64(u.Maxrss)                       //nolint:unconvert // Maxrss is 32 bits on some processors
	if runtime.GOOS == "linux" {
		memory <<= 10
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), memory
}

// NewProcessGroup keeps a child out of the terminal's Ctrl-C, so that it can clean up.
func NewProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
