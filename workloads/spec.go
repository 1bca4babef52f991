// Package workloads generates the clients' requests, and holds the key-value store that executes
// them. In an open loop the requests depend on the seed alone, never on the protocol.
package workloads

import (
	"errors"
	"fmt"

	"github.com/quorumlab/quorumlab/protocols/distribution"
)

// Distribution is a way of choosing keys.
type Distribution string

// The distributions.
const (
	// Uniform picks every key equally often.
	Uniform Distribution = "uniform"
	// Zipf picks the key of rank r in proportion to 1/r^Skew.
	Zipf Distribution = "zipf"
	// Scrambled is YCSB's `zipfian`: a rank among 10^10 items, hashed to a key.
	Scrambled Distribution = "scrambled"
	// Latest is Zipf over the keys from the newest back.
	Latest Distribution = "latest"
	// Exponential picks a key whose age, in keys from the newest, has the mean MeanKeyAge.
	Exponential Distribution = "exponential"
	// Sequential cycles through the keys.
	Sequential Distribution = "sequential"
	// Hotspot sends HotOps of the operations to HotKeys of the keys.
	Hotspot Distribution = "hotspot"
	// Conflict sends the fraction Conflict to one hot key and the rest to unused keys.
	Conflict Distribution = "conflict"
)

// Spec describes a workload. It is plain data.
type Spec struct {
	// The fraction of each operation; the rest are puts.
	Reads, Increments, CAS, Scans, Inserts float64
	// Keys is how many records exist at the start, numbered from FirstKey.
	Keys, FirstKey  int
	Distribution    Distribution
	Skew            float64
	Conflict        float64
	HotKeys, HotOps float64
	MeanKeyAge      float64
	// HasLocality divides the keys into one partition for each client site. The fraction Locality
	// of a site's operations goes to its own, and the distribution applies within each.
	HasLocality bool
	Locality    float64
	// KeyOffset rotates the keys by this fraction of Keys, which moves the hot set.
	KeyOffset float64
	// IsInsertOrderHashed puts inserted keys inside the range that scans read.
	IsInsertOrderHashed bool
	// ValueSize is the bytes that an update carries, unless Fields.Count is set.
	ValueSize distribution.Distribution[int]
	Fields    Fields
	// RecordSize, unless zero, is the bytes that a read returns.
	RecordSize int
	// A scan reads from MinScanLength, or 1, to ScanLength keys.
	MinScanLength, ScanLength int
	IsScanLengthZipfian       bool
	Transactions              Transactions
	// YCSB holds the properties that ReadYCSB built the Spec from.
	YCSB string
	// Trace, if it has a path, or else a registered Source replaces the built-in generator.
	Trace  Trace
	Source string
}

// Fields describes a YCSB record. An insert writes every field, and an update one or all.
type Fields struct {
	Count    int
	Length   Range
	WriteAll bool
}

// Range is a uniform or a Zipf distribution of the integers from Min to Max.
type Range struct {
	Min, Max  int
	IsZipfian bool
}

// Trace identifies a file of recorded requests.
type Trace struct {
	Path, SHA256 string
	// Speed divides the recorded times.
	Speed float64
	// RequestCount and RequestDigest describe the requests that are due before the run ends.
	RequestCount  int
	RequestDigest uint64
}

// Transactions turns each operation into a transaction, unless Size is zero.
// Reads is then the fraction of its steps that only read.
type Transactions struct {
	// Size is how many keys a transaction accesses.
	Size int
	// CrossShard is the fraction of transactions that span shards. The rest stay on one.
	CrossShard float64
	// Bank makes each one a transfer between two accounts or, for the fraction Reads,
	// an audit of all Keys.
	Bank bool
	// Shards is how many shards the protocol has. The harness sets it.
	Shards int
}

// Default returns the workload of an experiment that names none.
func Default() Spec {
	return Spec{
		Keys: 100_000, Distribution: Uniform, Skew: ycsbSkew, HotKeys: 0.2, HotOps: 0.8,
		ValueSize: distribution.Constant(100), ScanLength: 100, Trace: Trace{Speed: 1},
	}
}

// The limits of a workload.
const (
	MaxKeys            = 1 << 32
	MaxValueSize       = 1 << 20
	MaxScanLength      = 10_000
	MaxSkew            = 100
	MaxTransactionSize = 64
)

// UsesSkew reports whether the distribution uses Skew.
func (s Spec) UsesSkew() bool {
	return s.Distribution == Zipf || s.Distribution == Scrambled || s.Distribution == Latest
}

// UpdateFraction returns the fraction of operations that are not Reads or Scans.
func (s Spec) UpdateFraction() float64 { return 1 - s.Reads - s.Scans }

// ReadSize returns the bytes that a read of one record returns.
func (s Spec) ReadSize() int {
	if s.RecordSize > 0 {
		return s.RecordSize
	}
	return int(s.ValueSize.Mean())
}

// followsInserts reports whether keys are chosen by their distance from the newest insert.
func (s *Spec) followsInserts() bool {
	return s.Distribution == Latest || s.Distribution == Exponential
}

// scansInserts reports whether the scanned range grows to cover the inserted keys. Without scans,
// the order of the keys has no effect.
func (s *Spec) scansInserts() bool { return s.IsInsertOrderHashed && s.Scans > 0 && s.Inserts > 0 }

// Validate checks the constraints between the fields.
func (s Spec) Validate() error {
	const tolerance = 1e-9
	others := s.Increments + s.CAS + s.Scans + s.Inserts
	switch total := s.Reads + others; {
	case total > 1+tolerance:
		return fmt.Errorf("reads, increments, cas, scans and inserts add up to %.4g%%; "+
			"they may be at most 100%%, and the rest are puts", 100*total)
	case s.Transactions.Size > 0 && others > 0:
		return errors.New("transactions only read and write; remove increments, cas, scans and inserts")
	case s.Transactions.Size > s.Keys:
		return fmt.Errorf("a transaction of %d keys needs at least as many keys, not %d", s.Transactions.Size, s.Keys)
	case s.MinScanLength > s.ScanLength:
		return fmt.Errorf("scan_length (%d) is below YCSB's minscanlength (%d)", s.ScanLength, s.MinScanLength)
	case (s.HasLocality || s.KeyOffset > 0) && (s.followsInserts() || s.scansInserts()):
		return errors.New("locality and key_offset need a fixed set of keys, " +
			"which the latest and exponential distributions and YCSB's workload E do not have")
	}
	return nil
}
