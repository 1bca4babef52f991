package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/results"
)

func TestCheckRun(t *testing.T) {
	type values = map[results.Column]float64
	f := failure{column: results.Unfinished}
	for expected, run := range map[string]results.Run{
		"<nil>":                  {Verdict: "ok", Values: values{results.Completed: 1, results.Unfinished: 0}},
		"violation":              {Verdict: "violation", Values: values{results.Completed: 1, results.Unfinished: 0}},
		"no operation completed": {Verdict: "ok", Values: values{results.Unfinished: 0}},
		"has no column":          {Verdict: "ok", Values: values{results.Completed: 1}},
		"is 2, expected 0 to 0":  {Verdict: "ok", Values: values{results.Completed: 1, results.Unfinished: 2}},
	} {
		if actual := fmt.Sprint(f.checkRun(&run)); !strings.Contains(actual, expected) {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}
}
