package twophase_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/harness/conformance"
	"github.com/quorumlab/quorumlab/multipaxos"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/unreplicated"
	"github.com/quorumlab/quorumlab/raft"
	"github.com/quorumlab/quorumlab/twophase"
)

func variants() []protocols.Protocol {
	return []protocols.Protocol{
		service.Over(twophase.Log()),
		twophase.Transactions(raft.Log(), multipaxos.Log(), unreplicated.Log()),
	}
}

func TestConformance(t *testing.T) {
	for _, p := range variants() {
		t.Run(p.Name, func(t *testing.T) { conformance.Run(t, p) })
	}
}

func TestTranscripts(t *testing.T) { conformance.Transcripts(t, "testdata", variants()...) }
