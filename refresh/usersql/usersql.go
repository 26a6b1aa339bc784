// Package usersql runs the SQL that users write for the warehouse. A transform is a query that reshapes the rows before
// they are loaded. A check is a query that fails the batch if it returns a row. A hook is the statements of a "before"
// or an "after".
//
// In that SQL, {{fetched}} stands for a temporary table of the rows that the batch has read, and {{table}} for the
// dataset's table:
//
//	select id from {{table}} where total < 0
package usersql

import (
	"context"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/txn"
)

var (
	fetchedVariable = regexp.MustCompile(`\{\{-?\s*fetched\s*-?\}\}`)
	tableVariable   = regexp.MustCompile(`\{\{-?\s*table\s*-?\}\}`)
)

// Relations are what {{fetched}} and {{table}} stand for, as SQL. A group's SQL has neither.
type Relations struct{ Fetched, Table string }

func (r Relations) expand(sql string) string {
	return tableVariable.ReplaceAllLiteralString(fetchedVariable.ReplaceAllLiteralString(sql, r.Fetched), r.Table)
}

// ReadsFetched reports whether any of these statements uses {{fetched}}.
func ReadsFetched(statements ...string) bool {
	return slices.ContainsFunc(statements, fetchedVariable.MatchString)
}

// ReadsTable reports whether a statement uses {{table}}.
func ReadsTable(statement string) bool { return tableVariable.MatchString(statement) }

// Error is a failure of a user's SQL.
type Error struct {
	// What names the SQL, as in "after".
	What string
	Err  error
}

func (e *Error) Error() string { return e.What + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// hookLockTimeout is longer than the engine's own, since a hook may well have to wait for readers, as REFRESH MATERIALIZED VIEW does.
const hookLockTimeout = "1min"

// Hook runs the statements of a hook. key is its key in the config, such as "before" or "after", and names it in an
// error.
func Hook(ctx context.Context, conn *pgx.Conn, key, sql string, relations Relations) error {
	if sql == "" {
		return nil
	}
	const setLockTimeout = `select set_config('lock_timeout', $1, true)`
	statements := &pgx.Batch{}
	statements.Queue(setLockTimeout, hookLockTimeout)
	statements.Queue(`select rowmill.execute($1)`, relations.expand(sql))
	statements.Queue(setLockTimeout, txn.LockTimeout)
	if err := conn.SendBatch(ctx, statements).Close(); err != nil {
		return &Error{key, err}
	}
	return nil
}
