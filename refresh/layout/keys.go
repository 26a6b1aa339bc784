package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// findKeys finds the primary key, the key and the indexes that the config names, among the loaded columns.
func (l *Layout) findKeys(in Input) []error {
	constants := table.ConstantNames(in.Dataset.Constants)
	faults := []error{l.findPrimaryKey(in, constants)}
	faults = append(faults, cmp.Or(l.checkCopies(in), l.findAmong(in)))
	if in.KeysOnly {
		if key, inTable := l.names.KeyInTable(in.Table); inTable && in.Partial {
			l.Key = key.Name
		}
		return faults
	}
	faults = append(faults, l.findKey(in, constants))

	// The source sorted the rows by the key in its own collation. A transform need not keep that order.
	inOrder := in.KeyIsCursor && !in.Traits.Unfiltered
	l.Versions = table.Versions{PrimaryKey: l.PrimaryKey, Key: l.Key, InOrder: inOrder && l.Transform == ""}
	if in.PicksLatest && in.Dataset.Key != "" && l.Key == "" {
		if found, err := l.resolve(l.Fetched.To, nil, append([]string{in.Dataset.Key}, in.PrimaryKey...)); err == nil && len(found) > 1 {
			l.FetchedVersions = &table.Versions{Key: found[0], PrimaryKey: found[1:], InOrder: inOrder}
		}
	}
	return append(faults, l.findIndexes(in, constants)...)
}

// resolve returns the warehouse names of columns that the config names.
func (l *Layout) resolve(columns []drivers.Column, constants, names []string) (found []string, err error) {
	for _, name := range names {
		if slices.Contains(constants, name) {
			found = append(found, name)
			continue
		}
		position, err := l.names.Find(columns, name)
		if err != nil {
			return nil, err
		}
		found = append(found, columns[position].Name)
	}
	return found, nil
}

func (l *Layout) findPrimaryKey(in Input, constants []string) error {
	d := in.Dataset
	if in.PicksLatest && len(in.PrimaryKey) == 0 {
		if (privacy.Policy{Dataset: d}).HidesAny() {
			return fmt.Errorf("%s needs a primary key, and the source's table %q has none that is loaded; set primary_key, or mask it with \"hash\"", d.Strategy, d.Table)
		}
		return fmt.Errorf("%s needs a primary key, and the source's table %q has none; set primary_key", d.Strategy, d.Table)
	}
	found, err := l.resolve(l.Loaded.To, constants, in.PrimaryKey)
	// A transform may drop a primary key that the config did not name, or that is used only to recognize late rows.
	optional := !in.PicksLatest && (len(d.PrimaryKey) == 0 || l.Transform != "" && !in.EnforcesPrimaryKey)
	if err != nil && !optional {
		return fmt.Errorf("primary_key: %w", err)
	}
	l.PrimaryKey = without(found, constants)
	if in.EnforcesPrimaryKey && len(l.PrimaryKey) > 0 {
		l.Constraint = slices.Concat(constants, l.PrimaryKey)
	}
	if in.KeepsVersions {
		l.Current, l.Constraint = l.Constraint, append(slices.Clone(l.Constraint), table.ValidFromColumn)
	}
	return cmp.Or(l.checkRenamedKey(in), l.checkWidenedKey(in))
}

// checkWidenedKey fails if a column of the primary key is to be spelled in another way, while the table keeps its rows.
// If a timestamp became text, the table would have 2024-03-25 17:05:09+00 where the source has 2024-03-25T17:05:09Z, and
// so get a second row for that key. Files need no such check, since their feed knows how they spell each column.
func (l *Layout) checkWidenedKey(in Input) error {
	if !in.Traits.Schemaless || in.Dataset.Files != "" || in.ReplacesRows || !in.Table.Exists() {
		return nil
	}
	for i, column := range l.Loaded.To {
		if !slices.Contains(l.PrimaryKey, column.Name) || !isSpelled(column.Type) {
			continue
		}
		name, changes := l.typeChanges(in, column, l.Result[l.Loaded.Keep[i]].Type)
		at := slices.IndexFunc(changes, typeChange.respells)
		if at < 0 {
			continue
		}
		change := changes[at]
		remedy := "load every row as it is now with: rowmill refresh --full " + spec.ShellWord(in.Dataset.Name)
		// A cast from JSON back to text would leave quotes around each string.
		if !change.from.IsText() {
			remedy = fmt.Sprintf("set columns.%q.type = %q to cast it, or %s", name, change.from, remedy)
		}
		return fmt.Errorf("primary_key: column %q was %s, but now comes as %s, in which the earlier keys might not match; %s",
			name, change.from, change.to, remedy)
	}
	return nil
}

// isSpelled reports whether a type's values are compared by how they are written.
func isSpelled(t pgcopy.Type) bool { return t.IsText() || t == pgcopy.JSONB }

// typeChange is a column's earlier type, and the type in which it now comes. They may be the same.
type typeChange struct{ from, to pgcopy.Type }

// respells reports whether a value that is written as text may read differently after the change.
func (c typeChange) respells() bool {
	gainsTime := c.from == pgcopy.Date && c.to.IsTime() && c.to != pgcopy.Date
	return gainsTime || table.Respells(c.from, c.to)
}

// typeChanges compares the type in which a loaded column comes with each record of its earlier type. It also returns
// the name by which the config knows the column.
func (l *Layout) typeChanges(in Input, loaded drivers.Column, comesAs pgcopy.Type) (configName string, changes []typeChange) {
	name := loaded.Name
	if stored, ok := in.Table.Column(name); ok {
		changes = append(changes, typeChange{stored.Type, loaded.Type})
	}
	// The table alone does not tell, since a full refresh that then failed may have changed its type.
	for _, earlier := range in.LastResult {
		if earlier.Name == name {
			changes = append(changes, typeChange{earlier.Type, comesAs})
		}
	}
	// An override or a transform that casts the column to text hides a change of its type at the source.
	source := slices.IndexFunc(in.Columns, func(c drivers.Column) bool {
		return c.Name == l.Origins[name] || l.Origins[name] == "" && l.names.Warehouse(c.Name) == name
	})
	if source < 0 || in.Named {
		return name, changes
	}
	column := in.Columns[source]
	if previous, err := drivers.Find(in.Previous, column.Name); err == nil && isSpelled(comesAs) {
		changes = append(changes, typeChange{in.Previous[previous].Type, column.Type})
	}
	return column.Name, changes
}

// checkRenamedKey fails if the transform builds the primary key from a column of a file whose inferred type could merge
// two different values, such as the numbers 1.10 and 1.1. Type inference avoids such types for a primary key, but it
// could not know that this column would become one.
func (l *Layout) checkRenamedKey(in Input) error {
	if in.Dataset.Files == "" || !in.PicksLatest {
		return nil
	}
	for _, key := range l.PrimaryKey {
		for _, column := range l.keySources(in, key) {
			mayMerge := column.Type == pgcopy.Numeric || column.HasOwnSpelling()
			if mayMerge && l.names.Override(column.Name).Type == "" && !in.Dataset.IsUntypedKey(column.Name, in.Columns) {
				return fmt.Errorf(`primary_key: the transform may make %q of the column %q, in which two spellings, such as 1.10 and 1.1, could be one value; `+
					`set columns.%[2]q.type to "text" to keep them apart, or to %q`, key, column.Name, column.Type)
			}
		}
	}
	return nil
}

// keySources returns the source column that a column of the primary key is a copy of. If the transform computes it as a
// numeric, keySources returns every numeric column that the transform's SQL mentions.
func (l *Layout) keySources(in Input, key string) []drivers.Column {
	if position, err := drivers.Find(in.Columns, l.Origins[key]); err == nil {
		return in.Columns[position : position+1]
	}
	if !slices.ContainsFunc(l.Loaded.To, func(c drivers.Column) bool { return c.Name == key && c.Type == pgcopy.Numeric }) {
		return nil
	}
	transform := strings.ToLower(in.Dataset.Transform)
	return slices.DeleteFunc(slices.Clone(in.Columns), func(c drivers.Column) bool {
		return c.Type != pgcopy.Numeric || !strings.Contains(transform, strings.ToLower(l.names.Warehouse(c.Name)))
	})
}

func (l *Layout) findKey(in Input, constants []string) error {
	key := in.Dataset.Key
	if key == "" {
		return nil
	}
	found, err := l.resolve(l.Loaded.To, constants, []string{key})
	if err == nil {
		l.Key = found[0]
		return nil
	}
	mayBeDropped := in.KeyIsCursor || l.Transform != "" || l.names.Override(key).Skip
	if mayBeDropped && !in.KeyIsRange {
		return nil
	}
	return fmt.Errorf("key: %w", err)
}

func (l *Layout) findAmong(in Input) error {
	for _, column := range in.Among {
		if column.Name == table.BatchColumn {
			l.Among = append(l.Among, column)
			continue
		}
		position, err := l.names.Find(l.Loaded.To, column.Name)
		if err != nil {
			return fmt.Errorf("the column %q tells which rows a refresh replaces, so it cannot be skipped, and a transform must keep it", column.Name)
		}
		l.Among = append(l.Among, l.Loaded.To[position])
	}
	return nil
}

// amongIndex returns the columns of an index for looking up rows by the Among columns. It returns nil if the primary
// key already begins with them.
func (l *Layout) amongIndex(constants []string) (index []string) {
	for _, column := range l.Among {
		if column.Name != table.BatchColumn && table.CanIndex(column.Type) {
			index = append(index, column.Name)
		}
	}
	if len(index) == 0 || l.Constraint != nil && len(l.PrimaryKey) >= len(index) && sameSet(index, l.PrimaryKey[:len(index)]) {
		return nil
	}
	return slices.Concat(constants, index)
}

func (l *Layout) findIndexes(in Input, constants []string) (faults []error) {
	add := func(index []string) {
		if !slices.ContainsFunc(l.Indexes, func(other []string) bool { return slices.Equal(other, index) }) {
			l.Indexes = append(l.Indexes, index)
		}
	}
	if len(constants) > 0 && l.Constraint == nil {
		add(constants)
	}
	if in.KeyIsRange && l.Key != "" && (len(l.PrimaryKey) == 0 || l.PrimaryKey[0] != l.Key) {
		add(append(slices.Clone(constants), l.Key))
	}
	if index := l.amongIndex(constants); in.Searches && index != nil {
		add(index)
	}
	for _, index := range in.Dataset.Indexes {
		found, err := l.resolve(l.Loaded.To, constants, index)
		if err == nil {
			add(found)
		} else if !in.Traits.Schemaless {
			faults = append(faults, fmt.Errorf("indexes: %w", err))
		}
	}
	return faults
}

// without returns the names that are not among these.
func without(names, these []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(these, name) })
}

func subset(some, all []string) bool { return len(without(some, all)) == 0 }

func sameSet(a, b []string) bool { return subset(a, b) && subset(b, a) }
