package conformance_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness/conformance"
)

// The scripts here are failures that several protocols must survive alike.
func TestTranscripts(t *testing.T) { conformance.Transcripts(t, "testdata", cli.Builtin()...) }
