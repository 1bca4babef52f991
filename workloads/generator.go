package workloads

import (
	"io"
	"math"
	"time"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// numberRange is how many different numbers commands use. A small range lets a useful fraction
// of compare-and-swaps succeed.
const numberRange = 4

// Generator is the Source that samples requests as a Spec describes them.
type Generator struct {
	run *Run
	// profiles has the shape of run.Sites.
	profiles [][]profile
	clients  []clientState
	// firstNewKey is above the initial keys of every phase and site.
	firstNewKey uint64
	// inserts is nil unless the choice of keys depends on all clients' inserts.
	inserts *insertSequence
}

// profile is a Spec with its samplers.
type profile struct {
	Spec
	// site is the index of the clients' site, of siteCount.
	site, siteCount int
	// partitionSize is the number of keys that the distribution is over.
	partitionSize uint64
	keyRanks      *zipf
	valueSizes    distribution.Sampler[int]
	scanLengths   rangeSampler
	fieldLengths  rangeSampler
	auditSteps    []protocols.Access
}

// clientState is the position of one client in its sequence of requests.
type clientState struct {
	*profile
	generator *Generator
	id        protocols.ClientID
	period    int
	rand      *protocols.Rand
	// opRand samples the operation types. It is rand, unless inserts are planned in advance.
	opRand                       *protocols.Rand
	newKeyCount, sequentialCount int
}

// NewGenerator returns the generator of a run.
func NewGenerator(run *Run) *Generator {
	g := &Generator{run: run, clients: make([]clientState, run.ClientCount)}
	var hasInserts, readsInserts bool
	for site, periods := range run.Sites {
		var profiles []profile
		for _, period := range periods {
			spec := period.Spec
			profiles = append(profiles, newProfile(spec, site, len(run.Sites)))
			g.firstNewKey = max(g.firstNewKey, uint64(spec.FirstKey+spec.Keys))
			hasInserts = hasInserts || spec.Inserts > 0 && spec.Transactions.Size == 0
			readsInserts = readsInserts || spec.followsInserts() || spec.scansInserts()
		}
		g.profiles = append(g.profiles, profiles)
	}
	if hasInserts && readsInserts {
		g.inserts = newInsertSequence(g)
		g.firstNewKey += maxInsertKeys
	}
	return g
}

func newProfile(spec Spec, site, siteCount int) profile {
	p := profile{
		Spec: spec, site: site, siteCount: siteCount, partitionSize: uint64(spec.Keys),
		valueSizes:   spec.ValueSize.Sampler(),
		scanLengths:  newRangeSampler(Range{max(spec.MinScanLength, 1), spec.ScanLength, spec.IsScanLengthZipfian}),
		fieldLengths: newRangeSampler(spec.Fields.Length),
	}
	if spec.HasLocality {
		p.partitionSize = max(p.partitionSize/uint64(siteCount), 1)
	}
	switch spec.Distribution {
	case Zipf, Latest:
		p.keyRanks = newZipf(p.partitionSize, spec.Skew)
	case Scrambled:
		p.keyRanks = newZipf(scrambledItems, spec.Skew)
	}
	return p
}

// Next implements Source.
func (g *Generator) Next(client protocols.ClientID, r *Request) error {
	if r.At >= g.run.End {
		return io.EOF
	}
	c := &g.clients[client]
	if c.rand == nil {
		*c = clientState{generator: g, id: client, rand: protocols.NewRand(g.run.Seed, "commands", uint64(client))}
		c.opRand = c.rand
		if g.inserts != nil {
			c.opRand = g.newOpRand(client)
		}
	}
	site := g.run.SiteOf(client)
	c.period = PeriodIndex(g.run.Sites[site], c.period, r.At)
	c.profile = &g.profiles[site][c.period]
	c.sampleRequest(r)
	return nil
}

func (g *Generator) newOpRand(client protocols.ClientID) *protocols.Rand {
	return protocols.NewRand(g.run.Seed, "operations", uint64(client))
}

func (c *clientState) sampleRequest(r *Request) {
	if c.Transactions.Size > 0 {
		r.Op, r.Steps = protocols.Transaction, c.sampleSteps(r.At)
		r.ValueSize = c.sampleValueSize(r.Op)
		return
	}
	r.Op = c.sampleOp(c.opRand)
	switch {
	case r.Op != protocols.Insert:
		r.Key = c.sampleKey(r.At)
	case c.generator.inserts != nil:
		r.Key = c.generator.inserts.allocateKey(c.id)
	default:
		r.Key = c.allocateKey()
	}
	switch r.Op {
	case protocols.Get:
		return
	case protocols.Scan:
		r.Count = uint32(c.scanLengths.sample(c.rand))
		return
	case protocols.Increment:
		r.Number = 1
	case protocols.CompareAndSwap:
		r.Number, r.Expect = int8(c.rand.Int64N(numberRange)), int8(c.rand.Int64N(numberRange))
	default:
		r.Number = int8(c.rand.Int64N(numberRange))
	}
	r.ValueSize = c.sampleValueSize(r.Op)
}

func (s *Spec) sampleOp(rand *protocols.Rand) protocols.Op {
	u := rand.Float64()
	for _, kind := range [...]struct {
		fraction float64
		op       protocols.Op
	}{
		{s.Reads, protocols.Get}, {s.Increments, protocols.Increment}, {s.CAS, protocols.CompareAndSwap},
		{s.Scans, protocols.Scan}, {s.Inserts, protocols.Insert},
	} {
		u -= kind.fraction
		if u < 0 {
			return kind.op
		}
	}
	return protocols.Put
}

func (c *clientState) sampleValueSize(op protocols.Op) (size int) {
	if c.Fields.Count == 0 {
		return c.valueSizes.Sample(c.rand)
	}
	fieldCount := 1
	if op == protocols.Insert || c.Fields.WriteAll {
		fieldCount = c.Fields.Count
	}
	if length := c.Fields.Length; length.Min == length.Max {
		return fieldCount * length.Max
	}
	for range fieldCount {
		size += c.fieldLengths.sample(c.rand)
	}
	return size
}

// Stream is one client's commands, for a caller that has no schedule, such as a benchmark.
type Stream struct {
	generator *Generator
	client    protocols.ClientID
	seq       protocols.Seq
	request   Request
}

// New returns the generator of an endless closed loop with one site and one phase.
func New(spec Spec, seed uint64, clientCount int) *Generator {
	return NewGenerator(&Run{
		Seed: seed, ClientCount: clientCount, Sites: [][]Period{{{Spec: spec}}}, ClientSites: []int{0},
		End: time.Duration(math.MaxInt64), ProcessCount: 1,
	})
}

// Client returns the stream of one client.
func (g *Generator) Client(id protocols.ClientID) Stream { return Stream{generator: g, client: id} }

// Next returns the client's next command.
func (s *Stream) Next() protocols.Command {
	s.seq++
	s.request = Request{}
	_ = s.generator.Next(s.client, &s.request) // it fails only at the end of the run
	return s.request.Command(protocols.NewOperationID(s.client, s.seq))
}

// Steps returns the steps of the transaction that Next has just returned.
func (s *Stream) Steps() []protocols.Access { return s.request.Steps }
