package main

import (
	"strings"
	"testing"
)

func TestFillPage(t *testing.T) {
	s := sources{"table board": "| $1 |\n", "finding f": "New.\n", "figure f": "<svg/>"}
	page := "Intro\n<!-- table: board -->\n| old |\n<!-- end -->\nKept\n" +
		"<!-- finding: f -->\n<!-- end -->\n![f](docs/figures/f.svg)\n"
	expected := "Intro\n<!-- table: board -->\n| $1 |\n\n<!-- end -->\nKept\n" +
		"<!-- finding: f -->\nNew.\n\n<!-- end -->\n![f](docs/figures/f.svg)\n"
	figures := map[string]string{}
	for range 2 { // filling is idempotent
		var err error
		if page, err = s.fillPage(page, figures); err != nil || page != expected || figures["f"] != "<svg/>" {
			t.Fatalf("got %q and the figures %v, expected %q; error: %v", page, figures, expected, err)
		}
	}
	for _, stale := range []string{"<!-- table: gone -->\n<!-- end -->", "![](figures/gone.svg)"} {
		if _, err := s.fillPage(stale, figures); err == nil || !strings.Contains(err.Error(), `"gone"`) {
			t.Errorf("%q gives the error %v, expected one that names gone", stale, err)
		}
	}
}
