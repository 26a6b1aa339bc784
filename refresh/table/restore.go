package table

import (
	"context"
	"slices"
	"strconv"

	"github.com/rowmill/rowmill/refresh/rows"
)

// Restore reverts the Writer's batch. It deletes the batch's rows, and puts back the staged rows, which are those that
// the batch displaced, in the table's present types. If a staged row has the primary key of one of the batch's, that
// row is updated in place, in the columns in written and in rowmill's own.
//
// If another batch has since written a row with a staged primary key, Restore changes nothing, and returns the ids of
// those batches.
func (w *Writer) Restore(ctx context.Context, stage *Stage, written []string) (inTheWay []int64, err error) {
	t, own := w.Table, Scope{Constants: w.Constants, Batch: w.Batch}
	if stage.Rows == 0 {
		return nil, w.InSafeOrder(func() error { return w.Remove(ctx, own) }, Nothing)
	}
	names, staged := rows.Names(stage.Columns), stage.SQL+" s"
	insert := "(" + list("", names) + ") overriding system value "
	primaryKey := t.PrimaryKey().Columns
	if len(primaryKey) == 0 || len(except(primaryKey, names)) > 0 {
		if err = w.Remove(ctx, own); err == nil {
			w.Inserted, err = t.statement().exec(ctx, "insert into "+t.Name.SQL()+insert+"select * from "+staged)
		}
		return nil, err
	}

	on := joinOn(primaryKey)
	s := t.statement()
	batches, err := s.texts(ctx, "select coalesce(t."+BatchColumn+", 0) from "+staged+" join "+t.Name.SQL()+" t on "+on+
		" where t."+BatchColumn+" is distinct from "+s.bindInt(w.Batch)+" group by 1 order by 1")
	for _, batch := range batches {
		id, _ := strconv.ParseInt(batch, 10, 64)
		inTheWay = append(inTheWay, id)
	}
	if err != nil || len(inTheWay) > 0 {
		return inTheWay, err
	}
	remove := func() error {
		return t.scanning(ctx, func() (err error) {
			s := t.statement()
			w.Deleted, err = w.remove(ctx, s, t.from(s, own)+" and not exists (select from "+staged+" where "+on+")")
			return err
		})
	}
	putBack := func() (err error) {
		untouched := slices.DeleteFunc(except(names, written), t.Own)
		assigned := t.toAssign(except(names, untouched), primaryKey)
		if err := w.noteUpdateCascade(ctx, t.statement(), " from "+staged+", "+t.Name.SQL()+" t where "+on, stage, assigned); err != nil {
			return err
		}
		w.Inserted, err = t.statement().exec(ctx, "merge into "+t.Name.SQL()+" t using "+staged+" on "+on+" when matched then update set "+
			each(assigned, ", ", func(name string) string { return quote(name) + " = s." + quote(name) })+
			" when not matched then insert "+insert+"values ("+list("s.", names)+")")
		return err
	}
	return nil, w.InSafeOrder(remove, putBack)
}
