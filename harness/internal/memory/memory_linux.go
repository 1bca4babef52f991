package memory

import (
	"fmt"
	"math"
	"os"
	"syscall"
)

// readAddressSpaceLimit returns RLIMIT_AS with the process's virtual size, which
// includes the address space that the Go runtime has reserved but not mapped.
func readAddressSpaceLimit() limit {
	l := limit{name: "ulimit -v", maxBytes: math.MaxInt64}
	var rlimit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &rlimit); err == nil {
		l.maxBytes = clampToInt64(rlimit.Cur)
	}
	// Without /proc the page count stays zero, and only the reservations count.
	statm, _ := os.ReadFile("/proc/self/statm")
	var pageCount int64
	_, _ = fmt.Sscan(string(statm), &pageCount)
	l.usedBytes = pageCount * int64(os.Getpagesize())
	return l
}

// adviseHugePages lets the kernel back a region with transparent huge pages. It fails,
// harmlessly, on a kernel without them.
func adviseHugePages(region []byte) { _ = syscall.Madvise(region, syscall.MADV_HUGEPAGE) }
