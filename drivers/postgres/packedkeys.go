package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/pgversion"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// The protocol adds 11 bytes to each row, which is more than a bigint has of its own. So the keys of a range of pages
// can be sent as one value, which is called a pack. The server reads one range after another, so it needs memory for only one pack.

// packedType is a type whose values all have one size, so that a pack needs no lengths. send is the function that gives a value's bytes.
type packedType struct {
	send string
	size int
}

var packedTypes = map[pgcopy.Type]packedType{
	pgcopy.Int2: {"int2send", 2}, pgcopy.Int4: {"int4send", 4}, pgcopy.Int8: {"int8send", 8}, pgcopy.UUID: {"uuid_send", 16},
}

// pagesInPack is about how many pages a pack is made of, in all partitions together.
const pagesInPack = 256

// pagesSQL yields the number of pages in the largest partition of the table $1, and in all of them. It has no row if
// the planner may not scan a range of pages, and so would scan the whole table for each pack.
const pagesSQL = `
select pg_catalog.max(pages), pg_catalog.sum(pages) from pg_catalog.to_regclass($1::text) root, lateral (
  select pg_catalog.pg_relation_size(relid) / pg_catalog.current_setting('block_size')::int
  from (select root union select relid from pg_catalog.pg_partition_tree(root)) tree (relid)
) sizes (pages)
having pg_catalog.current_setting('enable_tidscan')::bool`

// packsSQL takes the bytes of a key, a table, a condition, the pages of a range, and the last page.
const packsSQL = `
select (
  select pg_catalog.string_agg(%[1]s, ''::pg_catalog.bytea) from %[2]s
  where %[3]s and ctid >= rowmill_range.rowmill_from and ctid < rowmill_range.rowmill_to
) from (
  select pg_catalog.format('(%%s,0)', page)::pg_catalog.tid, pg_catalog.format('(%%s,0)', page + %[4]d)::pg_catalog.tid
  from pg_catalog.generate_series(0, %[5]d, %[4]d) page offset 0
) rowmill_range (rowmill_from, rowmill_to)`

// QueryPacked implements sqlsource.VersionedConn.
func (c *conn) QueryPacked(ctx context.Context, statement sqlsource.Statement, subset drivers.Subset) (drivers.Rows, error) {
	key, sizes, canPack := packKey(statement.Columns)
	// Postgres 14 is the first that can scan a range of pages.
	if !canPack || c.majorVersion() < 14 {
		return c.Query(ctx, statement)
	}
	found, err := c.lookUp(ctx, pagesSQL, statement.Table)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return c.Query(ctx, statement)
	}
	largest, all, err := parseTwo(found[0])
	if err != nil {
		return nil, err
	}
	pagesInRange := max(pagesInPack*largest/max(all, 1), 1)
	statement.SQL = fmt.Sprintf(packsSQL, key, statement.Table, pgversion.Condition(subset), pagesInRange, largest)
	packs, err := plain{c}.Query(ctx, statement)
	if err != nil {
		return nil, err
	}
	return &unpackedRows{Rows: packs, columns: statement.Columns, sizes: sizes}, nil
}

// packKey returns SQL for the bytes of a row's key, and the size of each column in them. It reports false if some column is not of a packedType.
func packKey(key []drivers.Column) (sql string, sizes []int, ok bool) {
	var values []string
	for _, column := range key {
		packed, ok := packedTypes[column.Type]
		if !ok {
			return "", nil, false
		}
		values = append(values, fmt.Sprintf("pg_catalog.%s(%s::%s)", packed.send, quote(column.Name), column.Type))
		sizes = append(sizes, packed.size)
	}
	return strings.Join(values, " || "), sizes, true
}

// unpackedRows turns packs back into a row for each key.
type unpackedRows struct {
	drivers.Rows
	columns []drivers.Column
	sizes   []int

	// packs were read last, and ended says that no more follow. next is the first of them that has not been begun, and
	// keys is what is left of the one before.
	packs pgcopy.Buffer
	ended bool
	next  int
	keys  []byte
}

func (r *unpackedRows) Columns() []drivers.Column { return r.columns }

func (r *unpackedRows) Next(buf *pgcopy.Buffer) error {
	for !buf.Full() {
		switch {
		case len(r.keys) > 0:
			if err := r.unpackOne(buf); err != nil {
				return err
			}
		case r.next < r.packs.Len():
			r.keys = r.packs.Row(r.next).Field(0)
			r.next++
		case r.ended:
			return io.EOF
		case buf.Len() > 0:
			// More packs may be slow to come, and the caller takes a return as a sign of life.
			return nil
		default:
			if err := r.readPacks(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *unpackedRows) readPacks() error {
	r.packs.Reset()
	r.next = 0
	err := r.Rows.Next(&r.packs)
	r.ended = err == io.EOF //nolint:errorlint // A wrapped io.EOF is a cut connection.
	if r.ended {
		return nil
	}
	return err
}

func (r *unpackedRows) unpackOne(buf *pgcopy.Buffer) error {
	buf.StartRow(len(r.sizes))
	for _, size := range r.sizes {
		if len(r.keys) < size {
			return errors.New("the server sent a part of a primary key")
		}
		buf.Raw(r.keys[:size])
		r.keys = r.keys[size:]
	}
	buf.EndRow()
	return nil
}
