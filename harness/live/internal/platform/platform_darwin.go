package platform

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// goClock is the clock that package time reads.
const goClock = unix.CLOCK_UPTIME_RAW

// KillWithParent adds nothing here. The agent kills its children when its input ends.
func KillWithParent() *syscall.SysProcAttr { return nil }

// StatFileSystem names the file system of a path, and reports whether it is in memory.
func StatFileSystem(path string) (name string, inMemory bool, err error) {
	var s unix.Statfs_t
	if err := unix.Statfs(path, &s); err != nil {
		return "", false, fmt.Errorf("statfs %s: %w", path, err)
	}
	name = unix.ByteSliceToString(s.Fstypename[:])
	return name, name == "tmpfs", nil
}

// DescribeHardware returns the processor's model name, or "".
func DescribeHardware() string {
	name, _ := unix.Sysctl("machdep.cpu.brand_string")
	return name
}
