package replay

import (
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
	"github.com/quorumlab/quorumlab/workloads"
)

// numberRange bounds Request.Number and Request.Expect, which a queue packs in two bits each.
const numberRange = 4

type assignedRequest struct {
	workloads.Request
	client protocols.ClientID
}

// converter turns records into requests. Every process converts every record, so all of them
// number the keys and clients alike.
type converter struct {
	clientCount, recordCount int
	keys, clients            numbering
	rand                     *protocols.Rand
	defaultSizes             distribution.Sampler[int]
}

func newConverter(spec workloads.Spec, run *workloads.Run) *converter {
	return &converter{
		clientCount: run.ClientCount, keys: numbering{}, clients: numbering{},
		rand: protocols.NewRand(run.Seed, "trace", 0), defaultSizes: spec.ValueSize.Sampler(),
	}
}

// numbering numbers names from 0, in order of first appearance.
type numbering map[string]uint32

func (n numbering) getOrAdd(name []byte) uint32 {
	number, ok := n[string(name)]
	if !ok {
		number = uint32(len(n))
		n[string(name)] = number
	}
	return number
}

func (c *converter) convert(r *record) assignedRequest {
	request := workloads.Request{Op: r.op, Key: protocols.Key(c.keys.getOrAdd(r.key)), Count: uint32(r.scanLength)}
	if r.op != protocols.Get && r.op != protocols.Scan {
		request.Number, request.ValueSize = 1, r.valueSize
		if r.valueSize == unknownSize {
			request.ValueSize = c.defaultSizes.Sample(c.rand)
		}
		if r.op != protocols.Increment {
			request.Number = int8(c.rand.IntN(numberRange))
		}
		if r.op == protocols.CompareAndSwap {
			request.Expect = int8(c.rand.IntN(numberRange))
		}
	}
	client, isNumber := parseDigits(r.client)
	if len(r.client) == 0 {
		client = int64(c.recordCount)
	} else if !isNumber {
		client = int64(c.clients.getOrAdd(r.client))
	}
	c.recordCount++
	return assignedRequest{request, protocols.ClientID(client % int64(c.clientCount))}
}
