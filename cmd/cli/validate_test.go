package cli_test

import (
	"strings"
	"testing"
)

func TestValidateRefusesBadInputBeforeItMeasures(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "mine/validation.csv", "my own file")
	for commandLine, expected := range map[string]string{
		"validate --protocols rafft":  "rafft",
		"validate --scenarios lan":    "expected load, wan, leader-crash",
		"validate --each 1ms":         "got 1ms",
		"validate --set duraton=1s":   "duraton",
		"validate missing.yaml":       "missing.yaml",
		"validate --out mine --force": "validation.csv",
	} {
		if code, output := execute(t, commandLine); code != 2 || !strings.Contains(output, expected) {
			t.Errorf("%s: exit code %d and output %q, expected 2 and %q", commandLine, code, output, expected)
		}
	}
}
