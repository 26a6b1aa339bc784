package erase

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// Gap says why the warehouse may still have rows that the search could not find, and what to do about them. It returns
// "" if there is no such reason. Call it after Erase.
func (s *Search) Gap(ctx context.Context) (string, error) {
	for _, w := range s.wanted {
		isCleared := len(w.recorded) > 0 && !slices.ContainsFunc(w.recorded, func(r privacy.Column) bool { return r.Mask != spec.MaskNull })
		if s.Table.Exists() && len(s.tableColumns(w.column)) == 0 || isCleared || len(w.recorded) == 0 && w.mask == spec.MaskNull {
			return fmt.Sprintf("the table has no values in the column %q; erase by the primary key too", w.name), nil
		}
		if _, err := drivers.Find(s.Source.Columns, w.name); err == nil && w.source == "" && !s.foundInTable {
			return fmt.Sprintf("the transform computes the column %q, and none of its results is that value; give it as the table has it, or erase by the primary key", w.name), nil
		}
		if gap, err := s.hashGap(ctx, w.column); gap != "" || err != nil {
			return gap, err
		}
		if gap, err := s.changeGap(ctx, w.column); gap != "" || err != nil {
			return gap, err
		}
		if gap, err := s.successorGap(ctx, w); gap != "" || err != nil {
			return gap, err
		}
	}
	for _, c := range s.primaryKey {
		if gap, err := s.hashGap(ctx, c); gap != "" || err != nil {
			return gap, err
		}
		if s.Table.Exists() && (c.mask == spec.MaskHash) != c.wasHashed() {
			return fmt.Sprintf("the mask of the primary key's column %q has changed since the last refresh; refresh the dataset, and erase once more", c.name), nil
		}
	}
	if s.opaqueKey != nil && slices.ContainsFunc(s.wanted, func(w wanted) bool { return !w.isAmong(s.opaqueKey) }) {
		return "the primary key has a type in which equal values may be spelled differently, so a row's other versions were not looked for; erase by the primary key too", nil
	}
	if s.inputMatched && !s.relatesInput && !s.foundInTable {
		return "only the rows from before the transform have the value, and they do not show the table's primary key; erase by that too", nil
	}
	return s.rejectsGap(), nil
}

// rejectsGap is the part of Gap that finds rejects which could not be searched.
func (s *Search) rejectsGap() string {
	for _, r := range s.rejects {
		if r.unreadable != "" && (r.matches || !s.takes(r)) {
			return fmt.Sprintf("a reject has the column %q in hexadecimal, which cannot be searched; "+
				"run \"delete from rowmill.reject where batch_id = %d\", and erase by the primary key too", r.unreadable, r.batch)
		}
	}
	return ""
}

// hashGap is the part of Gap that finds hashes of a column which were made with another mask_key.
func (s *Search) hashGap(ctx context.Context, c column) (string, error) {
	if c.wasHashed() && s.Record.KeyID != privacy.KeyID(s.Dataset.MaskKey) {
		return fmt.Sprintf("the column %q was hashed with another mask_key than the config has; erase once more with that one", c.name), nil
	}
	var rehashedBy int64
	for _, recorded := range c.recorded {
		rehashedBy = max(rehashedBy, recorded.RehashedBy)
	}
	return s.olderRowsGap(ctx, c, rehashedBy, false, "have the column %q as it was hashed before batch %d")
}

// changeGap is the part of Gap that finds rows from a time when a column was not loaded, or was loaded under another
// name.
func (s *Search) changeGap(ctx context.Context, c column) (string, error) {
	past, name := s.Record.Past, c.source
	if name == "" {
		name = c.loaded[0]
	}
	if c.source != "" && past.Loaded != nil && !slices.Contains(past.Loaded, name) {
		return fmt.Sprintf("the column %q is no longer loaded, so newer rows lack it; erase by the primary key too", c.name), nil
	}
	changedBy := past.Changed[name]
	return s.olderRowsGap(ctx, c, changedBy, past.ReloadedBy < changedBy, "may lack the column %q, or have it under another name, if they are from before batch %d")
}

// successorGap is the part of Gap that finds the value in a column which was added later, and so may be the same column
// under a new name.
func (s *Search) successorGap(ctx context.Context, w wanted) (string, error) {
	if len(s.wanted) > 1 || !s.Table.Exists() || slices.ContainsFunc(s.primaryKey, func(key column) bool { return key.source == w.source }) {
		return "", nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.Record.Past.Changed)) {
		later, found := s.findColumn(name)
		if !found || later.source == w.source {
			continue
		}
		condition, err := s.anyOf(ctx, wanted{column: later, texts: w.texts})
		if err != nil {
			return "", err
		}
		var count int64
		err = s.Table.ReadMatching(ctx, s.Scope, []table.AnyOf{condition}, nil).Count(&count).Drain()
		if err != nil || count > 0 {
			return fmt.Sprintf("the column %q, which came later, has the value; if that is the same one under a new name, erase by it too", name), err
		}
	}
	return "", nil
}

// olderRowsGap returns a gap if any rows may remain from before a batch, in which the column c cannot be searched. It
// looks for kept rows and past versions, and with inCurrent for any row of the table. format takes the column's name
// and the batch's id.
func (s *Search) olderRowsGap(ctx context.Context, c column, batch int64, inCurrent bool, format string) (string, error) {
	if batch == 0 {
		return "", nil
	}
	remains := slices.ContainsFunc(s.sets, func(set kept.Stored) bool { return set.Batch <= batch && set.Rows > 0 })
	if !remains && (inCurrent || s.Table.KeepsEnded()) {
		older := s.Scope
		older.Marked = !inCurrent
		var err error
		if remains, err = s.Table.HasRows(ctx, older); err != nil {
			return "", err
		}
	}
	if !remains {
		return "", nil
	}
	remedy := "the primary key"
	if len(s.primaryKey) == 0 || c.isAmong(s.primaryKey) {
		remedy = "each value that the person has had in a column that is not hashed and was always loaded"
	}
	return fmt.Sprintf("older rows "+format+"; erase by %s too", c.name, batch, remedy), nil
}
