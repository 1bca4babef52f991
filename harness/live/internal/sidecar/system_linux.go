package sidecar

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// reservePort binds a TCP port, any free one if port is 0, until this process exits. The
// socket does not listen, so the member can listen there with SO_REUSEADDR, and the
// kernel gives the port to no other process while the member is down.
func reservePort(port int) (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	}
	if err == nil {
		err = unix.Bind(fd, &unix.SockaddrInet4{Port: port})
	}
	var address unix.Sockaddr
	if err == nil {
		address, err = unix.Getsockname(fd)
	}
	if err != nil {
		return 0, fmt.Errorf("reserve port %d: %w", port, err)
	}
	return address.(*unix.SockaddrInet4).Port, nil
}

// readProcessUsage returns a process's CPU time, and its peak resident size in bytes.
func readProcessUsage(pid int) (cpuTime time.Duration, peakMemory int64, err error) {
	// This is the ID that clock_getcpuclockid(3) returns.
	const cpuClockSched = 2
	var reading unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|cpuClockSched), &reading); err != nil {
		return 0, 0, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &peakMemory)
	return time.Duration(reading.Nano()), peakMemory << 10, err
}
