package table

import (
	"context"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// A Versioned table has a row for each version of a source's row. Its primary key is the source's primary key plus
// ValidFromColumn, which serves to find the version of a given time. A second, partial unique index covers the current
// versions, whose ValidToColumn is NULL.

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
	outdated := func(s *statement) string {
		return " from " + stage.SQL + " s join " + t.Name.SQL() + " t on " + current(s) + " where " + differs(stage, versions)
	}

	return t.joining(ctx, w.Constants, stage, func() error {
		var ending ctidList
		defer ending.Close()
		s := t.statement()
		// A version that this batch began is corrected in place, or it would end as it begins.
		corrected, err := t.sortOut(ctx, s, outdated(s), "t."+ValidFromColumn+" < "+w.now()+" and "+w.changedIn(tracked), &ending)
		if err != nil {
			return err
		}
		ended, err := w.assignAt(ctx, ending.each, ValidToColumn+" = "+w.now())
		if err != nil {
			return err
		}
		if corrected > 0 {
			s = t.statement()
			if _, err := w.setAside(ctx, s, outdated(s)); err != nil {
				return err
			}
			s = t.statement()
			_, err := s.exec(ctx, "update "+t.Name.SQL()+" t set "+BatchColumn+" = "+s.bindInt(w.Batch)+assignments(t.toAssign(names, versions.PrimaryKey))+
				" from "+stage.SQL+" s where "+current(s)+" and "+differs(stage, versions))
			if err != nil {
				return err
			}
		}
		begun, err := w.insertLacking(ctx, stage, versions.PrimaryKey, ended, current)
		w.Updated += ended + corrected
		w.Inserted += begun - ended
		return err
	})
}

// sortOut goes through the rows t of a from clause. It adds to chosen those that meet a condition, and counts the
// others. They are added in ctid order, so that changing many of them visits each page once.
func (t *Table) sortOut(ctx context.Context, s *statement, from, condition string, chosen *ctidList) (others int64, err error) {
	ctid, tail := t.ctidColumns()
	err = s.stream(ctx, "select ("+condition+") is true, "+ctid+from+" order by "+ctid).Each(func(row pgcopy.Row) error {
		own, ctid := splitCTID(row, 1, tail)
		if isChosen := own.Field(0)[0] != 0; isChosen {
			chosen.add(ctid)
		} else {
			others++
		}
		return nil
	})
	return others, err
}

// EndVersionsAt ends the versions at these ctids.
func (w *Writer) EndVersionsAt(ctx context.Context, ctids CTIDs) error {
	return w.endAt(ctx, ctids, ValidToColumn+" = "+w.now())
}

// RestoreEndedVersions overwrites each version with the staged row that has the same primary key, start and end. If
// several staged rows do, the first is used.
func (w *Writer) RestoreEndedVersions(ctx context.Context, stage *Stage, primaryKey []string) error {
	t, key := w.Table, append(slices.Clone(primaryKey), ValidFromColumn, ValidToColumn)
	first := "(select distinct on (" + list("", key) + ") * from " + stage.SQL + " order by " + list("", key) + ", ctid) s"
	return t.joining(ctx, w.Constants, stage, func() error {
		s := t.statement()
		_, err := s.exec(ctx, "update "+t.Name.SQL()+" t set "+BatchColumn+" = "+s.bindInt(w.Batch)+assignments(t.toAssign(rows.Names(stage.Columns), key))+
			" from "+first+" where "+w.sameRow(s, key))
		return err
	})
}

func (w *Writer) now() string { return timeLiteral(w.ValidFrom) }

func timeLiteral(t time.Time) string {
	return literal(drivers.TimeValue(pgcopy.Timestamptz, t).Text) + "::timestamptz"
}

// AddValidFrom adds ValidFromColumn, and sets it to since in the existing rows.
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
