package agent

import (
	"time"

	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/platform"
)

// reportPauses sleeps repeatedly until the process exits, and reports each late wake-up.
// The agent is otherwise idle, so the cause is the machine's, such as a hypervisor that
// has descheduled it.
func (a *agent) reportPauses() {
	const interval, minPause = 2 * time.Millisecond, 3 * time.Millisecond
	for {
		start := platform.Now()
		time.Sleep(interval)
		if end := platform.Now(); end-start > interval+minPause {
			// On average the pause began halfway through the sleep.
			pause := control.Interval{Start: start + interval/2, End: end}
			a.sendStatus(&control.StatusMessage{Event: control.Paused, Pause: pause})
		}
	}
}
