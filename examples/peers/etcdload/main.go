// Command etcdload compares the write throughput that quorumlab's load generator gets from
// a three-member etcd cluster with that of plain goroutines on the official client. The
// two alternate, each on a new cluster with the same flags. It needs etcd on PATH.
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/quorumlab/quorumlab/harness"
	"github.com/quorumlab/quorumlab/harness/etcd"
	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/external"
	"github.com/quorumlab/quorumlab/harness/live"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/results"
)

const warmup, keyCount, valueBytes = time.Second, 100_000, 100

func main() {
	live.Intercept(etcd.Protocol())
	clients := flag.Int("clients", 64, "closed-loop clients")
	rounds := flag.Int("rounds", 3, "measurements of each generator")
	duration := flag.Duration("duration", 4*time.Second, "the measured period")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := compare(ctx, *clients, *rounds, *duration); err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context, clients, rounds int, duration time.Duration) error {
	dir, err := os.MkdirTemp("/var/tmp", "etcdload-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	e, err := experiment.Parse(fmt.Sprintf(`{protocols: [etcd], runtime: live, repeats: 1, warmup: %v, duration: %v,
		timing: {election_min: 1s, heartbeat: 100ms}, clients: {count: %d}, workload: {keys: %d, value_size: %d}}`,
		warmup, duration, clients, keyCount, valueBytes), []protocols.Protocol{etcd.Protocol()})
	if err != nil {
		return err
	}
	var harnessTotal, plainTotal float64
	for round := range rounds {
		runs, err := harness.Run(ctx, e.Jobs, harness.Options{DataDir: dir})
		if err != nil {
			return err
		}
		plain, err := measurePlain(ctx, e.Jobs[0], filepath.Join(dir, fmt.Sprint(round)))
		if err != nil {
			return err
		}
		throughput := runs[0].Values[results.Throughput]
		harnessTotal, plainTotal = harnessTotal+throughput, plainTotal+plain
		fmt.Printf("quorumlab %.0f ops/s (%s), plain goroutines %.0f ops/s\n", throughput, runs[0].Verdict, plain)
	}
	fmt.Printf("%d clients: ratio %.2f\n", clients, harnessTotal/plainTotal)
	return nil
}

func measurePlain(ctx context.Context, job experiment.Job, dir string) (throughput float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute+job.Spec.Duration)
	defer cancel()
	config := protocols.Config{Group: protocols.Group{Members: []protocols.Host{0, 1, 2}}}
	deployment, _, err := job.Protocol.Deploy(config, job.Spec.Choices)
	if err != nil {
		return 0, err
	}
	system := deployment.External.(*external.Deployment)
	if _, err := system.Version(); err != nil {
		return 0, err
	}
	addresses, err := findFreeAddresses(6)
	if err != nil {
		return 0, err
	}
	peers, endpoints := map[string]string{"n1": addresses[0], "n2": addresses[1], "n3": addresses[2]}, addresses[3:]
	for i, endpoint := range endpoints {
		name := protocols.Host(i).String()
		cmd := system.Command(external.Member{
			Name: name, DataDirectory: filepath.Join(dir, name), Durable: true, Peers: peers,
			ListenPeer: peers[name], ListenClient: endpoint, AdvertiseClient: endpoint,
		})
		if err := cmd.Start(); err != nil {
			return 0, err
		}
		defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	}
	client, err := connectToLeader(ctx, endpoints)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, client.Close()) }()

	var completed atomic.Int64
	var group errgroup.Group
	value, from := strings.Repeat("\x00", valueBytes), time.Now().Add(warmup)
	to := from.Add(job.Spec.Duration)
	for range job.Spec.Clients.Count {
		group.Go(func() error {
			for {
				key := binary.BigEndian.AppendUint64(nil, rand.Uint64N(keyCount))
				_, err := client.Put(ctx, string(key), value)
				if now := time.Now(); err != nil || now.After(to) {
					return err
				} else if now.After(from) {
					completed.Add(1)
				}
			}
		})
	}
	err = group.Wait()
	return float64(completed.Load()) / job.Spec.Duration.Seconds(), err
}

func findFreeAddresses(count int) (addresses []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func connectToLeader(ctx context.Context, endpoints []string) (*clientv3.Client, error) {
	for attempt := 0; ctx.Err() == nil; attempt++ {
		endpoint := endpoints[attempt%len(endpoints)]
		client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
		if err != nil {
			return nil, err
		}
		if status, err := client.Status(ctx, endpoint); err == nil && status.Leader == status.Header.MemberId {
			return client, nil
		}
		_ = client.Close()
		time.Sleep(50 * time.Millisecond)
	}
	return nil, fmt.Errorf("find etcd's leader: %w", ctx.Err())
}
