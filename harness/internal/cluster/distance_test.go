package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

func TestReplicasAreOrderedByRTTAndTiesRotate(t *testing.T) {
	var config protocols.Config
	setDistances(&config, trial.Spec{
		Network:  trial.Network{RTT: [][]time.Duration{{1, 9}, {9, 1}}},
		Replicas: []trial.Site{1, 0, 1, 0, 0},
		Clients:  trial.Clients{Sites: []trial.Site{0, 0, 1}},
	})
	for client, expected := range []string{
		"[n2 n4 n5 n1 n3]", "[n4 n5 n2 n3 n1]", "[n3 n1 n4 n5 n2]", "[n5 n2 n4 n1 n3]",
	} {
		if actual := fmt.Sprint(config.ReplicasNearClient(protocols.ClientID(client))); actual != expected {
			t.Errorf("client %d: got %s, expected %s", client, actual, expected)
		}
	}
	if actual, expected := fmt.Sprint(config.PeersNearReplica(1)), "[n4 n5 n3 n1]"; actual != expected {
		t.Errorf("n2: got the peers %s, expected %s", actual, expected)
	}
}
