package platform

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// goClock is the clock that package time reads.
const goClock = unix.CLOCK_MONOTONIC

// KillWithParent makes a child die with the thread that starts it, even if it is paused.
func KillWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// StatFileSystem names the file system of a path, and reports whether it is in memory.
func StatFileSystem(path string) (name string, inMemory bool, err error) {
	var s unix.Statfs_t
	if err := unix.Statfs(path, &s); err != nil {
		return "", false, fmt.Errorf("statfs %s: %w", path, err)
	}
	name, known := map[uint32]string{
		unix.EXT4_SUPER_MAGIC: "ext4", unix.XFS_SUPER_MAGIC: "xfs", unix.BTRFS_SUPER_MAGIC: "btrfs",
		unix.F2FS_SUPER_MAGIC: "f2fs", unix.TMPFS_MAGIC: "tmpfs", unix.RAMFS_MAGIC: "ramfs",
		unix.OVERLAYFS_SUPER_MAGIC: "overlayfs", unix.NFS_SUPER_MAGIC: "nfs",
		unix.FUSE_SUPER_MAGIC: "fuse", unix.V9FS_MAGIC: "9p", 0x2fc12fc1: "zfs",
	}[uint32(s.Type)]
	if !known {
		name = fmt.Sprintf("type %#x", s.Type)
	}
	return name, name == "tmpfs" || name == "ramfs", nil
}

// Alarm calls a function at a set time. An idle Go timer may be a millisecond
// late, which would show in injected delays; a timerfd is about 50 µs late.
type Alarm struct {
	fd   int
	file *os.File
}

// NewAlarm returns an alarm that is not set.
func NewAlarm(onExpiry func()) (*Alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("create a timerfd: %w", err)
	}
	a := &Alarm{fd, os.NewFile(uintptr(fd), "timer")}
	go func() {
		var expiries [8]byte
		for _, err := a.file.Read(expiries[:]); err == nil; _, err = a.file.Read(expiries[:]) {
			onExpiry()
		}
	}()
	return a, nil
}

// Set makes the alarm expire after d, and replaces any earlier setting.
func (a *Alarm) Set(d time.Duration) {
	setting := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(d, 1)))}
	_ = unix.TimerfdSettime(a.fd, 0, &setting, nil) // it fails only for bad arguments
}

// DescribeHardware returns the processor's model name, or "".
func DescribeHardware() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
