//go:build !linux

package platform

import "time"

// Alarm calls a function at a set time.
type Alarm struct{ timer *time.Timer }

// NewAlarm returns an alarm that is not set.
func NewAlarm(onExpiry func()) (*Alarm, error) {
	a := &Alarm{time.AfterFunc(time.Hour, onExpiry)}
	a.timer.Stop()
	return a, nil
}

// Set makes the alarm expire after d, and replaces any earlier setting.
func (a *Alarm) Set(d time.Duration) { a.timer.Reset(d) }
