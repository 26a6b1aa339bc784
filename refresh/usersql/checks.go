package usersql

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// shownRows is how many rows the error of a failed check shows.
const shownRows = 5

// Check runs checks in the order of their names, and fails on the first that returns a row.
//
// Each check runs in a savepoint. If it calls a function that writes rows, those then have another transaction id, and
// are not mistaken for the batch's own.
func Check(ctx context.Context, conn *pgx.Conn, checks map[string]string, relations Relations) error {
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		var found *pgconn.Result
		err := table.Attempt(ctx, conn, func() (err error) {
			found, err = firstRows(ctx, conn.PgConn(), relations.expand(checks[name]))
			return err
		})
		if err != nil {
			return &Error{fmt.Sprintf("check %q could not run", name), err}
		}
		if len(found.Rows) > 0 {
			return fmt.Errorf("check %q failed, so nothing was loaded; it returned:%s", name, show(found))
		}
	}
	return nil
}

func firstRows(ctx context.Context, conn *pgconn.PgConn, query string) (*pgconn.Result, error) {
	// A cursor takes the query as it was written, accepts nothing but a query, and stops after a few rows.
	if _, err := conn.ExecParams(ctx, "declare offending no scroll cursor for "+query, nil, nil, nil, nil).Close(); err != nil {
		return nil, err
	}
	results, err := conn.Exec(ctx, fmt.Sprintf("fetch %d from offending; close offending", shownRows+1)).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func show(found *pgconn.Result) string {
	var message strings.Builder
	for _, row := range found.Rows[:min(len(found.Rows), shownRows)] {
		values := make([]string, len(row))
		for i, value := range row {
			text := "NULL"
			if value != nil {
				text = rows.Shorten(string(value), rows.MaxValueLength)
			}
			values[i] = found.FieldDescriptions[i].Name + " = " + text
		}
		message.WriteString("\n  " + rows.Shorten(strings.Join(values, ", "), 6*rows.MaxValueLength))
	}
	if len(found.Rows) > shownRows {
		message.WriteString("\n  and more")
	}
	return message.String()
}
