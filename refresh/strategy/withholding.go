package strategy

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Withholding keeps an automatic repair, such as a reconcile, from undoing a user's decision. It leaves out the rows
// that the user has reverted, or skipped by moving the cursor.
type Withholding struct {
	// Unknown says that some rows were reverted or skipped, and that it is not known which.
	Unknown bool
	// OnlyMissing limits the repair to adding the rows that the table lacks.
	OnlyMissing bool

	// Lacking is set by a delete check. It is the number of rows that the table lacks, and that are not known to be withheld.
	Lacking int64
	// Undecided is set by a repair that has OnlyMissing. It is the number of rows that it left out because they might be withheld.
	Undecided int64
	// Reverted counts the rows that were left out because they were reverted.
	Reverted ledger.KeptOut
}

// narrow returns a comparison with just the differences that may be repaired.
func (w *Withholding) narrow(ctx context.Context, t Target, part Part, c Comparison) (Comparison, error) {
	if w.OnlyMissing {
		c.Removes, c.Became = false, match.Set{}
	}
	repairCommand := "rowmill verify " + spec.ShellWord(t.Dataset.Name) + " --repair"
	if c.DoubledCount > 0 {
		return c, fmt.Errorf("the table has %s more than once, and %s removes no rows by itself; nothing was changed. To remove the copies, run:\n  %s",
			CountRows(c.DoubledCount), t.Dataset.Strategy, repairCommand)
	}
	known, err := w.withhold(ctx, t, part, c.Diff, t.Layout.Version())
	counts := c.counts()
	differing := counts.Inserted + counts.Updated
	switch {
	case err != nil || differing == 0 || known && !w.Unknown:
		return c, err
	case w.OnlyMissing:
		w.Undecided, c.Added = differing, match.Set{}
		return c, nil
	default:
		return c, fmt.Errorf("the table lacks %s of the source, or has them in another version. They may have been reverted or skipped on purpose, so nothing was changed. "+
			"To load them, run:\n  %s\nTo leave them as they are, set reconcile = \"\"", CountRows(differing), repairCommand)
	}
}

// withhold takes the rows that were reverted or skipped out of a diff's Added and Became. It matches rows by these
// columns, or by as many of them as the withheld rows have. It reports false if some withheld rows have none of them,
// and so could not be recognised.
func (w *Withholding) withhold(ctx context.Context, t Target, part Part, diff *match.Diff, columns []string) (known bool, err error) {
	if diff.Added.Len()+diff.Became.Len() == 0 {
		return true, nil
	}
	skipped, err := part.Withheld(ctx)
	if err != nil {
		return false, err
	}
	knowsSkipped, err := takeOut(ctx, diff, part, skipped, columns)
	if err != nil {
		return false, err
	}
	if err := releaseRewritten(ctx, t); err != nil {
		return false, err
	}
	reverted, err := t.Reverted.Load(ctx)
	if err != nil {
		return false, err
	}
	missing, changed := diff.Added.Len(), diff.Became.Len()
	knowsReverted, err := takeOut(ctx, diff, part, reverted, columns)
	w.Reverted = ledger.KeptOut{Missing: missing - diff.Added.Len(), Changed: changed - diff.Became.Len()}
	return knowsSkipped && knowsReverted, err
}

// takeOut removes the withheld rows from a diff of a part. columns and known are as in withhold.
func takeOut(ctx context.Context, diff *match.Diff, part Part, withheld []rows.Result, columns []string) (known bool, err error) {
	known = true
	for len(withheld) > 0 {
		shared := sharedColumns(withheld[0], part.Result, columns)
		isAlike := func(result rows.Result) bool {
			return slices.Equal(sharedColumns(result, part.Result, columns), shared)
		}
		alike := slices.DeleteFunc(slices.Clone(withheld), func(result rows.Result) bool { return !isAlike(result) })
		withheld = slices.DeleteFunc(withheld, isAlike)
		if len(shared) == 0 {
			known = false
			continue
		}
		if err := diff.Withhold(ctx, identityOf(part.Result, shared).Hash, hashesOf(alike, shared)); err != nil {
			return false, err
		}
	}
	return known, nil
}

// sharedColumns returns those of some columns that have comparable types in two results. A column may have been
// dropped, or have changed its type, since the rows were reverted.
func sharedColumns(a, b rows.Result, columns []string) []string {
	familyIn := func(result rows.Result, name string) pgcopy.Type {
		if at := slices.IndexFunc(result.Columns, func(c drivers.Column) bool { return c.Name == name }); at >= 0 {
			return match.Family(result.Columns[at].Type)
		}
		return ""
	}
	return slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return familyIn(a, name) != familyIn(b, name) })
}

func identityOf(result rows.Result, columns []string) match.Identity {
	positions, _ := rows.Positions(result.Columns, columns)
	return match.NewIdentity(result.Columns, positions)
}

func hashesOf(results []rows.Result, columns []string) match.Hashes {
	return func(visit func(uint64)) error {
		for _, result := range results {
			identity := identityOf(result, columns)
			err := result.Rows.Each(func(row pgcopy.Row) error {
				visit(identity.Hash(row))
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// withoutReverted returns a part's rows without those that were reverted. After a change of columns, every rechecked
// row looks changed to the cursor, and a reverted one would otherwise be loaded again.
func withoutReverted(ctx context.Context, t Target, part Part) (rows.Result, error) {
	diff, err := match.Compare(ctx, part.Rows, match.TableRows{Next: rows.None}, match.Identity(nil).Whole)
	if err != nil {
		return rows.Result{}, err
	}
	t.Scratch.OnClose(diff.Close)
	var w Withholding
	_, err = w.withhold(ctx, t, part, diff, t.Layout.Version())
	// If the table lacks the key's column, a row that was left out may really have been a newer version than the
	// reverted one.
	if t.Layout.Key == "" {
		t.Uncertain += w.Reverted.Missing
	}
	return part.With(diff.Rows(&diff.Added)), err
}

// releaseRewritten stops withholding a reverted row once a later batch has written the same primary key. The source has
// changed that row since, so the revert no longer applies to it.
func releaseRewritten(ctx context.Context, t Target) error {
	primaryKey, inTable := t.Layout.PrimaryKey, rows.Result{Columns: t.Table.Stored()}
	if !t.Layout.PicksLatest || !t.Table.HasNamed(primaryKey) {
		return nil
	}
	var stage *table.Stage
	return t.Reverted.Narrow(ctx, func(batch int64, withheld rows.Result) (_ rows.Stream, err error) {
		if len(sharedColumns(withheld, inTable, primaryKey)) < len(primaryKey) {
			return withheld.Rows, nil
		}
		if stage, err = table.Restage(ctx, t.Reverted.Conn, stage, withheld); err != nil {
			return nil, err
		}
		return t.Table.Lacking(ctx, table.Scope{Constants: t.Constants, AfterBatch: batch}, stage, primaryKey), nil
	})
}

// NoteCascade is called after a foreign key has passed deletes on. It adds to t.Uncertain the number of reverted rows
// of which the table has no version, since the cascade may have removed the version that the revert put back.
func NoteCascade(ctx context.Context, t Target) error {
	reverted, err := t.Reverted.Load(ctx)
	if err != nil {
		return err
	}
	primaryKey, inTable := t.Layout.PrimaryKey, rows.Result{Columns: t.Table.Stored()}
	var stage *table.Stage
	for _, withheld := range reverted {
		if len(primaryKey) == 0 || len(sharedColumns(withheld, inTable, primaryKey)) < len(primaryKey) {
			continue
		}
		if stage, err = table.Restage(ctx, t.Reverted.Conn, stage, withheld); err != nil {
			return err
		}
		if err := t.Table.Lacking(ctx, t.Scope, stage, primaryKey).Count(&t.Uncertain).Drain(); err != nil {
			return err
		}
	}
	return nil
}

// CountRows writes a number of rows, as in "1,200 rows".
func CountRows(count int64) string {
	return humanize.Comma(count) + " " + english.PluralWord(int(count), "row", "")
}
