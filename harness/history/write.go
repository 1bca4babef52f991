package history

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

// columns names the columns that a saved history needs. seen is a list of ID=number, and
// steps a list of key or key+=amount.
var columns = []string{
	"id", "op", "key", "number", "expect", "count", "due_ns", "call_ns", "return_ns", "seen", "steps",
}

// Labeler returns an operation's site and the name of its completion path.
type Labeler func(*Op) (site, path string)

// WriteCSV writes the history as CSV. The clock uncertainty is added to the return times.
func (h *History) WriteCSV(out io.Writer) error {
	w := csv.NewWriter(out)
	_ = w.Write(append(slices.Clip(columns), "site", "path")) // Error reports it
	for i := range h.Ops {
		o := &h.Ops[i]
		var site, path string
		if h.Label != nil {
			site, path = h.Label(o)
		}
		_ = w.Write([]string{
			o.ID.String(), o.Kind.String(), fmt.Sprint(uint64(o.Key)), fmt.Sprint(o.Number), fmt.Sprint(o.Expect),
			fmt.Sprint(o.Count), formatTime(o.ScheduledAt, 0), formatTime(o.Call, 0),
			formatTime(o.Return, h.ClockUncertainty), h.formatObserved(o), h.formatSteps(o), site, path,
		})
	}
	w.Flush()
	return w.Error()
}

func formatTime(t, offset time.Duration) string {
	if t == Never {
		return ""
	}
	return strconv.FormatInt(int64(t+offset), 10)
}

func (h *History) formatObserved(o *Op) string {
	values := h.Rows[o.ID]
	if o.Finished() && o.observesOneValue() {
		values = []protocols.Value{o.Observed}
	}
	items := make([]string, len(values))
	for i, v := range values {
		items[i] = fmt.Sprintf("%v=%d", v.WriteID, v.Number)
	}
	return strings.Join(items, " ")
}

func (o *Op) observesOneValue() bool {
	return o.Kind == protocols.Get || o.Kind == protocols.Increment || o.Kind == protocols.CompareAndSwap
}

func (h *History) formatSteps(o *Op) string {
	var items []string
	for _, step := range h.Steps[o.ID] {
		item := fmt.Sprint("k", step.Key)
		if step.Written {
			item += fmt.Sprint("+=", step.Add)
		}
		items = append(items, item)
	}
	return strings.Join(items, " ")
}
