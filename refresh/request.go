package refresh

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/delivery"
	"github.com/rowmill/rowmill/refresh/follow"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/strategy"
)

// ErrBusy means that another session holds a dataset's lock. Nothing was done or recorded.
var ErrBusy = ledger.ErrBusy

// These aliases spare callers from importing the packages below this one.
type (
	// Kind is what a batch sets out to do.
	Kind = spec.Kind
	// Status is where a batch stands.
	Status = ledger.Status
	// Counts are the numbers of rows that one batch read and wrote.
	Counts = ledger.Counts
	// Report is how a table differs from its source, and Finding the rows that differ in one way.
	Report  = strategy.Report
	Finding = strategy.Finding
	// Recipient is where the rows and notifications of a dataset or group are sent.
	Recipient = delivery.Recipient
)

// The kinds of batch that Run makes.
const (
	KindRefresh   = spec.KindRefresh
	KindFull      = spec.KindFull
	KindDeletes   = spec.KindDeletes
	KindRepair    = spec.KindRepair
	KindReconcile = spec.KindReconcile
	KindBackfill  = spec.KindBackfill
)

// The statuses of a batch.
const (
	Running   = ledger.Running
	Succeeded = ledger.Succeeded
	Failed    = ledger.Failed
	Cancelled = ledger.Cancelled
	Reverted  = ledger.Reverted
	Held      = ledger.Held
)

// Unit is the datasets that share a job, a commit and a snapshot of each source: one dataset, or a group.
type Unit struct {
	// Group is nil for a dataset that is refreshed alone.
	Group   *spec.Group
	Members []Member
}

// Member is a dataset with its source.
type Member struct {
	Dataset *spec.Dataset
	Source  drivers.Source
	// Parent, if set, is the member that the dataset's for_each names. A preview reads its source if it has no table yet.
	Parent *Member
	// InParentsGroup says that Parent is refreshed together with the dataset. A preview then reads Parent's source even
	// if Parent has a table.
	InParentsGroup bool
	// Follower is set if the dataset follows its source's log.
	Follower *follow.Follower
	// Progress, if set, is kept up to date for other goroutines to read.
	Progress *Progress
}

// Alone is the unit of a dataset that is in no group.
func Alone(member Member) Unit { return Unit{Members: []Member{member}} }

// member finds a member by its dataset's name. Its Progress is never nil.
func (u Unit) member(name string) (Member, bool) {
	position := slices.IndexFunc(u.Members, func(m Member) bool { return m.Dataset.Name == name })
	if position < 0 {
		return Member{}, false
	}
	member := u.Members[position]
	if member.Progress == nil {
		member.Progress = &Progress{}
	}
	return member, true
}

func (u Unit) datasets() []*spec.Dataset {
	datasets := make([]*spec.Dataset, len(u.Members))
	for i, member := range u.Members {
		datasets[i] = member.Dataset
	}
	return datasets
}

// Request says what is wanted of a unit, and by whom.
type Request struct {
	// Kind is KindRefresh when empty.
	Kind Kind
	// Forced names the members for which a user gave --force. Their batch of KindFull or KindBackfill may remove rows
	// that their strategy would otherwise keep.
	Forced []string
	// From and To bound a KindBackfill, as a user writes them. From is inclusive and To is exclusive. An empty one
	// leaves that end open.
	From, To string
	// Named, if set, limits a KindReconcile or KindBackfill to these members. The others get an ordinary refresh.
	Named []string
	// Trigger and JobID go into the batch record.
	Trigger string
	JobID   int64
	// AskedAt is the time up to which a followed table is to be brought, by the warehouse's clock. The zero time means
	// now.
	AskedAt time.Time
	// Continues marks the second and later batches of a catch-up.
	Continues bool
	// Defined, if set, reports whether a dataset is still in any config. It is asked about other datasets that have
	// written the same table. If one of those is gone, its rows are in doubt.
	Defined func(ctx context.Context, dataset string) (bool, error)
	// Redact, if set, removes secrets from an error's text before it is recorded or returned.
	Redact func(string) string
	// BeforeCommit, if set, runs last in the transaction of batches that succeeded. What it writes commits with the
	// rows. If it returns an error, the transaction is rolled back.
	BeforeCommit BeforeCommit
}

// BeforeCommit is a function that a caller has the engine run at the end of a transaction, for example to complete its
// job.
type BeforeCommit = func(context.Context, pgx.Tx, []Outcome) error

// Progress is how far a running batch has come.
type Progress struct {
	// Batch is 0 until the batch is recorded.
	Batch atomic.Int64
	Rows  atomic.Int64
	// Fetched is set once the source has been asked for rows.
	Fetched atomic.Bool
}

// Outcome is the result of one batch. A call that fails still returns outcomes if its batches were recorded.
type Outcome struct {
	Dataset string
	Batch   int64
	Status  Status
	Counts
	Duration time.Duration
	// ComparedAll says that the whole table was compared with the source.
	ComparedAll bool
	// More says that max_rows cut the batch short, and another should follow at once.
	More bool
	// Behind says that max_window cut the batch short. A scheduled dataset goes on at once.
	Behind bool
	// Unsent names the dataset, its group or both, if rows or notifications of theirs wait for Engine.Deliver.
	Unsent []string
	// Lacking is how many rows a delete check found missing from the table. Another batch follows, which loads them.
	Lacking int64
}

// lacking names the datasets whose tables a delete check found to lack rows.
func lacking(outcomes []Outcome) (datasets []string) {
	for _, outcome := range outcomes {
		if outcome.Lacking > 0 {
			datasets = append(datasets, outcome.Dataset)
		}
	}
	return datasets
}

// hasHooks reports whether the unit's group, or any of its datasets, has a "before" or "after" hook.
func (u Unit) hasHooks() bool {
	if g := u.Group; g != nil && g.Before+g.After != "" {
		return true
	}
	return slices.ContainsFunc(u.Members, func(m Member) bool { return m.Dataset.Before+m.Dataset.After != "" })
}
