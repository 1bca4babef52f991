package matrix

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/harness/trial"
)

// describe returns the parsed matrix on one line, or the error.
func describe(content string) string {
	n, err := Parse(content)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(Format(n), "site,"), "\n", " "))
}

func TestSampleFiles(t *testing.T) {
	const (
		cities  = "London,Paris,Tokyo London,0,10,80 Paris,10,0,70 Tokyo,80,70,0"
		compass = "north,south,east north,0,21,64 south,21,0,48 east,64,48,0"
	)
	for name, expected := range map[string]string{
		"aligned.txt": cities, "no-corner-cell.csv": cities, "no-row-names.csv": cities, "triangle-zeros.csv": cities,
		"long-form.csv": compass, "pairs.txt": compass,
		"markdown.md":     "North,South,East North,0,21,64 South,22,0,48 East,64,47,0",
		"extra-row.csv":   "North,South,East,Newtown North,0,21,64,30 South,22,0,48,35 East,64,47,0,80 Newtown,30,35,80,0",
		"gap.csv":         "North,South,East,Newtown North,0,21,64,30 South,22,0,48, East,64,47,0, Newtown,30,,,0",
		"zero-column.csv": "North,South,East,Unmeasured North,0,21,64, South,22,0,48, East,64,47,0, Unmeasured,,,,0",
	} {
		content, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		for _, title := range []string{"", "Measured in 2020\n", "Table 2: RTT, by region; ms\n\n"} {
			if actual := describe(title + string(content)); actual != expected {
				t.Errorf("%s with title %q:\n     got %s\nexpected %s", name, title, actual, expected)
			}
		}
	}
}

func TestEquivalentLayouts(t *testing.T) {
	const expected = "a,b,c a,0,1.5,80 b,1.5,0,70 c,80,70,0"
	for _, content := range []string{
		";a;b;c\nA;0;1,500;80\nB;1,5;0;70\nC;80;70;0\n;;;\nSource: ping;;;",
		",,,,\n,site,a,b,c\n,a,,1.5,80\n,b,,,70\n,c,,,",
		"site,a,b,c\na,0,1.5,80\nb,0,70\nc,0",
		"site,a,b,c\na,1.5,80\nb,70",
		"site,a,b,c\na,0\nb,1.5,0\nc,80,70,0",
		"site,a,b,c,Average\na,x,1.5,80,40\nb,N/A,x,70,35\nc,-,-,x,75\nAverage,40,35,75,50",
		"a,b,c\n,1.5,80\n1.5,,70\n80,70,",
		"RTT (ms)  a  b  c\na  1.5  80\nb  1.5  70\nc  80  70",
		"   a  b  c\na  0  1.5 ms  80 ms\nb     0  70 ms\nc  0\nAll values are means",
		"a b c\n0 1,5 80\n1,5 0 70\n80 70 0",
		"| | a | b | c |\n|-|-|-|-|\n| `a` | - | 1.5 | 80 |\n| `b` | | - | 70 |\n| `c` | | | - |",
		"a | b | c\n--- | --- | ---\n0 | 1.5 | 80\n1.5 | 0 | 70\n80 | 70 | 0",
		"+---+---+\n| | a | b | c |\n+===+===+\n| a | 0 | 1.5 | 80 |\n| b | 1.5 | 0 | 70 |",
		"RTT (us),a,b,c\na,0,1500,80000\nb,,0,70000",
		"RTT between US sites in seconds\n,a,b,c\na,0,0.0015,0.08\nb,,0,70ms",
		"a,b,1\na,b,1.5\na,b,99\na,c,79\na,c,81\nB,C,70\nb,c,0",
		"Time,Destination,Source,min_rtt,avg_rtt\n1,b,a,1,1.5\n2,c,a,1,80\n3,c,b,1,70",
		"site1;site2;rtt_us\na;b;1500\na;c;80000\nb;c;70000",
		"from to rtt (ms)\na b 1.5\na c 80\nb c 70",
		"| from | to | RTT |\n|---|---|---|\n| a | b | 1.5 |\n| a | c | 80 |\n| b | c | 70 |",
	} {
		if actual := describe(content); actual != expected {
			t.Errorf("%q:\n     got %s\nexpected %s", content, actual, expected)
		}
	}
}

func TestSiteNames(t *testing.T) {
	for content, expected := range map[string][]string{
		"site,1,2\n1,0,5\n2,5,0":                                  {"1", "2"},
		"site,dc,2ms\ndc,1,2\n2ms,,1":                             {"dc", "2ms"},
		"from,to,rtt\n1,2,5":                                      {"1", "2"},
		"         US East  US West\nUS East  0  5\nUS West  5  0": {"US East", "US West"},
		"\"DC 1\" \"DC 2\"\n\"DC 1\" 0 5\n\"DC 2\" 5 0":           {"DC 1", "DC 2"},
		",\"Reston, VA\",b\n\"Reston, VA\",0,5\nb,5,0":            {"Reston, VA", "b"},
		"site,solo\nsolo,1":                                       {"solo"},
	} {
		if n, err := Parse(content); err != nil || !reflect.DeepEqual(n.Sites, expected) {
			t.Errorf("%q has sites %q, %v; expected %q", content, n.Sites, err, expected)
		}
	}
}

func TestErrors(t *testing.T) {
	for content, expected := range map[string]string{
		",a,b\na,0,\"1,200\"\nb,1,0":         `line 2: a to b: "1,200" is ambiguous; write 1200 or 1.200`,
		";a;b\na;0,5;1.200\nb;1;0":           "ambiguous",
		"a,b,c\ninf,10,80\n10,0,70\n80,70,0": "no matrix found",
		"from,to,rtt\na,b,#DIV/0!\nb,c,1":    `line 2: a to b: "#DIV/0!" is not an RTT`,
		",a,b\na,0,1,200\nb,1,0":             "line 2: 3 values for 2 sites",
		"from,to,rtt\na,b,1,200":             "line 2: 4 cells where 3 are expected",
		",a,b\na,0,fast\nb,1,0":              `line 2: a to b: "fast" is not an RTT`,
		",a,b\na,0,-3\nb,1,0":                `"-3" is not an RTT`,
		",a,b\na,0,1\nA,1,0":                 "line 3: A has a row already, on line 2",
		"a,b,c\n0,1,2\n1,0,3":                "the header names 3 sites, but 2 rows follow",
		"  a b c\na 0 1 2\nb 1 3\nc 2 3 0":   "line 3: 2 values for 3 sites",
		",a,b,c\na,1,2\nb,1,3\nc,2,3":        "line 2: 2 values for 3 sites",
		"from,to,min_rtt,max_rtt\na,b,1,2":   "cannot tell which of the columns",
		"0,10,80\n10,0,70\n80,70,0":          "no matrix found",
		"London,0,10\nParis,10,0":            "no matrix found",
		"":                                   "no matrix found",
	} {
		if actual := describe(content); !strings.Contains(actual, expected) {
			t.Errorf("%q:\n     got %s\nexpected %s", content, actual, expected)
		}
	}
}

func TestSiteLimit(t *testing.T) {
	var b strings.Builder
	for i := range MaxSites {
		fmt.Fprintf(&b, "hub,s%d,1\n", i)
	}
	if actual := describe(b.String()); !strings.Contains(actual, "1001 sites are over the limit") {
		t.Errorf("got %.100s, expected the limit", actual)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("title\n;a;b\na;0;1,5\nb;;2\n")
	f.Add("from to rtt (ms)\na b 1e-9\nc d 2")
	f.Add("a  b\n0  1\n1  0")
	f.Fuzz(func(t *testing.T, content string) {
		n, err := Parse(content)
		if err != nil {
			return
		}
		for a := range trial.Site(len(n.Sites)) {
			for b := range trial.Site(len(n.Sites)) {
				if rtt := n.RTT[a][b]; n.HasRTT(a, b) != n.HasRTT(b, a) || rtt < trial.MissingRTT || rtt > MaxRTT {
					t.Fatalf("RTT[%d][%d] = %v and RTT[%[2]d][%[1]d] = %[4]v", a, b, rtt, n.RTT[b][a])
				}
			}
		}
	})
}
