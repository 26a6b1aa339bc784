package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Options change what Revert does.
type Options struct {
	// Rewind also puts the cursor back, so that the next refresh reads the rows again.
	Rewind bool
	// Force reverts a batch even if it was delivered or marked as used, or if a foreign key cascades its changes or
	// those of the revert to another table.
	Force bool
}

// Reverted is a batch that has been reverted. Deleted counts the rows that the revert removed, and Inserted those that
// it put back.
type Reverted struct {
	Batch
	ledger.Counts
	// CascadedTo names, in quoted SQL, the tables to which a foreign key cascaded one of the revert's deletes.
	CascadedTo []string
	// UpdateCascadedTo is the same for its updates.
	UpdateCascadedTo []string
}

// reverting is a batch on its way to being reverted.
type reverting struct {
	Batch
	// writer writes the batch's table. Its Table does not exist if that was dropped or never created.
	writer *table.Writer
}

// Reverter reverts batches. The caller provides one transaction, and holds the locks of the batches' datasets.
type Reverter struct {
	Conn *pgx.Conn
	Options
	// stages has the last Stage that was used for each dataset.
	stages map[string]*table.Stage
}

// Since lists the commits of these datasets that came after a time and have not been reverted, the latest first. It
// returns the id of one batch for each commit.
func Since(ctx context.Context, conn *pgx.Conn, datasets []string, since time.Time) (ids []int64, err error) {
	err = conn.QueryRow(ctx, `select array(select min(id) from rowmill.batch
		where applied is not null and status in ('succeeded', 'held') and coalesce(replayed_at, finished_at) > $2
		  and (dataset = any($1) or together in (select together from rowmill.batch where dataset = any($1)))
		group by coalesce(together, id) order by max(applied) desc)`, datasets, since).Scan(&ids)
	return ids, err
}

// Revert reverts a batch and those that committed with it. It deletes the rows that they wrote, and puts back the rows
// that they overwrote or deleted.
func (rv *Reverter) Revert(ctx context.Context, id int64) ([]Reverted, error) {
	conn, options := rv.Conn, rv.Options
	if rv.stages == nil {
		rv.stages = map[string]*table.Stage{}
	}
	// The row locks keep the batches from being marked used, or pruned, meanwhile.
	if _, err := conn.Exec(ctx, `select from rowmill.batch where id in (select id from rowmill.committed_with($1)) order by id for no key update`, id); err != nil {
		return nil, err
	}
	if err := refusal(conn.QueryRow(ctx, `select rowmill.revert_refusal($1, $2, $3)`, id, options.Rewind, options.Force)); err != nil {
		return nil, err
	}
	batches, err := CommittedWith(ctx, conn, id)
	if err != nil {
		return nil, err
	}
	changed, err := openTables(ctx, conn, batches)
	if err != nil {
		return nil, err
	}
	err = rv.takeBackAll(ctx, changed)
	if _, cascades := errors.AsType[*table.CascadeError](err); cascades {
		return nil, fmt.Errorf("batch %d cannot be reverted: %w; first revert the batches that wrote those, or use --force", id, err)
	}
	if err != nil {
		return nil, err
	}

	statements := &pgx.Batch{}
	reverted := make([]Reverted, len(batches))
	for i, b := range batches {
		reverted[i].Batch = b
		if err := kept.Discard(ctx, conn, b.ID, discarded(b)...); err != nil {
			return nil, err
		}
		position := slices.IndexFunc(changed, func(r reverting) bool { return r.ID == b.ID })
		if position < 0 {
			ledger.QueueStatus(statements, b.ID, ledger.Reverted)
			continue
		}
		w := changed[position].writer
		reverted[i].Counts = ledger.Counts{Inserted: w.Inserted, Deleted: w.Deleted}
		reverted[i].CascadedTo, reverted[i].UpdateCascadedTo = w.CascadedTo, w.UpdateCascadedTo
		if err := changed[position].queueRecord(ctx, conn, statements, options); err != nil {
			return nil, err
		}
	}
	return reverted, conn.SendBatch(ctx, statements).Close()
}

// openTables looks up the tables of the batches that changed rows, and orders them parents first.
func openTables(ctx context.Context, conn *pgx.Conn, batches []Batch) ([]reverting, error) {
	var changed []reverting
	for _, b := range batches {
		if b.Record == nil {
			continue
		}
		t, err := table.ByID(ctx, conn, b.Record.TableID)
		if err != nil {
			return nil, err
		}
		writer := &table.Writer{Table: t, Constants: b.Record.Scope.Constants, Batch: b.ID}
		changed = append(changed, reverting{b, writer})
	}
	return table.ParentsFirst(changed, func(r reverting) *table.Table { return r.writer.Table }), nil
}

func (rv *Reverter) takeBackAll(ctx context.Context, changed []reverting) error {
	writers := make([]*table.Writer, len(changed))
	for i, r := range changed {
		writers[i] = r.writer
	}
	removals, err := table.Coordinate(ctx, writers)
	if err != nil {
		return err
	}
	scratch := &rows.Scratch{}
	defer scratch.Close()
	for _, r := range changed {
		if err := scratch.Trim(); err != nil {
			return err
		}
		if r.Status != ledger.Held {
			r.writer.SparesChildren = !rv.Force
			if err := rv.takeBack(ctx, r, scratch); err != nil {
				return err
			}
		}
		if err := removals.Written(r.writer); err != nil {
			return err
		}
	}
	return nil
}

// discarded are the kept rows for which a batch has no use once it is reverted.
func discarded(b Batch) []kept.Purpose {
	if b.Status == ledger.Held {
		return []kept.Purpose{kept.Displaced, kept.Delivery, kept.Fetched, kept.Rejected}
	}
	return []kept.Purpose{kept.Displaced, kept.Delivery}
}

// cascadedTo names, in quoted SQL, the tables to which the deletes of the batch or of its revert may have cascaded.
func (r reverting) cascadedTo() []string {
	if r.Record.CascadedTo == "" {
		return r.writer.CascadedTo
	}
	var tables []string
	for _, cascade := range r.writer.Table.Cascades {
		if cascade.OnDelete {
			tables = append(tables, cascade.Child)
		}
	}
	return tables
}

// queueRecord marks the batch as reverted, and stores its dataset's state as it is then.
func (r reverting) queueRecord(ctx context.Context, conn *pgx.Conn, statements *pgx.Batch, options Options) error {
	statements.Queue(`update rowmill.batch set status = 'reverted', applied = nextval('rowmill.apply_order'),
		undo_until = clock_timestamp() + $2 where id = $1`, r.ID, r.Record.MaxAge)
	queueReplayExpiry(statements, r.Dataset, r.Record)
	feed.QueueRevert(statements, r.Dataset, r.Strategy, r.ID, r.cascadedTo())
	ledger.QueueNotice(statements, r.ID)

	stored, err := ledger.LoadState(ctx, conn, r.Dataset)
	if err != nil {
		return err
	}
	next := stored
	if options.Rewind {
		if next, err = r.rewind(ctx, conn, statements, stored); err != nil {
			return err
		}
	}
	if recent := r.Record.Recent; r.Kind == spec.KindFull && recent != nil && recent.Before != nil {
		// The revert has put back the hashed values that this full refresh replaced.
		next.Privacy = next.Privacy.WithHashesOf(recent.Before.Privacy)
		next.Position = next.Position.WithoutReload(recent.Before.Position)
	}
	if r.Record.ForgetsPosition {
		next.Position = feed.Position{}
	}
	if r.writer.Inserted > 0 && r.ID <= next.Privacy.Past.ReloadedBy {
		// Rows from before the last reload are back.
		next.Privacy.Past.ReloadedBy = 0
	}
	if stored.Mode != spec.ModeNone && r.writer.Inserted > 0 {
		next.Lineage = next.Lineage.PuttingBack(r.ID)
	}
	// The rows of a held batch, or of a batch whose rows cannot be identified, were not recorded as withheld. So it is
	// no longer known exactly which of the source's rows the table lacks on purpose.
	if !options.Rewind && stored.Mode != spec.ModeNone && r.Record.Version == nil && !r.Record.CursorOnly && (r.Status == ledger.Held || r.writer.Deleted+r.writer.Inserted > 0) {
		next.Skipped.Unknown = true
	}
	if t := r.writer.Table; next.TableID == t.ID {
		filled, err := t.HasRows(ctx, table.Scope{Constants: next.Constants})
		if err != nil {
			return err
		}
		// If someone truncated the table, the state must go on showing that, so that the next refresh stops in doubt.
		stillFilled := stored.Storage != 0 && stored.Filled && r.writer.Inserted+r.writer.Deleted == 0
		next.Filled, next.Storage = filled || stillFilled, cmp.Or(stored.Storage, t.Storage)
	}
	return ledger.QueueState(statements, r.Dataset, stored, next)
}

// rewind puts the fingerprints back as they were before the batch, and returns the state as it was then.
// The batch's rows, and those of later batches, will be read again, so none of them may be replayed.
func (r reverting) rewind(ctx context.Context, conn *pgx.Conn, statements *pgx.Batch, stored ledger.State) (ledger.State, error) {
	if stored.TableID != r.Record.TableID {
		return stored, fmt.Errorf("batch %d cannot be rewound: its dataset now writes another table", r.ID)
	}
	before, next := *r.Record.Recent.Before, stored
	next.Position, next.Skipped = before.Position, before.Skipped
	if before.TableID == r.Record.TableID && before.Begun() {
		next = before.WithTableOf(stored)
	}
	if r.Record.Readmits {
		// This batch discarded the record of the rows that earlier reverts withheld, and the rewind cannot bring it
		// back.
		var wasReverted bool
		err := conn.QueryRow(ctx, `select exists (select from rowmill.batch where dataset = $1 and id < $2 and status = 'reverted' and undo ? 'version')`,
			r.Dataset, r.ID).Scan(&wasReverted)
		if err != nil {
			return stored, err
		}
		next.Skipped.Unknown = next.Skipped.Unknown || wasReverted
	}
	kept.QueueReadmission(statements, r.Dataset, r.ID)
	statements.Queue(expireSQL(`dataset = $1 and id >= $2 and status = 'reverted'`), r.Dataset, r.ID)
	return next, rewindSeen(ctx, conn, r.Dataset, r.ID)
}
