// Package memory keeps large runs within the memory that the process may use, and
// refuses a run before an allocation would fail.
package memory

import (
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// marginBytes covers what a simulation allocates between two calls of Resize.
const marginBytes = 128 << 20

// reservedBytes is the sum of all reservations of the process.
var reservedBytes atomic.Int64

// Reservation is memory that one run will allocate later. The zero Reservation is empty.
type Reservation struct{ bytes int64 }

// limit is one bound on the process's memory, with the amount that counts against it.
type limit struct {
	name                string
	maxBytes, usedBytes int64
}

// Resize sets the size of the reservation. It returns an error if the memory in use
// and all reservations together exceed a limit.
func (r *Reservation) Resize(bytes int64) error {
	reserved := reservedBytes.Add(bytes - r.bytes)
	r.bytes = bytes
	for _, l := range append(readPhysicalLimits(), readAddressSpaceLimit()) {
		if required := l.usedBytes + reserved + marginBytes; required > l.maxBytes {
			return fmt.Errorf("the process would need %d MB, over the limit of %d MB (%s)",
				required/1e6, l.maxBytes/1e6, l.name)
		}
	}
	return nil
}

// Cancel empties the reservation.
func (r *Reservation) Cancel() {
	reservedBytes.Add(-r.bytes)
	r.bytes = 0
}

func readPhysicalLimits() (limits []limit) {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
		{Name: "/gc/gomemlimit:bytes"},
	}
	metrics.Read(samples)
	used := int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
	// An error means that the system or the container has no limit that can be read.
	if bytes, err := memlimit.FromSystem(); err == nil {
		limits = append(limits, limit{"physical memory", clampToInt64(bytes), used})
	}
	if bytes, err := memlimit.FromCgroup(); err == nil {
		limits = append(limits, limit{"the cgroup's memory limit", clampToInt64(bytes), used})
	}
	return append(limits, limit{"GOMEMLIMIT", clampToInt64(samples[2].Value.Uint64()), used})
}

func clampToInt64(bytes uint64) int64 { return int64(min(bytes, math.MaxInt64)) }

// ReleaseGarbage returns garbage to the system between the stages of a run with the
// given number of operations, so that the stages' peaks do not add up. For a small
// run it does nothing: a collection would cost more than the run.
func ReleaseGarbage(operationCount int) {
	const minOperations = 500_000
	if operationCount >= minOperations {
		debug.FreeOSMemory()
	}
}

// UseHugePages backs the next part of the heap with huge pages, once for the process.
// A simulation visits its hosts in random order, and TLB misses are a tenth of its
// time. The region is never written here, and the allocator reuses it once it is free.
var UseHugePages = sync.OnceFunc(func() {
	const regionBytes = 256 << 20
	adviseHugePages(make([]byte, regionBytes))
	runtime.GC()
})
