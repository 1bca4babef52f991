package curp_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/curp"
	"github.com/quorumlab/quorumlab/harness/conformance"
	"github.com/quorumlab/quorumlab/multipaxos"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/primarybackup"
	"github.com/quorumlab/quorumlab/raft"
)

func variants() []protocols.Protocol {
	return []protocols.Protocol{
		curp.Over("curp", raft.Log()), curp.Over("curp-multipaxos", multipaxos.Log()),
		curp.OverPrimaryBackup("curp-primarybackup", primarybackup.Witnessed(raft.Log())),
	}
}

func TestConformance(t *testing.T) {
	for _, p := range variants() {
		t.Run(p.Name, func(t *testing.T) { conformance.Run(t, p) })
	}
}

func TestTranscripts(t *testing.T) { conformance.Transcripts(t, "testdata", variants()...) }
