package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/quorumlab/quorumlab/harness/trial"
)

// bootstrapScript is the only text that a remote shell interprets, and it contains no
// user input. It prints the platform, reads the executable's size and then its bytes
// from stdin, and runs it as the agent on the rest of stdin. Each step is acknowledged
// before the next is sent, since head may read ahead.
const bootstrapScript = `sh -c 'echo quorumlab-machine $(uname -sm); ` +
	`read size && d=$(mktemp -d "${TMPDIR:-/var/tmp}/quorumlab-bin.XXXXXX") || exit 1; ` +
	`trap "rm -rf \"\$d\"" EXIT; trap exit HUP TERM PIPE; echo quorumlab-send; ` +
	`head -c "$size" >"$d/quorumlab" && chmod 700 "$d/quorumlab" && ` +
	`echo quorumlab-ready && "$d/quorumlab" ` + AgentRole + " " + ChildFlag + `'`

// newSSHCommand returns the command that runs an agent on m. It uses the system's ssh,
// so the user's configuration, keys and known hosts apply, except for the terminal,
// command and port forwardings that are meant for an interactive login.
func newSSHCommand(m trial.RemoteMachine, configFile string) *exec.Cmd {
	args := []string{"-T"}
	for _, option := range []string{
		"BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5",
		"RemoteCommand=none", "ClearAllForwardings=yes",
	} {
		args = append(args, "-o", option)
	}
	if configFile != "" {
		args = append(args, "-F", configFile)
	}
	return exec.Command("ssh", append(args, "--", m.SSH, bootstrapScript)...)
}

// uploadBinary is the coordinator's side of bootstrapScript.
func uploadBinary(m trial.RemoteMachine, stdin io.Writer, stdout io.Reader) error {
	uname, err := readUntilMarker(stdout, "quorumlab-machine")
	if err != nil {
		return err
	}
	path, err := selectBinary(m, uname)
	if err != nil {
		return err
	}
	executable, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	fmt.Fprintln(stdin, len(executable))
	if _, err := readUntilMarker(stdout, "quorumlab-send"); err != nil {
		return err
	}
	if _, err := stdin.Write(executable); err != nil {
		return fmt.Errorf("upload %s: %w", path, err)
	}
	_, err = readUntilMarker(stdout, "quorumlab-ready")
	return err
}

// selectBinary returns the executable for a machine, given its `uname -sm`.
func selectBinary(m trial.RemoteMachine, uname string) (string, error) {
	if m.Binary != "" {
		return m.Binary, nil
	}
	goos, goarch, _ := strings.Cut(strings.ToLower(uname), " ")
	goarch = cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[goarch], goarch)
	if goos != runtime.GOOS || goarch != runtime.GOARCH {
		return "", fmt.Errorf("it is %s/%s, and this program is for %s/%s. Build one with "+
			"`CGO_ENABLED=0 GOOS=%[1]s GOARCH=%[2]s go build -o quorumlab-%[2]s ./cmd/quorumlab`, "+
			"and list the machine as {ssh: %[5]s, binary: quorumlab-%[2]s}",
			goos, goarch, runtime.GOOS, runtime.GOARCH, m.SSH)
	}
	return os.Executable()
}

// readUntilMarker skips a login's output, and returns the text after marker on the
// first line that contains it. It does not read past that line.
func readUntilMarker(r io.Reader, marker string) (string, error) {
	var line []byte
	for next := make([]byte, 1); ; {
		if _, err := io.ReadFull(r, next); err != nil {
			return "", errors.New("ssh failed")
		}
		line = append(line, next[0])
		if next[0] != '\n' {
			continue
		}
		if _, rest, found := bytes.Cut(line, []byte(marker)); found {
			return string(bytes.TrimSpace(rest)), nil
		}
		line = line[:0]
	}
}
