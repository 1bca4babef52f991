package etcd

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"

	"github.com/quorumlab/quorumlab/harness/external"
	"github.com/quorumlab/quorumlab/protocols"
)

// client implements external.Client with the official client, which resends a write only
// if it was never transmitted.
type client struct {
	etcd        *clientv3.Client
	scheme      string
	readOptions []clientv3.OpOption
}

func (s *system) Connect(address string, tlsConfig *tls.Config) (external.Client, error) {
	c := &client{scheme: schemeOf(tlsConfig != nil)}
	if s.serializableReads {
		c.readOptions = []clientv3.OpOption{clientv3.WithSerializable()}
	}
	// gRPC's default back-off, from 1 s up to 2 min, would hide a restarted member.
	reconnect := grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: s.Heartbeat, Multiplier: 1, Jitter: 0.2, MaxDelay: s.Heartbeat},
		MinConnectTimeout: 20 * time.Second,
	}
	var err error
	c.etcd, err = clientv3.New(clientv3.Config{
		Endpoints: []string{c.scheme + address}, TLS: tlsConfig, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(reconnect), grpc.WithNoProxy()},
	})
	if err != nil {
		return nil, fmt.Errorf("create the etcd client for %s: %w", address, err)
	}
	return c, nil
}

func (c *client) IsConnected() bool {
	connection := c.etcd.ActiveConnection()
	state := connection.GetState()
	if state == connectivity.Idle {
		connection.Connect()
	}
	return state == connectivity.Ready
}

// Keys are big-endian, so that a scan is a range. A value is its number, the ID of its
// write and padding. The number's sign bit is inverted, so that values sort by number.
const (
	valueHeaderBytes = 16
	signBit          = 1 << 63
)

func encodeKey(key protocols.Key) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(key)))
}

func encodeNumber(number int64) string { return encodeKey(protocols.Key(uint64(number) ^ signBit)) }

// encodeValue gives the value the same size as the other protocols, whose header is the
// 8-byte ID alone, or else valueHeaderBytes.
func encodeValue(c *protocols.Command, number int64) string {
	value := make([]byte, max(8+c.PaddingBytes, valueHeaderBytes))
	binary.BigEndian.PutUint64(value, uint64(number)^signBit)
	binary.BigEndian.PutUint64(value[8:], uint64(c.ID))
	return string(value)
}

// decodeValue returns the initial value for an absent key.
func decodeValue(kv *mvccpb.KeyValue) protocols.Value {
	value := kv.GetValue()
	if len(value) < valueHeaderBytes {
		return protocols.Value{}
	}
	return protocols.Value{
		Number:  int64(binary.BigEndian.Uint64(value) ^ signBit),
		WriteID: protocols.OperationID(binary.BigEndian.Uint64(value[8:])),
	}
}

func firstOrNil(kvs []*mvccpb.KeyValue) *mvccpb.KeyValue {
	if len(kvs) == 0 {
		return nil
	}
	return kvs[0]
}

func (c *client) Execute(
	ctx context.Context, command *protocols.Command,
) (result protocols.Result, term protocols.Epoch, err error) {
	var header *etcdserverpb.ResponseHeader
	switch key := encodeKey(command.Key); command.Op {
	case protocols.Put, protocols.Insert:
		var response *clientv3.PutResponse
		if response, err = c.etcd.Put(ctx, key, encodeValue(command, command.Number)); err == nil {
			header = response.Header
		}
	case protocols.Get, protocols.Scan:
		result, header, err = c.read(ctx, key, command)
	case protocols.CompareAndSwap:
		result.Observed, header, err = c.compareAndSwap(ctx, key, command)
	case protocols.Increment:
		result.Observed, header, err = c.increment(ctx, key, command)
	default:
		err = fmt.Errorf("%w: etcd does not run %v operations", external.ErrFatal, command.Op)
	}
	switch {
	case err == nil:
	case errors.Is(err, rpctypes.ErrTooManyRequests):
		// etcd returns this before it proposes.
		err = fmt.Errorf("%w: %w", external.ErrRejected, err)
	case errors.Is(err, rpctypes.ErrNoSpace), errors.Is(err, rpctypes.ErrRequestTooLarge),
		errors.Is(err, rpctypes.ErrCorrupt):
		err = fmt.Errorf("%w: %w", external.ErrFatal, err)
	}
	return result, protocols.Epoch(header.GetRaftTerm()), err
}

func (c *client) read(
	ctx context.Context, key string, command *protocols.Command,
) (protocols.Result, *etcdserverpb.ResponseHeader, error) {
	options := c.readOptions
	if command.Op == protocols.Scan {
		_, end := command.Keys()
		options = append([]clientv3.OpOption{clientv3.WithRange(encodeKey(end))}, options...)
	}
	response, err := c.etcd.Get(ctx, key, options...)
	if err != nil {
		return protocols.Result{}, nil, err
	}
	if command.Op == protocols.Get {
		return protocols.Result{Observed: decodeValue(firstOrNil(response.Kvs))}, response.Header, nil
	}
	rows := make([]protocols.Value, command.Count)
	for _, kv := range response.Kvs {
		rows[binary.BigEndian.Uint64(kv.Key)-uint64(command.Key)] = decodeValue(kv)
	}
	return protocols.Result{Rows: rows}, response.Header, nil
}

// compareAndSwap is one transaction. It compares the number as a range of values, and a
// comparison of the value fails for an absent key, whose number is 0.
func (c *client) compareAndSwap(
	ctx context.Context, key string, command *protocols.Command,
) (protocols.Value, *etcdserverpb.ResponseHeader, error) {
	put := clientv3.OpPut(key, encodeValue(command, command.Number))
	var otherwise []clientv3.Op
	if command.Expect == 0 {
		isAbsent := clientv3.Compare(clientv3.CreateRevision(key), "=", 0)
		otherwise = append(otherwise, clientv3.OpTxn([]clientv3.Cmp{isAbsent}, []clientv3.Op{put}, nil))
	}
	get := clientv3.OpGet(key)
	response, err := c.etcd.Txn(ctx).If(
		clientv3.Compare(clientv3.Value(key), ">", encodeNumber(command.Expect)),
		clientv3.Compare(clientv3.Value(key), "<", encodeNumber(command.Expect+1)),
	).Then(get, put).Else(append([]clientv3.Op{get}, otherwise...)...).Commit()
	if err != nil {
		return protocols.Value{}, nil, err
	}
	return decodeValue(firstOrNil(response.Responses[0].GetResponseRange().GetKvs())), response.Header, nil
}

// increment repeats a compare-and-swap on the key's revision until one succeeds. A failed
// comparison has no effect, so the increment happens at most once.
func (c *client) increment(
	ctx context.Context, key string, command *protocols.Command,
) (protocols.Value, *etcdserverpb.ResponseHeader, error) {
	// A stale value only costs another iteration.
	read, err := c.etcd.Get(ctx, key, clientv3.WithSerializable())
	if err != nil {
		return protocols.Value{}, nil, fmt.Errorf("%w: %w", external.ErrRejected, err)
	}
	for current := firstOrNil(read.Kvs); ; {
		previous := decodeValue(current)
		response, err := c.etcd.Txn(ctx).
			If(clientv3.Compare(clientv3.ModRevision(key), "=", current.GetModRevision())).
			Then(clientv3.OpPut(key, encodeValue(command, previous.Number+command.Number))).
			Else(clientv3.OpGet(key)).Commit()
		if err != nil {
			return protocols.Value{}, nil, err
		}
		if response.Succeeded {
			return previous, response.Header, nil
		}
		current = firstOrNil(response.Responses[0].GetResponseRange().GetKvs())
	}
}

// GetStatus uses the existing connection. clientv3's Status would dial a new one.
func (c *client) GetStatus(ctx context.Context) (external.Status, error) {
	maintenance := etcdserverpb.NewMaintenanceClient(c.etcd.ActiveConnection())
	response, err := maintenance.Status(ctx, &etcdserverpb.StatusRequest{})
	if err != nil {
		return external.Status{}, err
	}
	return external.Status{
		IsLeader: response.Leader == response.Header.GetMemberId(), HasLeader: response.Leader != 0,
		Term: protocols.Epoch(response.RaftTerm),
	}, nil
}

func (c *client) ListMembers(ctx context.Context) (members []external.MemberInfo, err error) {
	response, err := c.etcd.MemberList(ctx, clientv3.WithSerializable())
	if err != nil {
		return nil, err
	}
	for _, m := range response.Members {
		members = append(members, external.MemberInfo{
			ID: m.ID, PeerAddress: strings.TrimPrefix(strings.Join(m.PeerURLs, ","), c.scheme),
			HasStarted: m.Name != "", IsLearner: m.IsLearner,
		})
	}
	return members, nil
}

func (c *client) AddLearner(ctx context.Context, peerAddress string) error {
	_, err := c.etcd.MemberAddAsLearner(ctx, []string{c.scheme + peerAddress})
	return err
}

func (c *client) PromoteLearner(ctx context.Context, id uint64) error {
	_, err := c.etcd.MemberPromote(ctx, id)
	return err
}

func (c *client) RemoveMember(ctx context.Context, id uint64) error {
	_, err := c.etcd.MemberRemove(ctx, id)
	return err
}

func (c *client) TransferLeadership(ctx context.Context, id uint64) error {
	_, err := c.etcd.MoveLeader(ctx, id)
	return err
}
