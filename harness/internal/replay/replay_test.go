package replay

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/workloads"
)

func writeTrace(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace")
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// describe replays a trace to two clients, and returns their requests or the error.
func describe(t *testing.T, content string, speed float64) string {
	t.Helper()
	path := writeTrace(t, content)
	summary, err := Inspect(path, speed, time.Hour, math.MaxInt)
	if err != nil {
		return err.Error()
	}
	spec, clients := workloads.Default(), []protocols.ClientID{0, 1}
	spec.Trace = workloads.Trace{Path: path, Speed: speed, RequestDigest: summary.Digest}
	source, err := Open(spec, &workloads.Run{ClientCount: 2, End: time.Hour}, clients)
	if err != nil {
		t.Fatal(err)
	}
	var requests []string
	for _, client := range clients {
		for r := (workloads.Request{}); source.Next(client, &r) == nil; {
			requests = append(requests, fmt.Sprintf("c%d %v %v k%d %dB", client, r.At, r.Op, r.Key, r.ValueSize))
		}
	}
	return strings.Join(requests, "; ")
}

func compressGzip(content string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(content)) // a Buffer never fails
	_ = w.Close()
	return b.String()
}

func compressZstd(content string) string {
	encoder, _ := zstd.NewWriter(nil) // the default options are valid
	return string(encoder.EncodeAll([]byte(content), nil))
}

func TestEquivalentFiles(t *testing.T) {
	const clean = "time,op,key,value_size\n0.25,put,user:é,500\n0.5,get,b,\n1.5,cas,user:é,\n"
	const expected = "c0 250ms put k0 500B; c0 1.5s cas k0 100B; c1 500ms get k1 0B"
	for _, content := range []string{
		"time,op,key,value_size,client\n0.25,put,a,500.0,2.0\n0.5,get,b,,1.0\n1.5,cas,a,,0.0\n",
		clean, compressGzip(clean), compressZstd(clean), "\ufeff" + clean, strings.TrimSpace(clean), strings.ToUpper(clean),
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, ",", "\t"),
		"Requests, May\n\n" + strings.NewReplacer(",", ";", ".", ",").Replace(clean) + ";;;\n",
		"Key,TTL,Operation,Value Size,Timestamp\n\"a,\"\"b\",1,SET,0.5kB,1583020800.25\n b ,1,read,7,1583020800.5\n" +
			"\"a,\"\"b\",1,cas,,1.5830208015e9\n",
	} {
		if actual := describe(t, content, 1); actual != expected {
			t.Errorf("%q:\n     got %s\nexpected %s", content, actual, expected)
		}
	}
}

func TestTwitterFormatSpreadsEachSecond(t *testing.T) {
	const content = "7,nz:u:a,6,30,11,set,60\n7,b,\"c,4,0,4,get,0\n7,nz:u:a,6,30,11,delete,0\n7,b,\"c,4,9,4,append,0\n9,d,1,5,4,gets,0\n"
	const expected = "c0 125ms get k1 0B; c0 375ms increment k1 9B; c0 1s get k2 0B; c1 0s put k0 30B; c1 250ms put k0 0B"
	if actual := describe(t, compressZstd(content), 2); actual != expected {
		t.Errorf("got %s\nexpected %s", actual, expected)
	}
}

func TestErrors(t *testing.T) {
	const header = "time,op,key,value_size\n"
	var long strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&long, "%d,put,k%d,1\n", i/1000, i*7919)
	}
	gzipped, zstandard := compressGzip(header+long.String()), compressZstd(header+long.String())
	for content, expected := range map[string]string{
		header + "2,get,a,1\n1.5,get,a,1":                     "line 3: time goes backwards, from 2 to 1.5",
		header + "0,gett,a,1":                                 `line 2: op: "gett" is not an operation; did you mean "get"?`,
		header + "0,get,a,1\n1,pu":                            "line 3: 2 cells where 4 are expected; is the file truncated?",
		header + "0,get,a,b,1":                                "line 2: 5 cells where 4 are expected",
		header + "0,get,\"a,1":                                "line 2: extraneous or missing \"",
		header + "0,get,,1":                                   "line 2: key: is empty",
		header + "-1,get,a,1":                                 `line 2: time: "-1" is not a number of seconds`,
		header + ",get,a,1":                                   `line 2: time: "" is not a number of seconds`,
		header + "0,put,a,1.200":                              `line 2: value_size: "1.200" is not a whole number`,
		header + "0,put,a,2000000":                            "line 2: value_size: 2000000 is outside the limits",
		header + "0,get," + strings.Repeat("k", MaxLineBytes): "line 2: the line is over the limit of 65536 bytes",
		header:                       "line 1: the trace has no requests",
		"title\n" + header:           "line 1: the trace has no requests",
		"time_ms,op,key\n0,get,a":    "line 1: expected a header with the columns time (seconds), op and key",
		"0,a,1,1,1,get,0\n0,a,1,1":   "line 2: 4 cells where 7 are expected",
		gzipped[:len(gzipped)/2]:     "the file is truncated or corrupt: unexpected EOF",
		gzipped[:len(gzipped)-3]:     "the file is truncated or corrupt",
		zstandard[:len(zstandard)-9]: "the file is truncated or corrupt: unexpected EOF",
	} {
		if actual := describe(t, content, 1); !strings.Contains(actual, expected) {
			t.Errorf("%.60q:\n     got %.200s\nexpected %s", content, actual, expected)
		}
	}
}

func TestOpenRefusesAChangedFile(t *testing.T) {
	summary, err := Inspect(writeTrace(t, "time,op,key\n0,get,a"), 1, time.Hour, 1)
	if err != nil {
		t.Fatal(err)
	}
	spec := workloads.Default()
	spec.Trace = workloads.Trace{Path: writeTrace(t, "time,op,key\n0,get,b"), Speed: 1, RequestDigest: summary.Digest}
	if _, err := Open(spec, &workloads.Run{ClientCount: 1, End: time.Hour}, nil); err == nil {
		t.Error("a trace with another key was accepted")
	}
}

func FuzzReadRecords(f *testing.F) {
	f.Add("time;op;key;count\n0,5;scan;\"a\";3\r")
	f.Add("1,a,b,1,2,3,get,0\n")
	f.Fuzz(func(t *testing.T, content string) {
		var previous time.Duration
		err := readRecords(strings.NewReader(content), func(r *record) bool {
			request := workloads.Request{Op: r.op, ValueSize: max(r.valueSize, 0), Count: uint32(r.scanLength)}
			if err := request.Validate(); err != nil || r.time < previous {
				t.Fatalf("got %+v after time %v: %v", r, previous, err)
			}
			previous = r.time
			return true
		})
		if err != nil && !errors.As(err, new(*units.LineError)) {
			t.Errorf("the error has no line: %v", err)
		}
	})
}
