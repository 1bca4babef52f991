package sidecar

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/quorumlab/quorumlab/harness/external"
	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/protocols"
)

// maxJoinAttempts bounds the starts of a joining member, which exits if its peers have
// not yet applied its addition.
const maxJoinAttempts = 10

// server supervises the member on one host.
type server struct {
	*sidecar
	admin *administrator
	// member.Peers is nil while the host is not part of the cluster.
	member        external.Member
	proxyListener net.Listener
	process       *process // nil while the member is not running
	state         fault.HostState
	// mayBeRemoved is set once a requested membership has excluded this member, which
	// exits when it learns of its removal.
	mayBeRemoved bool
	joinAttempts int
	// pastCPUTime sums the earlier processes.
	pastCPUTime time.Duration
	// hasResponded is set when the running member first answers a status request.
	hasResponded atomic.Bool
}

func (s *server) listen() (*control.StatusMessage, error) {
	version, err := s.system.Version()
	if err != nil {
		return nil, err
	}
	host, portText, _ := net.SplitHostPort(s.Listen) // the coordinator joined them
	if host == "" {
		host = "0.0.0.0"
	}
	peerPort, _ := strconv.Atoi(portText)
	clientPort := 0
	if peerPort > 0 {
		clientPort = peerPort + len(s.cluster.Servers)
	}
	if clientPort, err = reservePort(clientPort); err != nil {
		return nil, err
	}
	if peerPort, err = reservePort(peerPort); err != nil {
		return nil, err
	}
	s.member = external.Member{
		Name: s.Host.String(), DataDirectory: filepath.Join(s.Dir, "data"), Durable: s.cluster.Disk.Durable,
		ListenPeer:   net.JoinHostPort(host, strconv.Itoa(peerPort)),
		ListenClient: net.JoinHostPort(host, strconv.Itoa(clientPort)),
	}
	if s.shaper != nil {
		if s.proxyListener, err = net.Listen("tcp", s.member.ListenPeer); err != nil {
			return nil, err
		}
		backendPort, err := reservePort(0)
		if err != nil {
			return nil, err
		}
		s.member.ListenPeer = net.JoinHostPort(loopback, strconv.Itoa(backendPort))
	}
	return &control.StatusMessage{
		Event: control.Listening, Port: peerPort, ClientPort: clientPort, Text: version,
	}, os.MkdirAll(s.Dir, 0o700)
}

func (s *server) connect() (err error) {
	peers := s.config.Load().Peers[:len(s.cluster.Servers)]
	s.member.AdvertiseClient = s.clientAddress(s.Host)
	if s.identity != nil {
		if s.member.TLS, err = s.identity.writeFiles(s.Dir); err != nil {
			return err
		}
	}
	if s.proxyListener != nil {
		go func() { s.fail(fmt.Errorf("peer proxy: %w", s.servePeers(peers))) }()
	}
	if int(s.Host) < len(s.cluster.Replicas) {
		s.member.Peers = map[string]string{}
		for h := range protocols.Host(len(s.cluster.Replicas)) {
			s.member.Peers[h.String()] = peers[h]
		}
	}
	s.admin, err = startAdministrator(s.sidecar, &s.hasResponded)
	return err
}

// servePeers terminates TLS, if there is any, since the caller is named inside the stream.
func (s *server) servePeers(peers []string) error {
	backend, listener := s.member.ListenPeer, s.proxyListener
	p := &proxy{
		shaper: s.shaper, callee: s.Host,
		dial: func() (net.Conn, error) { return net.Dial("tcp", backend) },
		identifyCaller: func(request []byte) (protocols.Host, bool) {
			address, ok := s.system.IdentifyPeer(request)
			index := slices.Index(peers, address)
			return protocols.Host(index), ok && index >= 0
		},
	}
	if config := s.tlsConfig(); config != nil {
		listener = tls.NewListener(listener, config)
		// The handshake is left to the first read or write, so a paused member still accepts.
		config = s.tlsConfig()
		config.ServerName = loopback
		p.dial = func() (net.Conn, error) {
			conn, err := net.Dial("tcp", backend)
			return tls.Client(conn, config), err
		}
	}
	return p.serve(listener)
}

func (s *server) apply(config *control.NodeConfig, state fault.HostState) error {
	s.state = state
	s.admin.recordConfig(config)
	s.mayBeRemoved = s.mayBeRemoved || s.member.Peers != nil && !s.admin.isTargetMember(s.Host)
	if state.Down {
		s.stopProcess()
	}
	wipesThisHost := func(f fault.InjectedFault) bool {
		return f.Kind == fault.Wipe && slices.Contains(f.Hosts[0], s.Host)
	}
	if slices.ContainsFunc(config.Faults, wipesThisHost) {
		if err := s.leaveCluster(); err != nil {
			return err
		}
	}
	return s.reconcileProcess()
}

func (s *server) stopProcess() {
	if s.process != nil {
		s.process.kill()
		s.pastCPUTime += s.process.cpuTime
		s.process = nil
	}
}

// leaveCluster discards the member's data, so that it can return only as a new member.
func (s *server) leaveCluster() error {
	s.stopProcess()
	s.member.Peers, s.mayBeRemoved = nil, false
	return os.RemoveAll(s.member.DataDirectory)
}

// reconcileProcess starts, pauses or resumes the member as the faults and the membership require.
func (s *server) reconcileProcess() (err error) {
	if s.process != nil && s.process.hasExited() {
		if err := s.handleExit(); err != nil {
			return err
		}
	}
	if s.member.Peers == nil && !s.state.Down {
		s.member.Peers, s.member.IsJoining = s.admin.requestJoin(), true
		s.hasResponded.Store(false)
	}
	if s.process == nil && s.member.Peers != nil && !s.state.Down && s.config.Load().Serve {
		if s.process, err = startProcess(s.system.Command(s.member)); err != nil {
			return err
		}
	}
	if s.process != nil {
		s.process.setPaused(s.state.Paused)
	}
	return nil
}

func (s *server) handleExit() error {
	if s.hasResponded.Load() {
		s.joinAttempts = 0
	} else if s.member.IsJoining && s.joinAttempts < maxJoinAttempts {
		s.joinAttempts++
		return s.leaveCluster()
	}
	if s.mayBeRemoved && s.process.cmd.ProcessState.Exited() {
		return s.leaveCluster()
	}
	return fmt.Errorf("%s exited unexpectedly (%v); the end of its log:\n%s",
		s.process.cmd.Path, s.process.cmd.ProcessState, &s.process.log)
}

func (s *server) tick() (cpuTime time.Duration, peakMemory int64, err error) {
	if s.admin != nil {
		err = s.reconcileProcess()
	}
	if s.process == nil {
		return s.pastCPUTime, 0, err
	}
	s.process.sampleUsage()
	return s.pastCPUTime + s.process.cpuTime, s.process.peakMemory, err
}

// finish reaps the member, so that it writes no file while the agent removes the directory.
func (s *server) finish(*control.StatusMessage) { s.stopProcess() }
