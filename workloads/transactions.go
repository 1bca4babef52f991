package workloads

import (
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
)

func (c *clientState) sampleSteps(at time.Duration) []protocols.Access {
	t := c.Transactions
	if t.Bank && c.rand.Float64() < c.Reads {
		return c.listAuditSteps()
	}
	steps, isCrossShard := make([]protocols.Access, 0, t.Size), c.rand.Float64() < t.CrossShard
	shardCount := max(min(t.Shards, c.Keys), 1)
	for i := range t.Size {
		key := c.sampleKey(at)
		shard := key.Shard(shardCount)
		if i > 0 && !isCrossShard {
			shard = steps[0].Key.Shard(shardCount)
		} else if i == 1 && shardCount > 1 && shard == steps[0].Key.Shard(shardCount) {
			shard = (shard + 1 + c.rand.IntN(shardCount-1)) % shardCount
		}
		step := protocols.Access{Key: c.findUnusedKey(key, shard, shardCount, steps)}
		if t.Bank || c.rand.Float64() >= c.Reads {
			step.Written, step.Add = true, 1
		}
		steps = append(steps, step)
	}
	if t.Bank {
		amount := 1 + c.rand.Int64N(100)
		steps[0].Add, steps[1].Add = -amount, amount
	}
	return steps
}

// findUnusedKey returns the key nearest to near that is on shard and in none of steps. It uses
// another shard only if that one has too few keys.
func (p *profile) findUnusedKey(near protocols.Key, shard, shardCount int, steps []protocols.Access) protocols.Key {
	keyCount, stride := protocols.Key(p.Keys), protocols.Key(shardCount)
	if near >= keyCount {
		return near*stride + protocols.Key(shard) // distinct unused keys stay distinct
	}
	key := near - near%stride + protocols.Key(shard)
	for attempts := 0; ; attempts++ {
		if key >= keyCount {
			key %= stride
		}
		if !slices.ContainsFunc(steps, func(a protocols.Access) bool { return a.Key == key }) {
			return key
		}
		if attempts > len(steps) {
			stride = 1
		}
		key += stride
	}
}

// listAuditSteps returns a read of every account. All audits share one list.
func (p *profile) listAuditSteps() []protocols.Access {
	for key := len(p.auditSteps); key < p.Keys; key++ {
		p.auditSteps = append(p.auditSteps, protocols.Access{Key: protocols.Key(key)})
	}
	return p.auditSteps
}
