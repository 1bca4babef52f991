package curp

import (
	"fmt"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/parts"
	"github.com/quorumlab/quorumlab/protocols/service"
	"github.com/quorumlab/quorumlab/protocols/wire"
)

// Epoch numbers the periods with one leader and one set of witnesses: the log's
// epoch, and then the version of the witness list within it.
type Epoch protocols.Epoch

const versionBits = 16

// String gives 3v1 for the second witness list in the log's epoch 3.
func (e Epoch) String() string { return fmt.Sprintf("%dv%d", e>>versionBits, e&(1<<versionBits-1)) }

// Record asks a witness to store an update. It is also the witness's record.
type Record struct {
	Epoch   Epoch
	Request service.Request
	// ShareFsync says that the reply may wait for the fsync of the log's next append.
	ShareFsync bool
}

// Fields describes the message to the codec.
func (m *Record) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	m.Request.Fields(c)
	c.Bool(&m.ShareFsync)
}

// Propose asks the leader to execute a command on the fast path if it can. It also serves as the
// Record or Probe for the witness on the leader's host.
type Propose struct {
	Record
	// NeedsCommit asks for the committed result even if there is a speculative one.
	NeedsCommit bool
}

// Fields describes the message to the codec.
func (m *Propose) Fields(c *wire.Codec) {
	m.Record.Fields(c)
	c.Bool(&m.NeedsCommit)
}

// Probe asks a witness, for a read, whether an epoch is still open.
type Probe struct {
	Epoch Epoch
	ID    protocols.OperationID
}

// Fields describes the message to the codec.
func (m *Probe) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Fixed(&m.ID)
}

// RecordReply answers Record and Probe. Its Path is pathFast, or the reason for the rejection.
type RecordReply struct {
	Epoch       Epoch
	ID          protocols.OperationID
	Path        Path
	Incarnation uint32
}

// Fields describes the message to the codec.
func (m *RecordReply) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Fixed(&m.ID)
	c.Uint(&m.Path)
	c.Uint(&m.Incarnation)
}

// LeaderReply carries a command's result.
type LeaderReply struct {
	Epoch Epoch
	Reply service.Reply
	// Committed is false for a speculative result, which also needs a quorum of witnesses.
	Committed bool
	// Path is pathFast, or the reason why the leader could not reply at once.
	Path Path
	// Witness is the RecordReply.Path of the witness on the leader's host, or pathDefault for none.
	Witness Path
	// CommitFollows says that the leader will send the committed result unasked.
	CommitFollows bool
}

// Fields describes the message to the codec.
func (m *LeaderReply) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	m.Reply.Fields(c)
	c.Bool(&m.Committed)
	c.Uint(&m.Path)
	c.Uint(&m.Witness)
	c.Bool(&m.CommitFollows)
}

// RecordsDurable is a leader's message to itself that its witness's records are on disk, up to that
// of the proposal numbered Through.
type RecordsDurable struct {
	Epoch   Epoch
	Through uint64
}

// Fields describes the message to the codec.
func (m *RecordsDurable) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Uint(&m.Through)
}

// Sync asks for the committed result of an update whose fast path has failed.
type Sync struct {
	Epoch Epoch
	ID    protocols.OperationID
}

// Fields describes the message to the codec.
func (m *Sync) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Fixed(&m.ID)
}

// UpdateID identifies an update, and the key under which a witness stores it.
type UpdateID struct {
	Key              protocols.Key
	ID               protocols.OperationID
	OutstandingCount uint32
}

// Fields describes the name to the codec.
func (m *UpdateID) Fields(c *wire.Codec) {
	c.Fixed(&m.Key)
	c.Fixed(&m.ID)
	c.Uint(&m.OutstandingCount)
}

func updateIDOf(r *service.Request) UpdateID { return UpdateID{r.Key, r.ID, r.OutstandingCount} }

// GarbageCollect says that some updates are committed, and so is the entry that opened
// Epoch. With no updates it is also the witness's record of that epoch.
type GarbageCollect struct {
	Epoch   Epoch
	Updates []UpdateID
}

// Fields describes the message to the codec.
func (m *GarbageCollect) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Structs(&m.Updates)
}

// StaleRecords lists the updates that a witness has held for a whole sweep interval.
type StaleRecords struct{ Updates []UpdateID }

// Fields describes the message to the codec.
func (m *StaleRecords) Fields(c *wire.Codec) { c.Structs(&m.Updates) }

// FetchRecords asks a witness to send the leader the Record of each update.
type FetchRecords struct{ Updates []UpdateID }

// Fields describes the message to the codec.
func (m *FetchRecords) Fields(c *wire.Codec) { c.Structs(&m.Updates) }

// Truncate is a witness's record that all but the latest Retained of its Records are committed.
type Truncate struct{ Retained uint64 }

// Fields describes the record to the codec.
func (m *Truncate) Fields(c *wire.Codec) { c.Uint(&m.Retained) }

// Fence closes a witness to epochs before Epoch, and asks for its records of the
// epoch RecordsEpoch. It is also the witness's record.
type Fence struct{ Epoch, RecordsEpoch Epoch }

// Fields describes the message to the codec.
func (m *Fence) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Uint(&m.RecordsEpoch)
}

// FenceReply answers Fence.
type FenceReply struct {
	Epoch       Epoch
	Requests    []service.Request
	Incarnation uint32
}

// Fields describes the message to the codec.
func (m *FenceReply) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	c.Structs(&m.Requests)
	c.Uint(&m.Incarnation)
}

// Recovery is the entry that opens an epoch. It names the epoch's witnesses,
// and replays what may have completed in the one before.
type Recovery struct {
	Epoch     Epoch
	Witnesses parts.Voters
	Replay    []service.Request
}

// Fields describes the entry to the codec.
func (m *Recovery) Fields(c *wire.Codec) {
	c.Uint(&m.Epoch)
	m.Witnesses.Fields(c)
	c.Structs(&m.Replay)
}

func kinds() []wire.Kind {
	return append(service.Kinds(),
		wire.KindOf[Propose](), wire.KindOf[Record](), wire.KindOf[Probe](), wire.KindOf[Sync](),
		wire.KindOf[RecordReply]().Formerly("Verdict"), wire.KindOf[LeaderReply]().Formerly("Answer"),
		wire.KindOf[RecordsDurable](), wire.KindOf[GarbageCollect]().Formerly("Collect"),
		wire.KindOf[StaleRecords]().Formerly("Leftovers"), wire.KindOf[FetchRecords](), wire.KindOf[Truncate](),
		wire.KindOf[Fence](), wire.KindOf[FenceReply]().Formerly("Fenced"), wire.KindOf[Recovery](),
		wire.KindOf[Lookup](), wire.KindOf[LookupReply]().Formerly("LookedUp"),
		wire.KindOf[BackupRead](), wire.KindOf[BackupReadRejected]().Formerly("Withheld"))
}
