package layout

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// fitKeys returns the changes that give an existing table the primary key and the indexes that it needs.
func (l *Layout) fitKeys(ctx context.Context, in Input) (changes []table.Change, faults []error) {
	t, constants := in.Table, table.ConstantNames(in.Dataset.Constants)
	have := t.PrimaryKey().Columns
	loaded := slices.Concat(rows.Names(l.Loaded.To), constants)
	if l.Constraint == nil && in.ReplacesRows && !t.OwnsPrimaryKey && len(have) > 0 && subset(have, loaded) {
		l.Constraint, l.PrimaryKey = have, without(have, constants)
		l.Versions.PrimaryKey = l.PrimaryKey
	}
	switch {
	case len(have) == 0 || sameSet(have, l.Constraint):
	case t.OwnsPrimaryKey && (l.Constraint != nil || len(constants) == 0):
		changes = append(changes, t.DropPrimaryKey())
		have = nil
	case l.Constraint != nil:
		faults = append(faults, fmt.Errorf("the table's primary key is (%s), and the dataset's is (%s); change one of them",
			strings.Join(have, ", "), strings.Join(l.Constraint, ", ")))
	}
	switch {
	case len(have) > 0:
	case l.Constraint == nil:
		if t.ReplicaIdentity == "d" && len(changes) == 0 && !in.OnlyAdds && !t.Inherited {
			changes = append(changes, t.IdentifyByRow())
		}
	case in.KeepsVersions:
		changes = append(changes, t.AddPrimaryKey(l.Constraint, false))
		faults = append(faults, l.versionsKeyFault(ctx, in))
	case !in.ReplacesRows || in.Partial:
		// A batch that replaces every row skips this case. It adds the primary key afterwards, so that duplicates among
		// the old rows do not matter.
		changes = append(changes, t.AddPrimaryKey(l.Constraint, false))
		faults = append(faults, duplicateFault(ctx, t, l.Constraint, "make the table match the source with:\n  rowmill refresh --full "+spec.ShellWord(in.Dataset.Name)))
	}
	if current := t.CurrentIndex.Columns; in.KeepsVersions && (!t.Versioned || !slices.Equal(current, l.Current)) {
		if len(current) > 0 {
			changes = append(changes, t.DropCurrentIndex())
		}
		changes = append(changes, t.AddCurrentIndex(l.Current))
	}
	for _, index := range l.Indexes {
		if !t.HasIndex(index) {
			changes = append(changes, t.AddIndex(index))
		}
	}
	return changes, faults
}

// versionsKeyFault returns an error if the table's rows would violate the primary key of a history table. The error
// does not suggest a full refresh, because no refresh can correct past versions.
func (l *Layout) versionsKeyFault(ctx context.Context, in Input) error {
	t := in.Table
	if !t.Versioned {
		return duplicateFault(ctx, t, l.Current, "delete those, or name another table with into")
	}
	former := without(t.CurrentIndex.Columns, table.ConstantNames(in.Dataset.Constants))
	return duplicateFault(ctx, t, l.Constraint, fmt.Sprintf(`to go on by the former columns, set primary_key = ["%s"]; or else name another table with into`, strings.Join(former, `", "`)))
}

// duplicateFault returns an error if the table's rows would violate a primary key on these columns. Its message ends
// with remedy.
func duplicateFault(ctx context.Context, t *table.Table, primaryKey []string, remedy string) error {
	filled, err := t.HasRows(ctx, table.Scope{})
	if err != nil || !filled {
		return err
	}
	obstacle := "its rows have no values in those columns"
	if t.HasNamed(primaryKey) {
		duplicate, err := t.FirstDuplicate(ctx, primaryKey)
		if err != nil || duplicate == "" {
			return err
		}
		obstacle = "of rows with the value " + rows.Shorten(duplicate, rows.MaxValueLength)
	}
	return fmt.Errorf("(%s) cannot be its primary key, because %s; %s", strings.Join(primaryKey, ", "), obstacle, remedy)
}

// KeysOfNew returns the changes that add the primary key and the indexes to a table that was just created.
func (l *Layout) KeysOfNew(t *table.Table) []table.Change {
	changes := []table.Change{t.IdentifyByRow()}
	if l.Constraint != nil {
		changes[0] = t.AddPrimaryKey(l.Constraint, true)
	}
	if l.KeepsVersions {
		changes = append(changes, t.AddCurrentIndex(l.Current))
	}
	for _, index := range l.Indexes {
		if !slices.Equal(index, l.Constraint) {
			changes = append(changes, t.AddIndex(index))
		}
	}
	return changes
}

// KeysAfterLoad returns the change that adds the primary key, if an existing table gets it only after its rows have
// been replaced.
func (l *Layout) KeysAfterLoad(t *table.Table) []table.Change {
	if l.Constraint == nil || len(t.PrimaryKey().Columns) > 0 {
		return nil
	}
	return []table.Change{t.AddPrimaryKey(l.Constraint, false)}
}
