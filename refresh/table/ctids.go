package table

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spill"
)

const ctidsPerStatement = 20_000

// CTIDs is a list of a table's rows, by their physical locations. Calling it calls visit with each, as match.Diff.CTIDs
// does.
type CTIDs func(visit func(match.CTID) error) error

// NoCTIDs is the CTIDs of no rows.
func NoCTIDs(func(match.CTID) error) error { return nil }

// ErrChanged means that someone else changed a row between its being read and written.
var ErrChanged = drivers.Retryable(errors.New("someone else changed the table's rows during the refresh"))

// atCTIDs splits ctids into chunks, and calls run for each. condition selects the chunk's rows under the alias t, and n
// is how many rows that should be.
func (t *Table) atCTIDs(ctx context.Context, ctids CTIDs, run func(s *statement, condition string, n int64) error) error {
	var tuples []uint64
	var partition uint32
	flush := func() error {
		if len(tuples) == 0 {
			return nil
		}
		s := t.statement()
		// The subquery hides the list from the planner, which would make an estimate for each of its items.
		condition := "t.ctid = any((select " + s.bindBinary(tidArray(tuples)) + "::tid[])::tid[])"
		if t.Inherited {
			condition += " and t.tableoid = " + s.bindInt(int64(partition)) + "::oid"
		}
		count := int64(len(tuples))
		tuples = tuples[:0]
		// Left to itself, the planner would scan a small table, and search the whole list for each of its rows.
		return without(ctx, t.conn, []string{"seqscan"}, func() error { return run(s, condition, count) })
	}
	err := ctids(func(ctid match.CTID) error {
		if ctid.Partition != partition || len(tuples) == ctidsPerStatement {
			if err := flush(); err != nil {
				return err
			}
		}
		partition, tuples = ctid.Partition, append(tuples, ctid.Tuple)
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// tidArray encodes the Tuples of some match.CTIDs as a binary tid[].
func tidArray(tuples []uint64) []byte {
	const dimensions, hasNulls, lowerBound, tidSize = 1, 0, 1, 6
	array := make([]byte, 0, 20+tupleField*len(tuples))
	for _, word := range []uint32{dimensions, hasNulls, pgtype.TIDOID, uint32(len(tuples)), lowerBound} {
		array = binary.BigEndian.AppendUint32(array, word)
	}
	for _, tuple := range tuples {
		array = binary.BigEndian.AppendUint32(array, tidSize)
		array = binary.BigEndian.AppendUint32(array, uint32(tuple>>16))
		array = binary.BigEndian.AppendUint16(array, uint16(tuple))
	}
	return array
}

// changeAt is atCTIDs for an UPDATE or DELETE. change returns how many rows it changed, and changeAt returns the sum.
// It returns ErrChanged if a row was no longer at its ctid.
func (t *Table) changeAt(ctx context.Context, ctids CTIDs, change func(s *statement, condition string) (int64, error)) (total int64, err error) {
	err = t.atCTIDs(ctx, ctids, func(s *statement, condition string, want int64) error {
		n, err := change(s, condition)
		total += n
		if err == nil && n != want {
			return ErrChanged
		}
		return err
	})
	return total, err
}

// ctidList collects ctids for later use. Its zero value is an empty list. It must be closed.
type ctidList struct{ spill.List }

func (l *ctidList) add(ctid match.CTID) {
	l.Append(spill.Record{Group: uint64(ctid.Partition), Exact: ctid.Tuple})
}

func (l *ctidList) each(visit func(match.CTID) error) error {
	return l.Each(func(r spill.Record) error { return visit(match.CTID{Partition: uint32(r.Group), Tuple: r.Exact}) })
}

// ReadAt yields the rows at these ctids, in these columns and types.
func (t *Table) ReadAt(ctx context.Context, ctids CTIDs, columns []drivers.Column) rows.Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		return t.atCTIDs(ctx, ctids, func(s *statement, condition string, _ int64) error {
			return s.stream(ctx, "select "+t.selection(columns)+" from "+t.Name.SQL()+" t where "+condition)(yield)
		})
	}
}
