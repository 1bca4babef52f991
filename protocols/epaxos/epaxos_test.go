package epaxos_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/harness/conformance"
	"github.com/quorumlab/quorumlab/protocols/epaxos"
)

func TestConformance(t *testing.T) { conformance.Run(t, epaxos.Protocol()) }

func TestTranscripts(t *testing.T) { conformance.Transcripts(t, "testdata", epaxos.Protocol()) }
