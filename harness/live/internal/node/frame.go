package node

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// A frame starts with its send time and the delay to inject, 8 bytes each. Each message
// then has the varint sourcePort<<1 | hasCause, the cause if it differs from the previous
// message's, the destination port, and its encoding.
const frameHeaderBytes = 16

var errFrame = errors.New("malformed frame")

func writeFrameHeader(frame []byte, sent, delay time.Duration) {
	binary.LittleEndian.PutUint64(frame, uint64(sent))
	binary.LittleEndian.PutUint64(frame[8:], uint64(delay))
}

func parseFrameHeader(frame []byte) (sent, delay time.Duration, err error) {
	if len(frame) < frameHeaderBytes {
		return 0, 0, fmt.Errorf("%w: it has only %d bytes", errFrame, len(frame))
	}
	return time.Duration(binary.LittleEndian.Uint64(frame)), time.Duration(binary.LittleEndian.Uint64(frame[8:])), nil
}

// appendAddress writes what precedes a message, given the cause of the one before.
func appendAddress(frame []byte, e *host.Envelope, cause trace.ID) []byte {
	if e.Cause == cause {
		frame = binary.AppendUvarint(frame, 2*uint64(e.From.Port))
	} else {
		frame = binary.AppendUvarint(binary.AppendUvarint(frame, 2*uint64(e.From.Port)+1), uint64(e.Cause))
	}
	return binary.AppendUvarint(frame, uint64(e.To.Port))
}

// decodeMessage reads one message into e, which holds the previous one.
func decodeMessage(c *wire.Codec, data []byte, e *host.Envelope) (rest []byte, err error) {
	source, sourceBytes := binary.Uvarint(data)
	data = data[max(sourceBytes, 0):]
	causeBytes := 1
	if source&1 == 1 {
		var cause uint64
		cause, causeBytes = binary.Uvarint(data)
		e.Cause, data = trace.ID(cause), data[max(causeBytes, 0):]
	}
	destination, destinationBytes := binary.Uvarint(data)
	if min(sourceBytes, causeBytes, destinationBytes) <= 0 || max(source>>1, destination) > math.MaxUint32 {
		return nil, fmt.Errorf("%w: invalid address, from port %d to port %d", errFrame, source>>1, destination)
	}
	e.From.Port, e.To.Port = protocols.Port(source>>1), protocols.Port(destination)
	if e.Message, rest, err = c.Decode(data[destinationBytes:]); err != nil {
		return nil, fmt.Errorf("%w: %w", errFrame, err)
	}
	return rest, nil
}
