package protocols

// Colocator is a Node that calls another node of its host directly. A host's nodes run on one
// thread, so a direct call lets both act on one input and share one fsync and one reply, while each
// keeps its own records and timers.
type Colocator interface {
	// Attach is called with each node on a higher port, as the host starts.
	Attach(colocated Node)
}
