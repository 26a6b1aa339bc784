// Package undo records what is needed to revert or replay a batch, and reverts batches.
//
// A revert deletes the rows that a batch wrote, which carry its id in _rowmill_batch, and puts back the rows that it
// overwrote or deleted, which package kept has stored. For example, if batch 12 inserted order 9 and updated order 7,
// its revert deletes order 9 and restores the old order 7. A rewind is a revert that also moves the cursor back, so
// that the next refresh reads those rows again.
//
// The package needs no definition of the dataset, and knows no strategy. Each batch's plan has [Rules] for taking it
// back, which are stored in the batch's [Record].
package undo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Rules say how a batch can be taken back. The SQL functions revert_refusal and replay_refusal read them too.
type Rules struct {
	// AllRows says that the batch made the rows in its scope match its result. A replay therefore needs all the rows in
	// the scope, and not just those that the batch wrote.
	AllRows bool `json:"all_rows"`
	// CoversTable says that any later change of the dataset's rows depends on this batch, and so must be reverted
	// before it.
	CoversTable bool `json:"covers_table"`
	// Replayable says that the batch's rows can be processed again. That is not so for a batch that came from a
	// comparison, which is run again instead.
	Replayable bool      `json:"replayable"`
	StaleAfter Staleness `json:"stale_after,omitempty"`
	// ForgetsPosition says that the refresh after a revert must read everything, because the feed's position describes
	// the rows that were in the table.
	ForgetsPosition bool `json:"forgets_position,omitempty"`
}

// Staleness says which later batches make a batch's rows too old to replay, even though they changed nothing.
type Staleness string

// The values of Staleness.
const (
	NeverStale Staleness = ""
	// StaleAfterRead is any later batch that read a row. It may have found that row as it was before this batch.
	StaleAfterRead Staleness = "read"
	// StaleAfterBatch is any later batch at all, since even an empty result says what the source holds.
	StaleAfterBatch Staleness = "batch"
)

// Record is what a revert or replay needs to know of a batch. It is stored as JSON.
type Record struct {
	Rules
	TableID int64       `json:"table_id"`
	Scope   table.Scope `json:"scope"`
	// Among, if set, says that the scope was narrowed by a list of values, which is among the batch's kept rows.
	Among *Among `json:"among,omitempty"`
	// Transformed says that the rows in the table have been through a transform.
	Transformed bool `json:"transformed,omitempty"`
	// Schemaless says that the source has no fixed types, so a column may have been changed to jsonb since the batch.
	Schemaless bool `json:"schemaless,omitempty"`
	// Count, WhileSmall and MaxAge are the dataset's Undo, UndoWhileSmall and UndoMaxAge.
	Count      int           `json:"count"`
	WhileSmall bool          `json:"while_small,omitempty"`
	MaxAge     time.Duration `json:"max_age"`
	// Version names the columns that tell the batch's rows from others. It is set if the cursor keeps reverted rows from being read again.
	Version []string `json:"version,omitempty"`
	// Readmits says that the batch loaded rows even if an earlier revert had taken them out.
	Readmits bool `json:"readmits,omitempty"`
	// ValidFrom is the time by which the batch dated versions, if its table keeps them.
	ValidFrom time.Time `json:"valid_from,omitzero"`
	// CursorOnly says that the batch changed no rows, and has a Record only so that a rewind of its commit can move its
	// cursor back. It has nothing to replay.
	CursorOnly bool `json:"cursor_only,omitempty"`
	// Former is the rows that the dataset had loaded under other constants, if the batch replaced those too.
	Former *table.Scope `json:"former,omitempty"`
	// CascadedTo names a table from which ON DELETE CASCADE removed rows because of the batch. Those rows are not kept.
	CascadedTo string `json:"cascaded_to,omitempty"`
	// Notifies says that a revert must send the dataset's notification. NotifyingGroup names the dataset's group if it
	// must send the group's.
	Notifies       bool   `json:"notifies,omitempty"`
	NotifyingGroup string `json:"notifying_group,omitempty"`
	// Recent is dropped when the batch's kept rows expire.
	Recent *Recent `json:"recent,omitempty"`
}

// Among is a feed.Among without its values.
type Among struct {
	Except   bool `json:"except,omitempty"`
	Disjoint bool `json:"disjoint,omitempty"`
}

// Recent is the part of a Record that is too large to keep for every batch.
type Recent struct {
	// Columns are those that the batch wrote.
	Columns []string `json:"columns"`
	// Cleared are the columns that the source no longer has, and that the batch set to NULL in the rows that it
	// changed.
	Cleared []string `json:"cleared,omitempty"`
	// Before is the dataset's state before the batch, if that is still known.
	Before *ledger.State `json:"before,omitempty"`
}

// Batch is a batch as it is stored.
type Batch struct {
	ID                     int64
	Dataset                string
	Status                 ledger.Status
	Kind                   spec.Kind
	Strategy               spec.Strategy
	Read, Rejected, Mended int64
	Continues              bool
	// Record is nil if there is nothing of the batch to take back.
	Record *Record
}

// CommittedWith returns a batch and the others that committed in its transaction, by id.
func CommittedWith(ctx context.Context, conn *pgx.Conn, id int64) ([]Batch, error) {
	found, _ := conn.Query(ctx, `select id, dataset, status, kind, strategy, rows_read, rows_rejected, rows_mended, continues, undo
		from rowmill.committed_with($1) order by id`, id)
	batches, err := pgx.CollectRows(found, pgx.RowToStructByPos[Batch])
	if err == nil && len(batches) == 0 {
		err = fmt.Errorf("there is no batch %d", id)
	}
	return batches, err
}

// DatasetsOf names the datasets of some batches, and of those that committed with them.
func DatasetsOf(ctx context.Context, conn *pgx.Conn, ids []int64) (datasets []string, err error) {
	err = conn.QueryRow(ctx, `select array(select distinct dataset from unnest($1::bigint[]) asked, rowmill.committed_with(asked))`, ids).Scan(&datasets)
	if err == nil && len(datasets) == 0 {
		err = fmt.Errorf("there is no batch %d", ids[0])
	}
	return datasets, err
}

// MayReplay returns why a batch cannot be replayed, or nil.
func MayReplay(ctx context.Context, conn *pgx.Conn, id int64) error {
	if err := refusal(conn.QueryRow(ctx, `select rowmill.replay_refusal($1)`, id)); err != nil {
		return err
	}
	return feed.MayReplay(ctx, conn, id)
}

// RowsToReplay returns the rows that a reverted or held batch fetched for its transform, or else those that its revert
// took out of the table. transformed says whether they have been through a transform. The Input must be closed.
func (b Batch) RowsToReplay(ctx context.Context, conn *pgx.Conn) (input *kept.Input, transformed bool, err error) {
	input, transformed, err = b.keptInput(ctx, conn)
	if err != nil || b.Record.Among == nil {
		return input, transformed, err
	}
	input.Listed, err = kept.Load(ctx, conn, b.ID, kept.Listed)
	if err == nil && input.Listed == nil {
		err = errNotKept(b.ID)
	}
	if err != nil {
		input.Close()
		return nil, false, err
	}
	return input, transformed, nil
}

func errNotKept(batch int64) error {
	return fmt.Errorf("batch %d cannot be replayed: its rows are no longer kept", batch)
}

func (b Batch) keptInput(ctx context.Context, conn *pgx.Conn) (input *kept.Input, transformed bool, err error) {
	set, err := kept.Load(ctx, conn, b.ID, kept.Fetched)
	if err != nil {
		return nil, false, err
	}
	if set != nil {
		rejected, err := kept.Load(ctx, conn, b.ID, kept.Rejected)
		if err != nil {
			set.Close()
			return nil, false, err
		}
		return &kept.Input{Rows: set, Rejected: rejected}, false, nil
	}
	set, err = kept.Load(ctx, conn, b.ID, kept.Reverted)
	if err == nil && set == nil {
		err = errNotKept(b.ID)
	}
	return &kept.Input{Rows: set}, b.Record.Transformed, err
}

// refusal turns the answer of one of the SQL functions that guard reverts and replays into an error.
func refusal(answer pgx.Row) error {
	var reason *string
	if err := answer.Scan(&reason); err != nil || reason == nil {
		return err
	}
	return errors.New(*reason)
}
