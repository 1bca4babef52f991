package unreplicated_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/harness/conformance"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/unreplicated"
)

func TestConformance(t *testing.T) { conformance.Run(t, service.Over(unreplicated.Log())) }
