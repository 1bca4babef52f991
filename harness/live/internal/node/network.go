package node

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/quorumlab/quorumlab/harness/host"
	"github.com/quorumlab/quorumlab/harness/internal/netmodel"
	"github.com/quorumlab/quorumlab/harness/internal/trace"
	"github.com/quorumlab/quorumlab/harness/live/internal/control"
	"github.com/quorumlab/quorumlab/harness/live/internal/transport"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
)

// connectTimeout bounds the first connection to each peer.
const connectTimeout = 10 * time.Second

// network is the node's side of its links. The sender's netmodel.Interface decides a
// frame's loss and delay. The receiver holds the frame for that delay, so that it still
// arrives if the sender crashes.
type network struct {
	peers        []peer
	nic          *netmodel.Interface[outgoing]
	output       []outgoing
	hasConnected bool
	// local holds messages to this same host.
	local, spareLocal []localMessage
	// held holds the received frames of each priority, sorted by due time.
	held        [priorityCount][]heldFrame
	clientQueue portQueue
	// A message that is sent to several hosts in a row is encoded once.
	lastMessage  protocols.Message
	lastEncoding []byte
}

type peer struct {
	address string
	sender  *transport.Sender
	// openFrame is the current batch's frame, and lastCause that of its last message.
	openFrame *[]byte
	lastCause trace.ID
}

type outgoing struct {
	to    protocols.Host
	frame *[]byte
	// extraDelay, unless zero, lets later frames overtake this one.
	extraDelay time.Duration
}

type localMessage struct {
	host.Envelope
	// releasedAt is when a sync released it, or zero.
	releasedAt time.Duration
}

type heldFrame struct {
	arrival
	sent, due time.Duration
}

// connectPeers dials the peers whose addresses have changed. Clients dial only servers.
func (n *node) connectPeers(addresses []string) {
	for h, address := range addresses {
		p := &n.peers[h]
		if address == p.address || h == int(n.Host) || !n.isServer && h >= len(n.cluster.Servers) {
			continue
		}
		if p.sender != nil {
			p.sender.Close()
		}
		p.address, p.sender = address, nil
		if address != "" {
			p.sender = transport.Dial(address, n.Credentials, n.Host)
		}
	}
	if !n.hasConnected && n.StartCount == 0 {
		n.hasConnected = true
		go n.reportConnected(slices.Clone(n.peers))
	}
}

// reportConnected sends Connected once all peers are reached, or stops the node.
func (n *node) reportConnected(peers []peer) {
	for h, p := range peers {
		if p.sender == nil {
			continue
		}
		var err error
		select {
		case err = <-p.sender.Connected:
		case <-time.After(connectTimeout):
			err = fmt.Errorf("no connection within %v; is the port open?", connectTimeout)
		}
		if err != nil {
			n.inbox.Fail(fmt.Errorf("cannot reach %s at %s: %w", n.cluster.Hosts[h].Name, p.address, err))
			return
		}
	}
	n.sendStatus(&control.StatusMessage{Event: control.Connected})
}

// Transmit adds a message to the batch's frame for its host.
func (n *node) Transmit(e host.Envelope) {
	if e.To.Host == n.Host {
		n.local = append(n.local, localMessage{Envelope: e, releasedAt: n.syncEndedAt})
		return
	}
	n.work.Messages++
	if len(n.faults.Active) > 0 && !n.injectMessageFaults(&e) {
		return
	}
	p := &n.peers[e.To.Host]
	if p.openFrame == nil || len(*p.openFrame) >= n.cluster.Machine.MaxFrameBytes() {
		p.openFrame, p.lastCause = n.openNewFrame(e.To.Host, 0), 0
	}
	frame, countBefore := appendAddress(*p.openFrame, &e, p.lastCause), n.codec.MessageCount()
	if start := len(frame); e.Message == n.lastMessage {
		frame = append(frame, n.lastEncoding...)
	} else {
		frame = n.codec.Append(frame, e.Message)
		n.lastMessage, n.lastEncoding = e.Message, frame[start:]
	}
	n.countMessage(countBefore)
	*p.openFrame, p.lastCause = frame, e.Cause
}

func (n *node) openNewFrame(to protocols.Host, extraDelay time.Duration) *[]byte {
	frame := transport.NewFrame()
	*frame = append(*frame, make([]byte, frameHeaderBytes)...)
	n.output = append(n.output, outgoing{to, frame, extraDelay})
	return frame
}

// injectMessageFaults drops, duplicates or reorders a message, and reports whether a
// copy is still sent on time.
func (n *node) injectMessageFaults(e *host.Envelope) bool {
	link := n.faults.Link(n.Host, e.To.Host)
	if link.Drop+link.Duplicate+link.Reorder == 0 {
		return true
	}
	outcome := link.SampleDelivery(n.nic.FaultRand())
	if outcome.ExtraDelay > 0 {
		frame := n.openNewFrame(e.To.Host, outcome.ExtraDelay)
		*frame = n.codec.Append(appendAddress(*frame, e, 0), e.Message)
	}
	return outcome.OnTime
}

func (n *node) sendOutput() {
	n.nic.Advance(n.now)
	for _, out := range n.output {
		size := len(*out.frame)
		n.peers[out.to].openFrame = nil
		n.work.Bytes += int64(size)
		n.countFrame(size)
		n.nic.Send(n.now, n.now, out.to, size, out)
	}
	n.output, n.lastMessage = n.output[:0], nil
}

func (n *node) countFrame(size int) {
	n.work.Counts[control.CostFrame]++
	n.work.Counts[control.CostByte] += int64(size)
}

// Deliver sends a frame, which its receiver holds until arrivalAt.
func (n *node) Deliver(out outgoing, arrivalAt time.Duration) {
	if sender := n.peers[out.to].sender; sender != nil {
		writeFrameHeader(*out.frame, n.now, arrivalAt-n.now+out.extraDelay)
		sender.Send(out.frame)
	}
}

// Drop discards a frame.
func (n *node) Drop(outgoing) {}

// holdFrames queues frames until they are due. With a shared clock the delay counts from
// the send time, so that loopback's own latency does not add to it.
func (n *node) holdFrames(frames []arrival) error {
	for _, a := range frames {
		sent, delay, err := parseFrameHeader(a.frame.ReadOnlyData())
		if err != nil {
			return fmt.Errorf("from %s: %w", n.cluster.Hosts[a.from].Name, err)
		}
		if n.state.Down {
			n.inbox.free(a)
			continue
		}
		f := heldFrame{a, sent, a.at + delay}
		if n.SharedClock {
			f.due = max(a.at, sent+delay)
		}
		held := &n.held[n.inbox.priorityOf(a.from)]
		index := sort.Search(len(*held), func(i int) bool { return (*held)[i].due > f.due })
		*held = slices.Insert(*held, index, f)
	}
	return nil
}

func (n *node) nextFrameDue() time.Duration {
	next := never
	for _, held := range n.held {
		if len(held) > 0 {
			next = min(next, held[0].due)
		}
	}
	return next
}

// receiveDueFrames delivers one batch of frames, in priority order.
func (n *node) receiveDueFrames() error {
	frameBudget, messageBudget := n.cluster.Machine.MaxBatchFrames(), trial.BatchMessages
	for priority, held := range n.held {
		remaining := held
		for len(remaining) > 0 && remaining[0].due <= n.now && frameBudget > 0 && messageBudget > 0 {
			messageCount, err := n.receiveFrame(&remaining[0])
			if err != nil {
				return fmt.Errorf("from %s: %w", n.cluster.Hosts[remaining[0].from].Name, err)
			}
			remaining, frameBudget, messageBudget = remaining[1:], frameBudget-1, messageBudget-messageCount
		}
		if len(remaining) == 0 {
			remaining = held[:0]
		}
		n.held[priority] = remaining
	}
	n.clientQueue.deliver(n.host)
	return nil
}

func (n *node) receiveFrame(f *heldFrame) (messageCount int, err error) {
	defer n.inbox.free(f.arrival)
	n.countFrame(f.frame.Len())
	e := host.Envelope{From: protocols.Addr{Host: f.from}, To: protocols.Addr{Host: n.Host}}
	var event trace.ID
	for data := f.frame.ReadOnlyData()[frameHeaderBytes:]; len(data) > 0; messageCount++ {
		lastCause, countBefore := e.Cause, n.codec.MessageCount()
		if data, err = decodeMessage(n.codec, data, &e); err != nil {
			return 0, err
		}
		n.countMessage(countBefore)
		if event == 0 || e.Cause != lastCause {
			event = n.addEvent(e.Cause, f.sent, f.due)
		}
		if n.isServer {
			n.host.Deliver(&e, event)
		} else {
			n.clientQueue.add(e, event)
		}
	}
	return messageCount, nil
}

func (n *node) receiveLocalMessages() {
	local := n.local
	n.local = n.spareLocal[:0]
	for i := range local {
		sentAt := cmp.Or(local[i].releasedAt, n.lastBatchEnd)
		n.host.Deliver(&local[i].Envelope, n.addEvent(local[i].Cause, sentAt, sentAt))
	}
	n.spareLocal = local
}
