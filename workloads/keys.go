package workloads

import (
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// HotKey is the key that conflicting operations share under Conflict, without locality or offset.
const HotKey protocols.Key = 0

// allocateKey returns an unused key. The clients' keys interleave, so the key space grows as it
// would under one shared counter.
func (c *clientState) allocateKey() protocols.Key {
	index := c.newKeyCount*c.generator.run.ClientCount + int(c.id)
	c.newKeyCount++
	return protocols.Key(c.generator.firstNewKey + uint64(index))
}

// sampleKey returns the key of an operation, other than an insert, that is due at the time at.
func (c *clientState) sampleKey(at time.Duration) protocols.Key {
	inserts := c.generator.inserts
	switch {
	case c.followsInserts():
		return c.sampleRecentKey(at)
	case c.Distribution == Conflict && c.rand.Float64() >= c.Conflict:
		// A key per client would conflict with that client's own previous update.
		return c.allocateKey()
	case inserts != nil && c.scansInserts():
		keyCount := c.partitionSize + inserts.keySpan(at)
		return protocols.Key(uint64(c.FirstKey) + c.sampleIndex(keyCount))
	}
	index := c.sampleIndex(c.partitionSize)
	if c.HasLocality || c.KeyOffset > 0 {
		offset := uint64(c.KeyOffset * float64(c.Keys))
		index = (c.samplePartition()*c.partitionSize + index + offset) % uint64(c.Keys)
	}
	return protocols.Key(uint64(c.FirstKey) + index)
}

// samplePartition returns the client's own site with probability Locality, and otherwise one of
// the other sites.
func (c *clientState) samplePartition() uint64 {
	if !c.HasLocality || c.siteCount == 1 {
		return 0
	}
	if c.rand.Float64() < c.Locality {
		return uint64(c.site)
	}
	return uint64((c.site + 1 + c.rand.IntN(c.siteCount-1)) % c.siteCount)
}

// sampleIndex samples the distribution over keyCount keys.
func (c *clientState) sampleIndex(keyCount uint64) uint64 {
	switch c.Distribution {
	case Conflict:
		return uint64(HotKey)
	case Zipf:
		return c.keyRanks.sample(c.rand)
	case Scrambled:
		return scramble(c.keyRanks.sample(c.rand)) % keyCount
	case Sequential:
		index := c.sequentialCount*c.generator.run.ClientCount + int(c.id)
		c.sequentialCount++
		return uint64(index) % keyCount
	case Hotspot:
		hotCount := min(max(uint64(c.HotKeys*float64(keyCount)), 1), keyCount)
		if c.rand.Float64() < c.HotOps || hotCount == keyCount {
			return c.rand.Uint64N(hotCount)
		}
		return hotCount + c.rand.Uint64N(keyCount-hotCount)
	default:
		return c.rand.Uint64N(keyCount)
	}
}

// sampleRecentKey samples a key by its age, where the newest insert that has begun has age 0.
func (c *clientState) sampleRecentKey(at time.Duration) protocols.Key {
	inserts, insertCount := c.generator.inserts, uint64(0)
	if inserts != nil {
		insertCount = inserts.countBegun(at)
	}
	keyCount := uint64(c.Keys) + insertCount
	age := keyCount
	if c.Distribution == Latest {
		c.keyRanks.resize(keyCount)
		age = c.keyRanks.sample(c.rand)
	}
	for age >= keyCount {
		age = uint64(-distribution.Log(1-c.rand.Float64()) * c.MeanKeyAge)
	}
	if age < insertCount {
		return inserts.keyOf(insertCount - 1 - age)
	}
	return protocols.Key(keyCount - 1 - age)
}
