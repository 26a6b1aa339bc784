package table

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// rowmill may write a table only if that has a row in rowmill.managed_table. The row holds both the table's OID and its
// name. The OID follows a rename, but means nothing after a dump and restore, which the name survives. rowmill.origin()
// tells whether the row was written in this very database. If so the OID counts, and otherwise the name.

// ByID looks up a managed table, under whatever name it now has. If it was dropped, the Table's Exists reports false.
func ByID(ctx context.Context, conn *pgx.Conn, id int64) (*Table, error) {
	var name Name
	err := conn.QueryRow(ctx, `select n.nspname, c.relname
		from rowmill.managed_table m
		join pg_class c on c.oid = case m.origin when rowmill.origin() then m.relation else (
			select oid from pg_class where relname = m.table_name and relnamespace = (select oid from pg_namespace where nspname = m.schema_name)) end
		join pg_namespace n on n.oid = c.relnamespace
		where m.id = $1`, id).Scan(&name.Schema, &name.Name)
	if errors.Is(err, pgx.ErrNoRows) {
		return &Table{conn: conn}, nil
	}
	if err != nil {
		return nil, err
	}
	t, err := Inspect(ctx, conn, name)
	if err == nil && t.ID != id {
		return &Table{conn: conn}, nil // Another table has taken its name.
	}
	return t, err
}

// Adopt records that rowmill may write a table that it did not create, unless it already may.
func (t *Table) Adopt(ctx context.Context) error {
	if t.ID != 0 {
		return nil
	}
	return t.register(ctx, true)
}

// register gives the table a new row in rowmill.managed_table, in place of that of a dropped table with the same name.
func (t *Table) register(ctx context.Context, adopted bool) error {
	_, err := t.conn.Exec(ctx, `with dropped as (
			delete from rowmill.managed_table m where (schema_name, table_name) = ($1, $2)
			and (origin <> rowmill.origin() or not exists (select from pg_class where oid = m.relation))
		)
		insert into rowmill.managed_table (schema_name, table_name, relation, origin, adopted)
		values ($1, $2, $3::text::regclass, rowmill.origin(), $4)
		on conflict (relation, origin) do nothing`, t.Name.Schema, t.Name.Name, t.Name.SQL(), adopted)
	if err != nil {
		return err
	}
	return t.Reload(ctx)
}

// QueueRegistration brings the table's row in rowmill.managed_table up to date after a rename or a restore.
func (t *Table) QueueRegistration(statements *pgx.Batch) {
	if !t.Moved {
		return
	}
	// Another dataset that shares the table may be doing the same, and need not be waited for.
	statements.Queue(`update rowmill.managed_table set schema_name = $2, table_name = $3, relation = $4, origin = rowmill.origin()
		where id = (select id from rowmill.managed_table where id = $1 for no key update skip locked)`, t.ID, t.Name.Schema, t.Name.Name, t.OID)
}
