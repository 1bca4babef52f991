package experiment_test

import (
	"testing"

	"github.com/quorumlab/quorumlab/cmd/cli"
	"github.com/quorumlab/quorumlab/harness/experiment"
)

func TestStoredZeroRTTsKeepTheirMeaning(t *testing.T) {
	const keys = `, cluster: {replicas: [a, b]}, network: {matrix: "site,a,b\na,1,0\nb,0,1\n"}}`
	for start, isAccepted := range map[string]bool{
		"{protocols: [{use: raft, defaults: {read_mode: index}}]":      true,
		"{name: winner, protocols: [{use: raft}]":                      true,
		"{protocols: [{use: raft, defaults: {notify_clients: false}}]": false,
		"{protocols: [raft]": false,
	} {
		e, err := experiment.Parse(start+keys, cli.Builtin())
		if isAccepted != (err == nil) || isAccepted && e.Jobs[0].Spec.Network.RTT[0][1] != 0 {
			t.Errorf("%s: got %v, expected accepted: %t", start, err, isAccepted)
		}
	}
}
