package swiftpaxos

import (
	"fmt"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// PathHash is the hash of a dependency path (§4.1): a sequence of writes to one key, each of which
// depends on the one before. The path starts at a write that its author has accepted or committed.
type PathHash uint64

// String prints the hash's low bits, which suffice to compare paths in a transcript.
func (h PathHash) String() string { return fmt.Sprintf("%04x", uint16(h)) }

// startPath returns the path that consists of one write.
func startPath(id protocols.OperationID) PathHash {
	return PathHash(protocols.HashCombine(1, uint64(id)))
}

// extend returns the path that continues h with a write.
func (h PathHash) extend(id protocols.OperationID) PathHash {
	return PathHash(protocols.HashCombine(uint64(h), uint64(id)))
}

// PathHashes are two hashes of a follower's path. The leader starts its path at the key's last
// committed write, and the follower cannot know whether that is the last one that it has accepted.
type PathHashes struct {
	// Trimmed starts at the follower's last accepted write, and Full where the leader's path to
	// that write started.
	Trimmed, Full PathHash
}

// Fields describes the hashes to the codec.
func (p *PathHashes) Fields(c *wire.Codec) {
	c.Fixed(&p.Trimmed)
	c.Fixed(&p.Full)
}

func (p PathHashes) extend(id protocols.OperationID) PathHashes {
	return PathHashes{p.Trimmed.extend(id), p.Full.extend(id)}
}

// matches reports whether the follower's path is the leader's.
func (p PathHashes) matches(leaderPath PathHash) bool {
	return p.Trimmed == leaderPath || p.Full == leaderPath
}
