// Package platform holds what live runs need from the operating system.
package platform

import (
	"sync"
	"time"
)

var origin = sync.OnceValues(func() (time.Time, time.Duration) {
	// Use the pair of readings with the shortest interval.
	var at time.Time
	var reading, width time.Duration
	for i := range 16 {
		before, now := time.Now(), readMonotonicClock()
		if elapsed := time.Since(before); i == 0 || elapsed < width {
			at, reading, width = before.Add(elapsed/2), now, elapsed
		}
	}
	return at, reading
})

// ClockError bounds the difference between two processes' readings of Now.
const ClockError = 2 * time.Microsecond

// Now reads the machine's monotonic clock, which all its processes share.
func Now() time.Duration {
	at, reading := origin()
	return reading + time.Since(at)
}
