package table

import (
	"context"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// A Versioned table has a row for each version of a source's row. Its primary key is the source's and ValidFromColumn,
// which finds the version of a given time. A second unique index has just the current versions, whose ValidToColumn is NULL.

// MergeVersions is Merge for a Versioned table. A staged row ends the current version and begins another, unless it differs only in untracked columns.
func (w *Writer) MergeVersions(ctx context.Context, stage *Stage, versions Versions, untracked []string) error {
	if stage.Rows == 0 {
		return nil
	}
	t, names := w.Table, rows.Names(stage.Columns)
	tracked := slices.DeleteFunc(slices.Clone(stage.Columns), func(c drivers.Column) bool { return slices.Contains(untracked, c.Name) })
	current := func(s *statement) string {
		return w.sameRow(s, versions.PrimaryKey) + " and t." + ValidToColumn + " is null"
	}
	update := func(assignments, condition string) (int64, error) {
		s := t.statement()
		return s.exec(ctx, "update "+t.Name.SQL()+" t set "+BatchColumn+" = "+s.bindInt(w.Batch)+assignments+
			" from "+stage.SQL+" s where "+current(s)+" and "+condition)
	}

	return t.joining(ctx, stage, func() error {
		s := t.statement()
		changed, err := w.setAside(ctx, s, " from "+stage.SQL+" s join "+t.Name.SQL()+" t on "+current(s)+" where "+differs(stage, versions))
		if err != nil {
			return err
		}
		// A version that this batch began is corrected in place, or it would end as it begins.
		ended, err := update(", "+ValidToColumn+" = "+w.now(), "t."+ValidFromColumn+" < "+w.now()+" and "+w.changedIn(tracked))
		if err == nil && ended < changed {
			_, err = update(assignments(except(names, versions.PrimaryKey)), differs(stage, versions))
		}
		if err != nil {
			return err
		}
		s = t.statement()
		columns, values := w.insertion(s, names)
		begun, err := s.exec(ctx, "insert into "+t.Name.SQL()+columns+" select "+values+" from "+stage.SQL+" s "+
			"where not exists (select from "+t.Name.SQL()+" t where "+current(s)+")")
		w.Updated += changed
		w.Inserted += begun - ended
		return err
	})
}

// EndVersionsAt ends the versions at these ctids.
func (w *Writer) EndVersionsAt(ctx context.Context, ctids CTIDs) error {
	return w.endAt(ctx, ctids, ValidToColumn+" = "+w.now())
}

// RestoreEndedVersions gives staged values to the versions that have the same primary key, beginning and end. Of several, the first to be staged counts.
func (w *Writer) RestoreEndedVersions(ctx context.Context, stage *Stage, primaryKey []string) error {
	t, key := w.Table, append(slices.Clone(primaryKey), ValidFromColumn, ValidToColumn)
	first := "(select distinct on (" + list("", key) + ") * from " + stage.SQL + " order by " + list("", key) + ", ctid) s"
	return t.joining(ctx, stage, func() error {
		s := t.statement()
		_, err := s.exec(ctx, "update "+t.Name.SQL()+" t set "+BatchColumn+" = "+s.bindInt(w.Batch)+assignments(except(rows.Names(stage.Columns), key))+
			" from "+first+" where "+w.sameRow(s, key))
		return err
	})
}

func (w *Writer) now() string { return timeLiteral(w.ValidFrom) }

func timeLiteral(t time.Time) string {
	return literal(drivers.TimeValue(pgcopy.Timestamptz, t).Text) + "::timestamptz"
}

// AddValidFrom adds ValidFromColumn, and dates the rows that the table has.
func (t *Table) AddValidFrom(since time.Time) Change {
	alter := "alter table " + t.Name.SQL() + " "
	return Change{Summary: "add column " + quote(ValidFromColumn) + " " + string(pgcopy.Timestamptz), apply: func(ctx context.Context) error {
		return script(ctx, t.conn, alter+"add "+ValidFromColumn+" timestamptz default "+timeLiteral(since), alter+"alter "+ValidFromColumn+" drop default")
	}}
}

// DropCurrentIndex drops the index on the current versions.
func (t *Table) DropCurrentIndex() Change {
	index := Name{t.Name.Schema, t.CurrentIndex.Name}
	return Change{Summary: "drop the index " + quote(index.Name), apply: func(ctx context.Context) error {
		return script(ctx, t.conn, "drop index "+index.SQL())
	}}
}

// AddCurrentIndex adds the index on the current versions, which these columns identify, and so makes the table Versioned.
func (t *Table) AddCurrentIndex(columns []string) Change {
	return Change{Summary: "add a unique index on the current versions (" + list("", columns) + ")", builds: true, apply: func(ctx context.Context) error {
		if err := script(ctx, t.conn, "create unique index on "+t.Name.SQL()+" ("+list("", columns)+") where "+ValidToColumn+" is null"); err != nil {
			return err
		}
		_, err := t.conn.Exec(ctx, `update rowmill.managed_table set versioned = true where id = $1`, t.ID)
		return err
	}}
}
