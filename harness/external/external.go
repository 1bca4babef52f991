// Package external defines how the live runtime drives a leader-based key-value store
// that quorumlab did not implement. A system supplies its command line and a client.
// The runtime starts and signals the processes, routes their links through the network
// model, finds the leader, generates the load and checks the history.
package external

import (
	"context"
	"crypto/tls"
	"errors"
	"os/exec"
	"slices"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/protocols"
)

// System is a configured external system.
type System interface {
	// Version returns the name and version of the installed program, or an error if it
	// is missing or unsupported.
	Version() (string, error)
	// Command returns the command that runs one member in the foreground.
	Command(m Member) *exec.Cmd
	// Connect returns a client of the one member at address, without waiting for the
	// connection. tlsConfig is nil for plain text.
	Connect(address string, tlsConfig *tls.Config) (Client, error)
	// IdentifyPeer finds the advertised peer address of the member that sent request,
	// which is the latest bytes of a connection to another member's peer port.
	IdentifyPeer(request []byte) (address string, ok bool)
}

// Member configures one server process. Addresses have the form host:port.
type Member struct {
	Name string
	// DataDirectory persists across a crash, and is empty after a wipe.
	DataDirectory string
	Durable       bool
	// Peers reach the member at Peers[Name], which is a proxy for ListenPeer if the
	// experiment delays or cuts links.
	ListenPeer, ListenClient, AdvertiseClient string
	// Peers maps the name of each member, this one included, to its peer address.
	Peers map[string]string
	// IsJoining is set if the member has been added to a running cluster.
	IsJoining bool
	// TLS, if not nil, is required of every peer and client, in both directions.
	TLS *TLSFiles
}

// TLSFiles holds the paths of PEM files.
type TLSFiles struct{ Authority, Certificate, Key string }

// Client is a connection to one member. It is safe for concurrent use.
type Client interface {
	// IsConnected reports whether a request would be sent at once.
	IsConnected() bool
	// Execute runs c at most once, and returns the member's term with the result. After an
	// error other than ErrRejected, a write may or may not have taken effect.
	Execute(ctx context.Context, c *protocols.Command) (protocols.Result, protocols.Epoch, error)
	// GetStatus returns the member's own view of the cluster.
	GetStatus(ctx context.Context) (Status, error)

	// The runtime calls these on the leader, and retries after an error.
	ListMembers(ctx context.Context) ([]MemberInfo, error)
	AddLearner(ctx context.Context, peerAddress string) error
	PromoteLearner(ctx context.Context, id uint64) error
	RemoveMember(ctx context.Context, id uint64) error
	TransferLeadership(ctx context.Context, id uint64) error
}

// The errors that Client.Execute may wrap.
var (
	// ErrRejected means that the command had no effect, and may be sent again.
	ErrRejected = errors.New("request rejected")
	// ErrFatal ends the run, as when the disk quota is exhausted.
	ErrFatal = errors.New("unrecoverable error")
)

// Status is one member's view of the leadership.
type Status struct {
	IsLeader, HasLeader bool
	// Term is that of the last applied entry. A new leader serves once it has increased.
	Term protocols.Epoch
}

// MemberInfo is an entry of the cluster's configuration.
type MemberInfo struct {
	ID          uint64
	PeerAddress string
	// HasStarted is false between AddLearner and the member's first start.
	HasStarted, IsLearner bool
}

// Deployment is the value of protocols.Deployment.External.
type Deployment struct {
	System
	Config protocols.Config
}

// IsExternal implements protocols.ExternalSystem.
func (*Deployment) IsExternal() {}

// Deploy returns the deployment of system, for a protocols.Protocol with IsExternal set.
func Deploy(cfg protocols.Config, system System) protocols.Deployment {
	// A wiped member is replaced by a membership change, which needs a quorum without it.
	plan := protocols.LogPlan{Promise: protocols.Promise{
		SupportsLeaderTransfer: true, SupportsReconfiguration: true,
		SupportsDiskLoss: len(cfg.Group.Members) >= 3,
	}}
	if cfg.ReadMode == protocols.ReadLocal {
		plan.Promise.NonLinearizableReason = "local reads are not linearizable"
	}
	d := plan.Deploy(cfg.Group, protocols.NodeSpec{})
	d.External = &Deployment{system, cfg}
	return d
}

// CanInject reports whether signals, a TCP proxy or a Client can produce the fault.
func CanInject(kind fault.Kind) bool {
	return !slices.Contains([]fault.Kind{
		fault.SlowDisk, fault.SlowCPU, fault.Clock, fault.Drop, fault.Duplicate, fault.Reorder,
	}, kind)
}
