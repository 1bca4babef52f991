package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/quorumlab/quorumlab/cmd/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"quorumlab": func() { cli.Main(cli.Builtin()...) }})
}

// TestScripts runs the scripts in testdata/script. Besides testscript's own
// commands they have `status N ARGS...`, which runs quorumlab and expects that
// exit status, and $DATA, the external data directory, which `[!data] skip` guards.
func TestScripts(t *testing.T) {
	data := os.Getenv("QUORUMLAB_DATA")
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/script",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": expectStatus},
		Setup: func(env *testscript.Env) error {
			env.Setenv("DATA", data)
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "data" {
				return false, errors.New("unknown condition")
			}
			return data != "", nil
		},
	})
}

func expectStatus(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec("quorumlab", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, expected %s", got, args[0])
	}
}
