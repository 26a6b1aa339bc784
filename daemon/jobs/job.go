package jobs

import (
	"time"

	"github.com/rowmill/rowmill/refresh"
)

// Kind is what a job does.
type Kind string

// The kinds of job.
const (
	Refresh   = Kind(refresh.KindRefresh)
	Full      = Kind(refresh.KindFull)
	Deletes   = Kind(refresh.KindDeletes)
	Repair    = Kind(refresh.KindRepair)
	Reconcile = Kind(refresh.KindReconcile)
	Backfill  = Kind(refresh.KindBackfill)
	Revert    = Kind("revert")
	Replay    = Kind("replay")
	SetCursor = Kind("set_cursor")
	Deliver   = Kind("deliver")
)

// edits reports whether a job of this kind changes rows or a cursor on a user's request, without reading rows from the
// source.
func (k Kind) edits() bool { return k == Revert || k == Replay || k == SetCursor }

// isForNamed reports whether a job of this kind is for only those members of a group that it names.
func (k Kind) isForNamed() bool { return k == SetCursor || k == Reconcile || k == Backfill }

// Fetches reports whether a job of this kind reads rows from the source.
func (k Kind) Fetches() bool { return !k.edits() && k != Deliver }

// deliveryWorkers is how many deliveries a process sends at once. They have their own workers, so that a slow endpoint
// holds up no refresh.
const deliveryWorkers = 4

const (
	bySchedule = "schedule"
	byCommand  = "command"
)

// Connections returns the size that the engine's pool needs for this many workers. Each worker may need three
// connections: its own, one that the engine borrows, and one to store a rotated token.
func Connections(workers int) int { return 3*(workers+deliveryWorkers) + 2 }

// Options are the particulars of a full refresh, a backfill, a revert, a replay or a move of the cursor.
type Options struct {
	// A revert has either a Batch, or the time Since which all batches are taken back.
	Batch  int64     `json:"batch,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	Rewind bool      `json:"rewind,omitempty"`
	Force  bool      `json:"force,omitempty"`
	Value  string    `json:"value,omitempty"`
	// From and To are the ends of a backfill. An empty one is open.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// args are a job's arguments, as rowmill.enqueue writes them.
type args struct {
	// Unit is the dataset or group. For a delivery it is the one that sends, which may be a member of a group.
	Unit string `json:"unit"`
	// Datasets are the datasets that the job was asked for. They are the unit's members at that time, or only those to
	// which a cursor move, a revert, a replay, a reconcile or a backfill applies.
	Datasets  []string `json:"datasets"`
	Trigger   string   `json:"trigger"`
	Continues bool     `json:"continues"`
	// Askers are the processes of the commands that wait for the job. It is nil if anything else wants the job too.
	Askers []string `json:"askers"`
	// AskedAt is when the job was last asked for, if its dataset follows a log.
	AskedAt time.Time `json:"asked_at,omitzero"`
	Options
	// Forced names the datasets for which Force was given, and Reverted those for which Since was.
	Forced   []string `json:"forced"`
	Reverted []string `json:"reverted"`

	// retryIn is set by an attempt that failed. worker.NextRetry passes it on to River.
	retryIn time.Duration
}

// metadata is what rowmill notes about a job, beside River's own.
type metadata struct {
	startNotes
	// Job is the id that users know the job by. It is 0 until the job's row is replaced for a further attempt.
	Job int64 `json:"job"`
	// Takeovers counts the attempts that lost their process.
	Takeovers   int       `json:"takeovers"`
	CancelledAt time.Time `json:"cancelled_at"`

	// The rest are left by an attempt that did not succeed. Failures is how many have failed in a row.
	Failures int `json:"failures"`
	// Blocker is the session whose lock held the attempt up, and Took how long the attempt lasted.
	Blocker string        `json:"blocker"`
	Took    time.Duration `json:"took"`
	// Holder is the session that had the dataset's lock when the attempt wanted it.
	Holder string `json:"holder"`
	// WastedReads is how many attempts in a row have read the source and then met a lock.
	WastedReads int `json:"wasted_reads"`
	// NotBefore is the earliest time to which another request may bring the next attempt forward.
	NotBefore time.Time `json:"not_before"`
}

// startNotes are the metadata that a job is started with.
type startNotes struct {
	// Hash is that of the definition in force.
	Hash string `json:"hash"`
	// Sources are those at which the job takes a connection, each with its max_connections.
	Sources map[string]int `json:"sources"`
	// Background is set for a reconcile that runs only by default.
	Background bool `json:"background"`
	// ProbesUntil is set if the job's table was recently locked. An attempt that lasts beyond it must have got its
	// lock.
	ProbesUntil time.Time `json:"probes_until"`
}

// output is what an attempt records with River: its batches and, if it succeeded, the jobs that it queued.
type output struct {
	Batches    []int64 `json:"batches,omitempty"`
	Next       int64   `json:"next,omitempty"`
	Deliveries []int64 `json:"deliveries,omitempty"`
}

// Kind and KindAliases make one River worker serve every kind of job.
func (args) Kind() string { return string(Refresh) }

func (args) KindAliases() []string {
	return []string{
		string(Full), string(Deletes), string(Repair), string(Reconcile), string(Backfill), string(Revert), string(Replay), string(SetCursor), string(Deliver),
	}
}
