package node

import (
	"errors"
	"reflect"
	"testing"

	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

func FuzzFrame(f *testing.F) {
	c := wire.NewCodec(service.Kinds())
	encode := func(frame []byte, e, before host.Envelope) []byte {
		return c.Append(appendAddress(frame, &e, before.Cause), e.Message)
	}
	request := host.Envelope{
		From: protocols.Addr{Port: 300}, Cause: 99, Message: &service.Request{Op: protocols.Put, PaddingBytes: 9},
	}
	f.Add(encode(encode(make([]byte, frameHeaderBytes), request, host.Envelope{}), request, request))
	f.Add([]byte{1, 2, 3})
	f.Fuzz(func(t *testing.T, frame []byte) {
		_, _, err := parseFrameHeader(frame)
		var e host.Envelope
		for data := frame[min(frameHeaderBytes, len(frame)):]; err == nil && len(data) > 0; {
			again := e
			if data, err = decodeMessage(c, data, &e); err == nil {
				_, err := decodeMessage(c, encode(nil, e, again), &again)
				if err != nil || !reflect.DeepEqual(again, e) {
					t.Fatalf("%+v was decoded as %+v: %v", e, again, err)
				}
			}
		}
		if err != nil && !errors.Is(err, errFrame) {
			t.Error(err)
		}
	})
}
