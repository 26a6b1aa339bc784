package usersql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/txn"
)

// Confine runs work, and then resets the settings and drops the temporary tables that users' SQL has left in the
// session. The connection goes on to serve other datasets, whose results a stray "set search_path" would change.
func Confine(ctx context.Context, conn *pgx.Conn, work func() error) error {
	var names, values []string
	err := conn.QueryRow(ctx, `select array_agg(name), array_agg(current_setting(name)) from pg_settings where source = 'session'`).Scan(&names, &values)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := txn.Afterwards(ctx)
		defer cancel()
		statements := &pgx.Batch{}
		for _, reset := range []string{"reset session authorization", "reset role", "reset all", "close all", "discard temp"} {
			statements.Queue(reset)
		}
		statements.Queue(`select rowmill.execute(format('deallocate %I', name)) from pg_prepared_statements where from_sql`)
		statements.Queue(`select set_config(name, value, false) from unnest($1::text[], $2::text[]) settings (name, value)`, names, values)
		if err := conn.SendBatch(ctx, statements).Close(); err != nil {
			_ = conn.Close(ctx) // No one else gets the session then.
		}
	}()
	return work()
}

// MemberHook is Hook for a member of a group. It fails if the statements change a setting, or create a temporary table
// that hides another table, because that would affect the other members' SQL too.
func MemberHook(ctx context.Context, conn *pgx.Conn, key, sql string, relations Relations) error {
	if sql == "" {
		return nil
	}
	settings := func() (all []string, err error) {
		err = conn.QueryRow(ctx, sharedSQL).Scan(&all)
		return all, err
	}
	before, err := settings()
	if err != nil {
		return err
	}
	if err := Hook(ctx, conn, key, sql, relations); err != nil {
		return err
	}
	after, err := settings()
	changed := slices.DeleteFunc(slices.Concat(after, before), func(setting string) bool { return slices.Contains(before, setting) && slices.Contains(after, setting) })
	if err != nil || len(changed) == 0 {
		return err
	}
	what, _, _ := strings.Cut(changed[0], " = ")
	return &Error{key, fmt.Errorf("it changes %s, which would hold for the group's other datasets too; do that in the group's before", what)}
}

// sharedSQL lists the state of the session that affects the meaning of any SQL: its settings, its role, and the
// temporary tables that hide other tables.
const sharedSQL = `select array(
	select format('the setting %s = %s', name, setting) from pg_settings where source = 'session' and name <> 'lock_timeout'
	union all select 'the role = ' || current_user
	union all select format('what the name %I stands for', relname) from pg_class t where relnamespace = pg_my_temp_schema() and exists (
		select from pg_class c join pg_namespace n on n.oid = c.relnamespace where c.relname = t.relname and c.oid <> t.oid and nspname = any (current_schemas(false))))`
