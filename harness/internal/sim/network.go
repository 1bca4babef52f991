package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/quorumlab/quorumlab/harness/fault"
	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/netmodel"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/protocols"
)

// frame holds messages that one batch has for one host.
type frame struct {
	from, to *simulatedHost
	messages []host.Envelope
	// entries counts the messages nested in messages.
	bytes, entries int
	// sent is when the sender's CPU finished sending it, sendCPU after its batch
	// ended. It is never until then.
	sent, sendCPU time.Duration
	// readAt is when the receiver's CPU finishes reading it, or never if that has not begun.
	arrived, readAt time.Duration
	next            *frame
}

// network is a host's queues of frames and its interface.
type network struct {
	// Frames from servers are handled first, as they would be on their own
	// connections, so that an overload of requests does not starve the heartbeats.
	fromServers, fromClients frameQueue
	// output holds the frames of the current batch.
	output []*frame
	// openFrame is the latest frame that any host's batch created for this host.
	openFrame *frame
	nic       *netmodel.Interface[*frame]
	// networkEventAt is the time of the pending networkDeadline event, or never.
	networkEventAt time.Duration
}

// messageSize caches the size of the last message, which often goes to several hosts.
type messageSize struct {
	message        protocols.Message
	bytes, entries int
}

// measureMessage returns a message's encoded size and the number of messages nested in it.
func (s *Simulator) measureMessage(m protocols.Message) (bytes, entries int) {
	if m != s.lastSize.message {
		before := s.codec.MessageCount()
		bytes := s.codec.Size(m)
		s.lastSize = messageSize{m, bytes, s.codec.MessageCount() - before - 1}
	}
	return s.lastSize.bytes, s.lastSize.entries
}

func (s *Simulator) newFrame(from, to *simulatedHost) *frame {
	if len(s.freeFrames) == 0 {
		return &frame{from: from, to: to, sent: never, readAt: never}
	}
	f := s.freeFrames[len(s.freeFrames)-1]
	s.freeFrames = s.freeFrames[:len(s.freeFrames)-1]
	f.from, f.to, f.messages = from, to, f.messages[:0]
	f.bytes, f.entries, f.sent, f.sendCPU, f.readAt = 0, 0, never, 0, never
	return f
}

// Transmit adds a message to the batch's frame for its host.
func (h *simulatedHost) Transmit(e host.Envelope) {
	s := h.sim
	to := &s.hosts[e.To.Host]
	f := to.openFrame
	// openFrame may have been sent or reused, or belong to another host's batch.
	if f == nil || f.from != h || f.to != to || f.sent != never || f.bytes >= s.cluster.Machine.MaxFrameBytes() {
		f = s.newFrame(h, to)
		to.openFrame, h.output = f, append(h.output, f)
	}
	if to != h {
		bytes, entries := s.measureMessage(e.Message)
		f.bytes += bytes
		f.entries += entries
		h.charge(s.encodingCost(1, entries))
		h.recordTrigger(fault.Sends, e.Message)
	}
	e.Message = s.copyMessage(e.Message)
	f.messages = append(f.messages, e)
}

// copyMessage returns the message as its receiver, or a restarted node, sees it.
func (s *Simulator) copyMessage(m protocols.Message) protocols.Message {
	if !s.options.ThroughCodec {
		return m
	}
	return s.encodeAndDecode(m)
}

func (s *Simulator) encodeAndDecode(m protocols.Message) protocols.Message {
	encoded := s.codec.Append(nil, m)
	decoded, rest, err := s.codec.Decode(encoded)
	if size := s.codec.Size(m); err != nil || len(rest) > 0 || len(encoded) != size {
		panic(fmt.Sprintf("codec round trip of %T: size %d, encoded %d bytes, %d not decoded, error %v",
			m, size, len(encoded), len(rest), err))
	}
	return decoded
}

// dropFrames discards the frames that a crash finds on the host.
func (h *simulatedHost) dropFrames() {
	for _, f := range h.output {
		f.sent = 0
	}
	h.output, h.fromServers, h.fromClients = h.output[:0], frameQueue{}, frameQueue{}
	h.nic.DropAll()
	h.networkEventAt = never
}

// sendOutput sends the batch's frames in order, each on the first idle I/O core.
// A frame leaves as soon as its own cost is paid.
func (h *simulatedHost) sendOutput() {
	if len(h.output) == 0 {
		return
	}
	s := h.sim
	for _, f := range h.output {
		if f.to == h {
			f.sent, f.arrived, f.readAt = s.now, s.now, s.now
			h.fromServers.push(f)
			continue
		}
		if s.isMeasuring {
			h.usage.Messages += int64(len(f.messages))
			h.usage.Bytes += int64(f.bytes)
		}
		core := h.findIOCore()
		*core = max(*core, s.now) + h.useCPU(s.frameCost(f))
		f.sent, f.sendCPU = *core, *core-s.now
		h.nic.Send(s.now, f.sent, f.to.id, f.bytes, f)
	}
	h.output = h.output[:0]
	h.scheduleNetworkEvent()
}

func (h *simulatedHost) scheduleNetworkEvent() {
	if at := h.nic.NextDeadline(); at < h.networkEventAt {
		h.networkEventAt = max(at, h.sim.now)
		h.schedule(networkDeadline, h.networkEventAt)
	}
}

// Deliver schedules the arrival of a frame that this host sent.
func (h *simulatedHost) Deliver(f *frame, at time.Duration) {
	s := h.sim
	if len(s.Schedule.Active) > 0 {
		link := s.Schedule.Link(h.id, f.to.id)
		if link.Drop > 0 || link.Duplicate > 0 || link.Reorder > 0 {
			h.injectMessageFaults(f, at, &link)
		}
	}
	s.queue.push(at, arrival, f.to.id, f)
}

// Drop discards a frame that this host sent.
func (h *simulatedHost) Drop(f *frame) {
	for i := range f.messages {
		h.sim.emitMessageEvent(MessageLost, f, &f.messages[i])
	}
	h.sim.freeFrames = append(h.sim.freeFrames, f)
}

// injectMessageFaults drops, duplicates and delays single messages of a frame.
func (h *simulatedHost) injectMessageFaults(f *frame, arrivesAt time.Duration, link *fault.LinkState) {
	s, kept := h.sim, f.messages[:0]
	for _, e := range f.messages {
		outcome := link.SampleDelivery(h.nic.FaultRand())
		if outcome.ExtraDelay > 0 {
			delayed := s.newFrame(h, f.to)
			delayed.messages, delayed.sent, delayed.sendCPU = append(delayed.messages, e), f.sent, f.sendCPU
			s.queue.push(arrivesAt+outcome.ExtraDelay, arrival, f.to.id, delayed)
		}
		if outcome.OnTime {
			kept = append(kept, e)
		} else if outcome.ExtraDelay == 0 {
			s.emitMessageEvent(MessageLost, f, &e)
		}
	}
	f.messages = kept
}

func (h *simulatedHost) handleArrival(f *frame) {
	if !h.isUp {
		f.from.Drop(f)
		return
	}
	f.arrived = h.sim.now
	if f.from.isServer {
		h.fromServers.push(f)
	} else {
		h.fromClients.push(f)
	}
	h.wakeNow()
}

func (h *simulatedHost) popFrame() *frame {
	if h.fromServers.head != nil {
		return h.fromServers.pop()
	}
	return h.fromClients.pop()
}

// readFrame assigns the reading of a frame to an I/O core, from its arrival on.
func (h *simulatedHost) readFrame(f *frame, core *time.Duration) {
	*core = max(*core, f.arrived) + h.useCPU(h.sim.frameCost(f))
	f.readAt = *core
}

// readQueuedFrames accounts, at the end of a batch, for the reads that idle I/O
// cores began during it. They read at most one batch ahead, as socket buffers
// apply backpressure. This spares the simulator an event for each read.
func (h *simulatedHost) readQueuedFrames() {
	if len(h.ioIdleAt) == 0 {
		return
	}
	remaining := h.sim.maxBatchFrames
	for _, head := range [...]*frame{h.fromServers.head, h.fromClients.head} {
		for f := head; f != nil && remaining > 0; f, remaining = f.next, remaining-1 {
			if f.readAt != never {
				continue
			}
			core := h.findIOCore()
			if *core >= h.sim.now {
				return
			}
			h.readFrame(f, core)
		}
	}
}

// awaitRead advances the batch's clock to when a frame has been read.
func (h *simulatedHost) awaitRead(f *frame) {
	s := h.sim
	switch {
	case f.readAt != never:
	case len(h.ioIdleAt) == 0:
		h.charge(s.frameCost(f))
		f.readAt = s.clock
	default:
		h.readFrame(f, h.findIOCore())
	}
	s.clock = max(s.clock, f.readAt)
}

// receiveLocalFrame delivers at once what a sync has released to this same host.
func (h *simulatedHost) receiveLocalFrame() {
	if i := slices.IndexFunc(h.output, func(f *frame) bool { return f.to == h }); i >= 0 {
		f := h.output[i]
		h.output = slices.Delete(h.output, i, i+1)
		f.sent, f.arrived, f.readAt = h.syncedAt, h.syncedAt, h.syncedAt
		h.receive(f)
	}
}

// receive passes a frame's messages to their nodes. Consecutive messages with one
// cause make one trace event.
func (h *simulatedHost) receive(f *frame) {
	s := h.sim
	if f.from != h {
		h.awaitRead(f)
		h.charge(s.encodingCost(len(f.messages), f.entries))
	}
	var id trace.ID
	for i := range f.messages {
		e := &f.messages[i]
		if i == 0 || e.Cause != f.messages[i-1].Cause {
			id = s.events.Add(trace.Event{
				Cause: e.Cause, Host: h.id, Sent: f.sent, SendCPU: f.sendCPU, Arrived: f.arrived, Start: s.now,
			})
		}
		if s.options.OnEvent != nil {
			s.emitMessageEvent(MessageDelivered, f, e)
		}
		h.recordTrigger(fault.Receives, e.Message)
		h.host.Deliver(e, id)
	}
	s.freeFrames = append(s.freeFrames, f)
}
