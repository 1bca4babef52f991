package agent

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quorumlab/quorumlab/harness/trial"
)

func TestInteractiveSSHOptionsAreOverridden(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip(err)
	}
	configFile := filepath.Join(t.TempDir(), "config")
	config := "Host *\n RemoteCommand tmux attach\n RequestTTY force\n LocalForward 8888 127.0.0.1:8888\n User test\n"
	if err := os.WriteFile(configFile, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := newSSHCommand(trial.RemoteMachine{SSH: "127.0.0.1"}, configFile)
	cmd.Args = slices.Insert(cmd.Args, 1, "-G") // prints the effective options and does not connect
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for text, expected := range map[string]bool{
		"user test": true, "tmux": false, "requesttty force": false, "localforward": false,
	} {
		if strings.Contains(string(output), text) != expected {
			t.Errorf("the effective options contain %q: %v, expected %v", text, !expected, expected)
		}
	}
}

func TestReadUntilMarkerSkipsLoginOutput(t *testing.T) {
	r := strings.NewReader("Welcome\r\nprompt$ quorumlab-machine Linux x86_64\r\nrest")
	got, err := readUntilMarker(r, "quorumlab-machine")
	if err != nil || got != "Linux x86_64" || r.Len() != len("rest") {
		t.Errorf("got %q and error %v, with %d bytes unread", got, err, r.Len())
	}
}
