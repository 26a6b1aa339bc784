package table

import (
	"context"
	"encoding/binary"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Doubled finds which of the surplus rows are copies, and how many those are. A surplus row is a copy if another row in
// the scope, which is not surplus, has the same values in these columns.
func (t *Table) Doubled(ctx context.Context, scratch *rows.Scratch, scope Scope, surplus CTIDs, columns []string) (CTIDs, int64, error) {
	stage, err := t.Stage(ctx, rows.Result{Columns: ctidStageColumns, Rows: encodeCTIDs(surplus)})
	if err != nil || stage.Rows == 0 {
		return NoCTIDs, 0, err
	}
	s := t.statement()
	ctid, tail := t.ctidColumns()
	// The values are compared as text, since not every type can be sorted.
	found, err := scratch.Buffered(s.stream(ctx, "select "+ctid+" from ("+
		"select t.tableoid, t.ctid, s.tuple is not null as surplus, "+
		"bool_or(s.tuple is null) over (partition by row("+list("t.", columns)+`)::text collate "C") as has_twin `+
		"from "+t.Name.SQL()+" t left join "+stage.SQL+" s on s.tuple = t.ctid and s.partition in (0, t.tableoid) where "+t.where(s, scope)+
		") t where surplus and has_twin order by "+ctid))
	return decodeCTIDs(found.Stream, tail), found.Len(), err
}

var ctidStageColumns = []drivers.Column{{Name: "partition", Type: "oid"}, {Name: "tuple", Type: "tid"}}

func encodeCTIDs(ctids CTIDs) rows.Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		var buf pgcopy.Buffer
		err := ctids(func(ctid match.CTID) error {
			buf.StartRow(len(ctidStageColumns))
			buf.Int4(int32(ctid.Partition))
			buf.Raw(binary.BigEndian.AppendUint64(nil, ctid.Tuple)[2:])
			buf.EndRow()
			if !buf.Full() {
				return nil
			}
			defer buf.Reset()
			return yield(&buf)
		})
		if err != nil {
			return err
		}
		return rows.Of(&buf)(yield)
	}
}
