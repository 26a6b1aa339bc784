package resume

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// TakeOverOldName moves the state and history of renamed_from to the dataset's name. It runs its own transaction, so
// conn must not be in one.
func TakeOverOldName(ctx context.Context, conn *pgx.Conn, d *spec.Dataset) error {
	if d.RenamedFrom == "" {
		return nil
	}
	has, err := ledger.HasState(ctx, conn, d.RenamedFrom, d.Name)
	if err != nil || !has[0] {
		return err
	}
	if has[1] {
		return fmt.Errorf("renamed_from: both %q and %q have been refreshed, so each has a cursor and a history; "+
			"remove renamed_from, or run \"rowmill forget\" on the one to give up", d.RenamedFrom, d.Name)
	}
	lock, err := ledger.TryLock(ctx, conn, d.RenamedFrom)
	if err != nil {
		return err
	}
	defer lock.Unlock(ctx)
	return txn.Commit(ctx, conn, func(pgx.Tx) error {
		if err := ledger.Rename(ctx, conn, d.RenamedFrom, d.Name); err != nil {
			return err
		}
		return renameDefaultTable(ctx, conn, d)
	})
}

// renameDefaultTable renames the table along with the dataset, if the table was named after the dataset. Views and
// grants on the table survive the rename.
func renameDefaultTable(ctx context.Context, conn *pgx.Conn, d *spec.Dataset) error {
	wanted, err := table.Inspect(ctx, conn, d.Into)
	if err != nil || wanted.Exists() || d.Into.Name != spec.FoldName(d.Name) {
		return err
	}
	state, err := ledger.LoadState(ctx, conn, d.Name)
	if err != nil {
		return err
	}
	old, err := table.ByID(ctx, conn, state.TableID)
	if err != nil || old.Name != (table.Name{Schema: d.Into.Schema, Name: spec.FoldName(d.RenamedFrom)}) {
		return err
	}
	if err := old.Apply(ctx, old.Rename(d.Into.Name)); err != nil {
		return err
	}
	// After a restore the table is known by its name alone, so the new name must be recorded with the change.
	old.Name, old.Moved = d.Into, true
	statements := &pgx.Batch{}
	old.QueueRegistration(statements)
	return conn.SendBatch(ctx, statements).Close()
}
