package warehouse

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/drivers"
)

// Tokens is a drivers.TokenStore in the table rowmill.token.
//
// A token is stored under the ID of its OAuth grant. The first release stored tokens under the names of sources, so the
// table may have such copies too. They are encrypted, so only Grant.Owns can tell whose they are. Update keeps them up
// to date as well.
type Tokens struct {
	Pool *pgxpool.Pool
}

// Update locks the grant's rows, calls rotate with their tokens, and stores the token that it returns in all of them.
func (t Tokens) Update(ctx context.Context, grant drivers.Grant, rotate func(copies [][]byte) ([]byte, error)) error {
	tx, err := t.Pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	if err != nil {
		return err
	}
	// Once rotate has spent the old token, the new one must be stored even if the refresh is cancelled.
	keep := context.WithoutCancel(ctx)
	defer func() { _ = tx.Rollback(keep) }()

	names, err := lockGrant(ctx, tx, grant)
	if err != nil {
		return err
	}
	rows, _ := tx.Query(ctx, `select sealed from rowmill.token where source = any ($1) and sealed is not null for update`, names)
	copies, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
	if err != nil {
		return err
	}
	rotated, err := rotate(copies)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(keep, `update rowmill.token set sealed = $2 where source = any ($1)`, names, rotated); err != nil {
		return err
	}
	return tx.Commit(keep)
}

// lockGrant locks the row that has the grant's ID, and returns the names of all of the grant's rows.
func lockGrant(ctx context.Context, tx pgx.Tx, grant drivers.Grant) ([]string, error) {
	_, err := tx.Exec(ctx, `insert into rowmill.token as t (source) values ($1) on conflict (source) do update set sealed = t.sealed`, grant.ID())
	if err != nil {
		return nil, err
	}
	var (
		names  = []string{grant.ID()}
		name   string
		sealed []byte
	)
	rows, _ := tx.Query(ctx, `select source, sealed from rowmill.token where source <> $1`, grant.ID())
	_, err = pgx.ForEachRow(rows, []any{&name, &sealed}, func() error {
		if grant.Owns(sealed) {
			names = append(names, name)
		}
		return nil
	})
	return names, err
}
