package postgres

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// logTable is a table that a logReader decodes.
type logTable struct {
	drivers.LogTable
	index      int
	definition definition
	// computation and checks are nil unless the log's values need them.
	computation *computation
	checks      valueChecks
	spare       pgcopy.Buffer
	// lastGap is the transaction that had the last Gap. One is enough for each.
	lastGap uint64
}

func newLogTable(c *conn, index int, table drivers.LogTable) (*logTable, error) {
	t := &logTable{LogTable: table, index: index, checks: c.checksOf(table.Columns)}
	if err := json.Unmarshal([]byte(table.Definition), &t.definition); err != nil {
		return nil, err
	}
	t.computation = newComputation(table, t.definition)
	return t, nil
}

func (t *logTable) isPartitioned() bool { return t.definition.leaf(t.definition.OID) == nil }

func (t *logTable) addGap(chunk *drivers.LogChunk, transaction uint64, reason string) {
	if t.lastGap != transaction {
		t.lastGap = transaction
		chunk.Add(drivers.Change{Table: t.index, Kind: drivers.Gap, Reason: reason})
	}
}

// finish turns the table's rows in a chunk from what the log has into what a session would read. open is the transaction of the changes after its last commit.
func (t *logTable) finish(ctx context.Context, source control, chunk *drivers.LogChunk, open uint64) error {
	rows := &chunk.Rows[t.index]
	if rows.Len() == 0 {
		return nil
	}
	if t.computation != nil {
		t.spare.Reset()
		err := t.computation.run(ctx, source, &t.spare, rows, t.loggedRows(chunk, open))
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && !source.pg.IsClosed() {
			// The server's message may quote a value.
			t.discard(chunk, "the source could not compute a generated column or spell a value (SQLSTATE "+refusal.Code+")")
			return nil
		}
		if err != nil {
			return err
		}
		*rows, t.spare = t.spare, *rows
	}
	if t.checks != nil {
		t.spare.Reset()
		t.checks.apply(&t.spare, rows)
		*rows, t.spare = t.spare, *rows
	}
	return nil
}

func (t *logTable) loggedRows(chunk *drivers.LogChunk, open uint64) (all []loggedRow) {
	commits := chunk.Commits
	for i, change := range chunk.Changes {
		for len(commits) > 0 && commits[0].Changes <= i {
			commits = commits[1:]
		}
		if change.Table != t.index || !change.Kind.HasRow() {
			continue
		}
		row := loggedRow{&chunk.Changes[i], open}
		if len(commits) > 0 {
			row.transaction = commits[0].ID
		}
		all = append(all, row)
	}
	return all
}

// discard puts a Gap in place of each of the table's changes in a chunk.
func (t *logTable) discard(chunk *drivers.LogChunk, reason string) {
	chunk.Rows[t.index].Reset()
	for i, change := range chunk.Changes {
		if change.Table == t.index {
			chunk.Changes[i] = drivers.Change{Table: t.index, Kind: drivers.Gap, Reason: reason}
		}
	}
}
