package check_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness/check"
	"github.com/quorumlab/quorumlab/harness/history"
)

const written = `{:process 0, :type :invoke, :f :write, :value 1}
{:process :nemesis, :type :info, :f :start, :value "Cut off {:n1 #{:n2}}"}
{:process 0, :type :ok, :f :write, :value 1}
`

func formatRead(value string) string {
	return "{:process 1, :type :invoke, :f :read, :value nil}\n{:process 1, :type :ok, :f :read, :value " + value + "}\n"
}

// formatOperation is a whole operation. A get is invoked with nil, or with the :x that it names.
func formatOperation(f, value string) string {
	asked := value
	if f == "get" {
		if asked = "nil"; strings.HasPrefix(value, "[:x") {
			asked = "[:x nil]"
		}
	}
	return fmt.Sprintf("{:process 3, :type :invoke, :f :%s, :value %s}\n{:process 3, :type :ok, :f :%[1]s, :value %[3]s}\n", f, asked, value)
}

func formatCAS(outcome string) string {
	return "{:process 2, :type :invoke, :f :cas, :value [1 2]}\n{:process 2, :type :" + outcome + ", :f :cas, :value [1 2]}\n"
}

// checkText returns the verdict on a history, or the error that refuses it.
func checkText(t *testing.T, text, initial string) string {
	t.Helper()
	h, err := check.ReadJepsen(strings.NewReader(text))
	if err == nil && initial != "" {
		err = h.SetInitial(initial)
	}
	var result check.Result
	if err == nil {
		result, err = h.Check(t.Context(), check.Limits{Time: time.Minute, Memory: 1 << 30})
	}
	if err != nil {
		return err.Error()
	}
	return string(result.Verdict)
}

func TestJepsenVerdicts(t *testing.T) {
	op := formatOperation
	for verdict, histories := range map[check.Verdict][]string{
		check.OK: {
			written + formatRead("1"),
			written + formatCAS("info") + formatRead("1") + formatRead("2"),
			strings.ReplaceAll(written, "\n{", "\n#jepsen.history.Op {") + formatRead("1"),
			op("write", "{[1 2] #{3 4}, :b 1}") + formatRead("{:b 1, [1 2] #{4 3}}"),
			op("write", `1/2, :error #object[Foo 0x1a2b "1/2"]`) + formatRead("1/2"),
			op("put", "[:x 1]") + op("put", "[:y 2]") + op("get", "[:x 1]"),
			op("get", "[]") + op("append", "1") + op("append", "2") + op("get", "[1 2]"),
			op("get", `""`) + op("append", `"a"`) + op("append", `"b"`) + op("get", `"ab"`),
			"[" + strings.ReplaceAll(written, "\n", "\r\n") + "]",
			written + `{:process "clock", :type :info, :f :bump} {:process :admin, :type :ok, :f :read, :value 9}`,
		},
		check.Violation: {
			written + formatRead("nil"),
			written + formatCAS("ok") + formatRead("1"),
			written + formatCAS("fail") + formatRead("2"),
			written + formatCAS("info") + formatRead("2") + formatRead("1"),
			written + formatRead(`"1"`),
			written + strings.ReplaceAll(formatCAS("ok"), "{", "#_{") + formatRead("2"),
			op("write", `["a b"]`) + formatRead(`["a" "b"]`),
			op("append", "1") + op("append", "2") + op("get", "[2]"),
			formatRead("0") + written + formatRead("0"),
		},
	} {
		for _, text := range histories {
			if actual := checkText(t, text, ""); actual != string(verdict) {
				t.Errorf("got %s, expected %s:\n%s", actual, verdict, text)
			}
		}
	}
}

func TestInitialValue(t *testing.T) {
	startsAtOne := formatRead("1") + formatCAS("ok") + formatRead("2")
	appended := formatOperation("append", `"b"`) + formatOperation("get", `"ab"`)
	for _, c := range [][3]string{
		{startsAtOne, "", "line 1: the history is linearizable only if a register does not start as nil; add --initial 1"},
		{startsAtOne, "1", "ok"}, {startsAtOne, "0", "violation"}, {startsAtOne, "nil", "violation"},
		{formatCAS("ok"), "", "--initial 1"}, {formatRead(`""`), "nil", "violation"},
		{appended, "", "--initial"}, {appended, "a", "ok"}, {appended, `""`, "violation"},
	} {
		if actual := checkText(t, c[0], c[1]); !strings.Contains(actual, c[2]) {
			t.Errorf("initial value %q: got %s, expected %s:\n%s", c[1], actual, c[2], c[0])
		}
	}
}

func TestOtherDataTypesAreRefused(t *testing.T) {
	const versioned = `{:process 0, :type :invoke, :f :write, :value [5 [nil 8]]}
		{:process 0, :type :ok, :f :write, :value [5 [1 8]]}
		{:process 1, :type :invoke, :f :read, :value [5 [nil nil]]}
		{:process 1, :type :ok, :f :read, :value [5 [1 8]]}`
	for text, expected := range map[string]string{
		versioned:                                       "line 1: a :write of [nil 8] completes as [1 8], as in a versioned register",
		formatRead("{1 40, 2 60}"):                      "bank",
		written + formatRead("[1]"):                     "line 4: a :read returns a list",
		formatRead("1") + formatRead("2"):               "nothing is written",
		formatOperation("txn", "[[:r 1 nil] [:w 2 5]]"): "Elle",
	} {
		if actual := checkText(t, text, ""); !strings.Contains(actual, expected) {
			t.Errorf("got %s, expected %s", actual, expected)
		}
	}
}

func TestJepsenFormats(t *testing.T) {
	const table = "0\t:invoke\t:write\t6\n0\t:ok\t:write\t6\n:nemesis\t:info\t:start\t#<Cut off>\n" +
		"2\t:invoke\t:cas\t[6 7]\n2\t:fail\t:cas\t[6 7]\ttimed out\n1\t:invoke\t:read\tnil\n1\t:ok\t:read\tREAD\n"
	const objects = `{"process":0,"type":"invoke","f":"write","value":6}
		{"process":0,"type":"ok","f":"write","value":6}
		{"process":"nemesis","type":"info","f":"start","value":{"n1":["n2"]}}
		{"process":1,"type":"invoke","f":"read","value":null,"time":5}
		{"process":1,"type":"ok","f":"read","value":READ}`
	addPrefix := func(prefix string) string {
		return "INFO  jepsen.core - Worker 0 starting\n" + prefix + strings.ReplaceAll(table, "\n", "\n"+prefix) +
			"Analysis complete\n{:valid? true}\n"
	}
	for name, text := range map[string]string{
		"history.txt":           table,
		"aligned, with a title": "Run 7\r\n\r\n" + strings.NewReplacer("\t", "   ", "\n", "\r\n").Replace(table),
		"log":                   addPrefix("INFO  jepsen.util - "),
		"log with times":        addPrefix("2024-05-01 10:00:00,123{GMT}\tINFO\t[jepsen worker 0] jepsen.util: "),
		"console":               addPrefix("INFO [2024-05-01 10:00:00,123] jepsen worker 0 - jepsen.util "),
		"JSON lines":            objects,
		"JSON array":            "[" + strings.ReplaceAll(objects, "\n", ",\n") + "]\n",
	} {
		for value, expected := range map[string]string{"6": "ok", "7": "violation"} {
			if actual := checkText(t, strings.ReplaceAll(text, "READ", value), ""); actual != expected {
				t.Errorf("%s, reading %s: got %s, expected %s", name, value, actual, expected)
			}
		}
	}
	for text, expected := range map[string]string{
		"0 :invoke :read nil\n0 :ko :read 1": "line 2: expected a line",
		"0 :invoke :cas [1":                  "line 1: not valid EDN",
		objects:                              "line 5: not a valid JSON operation",
		`[{"process":0,"type":"invoke","f":"read"}`: "line 1: ",
	} {
		if actual := checkText(t, text, ""); !strings.HasPrefix(actual, expected) {
			t.Errorf("got %s, expected %s", actual, expected)
		}
	}
}

func TestAmbiguousHistoriesAreRefused(t *testing.T) {
	for text, expected := range map[string]string{
		formatOperation("write", "[:x 1]") + formatRead("[:x 1]"):            "line 1: every write is a pair",
		strings.Replace(formatOperation("get", "[:x 1]"), ":x 1", ":y 1", 1): "line 2: process 3 invoked its :get on key :x, not :y",
		written + "# " + formatRead("1"):                                     "line 4: expected a map",
	} {
		if _, err := check.ReadJepsen(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
	for row, expected := range map[string]string{
		"c1.1,transaction,0,0,0,0,0,0,,initial=0 initial=0,k1":     "has seen nothing",
		"c1.1,transaction,0,0,0,0,0,0,9,initial=0 c1.1=1,k1+=1 k1": "each key once",
	} {
		if _, err := history.Read(strings.NewReader("id,op,key,number,expect,count,due_ns,call_ns,return_ns,seen,steps\n" + row)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
}

func TestSearchLimits(t *testing.T) {
	var text strings.Builder
	for p := range 40 {
		fmt.Fprintf(&text, "{:process %d, :type :invoke, :f :append, :key 1, :value \"%[1]d,\"}\n", p+5)
	}
	text.WriteString("{:process 0, :type :invoke, :f :get, :key 1}\n{:process 0, :type :ok, :f :get, :key 1, :value \"never\"}\n")
	h, err := check.ReadJepsen(strings.NewReader(text.String()))
	if err != nil {
		t.Fatal(err)
	}
	for cause, limits := range map[string]check.Limits{"time": {Time: 50 * time.Millisecond, Memory: 1 << 32}, "memory": {Time: time.Minute, Memory: 1 << 20}} {
		got, err := h.Check(t.Context(), limits)
		if err != nil || got.Verdict != check.Unknown || !strings.Contains(got.Reason, cause) {
			t.Errorf("%s: got %s: %v", cause, got.Verdict, got)
		}
	}
}

func FuzzReadJepsen(f *testing.F) {
	f.Add(written + formatCAS("info") + formatRead("2"))
	f.Add("[#jepsen.history.Op{:process 0 :type :invoke :f :read :value [1 nil]} ; note\n]")
	f.Add("0 :invoke :cas [1 2]\nINFO jepsen.util - 0 :ok :cas [1 2]")
	f.Add(`[{"process":0,"type":"invoke","f":"append","key":1,"value":[2]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if h, err := check.ReadJepsen(strings.NewReader(text)); err != nil && !strings.HasPrefix(err.Error(), "line ") {
			t.Errorf("the error has no line: %v", err)
		} else if err == nil {
			_, _ = h.Check(t.Context(), check.Limits{Time: time.Second, Memory: 1 << 28})
		}
	})
}

func FuzzReadSaved(f *testing.F) {
	const header = "id,op,key,number,expect,count,due_ns,call_ns,return_ns,seen,steps\n"
	f.Add(header + "c1.1,put,0,1,0,0,0,0,10,,\nc2.1,scan,0,0,0,2,35,35,40,c1.1=1 initial=0,\nc2.2,cas,0,1,1,0,41,41,,,")
	f.Add(header + "c1.1,transaction,0,0,0,0,0,0,,,k0+=5 k1+=-5\nc2.1,transaction,0,0,0,0,5,5,20,c1.1=5 initial=0,k0 k1")
	f.Fuzz(func(t *testing.T, text string) {
		if h, err := history.Read(strings.NewReader(text)); err != nil && !strings.HasPrefix(err.Error(), "line ") {
			t.Errorf("the error has no line: %v", err)
		} else if err == nil && check.History(h).Verdict == "" {
			t.Error("there is no verdict")
		}
	})
}
