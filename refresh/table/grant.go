package table

import (
	"context"
	"fmt"
)

// Grant lets roles read the table and use its schema, unless they can already. It revokes SELECT from the roles in
// revoked. It must be called in a transaction.
func (t *Table) Grant(ctx context.Context, roles, revoked []string) error {
	lacking, err := t.lackingAccess(ctx, roles)
	if err != nil || len(lacking)+len(revoked) == 0 {
		return err
	}
	// Postgres fails the second of two transactions that change the same privileges.
	if _, err := t.conn.Exec(ctx, lockSchemaSQL, t.Name.Schema); err != nil {
		return err
	}
	if err := t.conn.QueryRow(ctx, `select array(select name from unnest($1::text[]) name
		where name = 'public' or exists (select from pg_roles where rolname = name))`, revoked).Scan(&revoked); err != nil {
		return err
	}
	var statements []string
	if len(revoked) > 0 {
		statements = append(statements, "revoke select on "+t.Name.SQL()+" from "+list("", revoked))
	}
	if len(lacking) > 0 {
		statements = append(statements, "grant select on "+t.Name.SQL()+" to "+list("", lacking), "grant usage on schema "+quote(t.Name.Schema)+" to "+list("", lacking))
	}
	if err := script(ctx, t.conn, statements...); err != nil {
		return err
	}

	// Check again, because Postgres only warns of a grant that rowmill's role may not make.
	lacking, err = t.lackingAccess(ctx, roles)
	if err != nil || len(lacking) == 0 {
		return err
	}
	return fmt.Errorf("rowmill's role may not let others use the schema; as its owner, run: grant usage on schema %s to %s", quote(t.Name.Schema), list("", lacking))
}

func (t *Table) lackingAccess(ctx context.Context, roles []string) (lacking []string, err error) {
	if len(roles) == 0 {
		return nil, nil
	}
	err = t.conn.QueryRow(ctx, `select array(select name from unnest($1::name[]) name
		where not (has_table_privilege(name, $2::oid, 'select') and has_schema_privilege(name, $3::text, 'usage')))`, roles, t.OID, t.Name.Schema).Scan(&lacking)
	return lacking, err
}
