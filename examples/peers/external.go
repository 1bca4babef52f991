package main

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/quorumlab/quorumlab/results"
)

// externalRole is the first argument of a process that runs one replica of a library.
const externalRole = "external-node"

// The set-up that every implementation is measured in.
const (
	replicaCount = 3
	valueBytes   = 16
)

// externalGCPercent is the GOGC of quorumlab's own servers, which the libraries get too.
const externalGCPercent = 300

// externalConfig is sent to each replica process on its standard input.
type externalConfig struct {
	Library   string
	Directory string
	// Addresses lists all replicas, and Index is this one's.
	Addresses []string
	Index     int
	Load      load
}

// externalReplica is one running replica of a library.
type externalReplica interface {
	// WaitForLeadership returns once this replica leads. On a follower it never returns.
	WaitForLeadership()
	// Write replicates a command and returns once it has been applied.
	Write(command []byte) error
}

var libraries = map[string]func(externalConfig) (externalReplica, error){
	"hashicorp/raft": startHashicorp,
	"dragonboat":     startDragonboat,
	"dragonboat-tan": startDragonboatOnTan,
}

// measurement holds the figures of one run.
type measurement = map[results.Column]float64

// runExternal measures a library in three processes, on its own transport and log.
// The clients are goroutines of the leader, which saves them a round trip, and there is
// no duplicate detection and no history.
func runExternal(library string, l load) (_ measurement, err error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	directory, err := os.MkdirTemp("/var/tmp", "peers-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	config := externalConfig{Library: library, Load: l}
	if config.Addresses, err = findFreeAddresses(); err != nil {
		return nil, err
	}
	measurements := make(chan measurement, replicaCount)
	for i := range replicaCount {
		config.Index, config.Directory = i, filepath.Join(directory, strconv.Itoa(i))
		cmd := exec.Command(executable, externalRole)
		cmd.Stderr = os.Stderr
		stdin, stdinErr := cmd.StdinPipe()
		stdout, stdoutErr := cmd.StdoutPipe()
		if err := errors.Join(stdinErr, stdoutErr, cmd.Start()); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, stdin.Close(), cmd.Wait()) }()
		if err := gob.NewEncoder(stdin).Encode(config); err != nil {
			return nil, err
		}
		go func() {
			var m measurement
			_ = gob.NewDecoder(stdout).Decode(&m) // a failed process prints its error, and m is nil
			measurements <- m
		}()
	}
	timeout := time.Minute + 2*l.Duration
	select {
	case m := <-measurements:
		if m == nil {
			return nil, errors.New("a replica exited without a measurement")
		}
		return m, nil
	case <-time.After(timeout):
		return nil, fmt.Errorf("no replica returned a measurement within %v", timeout)
	}
}

// findFreeAddresses returns a loopback address for each replica. dragonboat cannot
// listen on port 0.
func findFreeAddresses() (addresses []string, err error) {
	for range replicaCount {
		listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
		if listenErr != nil {
			return nil, listenErr
		}
		// All stay open until the end, so that their ports differ.
		defer func() { err = errors.Join(err, listener.Close()) }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

// serveExternal runs one replica until its standard input ends.
func serveExternal() error {
	debug.SetGCPercent(externalGCPercent)
	var config externalConfig
	if err := gob.NewDecoder(os.Stdin).Decode(&config); err != nil {
		return fmt.Errorf("decode the replica configuration from stdin: %w", err)
	}
	replica, err := libraries[config.Library](config)
	if err != nil {
		return fmt.Errorf("start %s: %w", config.Library, err)
	}
	done := make(chan error, 2)
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		done <- err
	}()
	go func() {
		replica.WaitForLeadership()
		m, err := runClosedLoop(replica, config.Load)
		if err == nil {
			err = gob.NewEncoder(os.Stdout).Encode(m)
		}
		if err != nil {
			done <- fmt.Errorf("%s with %d clients: %w", config.Library, config.Load.Clients, err)
		}
	}()
	return <-done
}

// runClosedLoop writes random keys, and measures after a warm-up.
func runClosedLoop(replica externalReplica, l load) (measurement, error) {
	duration := l.Duration
	from := time.Now().Add(l.warmup())
	to := from.Add(duration)
	byClient := make([][]time.Duration, l.Clients)
	var group errgroup.Group
	for client := range l.Clients {
		group.Go(func() error {
			for start := time.Now(); start.Before(to); {
				command := make([]byte, 8+valueBytes)
				binary.LittleEndian.PutUint64(command, rand.Uint64N(l.KeyCount))
				if err := replica.Write(command); err != nil {
					return err
				}
				end := time.Now()
				if end.After(from) && end.Before(to) {
					byClient[client] = append(byClient[client], end.Sub(start))
				}
				start = end
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	latencies := slices.Concat(byClient...)
	if len(latencies) == 0 {
		return nil, fmt.Errorf("0 writes completed in %v", duration)
	}
	slices.Sort(latencies)
	return measurement{
		results.Throughput: float64(len(latencies)) / duration.Seconds(),
		results.P50:        results.Milliseconds(latencies[len(latencies)/2]),
	}, nil
}

// keyValueStore is the libraries' state machine.
type keyValueStore map[uint64][valueBytes]byte

func (s keyValueStore) put(command []byte) {
	s[binary.LittleEndian.Uint64(command)] = [valueBytes]byte(command[8:])
}
