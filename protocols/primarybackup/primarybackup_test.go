package primarybackup_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/harness/conformance"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/primarybackup"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/raft"
)

func variants() []protocols.Protocol {
	return []protocols.Protocol{
		service.Over(primarybackup.Log(raft.Log())), service.Over(primarybackup.Async(raft.Log())),
	}
}

func TestConformance(t *testing.T) {
	for _, p := range variants() {
		t.Run(p.Name, func(t *testing.T) { conformance.Run(t, p) })
	}
}

func TestTranscripts(t *testing.T) { conformance.Transcripts(t, "testdata", variants()...) }
