package workloads

import (
	"cmp"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

func mustReadYCSB(t *testing.T, text string) Spec {
	t.Helper()
	spec, err := ReadYCSB(text)
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func readSample(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// generateOpenLoop returns about 20,000 requests of 16 clients, in order of time. It asks for one
// client's requests after another's, which an open loop's result must not depend on.
func generateOpenLoop(spec Spec, maxOperations int) (requests []Request) {
	run := &Run{
		Seed: 1, ClientCount: 16, Sites: [][]Period{{{Rate: 125, Spec: spec}}}, ClientSites: []int{0},
		IsOpenLoop: true, End: 10 * time.Second, MaxOperations: maxOperations, ProcessCount: 1,
	}
	generator := NewGenerator(run)
	for client := range protocols.ClientID(run.ClientCount) {
		arrivals, r := run.NewArrivals(client), Request{}
		for range cmp.Or(maxOperations, math.MaxInt) {
			r = Request{At: arrivals.NextAfter(r.At)}
			if generator.Next(client, &r) != nil {
				break
			}
			requests = append(requests, r)
		}
	}
	slices.SortFunc(requests, func(a, b Request) int { return cmp.Compare(a.At, b.At) })
	return requests
}

// generateClosedLoop returns 20,000 requests of clients that run at very different speeds.
func generateClosedLoop(spec Spec) []Request {
	generator, requests := New(spec, 1, 3), make([]Request, 20_000)
	for i := range requests {
		_ = generator.Next(protocols.ClientID(min(i%10, 2)), &requests[i]) // the run has no end
	}
	return requests
}

func requireNear(t *testing.T, name string, actual, expected, tolerance float64) {
	t.Helper()
	if !(math.Abs(actual-expected) <= tolerance) {
		t.Errorf("%s is %.4g, expected %.4g ± %.2g", name, actual, expected, tolerance)
	}
}

func TestWorkloadDReadsOnlyBegunInserts(t *testing.T) {
	spec, _ := YCSB("d")
	for _, requests := range [][]Request{generateOpenLoop(spec, 0), generateOpenLoop(spec, 1000), generateClosedLoop(spec)} {
		newest, readCount, newestCount := protocols.Key(spec.Keys-1), 0., 0.
		for _, r := range requests {
			if r.Op == protocols.Insert {
				newest++
			} else {
				readCount++
			}
			switch {
			case r.Key > newest || r.Op == protocols.Insert && r.Key != newest:
				t.Fatalf("%v of key %d at %v, when the newest insert is %d", r.Op, r.Key, r.At, newest)
			case r.Op == protocols.Get && r.Key == newest:
				newestCount++
			}
		}
		requireNear(t, "the fraction of reads of the newest key", newestCount/readCount, 0.122, 0.01)
	}
}

func TestWorkloadEInsertsInsideTheScannedRange(t *testing.T) {
	spec, _ := YCSB("e")
	for _, requests := range [][]Request{generateOpenLoop(spec, 0), generateClosedLoop(spec)} {
		inserted := map[protocols.Key]bool{}
		var overlapCount, expectedCount float64
		for i, r := range requests {
			if r.Op != protocols.Insert {
				continue
			}
			if inserted[r.Key] || int(r.Key) < spec.Keys {
				t.Fatalf("key %d was inserted, but exists already", r.Key)
			}
			inserted[r.Key] = true
			// In YCSB, a scan covers an insert with a probability of its length over the record count.
			for _, scan := range requests[max(i-100, 0):i] {
				expectedCount += float64(scan.Count) / float64(spec.Keys+len(inserted))
				if scan.Key <= r.Key && r.Key < scan.Key+protocols.Key(scan.Count) {
					overlapCount++
				}
			}
		}
		requireNear(t, "the overlap of scans and inserts, relative to YCSB's", overlapCount/expectedCount, 1, 0.2)
	}
}

func TestKeyRangeAndFieldLengths(t *testing.T) {
	spec := mustReadYCSB(t, readSample(t, "key-range.properties")+"insertstart=500\n")
	var keys, sizes []int
	for _, r := range generateClosedLoop(spec) {
		keys = append(keys, int(r.Key))
		if r.Op == protocols.Put {
			sizes = append(sizes, r.ValueSize)
		}
	}
	actual := []int{slices.Min(keys), slices.Max(keys), slices.Min(sizes), slices.Max(sizes), spec.ReadSize()}
	if expected := []int{500, 509, 10, 100, 550}; !slices.Equal(actual, expected) {
		t.Errorf("key range, size range and read size are %v, expected %v", actual, expected)
	}
}

func TestYCSBProperties(t *testing.T) {
	valueSize := func(r Request) float64 { return float64(r.ValueSize) }
	scanLength := func(r Request) float64 { return float64(r.Count) }
	keyAbove := func(key protocols.Key) func(Request) float64 {
		return func(r Request) float64 { return float64(min(r.Key/key, 1)) }
	}
	const updates, inserts, scans = "readproportion=0 ", "readproportion=0 updateproportion=0 insertproportion=1 ",
		"readproportion=0 updateproportion=0 scanproportion=1 "
	for _, test := range []struct {
		properties string
		measure    func(Request) float64
		mean       float64
	}{
		{updates, valueSize, 100},
		{updates + "writeallfields=true fieldcount=3", valueSize, 300},
		{inserts + "readallfields=false", valueSize, 1000},
		{inserts + "fieldlengthdistribution=uniform", valueSize, 505},
		{updates + "fieldlengthdistribution=zipfian minfieldlength=10 fieldlength=11", valueSize, 10.335},
		{scans + "minscanlength=11 maxscanlength=20", scanLength, 15.5},
		{scans + "scanlengthdistribution=zipfian maxscanlength=2", scanLength, 1.335},
		{"requestdistribution=hotspot hotspotdatafraction=0.1 hotspotopnfraction=0.4", keyAbove(100), 0.6},
		{"requestdistribution=sequential recordcount=10", keyAbove(5), 0.5},
		{"requestdistribution=exponential exponential.frac=0.1 exponential.percentile=80", keyAbove(900), 0.8},
	} {
		requests, mean := generateClosedLoop(mustReadYCSB(t, strings.ReplaceAll(test.properties, " ", "\n"))), 0.
		for _, r := range requests {
			mean += test.measure(r) / float64(len(requests))
		}
		requireNear(t, "the mean for "+test.properties, mean, test.mean, 0.015*test.mean)
	}
}

func TestYCSBFileVariants(t *testing.T) {
	const clean = "# comment\nworkload=com.yahoo.ycsb.workloads.CoreWorkload\nrecordcount=50\nreadproportion=3\n" +
		"updateproportion=1\nrequestdistribution=latest\nredis.host=${HOST}\n"
	for _, text := range []string{clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ToUpper(clean), strings.ReplaceAll(clean, "=", " : ")} {
		spec := mustReadYCSB(t, text)
		if spec.Reads != 0.75 || spec.Keys != 50 || spec.Distribution != Latest || spec.ReadSize() != 1000 {
			t.Errorf("%q gave %+v", text, spec)
		}
		if again := mustReadYCSB(t, spec.YCSB); again != spec {
			t.Errorf("Spec.YCSB gave %+v, expected %+v", again, spec)
		}
	}
	if spec := mustReadYCSB(t, readSample(t, "mix.properties")); spec.Reads != 0.7 {
		t.Errorf("Reads = %g, expected 0.7", spec.Reads)
	}
}

func TestYCSBErrors(t *testing.T) {
	for text, expected := range map[string]string{
		readSample(t, "timeseries.properties"): `line 1: workload: "site.ycsb.workloads.TimeSeriesWorkload" is not the core workload`,
		"fieldcounts=1\nworkload=RestWorkload": `line 2: workload: "RestWorkload" is not the core workload`,
		"recordcount=5\nreadproportoin=1":      `line 2: readproportoin: no such property; did you mean "readproportion"`,
		"insertstart=995\ninsertcount=10":      "line 2: insertstart (995) + insertcount (10) is above recordcount (1000)",
		"fieldlengthdistribution=histogram":    "choose from constant, uniform, zipfian",
		"minscanlength=5\nmaxscanlength=4":     "line 1: minscanlength (5) is above maxscanlength (4)",
		"db.url=x":                             "no property of a YCSB workload",
	} {
		if _, err := ReadYCSB(text); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q gave %v, expected %s", text, err, expected)
		}
	}
}
