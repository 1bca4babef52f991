package mencius_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/harness/conformance"
	"github.com/quorumlab/quorumlab/protocols/mencius"
)

func TestConformance(t *testing.T) { conformance.Run(t, mencius.Protocol()) }

func TestTranscripts(t *testing.T) { conformance.Transcripts(t, "testdata", mencius.Protocol()) }
