// Package kept stores the rows that are set aside for a revert, a replay or a delivery. A [Set] is the rows that one
// batch keeps for one [Purpose]. For example, an upsert that overwrites order 7 keeps the old order 7 as Displaced, and
// a revert puts it back from there.
//
// A set is stored with its own list of columns, so it can still be read after the table has changed. It has one row in
// rowmill.kept, and its data is in rowmill.kept_chunk. Each chunk is a Zstandard frame of whole rows in Postgres's
// binary COPY format.
package kept

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// Purpose is why rows are kept. A batch has at most one set for each.
type Purpose string

// The purposes.
const (
	// Displaced rows are those that the batch deleted or overwrote.
	Displaced Purpose = "displaced"
	// Fetched rows are those that were fed to a transform.
	Fetched Purpose = "fetched"
	// Rejected rows are those that a bad value kept from being fed to a transform.
	Rejected Purpose = "rejected"
	// Reverted rows are the batch's result, taken back out of the table.
	Reverted Purpose = "reverted"
	// Withheld rows identify the rows that a revert took out, so that later refreshes do not load them again. They do
	// not expire.
	Withheld Purpose = "withheld"
	// Listed rows are the values that defined which rows the batch replaced, such as the names of the files that it
	// read.
	Listed Purpose = "listed"
	// Delivery rows are the batch's result, waiting to be sent.
	Delivery Purpose = "delivery"
)

// Set is rows on their way into or out of the store. It must be closed.
type Set struct {
	Columns []drivers.Column
	rows.Spool
}

// New returns an empty Set.
func New(columns []drivers.Column) *Set {
	return &Set{Columns: columns, Spool: rows.Spool{Compressed: true}}
}

// NewIn returns an empty Set that lasts as long as the scratch space.
func NewIn(scratch *rows.Scratch, columns []drivers.Column) *Set {
	set := New(columns)
	scratch.Own(&set.Spool)
	return set
}

// Result is the set's rows.
func (s *Set) Result() rows.Result { return rows.Result{Columns: s.Columns, Rows: s.Stream} }

// Save stores the set for a batch, in place of any that has the same purpose.
func (s *Set) Save(ctx context.Context, conn *pgx.Conn, batch int64, purpose Purpose) error {
	if err := Discard(ctx, conn, batch, purpose); err != nil {
		return err
	}
	_, err := conn.Exec(ctx, `insert into rowmill.kept (batch_id, purpose, columns, row_count, bytes) values ($1, $2, $3, $4, $5)`,
		batch, purpose, s.Columns, s.Len(), s.Size())
	if err != nil {
		return err
	}
	return s.saveChunks(ctx, conn, batch, purpose)
}

func (s *Set) saveChunks(ctx context.Context, conn *pgx.Conn, batch int64, purpose Purpose) error {
	chunks := func(yield func(*pgcopy.Buffer) error) error {
		var buf pgcopy.Buffer
		var number int32
		return s.Blocks(func(block []byte) error {
			buf.Reset()
			buf.StartRow(4)
			buf.Int8(batch)
			buf.String(string(purpose))
			buf.Int4(number)
			buf.Raw(block)
			buf.EndRow()
			number++
			return yield(&buf)
		})
	}
	_, err := table.Copy(ctx, conn, "rowmill.kept_chunk", []string{"batch_id", "purpose", "number", "data"}, chunks)
	return err
}

// Load returns a batch's set, or nil if it has none. Reading its rows does not use the connection.
func Load(ctx context.Context, conn *pgx.Conn, batch int64, purpose Purpose) (*Set, error) {
	// One statement reads the columns and the chunks, so that a set which is being discarded is seen whole or not at
	// all.
	chunks, _ := conn.Query(ctx, `select case when coalesce(c.number, 0) = 0 then k.columns end, c.data
		from rowmill.kept k left join rowmill.kept_chunk c using (batch_id, purpose)
		where k.batch_id = $1 and k.purpose = $2 order by c.number`, batch, purpose)
	var set *Set
	var columns []drivers.Column
	var block []byte
	_, err := pgx.ForEachRow(chunks, []any{&columns, &block}, func() error {
		if set == nil {
			set, columns = New(columns), nil
		}
		if block == nil {
			return nil
		}
		return set.AddBlock(block)
	})
	if err != nil && set != nil {
		set.Close()
		return nil, err
	}
	return set, err
}

// Discard deletes a batch's sets that have these purposes.
func Discard(ctx context.Context, conn *pgx.Conn, batch int64, purposes ...Purpose) error {
	_, err := conn.Exec(ctx, `delete from rowmill.kept where batch_id = $1 and purpose = any($2)`, batch, purposes)
	return err
}
