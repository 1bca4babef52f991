package netmodel

import (
	"math"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/protocols"
)

// Clock converts between true time and the reading of one host's clock. The
// zero Clock reads the true time.
type Clock struct {
	// The clock read baseReading at the true time baseTime.
	baseReading protocols.Time
	baseTime    time.Duration
	// rate is the clock's speed relative to true time. Zero stands for 1.
	rate float64
	// offset is the fault state's ClockOffset that baseReading includes.
	offset time.Duration
}

// NewClock returns a clock that starts far enough ahead that the backward steps among faults
// cannot make it negative. Protocols may use a zero reading for "never".
func NewClock(faults []fault.Fault) Clock {
	var c Clock
	for _, f := range faults {
		if f.Kind == fault.Clock && f.By < 0 {
			c.baseReading -= f.By * time.Duration(f.CountOccurrences())
		}
	}
	return c
}

// Apply makes the clock follow the host's fault state from the true time now.
func (c *Clock) Apply(now time.Duration, state fault.HostState) {
	*c = Clock{baseReading: c.Read(now) + state.ClockOffset - c.offset, baseTime: now, offset: state.ClockOffset}
	if state.ClockRate != 1 {
		c.rate = state.ClockRate
	}
}

// Read returns the clock's reading at the true time now.
func (c *Clock) Read(now time.Duration) protocols.Time {
	elapsed := now - c.baseTime
	if c.rate != 0 {
		elapsed = time.Duration(float64(elapsed) * c.rate)
	}
	return c.baseReading + elapsed
}

// TrueTime returns the true time at which the clock reaches a reading.
func (c *Clock) TrueTime(reading protocols.Time) time.Duration {
	remaining := reading - c.baseReading
	if c.rate != 0 {
		remaining = time.Duration(min(math.Ceil(float64(remaining)/c.rate), float64(fault.Forever/2)))
	}
	return c.baseTime + remaining
}
